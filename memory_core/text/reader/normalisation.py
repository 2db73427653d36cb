"""Rewrite text in one standard spelling, so that patterns need not foresee how people type."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from memory_core.counting.vocabularies import encoding
from memory_core.text.caches import text_cache
from memory_core.text.reader.topics import entries, pattern, vocabulary, word_table

# A word that is no part of an email address or a code.
_WORD = re.compile(r"(?<![A-Za-zÀ-ɏ\d@])[A-Za-zÀ-ɏ]+(?:'[A-Za-z]+)?(?![A-Za-zÀ-ɏ\d@])")
_HYPHEN = re.compile(r"(?<=[A-Za-z])-(?=[A-Za-z]+\b)")
_HAN = "\u4e00-\u9fff"
# A space stands for a comma, unless it parts a number from its unit.
_SPACE_IN_CHINESE = re.compile(
    rf"(?<=[{_HAN}]) (?=[{_HAN}])|(?<=\d) (?![岁周年月日号点个只条室房])(?=[{_HAN}])"
)
_SPACE_BESIDE_CHINESE = re.compile(f"(?<=[{_HAN}]) | (?=[{_HAN}])")
_ADJECTIVE = re.compile(r"\w{2}(?:ed|ing|ish|ous|ful|less|ive|ic|ble|ated|ist|[^aeiou]{2}y)$")
_NEVER_NAMES = "{function_word}|{nationality}|{faith}|{time}|{state}|{diet}|{owner}|{greeting}"
_RAREST_RANK = 1_000_000


def normalised(text: str) -> str:
    """Expand contractions, correct typos, drop filler, and give capitals to names alone.

    "hey im maria, i actualy liv in leeds" becomes "hey i am Maria, i live in Leeds".
    """
    text = unicodedata.normalize("NFKC", text).replace("’", "'").replace("&", " and ")
    text = re.sub(r" @ (?!\w+\.\w)", " at ", text)
    # In a text that is all capitals, they mark no name.
    text = _HYPHEN.sub(" ", text.lower() if text.isupper() else text)
    text = " ".join(_WORD.sub(_standard_match, text).split())
    if not text.isascii():
        text = _standard_chinese(text)
    return re.sub(r" ?,[ ,]*(?<= )", ", ", text).strip(" ,")


def _standard_match(found: re.Match[str]) -> str:
    before = found.string[max(0, found.start() - 2) : found.start()]
    return _standard_word(found[0], opens_sentence=before in ("", ". ", "! ", "? "))


@text_cache(maxsize=50_000)
def _standard_word(typed: str, opens_sentence: bool) -> str:
    word = typed.lower()
    is_capitalised = typed[0].isupper() and not opens_sentence
    if word in _spellings() and not (is_capitalised and word in ("ma", "wen")):  # Also surnames.
        return _spellings()[word]
    if word.endswith("'s"):
        return f"{_standard_word(typed[:-2], opens_sentence)}'s"
    if word in _listed("wordlike_name"):
        return word if word == "will" and not is_capitalised else word.title()
    if not is_capitalised or len(word) > 6:
        word = _corrected(word)
    if word in _listed("ignored"):
        return ""
    if word in vocabulary() or len(word) == 1:
        keeps_capital = is_capitalised and not pattern(_NEVER_NAMES).fullmatch(word)
        return word.title() if keeps_capital else word
    return word.title() if is_capitalised or _looks_like_name(word) else word


def _looks_like_name(word: str) -> bool:
    """Tell "maria" from "tired" by which spelling the tokeniser has met more often."""
    lower, capital = _rank(word), _rank(word.title())
    if lower is None and capital is None:
        halves = ((word[:at], word[at:]) for at in range(4, min(len(word), 20) - 3))
        is_compound = any(_rank(head) and _rank(tail) for head, tail in halves)
        return not (is_compound or _ADJECTIVE.search(word) or _rank(word.removesuffix("s")))
    return lower is None or (capital is not None and capital < lower)


def _rank(word: str) -> int | None:
    """Return a word's place among the tokeniser's tokens, which are ordered by frequency."""
    tokens = encoding("o200k_base").encode_ordinary(f" {word[:64]}")
    return tokens[0] if len(tokens) == 1 else None


def _corrected(word: str) -> str:
    """Replace an unknown word by a word of the topics that is one edit away from it."""
    if not 4 <= len(word) <= 20 or word in vocabulary():
        return word
    if _rank(word) is not None or _rank(word.title()) is not None:
        return word
    known = [each for each in _edits(word) if each in vocabulary() or each in _spellings()]
    best = min(known, key=lambda each: _rank(each) or _RAREST_RANK, default=word)
    return _spellings().get(best, best)


def _edits(word: str) -> Iterator[str]:
    """Yield the words one edit away. Short words get fewer edits, as names are short."""
    for at in range(1, len(word)):
        head, letter, tail = word[:at], word[at], word[at + 1 :]
        yield head + tail[:1] + letter + tail[1:]
        yield head + letter + letter + tail
        if len(word) > 6 or letter == head[-1]:
            yield head + tail
        for other in "abcdefghijklmnopqrstuvwxyz" if len(word) > 4 else "":
            yield head + other + letter + tail
            if len(word) > 6:
                yield head + other + tail


def _standard_chinese(text: str) -> str:
    text = text.translate(_simplified())
    text = _SPACE_BESIDE_CHINESE.sub("", _SPACE_IN_CHINESE.sub(",", text))
    text = _chinese_respellings().sub(lambda found: _spellings().get(found[0], ""), text)
    return pattern(r"(?<!干){particle}+(?![\w])|~").sub("", text)


@cache
def _spellings() -> dict[str, str]:
    table = word_table("spellings")
    return {typed: standard for standard, words in table.items() for typed in entries(words)}


@cache
def _chinese_respellings() -> re.Pattern[str]:
    words = [word for word in (*_spellings(), *_listed("ignored")) if not word.isascii()]
    return re.compile("|".join(sorted(words, key=len, reverse=True)))


@cache
def _simplified() -> dict[int, int]:
    characters = word_table("characters")
    return str.maketrans(characters["traditional"], characters["simplified"])


@cache
def _listed(name: str) -> frozenset[str]:
    return frozenset(entries(word_table("lists")[name]))
