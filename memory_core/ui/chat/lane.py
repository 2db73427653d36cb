"""Draws one lane, and keeps the lanes moving while replies come in."""

import re
import time
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from memory_core.analysis.problems import last_prompt_problems
from memory_core.engine import Conversation, is_summarising, snapshot
from memory_core.policies.recall import is_semantic
from memory_core.policies.spec import in_words, parse_spec
from memory_core.ui import links
from memory_core.ui.chat.beyond import beyond, with_profile
from memory_core.ui.chat.lane_dialog import set_policy
from memory_core.ui.chat.lanes import LETTERS, Lane
from memory_core.ui.chat.spark import spark_figure, token_limits
from memory_core.ui.chat.thread import PAGE, stored_html, thread_html
from memory_core.ui.chat.unanswered import open_in_inspect, unanswered_notes
from memory_core.ui.chat.unsent import offer_again
from memory_core.ui.clicks import Click
from memory_core.ui.embedding import offer_download
from memory_core.ui.literal import in_html, plain
from memory_core.ui.replies import Job
from memory_core.ui.workspace import Workspace

_RECENT = 40
"""The messages that are read for the page, the chart and the last prompt's faults."""
_REPAINT_SECONDS = 0.1
_REPAINTS_A_LOOK = 10


class Live(NamedTuple):
    """A lane that was drawn while a reply or a summary was on its way."""

    chat: Conversation
    job: Job | None
    commits: int
    slot: DeltaGenerator
    stored: str
    summarising: bool


def act_on(click: Click, lanes: list[Lane], space: Workspace) -> None:
    """Carry out a click on one of the buttons among a lane's messages."""
    chat = lanes[click.place].chat(space.memory)
    match click.action:
        case "pin":
            chat.pin(click.number)
        case "unpin":
            chat.unpin(click.number)
        case "inspect":
            open_in_inspect(chat, click.number)
        case "profile":
            set_policy(with_profile(parse_spec(chat.policy)), click.place, lanes, space)
        case "page":
            st.session_state["pages"][chat.id] = click.number


def draw_header(number: int, chat: Conversation) -> None:
    letter = LETTERS[number]
    with st.container(horizontal=True, wrap=False, vertical_alignment="center", gap="small"):
        heading = st.empty()
        st.page_link(links.INSPECT, label="Inspect", query_params={"conversation": plain(chat.id)})
        if st.button(
            f"Lane {letter} settings",
            icon=":material/tune:",
            type="tertiary",
            key=f"gear_{number}",
            help="Policy, system prompt, clear, delete",
        ):
            st.session_state["open_lane"] = number
    spec = chat.policy
    words = in_html(in_words(spec) + ("" if chat.owner is None else f" · {chat.owner}"))
    words = re.sub(r"(?<=\d) (?=\w)", "&nbsp;", words)  # A limit stays with its unit.
    hint = f"{words}&#10;{in_html(spec)}"
    heading.html(f'<div class="ml-title ml-two-lines" title="{hint}">{letter} · {words}</div>')


def draw_body(number: int, chat: Conversation, space: Workspace) -> Live | None:
    # Read before the messages, so that a commit in between causes another run, not a stale lane.
    job = space.replies.job(chat.id)
    commits, summarising = job.commits if job else 0, is_summarising(chat)
    past = snapshot(chat, last=_RECENT)
    state, policy = past.state, parse_spec(past.state.spec)
    extras = beyond(chat, past, policy, space.settings, number)
    st.html(extras.meter + extras.leading)
    if is_semantic(policy):
        offer_download(space, f"lane:{number}")

    pages = st.session_state["pages"]
    stop = min(max(pages.get(chat.id, state.size), PAGE), state.size)
    if stop == state.size:
        pages.pop(chat.id, None)
    paged = past if stop == state.size else snapshot(chat, last=state.size - stop + PAGE)
    problems = last_prompt_problems(chat, past)
    notes = unanswered_notes(chat, paged, number, stop, space.memory)
    stored = stored_html(paged, number, stop, policy.honours_pins, problems, extras, notes)
    slot = st.empty()
    slot.html(thread_html(stored, job))

    if job:
        if st.button("Stop", icon=":material/stop:", key=f"stop:{number}"):
            space.replies.stop(chat.id)
            st.rerun()
    elif failure := space.replies.failure(chat.id):
        offer_again(number, chat, failure, space)
        if failure.reason:
            return None  # The error takes the chart's room.
    if past.steps:
        config = {"displayModeBar": False}
        figure = spark_figure(past, token_limits(chat, past))
        st.plotly_chart(figure, height=92, config=config, key=f"s{number}")
    return Live(chat, job, commits, slot, stored, summarising) if job or summarising else None


def follow(running: list[Live], space: Workspace, has_changed: Callable[[], bool]) -> None:
    """Repaint the replies until any lane has something new stored, and then run the page again."""
    for repaint in count(1) if running else ():
        time.sleep(_REPAINT_SECONDS)
        if repaint % _REPAINTS_A_LOOK == 0 and has_changed():
            st.rerun()
        for chat, job, commits, slot, stored, summarising in running:
            has_moved = space.replies.job(chat.id) is not job or (job and job.commits != commits)
            if has_moved or (summarising and not is_summarising(chat)):
                st.rerun()
            if not (job and job.stream and job.stream.reply):
                slot.html(thread_html(stored, job))
