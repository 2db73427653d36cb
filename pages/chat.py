"""Chat: up to four conversations side by side, each under its own policy."""

import streamlit as st

from memory_core.engine import profile_version
from memory_core.ui.chat.lane import draw_body, draw_header, handle_click, repaint_replies
from memory_core.ui.chat.lane_dialog import lane_dialog
from memory_core.ui.chat.lanes import address_in_explore, current_lanes
from memory_core.ui.chat.message_box import lane_tabs, message_box, warm_up
from memory_core.ui.chat.toolbar import check_sources, continuation_note, example_note, toolbar
from memory_core.ui.checks.form import form_if_open
from memory_core.ui.common.layout import error_boundary
from memory_core.ui.common.navigation import lead_on_with
from memory_core.ui.common.refresh import conversation_stamp, refresh_on_change
from memory_core.ui.common.widgets import listen_for_click
from memory_core.ui.common.workspace import workspace

space = workspace()
screen = st.container(key="screen", height=560, border=False, gap="xsmall")
with screen:
    lanes = current_lanes()
chats = [lane.chat(space.memory) for lane in lanes]
message_box(chats, space)
with screen:
    toolbar(lanes, space)
    example_note(lanes)
    continuation_note(lanes)
    lane_tabs(len(lanes))
lead_on_with(address_in_explore(chats))
owners = {chat.owner for chat in chats}


def stamp() -> object:
    """Return what changes whenever a lane's messages, its profile or the model does."""
    profiles = [profile_version(space.memory, owner) for owner in owners]
    return [conversation_stamp(space, chat.id) for chat in chats], profiles, space.settings


has_changed = refresh_on_change(stamp)
click = listen_for_click()
running = []
row = screen.container(key="lanes", horizontal=True, wrap=False, height="stretch", gap="xsmall")
for number, chat in enumerate(chats):
    box = row.container(key=f"lane_{number}", border=True, height="stretch", gap="xxsmall")
    with box, error_boundary():
        draw_header(number, lanes, chat, space)
        if click and click.place == number:
            with error_boundary():
                handle_click(click, lanes, space)
        if lane := draw_body(number, chat, space):
            running.append(lane)

warm_up(space.settings.counter)

# A dialog cannot answer while the page is busy repainting, so replies then go on unwatched.
if st.session_state.get("open_lane", len(lanes)) < len(lanes):
    lane_dialog(st.session_state["open_lane"], lanes, space)
elif not form_if_open("chat", lambda: check_sources(chats)):
    repaint_replies(running, space, has_changed)
