"""Judge from its words whether a passage corrects or changes something said before it.

Each passage is reduced to a `Claim`: its terms, its values, and any marker of change. Words cannot
settle the question, so there are two tests. `bearing` errs toward yes, and is for keeping two
passages together. `replaces` errs toward no, and is for dropping the older one.
"""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from memory_core.text.caches import text_cache
from memory_core.text.words import phrases

# Only the two ends of a long text are read.
_END = 1000
# In a longer text a soft marker is most likely about something else.
_SHORT = 200

_NO_CHANGE, SOFT, FIRM = range(3)
# Words of repair and of change.
_FIRM_MARKER = re.compile(
    r"\b(?=[a-z])(?:correct(?:ion|ed)|to correct|instead|any ?more|no longer|chang(?:e|ed|es|ing)"
    r"|re(?:scheduled?|located|named|booked|vised|placed|assigned)|switch(?:ed|ing)?|swapped"
    r"|postponed?|delayed|extended|cancell?ed|updated?|transferred|quit|traded|upgraded"
    r"|(?:mov(?:ed|es?|ing)|pushed|brought|bumped|raised|lowered|cut|dropped|increased|reduced"
    r"|shift(?:ed)?|migrated|slip(?:s|ped))"
    r"(?= (?:\w+ ){0,3}(?:to|back|forward|up)\b|[,.:;!]| house)"
    r"|(?:gone|went) (?:up|down)|fell through|t(?:aken|ook) over|turns out|after all"
    r"|meant(?! to (?!say))|wrong|mistaken?|mis(?:spoke|read|typed|remembered)|mixed up|typo"
    r"|(?:make|scratch|scrap|strike|forget|ignore|disregard) (?:that|it|what)|second thoughts?)\b"
    r"|(?:,|\d\w{0,2}) not\b"
)
_FIRM_HAN_MARKER = re.compile(
    r"[更纠订]正|更新|[变更修]改|变更|有变|变[成了为]|改(?![天善进革])[成为到]?"
    r"|换(?![句个])[成为到]?|搬[到去来家了]"
    r"|[说记写看弄搞打报听发]错|[记说]反|口误|(?<![对写])不对|不再|推迟|延[期后到长]|提前[到了至]|取消|作废"
    r"|[调挪涨降减增加提升砍转推][整高低]?[到成至]|[挪迁][去到往]|往[前后][推挪]|涨[价了]|[辞离]职|跳槽|接手"
    r"|还是[^，。]{1,12}吧|不是[^，。]{1,12}[，, ]而?是|[，, ]而?不是"
)
# Words that often come with a change, and as often without one.
_SOFT_MARKER = re.compile(
    r"\b(?=[a-z])(?:actually|sorry|oops|(?<!t )wait|now(?:adays)?|these days|new|rather"
    r"|in fact|i mean|sold|stopped|left|gave up|gone off|in the end|ended up|should be(?= \W?\d)"
    r"|i said|reset|dropped|doubled|halved|joined|started|had to"
    r"|from (?:now|here) on|(?:up|down)(?= to \W?\d))\b|^no,"
)
_SOFT_HAN_MARKER = re.compile(
    "其实|抱歉|不好意思|对不起|等等|现在|目前|如今|应该是|算了|最[后终]|新的?|另|卖了|以后"
    r"|重置|加倍|减半|入职|宽限|不(?=\w{1,6}了)"
)
_ADDITION = re.compile(r"\b(?:also|too|as well|another|second|other)\b|[也还又]|另外")
_DENIAL = re.compile(r"\b(?:not?|never|cannot|dont|cant|any ?more)\b|n['’]t\b|[不没别]")
_OTHERS = re.compile(r"\b(?:he|she|they|his|her|their|your?)\b|[他她你]")
# Words that say when or how surely, and nothing of the subject.
_OFF_TOPIC = re.compile(
    r"\b(?:(?:last|this|next) (?:week|month|year)|today|yesterday|recently|oh|hey|quick|thing|one"
    r"|not?|got|get|go|going|up|out|back|like|really|only|always|im|ive|dont|cant|thats)\b"
    r"|[上下这]个?(?:周|月|星期)|今天|昨天|最近|已经|一个|刚刚?|[不没到]"
)
# A verb of change bears on a state that goes by another word.
_STATES = (
    (re.compile(r"\b(?:mov(?:ed|ing) (?:to|house)|relocated|based|address)\b"), "live"),
    (
        re.compile(
            r"\b(?:quit|jobs?|transferred|promoted|i(?:['’]?m| am) (?:now )?an?(?! bit| little))\b"
        ),
        "work",
    ),
    (re.compile(r"\b(?:renamed|name is|call(?:ed| me)|go by)\b"), "name"),
    (re.compile("住|搬[到去来家]|家在|定居|地址"), "住"),
    (re.compile("[辞离入]职|跳槽|上班|工作|转行|我是一[名个]"), "工作"),
    (re.compile("叫|名字|改名"), "叫"),
)

