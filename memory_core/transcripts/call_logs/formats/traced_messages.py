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
from memory_core.transcripts.fields import decode_nested, fields_of, parse_if_json
from memory_core.transcripts.parts import as_text, function_call

_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")


class CutShort(Exception):
    """An attribute's JSON is not whole, as under a limit on the length of attributes."""


def prompt_in(attributes: Json) -> list[Json]:
    return _messages(attributes, "gen_ai.input.messages", "gen_ai.prompt", "user")


def instructions_in(attributes: Json) -> list[Json]:
    """Return the system message that is recorded apart from the prompt, if there is one."""
    key = "gen_ai.system_instructions"
    given = decode_nested(attributes.get(key))
    if isinstance(given, str) and given.lstrip().startswith("[{"):
        raise CutShort(key)
    if not given:
        return []
    parts = given if isinstance(given, list) else [attributes[key]]
    return [_with_standard_parts({"role": "system", "parts": parts})]


def replies_in(attributes: Json) -> list[Json]:
    """Return the reply of each choice."""
    return _messages(attributes, "gen_ai.output.messages", "gen_ai.completion", "assistant")


def tools_in(attributes: Json) -> Any:
    listed = decode_nested(attributes.get("gen_ai.tool.definitions"))
    numbered = _numbered(attributes, "llm.request.functions")
    return [decode_nested(tool) for tool in listed or ()] or [
        tool | {"parameters": parse_if_json(tool.get("parameters"))} for tool in numbered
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
        fields = decode_nested(reply) if isinstance(decode_nested(reply), dict) else reply
    elif found := _EVENT.fullmatch(event):
        role = found[1]
    else:
        return None
    if not isinstance(fields, dict):
        return {"role": role, "content": fields} if fields else None
    if "content" not in fields and "tool_calls" not in fields:
        return None
    return _chat_message({"role": role} | fields | {"tool_call_id": fields.get("id")})


def langfuse_request(given: Any) -> Any:
    """Convert a generation's input into a request.

    Return None if it holds no prompt, as when a decorator recorded a function's own arguments.
    """
    body = decode_nested(given)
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
    messages = [langfuse_message(item) for item in items if not _is_definition(item)]
    return body | {"messages": pair_tool_results(messages), "tools": body.get("tools") or tools}


def langfuse_metadata(metadata: Any, notes: Notes) -> Json:
    """Return as a request the instructions and tools that Langfuse left in a span's attributes."""
    fields = fields_of(metadata)
    attributes = decode_nested(fields.get("attributes"))
    if not isinstance(attributes, dict):
        return {}
    parameters = fields_of(attributes.get("model_request_parameters"))  # Pydantic AI's.
    tools = tools_in(attributes) or [
        *(parameters.get("functiontools") or ()),
        *(parameters.get("outputtools") or ()),
    ]
    if "ai.prompt.tools" in attributes:  # The Vercel AI SDK's.
        tools = list(map(decode_nested, decode_nested(fields.get("tools")) or ()))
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
            if isinstance(message["content"], dict):
                message["content"] = as_text(message["content"])
        else:
            waiting = list(message.get("tool_calls") or ())
        paired.append(message)
    return paired


def langfuse_message(given: Any) -> Any:
    """Convert the LangChain tool calls that LangChain's handler leaves in OpenAI's messages."""
    message = decode_nested(given)
    if not isinstance(message, dict) or "role" not in message:
        return given
    extra = message.get("additional_kwargs") or {}
    calls = message.get("tool_calls") or extra.get("tool_calls")
    plain = {key: value for key, value in message.items() if key != "additional_kwargs"}
    return plain | {"tool_calls": list(map(_from_langchain_call, calls))} if calls else plain


def _messages(attributes: Json, key: str, older: str, role: str) -> list[Json]:
    given = decode_nested(attributes.get(key) or attributes.get(older))
    if isinstance(given, str):
        if given.lstrip().startswith("[{"):
            raise CutShort(key if key in attributes else older)
        return [{"role": role, "content": given}]
    if isinstance(given, dict):
        given = given.get("messages", [given])
    if given is None:
        return [_chat_message({"role": role} | each) for each in _numbered(attributes, older)]
    return list(map(_with_standard_parts, given))


def _with_standard_parts(message: Json) -> Json:
    """Put a text part's words under "content", where some instrumentations do not have them."""

    def conforming(part: Any) -> Any:
        match part:
            case str(text) | {"type": "text", "text": text}:
                return {"type": "text", "content": text}
        return part

    if not isinstance(message.get("parts"), list):
        return message
    return message | {"parts": list(map(conforming, message["parts"]))}


def _numbered(attributes: Json, prefix: str) -> list[Json]:
    """Reassemble a list that was spread over attributes such as gen_ai.prompt.0.role."""
    items: dict[int, Json] = {}
    for key, value in attributes.items():
        if key.startswith(prefix + "."):
            number, _, field = key[len(prefix) + 1 :].partition(".")
            if number.isdecimal():
                items.setdefault(int(number), {})[field] = value
    return [items[number] for number in sorted(items)]


def _chat_message(fields: Json) -> Json:
    content = fields.get("content")
    if isinstance(content, str) and content.startswith('[{"type"') and fields["role"] != "tool":
        content = parse_if_json(content)
    calls = decode_nested(fields.get("tool_calls")) or _numbered(fields, "tool_calls")
    if isinstance(content, dict) and fields["role"] != "tool":
        if "parts" in content:  # Gemini's whole message.
            return {"role": fields["role"], "parts": content["parts"]}
        content = [content]
    message = {"role": fields["role"], "content": content}
    if calls:
        message["tool_calls"] = list(map(_call, calls))
    if fields["role"] == "tool":
        message |= {"content": as_text(content), "tool_call_id": fields.get("tool_call_id")}
    return message


def _call(call: Json) -> Json:
    called = call.get("function", call)
    return function_call(called["name"], called.get("arguments"), call.get("id"))


def _answered_call(message: Json, waiting: list[Json]) -> Json | None:
    role, id = message.get("role"), message.get("tool_call_id")
    if "content" not in message or (role != "tool" and role in KINDS):
        return None
    for call in waiting:
        is_named = role in ("tool", call.get("function", {}).get("name"))
        if call.get("id") == id if id else is_named:
            return call
    return None


def _from_langchain_call(call: Json) -> Json:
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
