"""The input items of OpenAI's Responses API."""

from collections.abc import Iterator, Sequence
from typing import Any

from memory_core.errors import InvalidInput
from memory_core.fitting.content import (
    as_dict,
    call,
    checked_content,
    edited_content,
    field,
    opaque_part,
    part_of,
    parts_of,
    reasoning_part,
    role_of,
    text_part,
    with_text_first,
)
from memory_core.fitting.shape import STANDING, Parts, Piece, Shape
from memory_core.json_data import Json

# Each of these bears on all that follows it.
_STANDING = ("compaction", "compaction_trigger", "additional_tools", "configuration_update")
_ARGUMENTS = {"function_call": "arguments", "custom_tool_call": "input"}
_TEXT_OUTPUTS = (
    *("function_call_output", "custom_tool_call_output"),
    *("local_shell_call_output", "apply_patch_call_output"),
)
_STREAMS = ("stdout", "stderr")


class ResponsesItems(Shape):
    """Each item is one piece. A reply's reasoning, text and calls stay or go together."""

    def pieces(self, position: int, message: Any) -> Iterator[Piece]:
        yield _piece(position, message)

    def edited(self, piece: Piece, parts: Parts, calls: Sequence[Json]) -> Any:
        item = as_dict(piece.source)
        kind = item.get("type")
        if kind in _ARGUMENTS:
            arguments = calls[0]["function"]["arguments"]
            return {**item, _ARGUMENTS[kind]: arguments}
        if kind == "shell_call_output":
            texts = (part["text"] if part else "" for part in parts)
            runs = [as_dict(run) | {key: next(texts) for key in _STREAMS} for run in item["output"]]
            return {**item, "output": runs}
        key = "output" if piece.role == "tool" else "content"
        text_type = "output_text" if piece.role == "assistant" else "input_text"
        return {**item, key: edited_content(item.get(key) or "", parts, text_type=text_type)}

    def with_block(self, source: Any, text: str) -> Any:
        item = as_dict(source)
        return {**item, "content": with_text_first(item["content"], text, "input_text")}


def _piece(position: int, item: Any) -> Piece:
    kind, what = field(item, "type"), f"Message {position + 1}"
    if kind == "item_reference" or (kind is None and field(item, "id") and not field(item, "role")):
        raise InvalidInput(
            f"{what} only refers to an item that OpenAI stores, so it cannot be counted. "
            "Give the item itself."
        )
    if kind == "message" or not isinstance(kind, str):
        role = role_of(item, position)
        return Piece(item, role, parts_of(checked_content(field(item, "content"), what)))
    if kind == "reasoning":
        # The API refuses reasoning that nothing follows, as when a response was cut short.
        return Piece(item, "assistant", [reasoning_part(as_dict(item))], needs_reply=True)
    if kind in _STANDING:
        return Piece(item, STANDING, [opaque_part(item)])
    id = field(item, "call_id")
    if kind == "mcp_approval_response":
        return _result(position, item, field(item, "approval_request_id"))
    if kind in ("mcp_approval_request", "local_shell_call_output"):
        id = id or field(item, "id")
    is_servers = kind in ("program", "program_output") or field(item, "execution") == "server"
    if kind.endswith("_output") and not is_servers:
        return _result(position, item, id)
    parts, calls = [], []
    if kind in _ARGUMENTS:
        calls = [call(id, field(item, "name"), field(item, _ARGUMENTS[kind]))]
    else:
        parts = [{"type": "image"} if kind == "image_generation_call" else opaque_part(item)]
        calls = [call(id, kind, {})] if id and not is_servers else []
    needs = [field(field(item, "caller"), "caller_id"), field(item, "approval_request_id")]
    needs += [id] if kind.endswith("_output") else []
    return Piece(item, "assistant", parts, calls, opens=[id], continues=needs)


def _result(position: int, item: Any, id: str | None) -> Piece:
    kind, output = field(item, "type"), field(item, "output")
    if kind in _TEXT_OUTPUTS:
        parts = parts_of(checked_content(output or "", f"Message {position + 1}"))
    elif kind == "shell_call_output" and output and isinstance(output, list | tuple):
        parts = [text_part(field(run, key) or "") for run in output for key in _STREAMS]
    else:
        part = part_of(output) if kind == "computer_call_output" and output else opaque_part(item)
        return Piece(item, "tool", [part], answers=id, is_fixed=True)
    return Piece(item, "tool", parts, answers=id)
