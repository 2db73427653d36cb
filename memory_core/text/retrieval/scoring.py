"""Score each message: its relevance to a query, by words and by embeddings, and its prior."""

import math
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory_core.text.retrieval.inverted_index import Matches, Novelty

Floats = NDArray[np.float64]

# BM25's term-frequency saturation and length normalisation.
_K1 = 1.2
_B = 0.5

# Each weight is what the best message by that signal adds to the logarithm of its odds.
_BM25 = 1.0
_TERMS_HELD = 2.0
_TERMS_AROUND = 1.5
# How far before and after a message its terms still count as the subject.
_BEFORE, _AFTER = 2, 4
_REACH = 4
_GRAIN = 2.0**-24

# The prior's weights, which add to the logarithm of the odds too.
_SPECIFIC = 0.75
_NEW = 0.5
_ECHOED = 0.25
_USER = 0.25
_MOST_NEW = 12

_TIMES_TEXT = """
yesterday today tonight tomorrow ago last next recently since week weeks weekend month months year
years monday tuesday wednesday thursday friday saturday sunday
"""
_TIMES = frozenset(_TIMES_TEXT.split())
_WORD = re.compile("[a-z]+")
_NUMBER_OR_CHINESE_TIME = re.compile(
    r"\d|[昨今明前后去][天年晚]|[上下][周个]|最近|周[一二三四五六日末]|星期|[一二两三四五六七八九十][点号月岁年]"
)
_QUESTION_MARK = re.compile("[?？؟]")


class _NeighbourWeights(NamedTuple):
    """The weights with which a message takes on the scores of its neighbours."""

    question: float
    """For the message before, if that asks something."""
    same_speaker: float
    """For the message two before."""
    max_nearby: float


_LEXICAL_NEIGHBOURS = _NeighbourWeights(question=1.5, same_speaker=0.75, max_nearby=2.0)
# These are for each standard deviation of similarity.
_SEMANTIC = 0.75
_SEMANTIC_NEIGHBOURS = _NeighbourWeights(question=0.3, same_speaker=0.2, max_nearby=0.3)


class LexicalScores(NamedTuple):
    bm25: Floats
    """0 for a message that holds none of the terms."""
    relevance: Floats


def lexical_scores(
    matches: Matches, weights: Floats, lengths: Floats, is_question: Floats, free: NDArray[np.bool_]
) -> LexicalScores:
    """Combine BM25, the weight of the terms held, and the neighbours' scores.

    Rare terms say which stretch of talk is meant; the number held says which message of it.
    """
    size, (document_counts, positions, counts) = len(lengths), matches
    idf = weights * np.log((size + 1) / (document_counts + 0.5))
    damping = _K1 * (1 - _B) + _K1 * _B * size / lengths.sum() * lengths
    shares = idf.repeat(document_counts) * counts * (_K1 + 1) / (counts + damping[positions])
    bm25 = _summed(positions, shares, size)
    held = _summed(positions, weights.repeat(document_counts), size)

    # The window often repeats the query, and would make every other match look weak.
    best = (bm25 * free).max() or bm25.max()
    most_held = (held * free).max() or held.max()
    score = np.minimum(bm25 / best, 1)
    added = _from_neighbours(score, is_question, _LEXICAL_NEIGHBOURS)
    relevance = _BM25 * score + _TERMS_HELD / most_held * held + added
    return LexicalScores(bm25, relevance + _TERMS_AROUND / best * _idf_nearby(matches, idf, size))


def semantic_scores(similarity: Floats, is_question: Floats) -> Floats:
    """Combine each message's embedding similarity with its neighbours'."""
    added = _from_neighbours(np.maximum(similarity, 0), is_question, _SEMANTIC_NEIGHBOURS)
    return _SEMANTIC * similarity + added


def max_nearby(scores: Floats) -> Floats:
    """Return the greatest score within reach of each position. Scores must not be negative."""
    edge = np.zeros(_REACH)
    best, width = np.concatenate((edge, scores, edge)), 1
    while (step := min(width, 2 * _REACH + 1 - width)) > 0:
        best, width = np.maximum(best[:-step], best[step:]), width + step
    return best


def prior(kind: str, text: str, novelty: Novelty) -> float:
    """Score how likely a message is to be asked about, whatever the query.

    It is high for one that gives a number or a time, or has new terms, and low for an echo.
    """
    specific = _NUMBER_OR_CHINESE_TIME.search(text) or not _TIMES.isdisjoint(
        _WORD.findall(text.lower())
    )
    return (
        _SPECIFIC * bool(specific)
        + _NEW * math.log1p(min(novelty.new, _MOST_NEW))
        - _ECHOED * math.log1p(novelty.echoed)
        + _USER * (kind == "user")
    )


def has_question_mark(text: str) -> bool:
    return bool(_QUESTION_MARK.search(text))


def _from_neighbours(scores: Floats, is_question: Floats, weights: _NeighbourWeights) -> Floats:
    added = weights.max_nearby * max_nearby(scores)
    added[1:] += weights.question * (scores * is_question)[:-1]
    added[2:] += weights.same_speaker * scores[:-2]
    return added


def _idf_nearby(matches: Matches, idf: Floats, size: int) -> Floats:
    """Sum the IDF of the query's terms that occur near each position, each counted once."""
    # Counted from `_BEFORE` the first position, a term reaches from where it stands to `ends`.
    sizes, positions, _ = matches
    ends, firsts = positions + (_BEFORE + _AFTER + 1), matches.starts()[sizes > 0]
    starts = np.empty_like(positions)
    np.maximum(positions[1:], ends[:-1], out=starts[1:])
    starts[firsts] = positions[firsts]
    # Whole numbers, so that the running sum returns to exactly 0 and equal messages tie.
    steps, span = np.rint(idf / _GRAIN).repeat(sizes), size + _BEFORE + _AFTER + 1
    changes = _summed(starts, steps, span) - _summed(ends, steps, span)
    around: Floats = changes.cumsum()[_BEFORE : _BEFORE + size] * _GRAIN
    return around


def _summed(positions: NDArray[np.int64], values: Floats, size: int) -> Floats:
    return np.bincount(positions, values, size).astype(np.float64, copy=False)
