"""The entries of a summary: their stored form, and the links from corrections to their targets."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter

from memory_core.blocks import Line
from memory_core.text.caches import text_cache
from memory_core.text.extractive.passages import regions
from memory_core.text.extractive.scoring import passage_score
from memory_core.text.extractive.tagging import tag
from memory_core.text.revisions import (
    FIRM,
    WEAK_BEARING,
    Claim,
    bearing_of,
    best_bearings,
    change_in,
    claim_of,
    replaces,
)

Place = tuple[int, int]
"""A line's seq and start."""

# A line's notes are its part, its score in tenths, then the place of each line it may correct.
_STATEMENT, _ANSWERED, _OPEN = range(3)

_MOST_CORRECTED = 4
# In messages: the user's turn before this one.
_JUST_SAID = 2
# What someone troubles to correct matters to them.
_CORRECTION_BONUS, _TARGET_BONUS = 1.0, 2.0
# In words, as in "Sorry, make that 7".
_TERSE = 5
# The bearings of the same kind of value with one term in common, and with two.
_FAIR_BEARING, _GOOD_BEARING = 1.5, 2.5

_NO_VALUES = frozenset[str]()

# Bounded, as a long run of letters would otherwise be scanned anew from each of them.
_VALUE = re.compile(r"[A-Za-z]{0,12}\d[A-Za-z\d]*|[A-Z]{5,}|[A-Za-z]{1,12}@[A-Za-z]+")
_UNIT = re.compile(r"(?<=\d)(?:st|nd|rd|th|am|pm)$")


@dataclass(eq=False)
class Entry:
    """A scored passage, with any question that it answers. It is kept or dropped as a whole."""

    line: Line
    score: float
    question: Line | None = None
    """The assistant's question, if `line` is a bare answer to it."""
    is_open: bool = False
    """Whether `line` is a question whose answer has not been folded yet."""
    corrected: tuple[Place, ...] = ()
    """The entries that may not stand without this one, the likeliest first."""
    # Each is read for every pair of entries, so it is worked out once.
    place: Place = field(init=False)
    text: str = field(init=False)

    def __post_init__(self) -> None:
        # As it will be read back, so that a stored digest ranks as it did when it was made.
        self.score = round(self.score, 1)
        self.place = self.line.seq, self.line.start
        self.text = f"{self.question.text} {self.line.text}" if self.question else self.line.text

    @cached_property
    def claim(self) -> Claim:
        return claim_of(self.text)

    @cached_property
    def values(self) -> frozenset[str]:
        """Its numbers and codes, as from `values_of`."""
        return _values_in(self.text)


def stored_lines(entries: list[Entry]) -> tuple[Line, ...]:
    """Return the entries' lines, after noting in them what `entries_of` needs to restore them."""
    lines = []
    for entry in entries:
        if entry.question:
            lines.append(entry.question._replace(notes=(_ANSWERED,)))
        part = _OPEN if entry.is_open else _STATEMENT
        notes = sum(entry.corrected, (part, round(entry.score * 10)))
        if notes != entry.line.notes:
            entry.line = entry.line._replace(notes=notes)
        lines.append(entry.line)
    return tuple(lines)


def entries_of(lines: Sequence[Line]) -> list[Entry]:
    """Restore the entries from a summary's stored lines."""
    entries = []
    question = None
    for line in lines:
        if line.notes[:1] == (_ANSWERED,):
            question = line
            continue
        if len(line.notes) < 2:
            entries.append(Entry(line, passage_score(line.text)))
        else:
            part, tenths, *numbers = line.notes
            places = tuple(zip(numbers[::2], numbers[1::2], strict=False))
            asked = question if question and question.seq + 1 == line.seq else None
            entries.append(Entry(line, tenths / 10, asked, part == _OPEN, places))
        question = None
    return entries


