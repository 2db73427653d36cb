"""Answer a question on one of the topics with the newest statement of that very fact."""

import re
from collections.abc import Callable

from memory_core.text.reader.normalisation import normalised
from memory_core.text.reader.queries import (
    ASSISTANT,
    ME,
    STRANGER,
    Mention,
    Owner,
    Query,
    is_same_owner,
    mentions,
    queries,
)
from memory_core.text.reader.statements import Statement
from memory_core.text.reader.topics import Topic, any_of, pattern, topics
from memory_core.text.words import all_terms

_LONGEST_FRAGMENT = 80
_NAME_REACH = 50
_CLAUSE_BREAK = r"[,;!?。]|\.(?= )|but|and(?= (i|my|we|he|she)\b)|但是?|不过|可是"
_NEW_SUBJECT = r"(?<!if )(?<!wish )i|my|and|(?<!如果)我"
# What may stand between "my" and a noun without making it another thing's.
_STILL_MINE = r"( ?({chatter}|favourite|\W))* ?"
# The opening of a clause about someone or something that has no entry among the owners.
_OTHER_SUBJECT = (
    r"({greeting}\W*)*(?!{greeting})((the|this|that|an?) (?!names?|best|number){word}"
    r"|(?!{chatter}){word}('s| is| was| has)|{Name}"
    r"|[这那](?![两几些一]?[年天阵])[^,]|客服|商家|对方|店|[小老阿](?![家时])\w|{surname}((?!天){given_name}|先生|女士|[老总哥姐]))"
)
_OPENS_WITH_OWNER = (
    r"({greeting}\W*)*((my|our) ({modifier} )*|我的?)?{owner}(?! and (i|me)|[和跟]我)"
)
_EVASION = (
    r"^({greeting}\W*)*$|rather not|not (tell|say|sure|know)|secret|none of|no idea|why|later|help"
    r"|i (need|want)|(the|this) \w+ (is|was)|不想|不告诉|保密|不知道|秘密"
)
_OWN_SUBJECT = "(?<!sorry )i(?! mean)|we|my(?! bad| mistake)|我(?![说打写记搞]错)"
# A correction resembles what it corrects in one of these ways.
_SHAPES = ("{time}", "{number}", "{Name}", "{colour}", "{food}", "{job}", "[是叫]")
_OTHER_PERSON = {
    "and you are": "who am i",
    "are you": "am i",
    "were you": "was i",
    "you": "i",
    "your": "my",
    "i": "you",
    "你": "我",
    "我": "你",
}


def best_answer(query: Query, said: list[Statement]) -> Statement | None:
    """Return the statement that tells the fact, or the one that has since corrected it."""
    matching = _matching_positions(query, said)
    if not matching:
        return None
    best = max(
        matching,
        key=lambda at: (not said[at].is_question, len(query.other_terms & said[at].terms), at),
    )
    for at in range(best + 1, len(said)):
        if _corrects(said[at], said[best], query, is_next=at == best + 1):
            best = at
    return said[best]


def is_about_someone_else(query: Query, statement: Statement) -> bool:
    """Tell whether a statement opens with someone whom the question is not about."""
    if query.owner is None or not pattern(_OPENS_WITH_OWNER).match(statement.normal):
        return False
    first = next((each.owner for each in mentions(statement.normal) if each.owner), ME)
    if not query.topic.personal and "".join(first).startswith(("pet", "professional")):
        return False  # "My dog's appointment" and "my dentist's" are mine too.
    return not is_same_owner(first, query.owner)


def _matching_positions(query: Query, said: list[Statement]) -> list[int]:
    """Return the positions of the statements that tell the fact, or else hint at or suggest it."""
    candidates = [
        at
        for at, each in enumerate(said)
        if (not query.details or query.details <= each.terms)
        and _may_tell(query.topic, each, said[-1])
    ]
    regexes, hints = query.topic.statement_patterns, query.topic.hint_patterns
    from_strong_to_weak: tuple[Callable[[int], bool], ...] = (
        lambda at: _tells(query, regexes, said, at) or _is_bare_answer(query, said[at]),
        lambda at: _tells(query, hints, said, at) and not _tells_another(said[at], query.topic),
        lambda at: _suggests(query, said[at]),
    )
    return next(filter(None, (list(filter(test, candidates)) for test in from_strong_to_weak)), [])


def _suggests(query: Query, statement: Statement) -> bool:
    """Tell whether a statement in no known wording has the topic's words, and the right owner."""
    text = statement.normal
    if (
        statement.is_question
        or statement.speaker != "user"
        or not query.topic.is_suggested_by(text)
    ):
        return False
    if query.kind and not query.kind.search(text):
        return False
    if not query.topic.denials and pattern("{unreal}").search(text):
        return False
    owners = [each.owner for each in mentions(text) if each.owner != ASSISTANT]
    if query.owner:
        return any(is_same_owner(owner, query.owner) for owner in owners)
    if owners:
        is_mine = set(owners) == {ME}
    else:
        is_mine = not (query.topic.personal and pattern(_OTHER_SUBJECT).match(text))
    return is_mine and not _tells_another(statement, query.topic)


