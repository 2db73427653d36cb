"""The stand-in for a model: it knows exactly what its prompt says, and nothing else."""

import math
import re
from collections.abc import Iterator
from typing import Any

from memory_core.blocks import parts_of
from memory_core.messages import text_of
from memory_core.models.words import all_terms, is_chinese, phrases, sentences

_LONGEST_QUOTE = 300

_WH = "what|which|who|whom|whose|when|where|why|how"
_AUXILIARY = "is|are|was|were|am|do|does|did|can|could|should|will|would|have|has"
_QUESTION = re.compile(
    r"[?？؟][\s\"'”’)）!！]*$"
    r"|^(?:please |and |so )?(?:(?:tell|remind) me\b"
    # Without a question mark, a question must open like one and not close like a statement.
    rf"|(?:(?:do|did|can|could) (?:you|i)|(?:{_WH})(?:['’]?s|(?: (?!i |we )\w+)? (?:{_AUXILIARY})))"
    r"\b(?!.*\b(?:is|was)\b).*[^.!]$)"
    r"|[吗嗎][。！]?$|(?:什么|多少|哪里|哪儿|是谁)\w{0,4}$",
    re.IGNORECASE,
)
# "My name is Klaus, what is yours?" and "Can you remember that it is 8812?" also tell something.
_TOLD_IN_QUESTION = re.compile(r"\b(?:remember|note|know) that (.+)[?？]|^(.+)[,，]", re.IGNORECASE)
_STATES = re.compile(r"\b(?:i|we|is|are|was)\b|[我是]", re.IGNORECASE)
# In "what city" and "什么名字" the noun names the kind of answer, so the answer may well lack it.
_KIND_OF_ANSWER = re.compile(r"\b(?:what|which|how)\s+(\w+)|(?:什么|哪.|几)(\w+)", re.IGNORECASE)
_POSSESSION = re.compile(r"(\w{1,30}?)(?:['’]s\s+|的)(\w+)")
_QUESTION_WORDS = re.compile(rf"\b(?:{_WH})\b|什么|谁|哪里|哪儿|多少|吗|呢", re.IGNORECASE)

_ENGLISH = {
    "noted": "Noted.",
    "nothing": "Nothing in my prompt answers that.",
    "user": 'You said: "{}"',
    "system": 'The system message says: "{}"',
    "tool": 'A tool returned: "{}"',
    "summary": 'The summary says: "{}"',
}
_CHINESE = {
    "noted": "好的，收到。",
    "nothing": "我的提示里没有能回答这个问题的内容。",
    "user": "你说过：“{}”",
    "system": "系统消息里写着：“{}”",
    "tool": "工具返回了：“{}”",
    "summary": "摘要里写着：“{}”",
}
_SPEAKERS = {
    "user": "user",
    "context": "user",
    "system": "system",
    "developer": "system",
    "summary": "summary",
}


def quoting_reader(messages: list[Any]) -> str:
    """Answer a question by quoting the statement in the prompt that best matches it.

    This is not a language model. It compares words, so it misses a fact that is asked for in
    other words. It never quotes an assistant message, and merely acknowledges what is no question.
    """
    text = _newest_text(messages)
    if text is None:
        return _ENGLISH["nothing"]
    say = _CHINESE if is_chinese(text) else _ENGLISH
    if not _questions(text):
        return say["noted"]
    quotes = (say[speaker].format(quote) for _, speaker, quote in _answers(messages))
    return " ".join(dict.fromkeys(quotes)) or say["nothing"]


def answering_messages(messages: list[Any]) -> list[int]:
    """Return the positions of the messages that the reader would quote, in ascending order.

    The list is empty if the newest user message asks nothing, or if nothing answers it.
    """
    return sorted({position for position, _, _ in _answers(messages)})


def found_nothing(reply: str) -> bool:
    """Tell whether a reply is the reader's own way to say that its prompt has no answer."""
    return reply.strip() in (_ENGLISH["nothing"], _CHINESE["nothing"])


def _newest_text(messages: list[Any]) -> str | None:
    newest = next((m for m in reversed(messages) if m.get("role") == "user"), None)
    if newest is None:
        return None
    return "".join(part for kind, part in parts_of(text_of(newest)) if not kind).strip()


def _questions(text: str) -> list[str]:
    return [asked for _, asked in map(_told_and_asked, sentences(text)) if asked][-3:]


def _answers(messages: list[Any]) -> list[tuple[int, str, str]]:
    statements = list(_statements(messages))
    texts = [text for _, _, text in statements]
    terms = [all_terms(text) for text in texts]
    found = (_best_match(q, texts, terms) for q in _questions(_newest_text(messages) or ""))
    return [statements[index] for index in found if index is not None]


def _statements(messages: list[Any]) -> Iterator[tuple[int, str, str]]:
    for position, message in enumerate(messages):
        for kind, text in parts_of(text_of(message)) if message.get("role") != "assistant" else ():
            speaker = _SPEAKERS.get(kind or message.get("role"), "tool")
            for sentence in sentences(text) if kind != "assistant" else ():
                if told := _told_and_asked(sentence)[0]:
                    yield from ((position, speaker, piece) for piece in _short_pieces(told))


def _told_and_asked(sentence: str) -> tuple[str, str]:
    """What a sentence states and what it asks. Either may be empty."""
    if not _QUESTION.search(sentence):
        return sentence, ""
    found = _TOLD_IN_QUESTION.search(sentence)
    if found and found[1]:
        return found[1], ""
    opens_by_asking = found and _QUESTION_WORDS.search(found[2])
    if found and not opens_by_asking and _STATES.search(found[2]):
        return found[2], sentence[found.end() :]
    return "", sentence


def _short_pieces(sentence: str) -> Iterator[str]:
    """A long run of text, such as a tool's JSON, in quotable pieces that end at commas."""
    start = 0
    while len(sentence) - start > _LONGEST_QUOTE:
        limit = start + _LONGEST_QUOTE
        cuts = (sentence.rfind(mark, start, limit) + 1 for mark in (",", "，", " "))
        stop = next((cut for cut in cuts if cut), limit)
        yield sentence[start:stop].strip()
        start = stop
    yield sentence[start:].strip()


def _best_match(question: str, statements: list[str], terms: list[set[str]]) -> int | None:
    """The statement that holds the most of the question's rarer terms; of equals, the newest."""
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
        return share > 0.5 or (share == 0.5 and not _is_about_another(asked, statements[index]))

    ranked = [
        (
            round(sum(weight[term] for term in wanted & held), 9),
            not _is_someone_elses(wanted, statements[index]),
            index,
        )
        for index, held in enumerate(terms)
        if wanted & held and answers(index)
    ]
    return max(ranked)[-1] if ranked else None


def _is_someone_elses(wanted: set[str], statement: str) -> bool:
    """True of "my cat's name" when the question is about "my name"."""
    return any(
        phrases(owner) and wanted.isdisjoint(all_terms(owner)) and wanted & all_terms(owned)
        for owner, owned in _POSSESSION.findall(statement)
    )


def _is_about_another(asked: list[list[str]], statement: str) -> bool:
    """True of "my phone number" when the question is about "my order number"."""
    for said in phrases(statement):
        for phrase in asked:
            shares_part = set(said) & set(phrase) and not set(phrase) <= set(said)
            if shares_part and not set(said) <= set(phrase):
                return True
    return False
