"""The ways in which a prompt may carry a message other than as it was added.

Steps store an `Edit`, not the edited text, so what each kind does is part of the stored format.
"""

from typing import Any, Literal, NamedTuple

from memory_core.json_data import Json
from memory_core.messages import Message, data_of, readable
from memory_core.reasoning import without_reasoning

MASK = "[Tool result removed]"

EditKind = Literal["mask", "no_reasoning", "first_lines", "last_lines", "first_parts", "last_parts"]


class Edit(NamedTuple):
    seq: int
    kind: EditKind
    keep: int
    """How many lines or parts remain."""
    tokens: int
    """What the edited message costs."""


def lines_to_cut(data: Json, from_end: bool) -> list[str]:
    """The lines of the content, or of its outermost part, with their line breaks."""
    content = data.get("content")
    if isinstance(content, list) and content:
        part = content[-1 if from_end else 0]
        content = part["text"] if part["type"] == "text" else None
    if not content:
        return []
    *lines, last = content.split("\n")
    return [line + "\n" for line in lines] + [last]


def edited_data(data: Json, kind: EditKind, keep: int) -> Json:
    if kind == "no_reasoning":
        return without_reasoning(data)
    content: Any = MASK
    if kind != "mask":
        from_end = kind.startswith("last")
        pieces = data["content"] if kind.endswith("parts") else lines_to_cut(data, from_end)
        kept = pieces[-keep:] if from_end else pieces[:keep]
        content = kept if kind.endswith("parts") else "".join(kept)
    return {**data, "content": content}


def edited(message: Message, edit: Edit) -> Message:
    if message.damaged:
        return message
    return standing_for(message, edited_data(data_of(message), edit.kind, edit.keep), edit.tokens)


def has_lost_text(message: Message) -> bool:
    """Tell a masked or cut copy from a whole message, and from one that lacks only reasoning."""
    return message.whole is not None and readable(message) != readable(message.whole)


def standing_for(message: Message, data: Json, tokens: int) -> Message:
    seq, turn, step, micros = message.seq, message.turn, message.step, message.micros
    return Message(seq, turn, step, micros, tokens, data, message.metadata, whole=message)


def with_block(data: Json, block: str) -> Json:
    """The message with a marked block of text before its own content."""
    content = data.get("content")
    if isinstance(content, list):
        return {**data, "content": [{"type": "text", "text": block}, *content]}
    return {**data, "content": block + (content or "")}
