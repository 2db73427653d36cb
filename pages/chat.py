"""Chat: up to four conversations side by side, each under its own policy."""

import streamlit as st

from memory_core.ui.admission import is_admitted
from memory_core.ui.chat.lane import INPUT, TARGET, act_on, draw_body, draw_header, follow
from memory_core.ui.chat.lane_dialog import lane_dialog
from memory_core.ui.chat.lanes import LETTERS, current_lanes
from memory_core.ui.chat.saving import drafts_of
from memory_core.ui.chat.toolbar import example_note, lesson_note, toolbar
from memory_core.ui.chat.warming import warm_up
from memory_core.ui.checks.form import form_if_open
from memory_core.ui.clicks import listen
from memory_core.ui.frame import plain_errors
from memory_core.ui.live import conversation_stamp, keep_up
from memory_core.ui.workspace import workspace

space = workspace()
screen = st.container(key="screen", height=560, border=False, gap="xsmall")
with screen:
    lanes = current_lanes()
    toolbar(lanes, space)
    example_note(lanes)
    lesson_note(lanes)
chats = [lane.chat(space.memory) for lane in lanes]
has_changed = keep_up(lambda: [conversation_stamp(space, chat.id) for chat in chats])


def send() -> None:
    """A callback runs before the page, so a quick next click cannot cut it off."""
    if not is_admitted():
        return
    text, target = st.session_state[INPUT], st.session_state[TARGET]
    for letter, chat in zip(LETTERS, chats, strict=False):
        if text and target in ("All", letter):
            st.session_state.pop(f"page:{chat.id}", None)
            space.send(chat, [text])
    if not space.settings.use_endpoint:
        space.replies.wait_briefly(chat.id for chat in chats)


targets = ["All", *LETTERS[: len(lanes)]]
if st.session_state.get(TARGET) not in targets:
    st.session_state[TARGET] = "All"
with st.bottom, st.container(horizontal=True, wrap=False, vertical_alignment="center"):
    st.markdown("Send to", width="content")
    st.segmented_control(
        "Send to", targets, key=TARGET, required=True, label_visibility="collapsed"
    )
    st.chat_input("Type a message…", key=INPUT, on_submit=send)

click = listen()
running = []
row = screen.container(key="lanes", horizontal=True, wrap=False, height="stretch", gap="xsmall")
for number, chat in enumerate(chats):
    box = row.container(key=f"lane_{number}", border=True, height="stretch", gap="xxsmall")
    with box, plain_errors():
        draw_header(number, chat)
        if click and click.place == number:
            with plain_errors():
                act_on(click, chat)
        if live := draw_body(number, chat, space):
            running.append(live)

warm_up(space.settings.counter)

# A dialog cannot answer while the page is busy repainting, so replies then go on unwatched.
if st.session_state.get("open_lane", len(lanes)) < len(lanes):
    lane_dialog(st.session_state["open_lane"], lanes, space)
elif not form_if_open("chat", lambda: drafts_of(chats)):
    follow(running, space, has_changed)
