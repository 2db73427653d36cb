"""Works out which fact a question asks for, and whose."""

import re
from dataclasses import dataclass, replace

from memory_core.text.reader.owners import ASSISTANT, ME, Mention, Owner, mentions
from memory_core.text.reader.spelling import normalised
from memory_core.text.reader.topics import Topic, any_of, kinds, pattern, topics, vocabulary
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


def _query(text: str) -> Query | None:
    for topic in topics():
        for way in topic.ways_to_ask:
            if match := way.search(text):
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
    matches = [match, *(found for way in topic.ways_to_ask for found in way.finditer(text))]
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
