"""Undo what any tracer may do to chat messages: encode calls, drop ids, split a reply."""

from typing import Any

from memory_core.json_data import Json
from memory_core.messages import KINDS
from memory_core.transcripts.bodies import dialect_of
from memory_core.transcripts.call_logs.formats.traced_content import (
    with_content_restored,
)
from memory_core.transcripts.fields import decode_nested, parse_if_json
from memory_core.transcripts.parts import as_text, function_call, standard_call
from memory_core.transcripts.readers import vercel

_LISTS = ("tool_calls", "reasoning_details")


def decoded_message(message: Json) -> Json:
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


def calls_in_text(content: Any) -> list[Json]:
    """Return the calls that Koog writes as a message's text."""
    if isinstance(content, str) and content.startswith("[{") and '"function"' in content:
        match parse_if_json(content):
            case [{"type": "function", "id": _, "function": {"name": _}}, *_] as calls:
                return list(calls)
    return []


def with_calls_out_of_text(messages: list[Any]) -> list[Any]:
    """Convert Koog's calls, each a message of its own, whose role in a prompt is "tool"."""
    converted, has_any = [], False
    for message in messages:
        match message:
            case {"role": "tool", "content": text} | {
                "finish_reason": "tool_calls",
                "content": text,
            } if not message.get("tool_call_id") and (calls := calls_in_text(text)):
                message, has_any = {"role": "assistant", "content": None, "tool_calls": calls}, True
        converted.append(message)
    return join_replies(converted) if has_any else messages


def _typed_call(call: Json) -> Json:
    """Convert a call, and give it the type and the arguments that tracers omit."""
    if "function" not in call:
        return standard_call(call)
    called = call["function"]
    return call | function_call(called["name"], called.get("arguments"), call.get("id"))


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
