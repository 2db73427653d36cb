"""A middleware for LangChain's `create_agent`, whose agents are LangGraph graphs."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

from memory_core.adapters.base import Adapter, needing, tool_definition
from memory_core.fitting.content import (
    call,
    changed_arguments,
    edited_content,
    field,
    parts_of,
    thinking_part,
    with_text_first,
)
from memory_core.fitting.shape import Parts, Piece, Shape
from memory_core.json_data import Json

with needing("LangChain", "langchain>=1.7", "langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain_core.messages import (
        AIMessage,
        HumanMessage,
        SystemMessage,
        ToolMessage,
        convert_to_messages,
    )
    from langchain_core.utils.function_calling import convert_to_openai_tool

__all__ = ["FitMiddleware"]

_REASONING = "reasoning_content"
_READ = (
    *("content", "additional_kwargs", "name", "role"),
    *("tool_calls", "invalid_tool_calls", "tool_call_id"),
)
# These results are valid only as they are.
_FIXED = ("computer_call_output", "custom_tool_call_output")


class FitMiddleware(Adapter, AgentMiddleware[Any, Any, Any]):
    """Fits each model call to a policy, and leaves the agent's state whole. List it last."""

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._fitted(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._fitted, request))

    def __call__(self, messages: Sequence[Any], tools: Sequence[Any] = ()) -> list[Any]:
        """Fit LangChain's messages, for a node of your own graph that calls the model itself."""
        listed = [t if isinstance(t, dict) else _definition(t) for t in tools]
        return self._fit(_LangChainMessages(), convert_to_messages(messages), None, listed).messages

    def _fitted(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        # The schema of a structured answer is bound after all middleware, but is sent too.
        answer = request.response_format
        specs = field(answer, "schema_specs") or filter(None, [field(answer, "schema_spec")])
        schemas = [spec.json_schema for spec in specs] or filter(None, [field(answer, "schema")])
        given = [request.system_message] if request.system_message else []
        messages = self([*given, *request.messages], [*request.tools, *schemas])
        system = messages.pop(0) if messages and isinstance(messages[0], SystemMessage) else None
        return request.override(system_message=system, messages=messages)


class _LangChainMessages(Shape):
    """Each message is one piece."""

    joins_replies = False

    def pieces(self, position: int, message: Any) -> Iterator[Piece]:
        parts = parts_of(message.content)
        if isinstance(message, AIMessage):
            if isinstance(reasoning := message.additional_kwargs.get(_REASONING), str):
                parts.append(thinking_part(reasoning, None))
            made: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
            calls = [
                call(each["id"], each["name"] or "?", _written(each, message.content))
                for each in made
            ]
            yield Piece(message, "assistant", parts, calls, name=message.name)
        elif isinstance(message, ToolMessage):
            blocks = [] if isinstance(message.content, str) else message.content
            holders = [message.additional_kwargs, *blocks]
            is_fixed = any(field(each, "type") in _FIXED for each in holders)
            yield Piece(message, "tool", parts, (), message.tool_call_id, is_fixed)
        else:
            role = "system" if isinstance(message, SystemMessage) else field(message, "role")
            yield Piece(message, role or "user", parts, name=message.name)

    def read_fields(self, messages: Sequence[Any]) -> list[Any]:
        """Leave out usage, and a result's artifact, which may be large and is never sent."""
        return [_reader_of(message.__class__)(message) for message in messages]

    def edited(self, piece: Piece, parts: Parts, calls: Sequence[Json]) -> Any:
        message, arguments = piece.source, changed_arguments(piece.calls, calls)
        update: Json = {}
        if isinstance(message, AIMessage):
            extras = dict(message.additional_kwargs)
            if isinstance(extras.get(_REASONING), str) and parts[-1] is None:
                del extras[_REASONING]
            if arguments:
                extras.pop("tool_calls", None)  # The provider's own copy of them.
            update["additional_kwargs"] = extras
            update["tool_calls"] = _with_arguments(message.tool_calls, arguments, json.loads)
            update["invalid_tool_calls"] = _with_arguments(
                message.invalid_tool_calls, arguments, str
            )
            parts = parts[: len(parts_of(message.content))]
        update["content"] = edited_content(message.content, parts, arguments)
        return message.model_copy(update=update)

    def with_block(self, source: Any, text: str) -> Any:
        return source.model_copy(update={"content": with_text_first(source.content, text)})

    def message(self, role: str, text: str) -> Any:
        return SystemMessage(text) if role == "system" else HumanMessage(text)


def _definition(tool: Any) -> Json:
    """Write a tool with `strict`, which LangChain adds for the Responses API."""
    written = convert_to_openai_tool(tool)
    if not (function := written.get("function")):
        return written
    name, description, schema = map(function.get, ("name", "description", "parameters"))
    return tool_definition(name, description, schema, strict=True)


@lru_cache(64)
def _reader_of(kind: Any) -> Callable[[Any], Any]:
    return attrgetter("__class__", *(name for name in _READ if name in kind.model_fields))


def _written(made: Json, content: Any) -> str:
    """Write a call's arguments as `ChatOpenAI` sends them, since spaces and escapes cost tokens."""
    arguments = made["args"] or {}
    if isinstance(arguments, str):
        return arguments
    for block in content if isinstance(content, list) else ():
        match block:  # Either form of a call of the Responses API.
            case {"call_id": id, "arguments": str(text)} if id == made["id"] and text:
                return text
            case {"id": id, "extras": {"item_id": _} as extras} if id == made["id"]:
                escaped = json.dumps(arguments, separators=(",", ":"), default=str)
                return str(extras.get("arguments", escaped))
    return json.dumps(arguments, ensure_ascii=False, default=str)


def _with_arguments(
    calls: Sequence[Any], arguments: dict[str, str], decode: Callable[[str], Any]
) -> list[Any]:
    return [
        {**each, "args": decode(arguments[each["id"]])} if each["id"] in arguments else each
        for each in calls
    ]
