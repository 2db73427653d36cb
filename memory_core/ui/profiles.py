"""The parts of the Profiles page."""

import threading

import streamlit as st

from memory_core.engine import Profile, ProfileLine
from memory_core.ui.common import links
from memory_core.ui.common.escaping import printable
from memory_core.ui.common.html import div, note
from memory_core.ui.common.layout import error_boundary
from memory_core.ui.common.workspace import Workspace

_adding = threading.Lock()


def draw_line(profile: Profile, line: ProfileLine, space: Workspace) -> None:
    source = "Added by hand"
    if line.conversation is not None:
        name = space.memory.conversation(line.conversation).title or line.conversation
        source = f"{'Reworded from' if line.edited else 'Said at'} turn {line.turn} of “{name}”"
    with st.container(
        border=True, horizontal=True, vertical_alignment="center", key=f"row_{line.id}"
    ):
        st.html(div("ml-line ml-profile", line.text, note(source)))
        if line.conversation is not None:
            place = {"conversation": line.conversation, "step": str(line.turn)}
            place |= {} if line.edited else {"find": line.text}
            links.draw_link(links.INSPECT, "Source", place)
        # The key holds the text, so the popover closes once that has changed.
        with st.popover("Edit", key=f"edit:{line.id}:{line.text!a}"), error_boundary():
            with st.form(f"form:{line.id}", border=False, width=420):
                text = st.text_area("Line", printable(line.text), key=f"text:{line.id}")
                saved = st.form_submit_button("Save", type="primary", key=f"save:{line.id}")
            if saved:
                profile.edit(line.id, text)
                st.rerun()
        with st.popover("Remove", key=f"ask:{line.id}"), error_boundary():
            st.write("Past prompts will show it as erased. The message that it came from stays.")
            if st.button("Remove for good", type="primary", key=f"remove:{line.id}"):
                profile.remove(line.id)
                st.rerun()


def draw_new_line_form(profile: Profile) -> None:
    """Draw the box for a new line, which keeps its text until that has been added."""
    key = f"new_line:{profile.owner!a}"
    if st.session_state.pop("line_added", False):
        st.session_state[key] = ""
    with error_boundary():
        with st.form("add", border=False), st.container(horizontal=True):
            hint = "Add a line, such as: Prefers metric units"
            text = st.text_input(
                "New line", key=key, placeholder=hint, label_visibility="collapsed"
            )
            is_submitted = st.form_submit_button("Add", icon=":material/add:")
        if is_submitted and text.strip():
            _add_once(profile, text)
            st.session_state["line_added"] = True
            st.rerun()


def _add_once(profile: Profile, text: str) -> None:
    """Add a line unless it was added already, as by the first half of a double click."""
    with _adding:
        added = [line.text for line in profile.lines() if line.conversation is None]
        if " ".join(text.split()) not in added:
            profile.add(text)
