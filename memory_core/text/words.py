"""Split text into sentences and stemmed terms, in scripts with spaces and without."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

# Han, kana, Hangul and Thai: matched by characters and their pairs, as no dictionary is at hand.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_PIECE = re.compile(
    rf"([{_UNSPACED}]+)|((?:(?![{_UNSPACED}])[^\W_]|[\u0300-\u036f\u0900-\u0963])+)"
)
_NO_ABBREVIATION = "".join(
    rf"(?<!\b{short}\.)" for short in ("[A-Z]", "[MDJS]r", "Mrs", "Ms", "St", "Prof", "e.g", "i.e")
)
_SENTENCE_END = re.compile(rf"(?<=[.!?؟]){_NO_ABBREVIATION}\s+|(?<=[。！？；।])|(?<![:：])\n")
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


def sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def is_chinese(text: str) -> bool:
    return bool(re.search("[\u4e00-\u9fff]", text)) and not re.search("[\u3040-\u30ff]", text)


def phrases(text: str) -> list[list[str]]:
    """Return the terms between stop words, in groups: [["order", "number"], ["lima"]]."""
    groups: list[list[str]] = [[]]
    for unspaced, word in _PIECE.findall(_KOREAN_PARTICLE.sub("", _casefolded(text))):
        # A possessive binds its two sides, in either language.
        for number, run in enumerate(_UNSPACED_FILLERS.split(unspaced.replace("的", "\0"))):
            if number:
                groups.append([])
            for part in filter(None, run.split("\0")):
                groups[-1] += [a + b for a, b in pairwise(part)] or [part]
        if word and word not in _FILLERS:
            groups[-1].append(_stem(word))
        elif word and word != "s":
            groups.append([])
    return [group for group in groups if group]


def all_terms(text: str) -> set[str]:
    """Return every term that a question could ask for, even stop words and single characters."""
    terms: set[str] = set()
    for unspaced, word in _PIECE.findall(_casefolded(text)):
        terms.update(
            unspaced, (a + b for a, b in pairwise(unspaced)), [_stem(word)] if word else []
        )
    return terms


def _casefolded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    import snowballstemmer

    # A stemmer keeps state while it works, so threads may not share one.
    stem: str = snowballstemmer.stemmer("english").stemWord(word[:64])
    return stem
