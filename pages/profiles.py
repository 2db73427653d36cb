"""Profiles: what each owner's conversations have told, to read, edit and erase."""

import streamlit as st

from memory_core.ui import links
from memory_core.ui.bubbles import note
from memory_core.ui.chat.playing import play
from memory_core.ui.frame import plain_errors
from memory_core.ui.literal import distinct, plain
from memory_core.ui.live import keep_up, profiles_stamp
from memory_core.ui.profiles import draw_adding, draw_line
from memory_core.ui.workspace import workspace

NEW_CHAT = "hybrid:max_tokens=1000,profile=true"
ABOUT = (
    "A conversation can have an owner. What they say about themselves goes into their profile, "
    "and a policy with Profile switched on sends it in their other conversations. Deleting a "
    "conversation removes its lines."
)

space = workspace()
keep_up(lambda: profiles_stamp(space))
profiles = space.memory.profiles()
if not profiles:
    st.info(f"There is no profile yet. {ABOUT} To name an owner, open a lane's settings in Chat.")
    if st.button("Play a returning user", type="primary", icon=":material/play_arrow:"):
        st.session_state["lanes"] = play("returning", space)
        st.switch_page(links.CHAT, query_params={"example": "returning"})
    st.stop()

options = dict(zip(distinct([each.owner for each in profiles]), profiles, strict=True))
owners = [plain(each.owner) for each in profiles]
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
            owner=plain(options[st.session_state["owner"]].owner)
        ),
    )
    profile = options[label]
    st.query_params["owner"] = owner = plain(profile.owner)
    start = {"policy": NEW_CHAT, "owner": owner}
    st.page_link(
        links.CHAT, label="New chat as this owner", icon=":material/forum:", query_params=start
    )
    with st.popover("Erase profile", key=f"erase:{label}"), plain_errors():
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
draw_adding(profile)
