"""A generation's input and output, without what Langfuse's integrations do to them."""

from typing import Any

from memory_core.json_data import Json
from memory_core.messages import KINDS
from memory_core.transcripts.bodies import dialect_of, list_key
from memory_core.transcripts.call_logs import otel_messages
from memory_core.transcripts.call_logs.fields import fields_of, structured
from memory_core.transcripts.notes import Notes
from memory_core.transcripts.parts import as_text, function_call


def request_in(given: Any) -> Any:
    """None if it holds no prompt, as when a decorator recorded a function's own arguments."""
    body = structured(given)
    if isinstance(body, dict) and isinstance(body.get("kwargs"), dict):
        listed = next(filter(_are_messages, body.get("args") or ()), None)
        body = body["kwargs"] | ({"messages": listed} if listed else {})
    if isinstance(body, list) or (isinstance(body, dict) and "role" in body):
        body = {"messages": body if isinstance(body, list) else [body]}
    if not isinstance(body, dict):
        return body if isinstance(body, str) else None
    items = body.get("messages")
    if not isinstance(items, list):
        return body if list_key(body) or isinstance(body.get("input"), str) else None
    if all(isinstance(item, str) for item in items):
        return "\n".join(items)
    # LangChain's handler lists the tool definitions as messages.
    tools = [item["content"] for item in items if _is_definition(item)]
    messages = [message_in(item) for item in items if not _is_definition(item)]
    return body | {"messages": with_rounds(messages), "tools": body.get("tools") or tools}


def in_metadata(metadata: Any, notes: Notes) -> Json:
    """Give as a request the instructions and tools that Langfuse left among a span's attributes."""
    fields = fields_of(metadata)
    attributes = structured(fields.get("attributes"))
    if not isinstance(attributes, dict):
        return {}
    parameters = fields_of(attributes.get("model_request_parameters"))  # Pydantic AI's.
    tools = otel_messages.tools_in(attributes) or [
        *(parameters.get("functiontools") or ()),
        *(parameters.get("outputtools") or ()),
    ]
    if "ai.prompt.tools" in attributes:  # The Vercel AI SDK's.
        tools = list(map(structured, structured(fields.get("tools")) or ()))
    try:
        instructions = otel_messages.instructions_in(attributes)
    except otel_messages.CutShort:
        notes.left_out("system prompts that were cut short by a limit on attributes")
        instructions = []
    return {"messages": instructions, "tools": tools}


def with_rounds(messages: list[Any]) -> list[Any]:
    """Pair results with their calls, where a tracer has dropped the ids or misnamed the roles.

    LangChain's JavaScript handler gives a result its tool's name as the role.
    """
    paired: list[Any] = []
    waiting: list[Json] = []
    for message in messages:
        if not isinstance(message, dict):
            waiting = []
        elif call := _answered(message, waiting):
            waiting.remove(call)
            message = message | {"role": "tool", "tool_call_id": call.get("id")}
            if isinstance(message["content"], dict):
                message["content"] = as_text(message["content"])
        else:
            waiting = list(message.get("tool_calls") or ())
        paired.append(message)
    return paired


def _answered(message: Json, waiting: list[Json]) -> Json | None:
    role, id = message.get("role"), message.get("tool_call_id")
    if "content" not in message or (role != "tool" and role in KINDS):
        return None
    for call in waiting:
        is_named = role in ("tool", call.get("function", {}).get("name"))
        if call.get("id") == id if id else is_named:
            return call
    return None


def message_in(given: Any) -> Any:
    """LangChain's handler writes OpenAI's messages with LangChain's calls in them."""
    message = structured(given)
    if not isinstance(message, dict) or "role" not in message:
        return given
    extra = message.get("additional_kwargs") or {}
    calls = message.get("tool_calls") or extra.get("tool_calls")
    plain = {key: value for key, value in message.items() if key != "additional_kwargs"}
    return plain | {"tool_calls": list(map(_call, calls))} if calls else plain


def _call(call: Json) -> Json:
    if "args" not in call:
        return call
    return function_call(call["name"], call["args"], call.get("id"))


def _are_messages(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(dialect_of, value))


def _is_definition(item: Any) -> bool:
    match item:
        case {"role": "tool", "content": {"function": _} | {"name": _}}:
            return "tool_call_id" not in item
    return False
