"""Split text into sentences and stemmed terms, in scripts with spaces and without."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise, repeat

from memory_core.text.caches import text_cache

# Han, kana, Hangul and Thai: matched by characters and their pairs, as no dictionary is at hand.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_PIECE = re.compile(
    rf"([{_UNSPACED}]+)|((?:(?![{_UNSPACED}])[^\W_]|[\u0300-\u036f\u0900-\u0963])+)"
)
_NO_ABBREVIATION = "".join(
    rf"(?<!\b{short}\.)" for short in ("[A-Z]", "[MDJS]r", "Mrs", "Ms", "St", "Prof", "e.g", "i.e")
)
# The mark comes first in the pattern, since a search skips quickly to a known first character.
_SENTENCE_END = re.compile(
    rf"[.!?؟。！？；।\n](?:(?<=[.!?؟]){_NO_ABBREVIATION}\s+|(?<=[。！？；।])|(?<=\n)(?<![:：]\n))"
)
_LONGEST_WORD = 64
_ASCII_WORD = re.compile("[a-z0-9]+")
_KOREAN_PARTICLE = re.compile(r"(?<=[\uac00-\ud7af])[은는이가을를](?!\w)")

_ENGLISH_FILLERS_TEXT = """
a about again ain all also am an and any are aren as at be been being but by called can could d
did didn do does doesn don earlier exactly for from had has have he her here him his how i if in
is isn it its just know ll m many me mention mentioned mine much my named now of ok okay on or our
please re recall remember remind s said say shall she should so t tell than that the their them
then there these they this those to told us ve was wasn way we were what when where which who whom
whose why will with would you your
"""
# Elsewhere only the question words, "is", "I" and "my", without which short questions mislead.
_OTHER_FILLERS_TEXT = """
wie wo wer wann welche welcher welches ist ich mein meine meinen quel quelle où qui quand est je mon
ma mes qué cuál cómo dónde quién cuándo es mi mis qual onde quem é meu minha dove chi è il mio mia
что как где кто когда какой какая какое я мой моя моё меня ما ماذا من أين متى هو هي أنا
क्या कहाँ कौन है मैं मेरा मेरी
"""
_FILLERS = frozenset((_ENGLISH_FILLERS_TEXT + _OTHER_FILLERS_TEXT).split())
_UNSPACED_FILLERS = re.compile(
    "为什么|什么|怎么样|怎么|多少|哪里|哪儿|哪个|哪些|请问|告诉|还记得|记得|知道|刚才|之前|说过|一下|来着"
    "|ですか|です|どこ|何|뭐예요|뭐야|무엇입니까|무엇|어디|누구|^[제내]$"
    "|我们|你们|他们|[我你您他她它的了吗呢吧啊呀是在有和与也都就还请谁哪几这那个对最要做]"
)

# Snowball is slow, and leaves a word of plain letters alone unless it has one of these endings.
_MAY_HAVE_SUFFIX = re.compile(
    r"[^a-z0-9]|(?:[eyi]|(?<![su])s|ed|ing|[alu]l|ic|ism|ion|er|ator|ous|[ae]nt|ogist|ness)$"
)


def sentences(text: str) -> list[str]:
    cuts = [0, *[end.end() for end in _SENTENCE_END.finditer(text)], len(text)]
    return [sentence for start, stop in pairwise(cuts) if (sentence := text[start:stop].strip())]


def is_chinese(text: str) -> bool:
    return bool(re.search("[\u4e00-\u9fff]", text)) and not re.search("[\u3040-\u30ff]", text)


def phrases(text: str) -> list[list[str]]:
    """Return the terms between stop words, in groups: [["order", "number"], ["lima"]]."""
    groups: list[list[str]] = [[]]
    for unspaced, word in _pieces(text):
        # A possessive binds its two sides, in either language.
        runs = _UNSPACED_FILLERS.split(unspaced.replace("的", "\0")) if unspaced else ()
        for number, run in enumerate(runs):
            if number:
                groups.append([])
            for part in filter(None, run.split("\0")):
                groups[-1] += [a + b for a, b in pairwise(part)] or [part]
        if word and word not in _FILLERS:
            groups[-1].append(stem(word[:_LONGEST_WORD]))
        elif word and word != "s":
            groups.append([])
    return [group for group in groups if group]


def all_terms(text: str) -> set[str]:
    """Return every term that a question could ask for, even stop words and single characters."""
    terms: set[str] = set()
    for unspaced, word in _PIECE.findall(_casefolded(text)):
        stems = [stem(word[:_LONGEST_WORD])] if word else []
        terms.update(unspaced, (a + b for a, b in pairwise(unspaced)), stems)
    return terms


@text_cache(maxsize=50_000)
def stem(word: str) -> str:
    """Return the English stem of a word in lower case."""
    if not _MAY_HAVE_SUFFIX.search(word):
        return word
    import snowballstemmer

    # A stemmer keeps state while it works, so threads may not share one. With PyStemmer
    # installed, this is its C implementation.
    stemmed: str = snowballstemmer.stemmer("english").stemWord(word)
    return stemmed


def _pieces(text: str) -> Iterable[tuple[str, str]]:
    """Return each run of an unspaced script as (run, ""), and each other word as ("", word)."""
    if text.isascii():
        return zip(repeat(""), _ASCII_WORD.findall(text.lower()))
    return _PIECE.findall(_KOREAN_PARTICLE.sub("", _casefolded(text)))


def _casefolded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
