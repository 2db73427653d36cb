"""Fold newly evicted messages into an extractive summary or profile."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from memory_core.blocks import Line
from memory_core.messages import Message
from memory_core.text.caches import Shelf
from memory_core.text.extractive.candidates import (
    from_assistant,
    from_tool,
    from_user,
    open_question,
)
from memory_core.text.extractive.entries import (
    Entry,
    add_entry,
    correction_targets,
    entries_of,
    repeated,
    stored_lines,
    values_of,
)
from memory_core.text.extractive.scoring import is_lasting, signals
from memory_core.text.extractive.selection import BigramSketch, Cost, score_threshold, select
from memory_core.text.revisions import FIRM, change_in, revises

# Below this score a passage is not kept even when there is room.
_LEAST_SCORE = -3.0
# The same for one that may correct a kept line, in a summary and in a profile.
_LEAST_CORRECTION = -5.0
_LEAST_LASTING_CORRECTION = -1.5
_LIKELY_FACT, _PLAIN_FACT = 0.0, 2.0
_VALUES = frozenset({"digits", "numeral", "calendar", "name"})
# Selecting after so many new entries keeps the pairs to compare few, however much is folded.
_BATCH = 24


class Digest(NamedTuple):
    """An extractive summary, with the state that the next `fold` needs."""

    lines: tuple[Line, ...] = ()
    """The passages kept, in order of seq and start."""
    notes: str = ""
    """The bigram sketch, as ASCII without message text. If empty or unreadable, it starts anew."""


# The next fold of a conversation starts from the digest of the last, whose entries are at hand.
_unpacked = Shelf[Digest, tuple[list[Entry], BigramSketch]](maxsize=8)


def fold(
    digest: Digest, messages: Sequence[Message], room: int, cost: Cost, *, lasting: bool = False
) -> Digest:
    """Return the best passages of `digest` and `messages`, at a cost of at most `room`.

    A passage that may have been corrected is kept only with its correction. With `lasting`, only
    what the user says of themselves and would still hold in another conversation enters.
    """
    goes_on = bool(messages) and not lasting
    ready = _unpacked.take(digest) if goes_on else None
    entries, sketch = ready or (entries_of(digest.lines), BigramSketch(digest.notes))
    added = 0
    least = max(score_threshold(entries, room, cost, sketch) if messages else 0, _LEAST_SCORE)
    for at, message in enumerate(messages):
        found = _candidates(messages, at, entries, lasting)
        if message.kind == "user":
            entries = [entry for entry in entries if not entry.is_open]
        if not lasting:
            sketch.count(entry.text for entry in found if _is_counted(entry, entries))
        for entry in found:
            qualifies = is_lasting(entry.text, entry.score) if lasting else entry.score >= least
            added += _admit(entry, entries, qualifies, lasting)
            if added == _BATCH:
                entries, added = select(entries, room, cost, sketch), 0
                least = max(score_threshold(entries, room, cost, sketch), _LEAST_SCORE)
    # A closing question waits, since its answer is the first message of the next fold.
    if messages and messages[-1].kind == "assistant":
        question = open_question(messages[-1])
        if question and all(entry.place != question.place for entry in entries):
            entries = [*(entry for entry in entries if not entry.is_open), question]
    entries = select(entries, room, cost, sketch)
    digest = Digest(stored_lines(entries), "" if lasting else sketch.notes())
    if goes_on:
        _unpacked.put(digest, (entries, sketch))
    return digest


def _candidates(
    messages: Sequence[Message], at: int, kept: list[Entry], lasting: bool
) -> list[Entry]:
    message = messages[at]
    before = messages[at - 1] if at else None
    if message.kind == "user":
        after = messages[at + 1] if at + 1 < len(messages) else None
        reply = after if after and after.kind == "assistant" else None
        if before and before.kind == "assistant":
            asked = open_question(before)
        else:
            asked = next((entry for entry in kept if entry.is_open), None)
        question = asked.line if asked and asked.line.seq + 1 == message.seq else None
        return from_user(message, reply, question)
    if lasting or message.kind not in ("assistant", "tool"):
        return []
    found = (from_tool if message.kind == "tool" else from_assistant)(message)
    if not found:
        return []
    # An echo adds nothing, and would outlive a correction of what it echoes. A tool's bare field
    # is the exception: the assistant's sentence says what the value is for.
    said = [entry.values for entry in kept if entry.line.kind != "tool" or message.kind == "tool"]
    if before and before.kind == "user":
        said.append(values_of(before.text))
    known = set().union(*said)
    return [entry for entry in found if not entry.values <= known]


def _admit(entry: Entry, entries: list[Entry], qualifies: bool, lasting: bool) -> bool:
    """Add `entry` if it qualifies by itself or as a correction, and tell whether it was added."""
    least = _LEAST_LASTING_CORRECTION if lasting else _LEAST_CORRECTION
    may_correct = entry.score >= least and _may_correct(entry)
    if not qualifies and not may_correct:
        return False
    if entry.place in map(attrgetter("place"), entries):
        return False
    fits = correction_targets(entry, entries, same_chat=not lasting) if may_correct else []
    if not qualifies and not fits:
        return False
    add_entry(entry, fits, entries)
    return True


def _may_correct(entry: Entry) -> bool:
    """Tell whether an entry may be a correction.

    A correction takes the rank of what it corrects, so chatter needs more than a likeness.
    """
    if entry.score >= _LIKELY_FACT or change_in(entry.text) == FIRM:
        return True
    has_value = not signals(entry.text).isdisjoint(_VALUES)
    return has_value and (entry.score >= _LEAST_SCORE or revises(entry.text))


def _is_counted(entry: Entry, kept: list[Entry]) -> bool:
    """Tell whether an entry counts in the sketch. A plain fact that is restated does not."""
    if entry.score < _PLAIN_FACT:
        return entry.score >= _LEAST_SCORE
    return not repeated(entry, kept)
