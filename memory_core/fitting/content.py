"""Reads and edits a message's content: a text, or a list of blocks as dicts or an SDK's objects.

Policies are shown no cache markers. Applications move them at every call, which would make the
same history look new.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from memory_core.errors import InvalidInput
from memory_core.fitting.shape import Parts
from memory_core.json_data import Json, checked_copy, clone, from_sdk, to_json

_TEXTS = ("text", "input_text", "output_text")
_IMAGES = ("image", "image_url", "input_image", "computer_screenshot")
_FILES = ("document", "file", "input_file", "audio", "input_audio", "video", "media")
# For each kind of block that calls a tool, the fields of its id and its arguments.
_CALLS = {
    "tool_use": ("id", "input"),
    "tool_call": ("id", "args"),
    "function_call": ("call_id", "arguments"),
}
_MARKERS = ("cache_control", "prompt_cache_breakpoint")

# The estimates that `counting` makes of encrypted reasoning and of a file.
_ENCRYPTED_CHARACTERS_A_TOKEN = 5
_FILE_TOKENS = 1000


def field(value: Any, name: str) -> Any:
    """Read a field of a dict or of an SDK's object. A missing one is None."""
    if type(value) is dict or isinstance(value, Mapping):
        return value.get(name)
    return getattr(value, name, None)


def as_dict(value: Any) -> Json:
    """Copy the top level of a dict, or turn an SDK's object into what its client would send."""
    if type(value) is dict:
        return value.copy()
    unsent = getattr(value, "__api_exclude__", None) or ()
    return {key: item for key, item in from_sdk(value).items() if key not in unsent}


def unmarked(value: Any) -> Json:
    """Make a deep copy of a block or a tool definition, without its cache marker."""
    return {key: clone(item) for key, item in as_dict(value).items() if key not in _MARKERS}


def role_of(message: Any, position: int) -> str:
    role = field(message, "role")
    if role not in ("user", "assistant", "system", "developer"):
        found = "no role" if role is None else f"the role {role!r:.40}"
        raise InvalidInput(f"Message {position + 1} has {found}; use user, assistant or system.")
    return str(role)


def checked_content(content: Any, what: str) -> str | Sequence[Any]:
    if isinstance(content, str):
        return content
    if not isinstance(content, list | tuple):
        raise InvalidInput(f"{what} needs text or a list of blocks as its content.")
    for number, block in enumerate(content, 1):
        kind = field(block, "type")
        if not isinstance(kind, str):
            raise InvalidInput(f"{what} has a block (number {number}) without a type.")
        if kind in _TEXTS and not isinstance(field(block, "text"), str):
            raise InvalidInput(f"{what} has a text block (number {number}) without text.")
    return content


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def thinking_part(text: str, seal: str | None, is_claudes: bool = False) -> Json:
    """Make a part for reasoning. Policies always send one with a seal, unless it is Claude's."""
    return {"type": "thinking", "thinking": text, "signature" if is_claudes else "data": seal or ""}


def opaque_part(value: Any) -> Json:
    """Make a part that is counted as its JSON, and that no policy can shorten."""
    return {"type": "data", "value": _countable(checked_copy(value, "A block"))}


def call(id: Any, name: Any, arguments: Any) -> Json:
    """Make a chat message's tool call. The arguments are JSON, as text or decoded."""
    if not isinstance(arguments, str):
        try:
            arguments = to_json(arguments)
        except (TypeError, ValueError, RecursionError):
            arguments = to_json(checked_copy(arguments, "A tool call"))
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def changed_arguments(before: Sequence[Json], after: Sequence[Json]) -> dict[str, str]:
    """Give the new arguments of each call that a policy changed, by its id."""
    pairs = zip(before, after, strict=True)
    return {new["id"]: new["function"]["arguments"] for old, new in pairs if new != old}


def parts_of(content: str | Sequence[Any]) -> list[Json]:
    """Give a part for each block but tool calls."""
    if isinstance(content, str):
        return [text_part(content)]
    return [part_of(block) for block in content if field(block, "type") not in _CALLS]


