"""Guess the lasting form of the newest messages, which no later prompt has shown yet.

The history holds a message as the application sends it back, without the context of its own turn.
For the last turn, that form is guessed from earlier turns. Through the proxy, a stored conversation
must be rewritten whenever the next call proves a guess wrong, so right guesses keep the cost of a
call constant.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress

from memory_core.json_data import Json
from memory_core.transcripts.call_logs.call import LoggedMessage
from memory_core.transcripts.call_logs.rebuild.heuristics import (
    addition_kind,
    without_blocks,
    wrapping_of,
)
from memory_core.transcripts.call_logs.rebuild.history import Entry, Step
from memory_core.transcripts.call_logs.rebuild.thread import Thread

# Enough of a template's opening to know it again, and too little to reach the retrieved text.
_OPENING = 8

_EXAMPLES = 3

_Example = tuple[LoggedMessage, LoggedMessage]
"""A message as it was first seen, and as it was sent back."""


def users_own_words(thread: Thread) -> dict[Entry, LoggedMessage]:
    """Return user messages without their context, for those that have any.

    Context is known by Memory Lab's marked blocks, or by the template seen round earlier messages.
    """
    template = _template(thread)
    found = {}
    for entry in thread.history.entries:
        message = entry.message
        if message.kind != "user" or not isinstance(message.data["content"], str):
            continue
        own = without_blocks(message.text) if addition_kind(message) else message.text
        if own == message.text and template and not entry.confirmed:
            own = _inside_template(message.text, *template)
        if own and own != message.text:
            found[entry] = message.with_content(own)
    return found


def likely_context(thread: Thread) -> set[Entry]:
    """Return the last turn's entries that stand where the turn before had its context."""
    asking = (step for step in reversed(thread.steps) if step.asks)
    last, before = next(asking, None), next(asking, None)
    if not last or not before or _new_kinds(last) != _new_kinds(before):
        return set()
    pairs = zip(last.entries[last.new_from :], before.entries[before.new_from :], strict=True)
    return {entry for entry, other in pairs if entry and other and other.index < 0}


def predict_resent(
    steps: Sequence[Step], own_words: Mapping[Entry, LoggedMessage]
) -> dict[Entry, LoggedMessage]:
    """Return the likely forms of the last question and the last reply, where they will change.

    `own_words` is the result of `users_own_words`.
    """
    found: dict[Entry, LoggedMessage | None] = {}
    questions = [(entry, step.call.prompt[-1]) for step in steps if (entry := _new_question(step))]
    if questions:
        last = questions[-1][0]
        examples = [(first, entry.message) for entry, first in questions[:-1][-_EXAMPLES:]]
        if last in own_words:
            found[last] = _with_trailing_space(own_words[last], last.message)
        else:
            sent = last.message
            found[last] = _without_context(sent, examples) or _reshaped(sent, examples)
    reply = steps[-1].reply
    replies = [(step.call.reply, step.reply.message) for step in steps[:-1] if step.call.reply]
    of_its_kind = [x for x in replies if bool(x[0].ids) == bool(reply.message.ids)]
    found[reply] = _reshaped(reply.message, of_its_kind)
    return {entry: message for entry, message in found.items() if message and not entry.confirmed}


def _new_kinds(step: Step) -> list[str]:
    return [message.kind for message in step.call.prompt[step.new_from :]]


def _template(thread: Thread) -> tuple[str, str] | None:
    """Return the text that last stood before and after a user's words when first sent."""
    for step in reversed(thread.steps):
        entry, sent = step.entries[-1], step.call.prompt[-1]
        is_question = entry and entry in step.added and sent.kind == "user"
        if entry and is_question and (wrapping := wrapping_of(sent.text, entry.message.text)):
            return wrapping
    return None


def _inside_template(text: str, before: str, after: str) -> str:
    if not text.startswith(before[:_OPENING]):
        return text
    label = before[len(before.rstrip("\n").rpartition("\n")[0]) :]
    if before and label not in text:
        label = before[len(before.rstrip()) :]
    if before and ("\n" not in before or "\n" in label) and label in text:
        own = text.rpartition(label)[2]
    elif before:
        return text
    else:
        own = text
    closing = after[: len(after) - len(after.lstrip()) + _OPENING]
    return own if not after else own.partition(closing)[0] if closing in own else text


def _new_question(step: Step) -> Entry | None:
    entry = step.entries[-1]
    is_new = len(step.entries) > step.new_from
    return entry if entry and is_new and entry.message.kind == "user" else None


def _with_trailing_space(own: LoggedMessage, sent: LoggedMessage) -> LoggedMessage:
    content = sent.data["content"]
    space = content[len(content.rstrip()) :] if sent.text.endswith(own.text) else ""
    return own.with_content(own.data["content"] + space)


def _without_context(message: LoggedMessage, examples: Sequence[_Example]) -> LoggedMessage | None:
    """Keep the user's own paragraph or line, if the last few questions all had text beside it."""
    wrappings = [found for first, kept in examples if (found := wrapping_of(first.text, kept.text))]
    if len(wrappings) < _EXAMPLES or not isinstance(content := message.data["content"], str):
        return None
    for gap in ("\n\n", "\n"):
        if gap not in content or content.startswith(gap) or content.endswith(gap):
            continue
        if all(before.endswith(gap) and not after for before, after in wrappings):
            return message.with_content(content.rpartition(gap)[2])
        if all(after.lstrip(" ").startswith(gap) and not before for before, after in wrappings):
            return message.with_content(content.partition(gap)[0])
    return None


def _reshaped(message: LoggedMessage, examples: Sequence[_Example]) -> LoggedMessage | None:
    """Change the fields as they changed in the last example. The words stay."""
    if not examples or examples[-1][0] is examples[-1][1]:
        return None
    first, kept = (each.data for each in examples[-1])
    data = {key: value for key, value in message.data.items() if key in kept or key not in first}
    data |= {name: value for name, value in kept.items() if not value and not data.get(name)}
    match kept.get("content"):
        case str() if message.text and not isinstance(first.get("content"), str):
            data["content"] = message.text
        case [{"text": _} as part] if message.text:
            data["content"] = [{**part, "text": message.text}]
    if message.data.get("tool_calls") and first.get("tool_calls") != kept.get("tool_calls"):
        data["tool_calls"] = [_reserialised(call) for call in message.data["tool_calls"]]
    guess = LoggedMessage(data)
    return guess if guess.key == message.key and data != message.data else None


def _reserialised(call: Json) -> Json:
    """Write a call's arguments again, as a framework does that has parsed them."""
    with suppress(KeyError, TypeError, ValueError, RecursionError):
        arguments = json.dumps(json.loads(call["function"]["arguments"]), ensure_ascii=False)
        return {**call, "function": {**call["function"], "arguments": arguments}}
    return call
