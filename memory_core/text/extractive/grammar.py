"""Words with their classes, and the little grammar that can be read from them."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from memory_core.text.extractive.classes import CLASSES

HAN = "\u3040-\u30ff\u3400-\u9fff"
_RUN = re.compile(rf"([{HAN}]+)|([^\W_{HAN}]+(?:['-][a-z]+){{0,2}})")
# These make a request hold for more than this once.
_STANDING = re.compile(r"from now on|whenever|的时候|时$", re.IGNORECASE)
_ASIDES = {("by", "the", "way"), ("for", "the", "record"), ("before", "i", "forget")}
_LONGEST_HAN_WORD = 4
_NO_CLASS: frozenset[str] = frozenset()


class Reading(NamedTuple):
    words: tuple[str, ...]
    """In lower case. A Chinese character that begins no known word counts as a word."""
    classes: tuple[frozenset[str], ...]
    """Those of each word."""
    found: frozenset[str]
    """Those of any word."""
    unspaced: bool

    @property
    def length(self) -> float:
        """About how many words it would take in English."""
        return len(self.words) / (1.4 if self.unspaced else 1)


@cache
def _lexicon() -> dict[str, frozenset[str]]:
    lexicon: dict[str, frozenset[str]] = {}
    for name, words in CLASSES.items():
        for word in words.split():
            lexicon[word] = lexicon.get(word, _NO_CLASS) | {name}
    return lexicon


@lru_cache(maxsize=512)
def read(text: str) -> Reading:
    lexicon = _lexicon()
    words: list[str] = []
    unspaced = False
    for run, word in _RUN.findall(text.lower().replace("’", "'")):
        if word:
            words.append(word)
        at = 0
        while at < len(run):
            unspaced = True
            size = _LONGEST_HAN_WORD
            while size > 1 and run[at : at + size] not in lexicon:
                size -= 1
            words.append(run[at : at + size])
            at += size
    classes = tuple([lexicon.get(word.removesuffix("-in-law"), _NO_CLASS) for word in words])
    return Reading(tuple(words), classes, _NO_CLASS.union(*classes), unspaced)


def asks(clause: str, opens: bool) -> bool:
    """Whether a clause is a question or a one-off request. `opens` if it begins its sentence."""
    if clause.endswith(("?", "？", "؟")):
        return True
    words, classes, found, unspaced = read(clause)
    # "什么都" and its like mean "anything".
    if "query" in found and not {"都", "也"} & set(words):
        return True
    start = next((at for at, tags in enumerate(classes) if "opener" not in tags), len(words))
    first, second = (*classes[start : start + 2], _NO_CLASS, _NO_CLASS)[:2]
    if "request" in first:
        # Chinese leaves out its subject, so after a first clause a verb alone is no command.
        if (
            unspaced
            and not opens
            and {"我", "一", "一下", "请", "帮"}.isdisjoint(words[: start + 3])
        ):
            return False
        return not (found & {"ever", "habit"} or "be" in second or _STANDING.search(clause))
    if "wh" in first:
        relative = not opens and words[start] in ("who", "which", "whose", "where")
        return not second & {"self", "own"} and (not relative or words[-1] == "it")
    return not unspaced and "auxiliary" in first and "not" not in second and opens | bool(second)


def is_idle(clause: str) -> bool:
    """Whether a clause is only a greeting or a way to begin: "Oh", "By the way", "对了"."""
    words, classes, _, _ = read(clause)
    opening = words[-3:] if words[-3:] in _ASIDES else ()
    return all("opener" in tags for tags in classes[: len(words) - len(opening)])
