"""Renders a lane's messages, with why each was evicted and why a question went unanswered."""

import time
from functools import partial
from itertools import pairwise

import streamlit as st
from markupsafe import Markup

from memory_core.analysis.checker import Problem
from memory_core.analysis.find.unanswered import Explanation, why_unanswered
from memory_core.analysis.problems import truncation
from memory_core.blocks import profile_block
from memory_core.engine import Conversation, Memory, Snapshot, Step, snapshot
from memory_core.messages import Message, calls_of, data_of, readable
from memory_core.models.quoting_reader import answering_messages, found_nothing
from memory_core.spans import covers
from memory_core.ui.chat.sections import LaneSections
from memory_core.ui.common import links
from memory_core.ui.common.bubbles import (
    FOLD_AT,
    html_bubble,
    message_bubble,
    problem_box,
    reply_html,
    text_bubble,
    truncation_box,
)
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.escaping import printable
from memory_core.ui.common.html import NO_HTML, column, div, divider, join_html, render
from memory_core.ui.common.replies import ReplyJob
from memory_core.ui.common.widgets import Click, html_button

# Every send has the browser lay out each lane's page anew, and about six messages are in view.
PAGE = 30
# About six messages are in view, and the first drawing of a note reads the whole history.
_MOST_NOTES = 3

# Parsing four lanes of replies again would take several times as long as the rest of a click.
_formatted_replies = TenantCache[Markup]("replies", 200, holds_conversations=True)

_explanations = TenantCache[Explanation]("unanswered", 200, holds_conversations=True)


def stored_html(
    past: Snapshot,
    lane: int,
    stop: int,
    can_pin: bool,
    problems: list[Problem],
    sections: LaneSections,
    notes: dict[int, Markup],
) -> Markup:
    """Render the page of messages that ends before `stop`, under any older ones that are pinned.

    `notes` is the HTML that goes under a message, by its seq.
    """
    start = max(stop - PAGE, 0)
    shown = past.messages[start - past.start : stop - past.start]
    held = {message.seq: message for message in past.state.window.held}
    reasons = {eviction.seq: eviction.explanation for eviction in past.evictions}
    pinned = past.state.pinned_turns if can_pin else frozenset()
    last_sent = past.steps[-1].spans if past.steps else ()
    reports = {step.seq: step.report for step in past.steps}

    def html_of(message: Message) -> Markup:
        is_pinned = message.turn in pinned and message.kind != "system"
        action = NO_HTML
        if can_pin and message.kind == "user":
            verb = "Unpin" if is_pinned else "Pin"
            hint = "Let this turn go again" if is_pinned else "Keep this turn, or bring it back"
            action = html_button(verb, hint, Click(lane, verb.lower(), message.seq))
        # The newest reply is there to be read.
        is_reply = message.kind == "assistant" and message.seq == past.state.size - 1
        fold_at, report = None if is_reply else FOLD_AT, reports.get(message.seq, {})
        message = held.get(message.seq, message)  # As it is sent, which may be shortened.
        body = _formatted(message, fold_at, "model" in report)
        draw = partial(
            message_bubble, message, action=action, fold_at=fold_at, report=report, body=body
        )
        if message.seq in held:
            return draw(tags=["pinned"] if is_pinned else [])
        why = "" if message.damaged else reasons[message.seq]
        classes = "" if message.damaged else "ml-out"
        # Else it would seem that the last reply came from a message that the model never saw.
        was_sent = "was in the last prompt" if covers(last_sent, message.seq) else ""
        tags = [(sections.tags or {}).get(message.seq, was_sent)]
        return draw(tags=tags, why=why, classes=classes)

    older = [m for m in held.values() if m.seq < start and (m.kind == "system" or m.turn in pinned)]
    parts = [html_of(message) for message in older[:PAGE]]
    if start:
        parts.append(html_button(f"Show earlier ({start:,})", "", Click(lane, "page", start)))
    boundary = _boundary(shown, set(held))
    is_last_page = stop == past.state.size
    asked_at = next((m.seq for m in reversed(shown) if m.kind == "user"), None)
    for message in shown:
        if message.seq == boundary:
            above = any(m.seq < boundary and m.kind != "system" for m in held.values())
            parts.append(divider(f"the model {'also ' if above else ''}sees from here"))
        if message.seq == asked_at and is_last_page:
            parts.append(sections.recalled)
        parts += (html_of(message), notes.get(message.seq, NO_HTML))
    if not is_last_page:
        later = past.state.size - stop
        parts.append(html_button(f"Show later ({later:,})", "", Click(lane, "page", stop + PAGE)))
    else:
        parts.append(sections.remarks)
        parts += (problem_box(problem, " in the last prompt") for problem in problems)
        if past.steps:
            parts.append(truncation_box(truncation(past, past.steps[-1], held.values)))
    return join_html(parts)


