"""Tokenise text into index terms: stems without stop words, parts of ids, and character n-grams."""

import re
import unicodedata
from itertools import chain, pairwise

from memory_core.text.caches import text_cache
from memory_core.text.words import stem

_FUNCTION_WORDS = """
a about above after again against all almost along already also although always am among an and
another any anything are around as at be because been before behind being below besides between
both but by can cannot could did do does doing done down during each either else even ever every
everything few for from further get gets getting got had has have having he her here hers herself
him himself his how i if in into is it its itself just least less let like likely many maybe me
might mine more most much must my myself neither no nor not now of off often on once only onto or
other others our ours ourselves out over own perhaps quite rather really same several shall she
should since so some someone something sometimes still such than that the their theirs them
themselves then there these they thing things this those though through thus to together too
toward towards under until up upon us very was way we were what whats when where whether which
while who whom whose why will with within without would yet you your yours yourself
"""
_COURTESIES = """
ah alright awesome bye cheers cool goodbye great haha hello hey hi hmm lol nice oh ok okay perfect
please sure thank thanks thx wow yeah yep yes
"""
_ASKING = """
earlier exactly kind kinds know mention mentioned recall remember remind said say sort tell told
"""
_STOP_WORDS = frozenset((_FUNCTION_WORDS + _COURTESIES + _ASKING).split())

# Written so, they are names.
_NAMES_LIKE_STOP_WORDS = frozenset(("Will", "US", "IT", "WHO"))

_CHINESE_STOP_WORDS = (
    "为什么|什么|怎么样|怎么|多少|哪里|哪儿|哪个|哪些|请问|告诉|记得|知道|刚才|之前|说过|提过|提到"
    "|一下|来着|谢谢|多谢|感谢|你好|您好|好的|再见|可以"
)
_CHINESE_PARTICLES = frozenset(
    "我你您他她它们的了吗呢吧啊呀哦嗯哈是在有和与也都就还请谁哪几这那个很不"
)

# A base form, then the forms that a stemmer cannot join to it.
_IRREGULAR_FORMS = """
awake awoke awoken, beat beaten, become became, begin began begun, bend bent, bite bitten,
bleed bled, blow blew blown, break broke broken, breed bred, bring brought, build built, burn burnt,
buy bought, catch caught, choose chose chosen, come came, deal dealt, dig dug, draw drew drawn,
dream dreamt, drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed,
feel felt, fight fought, find found, flee fled, fly flew flown, forget forgot forgotten,
forgive forgave forgiven, freeze froze frozen, give gave given, go goes went gone, grow grew grown,
hang hung, hear heard, hide hid hidden, hold held, keep kept, lead led, learn learnt, leave left,
lend lent, lose lost, make made, mean meant, meet met, pay paid, ride rode ridden, ring rang rung,
run ran, see saw seen, seek sought, sell sold, send sent, shake shook shaken, shoot shot,
show shown, sing sang sung, sink sank sunk, sit sat, sleep slept, speak spoke spoken, spend spent,
stand stood, steal stole stolen, stick stuck, strike struck, swim swam swum, take took taken,
teach taught, tear tore torn, think thought, throw threw thrown, understand understood,
wake woke woken, wear wore worn, win won, write wrote written,
child children kid kids, foot feet, man men, mouse mice, person people, tooth teeth,
wife wives, woman women, father dad, mother mom mum, picture pic pics photo photos,
allergy allergic, birth born, color colour colours, favorite favourite, name called
"""
# A change is asked about by the state that it leaves: "I moved" answers "Where do I live?".
_IMPLIED = {"moved": "live", "relocated": "live", "job": "work", "搬": "住"}

_BASE_FORMS = {
    form: base for base, *forms in map(str.split, _IRREGULAR_FORMS.split(",")) for form in forms
}

_MOST_CHARACTERS = 40_000
_PREFIX = 5

_WEAK, _ORDINARY, _EXACT = 0.5, 1.0, 2.0

