"""Folds newly evicted messages into the lines kept so far."""

from collections.abc import Sequence
from typing import NamedTuple

from memory_core.blocks import Line
from memory_core.messages import Message
from memory_core.text.extractive import binding, speakers
from memory_core.text.extractive.choosing import Cost, bar, chosen
from memory_core.text.extractive.entries import Entry, entries_of
from memory_core.text.extractive.signals import signals
from memory_core.text.extractive.stock import Stock
from memory_core.text.extractive.worth import is_lasting
from memory_core.text.revisions import FIRM, change_in, revises

# Below this worth a passage is not kept even when there is room.
_LEAST_WORTH = -3.0
# The same for one that may correct a kept line, in a summary and in a profile.
_LEAST_CORRECTION = -5.0
_LEAST_LASTING_CORRECTION = -1.5
_LIKELY_FACT, _PLAIN_FACT = 0.0, 2.0
_VALUES = frozenset({"digits", "numeral", "calendar", "name"})
# Choosing after so many new entries keeps the pairs to compare few, however much is folded.
_BATCH = 24


class Digest(NamedTuple):
    lines: tuple[Line, ...] = ()
    """In order of seq and start."""
    notes: str = ""
    """ASCII without message text. Folding goes on without it if it is empty or unreadable."""


def fold(
    digest: Digest,
    messages: Sequence[Message],
    room: int,
    cost: Cost,
    *,
    lasting: bool = False,
) -> Digest:
    """The passages of `digest` and `messages` most worth keeping, at a cost of at most `room`.

    A passage that may have been corrected is kept only with its correction. With `lasting`, only
    what the user says of themselves and would still hold in another conversation enters.
    """
    stock = Stock(digest.notes)
    entries = entries_of(digest.lines)
    added = 0
    least = max(bar(entries, room, cost, stock) if messages else 0, _LEAST_WORTH)
    for at, message in enumerate(messages):
        found = _found(messages, at, entries, lasting)
        if message.kind == "user":
            entries = [entry for entry in entries if not entry.is_open]
        if not lasting:
            stock.count(entry.text for entry in found if _is_counted(entry, entries))
        for entry in found:
            worthy = is_lasting(entry.text, entry.worth) if lasting else entry.worth >= least
            added += _admit(entry, entries, worthy, lasting)
            if added == _BATCH:
                entries, added = chosen(entries, room, cost, stock), 0
                least = max(bar(entries, room, cost, stock), _LEAST_WORTH)
    # A closing question waits, since its answer is the first message of the next fold.
    if messages and messages[-1].kind == "assistant":
        question = speakers.open_question(messages[-1])
        if question and all(entry.place != question.place for entry in entries):
            entries = [*(entry for entry in entries if not entry.is_open), question]
    lines = (line for entry in chosen(entries, room, cost, stock) for line in entry.lines())
    return Digest(tuple(lines), "" if lasting else stock.notes())


def _found(messages: Sequence[Message], at: int, kept: list[Entry], lasting: bool) -> list[Entry]:
    message = messages[at]
    before = messages[at - 1] if at else None
    if message.kind == "user":
        after = messages[at + 1] if at + 1 < len(messages) else None
        reply = after if after and after.kind == "assistant" else None
        if before and before.kind == "assistant":
            asked = speakers.open_question(before)
        else:
            asked = next((entry for entry in kept if entry.is_open), None)
        question = asked.line if asked and asked.line.seq + 1 == message.seq else None
        return speakers.from_user(message, reply, question)
    if lasting or message.kind not in ("assistant", "tool"):
        return []
    found = (speakers.from_tool if message.kind == "tool" else speakers.from_assistant)(message)
    if not found:
        return []
    # An echo adds nothing, and would outlive a correction of what it echoes. A tool's bare field
    # is the exception: the assistant's sentence says what the value is for.
    said = [entry.text for entry in kept if entry.line.kind != "tool" or message.kind == "tool"]
    if before and before.kind == "user":
        said.append(before.text)
    known = set().union(*map(speakers.values_of, said))
    return [entry for entry in found if not speakers.values_of(entry.text) <= known]


def _admit(entry: Entry, entries: list[Entry], worthy: bool, lasting: bool) -> bool:
    """Adds `entry` if it is worth keeping for itself or as a correction."""
    least = _LEAST_LASTING_CORRECTION if lasting else _LEAST_CORRECTION
    may_correct = entry.worth >= least and _may_correct(entry)
    if not worthy and not may_correct:
        return False
    if any(other.place == entry.place for other in entries):
        return False
    fits = binding.corrected_by(entry, entries, in_turn=not lasting) if may_correct else []
    if not worthy and not fits:
        return False
    binding.add(entry, fits, entries)
    return True


def _may_correct(entry: Entry) -> bool:
    """A correction takes the rank of what it corrects, so chatter needs more than a likeness."""
    has_value = not signals(entry.text).isdisjoint(_VALUES)
    if entry.worth >= _LIKELY_FACT or change_in(entry.text) == FIRM:
        return True
    return has_value and (entry.worth >= _LEAST_WORTH or revises(entry.text))


def _is_counted(entry: Entry, kept: list[Entry]) -> bool:
    """A plain fact that is said again, or brought up to date, does not become stock talk by it."""
    if entry.worth < _PLAIN_FACT:
        return entry.worth >= _LEAST_WORTH
    return not any(binding.says_again(entry, other) for other in kept)
