"""Tells which API a list of messages is meant for."""

from typing import Any, cast

from memory_core.errors import InvalidInput
from memory_core.fitting.anthropic import AnthropicMessages
from memory_core.fitting.content import field
from memory_core.fitting.responses import ResponsesItems
from memory_core.fitting.shape import Shape
from memory_core.json_data import Json

_RESPONSES_PARTS = ("input_text", "output_text", "input_image", "input_file")
_OF_CHAT = ("role", "tool_calls", "function_call")
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool")


def shape_of(messages: list[Any], system: Any, tools: Any) -> Shape | None:
    """Return the list's shape, or None for OpenAI's chat messages, which need no conversion.

    A list of plain texts suits all three, so then `system` and `tools` decide.
    """
    found: type[Shape] | None = None
    for message in messages:
        if _is_only_chat(message):
            if system is not None:
                raise InvalidInput(
                    "system is for Anthropic's messages and OpenAI's Responses items. "
                    "Chat messages carry it in the list, as a system message."
                )
            return None
        if not (found or _is_plain(message)):
            found = _shape_of_message(message)
    if not found and isinstance(tools, list | tuple):
        found = next(filter(None, map(_shape_of_tool, tools)), None)
    if not found and system is not None:
        found = AnthropicMessages
    return found() if found else None


def _is_only_chat(message: Any) -> bool:
    # This and `_is_plain` see every message at every call, so they are written to be quick.
    fields = message if type(message) is dict else _fields_of(message)
    if fields.get("tool_calls") or fields.get("function_call"):
        return True
    return fields.get("role") in ("tool", "function")


def _fields_of(message: Any) -> Json:
    if hasattr(message, "__pydantic_extra__"):  # It is slow to find a field missing.
        return cast("Json", vars(message))
    return {name: field(message, name) for name in _OF_CHAT}


def _is_plain(message: Any) -> bool:
    """Tell whether a message has just a role and texts, as in any shape."""
    if type(message) is not dict or len(message) != 2 or "role" not in message:
        return False
    content = message.get("content")
    if type(content) is not list:
        return type(content) is str
    for block in content:  # noqa: SIM110
        if type(block) is not dict or block.get("type") != "text":
            return False
    return True


def _shape_of_message(message: Any) -> type[Shape] | None:
    kind, content = field(message, "type"), field(message, "content")
    if field(message, "role") is None:
        is_langchains = kind in _LANGCHAIN_TYPES or type(message).__module__.startswith("langchain")
        return ResponsesItems if isinstance(kind, str) and not is_langchains else None
    for block in content if isinstance(content, list | tuple) else ():
        if field(block, "type") in _RESPONSES_PARTS:
            return ResponsesItems
        if _is_anthropics(block):
            return AnthropicMessages
    return ResponsesItems if kind in ("message", "additional_tools") else None


def _is_anthropics(block: Any) -> bool:
    kind = str(field(block, "type"))
    return (
        kind.endswith(("tool_use", "tool_result", "redacted_thinking", "compaction"))
        or bool(field(block, "signature") or field(block, "source"))
        or type(block).__module__.startswith("anthropic")
    )


def _shape_of_tool(tool: Any) -> type[Shape] | None:
    if field(tool, "input_schema") is not None:
        return AnthropicMessages
    return ResponsesItems if field(tool, "type") == "function" and field(tool, "name") else None
