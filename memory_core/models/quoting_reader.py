"""The stand-in for a model: it knows exactly what its prompt says, and nothing else."""

from typing import Any

from memory_core.blocks import parts_of
from memory_core.messages import text_of
from memory_core.text.reader.answering import answers_to
from memory_core.text.reader.statements import Statement, questions, statements
from memory_core.text.words import is_chinese

_MOST_QUESTIONS = 3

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


def quoting_reader(messages: list[Any]) -> str:
    """Answer a question by quoting the statement in the prompt that tells the answer.

    This is not a language model. It knows the usual ways to tell and ask everyday facts, and
    otherwise compares words. It never quotes an assistant message, and merely acknowledges what
    is no question.
    """
    text = _newest_text(messages)
    if text is None:
        return _ENGLISH["nothing"]
    say = _CHINESE if is_chinese(text) else _ENGLISH
    if not questions(text):
        return say["noted"]
    quotes = (say[each.speaker].format(each.text) for each in _answers(messages))
    return " ".join(dict.fromkeys(quotes)) or say["nothing"]


def answering_messages(messages: list[Any]) -> list[int]:
    """Return the positions of the messages that the reader would quote, in ascending order.

    The list is empty if the newest user message asks nothing, or if nothing answers it.
    """
    return sorted({each.position for each in _answers(messages)})


def found_nothing(reply: str) -> bool:
    """Tell whether a reply is the reader's own way to say that its prompt has no answer."""
    return reply.strip() in (_ENGLISH["nothing"], _CHINESE["nothing"])


def _newest_text(messages: list[Any]) -> str | None:
    newest = next((m for m in reversed(messages) if m.get("role") == "user"), None)
    if newest is None:
        return None
    return "".join(part for kind, part in parts_of(text_of(newest)) if not kind).strip()


def _answers(messages: list[Any]) -> list[Statement]:
    asked = questions(_newest_text(messages) or "")[-_MOST_QUESTIONS:]
    said = list(statements(messages)) if asked else []
    return [answer for question in asked for answer in answers_to(question, said) if answer]
