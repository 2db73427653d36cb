"""The search index of one conversation, over its messages' terms and embeddings."""

from array import array
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from memory_core.text.embeddings import decode
from memory_core.text.retrieval.corrections import Corrections
from memory_core.text.retrieval.inverted_index import InvertedIndex
from memory_core.text.retrieval.scoring import (
    Floats,
    has_question_mark,
    lexical_scores,
    max_nearby,
    prior,
    semantic_scores,
)
from memory_core.text.retrieval.selection import Ranking, Scored, last_argmax, rare_matches, select
from memory_core.text.retrieval.terms import both_ends, term_weight, terms

_KEPT_CHARACTERS = 2000
_QUERY_CHARACTERS = 4000
# However far its vector is, a message that shares a word with the query still bears on it.
_FAINT = 0.01

# Rows are whole numbers of this length, so that float32 sums their products exactly: a result
# then depends neither on the order in which the rows came nor on the machine.
_LENGTH = 2048
_LEAST_COSINE = 0.15
_LEAST_SPREAD = 0.02


class Index:
    """Indexes a conversation's messages by position, from 0. Not safe to share between threads.

    After any appends and truncations it answers as a new index of the same messages would.
    """

    def __init__(self) -> None:
        self._postings = InvertedIndex()
        self._vectors: dict[int, _VectorIndex] = {}
        self._texts: list[str] = []
        self._costs, self._lengths = array("q"), array("d")
        self._priors, self._is_question = array("d"), array("d")
        self._corrections = Corrections(self._postings, self._texts, self._lengths)

    def __len__(self) -> int:
        return len(self._texts)

    def append(self, kind: str, text: str, cost: int) -> None:
        """Add a message. `kind` is user, assistant or tool; `cost` is its tokens in a prompt."""
        own, text = terms(text), both_ends(text, _KEPT_CHARACTERS)
        self._corrections.append(kind, text)
        self._priors.append(prior(kind, text, self._postings.append(own)))
        self._is_question.append(has_question_mark(text))
        self._lengths.append(len(own))
        self._costs.append(cost)
        self._texts.append(text)

    def truncate(self, size: int) -> None:
        """Forget all but the first `size` messages."""
        for vectors in self._vectors.values():
            vectors.remove(size, len(self))
        self._postings.truncate(size)
        self._corrections.truncate(size)
        for column in (self._texts, self._costs, self._lengths, self._priors, self._is_question):
            del column[size:]

    def set_vector(self, position: int, stored: bytes) -> None:
        """Set a message's vectors from the result of `encode`. If unreadable, it has none."""
        if not 0 <= position < len(self):
            raise IndexError(f"There is no message at position {position}.")
        for vectors in self._vectors.values():
            vectors.remove(position, position + 1)
        if (rows := decode(stored)) is not None:
            dimensions = rows.shape[1]
            if dimensions not in self._vectors:
                self._vectors[dimensions] = _VectorIndex(dimensions)
            self._vectors[dimensions].add(position, rows)

    def choose(
        self, query: str, vector: bytes | None, barred: Sequence[int], room: int
    ) -> tuple[Scored, Scored]:
        """Return what to recall within `room` tokens, and the best five that did not fit.

        Both are (position, score), best first and of equals the newer. The best match scores 1.
        Only messages that bear on the query, and their neighbours, are in either; if the best match
        does not fit, it brings no neighbour. `barred` ones are in neither, but still add to their
        neighbours' scores. Without `vector`, only words count.
        """
        free = np.ones(len(self), np.bool_)
        free[list(barred)] = False
        if not free.any():
            return [], []
        wanted = list(dict.fromkeys(terms(both_ends(query, _QUERY_CHARACTERS))))
        matches, is_question = self._postings.find(wanted), np.array(self._is_question)
        bm25 = relevance = np.zeros(len(self))
        if len(matches.positions):
            weights = np.array([term_weight(term) for term in wanted])
            lengths = np.array(self._lengths)
            bm25, relevance = lexical_scores(matches, weights, lengths, is_question, free)
        is_match, nearest = bm25 > 0, []
        # Every vector is near some other, even that of "Thanks!".
        if vector and (wanted or has_question_mark(query)) and (found := self._similarity(vector)):
            similarity, near = found
            is_match |= near
            bears = (relevance > 0) | (max_nearby(near.astype(np.float64)) > 0)
            semantic = semantic_scores(similarity, is_question)
            relevance = np.maximum(relevance + semantic, _FAINT) * bears
            if (near & free).any():
                nearest.append(last_argmax(np.where(near & free, similarity, -np.inf)))
        ranking = Ranking(relevance * free, is_match, np.array(self._priors), np.array(self._costs))
        first = rare_matches(ranking, matches, bm25, room) + nearest
        return select(ranking, first, free, self._corrections, room)

    def _similarity(self, vector: bytes) -> tuple[Floats, NDArray[np.bool_]] | None:
        rows = decode(vector)
        if rows is None or rows.shape[1] not in self._vectors:
            return None
        return self._vectors[rows.shape[1]].similarity(rows, len(self))


class _VectorIndex:
    """The embeddings of one dimension, searched exhaustively. A message may have several."""

    def __init__(self, dimensions: int) -> None:
        self._rows = np.empty((0, dimensions), np.float32)
        self._owners = np.empty(0, np.int64)
        self._sum = np.zeros(dimensions)
        self._size = 0

    def add(self, position: int, vectors: NDArray[np.float32]) -> None:
        start, end = self._size, self._size + len(vectors)
        if end > len(self._rows):
            spare = (0, end // 2 + len(vectors))
            self._rows = np.pad(self._rows, (spare, (0, 0)))
            self._owners = np.pad(self._owners, spare)
        self._rows[start:end], self._owners[start:end] = np.rint(vectors * _LENGTH), position
        self._sum += self._rows[start:end].sum(axis=0)
        self._size = end

    def remove(self, start: int, end: int) -> None:
        """Drop the vectors of the positions from `start` up to `end`."""
        owners = self._owners[: self._size]
        for row in np.flatnonzero((owners >= start) & (owners < end))[::-1]:
            self._size -= 1
            self._sum -= self._rows[row]
            self._rows[row], self._owners[row] = self._rows[self._size], self._owners[self._size]

    def similarity(
        self, query: NDArray[np.float32], size: int
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return each position's similarity to the query as a z-score, and whether it is near.

        A position with no vector stands at the mean.
        """
        similarity, near = np.zeros(size), np.zeros(size, np.bool_)
        if not self._size:
            return similarity, near
        rows, owners = self._rows[: self._size], self._owners[: self._size]
        whole = query.sum(axis=0)
        whole = np.rint(whole * (_LENGTH / max(float(np.linalg.norm(whole)), 1e-6)))
        near[owners[rows @ whole >= _LEAST_COSINE * _LENGTH**2]] = True
        # What all messages share says nothing about which is meant. A few share little for sure.
        centred = np.rint(whole - self._sum / (self._size + 10)).astype(np.float32)
        best = np.full(size, -np.inf, np.float32)
        np.maximum.at(best, owners, rows @ centred)
        known = np.isfinite(best)
        values = best[known].astype(np.float64) / _LENGTH**2
        similarity[known] = (values - values.mean()) / max(float(values.std()), _LEAST_SPREAD)
        return similarity, near & (similarity >= 0)
