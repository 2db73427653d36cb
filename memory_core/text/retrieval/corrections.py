"""Link each of the user's corrections to the earlier messages that it corrects."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator

import numpy as np

from memory_core.text.retrieval.inverted_index import InvertedIndex
from memory_core.text.retrieval.terms import is_id, terms
from memory_core.text.revisions import FIRM, bearing, change_in, revises
from memory_core.text.words import sentences

# Weighing a pair is slow, so a correction is tried only against the few messages most alike in
# words. A long passage shares words with many by chance, and must be more alike.
_TOP_K = 4
_SIMILARITY, _SIMILARITY_IF_BRIEF = 0.25, 0.15
_BRIEF_BYTES = 120
_MOST_TERMS = 64
# A brief one, such as "No, make it 7", may share no word, and is tried against the user's last.
_LAST, _LAST_FOR_FIRM = 2, 200

_SHARE_OF_BEST = 0.5
_MOST_CORRECTED = 6
_MOST_REPEATS = 20

_NUMBER_OR_NAME = re.compile(r"\d|[a-z] [A-Z][a-z]")


class Corrections:
    """The links from messages to their corrections.

    They are found as each message comes, so that a query has only to look them up.
    """

    def __init__(self, postings: InvertedIndex, texts: list[str], lengths: "array[float]") -> None:
        """Take the index's own collections, which it keeps up to date."""
        self._postings, self._texts, self._lengths = postings, texts, lengths
        self._by_user: list[int] = []
        self._is_by_user = bytearray()
        self._links: list[tuple[int, int]] = []
        self._later: dict[int, list[int]] = {}

    def append(self, kind: str, text: str) -> None:
        """Link the next message, before the index appends it."""
        position, is_by_user = len(self._texts), kind == "user"
        if is_by_user and position and revises(text):
            for earlier in self._corrected(text):
                self._later.setdefault(earlier, []).append(position)
                self._links.append((earlier, position))
        self._is_by_user.append(is_by_user)
        if is_by_user:
            self._by_user.append(position)

    def truncate(self, size: int) -> None:
        del self._by_user[bisect_left(self._by_user, size) :], self._is_by_user[size:]
        while self._links and self._links[-1][1] >= size:
            self._later[self._links.pop()[0]].pop()

    def of(self, position: int) -> Iterable[int]:
        """Return the corrections of `position`, theirs in turn, and so on; each once."""
        return self._chain(position) if position in self._later else ()

    def _chain(self, position: int) -> Iterator[int]:
        waiting, seen = [position], set()
        while waiting:
            for later in self._later.get(waiting.pop(), ()):
                if later not in seen:
                    seen.add(later)
                    waiting.append(later)
                    yield later

    def _corrected(self, text: str) -> set[int]:
        brief = _is_brief(text)
        if not brief:
            text = _revising_part(text)
            brief = (
                _is_brief(text) and change_in(text) == FIRM and bool(_NUMBER_OR_NAME.search(text))
            )
        if brief:
            last = _LAST_FOR_FIRM if change_in(text) == FIRM else _LAST
            tried = {*self._by_user[-last:], *self._most_similar(text, _SIMILARITY_IF_BRIEF)}
        else:
            tried = set(self._most_similar(text, _SIMILARITY))
        fits = sorted(((bearing(text, self._texts[at]), at) for at in tried), reverse=True)
        corrected = {
            at for fit, at in fits[:_MOST_CORRECTED] if fit and fit >= _SHARE_OF_BEST * fits[0][0]
        }
        echoes = {at + 1 for at in corrected if self._is_echoed(at)}
        return corrected | echoes | self._repeating_ids(corrected)

    def _repeating_ids(self, corrected: set[int]) -> set[int]:
        """Find the messages that repeat a corrected one's id, since it is wrong there too."""
        ids = {term for at in corrected for term in terms(self._texts[at]) if is_id(term)}
        holders = self._postings.find(sorted(ids)[:_MOST_TERMS]).positions.tolist() if ids else []
        return set(sorted(set(holders))[-_MOST_REPEATS:])

    def _most_similar(self, text: str, least: float) -> list[int]:
        own = list(dict.fromkeys(terms(text)))[:_MOST_TERMS]
        size, (counts, positions, _) = len(self._texts), self._postings.find(own)
        if not len(positions):
            return []
        idf = np.log((size + 1) / (counts + 0.5)) / np.log(size + 1)
        shared = np.bincount(positions, idf.repeat(counts), size)
        similarity = shared / np.sqrt(np.maximum(self._lengths, 1) * len(own))
        similar = np.flatnonzero(similarity >= least)
        ranked = similar[similarity[similar].argsort(kind="stable")[::-1]]
        by_user = np.array(self._is_by_user, np.bool_)[ranked]
        return [*ranked[by_user][:_TOP_K].tolist(), *ranked[~by_user][:_TOP_K].tolist()]

    def _is_echoed(self, position: int) -> bool:
        """Tell whether a message is the user's, and the reply to it repeats some of it."""
        reply = position + 1
        if reply == len(self._texts) or self._is_by_user[reply] or not self._is_by_user[position]:
            return False
        return not set(terms(self._texts[position])).isdisjoint(terms(self._texts[reply]))


def _is_brief(text: str) -> bool:
    """Measure in bytes, as a Chinese character says about as much as three letters."""
    return len(text.encode(errors="replace")) <= _BRIEF_BYTES


def _revising_part(text: str) -> str:
    """Keep each sentence that revises, and the next, which often holds the new value."""
    parts = sentences(text)
    marked = [False, *map(revises, parts)]
    return " ".join(part for n, part in enumerate(parts) if marked[n] or marked[n + 1]) or text
