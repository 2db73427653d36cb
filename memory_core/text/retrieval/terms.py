"""The terms by which a text is found, in scripts with spaces and without."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain, pairwise

import snowballstemmer

from memory_core.text.retrieval.wordlists import (
    BASE_FORMS,
    CHINESE_FILLERS,
    CHINESE_PARTICLES,
    FILLERS,
    IMPLIED,
    NOT_FILLERS,
)

_MOST_CHARACTERS = 40_000
_PREFIX = 5

_WEAK, _ORDINARY, _EXACT = 0.5, 1.0, 2.0

# Han and Hangul characters mean something alone; kana and Thai letters only in pairs.
_SYLLABLES = "\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"
_UNSPACED = re.compile(f"[{_SYLLABLES}\u0e00-\u0e7f\u3041-\u30fa\u30fc]+")
_SYLLABLE = re.compile(f"[{_SYLLABLES}]")
_CHINESE_FILLER = re.compile(CHINESE_FILLERS)
# `\w` leaves out the vowel signs of India's scripts.
_WORD = re.compile(r"[\w\u0900-\u0963\u0966-\u0dff]{1,64}(?:['.@:/-]\w{1,64}){0,5}")
_CLITIC = re.compile(r"'(?:s|m|d|re|ve|ll)$|^\w+n't$", re.IGNORECASE)
_JOINT = re.compile(r"['.@:/_-]+")
_TELLING_JOINT = re.compile(r"\d[.:]\d")
_PART_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)")
_ACCENT = re.compile("[\u0300-\u036f]")
_JSON_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_ID = re.compile(r"(?=.*\d).{5}")


def terms(text: str) -> list[str]:
    """With repeats. Of a very long text only the two ends are read."""
    text = clipped(text, _MOST_CHARACTERS)
    if "\\" in text and '"' in text:
        text = _JSON_ESCAPE.sub(lambda found: chr(int(found[1] or "20", 16)), text)
    found: list[str] = []
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("’", "'")
        text = _CHINESE_FILLER.sub(" ", text)
        found = _of_runs(_UNSPACED.findall(text))
        text = _UNSPACED.sub(" ", text)
    found += chain.from_iterable(map(_of_word, _WORD.findall(text)))
    return found


def weight(term: str) -> float:
    """What a query's term counts for, before its rarity is known."""
    if _UNSPACED.match(term):
        return _ORDINARY if len(term) > 1 and CHINESE_PARTICLES.isdisjoint(term) else _WEAK
    if term.endswith("*"):
        return _WEAK
    return _EXACT if is_id(term) else _ORDINARY


def is_id(term: str) -> bool:
    return bool(_ID.match(term))


def clipped(text: str, size: int) -> str:
    return text if len(text) <= size else f"{text[: size // 2]}\n{text[-size // 2 :]}"


def _of_runs(runs: list[str]) -> list[str]:
    """Characters and their pairs, since without a dictionary no one knows where a word ends."""
    particles = CHINESE_PARTICLES
    singles = [one for one in _SYLLABLE.findall("".join(runs)) if one not in particles]
    singles += [IMPLIED[one] for one in IMPLIED if one in singles]
    pairs = chain.from_iterable(map(pairwise, runs))
    return singles + [a + b for a, b in pairs if a not in particles or b not in particles]


@lru_cache(maxsize=20_000)
def _of_word(word: str) -> tuple[str, ...]:
    """An id such as HAT136, ORD-17 or user_id is found whole and by its parts."""
    if not word.isascii():
        word = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", word)))
    if word.isalpha() and word[1:].islower():
        return tuple(_of_form(word))
    word = _CLITIC.sub("", word)
    pieces = _JOINT.split(word)
    parts = [part for piece in pieces for part in _PART_JOINT.split(piece)]
    # The scraps of a hash or a key would match by chance.
    if len(parts) > 2 * len(pieces) and not word.isalpha():
        parts = []
    whole = word if _TELLING_JOINT.search(word) else "".join(pieces)
    forms = dict.fromkeys([whole, *pieces, *parts])
    return tuple(dict.fromkeys(term for form in forms for term in _of_form(form)))


def _of_form(form: str) -> list[str]:
    folded = form.casefold()
    if not folded or (folded in FILLERS and form not in NOT_FILLERS):
        return []
    if not folded.isalpha():
        return [folded]
    if not folded.isascii():
        # Most languages inflect at the end of a word.
        return [folded, f"{folded[:_PREFIX]}*"] if len(folded) >= _PREFIX else [folded]
    # A stemmer keeps state while it works, so threads may not share one.
    stem = snowballstemmer.stemmer("english").stemWord(BASE_FORMS.get(folded, folded))
    return [stem, IMPLIED[folded]] if folded in IMPLIED else [stem]
