"""How much each message bears on a query, by its own words or meaning and by its neighbours'."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory_core.text.retrieval.postings import Matches

Floats = NDArray[np.float64]

_SATURATION = 1.2
_LENGTH_SHARE = 0.5

# Each weight is what the best message by that signal adds to the logarithm of its odds.
_BM25 = 1.0
_TERMS_HELD = 2.0
_TERMS_AROUND = 1.5
# How far before and after a message its terms still count as the subject.
_BEFORE, _AFTER = 2, 4
_REACH = 4
_GRAIN = 2.0**-24


class _Shares(NamedTuple):
    """What a message takes from the scores of others."""

    question: float
    """From the one before, if that asks something."""
    same_speaker: float
    """From the one two before."""
    best_around: float


_OF_WORDS = _Shares(question=1.5, same_speaker=0.75, best_around=2.0)
# The rest are for each standard deviation of nearness.
_MEANING = 0.75
_OF_MEANING = _Shares(question=0.3, same_speaker=0.2, best_around=0.3)


class Words(NamedTuple):
    own: Floats
    """BM25, which is 0 for a message that holds none of the terms."""
    relevance: Floats


def by_words(
    matches: Matches, weights: Floats, lengths: Floats, asking: Floats, free: NDArray[np.bool_]
) -> Words:
    """Rare terms say which stretch of talk is meant; the number held says which message of it."""
    size, (terms, positions, counts) = len(lengths), matches
    holders = np.bincount(terms, minlength=len(weights))
    rarity = (weights * np.log((size + 1) / (holders + 0.5)))[terms]
    scale = _SATURATION * _LENGTH_SHARE * size / lengths.sum()
    damping = _SATURATION * (1 - _LENGTH_SHARE) + scale * lengths[positions]
    own = _summed(positions, rarity * counts * (_SATURATION + 1) / (counts + damping), size)
    held = _summed(positions, weights[terms], size)

    # The window often repeats the query, and would make every other match look weak.
    best = (own * free).max() or own.max()
    most_held = (held * free).max() or held.max()
    score = np.minimum(own / best, 1)
    relevance = _BM25 * score + _TERMS_HELD / most_held * held + _lent(score, asking, _OF_WORDS)
    return Words(own, relevance + _TERMS_AROUND / best * _around(matches, rarity, size))


def by_meaning(nearness: Floats, asking: Floats) -> Floats:
    return _MEANING * nearness + _lent(np.maximum(nearness, 0), asking, _OF_MEANING)


def best_around(scores: Floats) -> Floats:
    """The greatest score within reach of each position. Scores are not negative."""
    edge = np.zeros(_REACH)
    best, width = np.concatenate((edge, scores, edge)), 1
    while (step := min(width, 2 * _REACH + 1 - width)) > 0:
        best, width = np.maximum(best[:-step], best[step:]), width + step
    return best


def _lent(scores: Floats, asking: Floats, shares: _Shares) -> Floats:
    lent = shares.best_around * best_around(scores)
    lent[1:] += shares.question * (scores * asking)[:-1]
    lent[2:] += shares.same_speaker * scores[:-2]
    return lent


def _around(matches: Matches, rarity: Floats, size: int) -> Floats:
    """The summed rarity of the terms said near each position, each counted once."""
    terms, positions, _ = matches
    starts, ends = np.maximum(positions - _BEFORE, 0), positions + (_AFTER + 1)
    np.maximum(starts[1:], ends[:-1] * (terms[1:] == terms[:-1]), out=starts[1:])
    # Whole numbers, so that the running sum returns to exactly 0 and equal messages tie.
    steps, span = np.rint(rarity / _GRAIN), size + _AFTER + 1
    changes = _summed(starts, steps, span) - _summed(ends, steps, span)
    around: Floats = changes[:size].cumsum() * _GRAIN
    return around


def _summed(positions: NDArray[np.int64], values: Floats, size: int) -> Floats:
    return np.bincount(positions, values, size).astype(np.float64, copy=False)
