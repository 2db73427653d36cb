"""Adds an entry to the others: bound to what it may correct, and in place of what it repeats."""

from memory_core.text.extractive.entries import Entry
from memory_core.text.extractive.grammar import read
from memory_core.text.extractive.speakers import values_of
from memory_core.text.revisions import FIRM, LEANING, bearing_of, change_in, replaces

_MOST_CORRECTED = 4
# In messages: the user's turn before this one.
_JUST_SAID = 2
# What someone troubles to correct matters to them.
_CORRECTING, _CORRECTED = 1.0, 2.0
# In words, as in "Sorry, make that 7".
_TERSE = 5
# The bearings of the same kind of value with one term in common, and with two.
_CLOSELY, _WELL = 1.5, 2.5


def corrected_by(entry: Entry, entries: list[Entry], in_turn: bool) -> list[tuple[float, Entry]]:
    """The earlier entries that `entry` may correct, after how well each fits; the best first.

    `in_turn` if the entries are of one conversation, where a repair bears on what was just said.
    """
    claim, change = entry.claim, change_in(entry.line.text)
    fits = []
    for other in entries:
        # Only by announcing a change does another speaker overrule the user.
        overrules = change or entry.line.kind == "user" or other.line.kind != "user"
        earlier = other.place < entry.place if change else other.line.seq < entry.line.seq
        if not earlier or not overrules or other.is_open:
            continue
        fit = bearing_of(claim, other.claim)
        if in_turn and change == FIRM and entry.line.seq - other.line.seq <= _JUST_SAID:
            fit = max(fit, LEANING)
        if fit:
            fits.append((fit, other))
    return sorted(fits, key=lambda pair: (pair[0], pair[1].place), reverse=True)[:_MOST_CORRECTED]


def surely_corrects(entry: Entry, other: Entry) -> bool:
    """Whether `entry`, already bound to `other`, has more than a chance likeness to go by."""
    change, fit = change_in(entry.line.text), bearing_of(entry.claim, other.claim)
    if change == FIRM:
        return fit > LEANING or read(entry.text).length <= _TERSE
    return fit >= _WELL


def add(entry: Entry, fits: list[tuple[float, Entry]], entries: list[Entry]) -> None:
    places = [other.place for _, other in fits]
    change = change_in(entry.line.text)
    if fits and change and fits[0][0] >= _CLOSELY:
        entry.worth = round(entry.worth + _CORRECTING, 1)
    if fits and change == FIRM:
        _support(entry, *fits[0])
    for other in [other for other in entries if _supersedes(entry, other)]:
        entries.remove(other)
        places += other.corrected
        entry.worth = max(entry.worth, other.worth)
    entry.corrected = tuple(dict.fromkeys(places))
    # A message that was pinned leaves later than those that follow it.
    for other in entries:
        if other.line.seq > entry.line.seq and bearing_of(other.claim, entry.claim):
            other.corrected = (*other.corrected, entry.place)
    entries.append(entry)


def _support(entry: Entry, fit: float, corrected: Entry) -> None:
    """Raises the likeliest target, without which "Make that the 14th" would mean nothing."""
    if fit > LEANING or entry.line.seq - corrected.line.seq <= _JUST_SAID:
        raised = min(entry.worth, corrected.worth + _CORRECTED)
        corrected.worth = round(max(corrected.worth, raised), 1)


def _supersedes(entry: Entry, other: Entry) -> bool:
    if other.place >= entry.place or other.is_open:
        return False
    if (entry.line.kind, other.line.kind) == ("assistant", "tool"):
        return values_of(other.text) <= values_of(entry.text)
    return entry.line.kind == other.line.kind and says_again(entry, other)


def says_again(entry: Entry, other: Entry) -> bool:
    return entry.claim.terms == other.claim.terms and replaces(entry.text, other.text)