# Han and Hangul characters mean something alone; kana and Thai letters only in pairs.
_SYLLABLES = "\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"
_UNSPACED = re.compile(f"[{_SYLLABLES}\u0e00-\u0e7f\u3041-\u30fa\u30fc]+")
_SYLLABLE = re.compile(f"[{_SYLLABLES}]")
_CHINESE_STOP_WORD = re.compile(_CHINESE_STOP_WORDS)
# `\w` leaves out the vowel signs of India's scripts.
_WORD = re.compile(r"[\w\u0900-\u0963\u0966-\u0dff]{1,64}(?:['.@:/-]\w{1,64}){0,5}")
_CLITIC = re.compile(r"'(?:s|m|d|re|ve|ll)$|^\w+n't$", re.IGNORECASE)
_JOINT = re.compile(r"['.@:/_-]+")
_DECIMAL_OR_TIME = re.compile(r"\d[.:]\d")
_PART_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)")
_ACCENT = re.compile("[\u0300-\u036f]")
_JSON_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_ARABIC_MARK = re.compile("[\u0640\u064b-\u0652\u0670]")
# Arabic writes "the", "and", "with" and "my" as part of the word. Before a pronoun, a feminine
# ending turns into a "t".
_ARABIC_WORD = re.compile(
    "(?:[وف]?(?:[بك]?ال|لل))?([\u0621-\u064a]{2,}?)"
    "(?:(?<=...)(?:(?:ات|ت)?(?:ها|هم|كم|نا|ي|ك|ه)|ات|ان|ون|ين|ية|ة))?"
)
_ID = re.compile(r"(?=.*\d).{5}")


def terms(text: str) -> list[str]:
    """Return a text's terms, with repeats. Of a very long text only the two ends are read."""
    text = both_ends(text, _MOST_CHARACTERS)
    if "\\" in text and '"' in text:
        text = _JSON_ESCAPE.sub(lambda found: chr(int(found[1] or "20", 16)), text)
    found: list[str] = []
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("’", "'")
        text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), _ARABIC_MARK.sub("", text))
        text = _CHINESE_STOP_WORD.sub(" ", text)
        found = _character_ngrams(_UNSPACED.findall(text))
        text = _UNSPACED.sub(" ", text)
    found += chain.from_iterable(map(_word_terms, _WORD.findall(text)))
    return found


def term_weight(term: str) -> float:
    """Return the weight of a query's term, which its IDF is then multiplied by."""
    if _UNSPACED.match(term):
        return _ORDINARY if len(term) > 1 and _CHINESE_PARTICLES.isdisjoint(term) else _WEAK
    if term.endswith("*"):
        return _WEAK
    return _EXACT if is_id(term) else _ORDINARY


def is_id(term: str) -> bool:
    return bool(_ID.match(term))


def both_ends(text: str, size: int) -> str:
    return text if len(text) <= size else f"{text[: size // 2]}\n{text[-size // 2 :]}"


def _character_ngrams(runs: list[str]) -> list[str]:
    """Return characters and their pairs, since without a dictionary words cannot be told apart."""
    particles = _CHINESE_PARTICLES
    singles = [one for one in _SYLLABLE.findall("".join(runs)) if one not in particles]
    singles += [_IMPLIED[one] for one in _IMPLIED if one in singles]
    pairs = chain.from_iterable(map(pairwise, runs))
    return singles + [a + b for a, b in pairs if a not in particles or b not in particles]


@text_cache(maxsize=20_000)
def _word_terms(word: str) -> tuple[str, ...]:
    """Return a word's terms. An id such as HAT136, ORD-17 or user_id gives its parts too."""
    if not word.isascii():
        word = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", word)))
    if word.isalpha() and word[1:].islower():
        return tuple(_stems(word))
    word = _CLITIC.sub("", word)
    pieces = _JOINT.split(word)
    parts = [part for piece in pieces for part in _PART_JOINT.split(piece)]
    # The scraps of a hash or a key would match by chance.
    if len(parts) > 2 * len(pieces) and not word.isalpha():
        parts = []
    whole = word if _DECIMAL_OR_TIME.search(word) else "".join(pieces)
    forms = dict.fromkeys([whole, *pieces, *parts])
    return tuple(dict.fromkeys(term for form in forms for term in _stems(form)))


def _stems(form: str) -> list[str]:
    folded = form.casefold()
    if not folded or (folded in _STOP_WORDS and form not in _NAMES_LIKE_STOP_WORDS):
        return []
    if not folded.isalpha():
        return [folded]
    if arabic := _ARABIC_WORD.fullmatch(folded):
        # What looks like an affix may be part of the word, so the whole word is a term too.
        return list(dict.fromkeys([folded, arabic[1]]))
    if not folded.isascii():
        # Most languages inflect at the end of a word.
        return [folded, f"{folded[:_PREFIX]}*"] if len(folded) >= _PREFIX else [folded]
    own = stem(_BASE_FORMS.get(folded, folded))
    return [own, _IMPLIED[folded]] if folded in _IMPLIED else [own]
