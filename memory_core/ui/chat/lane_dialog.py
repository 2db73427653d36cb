"""A lane's settings: its policy, its system prompt, and which conversation it shows."""

import streamlit as st

from memory_core.engine import Conversation, listing, new_id, version_of
from memory_core.errors import InvalidInput
from memory_core.messages import Message
from memory_core.ui.chat.lanes import LETTERS, Lane, show_lanes, successor_of, valid_or_default
from memory_core.ui.common import links
from memory_core.ui.common.escaping import by_label, printable
from memory_core.ui.common.layout import error_boundary, require_admission
from memory_core.ui.common.policy_form import policy_form
from memory_core.ui.common.workspace import Workspace
from memory_core.ui.sources import stored_label

_MOST_LISTED = 200


def lane_dialog(number: int, lanes: list[Lane], space: Workspace) -> None:
    @st.dialog(f"Lane {LETTERS[number]}", width="medium", on_dismiss=_close)
    def dialog() -> None:
        require_admission()
        chat = lanes[number].chat(space.memory)
        tabs = st.tabs(["Policy", "System prompt", "Owner", "Conversation"])
        policy, system, owner, conversation = tabs
        with policy, error_boundary():
            if spec := policy_form(f"lane:{chat.id}", chat.policy, "Use this policy"):
                with st.spinner("Working the window out anew…"):
                    set_policy(spec, number, lanes, space)
            st.caption("The window is worked out anew. Earlier steps stay as they were.")
        with system, error_boundary():
            _system_prompt_tab(chat, lanes)
        with owner, error_boundary():
            _owner_tab(chat, number, lanes, space)
        with conversation, error_boundary():
            _conversation_tab(chat, number, lanes, space)

    dialog()


def set_policy(spec: str, number: int, lanes: list[Lane], space: Workspace) -> None:
    """Give a lane another policy, and draw the page again."""
    chat = lanes[number].chat(space.memory)
    space.replies.configure(chat, lambda: chat.set_policy(spec))
    _replace_lane(Lane(chat.id, spec, chat.owner), number, lanes)


def _close() -> None:
    st.session_state.pop("open_lane", None)


def _replace_lane(lane: Lane, number: int, lanes: list[Lane]) -> None:
    show_lanes([*lanes[:number], lane, *lanes[number + 1 :]])


def _is_system_prompt(message: Message) -> bool:
    return message.role == "system" and not message.in_place


def _system_prompt_tab(chat: Conversation, lanes: list[Lane]) -> None:
    held = [message.text for message in chat.window() if _is_system_prompt(message)]
    text = st.text_area("System prompt", printable(held[-1]) if held else "", height=160)
    if st.button("Set the system prompt", type="primary"):
        if not text.strip():
            raise InvalidInput("Type a system prompt first. To remove one, clear the memory.")
        chat.add({"role": "system", "content": text})
        show_lanes(lanes)


def _owner_tab(chat: Conversation, number: int, lanes: list[Lane], space: Workspace) -> None:
    st.write(
        "What an owner says about themselves goes into their profile. A policy with Profile "
        "switched on sends it in their other conversations."
    )
    has_begun = space.replies.job(chat.id) is not None or version_of(chat) is not None
    is_settled = chat.owner is not None and has_begun
    with st.form(f"owner:{chat.id}", border=False):
        name = st.text_input(
            "Owner", printable(chat.owner or ""), placeholder="A name or a user id"
        )
        label = "Start a new conversation as this owner" if is_settled else "Set the owner"
        if st.form_submit_button(label, type="primary"):
            id, owner = new_id() if is_settled else chat.id, name.strip() or None
            owned = space.memory.conversation(id)
            space.replies.configure(owned, lambda: space.memory.conversation(id, owner=owner))
            _replace_lane(Lane(id, valid_or_default(chat.policy), owner), number, lanes)
    st.caption("A stored conversation keeps its owner for good.")
    if chat.owner is not None:
        links.draw_link(links.PROFILES, "See the profile", {"owner": chat.owner})


def _conversation_tab(chat: Conversation, number: int, lanes: list[Lane], space: Workspace) -> None:
    shown = {lane.id for lane in lanes}
    stored = [each for each in listing(space.memory, _MOST_LISTED) if each.id not in shown]
    options = by_label(map(stored_label, stored), stored)
    hint = "Choose one" if options else "There is no other yet"
    if label := st.selectbox("Open a stored conversation", options, None, placeholder=hint):
        _replace_lane(
            Lane(options[label].id, valid_or_default(options[label].policy)), number, lanes
        )

    is_new = version_of(chat) is None
    with st.container(horizontal=True):
        if st.button("New conversation", help="This one stays stored.", disabled=is_new):
            _replace_lane(successor_of(chat), number, lanes)
        with st.popover("Clear", disabled=is_new):
            st.write("The model forgets this conversation. The history and any profile stay.")
            if st.button("Clear memory", type="primary"):
                space.replies.stop(chat.id)
                chat.clear()
                show_lanes(lanes)
        if st.button("Close lane", help="The conversation stays stored.", disabled=not lanes[1:]):
            show_lanes([*lanes[:number], *lanes[number + 1 :]])
        with st.popover("Delete", disabled=is_new):
            st.write("This erases the history, summaries and any lines in a profile, for good.")
            if st.button("Delete for good", type="primary"):
                successor = successor_of(chat)
                space.delete(chat.id)
                _replace_lane(successor, number, lanes)
    st.caption("Its id, for `memory.conversation(id)` and `memory-lab export`:")
    st.code(printable(chat.id), language=None)
