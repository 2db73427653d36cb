"""Read messages from the attributes and events of OpenTelemetry's GenAI conventions."""

import re
from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.call_logs.formats.traced_messages import (
    calls_in_text,
    decoded_message,
    with_calls_out_of_text,
)
from memory_core.transcripts.fields import decode_nested, first_field, parse_if_json
from memory_core.transcripts.parts import as_text, text_part

_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")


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
        return decoded_message({"role": role, "content": fields}) if fields else None
    if "content" not in fields and "tool_calls" not in fields:
        return None
    return _chat_message({"role": role} | fields)


def numbered(attributes: Json, prefix: str) -> list[Json]:
    """Reassemble a list that was spread over attributes such as gen_ai.prompt.0.role."""
    items: dict[int, Json] = {}
    for key, value in attributes.items():
        if key.startswith(prefix + "."):
            number, _, field = key[len(prefix) + 1 :].partition(".")
            if number.isdecimal():
                items.setdefault(int(number), {})[field] = value
    return [items[number] for number in sorted(items)]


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
        return list(map(_chat_message, with_calls_out_of_text(spread)))
    return [dict(message) for message in given]


def _chat_message(fields: Json) -> Json:
    """Gather a message from the attributes or the event that it was spread over."""
    role, content = str(fields["role"]).lower(), fields.get("content")
    if role == "tool":
        id = fields.get("tool_call_id") or fields.get("id")
        return decoded_message({"role": role, "content": as_text(content), "tool_call_id": id})
    if isinstance(content, str) and content.startswith('[{"type"') and not calls_in_text(content):
        content = parse_if_json(content)
    calls = fields.get("tool_calls") or numbered(fields, "tool_calls")
    message = {"role": role, "content": content} | ({"tool_calls": calls} if calls else {})
    return decoded_message(message)
