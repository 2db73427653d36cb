"""The row above the lanes: examples, another lane, and the model."""

from dataclasses import replace

import streamlit as st

from memory_core.engine import Conversation, snapshot
from memory_core.hosting.settings import QUOTING_READER
from memory_core.policies.spec import in_words
from memory_core.scenarios.examples import examples
from memory_core.ui.chat.lanes import (
    FURTHER_POLICIES,
    LETTERS,
    Lane,
    continuation_of,
    new_lanes,
    play,
    show_lanes,
    successor_of,
)
from memory_core.ui.chat.message_box import TAB
from memory_core.ui.checks.form import CheckSource, open_form
from memory_core.ui.common import links
from memory_core.ui.common.escaping import printable
from memory_core.ui.common.html import div, note
from memory_core.ui.common.redaction import read_only_notice
from memory_core.ui.common.workspace import Workspace

_CONNECT = "Connect a real model…"


def toolbar(lanes: list[Lane], space: Workspace) -> None:
    with st.container(
        key="toolbar", horizontal=True, wrap=False, vertical_alignment="center", gap="small"
    ):
        name = st.menu_button(
            "Play an example",
            examples(),
            format_func=lambda name: examples()[name].title,
            type="primary",
            icon=":material/play_arrow:",
        )
        if name:
            show_lanes(play(name, space), example=name)
        is_full = len(lanes) == len(LETTERS)
        if st.button("Add lane", icon=":material/add:", key="tool_add", disabled=is_full):
            in_use = {lane.policy for lane in lanes}
            unused = next(policy for policy in FURTHER_POLICIES if policy not in in_use)
            st.session_state[TAB] = LETTERS[len(lanes)]
            show_lanes(lanes + new_lanes([unused]))
        if st.button(
            "Start over",
            icon=":material/edit_square:",
            key="tool_restart",
            help="These stay stored.",
        ):
            show_lanes([successor_of(lane.chat(space.memory)) for lane in lanes])
        st.button(
            "Save as check",
            icon=":material/checklist:",
            key="tool_save",
            help="Turn a lane into a test that can be run again",
            on_click=open_form,
            args=("chat",),
        )
        _model_choice(space)


def example_note(lanes: list[Lane]) -> None:
    """Say what to watch for in the example that the lanes are playing, if they play one."""
    if example := examples().get(st.query_params.get("example", "")):
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            st.html(note(example.watch))
            if example.owner:
                links.draw_link(links.PROFILES, "See the profile", {"owner": example.owner})
            else:
                question = {"conversation": lanes[0].id, "find": example.fact}
                links.draw_link(links.INSPECT, "Why did A forget?", question)


def continuation_note(lanes: list[Lane]) -> None:
    """Say where lanes that Explore opened come from, and offer those that they replaced."""
    if opened := continuation_of(lanes):
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            st.html(note(f"Ask your own question. These lanes continue “{opened.name}”."))
            if opened.earlier and st.button(
                "Earlier lanes",
                icon=":material/undo:",
                type="tertiary",
                help="Go back to the lanes that were open before. These stay stored.",
            ):
                show_lanes(opened.earlier)


def check_sources(chats: list[Conversation]) -> list[CheckSource]:
    """Return the lanes that "Save as check" offers: those in which something was said."""
    pasts = zip(LETTERS, map(snapshot, chats), strict=False)
    return [
        CheckSource(f"Lane {letter} · {in_words(past.state.spec)}", past)
        for letter, past in pasts
        if past.state.turn
    ]


def _model_choice(space: Workspace) -> None:
    settings = space.settings
    about = "The quoting reader is not a language model: it only quotes its prompt."
    if settings.use_endpoint:
        about = f"Messages are sent to {settings.endpoint.host}."
    if settings.lacks_key and space.guest.is_operator:
        about = f"⚠ {settings.model_name} needs its API key again, in Settings. {about}"
    st.html(div("ml-about-model", note(about)))
    if not space.guest.is_operator:
        name = printable(settings.model_name) if settings.use_endpoint else QUOTING_READER
        _model_box([name], 0, is_fixed=True)
        st.markdown("", width="content", help=read_only_notice(space.is_demo))
        return
    options = [QUOTING_READER, printable(settings.model_name) or _CONNECT]
    chosen = _model_box(options, int(settings.use_endpoint), is_fixed=False)
    if chosen == _CONNECT:
        st.switch_page(links.SETTINGS)
    if (chosen != QUOTING_READER) != settings.use_endpoint:
        if settings.lacks_key and not settings.use_endpoint:
            st.switch_page(links.SETTINGS)
        space.change_settings(replace(settings, use_endpoint=not settings.use_endpoint))
        st.rerun()


def _model_box(options: list[str], index: int, is_fixed: bool) -> str:
    return st.selectbox(
        "Model",
        options,
        index,
        label_visibility="collapsed",
        icon=":material/smart_toy:",
        width=230,
        disabled=is_fixed,
    )
