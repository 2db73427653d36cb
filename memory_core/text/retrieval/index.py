"""The index of one conversation, and choosing from it within a budget."""

from array import array
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from memory_core.text.embeddings import decode
from memory_core.text.retrieval.corrections import Corrections
from memory_core.text.retrieval.filling import Ranking, Scored, fill, last_greatest, rare_matches
from memory_core.text.retrieval.postings import Postings
from memory_core.text.retrieval.priors import asks, prior
from memory_core.text.retrieval.signals import Floats, best_around, by_meaning, by_words
from memory_core.text.retrieval.terms import clipped, terms, weight
from memory_core.text.retrieval.vectors import Vectors

_KEPT_CHARACTERS = 2000
_QUERY_CHARACTERS = 4000
# However far its vector is, a message that shares a word with the query still bears on it.
_FAINT = 0.01


class Index:
    """The messages of one conversation by position, from 0. Not safe to share between threads.

    After any appends and truncations it answers as a new index of the same messages would.
    """

    def __init__(self) -> None:
        self._postings = Postings()
        self._vectors: dict[int, Vectors] = {}
        self._texts: list[str] = []
        self._costs, self._lengths = array("q"), array("d")
        self._priors, self._asking = array("d"), array("d")
        self._corrections = Corrections(self._postings, self._texts, self._lengths)

    def __len__(self) -> int:
        return len(self._texts)

    def append(self, kind: str, text: str, cost: int) -> None:
        """`kind` is user, assistant or tool, and `cost` the tokens of its line in a prompt."""
        own, text = terms(text), clipped(text, _KEPT_CHARACTERS)
        self._corrections.note(kind, text)
        self._priors.append(prior(kind, text, self._postings.append(own)))
        self._asking.append(asks(text))
        self._lengths.append(len(own))
        self._costs.append(cost)
        self._texts.append(text)

    def truncate(self, size: int) -> None:
        """Forgets all but the first `size` messages."""
        for vectors in self._vectors.values():
            vectors.remove(size, len(self))
        self._postings.truncate(size)
        self._corrections.truncate(size)
        for column in (self._texts, self._costs, self._lengths, self._priors, self._asking):
            del column[size:]

    def set_vector(self, position: int, stored: bytes) -> None:
        """`stored` is from `encode`. One that cannot be read leaves the message with none."""
        if not 0 <= position < len(self):
            raise IndexError(f"There is no message at position {position}.")
        for vectors in self._vectors.values():
            vectors.remove(position, position + 1)
        if (rows := decode(stored)) is not None:
            dimensions = rows.shape[1]
            if dimensions not in self._vectors:
                self._vectors[dimensions] = Vectors(dimensions)
            self._vectors[dimensions].add(position, rows)

    def choose(
        self, query: str, vector: bytes | None, barred: Sequence[int], room: int
    ) -> tuple[Scored, Scored]:
        """What to recall within `room` tokens, and the best five that did not fit.

        Both are (position, score), best first and of equals the newer. The best match scores 1.
        Only messages that bear on the query, and their neighbours, are in either; if the best
        match does not fit, it brings no neighbour. `barred` ones are in neither, but still lend to
        their neighbours. Without `vector`, only words count.
        """
        free = np.ones(len(self), np.bool_)
        free[list(barred)] = False
        if not free.any():
            return [], []
        wanted = list(dict.fromkeys(terms(clipped(query, _QUERY_CHARACTERS))))
        matches, asking = self._postings.find(wanted), np.array(self._asking)
        own = relevance = np.zeros(len(self))
        if len(matches.positions):
            weights = np.array([weight(term) for term in wanted])
            own, relevance = by_words(matches, weights, np.array(self._lengths), asking, free)
        is_match, nearest = own > 0, []
        # Every vector is near some other, even that of "Thanks!".
        if vector and (wanted or asks(query)) and (found := self._nearness(vector)):
            nearness, near = found
            is_match |= near
            bears = (relevance > 0) | (best_around(near.astype(np.float64)) > 0)
            relevance = np.maximum(relevance + by_meaning(nearness, asking), _FAINT) * bears
            if (near & free).any():
                nearest.append(last_greatest(np.where(near & free, nearness, -np.inf)))
        ranking = Ranking(relevance * free, is_match, np.array(self._priors), np.array(self._costs))
        first = rare_matches(ranking, matches, own, room) + nearest
        return fill(ranking, first, free, self._corrections, room)

    def _nearness(self, vector: bytes) -> tuple[Floats, NDArray[np.bool_]] | None:
        rows = decode(vector)
        if rows is None or rows.shape[1] not in self._vectors:
            return None
        return self._vectors[rows.shape[1]].nearness(rows, len(self))