_NUMERAL = "[\\d零一二两三四五六七八九十百千万]"
_VALUE = re.compile(
    r"(?<![a-z](?=[a-z]))(?:"  # None begins within a word, which is the quickest thing to rule out.
    r"(?P<address>(?<![\w.+-])[a-z0-9_.+-]{1,64}@[a-z0-9.-]+)"
    rf"|(?P<time>\d\d?:\d\d(?: ?[ap]m)?|\d\d? ?[ap]m\b|\bnoon\b|(?!一点){_NUMERAL}{{1,3}}点半?)"
    r"|(?P<day>\b(?:mon|tues|wednes|thurs|fri|satur|sun)days?\b|(?:周|星期|礼拜)[一二三四五六日天]"
    r"|\b(?:january|february|march|april|june|july|august|september|october|november|december)\b"
    rf"|\d\d?(?:st|nd|rd|th)\b|{_NUMERAL}{{1,3}}[月日号])"
    r"|(?P<code>\d{5,}|\d{3,}(?:-\d{3,})+)"
    r"|(?P<number>[$€£¥]?\d+(?:[.,]\d+)*|\b(?:two|three|four|five|six|seven|eight|nine|ten)\b"
    r"|[一二两三四五六七八九十百千万]{2,}|[二两三四五六七八九十]))"
)
_NAME = re.compile(
    r"[A-Z](?:(?<=[^.!?\s] .)|(?<=[DM]r\. .)|(?<=[\u4e00-\u9fff].))[^\W\d_\u3000-\uffff]+"
)
_LATIN = re.compile("[a-z]")
_HAN = re.compile("[\u4e00-\u9fff]")

# A passage with no more terms than this leans on an earlier one for its subject.
_FEW_TERMS = {SOFT: 1.5, FIRM: 4}
_SIGNATURE_BITS = 1020
WEAK_BEARING = 0.5
"""The bearing of a passage that has only its kind of value in common with the earlier one."""


class _Signature(NamedTuple):
    """A set hashed to bits, which tells quickly how much it can share with another at most."""

    bits: int
    collisions: int

    @staticmethod
    def of(items: Set[object]) -> "_Signature":
        bits = sum({1 << hash(item) % _SIGNATURE_BITS for item in items})
        return _Signature(bits, len(items) - bits.bit_count())


@dataclass(frozen=True)
class Claim:
    """The features of a passage by which it is compared with another."""

    lowered: str
    change: int
    """FIRM, SOFT or 0, as from `change_in`."""
    terms: frozenset[str]
    """What it is about: its terms without values and markers."""
    size: float
    """Its length in words, of which Chinese has about one for two pairs of characters."""
    characters: frozenset[str]
    """The characters of its Chinese terms, since a one-character word hides among the pairs."""
    values: frozenset[tuple[str, str]]
    """Each number, day, time, address and name, as (kind, text)."""
    kinds: frozenset[str]
    names: frozenset[str]
    """Its names as terms, since a name in lower case or opening a sentence is taken for one."""
    word_signature: _Signature
    """Of its terms, names and values."""
    character_signature: _Signature

    @cached_property
    def stance(self) -> tuple[bool, frozenset[str]]:
        """Whether it denies, and whom else it speaks of."""
        return bool(_DENIAL.search(self.lowered)), frozenset(_OTHERS.findall(self.lowered))

    @cached_property
    def adds(self) -> bool:
        """Whether it has a word such as "also", and so adds a fact rather than replacing one."""
        return bool(_ADDITION.search(self.lowered))


