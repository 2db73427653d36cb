"""Leaves out of a window the reasoning that a provider would ignore or reject.

The plain reasoning behind a final reply is of no more use once its turn is over. Claude binds a
signature to all that was sent before it, and rejects it after any change to that. Other seals,
such as Gemini's, hold whatever precedes them, and are always sent.
"""

import zlib
from typing import Any

from memory_core.messages import Message, data_of, makes_calls
from memory_core.policies.parameters import Flag, parameter
from memory_core.policies.window import Window
from memory_core.reasoning import has_claudes_signature, has_sealed_reasoning, thoughts_of
from memory_core.records import StepTaken

# Among the window's notes: the oldest and the newest reply that still have Claude's signature, and
# a checksum of the newest one's prompt.
_FIRST_SIGNED = "first_signed"
_SIGNED = "signed"
_SIGNED_PROMPT = "signed_prompt"


def reasoning_flag() -> Any:
    """Declare the parameter `keep_reasoning`."""
    help = (
        "Go on sending the plain reasoning of earlier turns' final replies, for a model that "
        "reads it again."
    )
    return parameter(Flag(), "Keep reasoning", help, default=False)


def drop_plain_reasoning(window: Window) -> None:
    """Take the plain reasoning out of the final reply that ends the window, if one does."""
    for index in range(len(window.held) - 1, -1, -1):
        message = window.held[index]
        if message.kind in ("user", "tool") or makes_calls(message):
            return
        data = data_of(message)
        if thoughts_of(data) and not has_sealed_reasoning(data):
            window.edit(index, "no_reasoning")


def note_signature(window: Window, reply: Message, step: StepTaken | None = None) -> None:
    """Remember a reply that Claude signed, and the prompt that it answered if that is known."""
    if has_claudes_signature(data_of(reply)):
        window.notes.setdefault(_FIRST_SIGNED, reply.seq)
        window.notes[_SIGNED] = reply.seq
        if step:
            window.notes[_SIGNED_PROMPT] = _checksum(step, reply.seq, with_tools=True)


def note_held_signatures(window: Window) -> None:
    """Notice the signatures in a window of stored format 1, which has no notes on them.

    What they were signed against is not known, so the next prompt leaves them out.
    """
    if _SIGNED not in window.notes:
        for message in window.held:
            if not message.is_bare:
                note_signature(window, message)


def carry_signed_prompt(old: Window, new: Window) -> None:
    """Let signatures stay valid in a window that was worked out anew and came out the same."""
    if _SIGNED_PROMPT in old.notes and old.edits == new.edits:
        new.notes[_SIGNED_PROMPT] = old.notes[_SIGNED_PROMPT]


def drop_stale_signatures(window: Window, step: StepTaken) -> StepTaken:
    """Return `step` without Claude's thinking, unless it begins as the prompt that Claude signed.

    A prompt that was recorded without tool definitions may have had any.
    """
    if _SIGNED not in window.notes:
        return step
    seq, signed = int(window.notes[_SIGNED]), window.notes.get(_SIGNED_PROMPT)
    if any(_checksum(step, seq, with_tools) == signed for with_tools in (True, False)):
        return step
    tokens = window.tokens
    drop_signatures(window)
    return step._replace(edits=window.edits, tokens=step.tokens - tokens + window.tokens)


def drop_signatures(window: Window) -> None:
    """Take all of Claude's thinking out. Its later replies are signed against what remains."""
    if window.notes.pop(_SIGNED, None) is None:
        return
    held, first = window.held, window.notes.pop(_FIRST_SIGNED, 0)
    start = len(held)
    while start and (held[start - 1].seq >= first or held[start - 1].kind == "system"):
        start -= 1
    for index in range(start, len(held)):
        if has_claudes_signature(data_of(held[index])):
            window.edit(index, "no_reasoning")


def _checksum(step: StepTaken, seq: int, with_tools: bool) -> int:
    """Sum up what the step sends before the message `seq`. Only its end is read row by row."""
    spans = step.spans
    for index in reversed(range(len(spans))) if seq < step.seq else ():
        start, stop = spans[index]
        if start <= seq < stop:
            spans = (*spans[:index], (start, seq)) if start < seq else spans[:index]
            break
    # Edits are only added at the end, unless their messages leave, so their number tells enough.
    edits = len(step.edits)
    while edits and step.edits[edits - 1].seq >= seq:
        edits -= 1
    attached = sorted(
        (each.kind, each.ref, [hit.seq for hit in step.recalled if each.kind == "recalled"])
        for each in step.attachments
        if (each.seq is None or each.seq < seq) and (with_tools or each.kind != "tools")
    )
    return zlib.crc32(repr((hash(spans), edits, attached)).encode())
