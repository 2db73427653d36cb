"""Extract a passage's features, and score how much it is worth keeping from those alone.

There are two logistic regressions, fitted by `training/fit.py`: whether the passage is a fact, and
whether that fact lasts. Scores are log-odds: above 0, a fact to keep is likelier than other talk.
"""

import json
import re
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

from memory_core.text.caches import text_cache
from memory_core.text.extractive.passages import clauses_of
from memory_core.text.extractive.tagging import HAN, tag
from memory_core.text.revisions import FIRM, SOFT, change_in

WEIGHTS = files(__package__) / "weights.json"
SCALE = 100
"""Weights are whole hundredths, so that their sum is the same in any order."""

# A long passage piles up evidence, and is no more important for that.
_MOST_LOG_ODDS = 5.0
# What a clause loses when it is judged without the rest of its passage.
_ONE_CLAUSE = -2.0
# What a lasting fact gains at most over one that matters only for now.
_LASTING = 1.5
_LEAST_IN_PROFILE = 1.0

_PERSONAL = frozenset({"self", "own", "kin"})

CODE = re.compile(
    r"(?<![A-Za-z\d])(?:[A-Za-z]{1,12}[-_#]?\d[A-Za-z\d-]+|\d+[A-Z]+\d\w*|\d{5,}|\d{3,}[- ]\d{3,}"
    r"|\d+\.\d+\.\d+)|\w@\w|#\d\d|://"
)
_NUMERAL = "[\\d一二两三四五六七八九十]"
_NUMBER_SHAPES = {
    "digits": re.compile(r"\d"),
    "long number": re.compile(rf"\d{{3}}|{_NUMERAL}[百千万]"),
    "code": CODE,
    "date": re.compile(
        r"\d(?:st|nd|rd|th|\s?[ap]\.?m)\b|\d[:/]\d|\d-\d\d-\d|\d May\b|\bMay \d"
        rf"|{_NUMERAL}[月日号]|(?!一点){_NUMERAL}点|星期[一二三四五六日天]"
    ),
    "amount": re.compile(
        rf"[$€£¥]\s?\d|\d\s?(?:k|euros?|dollars|pounds)\b|{_NUMERAL}[元块万千]|\d,\d{{3}}"
    ),
    # A number that counts something is followed by its noun. One that identifies is not.
    "closing number": re.compile(r"\d[A-Za-z]?(?:[.,;!](?!\d)|[。，；！]|$)"),
}
_MAY_HOLD_NUMBER = re.compile(f"{_NUMERAL}|[@/]|星期")
# The capital comes first in the pattern, since a search skips quickly to a known first character.
_NAME = re.compile(rf"[A-ZÀ-ÞА-Я](?:(?<=[^.!?\s] .)|(?<=[DM]r\. .)|(?<=[{HAN}].))(?<!I\b)")
_CHANGES = {FIRM: "revision", SOFT: "news"}

_TOKEN = re.compile(rf"[{HAN}]|[^\W_{HAN}]+(?:'[a-z]+)?|[?？!！,，]")
_DIGIT = re.compile(r"\d")
_AFFIX = 4


class _LogOdds(NamedTuple):
    fact: float
    lasting: float
    """The log-odds that it would matter in another conversation."""


def passage_score(text: str, asking: bool = False) -> float:
    """Return the log-odds that a user's passage is a fact, plus a bonus if the fact lasts."""
    fact, lasting = _best_log_odds(text, asking)
    return min(fact, _MOST_LOG_ODDS) + min(max(lasting, 0), _LASTING)


def is_lasting(text: str, score: float) -> bool:
    """Tell whether a passage belongs in a profile, given the score it has in its message."""
    is_about_user = _best_log_odds(text, False).lasting > 0 or bool(_PERSONAL & signals(text))
    return score >= _LEAST_IN_PROFILE and is_about_user


@text_cache(maxsize=256)
def signals(text: str) -> frozenset[str]:
    """Return a passage's word classes, the shapes of its values, and any marker of change."""
    found = set(tag(text).all_classes)
    if _MAY_HOLD_NUMBER.search(text):
        found.update(name for name, shape in _NUMBER_SHAPES.items() if shape.search(text))
    if _NAME.search(text):
        found.add("name")
    if change := change_in(text):
        found.add(_CHANGES[change])
    return frozenset(found)


def features(text: str, asking: bool) -> set[str]:
    """Return the model's features: signals, length, words, bigrams, prefixes and suffixes."""
    words = _TOKEN.findall(text.replace("’", "'").lower())
    found = signals(text)
    words = [word if word.isalpha() else _masked_number(word) for word in words]
    long = [word for word in words if len(word) > _AFFIX]
    return {
        "#always",
        f"#length {min(int(tag(text).length) // 3, 6)}",
        *(["#asking"] if asking else []),
        *[f"#{signal}" for signal in found],
        *words,
        *map(" ".join, pairwise(["^", *words, "$"])),
        *[f"{word[:_AFFIX]}-" for word in long],
        *[f"-{word[1 - _AFFIX :]}" for word in long],
    }


@text_cache(maxsize=8192)
def _best_log_odds(text: str, asking: bool) -> _LogOdds:
    whole = _log_odds(text, asking)
    if asking or whole.fact >= _MOST_LOG_ODDS or len(clauses := clauses_of(text)) < 2:
        return whole
    # Chatter in one clause should not bury a fact in another.
    fact, lasting = max(_log_odds(clause, False) for clause in clauses)
    return max(whole, _LogOdds(fact + _ONE_CLAUSE, lasting))


def _log_odds(text: str, asking: bool) -> _LogOdds:
    both = sum(filter(None, map(_weights().get, features(text, asking))))
    return _LogOdds(both.real / SCALE, both.imag / SCALE)


@cache
def _weights() -> dict[str, complex]:
    """Give each feature's two weights as one complex number, so that one sum adds up both."""
    weights: dict[str, list[int]] = json.loads(WEIGHTS.read_text(encoding="utf-8"))
    return {feature: complex(*both) for feature, both in weights.items()}


def _masked_number(word: str) -> str:
    """Replace a number or a code by its shape, since which one it is says nothing."""
    if word.isdigit():
        return "0" * min(len(word), 4)
    return "a0" if _DIGIT.search(word) else word
