"""Why a rolling summary lacks a text that left the window."""

import sys
from collections.abc import Callable, Collection
from typing import NamedTuple

from memory_core.engine.rolling import NO_SUMMARY, summary_body
from memory_core.engine.snapshot import Snapshot
from memory_core.models.extractive import Digest, fold
from memory_core.policies.reasons import LIMITS
from memory_core.records import Cleared, Left, Summarised
from memory_core.spans import Spans, covers, each_seq

_FOLDED = {*LIMITS, "reply_too_large"}


class _Fold(NamedTuple):
    """One that was given the text, in `before` or in the messages, and did not keep it."""

    before: Summarised
    spans: Spans
    turn: int


def summary_loss(
    past: Snapshot, seqs: Collection[int], holds: Callable[[str], bool], end: int
) -> str:
    """A sentence on why the prompt before message `end` lacks it, or "" if the log shows no cause.

    The policy must have a summary. `seqs` are the messages with the text, and `holds` finds it in
    any other.
    """
    version, had = NO_SUMMARY, False
    loss: _Fold | str = ""
    for newest, record in past.after_seqs():
        if newest >= end:
            break
        if isinstance(record, Cleared):
            version, had, loss = NO_SUMMARY, False, ""
        elif isinstance(record, Left):
            if not had and record.reason in _FOLDED and _has_any(record.spans, seqs):
                loss = _Fold(version, record.spans, record.turn)
        elif isinstance(record, Summarised):
            has = holds(summary_body(record.written, record.lines))
            was_given = had or _has_any(record.spans, seqs)
            if has:
                loss = ""
            elif record.rebuilt and (was_given or loss):
                loss = f"The summary was made again at turn {record.turn}, without it."
            elif record.report is not None and was_given:
                loss = f"The model left it out of the summary at turn {record.turn}."
            elif had:
                loss = _Fold(version, record.spans, record.turn)
            version, had = record, has
    if had:
        return "The summary has it, but was shortened to fit this prompt."
    return loss if isinstance(loss, str) else _cause(past, loss, holds)


def _has_any(spans: Spans, seqs: Collection[int]) -> bool:
    return any(covers(spans, seq) for seq in seqs)


def _cause(past: Snapshot, lost: _Fold, holds: Callable[[str], bool]) -> str:
    """The log holds no reason, so the fold is tried again with all the room that it wants."""
    before = lost.before
    messages = [m for seq in each_seq(lost.spans) if not (m := past.messages[seq]).damaged]
    roomy = fold(Digest(before.lines), messages, sys.maxsize, lambda _kind, _text: 1)
    lacked_room = holds(summary_body(before.written, roomy.lines))
    if holds(summary_body(before.written, before.lines)):
        why = "to make room for lines ranked higher" if lacked_room else "not for lack of room"
        return f"The summary dropped it at turn {lost.turn}, {why}."
    if lacked_room:
        return "The summary had no room for it, beside lines that were ranked higher."
    return "The summariser does not judge that text worth keeping, even with unlimited room."
