"""Profiles: what each owner's conversations have told, to read, edit and erase."""

import streamlit as st

from memory_core.ui.chat.lanes import play
from memory_core.ui.common import links
from memory_core.ui.common.escaping import by_label, printable
from memory_core.ui.common.html import note
from memory_core.ui.common.layout import error_boundary
from memory_core.ui.common.refresh import profiles_stamp, refresh_on_change
from memory_core.ui.common.workspace import workspace
from memory_core.ui.profiles import draw_line, draw_new_line_form

NEW_CHAT = "hybrid:max_tokens=1000,profile=true"
ABOUT = (
    "A conversation can have an owner. What they say about themselves goes into their profile, "
    "and a policy with Profile switched on sends it in their other conversations. Deleting a "
    "conversation removes its lines."
)

space = workspace()
refresh_on_change(lambda: profiles_stamp(space))
profiles = space.memory.profiles()
if not profiles:
    st.info(f"There is no profile yet. {ABOUT} To name an owner, open a lane's settings in Chat.")
    if st.button("Play a returning user", type="primary", icon=":material/play_arrow:"):
        st.session_state["lanes"] = play("returning", space)
        st.switch_page(links.CHAT, query_params={"example": "returning"})
    st.stop()

options = by_label((each.owner for each in profiles), profiles)
owners = [printable(each.owner) for each in profiles]
asked = st.query_params.get("owner")
if asked is not None and asked not in owners:
    st.info("The owner in this link has no profile, so another is shown.")

with st.container(horizontal=True, vertical_alignment="bottom"):
    st.session_state["owner"] = list(options)[owners.index(asked) if asked in owners else 0]
    label = st.selectbox(
        "Owner",
        options,
        key="owner",
        on_change=lambda: st.query_params.update(
            owner=printable(options[st.session_state["owner"]].owner)
        ),
    )
    profile = options[label]
    st.query_params["owner"] = owner = printable(profile.owner)
    start = {"policy": NEW_CHAT, "owner": owner}
    actions = st.container(horizontal=True, vertical_alignment="center", width="content")
    with actions:
        links.draw_link(links.CHAT, "New chat as this owner", start)
    with actions.popover("Erase profile", key=f"erase:{label}"), error_boundary():
        st.write("This erases every line, in past prompts too. The conversations stay.")
        if st.button("Erase for good", type="primary"):
            profile.erase()
            del st.query_params["owner"]
            st.rerun()
st.html(note(ABOUT))

lines = profile.lines()
with st.container(gap="xsmall"):
    for line in lines:
        draw_line(profile, line, space)
if not lines:
    st.info("This profile has no lines.")
draw_new_line_form(profile)