def part_of(block: Any) -> Json:
    if isinstance(block, str):
        return text_part(block)
    kind = field(block, "type")
    if kind in _TEXTS:
        return text_part(field(block, "text"))
    data = unmarked(block)
    match data:
        case {"type": "thinking" | "redacted_thinking"} | {"source": {"type": "text"}}:
            return data
        case {"type": "reasoning"}:
            return reasoning_part(data)
        case {"type": "reasoning_content", "reasoning_content": dict(inner)}:  # LangChain's Bedrock
            return reasoning_part({"reasoning": inner.get("text"), "extras": inner})
        case {"type": "non_standard", "value": {"type": "redacted_thinking"} as inner}:
            return dict(inner)
        case {"source": {"type": "content"}}:
            return opaque_part(data)
    if kind in _FILES:
        return {"type": "file"}  # Its cost is a guess, and its bytes may pass a message's limit.
    return {**data, "type": "image"} if kind in _IMAGES else opaque_part(data)


def reasoning_part(item: Json) -> Json:
    """Read a reasoning item of the Responses API, or LangChain's block for one."""
    lines = item.get("content") or item.get("summary") or ()
    if not isinstance(lines, list | tuple):
        raise InvalidInput("A reasoning item needs a list of parts as its summary or content.")
    text = item.get("reasoning") or "\n".join(str(field(line, "text") or "") for line in lines)
    extras = item.get("extras") or {}
    if signature := extras.get("signature") or extras.get("redacted_content"):
        return thinking_part(text, str(signature), is_claudes=True)
    if encrypted := item.get("encrypted_content") or extras.get("encrypted_content"):
        # The Agents SDK carries other providers' signatures here too.
        model = str(field(item.get("provider_data"), "model"))
        return thinking_part(text, encrypted, "claude" in model.lower())
    # OpenAI refuses a reply without the reasoning that it has stored, so that id is a seal too.
    id = str(item.get("id"))
    return thinking_part(text, id if id.startswith("rs") else None)


def edited_content(
    content: str | Sequence[Any],
    parts: Parts,
    arguments: Mapping[str, str] | None = None,
    text_type: str = "text",
) -> str | list[Any]:
    """Write changed parts and arguments into a copy of the content that `parts_of` read."""
    if isinstance(content, str):
        return "".join(part["text"] for part in parts if part)
    blocks: list[Any] = []
    markers: Json = {}
    remaining = iter(parts)
    for block in content:
        kind = field(block, "type")
        if kind in _CALLS:
            blocks.append(_with_arguments(block, arguments or {}))
        elif (part := next(remaining)) is None:
            markers |= _markers_of(block)
        elif part["type"] != "text" or part["text"] == field(block, "text"):
            blocks.append(block)
        elif isinstance(block, str):
            blocks.append(part["text"])
        else:
            rest = as_dict(block) if kind in _TEXTS else {"type": text_type, **_markers_of(block)}
            blocks.append({**rest, "text": part["text"]})
    if markers and blocks and not isinstance(blocks[-1], str):
        blocks[-1] = markers | as_dict(blocks[-1])
    return blocks


def with_text_first(
    content: str | Sequence[Any], text: str, text_type: str = "text"
) -> str | list[Any]:
    if isinstance(content, str):
        return text + content
    return [{"type": text_type, "text": text}, *content]


def _markers_of(block: Any) -> Json:
    return {key: marker for key in _MARKERS if (marker := field(block, key))}


def _with_arguments(block: Any, arguments: Mapping[str, str]) -> Any:
    id_field, arguments_field = _CALLS[field(block, "type")]
    text = arguments.get(field(block, id_field))
    if text is None:
        return block
    is_text = isinstance(field(block, arguments_field), str)
    edited = {**as_dict(block), arguments_field: text if is_text else json.loads(text)}
    if {"item_id", "arguments"}.intersection(extras := edited.get("extras") or {}):
        # LangChain sends the Responses API this text, or else one of its own with longer escapes.
        edited["extras"] = {**extras, "arguments": text}
    return edited


def _countable(value: Any) -> Any:
    """Replace Base64, which would count several times too much, by words of a fair cost."""
    match value:
        case list():
            return list(map(_countable, value))
        case {"type": "base64"}:
            return " x" * _FILE_TOKENS
        case dict():
            return {
                key: " x" * (len(item) // _ENCRYPTED_CHARACTERS_A_TOKEN)
                if key.startswith("encrypted_") and isinstance(item, str)
                else _countable(item)
                for key, item in value.items()
            }
    return value
