"""What can be seen in a passage without knowing its subject."""

import re
from functools import lru_cache
from itertools import pairwise

from memory_core.text.extractive.grammar import HAN, read
from memory_core.text.revisions import FIRM, SOFT, change_in

PERSONAL = frozenset({"self", "own", "kin"})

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
_NAME = re.compile(rf"(?:(?<=[^.!?\s] )|(?<=[DM]r\. )|(?<=[{HAN}]))(?!I\b)[A-ZÀ-ÞА-Я]")
_CHANGES = {FIRM: "revision", SOFT: "news"}

_TOKEN = re.compile(rf"[{HAN}]|[^\W_{HAN}]+(?:'[a-z]+)?|[?？!！,，]")
_DIGIT = re.compile(r"\d")
_AFFIX = 4


@lru_cache(maxsize=256)
def signals(text: str) -> frozenset[str]:
    """Its classes of word, the shapes of its values, and whether it tells of a change."""
    found = set(read(text).found)
    if _MAY_HOLD_NUMBER.search(text):
        found.update(name for name, shape in _NUMBER_SHAPES.items() if shape.search(text))
    if _NAME.search(text):
        found.add("name")
    if change := change_in(text):
        found.add(_CHANGES[change])
    return frozenset(found)


def features(text: str, asking: bool) -> set[str]:
    """All that has a weight: the signals, and words or characters with their ends and pairs."""
    words = [_shape(word) for word in _TOKEN.findall(text.replace("’", "'").lower())]
    found = signals(text)
    long = [word for word in words if len(word) > _AFFIX]
    return {
        "#always",
        f"#length {min(int(read(text).length) // 3, 6)}",
        *["#asking"] * asking,
        *(f"#{signal}" for signal in found),
        *words,
        *(f"{first} {second}" for first, second in pairwise(["^", *words, "$"])),
        *(f"{word[:_AFFIX]}-" for word in long),
        *(f"-{word[1 - _AFFIX :]}" for word in long),
    }


def _shape(word: str) -> str:
    """Which number it is says nothing."""
    if word.isdigit():
        return "0" * min(len(word), 4)
    return "a0" if _DIGIT.search(word) else word
