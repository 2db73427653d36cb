"""Select the entries that fit a token budget, ranked by score, cost, age and staleness."""

import base64
import math
import zlib
from collections.abc import Callable, Iterable
from itertools import pairwise
from operator import attrgetter

from memory_core.text.caches import text_cache
from memory_core.text.extractive.entries import Entry, Place, surely_corrects
from memory_core.text.extractive.tagging import tag

# Four counters of two bits to a byte.
_SKETCH_BYTES = 2048
_MAX_COUNT = 3
# With fewer empty bytes than this, a third of the counters are in use and collisions mislead.
_LEAST_EMPTY = _SKETCH_BYTES // 5
_DECAYED = bytes(
    sum(max((byte >> shift & _MAX_COUNT) - 1, 0) << shift for shift in (0, 2, 4, 6))
    for byte in range(256)
)
# A pair adds half a unit of staleness for each bit that its count has here, so `|` gives the staler
# of two. A line's own pairs count 1, or 2 by collision.
_STALE_BITS = (0b00, 0b00, 0b01, 0b11)
_UNPACKED = [
    bytes(_STALE_BITS[byte >> shift & _MAX_COUNT] for byte in range(256)) for shift in (0, 2, 4, 6)
]
# The share of stale words that even a new sentence has, and the share that marks a template.
_ORDINARY, _FORMULAIC = 0.45, 0.8

Cost = Callable[[str, str], int]
"""Gives a line's cost in tokens, from its speaker's kind and its text."""

# What an entry loses for being wholly formulaic, and for each e-fold of its cost and its age.
_STALENESS_PENALTY = 6.0
_COST_PENALTY = 1.2
_AGE_PENALTY = 0.3
# In messages. Age counts only in long conversations, whose summary would otherwise freeze.
_AGE_SCALE = 400
# From this staleness on, an entry counts as one of a template's many.
_TEMPLATE = 0.5
# The rest of the room goes to whatever is small enough, which says nothing of the standard.
_NEARLY_FULL = 0.95
_LEAST_COST = 6


class BigramSketch:
    """Approximate counts of word pairs, which tell recurring wording from what is said once.

    The sketch has a fixed size, and decays as it fills. It is stored as `notes`, without any text.
    """

    def __init__(self, notes: str) -> None:
        try:
            counts = base64.b64decode(notes, validate=True)
        except ValueError:
            counts = b""
        self._counts = bytearray(counts if len(counts) == _SKETCH_BYTES else _SKETCH_BYTES)
        self._stale_bits = b""
        """By slot. It is made when it is first read after a count."""
        self._staleness: dict[str, float] = {}
        """By text, for those that have been asked about since the last count."""

    def notes(self) -> str:
        return base64.b64encode(self._counts).decode() if any(self._counts) else ""

    def count(self, texts: Iterable[str]) -> None:
        """Count the pairs in the passages of one message, each pair once."""
        counts, slots = self._counts, set[int]().union(*map(_slots, texts))
        for slot in slots:
            index, shift = slot % _SKETCH_BYTES, slot // _SKETCH_BYTES * 2
            if counts[index] >> shift & _MAX_COUNT < _MAX_COUNT:
                counts[index] += 1 << shift
        if is_full := counts.count(0) < _LEAST_EMPTY:
            self._counts = counts.translate(_DECAYED)
        if slots or is_full:
            self._stale_bits, self._staleness = b"", {}

    def staleness(self, text: str) -> float:
        """Return from 0, for new wording, to 1, for wording that keeps coming back."""
        if text not in self._staleness:
            self._staleness[text] = self._staleness_of(_slots(text))
        return self._staleness[text]

    def _staleness_of(self, slots: tuple[int, ...]) -> float:
        if not self._stale_bits:
            self._stale_bits = b"".join(map(self._counts.translate, _UNPACKED))
        bits = self._stale_bits
        pairs = int.from_bytes([bits[slot] for slot in slots], "big")
        # A word is as stale as the staler of its pairs, so that a template's slot hides little.
        # One word more than there are, so that a collision cannot condemn a short line.
        share = (pairs | pairs << 8).bit_count() / 2 / (len(slots) + 2)
        return min((share - _ORDINARY) / (_FORMULAIC - _ORDINARY), 1) if share > _ORDINARY else 0


