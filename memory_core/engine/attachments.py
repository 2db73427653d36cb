"""Tool definitions and context: sent and counted with a prompt, but never held."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from memory_core.blocks import block
from memory_core.counting import Counter
from memory_core.edits import with_block
from memory_core.errors import InvalidInput
from memory_core.json_data import checked_copy, to_bytes, to_json
from memory_core.messages import Message, data_of
from memory_core.records import Attachment, Text
from memory_core.text.caches import text_cache

Tools = Iterable[Mapping[str, Any]]
Context = str | Iterable[str]


class MessageInputs(NamedTuple):
    """What came with one message of a transcript: its time, tool definitions and context."""

    micros: int
    tools: Text | None = None
    context: Text | None = None
    """Of the step that gave it, if it is a reply."""
    in_place: bool = False
    """See `Message.in_place`."""


def as_text(text: str) -> Text:
    return Text(hashlib.blake2b(to_bytes(text), digest_size=9).hexdigest(), text)


def tools_text(tools: Tools | None) -> Text | None:
    if tools is None:
        return None
    listed = _listed(tools)
    if listed is None or not all(isinstance(tool, Mapping) for tool in listed):
        raise InvalidInput("tools must be a list of tool definitions, each a dict.")
    return as_text(to_json(checked_copy(listed, "The list of tools"))) if listed else None


def context_text(context: Context | None) -> Text | None:
    """Make the marked block that goes before the newest user message."""
    if context is None:
        return None
    documents = [context] if isinstance(context, str) else _listed(context)
    if documents is None or not all(isinstance(document, str) for document in documents):
        raise InvalidInput("context must be text, or a list of texts.")
    body = checked_copy("\n\n".join(filter(None, documents)), "The context")
    return as_text(block("context", f"{body}\n")) if body else None


@text_cache(maxsize=16)
def tools_attachment(tools: Text, counter: Counter) -> Attachment:
    """Count tool definitions as a system message of JSON, since providers publish no formula."""
    cost = counter.message({"role": "system", "content": tools.text})
    return Attachment("tools", tools.ref, cost)


def context_attachment(context: Text, user: Message, counter: Counter) -> Attachment:
    cost = counter.message(with_block(data_of(user), context.text)) - user.tokens
    return Attachment("context", context.ref, max(cost, 0), user.seq)


def _listed(value: object) -> list[Any] | None:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        return None
    return list(value)
