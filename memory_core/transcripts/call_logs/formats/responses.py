"""Read the reply and the token usage from a response body, or as much of one as a log kept."""

import json
import re
from typing import Any, NamedTuple

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import text_of
from memory_core.models.anthropic_events import merge_events
from memory_core.models.chunks import merge_chunks
from memory_core.transcripts.base import Notes
from memory_core.transcripts.bodies import dialect_of, read_request
from memory_core.transcripts.draft import shaped_as
from memory_core.transcripts.fields import (
    as_id,
    as_name,
    decode_nested,
    fields_of,
    first_field,
    without_none,
)
from memory_core.transcripts.parts import as_text
from memory_core.transcripts.readers import bedrock, responses
from memory_core.transcripts.usage import usage_in

# They describe the response, and are no part of the message that Anthropic's response also is.
_RESPONSE_FIELDS = (
    *("id", "type", "model", "usage", "stop_reason", "stop_sequence", "finish_reason"),
    *("stop_details", "container", "context_management", "input_transformations"),
)
_BLOCKS = ("text", "tool_use", "thinking", "redacted_thinking")
_EVENT_STREAM = re.compile(r"\s*(?:(?:event|id|retry)?:.*\n\s*)*data: ?\{")
_CHUNK_LINES = re.compile(r'(?=.*"(?:delta|done|candidates)":)\{.*\}\s*\n\{')

FINAL_EVENTS = ("response.completed", "response.incomplete")
"""The Responses API's events that carry the whole response."""

# An object with one of these wraps a reply, and is not JSON that a model wrote.
_ENVELOPE_KEYS = {"finishreason", "stopreason", "usage", "usagemetadata", "generations"}
_ENVELOPE_KEYS |= {"toolcalls", "toolcallid", "choices", "candidates", "parts", "role"}


class Response(NamedTuple):
    """What was read from a response. `reply` is None if it holds no assistant message."""

    reply: Json | None
    report: Json
    id: str | None = None
    failed: bool = False


def read_response(value: Any, place: str, notes: Notes) -> Response:
    """Read a body, a message, a list of output items, a stream, or the reply's bare text."""
    try:
        body = _events_in(value) or decode_nested(value)
    except (ValueError, RecursionError):  # The stream broke off inside an event.
        return Response(None, {}, failed=True)
    if isinstance(body, list):
        body = _from_stream(body, place)
    fields = fields_of(body) if isinstance(body, dict) else {}
    items = _items(body, notes)
    if items is None and fields.get("error"):
        return Response(None, {}, failed=True)
    if items is None:
        # A model that was asked for JSON gives it as its text.
        text = value if isinstance(value, str) and not isinstance(body, str) else as_text(body)
        return Response({"role": "assistant", "content": text} if body else None, {})
    choice = fields_of(next(iter(_listed(first_field(fields, "choices", "candidates"))), None))
    report = without_none(
        model=as_name(first_field(fields, "model", "modelversion")),
        finish_reason=as_name(first_field(fields | choice, "finishreason", "stopreason")),
    )
    report |= usage_in(first_field(fields, "usage", "usagemetadata"))
    reply = _one_message(read_request(items, f"{place}, the response", notes).messages, notes)
    return Response(reply, report, as_id(fields.get("id")), not reply and bool(fields.get("error")))


def stream_events(text: str) -> list[Any]:
    """Parse the data of server-sent events. What follows the last blank line is no whole event."""
    # httpx2's parser needs a whole HTTP response in bytes, and a log's text may not be encodable.
    *blocks, _ = re.split(r"\n\n+", text.replace("\r\n", "\n").replace("\r", "\n"))
    lines = ([line[5:] for line in each.split("\n") if line.startswith("data:")] for each in blocks)
    payloads = map("\n".join, lines)
    return [json.loads(data) for data in payloads if data.strip() not in ("", "[DONE]")]


def standard_response(response: Any, notes: Notes) -> Any:
    """Convert a response that a framework has reshaped back to the provider's own form."""
    body = decode_nested(response)
    match body:
        case {"content": {"parts": list()}}:  # Google's ADK records one candidate.
            return body | {"candidates": [body]}
        case list([_, *_]) if all(map(_is_vercel_call, body)):
            return {"role": "assistant", "content": None, "tool_calls": body}
        case {"generations": [[{"message": dict(message)}, *_], *_]}:  # LangChain's LLMResult.
            return message
        case {"generations": [[{"text": str(text)}, *_], *_]}:
            return {"role": "assistant", "content": text}
        case {"output": {"message": _}, "usage": dict(usage)}:
            return body | {"usage": bedrock.standard_usage(usage)}
        case {"object": "response", "output": list(items)}:
            return body | {"output": _known_items(items, notes)}
    return response


def has_known_shape(response: Any) -> bool:
    """Tell a response or a message from bare text, and from JSON of any other shape."""
    return _items(decode_nested(standard_response(response, Notes())), Notes()) is not None