def select(entries: list[Entry], room: int, cost: Cost, sketch: BigramSketch) -> list[Entry]:
    """Return the best entries that fit, in order. None is kept without what may correct it."""
    entries = sorted(entries, key=attrgetter("place"))
    costs = {entry.place: _cost(entry, cost) for entry in entries}
    if sum(costs.values()) > room:
        kept = _pack(entries, _ranks(entries, costs, sketch), costs, room)
        entries = [entry for entry in entries if entry.place in kept]
    places = {entry.place for entry in entries}
    for entry in entries:
        if not places.issuperset(entry.corrected):
            entry.corrected = tuple(place for place in entry.corrected if place in places)
    return entries


def score_threshold(entries: list[Entry], room: int, cost: Cost, sketch: BigramSketch) -> float:
    """Return the score below which a new entry has no chance, however short and fresh it is."""
    costs = {entry.place: _cost(entry, cost) for entry in entries}
    left = room * _NEARLY_FULL
    if sum(costs.values()) > left:
        ranks = _ranks(sorted(entries, key=attrgetter("place")), costs, sketch)
        for place in sorted(ranks, key=ranks.__getitem__, reverse=True):
            left -= costs[place]
            if left < 0:
                return ranks[place] + _COST_PENALTY * math.log1p(_LEAST_COST)
    return -math.inf


@text_cache(maxsize=1024)
def _slots(text: str) -> tuple[int, ...]:
    """Number each pair's counter: all the first counters of the bytes, then the second ones."""
    # All numbers are one word, so that a template stays the same whatever number it is given.
    words = ["0" if word[0].isdigit() else word for word in tag(text).words]
    sums = (zlib.crc32(f"{a} {b}".encode(errors="replace")) for a, b in pairwise(words))
    return tuple([value // 4 % _SKETCH_BYTES + value % 4 * _SKETCH_BYTES for value in sums])


def _cost(entry: Entry, cost: Cost) -> int:
    own = cost(entry.line.kind, entry.line.text)
    return own + cost(entry.question.kind, entry.question.text) if entry.question else own


def _ranks(
    entries: list[Entry], costs: dict[Place, int], sketch: BigramSketch
) -> dict[Place, float]:
    newest = entries[-1].line.seq if entries else 0
    ranks: dict[Place, float] = {}
    fresh: dict[Place, Entry] = {}
    for entry in entries:
        staleness = sketch.staleness(entry.text)
        if staleness < _TEMPLATE:
            fresh[entry.place] = entry
        elif not fresh.keys().isdisjoint(entry.corrected):
            # Else a chance likeness to one fact would raise every line of the same template.
            entry.corrected = tuple(
                place
                for place in entry.corrected
                if place not in fresh or surely_corrects(entry, fresh[place])
            )
        rank = (
            entry.score
            - _STALENESS_PENALTY * staleness
            - _COST_PENALTY * math.log1p(costs[entry.place])
            - _AGE_PENALTY * math.log1p((newest - entry.line.seq) / _AGE_SCALE)
        )
        # A correction ranks no lower than what it corrects, and so is the later to go.
        for place in entry.corrected:
            if place in ranks and ranks[place] > rank:
                rank = ranks[place]
        ranks[entry.place] = rank
    return ranks


def _pack(
    entries: list[Entry], ranks: dict[Place, float], costs: dict[Place, int], room: int
) -> set[Place]:
    """Take entries greedily by rank, skipping any whose correction was left out."""
    kept: set[Place] = set()
    barred: set[Place] = set()
    for entry in sorted(entries, key=lambda entry: (ranks[entry.place], entry.place), reverse=True):
        if entry.place not in barred and costs[entry.place] <= room:
            room -= costs[entry.place]
            kept.add(entry.place)
        else:
            barred.update(entry.corrected)
    return kept
