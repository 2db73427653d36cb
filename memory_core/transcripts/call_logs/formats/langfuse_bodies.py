"""Undo what Langfuse's integrations do to a generation's input and output.

Both the reader of Langfuse's exports and that of spans need this, since its SDK writes spans too.
"""

from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.base import Notes
from memory_core.transcripts.bodies import dialect_of, list_key
from memory_core.transcripts.call_logs.formats.genai_attributes import (
    CutShort,
    instructions_in,
    message_in_event,
    tools_in,
)
from memory_core.transcripts.call_logs.formats.traced_content import (
    from_labelled_lines,
    from_repr,
    with_content_restored,
)
from memory_core.transcripts.call_logs.formats.traced_messages import (
    decoded_message,
    pair_tool_results,
    with_calls_out_of_text,
)
from memory_core.transcripts.fields import decode_nested, fields_of
from memory_core.transcripts.parts import as_text

_EVENT_BODY = "gen_ai.event.content"
_OF_A_REPLY = ("content", "tool_calls", "finish_reason", "stop_reason", "model", "usage")


def langfuse_request(given: Any) -> Any:
    """Convert a generation's input into a request.

    Return None if it holds no prompt, as when a decorator recorded a function's own arguments.
    """
    body = _as_body(decode_nested(given))
    if not isinstance(body, dict):
        return body if isinstance(body, str) else None
    key = "messages" if "messages" in body else list_key(body)
    items = decode_nested(body[key]) if key else None
    if isinstance(items, list) and len(items) == 1 and isinstance(items[0], list):
        items = items[0]  # LangChain's batch of one prompt.
    if not isinstance(items, list):
        has_text = any(isinstance(body.get(each), str) for each in ("input", "contents"))
        return body if list_key(body) or has_text else None
    if key != "messages":
        return body | {key: [with_content_restored(x) if dialect_of(x) else x for x in items]}
    items = [from_repr(item) or item if isinstance(item, str) else item for item in items]
    if all(isinstance(item, str) for item in items):
        return "\n".join(items)
    # LangChain's handler lists the tool definitions as messages.
    tools = [item["content"] for item in items if _is_definition(item)]
    messages = [_langfuse_message(item) for item in items if not _is_definition(item)]
    messages = with_calls_out_of_text(messages)
    return body | {"messages": pair_tool_results(messages), "tools": body.get("tools") or tools}


def langfuse_response(given: Any) -> Any:
    """Convert a generation's output, if it is one or more messages. Return any other as it is."""
    found = decode_nested(given)
    match found:
        case "assistant: None":  # How LlamaIndex prints a reply that only calls tools.
            return None
        case str() if found.startswith("assistant: "):
            return {"role": "assistant", "content": found.removeprefix("assistant: ")}
        case int() | float():
            return as_text(found)
        case {"messages": list(messages)} if _are_messages(messages):
            found = messages[-1]
        case {"choices": list(choices)}:
            return found | {"choices": list(map(_with_message_restored, choices))}
        case {"output": list(items)} if _are_messages(items):
            return found | {"output": list(map(with_content_restored, items))}
        case {"message": {"role": _}} if "event.name" not in found:
            return _with_message_restored(found)
    listed = [_with_role(each) for each in (found if isinstance(found, list) else [found])]
    if not listed or not all(_is_traced_message(each) or dialect_of(each) for each in listed):
        return given
    replies = with_calls_out_of_text(list(map(_langfuse_message, listed)))
    return replies if isinstance(found, list) else replies[0]


def langfuse_attributes(metadata: Any) -> Json:
    """Return the attributes of the span that an observation was made from, nested or flattened."""
    fields = decode_nested(metadata)
    if not isinstance(fields, dict):
        return {}
    nested, prefix = decode_nested(fields.get("attributes")), "attributes."
    flat = {key.removeprefix(prefix): x for key, x in fields.items() if key.startswith(prefix)}
    return nested if isinstance(nested, dict) else flat


