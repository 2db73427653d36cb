"""How likely a message is to be asked about, whatever the question."""

import math
import re

from memory_core.text.retrieval.postings import Novelty

# Each adds to the logarithm of the odds, as the weights in `signals` do.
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


def prior(kind: str, text: str, novelty: Novelty) -> float:
    """High for one that gives a number or a time, or brings up something; low for an echo."""
    specific = _NUMBER_OR_CHINESE_TIME.search(text) or not _TIMES.isdisjoint(
        _WORD.findall(text.lower())
    )
    return (
        _SPECIFIC * bool(specific)
        + _NEW * math.log1p(min(novelty.new, _MOST_NEW))
        - _ECHOED * math.log1p(novelty.echoed)
        + _USER * (kind == "user")
    )


def asks(text: str) -> bool:
    return bool(_QUESTION_MARK.search(text))
