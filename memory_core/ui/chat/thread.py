"""Renders a lane's messages, with why each was evicted and why a question went unanswered."""

import time
from collections.abc import Collection, Container
from functools import partial
from itertools import groupby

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
from memory_core.ui.chat.evicted import evicted_html, gap_html
from memory_core.ui.chat.sections import LaneSections
from memory_core.ui.chat.shortened import shortened_html, shortening_reasons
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
# Beyond this many tokens of history that reading would hold up each reply, so it waits for a click.
_EXPLAINED_UP_TO = 50_000
_MOST_CUT_OFF = 8

# Parsing four lanes of replies again would take several times as long as the rest of a click.
_formatted_replies = TenantCache[Markup]("replies", 200, holds_conversations=True)

_explanations = TenantCache[Explanation]("unanswered", 200, holds_conversations=True)


def stored_html(
    chat: Conversation,
    past: Snapshot,
    lane: int,
    stop: int,
    can_pin: bool,
    problems: list[Problem],
    sections: LaneSections,
    notes: dict[int, Markup],
) -> Markup:
    """Render the page of messages that ends before `stop`, under older ones that are still held.

    `notes` is the HTML that goes under a message, by its seq.
    """
    start, is_last_page = max(stop - PAGE, 0), stop == past.state.size
    shown = past.messages[start - past.start : stop - past.start]
    held = {message.seq: message for message in past.state.window.held}
    evictions = {eviction.seq: eviction for eviction in past.evictions}
    pinned = past.state.pinned_turns if can_pin else frozenset()
    older = _held_above(past.state.window.held, start, pinned)
    shortened = shortening_reasons(chat, past, [*older, *(held.get(m.seq, m) for m in shown)])
    last_sent = past.steps[-1].spans if past.steps else ()
    reports = {step.seq: step.report for step in past.steps}
    asked_at = next((m.seq for m in reversed(shown) if m.kind == "user" and is_last_page), None)

    def tag_of(message: Message) -> str:
        if message.seq in held:
            return "pinned" if message.turn in pinned and message.kind != "system" else ""
        # Else it would seem that the last reply came from a message that the model never saw.
        was_sent = "was in the last prompt" if covers(last_sent, message.seq) else ""
        return (sections.tags or {}).get(message.seq, was_sent)

    def html_of(message: Message) -> Markup:
        seq, action = message.seq, NO_HTML
        if can_pin and message.kind == "user":
            is_pinned = message.turn in pinned
            verb = "Unpin" if is_pinned else "Pin"
            hint = "Let this turn go again" if is_pinned else "Keep this turn, or bring it back"
            action = html_button(verb, hint, Click(lane, verb.lower(), seq))
        # The newest reply is there to be read.
        is_reply = message.kind == "assistant" and seq == past.state.size - 1
        fold_at, report = None if is_reply else FOLD_AT, reports.get(seq, {})
        message = held.get(seq, message)  # As it is sent, which may be shortened.
        if seq in shortened and (edit := past.state.window.edit_of(message)):
            body = shortened_html(message, edit, fold_at)
        else:
            body = _formatted(message, fold_at, "model" in report)
        bubble = message_bubble(
            message,
            tags=[tag_of(message)],
            why=shortened.get(seq, ""),
            classes="" if seq in held or message.damaged else "ml-out",
            action=action,
            fold_at=fold_at,
            report=report,
            body=body,
        )
        recalled = sections.recalled if seq == asked_at else NO_HTML
        return recalled + bubble + notes.get(seq, NO_HTML)

    talk = [seq for seq, message in held.items() if message.kind != "system"]

    def is_in_gap(message: Message) -> bool:
        is_between = bool(talk) and talk[0] < message.seq < talk[-1]
        return is_between and message.seq not in held and not message.damaged

    parts, position = list[Markup](), 0
    for message in older:
        parts += (_skipped(position, message.seq, held, lane, "Show"), html_of(message))
        position = message.seq + 1
    # A gap that runs from the last of those into the page is drawn as one.
    is_joined = bool(older) and is_in_gap(shown[0]) and not any(position <= x < start for x in held)
    unseen, label = start - position if is_joined else 0, f"Show earlier ({start:,})"
    earlier = html_button(label, "", Click(lane, "page", start)) if start else NO_HTML
    if not unseen:
        parts.append(_skipped(position, start, held, lane, label) or earlier)
    for has_left, group in groupby(shown, lambda m: m.seq not in held and not m.damaged):
        run = list(group)
        if is_in_gap(run[0]):
            before = (unseen, earlier) if unseen and run[0].seq == start else (0, NO_HTML)
            parts.append(gap_html(run, evictions, html_of, [tag_of(m) for m in run], *before))
        elif has_left:
            parts.append(evicted_html(run, evictions, html_of))
        else:
            for message in run:
                if talk and message.seq == talk[0] and _follows_evicted(message, shown, held):
                    parts.append(divider("the model sees from here"))
                parts.append(html_of(message))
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
        if past.state.tokens > _EXPLAINED_UP_TO and not _explanations.get((past.origin, step.seq)):
            hint = "Put this question to the whole history"
            link = html_button("Was it said earlier?", hint, Click(lane, "explain", step.seq))
            notes[step.seq] = div("ml-cause", link)
            continue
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


def explain_reply(chat: Conversation, seq: int) -> None:
    """Work out why the reply `seq` found nothing, so that `unanswered_notes` will say it."""
    past = snapshot(chat)
    for step in past.steps:
        if step.seq == seq:
            _explanation(chat, past, step)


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


def _follows_evicted(message: Message, shown: list[Message], held: Container[int]) -> bool:
    return any(m.seq < message.seq and m.seq not in held and m.kind != "system" for m in shown)


def _held_above(held: list[Message], start: int, pinned: frozenset[int]) -> list[Message]:
    """Pick the held messages from before the page that are shown above it.

    Those are the instructions, the pinned turns, and the first few that a gap cuts off from the
    page, such as an agent's task. Paging back to them could take dozens of clicks.
    """
    older = [message for message in held if message.seq < start]
    cut_off = [m.seq for at, m in enumerate(older) if start - m.seq > len(older) - at]
    first = cut_off[:_MOST_CUT_OFF]
    return [m for m in older if m.kind == "system" or m.turn in pinned or m.seq in first][:PAGE]


def _skipped(start: int, stop: int, held: Collection[int], lane: int, label: str) -> Markup:
    """Count the messages of a stretch that is not on this page, beside a button that goes there."""
    if start == stop:
        return NO_HTML
    kept = sum(start <= seq < stop for seq in held)
    button = html_button(label, "", Click(lane, "page", stop))
    return render("chat.skipped", kept, stop - start - kept, button)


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
