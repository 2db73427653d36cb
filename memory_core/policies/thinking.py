"""Leaves out of a window the reasoning that a provider would ignore or reject.

The plain reasoning behind a final reply is of no more use once its turn is over. Claude binds a
signature to all that was sent before it, and rejects it after any change to that. Other seals,
such as Gemini's, hold whatever precedes them, and are always sent.
"""

import zlib
from typing import Any

from memory_core.messages import Message, data_of, makes_calls
from memory_core.policies.held import Window
from memory_core.policies.parameters import Flag, parameter
from memory_core.reasoning import has_claudes_signature, has_sealed_reasoning, thoughts_of
from memory_core.records import StepTaken

# Among the window's notes: the newest reply that Claude signed, and a checksum of its prompt.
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
        window.notes[_SIGNED] = reply.seq
        if step:
            window.notes[_SIGNED_PROMPT] = _checksum(step, reply.seq, with_tools=True)


def carry_signed_prompt(old: Window, new: Window) -> None:
    """Let signatures stay valid in a window that was worked out anew and came out the same."""
    if _SIGNED_PROMPT in old.notes:
        new.notes[_SIGNED_PROMPT] = old.notes[_SIGNED_PROMPT]


def drop_stale_signatures(window: Window, step: StepTaken) -> StepTaken:
    """Return `step` without Claude's thinking, unless it begins as the prompt that Claude signed.

    A prompt that was recorded without tool definitions may have had any.
    """
    seq = window.notes.get(_SIGNED)
    if seq is None:
        return step
    checksums = [_checksum(step, seq, with_tools) for with_tools in (True, False)]
    if window.notes.get(_SIGNED_PROMPT) in checksums:
        return step
    tokens = window.tokens
    drop_signatures(window)
    return step._replace(edits=window.edits, tokens=step.tokens - tokens + window.tokens)


def drop_signatures(window: Window) -> None:
    """Take all of Claude's thinking out. Its later replies are signed against what remains."""
    if window.notes.pop(_SIGNED, None) is not None:
        for index, message in enumerate(window.held):
            if has_claudes_signature(data_of(message)):
                window.edit(index, "no_reasoning")


def _checksum(step: StepTaken, seq: int, with_tools: bool) -> int:
    """Sum up what the step sends before the message `seq`."""
    spans = []
    for start, stop in step.spans:
        if start != seq:
            spans.append((start, seq if start < seq < stop else stop))
        if start <= seq < stop:
            break
    edits = sorted(edit for edit in step.edits if edit.seq < seq)
    attached = sorted(
        (each.kind, each.ref, [hit.seq for hit in step.recalled if each.kind == "recalled"])
        for each in step.attachments
        if (each.seq is None or each.seq < seq) and (with_tools or each.kind != "tools")
    )
    return zlib.crc32(repr((spans, edits, attached)).encode())
