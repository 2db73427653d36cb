"""Counts of word pairs, by which talk that recurs is told from what is said once.

The counts are a sketch of fixed size, which holds no text and forgets as it fills.
"""

import base64
import zlib
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from memory_core.text.extractive.grammar import read

# Four counters of two bits to a byte.
_BYTES = 2048
_FULL = 3
# With fewer empty bytes than this, a third of the counters are in use and collisions mislead.
_LEAST_EMPTY = _BYTES // 5
_DECAYED = bytes(
    sum(max((byte >> shift & _FULL) - 1, 0) << shift for shift in (0, 2, 4, 6))
    for byte in range(256)
)
# What a pair adds to staleness, by its count. A line's own pairs count 1, or 2 by collision.
_STALENESS = (0.0, 0.0, 0.5, 1.0)
# The share of stale words that even a new sentence has, and the share that marks a template.
_ORDINARY, _STOCK = 0.45, 0.8


class Stock:
    def __init__(self, notes: str) -> None:
        try:
            counts = base64.b64decode(notes, validate=True)
        except ValueError:
            counts = b""
        self._counts = bytearray(counts if len(counts) == _BYTES else _BYTES)

    def notes(self) -> str:
        return base64.b64encode(self._counts).decode() if any(self._counts) else ""

    def count(self, texts: Iterable[str]) -> None:
        """Counts the passages of one message, each pair once."""
        counts = self._counts
        for index, shift in {slot for text in texts for slot in _slots(text)}:
            if counts[index] >> shift & _FULL < _FULL:
                counts[index] += 1 << shift
        if counts.count(0) < _LEAST_EMPTY:
            self._counts = counts.translate(_DECAYED)

    def staleness(self, text: str) -> float:
        """From 0 for new wording to 1 for wording that keeps coming back."""
        counts, slots = self._counts, _slots(text)
        pairs = [0.0, *[_STALENESS[counts[index] >> shift & _FULL] for index, shift in slots], 0.0]
        # A word is as stale as the staler of its pairs, so that a template's slot hides little.
        # One word more than there are, so that a collision cannot condemn a short line.
        share = sum(map(max, pairs, pairs[1:])) / len(pairs)
        return min(max(share - _ORDINARY, 0) / (_STOCK - _ORDINARY), 1)


@lru_cache(maxsize=1024)
def _slots(text: str) -> tuple[tuple[int, int], ...]:
    # All numbers are one word, so that a template stays the same whatever number it is given.
    words = ["0" if word[0].isdigit() else word for word in read(text).words]
    sums = (zlib.crc32(f"{a} {b}".encode(errors="replace")) for a, b in pairwise(words))
    return tuple((value // 4 % _BYTES, value % 4 * 2) for value in sums)