def correction_targets(
    entry: Entry, entries: list[Entry], same_chat: bool
) -> list[tuple[float, Entry]]:
    """Return (fit, entry) for the earlier entries that `entry` may correct, the best first.

    Within one conversation, a firm correction also bears on whatever was just said.
    """
    line, change = entry.line, change_in(entry.line.text)
    before = entry.place if change else (line.seq, 0)
    earlier = [other for other in entries if other.place < before and not other.is_open]
    # Only by announcing a change does another speaker overrule the user.
    if not change and line.kind != "user":
        earlier = [other for other in earlier if other.line.kind != "user"]
    earlier.sort(key=attrgetter("place"))
    best = best_bearings(entry.claim, [other.claim for other in earlier], _MOST_CORRECTED)
    fits = {at: fit for fit, at in best}
    if same_chat and change == FIRM:
        just_said = bisect_left(earlier, (line.seq - _JUST_SAID, 0), key=attrgetter("place"))
        fits = dict.fromkeys(range(just_said, len(earlier)), WEAK_BEARING) | fits
    ranked = sorted(((fit, at) for at, fit in fits.items()), reverse=True)
    return [(fit, earlier[at]) for fit, at in ranked[:_MOST_CORRECTED]]


def surely_corrects(entry: Entry, other: Entry) -> bool:
    """Tell whether `entry`, already linked to `other`, has more than a chance likeness to it."""
    change, fit = change_in(entry.line.text), bearing_of(entry.claim, other.claim)
    if change == FIRM:
        return fit > WEAK_BEARING or tag(entry.text).length <= _TERSE
    return fit >= _GOOD_BEARING


def add_entry(entry: Entry, fits: list[tuple[float, Entry]], entries: list[Entry]) -> None:
    """Add an entry, linked to the targets in `fits`, and in place of any that it supersedes."""
    places = [other.place for _, other in fits]
    change = change_in(entry.line.text)
    if fits and change and fits[0][0] >= _FAIR_BEARING:
        entry.score = round(entry.score + _CORRECTION_BONUS, 1)
    if fits and change == FIRM:
        _raise_target(entry, *fits[0])
    for other in _superseded(entry, entries):
        entries.remove(other)
        places += other.corrected
        entry.score = max(entry.score, other.score)
    entry.corrected = tuple(dict.fromkeys(places))
    # A message that was pinned leaves later than those that follow it.
    for other in entries:
        if other.line.seq > entry.line.seq and bearing_of(other.claim, entry.claim):
            other.corrected = (*other.corrected, entry.place)
    entries.append(entry)


def values_of(text: str) -> frozenset[str]:
    """Return a message's numbers and codes, by which a repetition of it is known."""
    return _NO_VALUES.union(*(_values_in(text[start:end]) for start, end in regions(text)))


def repeated(entry: Entry, entries: list[Entry]) -> list[Entry]:
    """List the entries that `entry` says again, with at most one value changed."""
    new = entry.claim
    # Without a word of change the values must be the same, which rules out a template's lines.
    alike = entries if new.change else [x for x in entries if x.claim.values == new.values]
    return [x for x in alike if x.claim.terms == new.terms and replaces(entry.text, x.text)]


@text_cache(maxsize=512)
def _values_in(text: str) -> frozenset[str]:
    unusual = " ".join([word for word in text.split() if not (word.isalpha() and word.islower())])
    return frozenset(_UNIT.sub("", value.lower()) for value in _VALUE.findall(unusual))


def _raise_target(entry: Entry, fit: float, corrected: Entry) -> None:
    """Raise the score of the likeliest target, without which "Make that the 14th" means nothing."""
    if fit > WEAK_BEARING or entry.line.seq - corrected.line.seq <= _JUST_SAID:
        raised = min(entry.score, corrected.score + _TARGET_BONUS)
        corrected.score = round(max(corrected.score, raised), 1)


def _superseded(entry: Entry, entries: list[Entry]) -> list[Entry]:
    """List the speaker's own entries that `entry` repeats, and the results that a reply reports."""
    kind = entry.line.kind
    gone = [other for other in repeated(entry, entries) if other.line.kind == kind]
    if kind == "assistant":
        values = entry.values
        gone += [x for x in entries if x.line.kind == "tool" and x.values <= values]
        gone.sort(key=entries.index)
    return [other for other in gone if other.place < entry.place and not other.is_open]
