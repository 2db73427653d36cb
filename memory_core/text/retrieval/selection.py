"""Select the messages with the best odds of being needed for their tokens, within a budget."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory_core.text.retrieval.corrections import Corrections
from memory_core.text.retrieval.inverted_index import Matches
from memory_core.text.retrieval.scoring import Floats, max_nearby

Scored = list[tuple[int, float]]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

_MISSED = 5
_LEAST_SCORE = 0.01
# Added to every cost, so that "OK" does not win by its shortness alone.
_OVERHEAD = 10
# A term is rare if no more messages hold it than a statement, its echo and a later mention.
_RARE = 3
_RARE_PLACES = 3
# More are tried than can fit, since some will be too long for what is left.
_SPARE = 32


class Ranking(NamedTuple):
    """What selection knows of each message, as arrays by position."""

    relevance: Floats
    """0 for a message that does not bear on the query, or is barred."""
    is_match: Mask
    """True if it bears on the query itself, and not only by its neighbours."""
    priors: Floats
    costs: Integers

    def odds_per_token(self, positions: Integers) -> Floats:
        """Return the logarithm of the odds of being needed, divided by the cost."""
        odds = self.relevance[positions] + self.priors[positions]
        return odds - np.log(self.costs[positions] + _OVERHEAD)


def rare_matches(ranking: Ranking, matches: Matches, bm25: Floats, room: int) -> list[int]:
    """Return, for each rare term, the best message with it that fits; highest BM25 first."""
    rare = np.flatnonzero((matches.sizes > 0) & (matches.sizes <= _RARE))
    if not len(rare):
        return []
    sizes, starts = matches.sizes[rare].tolist(), matches.starts()[rare].tolist()
    own = [matches.positions[at : at + size] for at, size in zip(starts, sizes, strict=True)]
    terms, positions = rare.repeat(sizes), np.concatenate(own)
    odds = ranking.odds_per_token(positions)
    rows = zip(odds.tolist(), positions.tolist(), terms.tolist(), strict=True)
    holders = {
        term: at
        for _, at, term in sorted(rows)
        if ranking.relevance[at] > 0 and ranking.costs[at] <= room
    }
    return sorted(set(holders.values()), key=lambda at: (-bm25[at], -at))[:_RARE_PLACES]


def select(
    ranking: Ranking, first: list[int], free: Mask, corrections: Corrections, room: int
) -> tuple[Scored, Scored]:
    """Return the chosen messages and the best of the rest. `first` and the best match go first."""
    relevance, costs = ranking.relevance.copy(), ranking.costs
    candidates = (relevance > 0).nonzero()[0]
    if not len(candidates):
        return [], []
    best, fits = last_argmax(relevance), costs <= room
    most = max(room, 0) // max(int(costs[candidates].min()), 1) + _SPARE

    def packed(among: Integers) -> list[list[int]]:
        order = [*first, best, *_top(among, ranking.odds_per_token(among), most).tolist()]
        return _pack(order, costs, free, corrections, room)

    fitting = candidates[fits[candidates]]
    groups = packed(fitting)
    if ranking.is_match[best] and not any(best in group for group in groups):
        # Without it, what was only said beside it would be sent for no reason that a model sees.
        lends = ranking.is_match & (fits | ~free)
        lends[best] = False
        groups = packed(fitting[max_nearby(lends.astype(np.float64))[fitting] > 0])

    chosen: list[int] = []
    for group in groups:
        chosen += group
        # A correction matters as much as what it corrects, whatever its own words.
        for later in group[1:]:
            relevance[later] = max(relevance[later], relevance[group[0]])
    taken = np.array(sorted(chosen), np.int64)
    left = relevance.copy()
    left[taken] = 0
    rest = (left > 0).nonzero()[0]
    taken, missed = _top(taken, relevance[taken], len(taken)), _top(rest, left[rest], _MISSED)
    return _scored(taken, relevance, best), _scored(missed, relevance, best)


def _pack(
    order: list[int], costs: Integers, free: Mask, corrections: Corrections, room: int
) -> list[list[int]]:
    """Take messages greedily in order, each with all of its corrections or not at all."""
    chosen: set[int] = set()
    groups = []
    for position, cost in zip(order, costs[order].tolist(), strict=True):
        if cost > room or position in chosen:
            continue
        group = [position]
        for later in corrections.of(position):
            if free[later] and later not in chosen:
                group.append(later)
                cost += int(costs[later])
                if cost > room:
                    break
        else:
            chosen.update(group)
            groups.append(group)
            room -= cost
    return groups


def last_argmax(values: Floats) -> int:
    return len(values) - 1 - int(values[::-1].argmax())


def _top(positions: Integers, values: Floats, count: int) -> Integers:
    """Return the positions with the greatest values, greatest first and of equals the last."""
    if len(values) > 2 * count:
        high = values >= np.partition(values, -count)[-count]
        positions, values = positions[high], values[high]
    return positions[values.argsort(kind="stable")[: -count - 1 : -1]]


def _scored(positions: Integers, relevance: Floats, best: int) -> Scored:
    scores = np.maximum((relevance[positions] / relevance[best]).round(2), _LEAST_SCORE)
    return list(zip(positions.tolist(), scores.tolist(), strict=True))