def thread_html(stored: Markup, job: ReplyJob | None) -> Markup:
    """Render a lane's scrolling list: what is stored, and then what `job` is still sending."""
    live = []
    if job and job.stream and not job.stream.reply:
        question = job.questions[0] if job.questions else ""
        waited = f"{time.monotonic() - job.started:.0f} s"
        live.append(text_bubble("user", question, "sending"))
        live.append(html_bubble("assistant", reply_html(job.text + "▍"), waited))
        if not job.is_script:
            live += (text_bubble("user", text, "waiting") for text in job.questions[1:])
    elif job and not job.stream and not job.is_script:  # Recall may be waiting for an embedder.
        live += (text_bubble("user", text, "preparing the prompt…") for text in job.questions)
    content = column([stored, *live]) if stored or live else render("chat.introduction")
    return render("common.scrolling", "ml-thread", content)


def unanswered_notes(
    chat: Conversation, past: Snapshot, lane: int, stop: int, memory: Memory
) -> dict[int, Markup]:
    """Explain the newest replies before `stop` in which the quoting reader found nothing."""
    steps = [step for step in past.steps if step.seq < stop and _found_nothing(past, step)]
    notes = {}
    for step in steps[-_MOST_NOTES:]:
        text, query = _explanation(chat, past, step)
        if query:
            hint = "Open Inspect at this step, and follow that message"
            link = html_button("See why in Inspect", hint, Click(lane, "inspect", step.seq))
            notes[step.seq] = div("ml-cause ml-lost", text, " ", link)
            continue
        if _is_only_in_profile(past, step, memory):
            text = f"It is in the profile of {past.owner} now, but this prompt had no profile."
        notes[step.seq] = div("ml-cause", text)
    return notes


def open_in_inspect(chat: Conversation, seq: int) -> None:
    """Go to the step of the reply `seq`, with Find on the message that it lacked."""
    past = snapshot(chat)
    for step in past.steps:
        if step.seq == seq:
            query = printable(_explanation(chat, past, step).query)
            place = {"conversation": printable(chat.id), "step": step.label, "find": query}
            st.switch_page(links.INSPECT, query_params=place)


def _formatted(message: Message, fold_at: int | None, is_from_model: bool) -> Markup:
    """Render a reply's Markdown. Return nothing for a message that is shown as raw text."""
    if message.kind != "assistant" or calls_of(data_of(message)) or not (text := readable(message)):
        return NO_HTML
    make = partial(reply_html, text, fold_at, is_from_model=is_from_model)
    return _formatted_replies.get_or_make((text, fold_at, is_from_model), make)


def _boundary(shown: list[Message], held: set[int]) -> int | None:
    """Find where the last unbroken run of held messages starts. System messages are no break."""
    talk = [message.seq for message in shown if message.kind != "system"]
    starts = [now for before, now in pairwise(talk) if before not in held and now in held]
    return starts[-1] if starts else None


def _found_nothing(past: Snapshot, step: Step) -> bool:
    is_the_readers = "model" not in step.report and not step.damaged
    return is_the_readers and found_nothing(past.messages[step.seq - past.start].text)


def _explanation(chat: Conversation, past: Snapshot, step: Step) -> Explanation:
    """Explain a step once, since what came before it never changes."""

    def explain() -> Explanation:
        whole = snapshot(chat) if past.start else past
        if whole.origin != past.origin:
            return Explanation("This conversation has just been deleted.")
        return why_unanswered(whole, step)

    return _explanations.get_or_make((past.origin, step.seq), explain)


def _is_only_in_profile(past: Snapshot, step: Step, memory: Memory) -> bool:
    """Tell whether another conversation put the answer in a profile that this step did not send."""
    asked = [m for m in past.messages if m.kind == "user" and m.seq < step.seq]
    was_sent = any(each.kind == "profile" for each in step.stored.attachments)
    if past.owner is None or was_sent or not asked:
        return False
    lines = memory.profile(past.owner).lines()
    profile = {"role": "user", "content": profile_block(line.text for line in lines)}
    return 0 in answering_messages([profile, data_of(asked[-1])])