def langfuse_metadata(metadata: Any, notes: Notes) -> Json:
    """Return as a request the instructions and tools that Langfuse left in a span's attributes."""
    attributes = langfuse_attributes(metadata)
    if not attributes:
        return {}
    parameters = fields_of(attributes.get("model_request_parameters"))  # Pydantic AI's.
    if "ai.prompt.tools" in attributes:  # The Vercel AI SDK's, which Langfuse moves.
        attributes = attributes | {"ai.prompt.tools": fields_of(metadata).get("tools")}
    tools = tools_in(attributes) or [
        *(parameters.get("functiontools") or ()),
        *(parameters.get("outputtools") or ()),
    ]
    try:
        instructions = instructions_in(attributes)
    except CutShort:
        notes.left_out("system prompts that were cut short by a limit on attributes")
        instructions = []
    return {"messages": instructions, "tools": tools}


def _as_body(given: Any) -> Any:
    """Convert the shorter forms of a prompt, and the arguments of a function that takes one."""
    if isinstance(given, dict) and isinstance(given.get("kwargs"), dict) and not dialect_of(given):
        listed = next(filter(_are_messages, given.get("args") or ()), None) or given.get("messages")
        given = given["kwargs"] | ({"messages": listed} if listed else {})
    match given:
        case str() if messages := from_labelled_lines(given):
            return {"messages": messages}
        case list():
            return {"messages": given}
        case {"role": _} | {"parts": _} | {"lc": _}:
            return {"messages": [given]}
        case {"system": str(), "prompt": str(text)} if not given.get("messages"):  # Vercel's.
            return given | {"messages": [{"role": "user", "content": text}]}
    return given


def _with_message_restored(choice: Any) -> Any:
    match choice:
        case {"message": {"role": _} as message}:
            return choice | {"message": decoded_message(message)}
    return choice


def _with_role(reply: Any) -> Any:
    """Make a message of a reply that has no role. Return any other value as it is."""
    if not isinstance(reply, dict) or _is_traced_message(reply) or "type" in reply:
        return reply
    message = {"role": "assistant"}
    match reply:
        case {"completion": text} if len(reply) == 1:  # Langfuse's own, in early releases.
            return message | {"content": text}
        case {"finish_reason": _, "cached": _, "content": _}:  # AutoGen's CreateResult.
            return reply | {"type": "AssistantMessage"}
        case {"finish_reason": _, "message": inner}:  # An event's attributes.
            said = decode_nested(inner)
            is_whole = isinstance(said, dict) and said.keys() & {"role", "content", "tool_calls"}
            return message | (said if is_whole else {"content": inner})
        case {"content": {"parts": _}}:  # Google's ADK, which `responses` reads with its usage.
            return reply
        case {"content": _} | {"tool_calls": _} if reply.keys() & {"finish_reason", "stop_reason"}:
            return message | {key: reply[key] for key in _OF_A_REPLY if key in reply}
        case {"text": text} if reply.keys() & {"toolCalls", "warnings"}:  # Vercel's result.
            return message | {"content": text, "tool_calls": reply.get("toolCalls")}
    return reply


def _is_traced_message(value: Any) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint(
        ("role", _EVENT_BODY, "event.name")
    )


def _langfuse_message(given: Any) -> Any:
    """Convert a message, which Langfuse may have copied whole from an OpenTelemetry event."""
    message = decode_nested(given)
    if not _is_traced_message(message):
        return with_content_restored(message) if dialect_of(message) else given
    if _EVENT_BODY in message or "event.name" in message:
        body = decode_nested(message.get(_EVENT_BODY, message))
        event = "gen_ai.choice" if "message" in body else message.get("event.name")
        role = str(body.get("role") or message.get("role")).lower()
        return message_in_event(event or f"gen_ai.{role}.message", body) or {
            "role": role,
            "content": "",
        }
    # LangChain's handler adds what the provider sent, of which only the calls are sent back.
    extra = message.get("additional_kwargs") or {}
    plain = {key: value for key, value in message.items() if key != "additional_kwargs"}
    kept = {
        key: extra[key]
        for key in ("tool_calls", "tool_call_id")
        if extra.get(key) and not plain.get(key)
    }
    return with_content_restored(message) if "blocks" in message else decoded_message(plain | kept)


def _are_messages(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(dialect_of, value))


def _is_definition(item: Any) -> bool:
    match item:
        case {
            "role": "tool",
            "content": {"function": _} | {"name": _} | {"function_declarations": _},
        }:
            return "tool_call_id" not in item
    return False
