"""The messages of Anthropic's Messages API."""

from collections.abc import Iterator, Sequence
from typing import Any

from memory_core.errors import InvalidInput
from memory_core.fitting.content import (
    as_dict,
    call,
    changed_arguments,
    checked_content,
    edited_content,
    field,
    parts_of,
    role_of,
    with_text_first,
)
from memory_core.fitting.shape import STANDING, Parts, Piece, Shape
from memory_core.json_data import Json


class AnthropicMessages(Shape):
    """A piece's source is its share of the message's content: a text, or a list of blocks."""

    has_system_messages = False

    def pieces(self, position: int, message: Any) -> Iterator[Piece]:
        role, what = role_of(message, position), f"Message {position + 1}"
        content = checked_content(field(message, "content"), what)
        if not content and role == "assistant":
            return  # Claude may give an empty reply, and then refuses it as input.
        if isinstance(content, str) or not content:
            yield Piece(content, role, parts_of(content))
            return
        rest = []
        for block in content:
            kind = field(block, "type")
            if kind == ("tool_result" if role == "assistant" else "tool_use"):
                raise InvalidInput(f"{what} has a {kind} block, and the role {role}.")
            if kind == "tool_result":
                parts = parts_of(checked_content(field(block, "content") or "", what))
                yield Piece([block], "tool", parts, (), field(block, "tool_use_id"))
            elif kind == "compaction":
                yield Piece([block], STANDING, parts_of([block]))
            else:
                rest.append(block)
        if rest and role == "assistant":
            yield _reply(rest)
        elif rest:
            yield Piece(rest, role, parts_of(rest))

    def edited(self, piece: Piece, parts: Parts, calls: Sequence[Json]) -> Any:
        if piece.role != "tool":
            return edited_content(piece.source, parts, changed_arguments(piece.calls, calls))
        [block] = piece.source
        return [{**as_dict(block), "content": edited_content(field(block, "content") or "", parts)}]

    def with_block(self, source: Any, text: str) -> Any:
        return with_text_first(source, text)

    def rebuilt(self, message: Any, sources: list[Any]) -> Any:
        content = sources[0] if len(sources) == 1 else [b for blocks in sources for b in blocks]
        return {**as_dict(message), "content": content}

    def arranged(self, sent: list[tuple[int, Any]], given: Sequence[Any]) -> list[tuple[int, Any]]:
        """Keep a system message where the API takes one: after a user message, before its reply."""
        if all(type(message) is dict and message["role"] != "system" for _, message in sent):
            return sent
        placed: list[tuple[int, Any]] = []
        waiting: list[tuple[int, Any]] = []
        for position, message in sent:
            role = field(message, "role")
            if role == "system" and _follows_user(given, position):
                waiting.append((position, message))
                continue
            if role != "user" and placed and field(placed[-1][1], "role") == "user":
                placed += waiting
                waiting = []
            placed.append((position, message))
        return placed + waiting


def _follows_user(messages: Sequence[Any], position: int) -> bool:
    roles = (field(messages[before], "role") for before in reversed(range(position)))
    return next((role for role in roles if role != "system"), None) == "user"


def _reply(blocks: list[Any]) -> Piece:
    calls, opens, continues = [], [], []
    for block in blocks:
        kind = field(block, "type")
        if kind == "tool_use":
            calls.append(call(field(block, "id"), field(block, "name"), field(block, "input")))
            continues.append(field(field(block, "caller"), "tool_id"))
        elif kind.endswith("tool_use"):
            # A server's tool may wait for the caller's tools, and give its result a reply later.
            opens.append(field(block, "id"))
        elif kind.endswith("tool_result"):
            continues.append(field(block, "tool_use_id"))
    parts = parts_of(blocks)
    return Piece(blocks, "assistant", parts, calls, opens=opens, continues=continues)