def _may_tell(topic: Topic, statement: Statement, newest: Statement) -> bool:
    """Rule out questions, but for an earlier one such as "where is order 48213?"."""
    if not statement.is_question:
        return True
    if not topic.in_questions or statement.position == newest.position:
        return False
    mentions_it = any(regex.search(statement.normal) for regex in topic.statement_patterns)
    return mentions_it and (
        not topic.personal or all(each.topic != topic for each in queries(statement.text))
    )


def _tells(query: Query, regexes: list[re.Pattern[str]], said: list[Statement], at: int) -> bool:
    """Tell whether a pattern matches a statement, as a fact, of the right kind and owner."""
    text = said[at].normal
    for match in (match for regex in regexes for match in regex.finditer(text)):
        breaks = [found.span() for found in pattern(_CLAUSE_BREAK).finditer(text)]
        start = max((end for _, end in breaks if end <= match.start()), default=0)
        end = min((begin for begin, _ in breaks if begin >= match.end()), default=len(text))
        if query.kind and not query.kind.search(text[start:end] if query.topic.personal else text):
            continue
        if not query.topic.personal:
            return _concerns(query, said[at])
        lead_in = pattern(_NEW_SUBJECT).split(text[start : match.start()])[-1]
        if not query.topic.denials and pattern("{unreal}").search(lead_in):
            continue
        owner = _owner(query.topic, match, start, mentions(text, _antecedent(said, at)))
        subject = text[start : match.start()].strip().removesuffix("'s")
        if _is_asked_about(query, owner) or (
            owner == STRANGER and _is_known_as(query.owner, subject, said[:at])
        ):
            return True
    return False


def _concerns(query: Query, statement: Statement) -> bool:
    """Tell whether an event or a number may be that of the one asked about."""
    if query.owner and not query.owner[0].startswith("professional"):
        return any(is_same_owner(each.owner, query.owner) for each in mentions(statement.normal))
    return not is_about_someone_else(query, statement)


def _is_asked_about(query: Query, owner: Owner) -> bool:
    if query.owner == STRANGER:  # As in "what is her name?"
        return owner != ME
    if query.details and (query.owner is None or (query.owner, owner) == (ME, STRANGER)):
        return True  # As in "how old is Rex?" and "how old is my car?"
    return is_same_owner(owner, query.owner or ME)


def _is_known_as(owner: Owner | None, subject: str, earlier: list[Statement]) -> bool:
    """Tell whether "Rex", as the subject of a clause, was lately given as the dog's name."""
    if not owner or not pattern(r"{Name}|[\u4e00-\u9fff]{2,3}").match(subject):
        return False
    name = subject.split()[0] if subject.isascii() else subject[:2]
    return any(
        is_same_owner(before[-1].owner, owner)
        for each in earlier[-_NAME_REACH:]
        if name in each.normal and (before := mentions(each.normal.partition(name)[0]))
    )


def _antecedent(said: list[Statement], at: int) -> Owner:
    """Return whom "he" or "she" would mean at the start of a statement."""
    before = [each.normal for each in said[max(0, at - 3) : at]]
    text = ". ".join([*before, _in_first_person(said[at].reply_to)])
    others = [each.owner for each in mentions(text) if each.owner not in (ME, ASSISTANT)]
    return others[-1] if others else STRANGER


def _owner(
    topic: Topic, match: re.Match[str], clause_start: int, mentioned: list[Mention]
) -> Owner:
    """Return whose fact a pattern has matched: as a rule, that of the last one mentioned."""
    text, at = match.string, match.start()
    if match.lastindex:
        start, end = match.span(match.lastindex)
        if marked := [each for each in mentioned if each.start < end and each.end > start]:
            return marked[-1].owner
        if pattern("(?!{chatter})[a-z]+|{owner}").search(text, start, end):
            return STRANGER
    if possessive := pattern("(my |our |我的?)(?={owner})").match(text, at):
        at = possessive.end()
    before = [each for each in mentioned if each.start <= at]
    if before and before[-1].end > clause_start:
        return (
            STRANGER if _has_nearer_subject(match, clause_start, before[-1]) else before[-1].owner
        )
    # A clause without a subject goes on about the last one.
    inherited = before[-1].owner if before else ME
    lead_in = text[clause_start:at].strip()
    # In "autumn is the best" the subject is the answer, and not its owner.
    is_opinion = topic.kinds and pattern("is|are").match(match[0])
    if not lead_in or is_opinion or inherited != ME:
        return inherited
    if lead_in.endswith("的"):
        return STRANGER
    if topic.any_subject or topic.kinds:
        return STRANGER if pattern(_OTHER_SUBJECT).match(text[clause_start:].strip()) else ME
    return STRANGER if pattern(r"{lead_in}|\W").sub("", lead_in) else ME


