"""Parse a question into the topic and owner that it asks about, and find whom a text mentions.

An owner is whose fact it is: the user's, a relative's, a pet's, or something else's.
"""

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from memory_core.text.reader.normalisation import normalised
from memory_core.text.reader.topics import (
    Topic,
    any_of,
    entries,
    kinds,
    pattern,
    topics,
    vocabulary,
    word_table,
)
from memory_core.text.words import phrases

_KANA = re.compile("[\u3040-\u30ff]")
# "Tell me where I said I live" asks no more than "where I live".
_PADDING = (
    r"(did|have) i (say|said|tell you|told you|mention(ed)?)( that)? (?=(i|my|we|our)\b)"
    r"|(is it|was it) (that )?(?=i )|(tell|remind) me (?=wh|how|my)|告诉我(?=[我你])"
    r"|(刚才|之前|前面)?([跟和]你|告诉过?你)?(说|提)过?(?=我)"
)
_JOINER = "[,、]|(?<!brothers )and|(?<!我)和|还有|以及"
# The "my plumber" of "where does my plumber live?", which a topic's pattern passes over.
_SUBJECT = "(do|does|did|was) <<(my |our |the )?({modifier} )*{word}>>(?= )"
# In a question whose known parts are blanked with "|", the "boat" of "what is my boat ||||||?".
_POSSESSED = r"(my|our|the) ({modifier} )*<<{word}>>|我们?(的<<[^|,]+>>|<<[^|,]+>>的)\|"

Owner = tuple[str, ...]
"""The way from the user to someone: ("sibling.sister", "pet.dog") is "my sister's dog"."""

ME: Owner = ()
ASSISTANT: Owner = ("assistant",)
STRANGER: Owner = ("stranger",)

# In "allergic to cats", "I am a mum" and "热狗" the word stands for nobody in particular.
_NOBODY = (
    r"((allergic to|around|likes?|loves?|hates?|scared of|afraid of"
    r"|((?<=i )am|as) an?( \w+)?(?! \w+ of)|hot|oh|at home) "
    r"|(?<![一有])对|喜欢|讨厌|怕|[属热熊天]|全职|像){owner}s?(?!'s)"
    r"|(eldest|youngest) of|{owner}s? (allerg(y|ies)|person|lover|food|hair)"
    r"|[猫狗]([毛粮]|过敏)|(?<=\w)[比小大陪]我"
)
_ME = (
    r"(i|me) and my {owner}(?! {Name})|我[和跟与]我?{owner}(?!{mandarin_name})"
    r"|i|we|me|us|my|our|myself|(the )?user|我们?|(?<![日你他她])本人|用户"
    # In "I have a dog and live in Oslo", the form of the verb says who does.
    r"|((?<=and |but )|(?<=, ))(?=(live|work|love|like|hate|have|am)\b)"
)
_YOU = (
    r"your|(you are|are you)(?! (talking|speaking|chatting|able|sure))"
    r"|(?<![给诉发])你的|你(?=[叫是住今多几喜])(?!是[否不]|叫我)"
)
_PRONOUN = "he|she|him|his|her|they|them|their|it(?= is (called|named))|(?<!其)[他她它]们?"
_MENTION = f"{_NOBODY}|<<{{owner}}>>s?|<<{_ME}>>|<<{_YOU}>>|<<{_PRONOUN}>>"
_POSSESSES = r"('?s|'?s? {have}{words}|的|家的?|家?[有养生].{0,5})( {modifier})* ?"


@dataclass(frozen=True)
class Query:
    """The fact that a question asks for."""

    topic: Topic
    owner: Owner | None
    """None if the question does not say whose."""
    details: frozenset[str]
    """Terms that the answer must hold: "car" in "how old is my car?"."""
    other_terms: frozenset[str]
    """The question's terms beyond those of its topic, which an answer had better hold."""
    kind: re.Pattern[str] | None
    """What the answer must mention: any colour, for "what colour do I like?"."""


class Mention(NamedTuple):
    """Where a text speaks of someone."""

    start: int
    end: int
    owner: Owner


def queries(question: str) -> list[Query]:
    """Return each fact that a question asks for: two for "what's my name and age?"."""
    text = pattern(_PADDING).sub("", normalised(question))
    if _KANA.search(text):  # Japanese shares characters with Chinese, but not their use.
        return []
    found: list[Query] = []
    for part in pattern(_JOINER).split(text):
        if query := _query(part.strip()):
            inherits = found and query.owner is None
            found.append(replace(query, owner=found[-1].owner) if inherits else query)
    whole = _query(text.replace(", ", " ").replace(",", ""))
    return found if len(found) > 1 or whole is None else [whole]


