"""Tell ordinary words from proper names, by the tokeniser's vocabulary in the package.

Its tokens are ranked by how common they are. " Paris" comes long before " paris", and " delivered"
long before " Delivered": that is a dictionary of proper names with no download.
"""

from typing import Literal

from memory_core.counting.vocabularies import encoding
from memory_core.text.caches import text_cache
from memory_core.text.extractive.tagging import WORD_CLASSES

_VOCABULARY = "o200k_base"
# The newer vocabulary splits every word at its inner capitals, and so has no identifiers.
_CODE_VOCABULARY = "cl100k_base"
_ABSENT = 1_000_000
_FAR_COMMONER = 1.5
# Before this rank come the words and acronyms that everyone uses: refund, API, USD.
_COMMON = 60_000

# Often written with a capital, yet the name of nothing in particular.
_GENERIC_TEXT = """
the this that these those there then dear sorry congratulations welcome goodbye may mar jun jul sep
mon tue tues wed thu thur thurs fri sat sun mr mrs ms miss dr prof sir madam user assistant tool
christmas easter internet wifi wi fi bluetooth god english chinese french german spanish italian
japanese american british european asian indian mexican thai greek korean portuguese
true false none null asap eta rsvp sku fyi btw diy lol omg tbd gmt utc pst pdt edt cst cet
euro euros cny rmb jpy gbp
mondays tuesdays wednesdays thursdays fridays saturdays sundays
"""
_CLOSED_CLASSES = ("self", "own", "you", "other", "calendar", "opener", "yes", "wh", "article")
_GENERIC = frozenset(
    " ".join([_GENERIC_TEXT, *(WORD_CLASSES[name] for name in (*_CLOSED_CLASSES, "place"))]).split()
)
# These complete a name, and are none by themselves.
_HEADS_TEXT = """
university college institute department ministry street avenue road county st ave inc ltd corp
north south east west united national international saint san santa los las new hotel inn lodge
"""
_HEADS = frozenset(_HEADS_TEXT.split())

WordClass = Literal["generic", "ordinary", "proper", "unknown"]


@text_cache(maxsize=50_000)
def word_class(word: str) -> WordClass:
    """Classify a word that has a capital letter."""
    lower = word.lower()
    if lower in _GENERIC or len(word) < 2:
        return "generic"
    if lower in _HEADS:
        return "ordinary"
    if word.isupper():
        rare = _rank(word) > _COMMON and len(word) > 2
        return "proper" if rare and (len(word) == 3 or not is_word(lower)) else "ordinary"
    if not word.istitle():
        return "ordinary" if word[:-1].isupper() else "proper"
    if _rank(word) == _rank(lower):
        return "unknown"
    adverb = len(word) > 7 and word.endswith("ly")
    return "proper" if _rank(word) * _FAR_COMMONER < _rank(lower) and not adverb else "ordinary"


def is_rare(word: str) -> bool:
    """Tell whether its lower-case form is so rare that a capital probably makes it a name."""
    return word.istitle() and word.lower() not in _HEADS and _rank(word.lower()) > _COMMON


def is_word(word: str) -> bool:
    """Tell whether it is in common use as it is written."""
    return _rank(word) < _ABSENT


def is_common_identifier(word: str) -> bool:
    """Tell whether programs use it so often that it is one token, as toString is."""
    return min(_token(before + word, _CODE_VOCABULARY) for before in ("", " ", ".")) < _ABSENT


@text_cache(maxsize=50_000)
def chinese_words(text: str) -> tuple[str, ...]:
    """Split text into common words, and into single characters where it has none."""
    words = []
    while text:
        length = next((n for n in (4, 3, 2) if _token(text[:n]) < _ABSENT), 1)
        words.append(text[:length])
        text = text[length:]
    return tuple(words)


def _rank(word: str) -> int:
    return _token(f" {word}")


@text_cache(maxsize=50_000)
def _token(text: str, vocabulary: str = _VOCABULARY) -> int:
    try:
        return encoding(vocabulary).encode_single_token(text)
    except KeyError:
        return _ABSENT