def revises(text: str) -> bool:
    """Tell whether `text` reads as changing something said before."""
    lowered = _ends(text).lower()
    change = _change(lowered)
    return change == FIRM or (change == SOFT and (len(text) < _SHORT or _has_value(lowered)))


def change_in(text: str) -> int:
    """Return FIRM if `text` states a correction or change, SOFT if it hints at one, else 0."""
    return _change(_ends(text).lower())


def bearing(later: str, earlier: str) -> float:
    """Score `later` as a correction of `earlier`: 0 for no fit, 1 or more for a good one."""
    return bearing_of(claim_of(later), claim_of(earlier))


def claim_of(text: str) -> Claim:
    """Extract a passage's claim, for comparing one passage with many."""
    return _claim(_ends(text))


def bearing_of(new: Claim, old: Claim) -> float:
    """Return the `bearing` of one claim on another."""
    shared = len(new.terms & old.terms)
    if new.names or old.names:
        shared += len(new.terms & old.names) + len(new.names & old.terms)
    same_kind = not new.kinds.isdisjoint(old.kinds)
    if not new.change:
        return float(_restates(new, old, shared, same_kind))
    # A small number recurs by chance.
    quoted = sum(len(value) > 1 for _, value in new.values & old.values) if same_kind else 0
    characters = len(new.characters & old.characters)
    evidence = shared + quoted + characters / 4
    alike = 4 * characters >= min(len(new.characters), len(old.characters))
    if new.change == FIRM:
        related = shared or quoted or (characters and alike)
    elif shared or quoted:
        related = same_kind or 3 * evidence >= min(new.size, old.size)
    else:
        related = characters > 1 and alike
    if related:
        return max(evidence, 1) + same_kind / 2
    if not new.terms and "number" in new.kinds | old.kinds:
        # A bare number can stand for a day, a time or a code.
        same_kind = bool(new.kinds - {"name"} and old.kinds - {"name"})
    # Sums of money are rare enough in talk for their kind to say more.
    few = _FEW_TERMS[FIRM if _is_money(new) and _is_money(old) else new.change]
    return WEAK_BEARING if same_kind and new.size <= few else 0.0


def best_bearings(new: Claim, olds: Sequence[Claim], count: int) -> list[tuple[float, int]]:
    """Return the greatest bearings above 0, each with its place in `olds`; of equals, the later.

    Claims are weighed in the order of their limits, until none that is left could be among those.
    """
    if not new.change:
        return list(islice(_restated(new, olds), count))
    best: list[tuple[float, int]] = []
    for limit, place in sorted(_bearing_limits(new, olds), reverse=True):
        if len(best) == count and best[-1] > (limit, place):
            break
        fit = bearing_of(new, olds[place])
        if fit and (len(best) < count or (fit, place) > best[-1]):
            best = sorted([*best, (fit, place)], reverse=True)[:count]
    return best


def replaces(later: str, earlier: str) -> bool:
    """Tell whether `later` repeats `earlier`, or says it all again with one value changed."""
    new, old = claim_of(later), claim_of(earlier)
    if not old.terms or new.terms != old.terms or new.stance != old.stance:
        return False
    if new.values == old.values:
        return _letters(later) == _letters(earlier)
    gone = [kind for kind, _ in old.values - new.values]
    if not new.change or new.adds or new.kinds != old.kinds or len(gone) != 1:
        return False
    # Of two values one may say which thing is meant, as in "Tom's class is at 9".
    if gone == ["name"]:
        return len(old.values) == 1 and new.change == FIRM
    return len(old.values) == 1 or new.change == FIRM


def _restated(new: Claim, olds: Sequence[Claim]) -> Iterator[tuple[float, int]]:
    """Yield the bearings of a claim that marks no change, the latest first. They are all equal."""
    words = new.word_signature.bits
    for place in () if new.adds else reversed(range(len(olds))):
        if words & olds[place].word_signature.bits and (fit := bearing_of(new, olds[place])):
            yield fit, place


