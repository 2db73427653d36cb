"""Draws one lane, and keeps the lanes moving while replies come in."""

import time
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import streamlit as st
from markupsafe import Markup

from memory_core.analysis.problems import last_prompt_problems
from memory_core.engine import Conversation, is_summarising, snapshot
from memory_core.policies.spec import in_words, parse_spec, spec_of
from memory_core.ui.chat.chart import prompt_size_figure, token_limits
from memory_core.ui.chat.lane_dialog import set_policy
from memory_core.ui.chat.lanes import LETTERS, Lane
from memory_core.ui.chat.limit import limit_box, limit_of
from memory_core.ui.chat.sections import lane_sections, with_profile
from memory_core.ui.chat.thread import (
    PAGE,
    explain_reply,
    open_in_inspect,
    stored_html,
    thread_html,
    unanswered_notes,
)
from memory_core.ui.common import links
from memory_core.ui.common.escaping import printable
from memory_core.ui.common.html import one_line, render
from memory_core.ui.common.layout import error_boundary, show_error
from memory_core.ui.common.replies import Failure, ReplyJob
from memory_core.ui.common.settings_forms import offer_download
from memory_core.ui.common.streamlit_internals import Container
from memory_core.ui.common.widgets import Click
from memory_core.ui.common.workspace import Workspace

_RECENT = 40
"""The messages that are read for the page, the chart and the last prompt's faults."""
_REPAINT_SECONDS = 0.1
_REPAINTS_PER_CHECK = 10


class RunningLane(NamedTuple):
    """A lane that was drawn while a reply or a summary was on its way."""

    chat: Conversation
    job: ReplyJob | None
    commits: int
    slot: Container
    stored: Markup
    summarising: bool


def handle_click(click: Click, lanes: list[Lane], space: Workspace) -> None:
    """Carry out a click on one of the buttons among a lane's messages."""
    chat = lanes[click.place].chat(space.memory)
    match click.action:
        case "pin":
            chat.pin(click.number)
        case "unpin":
            chat.unpin(click.number)
        case "explain":
            explain_reply(chat, click.number)
        case "inspect":
            open_in_inspect(chat, click.number)
        case "profile":
            set_policy(with_profile(parse_spec(chat.policy)), click.place, lanes, space)
        case "page":
            st.session_state["pages"][chat.id] = click.number


def draw_header(number: int, lanes: list[Lane], chat: Conversation, space: Workspace) -> None:
    """Draw a lane's name, limit and buttons, and apply a limit that has been typed."""
    letter, spec = LETTERS[number], chat.policy
    limit = limit_of(spec)
    phrases = in_words(spec).split(" · ") + ([] if chat.owner is None else [chat.owner])
    with st.container(
        key=f"head_{number}", horizontal=True, wrap=False, vertical_alignment="center", gap="xsmall"
    ):
        st.html(render("chat.lane_heading", letter, phrases, limit and limit.phrase, spec))
        typed = limit_box(limit, number, chat.id) if limit else ""
        st.page_link(
            links.INSPECT,
            label="Inspect",
            icon=links.ICONS[links.INSPECT],
            query_params={"conversation": printable(chat.id)},
        )
        if st.button(
            f"Lane {letter} settings",
            icon=":material/tune:",
            type="tertiary",
            key=f"gear_{number}",
            help="Policy, system prompt, clear, delete",
        ):
            st.session_state["open_lane"] = number
    with error_boundary():
        if limit and (wanted := limit.spec_with(typed)) != spec_of(limit.policy):
            set_policy(wanted, number, lanes, space)


def draw_body(number: int, chat: Conversation, space: Workspace) -> RunningLane | None:
    """Draw a lane's meter, messages and chart. Return the lane if it needs repainting."""
    # Read before the messages, so that a commit in between causes another run, not a stale lane.
    job = space.replies.job(chat.id)
    commits, summarising = job.commits if job else 0, is_summarising(chat)
    past = snapshot(chat, last=_RECENT)
    state, policy = past.state, parse_spec(past.state.spec)
    sections = lane_sections(chat, past, policy, space.settings, number)
    st.html(sections.meter + sections.leading)
    if policy.needs_embedder:
        offer_download(space, f"lane:{number}")

    pages = st.session_state["pages"]
    stop = min(max(pages.get(chat.id, state.size), PAGE), state.size)
    if stop == state.size:
        pages.pop(chat.id, None)
    paged = past if stop == state.size else snapshot(chat, last=state.size - stop + PAGE)
    problems = last_prompt_problems(chat, past)
    notes = unanswered_notes(chat, paged, number, stop, space.memory)
    stored = stored_html(chat, paged, number, stop, policy.honours_pins, problems, sections, notes)
    slot = st.empty()
    slot.html(thread_html(stored, job))

    if job:
        if st.button("Stop", icon=":material/stop:", key=f"stop:{number}"):
            space.replies.stop(chat.id)
            st.rerun()
    elif failure := space.replies.failure(chat.id):
        _offer_again(number, chat, failure, space)
        if failure.reason:
            return None  # The error takes the chart's room.
    if past.steps:
        config = {"displayModeBar": False}
        figure = prompt_size_figure(past, token_limits(chat, past))
        st.plotly_chart(figure, height=92, config=config, key=f"s{number}")
    return (
        RunningLane(chat, job, commits, slot, stored, summarising) if job or summarising else None
    )


def repaint_replies(
    running: list[RunningLane], space: Workspace, has_changed: Callable[[], bool]
) -> None:
    """Repaint the replies until any lane has something new stored, and then run the page again."""
    for repaint in count(1) if running else ():
        time.sleep(_REPAINT_SECONDS)
        if repaint % _REPAINTS_PER_CHECK == 0 and has_changed():
            st.rerun()
        for chat, job, commits, slot, stored, summarising in running:
            has_moved = space.replies.job(chat.id) is not job or (job and job.commits != commits)
            if has_moved or (summarising and not is_summarising(chat)):
                st.rerun()
            if not (job and job.stream and job.stream.reply):
                slot.html(thread_html(stored, job))


def _offer_again(number: int, chat: Conversation, failure: Failure, space: Workspace) -> None:
    """Show what was not sent to a lane, to be sent as it is, edited there, or discarded."""
    if failure.reason:
        show_error(f"{failure.reason.removesuffix('.')}. Nothing was stored.")
    how_many = f", {len(failure.unsent):,} messages" if failure.unsent[1:] else ""
    st.html(one_line(f"Not sent{how_many}: {' · '.join(failure.unsent)[:300]}"))
    with st.container(horizontal=True, gap="xsmall"):
        resends = st.button("Send again", type="primary", key=f"again:{number}")
        with st.popover("Edit", key=f"edit:{number}"):
            edited = _edit(f"{chat.id!a}:{hash(failure.unsent)}", failure.unsent)
        discards = st.button("Discard", key=f"drop:{number}")
    if resends or discards or edited is not None:
        texts = failure.unsent if resends else edited
        # Only one of two quick clicks, or of two tabs, finds them still on offer.
        if space.replies.dismiss(chat.id) and texts:
            space.send(chat, texts)
        st.rerun()


def _edit(key: str, texts: tuple[str, ...]) -> tuple[str, ...] | None:
    """Draw a box for each message. Return those that are not empty once Send is pressed."""
    with st.form(f"unsent:{key}", border=False, width=420):
        edited = [
            st.text_area(
                f"Message {place}", printable(text), height=68, key=f"unsent:{key}:{place}"
            )
            for place, text in enumerate(texts, 1)
        ]
        if st.form_submit_button("Send", type="primary"):
            return tuple(text for text in edited if text.strip())
    return None
