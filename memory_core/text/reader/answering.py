"""Find the statements that answer a question: by its topic, or else by word overlap."""

import math
import re
from collections.abc import Iterator

from memory_core.text.reader.normalisation import normalised
from memory_core.text.reader.queries import ME, Query, mentions, queries
from memory_core.text.reader.statements import Statement
from memory_core.text.reader.topic_matching import best_answer, is_about_someone_else
from memory_core.text.reader.topics import pattern
from memory_core.text.words import all_terms, is_chinese, phrases

# In "what city" and "什么名字" the noun names the kind of answer, so the answer may well lack it.
_KIND_OF_ANSWER = re.compile(r"\b(?:what|which|how)\s+(\w+)|(?:什么|哪.|几)(\w+)", re.IGNORECASE)
_POSSESSION = re.compile(r"(\w{1,30}?)(?:['’]s\s+|的)(\w+)")
_QUESTION_WORDS = re.compile(
    r"\b(?:what|which|who|whom|whose|when|where|why|how)\b|什么|谁|哪里|哪儿|多少|吗|呢",
    re.IGNORECASE,
)


def answers_to(question: str, said: list[Statement]) -> Iterator[Statement | None]:
    """Yield the answer, or None, for each fact that a question asks for."""
    told = [each for each in said if not each.is_question]
    asked = queries(question)
    if not asked:
        yield _best_overlap(question, told) or _with_all_characters(question, told)
    for query in asked:
        yield best_answer(query, said) or _best_overlap(
            question, [each for each in told if _may_answer_by_overlap(query, each)]
        )


def _may_answer_by_overlap(query: Query, statement: Statement) -> bool:
    """Tell whether shared words are evidence enough, for a question on one of the topics.

    They would take "a dog named Rex" for the user's name. So they count only in text that is not
    the user's, such as a tool's JSON, or where the question has words beyond its topic's.
    """
    if statement.speaker == "tool":
        return True
    if statement.speaker != "user":
        owners = (each.owner for each in mentions(statement.normal))
        return query.owner != ME or not query.topic.personal or not any(owners)
    beyond = query.details | query.other_terms
    if not beyond or beyond.isdisjoint(statement.terms):
        return False
    if beyond.isdisjoint(all_terms(pattern("{time}").sub(" ", statement.normal))):
        return False  # To share "next week" is to share nothing.
    return query.details <= statement.terms and not is_about_someone_else(query, statement)


def _best_overlap(question: str, said: list[Statement]) -> Statement | None:
    """Return the statement with the most of the question's rarer terms; of equals, the newest."""
    terms = [
        each.terms | all_terms(each.reply_to) if len(each.text) < 40 else each.terms
        for each in said
    ]
    asked = phrases(question)
    wanted = {term for phrase in asked for term in phrase}
    kind = " ".join("".join(found) for found in _KIND_OF_ANSWER.findall(question))
    needed = wanted - all_terms(kind) or wanted
    only_fillers = not wanted
    if only_fillers:  # As in "Who am I?"
        wanted = needed = all_terms(_QUESTION_WORDS.sub(" ", question))
    weight = {
        term: math.log(2 + len(terms) / (1 + sum(term in held for held in terms)))
        for term in wanted
    }

    def answers(index: int) -> bool:
        held = terms[index]
        share = max(len(part & held) / len(part) for part in (needed, wanted))
        if only_fillers:
            return share == 1 and len(wanted) > 1
        return share > 0.5 or (share == 0.5 and not _is_about_another(asked, said[index].text))

    ranked = [
        (
            round(sum(weight[term] for term in wanted & held), 9),
            not _is_someone_elses(wanted, said[index].text),
            index,
        )
        for index, held in enumerate(terms)
        if wanted & held and answers(index)
    ]
    return said[max(ranked)[-1]] if ranked else None


def _with_all_characters(question: str, said: list[Statement]) -> Statement | None:
    """Return the newest statement with every character of weight in a Chinese question.

    Chinese words are freely shortened and turned round: "O型血" answers a question on "血型".
    """
    if not is_chinese(question):
        return None
    normal = normalised(question)
    wanted = set(re.findall(r"\w", pattern("{chatter}").sub("", normal)))
    owners = {ME, *(each.owner for each in mentions(normal))}
    for statement in reversed(said if wanted else []):
        if wanted <= statement.terms and all(x.owner in owners for x in mentions(statement.normal)):
            return statement
    return None


def _is_someone_elses(wanted: set[str], statement: str) -> bool:
    """Tell whether the fact is another's: "my cat's name", when asked for "my name"."""
    return any(
        phrases(owner) and wanted.isdisjoint(all_terms(owner)) and wanted & all_terms(owned)
        for owner, owned in _POSSESSION.findall(statement)
    )


def _is_about_another(asked: list[list[str]], statement: str) -> bool:
    """Tell whether it is about another thing: "my phone number", asked for "my order number"."""
    for said in phrases(statement):
        for phrase in asked:
            shares_part = set(said) & set(phrase) and not set(phrase) <= set(said)
            if shares_part and not set(said) <= set(phrase):
                return True
    return False