def echoed_request(response: Any) -> Json:
    """Return what a Responses API answer repeats of its request; a tracer may keep no more."""
    body = decode_nested(response)
    if not isinstance(body, dict) or body.get("object") != "response":
        return {}
    keys = ("instructions", "tools", "previous_response_id")
    return {key: body[key] for key in keys if body.get(key)}


def is_unread_envelope(response: Any, reply: Json) -> bool:
    """Tell whether the reply's text is merely the JSON of a response of an unknown shape."""
    body = decode_nested(response)
    if not isinstance(body, dict | list) or decode_nested(reply.get("content")) != body:
        return False
    objects = body if isinstance(body, list) else [body]
    return any(not _ENVELOPE_KEYS.isdisjoint(fields_of(each)) for each in objects)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _items(body: Any, notes: Notes) -> list[Any] | None:
    """Return the messages or output items of a response; None if its shape is unknown."""
    match body:
        case {"choices": [dict(choice), *others]} | {"candidates": [dict(choice), *others]}:
            notes.left_out("choices after a response's first", len(others))
            message = choice.get("message") or choice.get("content") or choice.get("text")
            if isinstance(message, str):
                return [{"role": "assistant", "content": message}]
            return [{"role": "assistant"} | message] if isinstance(message, dict) else []
        case {"choices": []} | {"candidates": []} | {"promptFeedback": _}:
            return []
        case {"output": list(items)} if all(map(dialect_of, items)):
            return items
        case {"message": dict(item)} | {"output": {"message": dict(item)}} if dialect_of(item):
            return [item]
        case {"role": _}:
            return [{key: value for key, value in body.items() if key not in _RESPONSE_FIELDS}]
        case {"content": str() | list()} | {"tool_calls": list()} if "type" not in body:
            return [{"role": "assistant"} | body] if "usage" in body or len(body) < 3 else None
        case dict() if dialect_of(body):
            return [body]
        case [{"message": dict()}, *_]:
            return _items({"choices": body}, notes)
        case [{"type": kind}, *_] if kind in _BLOCKS:
            return [{"role": "assistant", "content": body}]
        case [_, *_] if all(map(dialect_of, body)):
            return list(body)
    return None


def _one_message(messages: list[Json], notes: Notes) -> Json | None:
    """Return the last assistant message, without empty fields or those of the response."""
    replies = [message for message in messages if message["role"] == "assistant"]
    notes.left_out("messages in a response other than its last reply", len(messages[1:]))
    if not replies:
        return None
    reply = {
        key: value
        for key, value in replies[-1].items()
        if key == "content" or (value not in (None, [], {}) and key not in _RESPONSE_FIELDS)
    }
    parts = reply.get("content")
    if isinstance(parts, list) and all(part["type"] == "text" for part in parts):
        reply["content"] = text_of(reply)
    return reply


def _events_in(value: Any) -> list[Any]:
    """Parse a stream that was logged as text or as a list of lines. Return [] for anything else."""
    if isinstance(value, list) and value and all(isinstance(line, str) for line in value):
        value = "\n\n".join(value)
    if isinstance(value, str) and _EVENT_STREAM.match(value):
        return stream_events(f"{value}\n\n")
    if isinstance(value, str) and _CHUNK_LINES.match(value):
        return [json.loads(line) for line in value.split("\n") if line.strip()]
    return []


def _from_stream(items: list[Any], place: str) -> Any:
    """Return the response that a list of events adds up to, or any other list as it is."""
    for item in reversed(items):
        match item:
            case {"object": "chat.completion.chunk"} | {"choices": [{"delta": dict()}, *_]}:
                return _completion(items, place)
            case {"type": str(kind), "response": dict(response)}:
                return response if kind in FINAL_EVENTS else {"error": kind}
            case {"type": "message_start"}:
                with shaped_as(f"{place}, the response", "a stream of Anthropic's events"):
                    return merge_events(items) or {"error": "The stream broke off."}
            case {"candidates": list()} if len(items) > 1:
                raise _unreadable_stream(place, "Gemini's")
            case {"message": dict(), "done": False}:
                raise _unreadable_stream(place, "Ollama's")
    return items[0] if len(items) == 1 and "candidates" in fields_of(items[0]) else items


def _unreadable_stream(place: str, whose: str) -> InvalidInput:
    return InvalidInput(
        f"{place}: the response is a stream of {whose} events, which cannot be read; log the final "
        "message."
    )


def _completion(chunks: list[Json], place: str) -> Json:
    """Merge a stream's chunks. One that carries an error makes the whole call a failed one."""
    with shaped_as(f"{place}, the response", "a stream of chat completion chunks"):
        completion = merge_chunks(chunks)
    if completion.get("error"):
        return {"error": completion["error"]}
    message = completion["choices"][0]["message"]
    message["content"] = message["content"] or None
    return completion


def _is_vercel_call(item: Any) -> bool:
    return isinstance(item, dict) and "toolCallId" in item and "toolName" in item


def _known_items(items: list[Any], notes: Notes) -> list[Any]:
    known = []
    for item in items:
        if responses.may_be_item(item) and not dialect_of(item):
            responses.leave_out_item(item, notes)
        else:
            known.append(item)
    return known