def _bearing_limits(new: Claim, olds: Sequence[Claim]) -> list[tuple[float, int]]:
    """Return a number that `bearing_of` cannot exceed, and the place, for each that may fit."""
    words, more_words = new.word_signature
    characters, more_characters = new.character_signature
    # A word that is a name counts once more for each side on which it is.
    more = more_words + more_characters / 4 + len(new.names)
    kinds, is_terse = new.kinds, new.size <= _FEW_TERMS[FIRM]
    limits: list[tuple[float, int]] = []
    for place, old in enumerate(olds):
        shared: float = (words & old.word_signature.bits).bit_count()
        if characters:
            shared += (characters & old.character_signature.bits).bit_count() / 4
        if shared:
            evidence = shared + more + len(old.names)
            limit = evidence if evidence > 1 else 1
            limits.append((limit if kinds.isdisjoint(old.kinds) else limit + 0.5, place))
        elif is_terse and kinds and old.kinds:
            limits.append((WEAK_BEARING, place))
    return limits


def _restates(new: Claim, old: Claim, shared: int, same_kind: bool) -> bool:
    """Tell whether the same thing is given another value, with no word of a change."""
    if not (shared or same_kind) or new.adds:
        return False
    if same_kind and new.values != old.values:
        quoted = any(len(value) > 2 for _, value in new.values & old.values)
        return quoted or (shared > 0 and 4 * shared >= min(len(new.terms), len(old.terms)))
    is_alike = shared > 0 and 2 * shared >= max(len(new.terms), len(old.terms))
    return is_alike and (new.terms != old.terms or new.stance != old.stance)


def _is_money(claim: Claim) -> bool:
    return any(value[0] in "$€£¥" for _, value in claim.values)


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _END else f"{text[:_END]}\n{text[-_END:]}"


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, _ends(text).lower()))


def _has_value(lowered: str) -> bool:
    return bool(_VALUE.search(lowered))


def _markers(lowered: str) -> list[tuple[int, re.Pattern[str]]]:
    """List the patterns for the scripts that a text has, each after its change, firm ones first."""
    has_latin, has_han = _LATIN.search(lowered), not lowered.isascii()
    return [
        (change, marker)
        for change, marker, applies in (
            (FIRM, _FIRM_MARKER, has_latin),
            (FIRM, _FIRM_HAN_MARKER, has_han),
            (SOFT, _SOFT_MARKER, has_latin),
            (SOFT, _SOFT_HAN_MARKER, has_han),
        )
        if applies
    ]


@text_cache(maxsize=2048)
def _change(lowered: str) -> int:
    found = (change for change, marker in _markers(lowered) if marker.search(lowered))
    return next(found, _NO_CHANGE)


@text_cache(maxsize=2048)
def _claim(text: str) -> Claim:
    lowered, values = text.lower(), set[tuple[str, str]]()

    def take_value(found: re.Match[str]) -> str:
        values.add((found.lastgroup or "", found[0]))
        return " "

    rest = _VALUE.sub(take_value, lowered)
    if names := _NAME.findall(text) if text != lowered else []:
        rest = _VALUE.sub(" ", _NAME.sub(" ", text).lower())
        names = [name for name in map(str.lower, names) if not _has_value(name)]
        values |= {("name", name) for name in names}
    if change := _change(lowered):
        for _, marker in _markers(lowered):
            rest = marker.sub(" ", rest)
    terms = set[str]().union(*phrases(_OFF_TOPIC.sub(" ", rest)))
    characters = frozenset(() if text.isascii() else _HAN.findall("".join(terms)))
    size = len(terms) / (2 if characters else 1)
    terms |= {state for verb, state in _STATES if verb.search(lowered)}
    name_terms = frozenset[str]().union(*phrases(" ".join(names)) if names else ())
    return Claim(
        lowered,
        change,
        frozenset(terms),
        size,
        characters,
        frozenset(values),
        frozenset(kind for kind, _ in values),
        name_terms,
        _Signature.of(terms | name_terms | values),
        _Signature.of(characters),
    )