def mentions(text: str, earlier: Owner = STRANGER) -> list[Mention]:
    """Find everyone that a normalised text mentions. "He" is `earlier` until it names another."""
    found: list[Mention] = []
    for match in pattern(_MENTION).finditer(text):
        word, me, you, pronoun = match.groups()
        if word:
            kind = _owner_kinds().get(word.lower(), "stranger")
            earlier = (*_possessor(found[-1], match, kind), kind) if found else (kind,)
        if word or pronoun:
            found.append(Mention(*match.span(), earlier))
        elif you or me is not None:
            found.append(Mention(*match.span(), ASSISTANT if you else ME))
    return found


def is_same_owner(one: Owner, other: Owner) -> bool:
    """Tell whether two owners may be one, as "my pet" and "my dog" may."""
    return len(one) == len(other) and all(
        f"{a}.".startswith(f"{b}.") or f"{b}.".startswith(f"{a}.")
        for a, b in zip(one, other, strict=True)
    )


def _query(text: str) -> Query | None:
    for topic in topics():
        for regex in topic.question_patterns:
            if match := regex.search(text):
                return _query_on(topic, match)
    for topic in topics():
        match = pattern(any_of(topic.keywords)).search(text) if topic.keywords else None
        if (
            match
            and (query := _query_on(topic, match))
            and query.owner is not None
            and not query.other_terms
        ):
            return query
    return None


def _query_on(topic: Topic, match: re.Match[str]) -> Query | None:
    text = match.string
    mentioned = mentions(text)
    owner = _asked_owner(text, mentioned)
    if topic.name == "household" and not owner:
        owner = ("pet",)  # As in "what animals do I keep?"
    rest = _unexplained(topic, match, mentioned)
    kind = next((told for asks, told in kinds(topic.kinds) if asks.search(text)), None)
    other_terms = _terms(rest)
    details = _terms(match[match.lastindex]) if match.lastindex else frozenset()
    if not topic.personal:
        other_terms |= _terms(" ".join(set(re.findall("[a-z]+", match[0])) - vocabulary()))
        details |= _terms(" ".join(pattern("(?<=to |in )(?!{event}){Name}").findall(text)))
    elif owner is None:
        unknown = " ".join(re.findall(r"\w+", pattern("{chatter}|{kind}").sub(" ", rest)))
        if unknown and not pattern("{Name}").fullmatch(unknown):
            return None  # As in "the name of the longest river", or in another language.
        details |= other_terms
    elif not kind and (thing := pattern(_POSSESSED).search(rest)):
        details |= _terms("".join(thing.groups("")))
    return Query(topic, owner, details, other_terms, kind)


def _unexplained(topic: Topic, match: re.Match[str], mentioned: list[Mention]) -> str:
    """Return a question with "|" in place of the words that its topic and its owners explain."""
    text = match.string
    matches = [match, *(x for regex in topic.question_patterns for x in regex.finditer(text))]
    known = {at for found in matches for at in range(*found.span())}
    if subject := pattern(_SUBJECT).search(text, *match.span()):
        known -= set(range(*subject.span(1)))
    known |= {at for each in mentioned if each.owner for at in range(each.start, each.end)}
    return "".join("|" if at in known else character for at, character in enumerate(text))


def _asked_owner(text: str, mentioned: list[Mention]) -> Owner | None:
    owners = [each.owner for each in mentioned]
    if others := [owner for owner in owners if owner not in (ME, ASSISTANT)]:
        return others[-1]
    if ASSISTANT in owners and not pattern("my|i|我的").search(text):
        return ASSISTANT
    return ME if owners else None


def _terms(text: str) -> frozenset[str]:
    meaningful = pattern("{kind}|{chatter}").sub(" ", text)
    return frozenset(term for phrase in phrases(meaningful) for term in phrase)


def _possessor(last: Mention, match: re.Match[str], kind: str) -> Owner:
    """Return whose relative or pet has been matched: the last one mentioned's, or the user's."""
    before, between = match.string[last.start : last.end], match.string[last.end : match.start()]
    if last.owner and last.owner[-1].startswith("pet"):
        # "A beagle puppy" is one pet, and not the pet of a pet.
        return ME if between.strip() else last.owner[:-1]
    if between.strip():
        return last.owner if pattern(_POSSESSES).fullmatch(between) else ME
    # As in "her son", "my sisters son" and "我姐猫", but not "my baby son".
    is_possessive = pattern(f"{_PRONOUN}|your|.*s").fullmatch(before) or kind.startswith("pet")
    return last.owner if is_possessive else ME


@cache
def _owner_kinds() -> dict[str, str]:
    return {word: kind for kind, words in word_table("owners").items() for word in entries(words)}
