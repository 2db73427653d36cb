"""An inverted index from terms to the messages that hold them."""

from array import array
from collections import Counter
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

# An entry is one integer: a fingerprint of its term, then a position, then a count.
_COUNT_BITS, _POSITION_BITS = 4, 28
_PLACE_BITS = _COUNT_BITS + _POSITION_BITS
_MOST_COUNT = 2**_COUNT_BITS - 1
_POSITION_MASK = 2**_POSITION_BITS - 1
_FINGERPRINT_MASK = 2**31 - 1
_BUCKET_MASK = 2**16 - 1
_MOST_ENTRIES = 50_000


class Matches(NamedTuple):
    """A row for each term in each message that holds it, by term and then by position."""

    sizes: NDArray[np.int64]
    """How many rows each term has."""
    positions: NDArray[np.int64]
    counts: NDArray[np.int64]

    def starts(self) -> NDArray[np.int64]:
        """Return the first row of each term."""
        starts: NDArray[np.int64] = self.sizes.cumsum() - self.sizes
        return starts


class Novelty(NamedTuple):
    """How many of a message's terms no earlier message holds, and how many the last one does."""

    new: int
    echoed: int


class InvertedIndex:
    """The postings of a conversation's messages, which can be appended and truncated.

    Terms are hashed into a fixed number of buckets and are not kept themselves: varied Chinese has
    new pairs of characters in every message, and a dict of them would take ten times the memory.
    Buckets go by CRC, which is the same in every process.
    """

    def __init__(self) -> None:
        self._buckets: dict[int, array[int]] = {}
        self._used: list[array[int]] = []

    def append(self, terms: list[str]) -> Novelty:
        buckets, place, used = self._buckets, len(self._used) << _COUNT_BITS, array("H")
        before = len(buckets)
        for term, count in Counter(terms).items():
            number = crc32(term.encode()) & _BUCKET_MASK
            bucket = buckets.get(number)
            if bucket is None:
                bucket = buckets[number] = array("q")
            count = count if count < _MOST_COUNT else _MOST_COUNT
            bucket.append((hash(term) & _FINGERPRINT_MASK) << _PLACE_BITS | place | count)
            used.append(number)
        echoed = len(set(used).intersection(self._used[-1])) if self._used else 0
        self._used.append(used)
        return Novelty(len(buckets) - before, echoed)

    def truncate(self, size: int) -> None:
        while len(self._used) > size:
            for number in self._used.pop():
                self._buckets[number].pop()
                if not self._buckets[number]:
                    del self._buckets[number]

    def find(self, terms: list[str]) -> Matches:
        """Return the postings of distinct `terms`, which are named by their place in that list.

        If there would be very many, the commonest terms, which tell least, are left out.
        """
        buckets = [self._buckets.get(crc32(term.encode()) & _BUCKET_MASK, b"") for term in terms]
        total = sum(map(len, buckets))
        if total > _MOST_ENTRIES:
            for place in sorted(range(len(terms)), key=lambda place: -len(buckets[place])):
                if total <= max(_MOST_ENTRIES, len(buckets[place])):
                    break
                total -= len(buckets[place])
                buckets[place] = b""
        fingerprints = np.array([hash(term) & _FINGERPRINT_MASK for term in terms], np.int64)
        entries = np.frombuffer(b"".join(buckets), np.int64)
        sizes = np.array(list(map(len, buckets)), np.int64)
        # The rest of a bucket's entries are another term's.
        is_own = entries >> _PLACE_BITS == fingerprints.repeat(sizes)
        if len(others := (~is_own).nonzero()[0]):
            entries = entries[is_own]
            sizes -= np.bincount(sizes.cumsum().searchsorted(others, "right"), minlength=len(sizes))
        return Matches(sizes, entries >> _COUNT_BITS & _POSITION_MASK, entries & _MOST_COUNT)
