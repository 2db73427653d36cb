"""The messages of OpenTelemetry's GenAI conventions, old and new, for `bodies` to read."""

import re
from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.call_logs.fields import structured
from memory_core.transcripts.parts import as_text, function_call, parsed

_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")


def prompt_in(attributes: Json) -> list[Json]:
    return _messages(attributes, "gen_ai.input.messages", "gen_ai.prompt", "user")


def instructions_in(attributes: Json) -> list[Json]:
    """Give the system message that is recorded apart from the prompt, if there is one."""
    key = "gen_ai.system_instructions"
    given = structured(attributes.get(key))
    if isinstance(given, str) and given.lstrip().startswith("[{"):
        raise CutShort(key)
    if not given:
        return []
    parts = given if isinstance(given, list) else [attributes[key]]
    return [_conforming({"role": "system", "parts": parts})]


def replies_in(attributes: Json) -> list[Json]:
    """One for each choice."""
    return _messages(attributes, "gen_ai.output.messages", "gen_ai.completion", "assistant")


def tools_in(attributes: Json) -> Any:
    listed = structured(attributes.get("gen_ai.tool.definitions"))
    numbered = _numbered(attributes, "llm.request.functions")
    return [structured(tool) for tool in listed or ()] or [
        tool | {"parameters": parsed(tool.get("parameters"))} for tool in numbered
    ]


def finish_reason_in(attributes: Json) -> Any:
    reasons = structured(attributes.get("gen_ai.response.finish_reasons"))
    given = reasons[0] if isinstance(reasons, list) and reasons else reasons
    return given or attributes.get("gen_ai.completion.0.finish_reason")


def message_in_event(event: str, body: Any) -> Json | None:
    """None for another kind of event, and for one that was recorded without its content."""
    told = structured(body)
    if not isinstance(told, dict):
        return None
    if event == "gen_ai.choice":
        role, said = "assistant", told.get("message")
        told = structured(said) if isinstance(structured(said), dict) else said
    elif found := _EVENT.fullmatch(event):
        role = found[1]
    else:
        return None
    if not isinstance(told, dict):
        return {"role": role, "content": told} if told else None
    if "content" not in told and "tool_calls" not in told:
        return None
    return _flat({"role": role} | told | {"tool_call_id": told.get("id")})


def _messages(attributes: Json, key: str, older: str, role: str) -> list[Json]:
    given = structured(attributes.get(key) or attributes.get(older))
    if isinstance(given, str):
        if given.lstrip().startswith("[{"):
            raise CutShort(key if key in attributes else older)
        return [{"role": role, "content": given}]
    if isinstance(given, dict):
        given = given.get("messages", [given])
    if given is None:
        return [_flat({"role": role} | each) for each in _numbered(attributes, older)]
    return list(map(_conforming, given))


def _conforming(message: Json) -> Json:
    """Put a text part's words under "content", where some instrumentations do not have them."""

    def conforming(part: Any) -> Any:
        match part:
            case str(text) | {"type": "text", "text": text}:
                return {"type": "text", "content": text}
        return part

    if not isinstance(message.get("parts"), list):
        return message
    return message | {"parts": list(map(conforming, message["parts"]))}


class CutShort(Exception):
    """An attribute's JSON is not whole, as under a limit on the length of attributes."""


def _numbered(attributes: Json, prefix: str) -> list[Json]:
    """A list that was spread over attributes such as gen_ai.prompt.0.role."""
    items: dict[int, Json] = {}
    for key, value in attributes.items():
        if key.startswith(prefix + "."):
            number, _, field = key[len(prefix) + 1 :].partition(".")
            if number.isdecimal():
                items.setdefault(int(number), {})[field] = value
    return [items[number] for number in sorted(items)]


def _flat(told: Json) -> Json:
    content = told.get("content")
    if isinstance(content, str) and content.startswith('[{"type"') and told["role"] != "tool":
        content = parsed(content)
    calls = structured(told.get("tool_calls")) or _numbered(told, "tool_calls")
    if isinstance(content, dict) and told["role"] != "tool":
        if "parts" in content:  # Gemini's whole message.
            return {"role": told["role"], "parts": content["parts"]}
        content = [content]
    message = {"role": told["role"], "content": content}
    if calls:
        message["tool_calls"] = list(map(_call, calls))
    if told["role"] == "tool":
        message |= {"content": as_text(content), "tool_call_id": told.get("tool_call_id")}
    return message


def _call(call: Json) -> Json:
    called = call.get("function", call)
    return function_call(called["name"], called.get("arguments"), call.get("id"))