def _has_nearer_subject(match: re.Match[str], clause_start: int, last: Mention) -> bool:
    """Tell whether the fact is a thing's, as in "my car is 12" and "the paint I got is called"."""
    text = match.string
    word, between = text[last.start : last.end], text[last.end : match.start()]
    if pattern(_STILL_MINE).fullmatch(between.removeprefix("'s")):
        return False
    if between.startswith(("的", "'s")) or between.endswith("的"):
        return True
    if "的" in between or between.startswith("家") or word == "我们":
        return match[0].startswith(("叫", "姓", "是"))
    if "'s" in between and word == "my":
        return True
    needs_subject = pattern("is|was|are|has|called|named").match(match[0])
    if word in ("my", "our"):
        # In "I share my flat in Leeds" the fact is still the speaker's.
        return bool(needs_subject) or not pattern("i|we").search(text, clause_start, last.start)
    return bool(needs_subject) and last.owner == ME


def _is_bare_answer(query: Query, statement: Statement) -> bool:
    """Tell whether a statement such as "Maria" answers the assistant's question on this fact."""
    reply = statement.normal
    if not statement.reply_to or len(reply) > _LONGEST_FRAGMENT:
        return False
    if pattern(_EVASION).search(reply) or not pattern(query.topic.bare).search(reply):
        return False
    if pattern(_OWN_SUBJECT).search(reply) and _tells_another(statement, query.topic):
        return False
    return any(
        (asked.topic, asked.kind) == (query.topic, query.kind)
        and asked.details == query.details
        and is_same_owner(asked.owner or ME, query.owner or ME)
        for asked in queries(_in_first_person(statement.reply_to))
    )


def _in_first_person(question: str) -> str:
    """Turn the assistant's "what is your name?" into the user's "what is my name?"."""
    persons = pattern("|".join(_OTHER_PERSON))
    return persons.sub(lambda found: _OTHER_PERSON[found[0].lower()], normalised(question))


def _corrects(later: Statement, fact: Statement, query: Query, is_next: bool) -> bool:
    """Tell whether a statement such as "sorry, I meant 35" replaces a fact without naming it."""
    if later.is_question or later.speaker != fact.speaker or len(later.text) > _LONGEST_FRAGMENT:
        return False
    if not pattern("{correction}").search(f"{later.text} {later.normal}"):
        return False
    if _changes_the_subject(later, query):
        return False
    if denied := pattern("(not (an? |the |on |in |at )?|不是)<<[^ ,.。是]+>>").search(later.normal):
        return all_terms(denied[1]) <= all_terms(_clauses_on_topic(fact, query.topic))
    shapes = [pattern(shape) for shape in _SHAPES]
    if not is_next or not any(
        each.search(later.normal) and each.search(fact.normal) for each in shapes
    ):
        return False
    event = pattern("{event}").search(later.normal)
    if event:
        return event[0] in fact.normal
    return not (pattern(_OWN_SUBJECT).search(later.normal) and _tells_another(later, None))


def _changes_the_subject(correction: Statement, query: Query) -> bool:
    """Tell whether a correction is about someone or something other than what is asked."""
    text = correction.normal
    if pattern(_OWN_SUBJECT).search(text) and _tells_another(correction, query.topic):
        return True
    if not query.topic.personal:
        return False
    if pattern("{appointment}").search(text):
        return True
    others = [each.owner for each in mentions(text) if each.owner not in (ME, STRANGER)]
    if others:
        return not any(is_same_owner(other, query.owner or ME) for other in others)
    subject = pattern("(the|my|our) <<{word}>> (is|was)").search(text)
    return subject is not None and not pattern(any_of(query.topic.nouns)).search(subject[1])


def _clauses_on_topic(fact: Statement, topic: Topic) -> str:
    """Return the clauses of a statement that tell the topic, or all of it if no single one does."""
    clauses = pattern(_CLAUSE_BREAK).split(fact.normal) if topic.personal else []
    matching = [
        each for each in clauses if any(regex.search(each) for regex in topic.statement_patterns)
    ]
    return " ".join(matching) or fact.normal


def _tells_another(statement: Statement, topic: Topic | None) -> bool:
    """Tell whether a statement tells a fact on any topic but this one."""
    # A topic that any date or number tells would claim too much.
    others = (each for each in topics() if each != topic and each.tells not in ("{time}", "{code}"))
    return any(
        regex.search(statement.normal) for each in others for regex in each.statement_patterns
    )
