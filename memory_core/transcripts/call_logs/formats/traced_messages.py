"""Convert messages as tracers record them into request bodies that `bodies` can read.

The `*_in` functions read the attributes and events of OpenTelemetry's GenAI conventions, old and
new. The `langfuse_*` functions undo what Langfuse's integrations do to an input or output. Both
readers need both, since Langfuse's SDK writes spans and its exports keep spans' attributes.
"""

import re
from typing import Any

from memory_core.json_data import Json
from memory_core.messages import KINDS
from memory_core.transcripts.base import Notes
from memory_core.transcripts.bodies import dialect_of, list_key
from memory_core.transcripts.call_logs.formats.traced_content import (
    from_labelled_lines,
    from_repr,
    with_content_restored,
)
from memory_core.transcripts.fields import decode_nested, fields_of, first_field, parse_if_json
from memory_core.transcripts.parts import as_text, function_call, standard_call, text_part
from memory_core.transcripts.readers import vercel

_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_EVENT_BODY = "gen_ai.event.content"
_OF_A_REPLY = ("content", "tool_calls", "finish_reason", "stop_reason", "model", "usage")
_LISTS = ("tool_calls", "reasoning_details")


class CutShort(Exception):
    """An attribute's JSON is not whole, as under a limit on the length of attributes."""


def prompt_in(attributes: Json) -> list[Json]:
    return _messages(
        attributes, ("gen_ai.input.messages", "ai.prompt.messages"), "gen_ai.prompt", "user"
    )


def instructions_in(attributes: Json) -> list[Json]:
    """Return the system message that is recorded apart from the prompt, if there is one."""
    key = "gen_ai.system_instructions"
    given = decode_nested(attributes.get(key))
    if isinstance(given, str) and given.lstrip().startswith("[{"):
        raise CutShort(key)
    if not given:
        return []
    parts = given if isinstance(given, list) else [attributes[key]]
    typed = [text_part(part) if isinstance(part, str) else part for part in parts]
    return [{"role": "system", "parts": typed}]


def replies_in(attributes: Json) -> list[Json]:
    """Return the reply of each choice."""
    text, calls = attributes.get("ai.response.text"), attributes.get("ai.response.toolCalls")
    if text or calls:  # The Vercel AI SDK's.
        return [_chat_message({"role": "assistant", "content": text, "tool_calls": calls})]
    return _messages(attributes, ("gen_ai.output.messages",), "gen_ai.completion", "assistant")


def tools_in(attributes: Json) -> Any:
    listed = decode_nested(first_field(attributes, "gen_ai.tool.definitions", "ai.prompt.tools"))
    spread = numbered(attributes, "llm.request.functions")
    return [decode_nested(tool) for tool in listed or ()] or [
        tool | {"parameters": parse_if_json(tool.get("parameters"))} for tool in spread
    ]


def finish_reason_in(attributes: Json) -> Any:
    reasons = decode_nested(attributes.get("gen_ai.response.finish_reasons"))
    given = reasons[0] if isinstance(reasons, list) and reasons else reasons
    return given or attributes.get("gen_ai.completion.0.finish_reason")


def message_in_event(event: str, body: Any) -> Json | None:
    """Return an event's message; None if it is of another kind or has no content recorded."""
    fields = decode_nested(body)
    if not isinstance(fields, dict):
        return None
    if event == "gen_ai.choice":
        role, reply = "assistant", fields.get("message")
        if isinstance(decode_nested(reply), dict):
            fields = decode_nested(reply)
        elif "message" in fields:
            fields = reply
    elif found := _EVENT.fullmatch(event):
        role = found[1]
    else:
        return None
    if not isinstance(fields, dict):
        return _decoded({"role": role, "content": fields}) if fields else None
    if "content" not in fields and "tool_calls" not in fields:
        return None
    return _chat_message({"role": role} | fields)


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
    messages = _with_calls_out_of_text(messages)
    return body | {"messages": pair_tool_results(messages), "tools": body.get("tools") or tools}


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


def pair_tool_results(messages: list[Any]) -> list[Any]:
    """Pair results with their calls, where a tracer has dropped the ids or misnamed the roles.

    LangChain's JavaScript handler gives a result its tool's name as the role.
    """
    paired: list[Any] = []
    waiting: list[Json] = []
    for message in messages:
        if not isinstance(message, dict):
            waiting = []
        elif call := _answered_call(message, waiting):
            waiting.remove(call)
            message = message | {"role": "tool", "tool_call_id": call.get("id")}
            if _is_data(message["content"]):
                message["content"] = as_text(message["content"])
        else:
            waiting = list(message.get("tool_calls") or ())
            if message.get("role") == "tool" and _is_data(message.get("content")):
                message = message | {"content": as_text(message["content"])}
        paired.append(message)
    return paired


