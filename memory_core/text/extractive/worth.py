"""How much a user's passage is worth keeping, judged from the passage alone.

Two logistic regressions over `features`, fitted by `training/fit.py`. The scale is log-odds: above
0, a passage is more likely a fact to keep than other talk.
"""

import json
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

from memory_core.text.extractive.passages import clauses_of
from memory_core.text.extractive.signals import PERSONAL, features, signals

WEIGHTS = files(__package__) / "weights.json"
SCALE = 100
"""Weights are whole hundredths, so that their sum is the same in any order."""

# A long passage piles up evidence, and is no more important for that.
_MOST = 5.0
# What a clause loses when it is judged without the rest of its passage.
_ONE_CLAUSE = -2.0
# What a lasting fact gains at most over one that matters only for now.
_LASTING = 1.5
_LEAST_IN_PROFILE = 1.0


class _Odds(NamedTuple):
    fact: float
    lasting: float
    """That it would matter in another conversation."""


def worth(text: str, asking: bool = False) -> float:
    fact, lasting = _best_odds(text, asking)
    return min(fact, _MOST) + min(max(lasting, 0), _LASTING)


def is_lasting(text: str, judged: float) -> bool:
    """Whether it belongs in a profile. `judged` is its worth in its message."""
    is_about_user = _best_odds(text, False).lasting > 0 or not PERSONAL.isdisjoint(signals(text))
    return judged >= _LEAST_IN_PROFILE and is_about_user


@lru_cache(maxsize=8192)
def _best_odds(text: str, asking: bool) -> _Odds:
    whole = _odds(text, asking)
    if asking or whole.fact >= _MOST or len(clauses := clauses_of(text)) < 2:
        return whole
    # Chatter in one clause should not bury a fact in another.
    fact, lasting = max(_odds(clause, False) for clause in clauses)
    return max(whole, _Odds(fact + _ONE_CLAUSE, lasting))


def _odds(text: str, asking: bool) -> _Odds:
    weights = _weights()
    known = [weights[feature] for feature in features(text, asking) if feature in weights]
    return _Odds(*(sum(column) / SCALE for column in zip(*known, strict=True)))


@cache
def _weights() -> dict[str, list[int]]:
    weights: dict[str, list[int]] = json.loads(WEIGHTS.read_text(encoding="utf-8"))
    return weights
