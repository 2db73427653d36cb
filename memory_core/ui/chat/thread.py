"""A lane's messages as HTML: the evicted ones grey, each with its reason."""

import time
from functools import partial
from itertools import pairwise

from memory_core.analysis.checker import Problem
from memory_core.analysis.truncation import truncation
from memory_core.engine import Snapshot
from memory_core.messages import Message, calls_of, data_of, readable
from memory_core.spans import covers
from memory_core.ui.bubbles import (
    FOLD_AT,
    bubble,
    html_bubble,
    message_bubble,
    problem_box,
    reply_html,
    rule,
    truncation_box,
)
from memory_core.ui.chat.beyond import Beyond
from memory_core.ui.clicks import Click, button
from memory_core.ui.kept import Kept
from memory_core.ui.replies import Job

# Every send has the browser lay out each lane's page anew, and about six messages are in view.
PAGE = 30

_FIRST_WORDS = (
    '<div class="ml-empty">A model remembers nothing: it knows only the messages that are sent '
    "again.<br><br>Say <b>My name is Klaus</b>, talk of other things for a few turns, then ask "
    "<b>What is my name?</b></div>"
)

# Parsing four lanes of replies again would take several times as long as the rest of a click.
_formatted_replies = Kept[str]("replies", 200, of_conversations=True)


def stored_html(
    past: Snapshot,
    lane: int,
    stop: int,
    can_pin: bool,
    problems: list[Problem],
    beyond: Beyond,
    notes: dict[int, str],
) -> str:
    """Draw the page of messages that ends before `stop`, under any older ones that are pinned.

    `notes` is the HTML that goes under a message, by its seq.
    """
    start = max(stop - PAGE, 0)
    shown = past.messages[start - past.start : stop - past.start]
    held = {message.seq: message for message in past.state.window.held}
    reasons = {eviction.seq: eviction.explanation for eviction in past.evictions}
    pinned = past.state.pinned_turns if can_pin else frozenset()
    last_sent = past.steps[-1].spans if past.steps else ()
    reports = {step.seq: step.report for step in past.steps}

    def html_of(message: Message) -> str:
        is_pinned = message.turn in pinned and message.kind != "system"
        action = ""
        if can_pin and message.kind == "user":
            verb = "Unpin" if is_pinned else "Pin"
            hint = "Let this turn go again" if is_pinned else "Keep this turn, or bring it back"
            action = button(verb, hint, Click(lane, verb.lower(), message.seq))
        # The newest reply is there to be read.
        is_reply = message.kind == "assistant" and message.seq == past.state.size - 1
        fold_at, report = None if is_reply else FOLD_AT, reports.get(message.seq, {})
        message = held.get(message.seq, message)  # As it is sent, which may be shortened.
        body = _formatted(message, fold_at, "model" in report)
        draw = partial(
            message_bubble, message, action=action, fold_at=fold_at, report=report, body=body
        )
        if message.seq in held:
            return draw(tags=["pinned"] * is_pinned)
        why = "" if message.damaged else reasons[message.seq]
        classes = "" if message.damaged else "ml-out"
        # Else it would seem that the last reply came from a message that the model never saw.
        was_sent = "was in the last prompt" * covers(last_sent, message.seq)
        tags = [(beyond.tags or {}).get(message.seq, was_sent)]
        return draw(tags=tags, why=why, classes=classes)

    older = [m for m in held.values() if m.seq < start and (m.kind == "system" or m.turn in pinned)]
    parts = [html_of(message) for message in older[:PAGE]]
    if start:
        parts.append(button(f"Show earlier ({start:,})", "", Click(lane, "page", start)))
    boundary = _boundary(shown, set(held))
    is_last_page = stop == past.state.size
    asked_at = next((m.seq for m in reversed(shown) if m.kind == "user"), None)
    for message in shown:
        if message.seq == boundary:
            above = any(m.seq < boundary and m.kind != "system" for m in held.values())
            parts.append(rule(f"the model {'also ' * above}sees from here"))
        parts.append(beyond.recalled * (message.seq == asked_at and is_last_page))
        parts += (html_of(message), notes.get(message.seq, ""))
    if not is_last_page:
        later = past.state.size - stop
        parts.append(button(f"Show later ({later:,})", "", Click(lane, "page", stop + PAGE)))
    else:
        parts.append(beyond.remarks)
        parts += (problem_box(problem, " in the last prompt") for problem in problems)
        if past.steps:
            parts.append(truncation_box(truncation(past, past.steps[-1], held.values)))
    return "".join(parts)


def thread_html(stored: str, job: Job | None) -> str:
    live = ""
    if job and job.stream and not job.stream.reply:
        question = job.questions[0] if job.questions else ""
        waited = f"{time.monotonic() - job.started:.0f} s"
        live = bubble("user", question, "sending")
        live += html_bubble("assistant", reply_html(job.text + "▍"), waited)
        if not job.is_script:
            live += "".join(bubble("user", text, "waiting") for text in job.questions[1:])
    elif job and not job.stream and not job.is_script:  # Recall may be waiting for an embedder.
        live = "".join(bubble("user", text, "preparing the prompt…") for text in job.questions)
    inside = f'<div class="ml-list">{stored}{live}</div>' if stored or live else _FIRST_WORDS
    return f'<div class="ml-thread ml-scroll" tabindex="0">{inside}</div>'


def _formatted(message: Message, fold_at: int | None, is_from_model: bool) -> str:
    """Return a reply's Markdown as HTML, or "" for a message that is shown as raw text."""
    if message.kind != "assistant" or calls_of(data_of(message)):
        return ""
    text = readable(message)
    render = partial(reply_html, text, fold_at, is_from_model=is_from_model)
    return _formatted_replies.made((text, fold_at, is_from_model), render) if text else ""


def _boundary(shown: list[Message], held: set[int]) -> int | None:
    """The first message of the unbroken run that is held. A repeated system message is no break."""
    talk = [message.seq for message in shown if message.kind != "system"]
    starts = [now for before, now in pairwise(talk) if before not in held and now in held]
    return starts[-1] if starts else None