def join_replies(messages: list[Any]) -> list[Any]:
    """Join the pieces of a reply, where its reasoning, its text and each call are listed apart."""
    joined: list[Any] = []
    for message in messages:
        match joined[-1:], message:
            case [{"role": "assistant"} as last], {"role": "assistant"} if not (
                last.get("content") and message.get("content")
            ):
                both = {
                    key: last[key] + message[key]
                    for key in _LISTS
                    if last.get(key) and message.get(key)
                }
                joined[-1] = last | {key: value for key, value in message.items() if value} | both
            case _:
                joined.append(message)
    return joined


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
    replies = _with_calls_out_of_text(list(map(_langfuse_message, listed)))
    return replies if isinstance(found, list) else replies[0]


def _with_message_restored(choice: Any) -> Any:
    match choice:
        case {"message": {"role": _} as message}:
            return choice | {"message": _decoded(message)}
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
    return with_content_restored(message) if "blocks" in message else _decoded(plain | kept)


def _messages(attributes: Json, keys: tuple[str, ...], older: str, role: str) -> list[Json]:
    """Read the first of these attributes that is set, or else those numbered under `older`."""
    key = next((key for key in keys if attributes.get(key)), older)
    given = decode_nested(attributes.get(key))
    if isinstance(given, str):
        if given.lstrip().startswith("[{"):
            raise CutShort(key)
        return [{"role": role, "content": given}]
    if isinstance(given, dict):
        given = given.get("messages", [given])
    if given is None:
        spread = [{"role": role} | each for each in numbered(attributes, older)]
        return list(map(_chat_message, _with_calls_out_of_text(spread)))
    return [dict(message) for message in given]


def numbered(attributes: Json, prefix: str) -> list[Json]:
    """Reassemble a list that was spread over attributes such as gen_ai.prompt.0.role."""
    items: dict[int, Json] = {}
    for key, value in attributes.items():
        if key.startswith(prefix + "."):
            number, _, field = key[len(prefix) + 1 :].partition(".")
            if number.isdecimal():
                items.setdefault(int(number), {})[field] = value
    return [items[number] for number in sorted(items)]


def _chat_message(fields: Json) -> Json:
    """Gather a message from the attributes or the event that it was spread over."""
    role, content = str(fields["role"]).lower(), fields.get("content")
    if role == "tool":
        id = fields.get("tool_call_id") or fields.get("id")
        return _decoded({"role": role, "content": as_text(content), "tool_call_id": id})
    if isinstance(content, str) and content.startswith('[{"type"') and not _calls_in_text(content):
        content = parse_if_json(content)
    calls = fields.get("tool_calls") or numbered(fields, "tool_calls")
    message = {"role": role, "content": content} | ({"tool_calls": calls} if calls else {})
    return _decoded(message)


def _decoded(message: Json) -> Json:
    """Undo a tracer's encoding of one message's content and calls."""
    match message:
        case {
            "role": "system" | "user" | "assistant" | "model" as role,
            "content": {"parts": parts},
        }:
            message = {"role": role, "parts": parts}  # Gemini's whole message.
        case {"role": "tool-call" | "tool-response" as role}:  # smolagents sends these as text.
            message = message | {"role": "assistant" if role == "tool-call" else "user"}
    if calls := decode_nested(message.get("tool_calls")):
        message = message | {"tool_calls": list(map(_typed_call, calls))}
    return with_content_restored(message)


def _typed_call(call: Json) -> Json:
    """Convert a call, and give it the type and the arguments that tracers omit."""
    if "function" not in call:
        return standard_call(call)
    called = call["function"]
    return call | function_call(called["name"], called.get("arguments"), call.get("id"))


def _calls_in_text(content: Any) -> list[Json]:
    """Return the calls that Koog writes as a message's text."""
    if isinstance(content, str) and content.startswith("[{") and '"function"' in content:
        match parse_if_json(content):
            case [{"type": "function", "id": _, "function": {"name": _}}, *_] as calls:
                return list(calls)
    return []


def _with_calls_out_of_text(messages: list[Any]) -> list[Any]:
    """Convert Koog's calls, each a message of its own, whose role in a prompt is "tool"."""
    converted, has_any = [], False
    for message in messages:
        match message:
            case {"role": "tool", "content": text} | {
                "finish_reason": "tool_calls",
                "content": text,
            } if not message.get("tool_call_id") and (calls := _calls_in_text(text)):
                message, has_any = {"role": "assistant", "content": None, "tool_calls": calls}, True
        converted.append(message)
    return join_replies(converted) if has_any else messages


def _answered_call(message: Json, waiting: list[Json]) -> Json | None:
    role, id = message.get("role"), message.get("tool_call_id")
    if "content" not in message or (role != "tool" and role in KINDS):
        return None
    if dialect_of(message) is vercel.DIALECT:  # Its parts have the ids.
        return None
    for call in waiting:
        is_named = role in ("tool", call.get("function", {}).get("name"))
        if call.get("id") == id if id else is_named:
            return call
    return None


def _is_data(content: Any) -> bool:
    """Tell a tool's own data, which a tracer has parsed, from a text or a list of parts."""
    if isinstance(content, list):
        return not all(isinstance(x, dict) and x.keys() & {"type", "text"} for x in content)
    return not isinstance(content, str | None)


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
