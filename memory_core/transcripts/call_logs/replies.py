"""The reply in a response body, or in as much of one as a log kept."""

import json
import re
from typing import Any, NamedTuple

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import text_of
from memory_core.models.chunks import merge_chunks
from memory_core.transcripts.bodies import dialect_of, read_request
from memory_core.transcripts.call_logs.fields import fields_of, first, label, structured
from memory_core.transcripts.call_logs.usage import known, name, usage_in
from memory_core.transcripts.draft import shaped_as
from memory_core.transcripts.notes import Notes
from memory_core.transcripts.parts import as_text

# They describe the response, and are no part of the message that Anthropic's response also is.
_ENVELOPE = ("id", "type", "model", "usage", "stop_reason", "stop_sequence", "finish_reason")
_BLOCKS = ("text", "tool_use", "thinking", "redacted_thinking")
_EVENT_STREAM = re.compile(r"\s*(?:(?:event|id|retry)?:.*\n\s*)*data: ?\{")
_CHUNK_LINES = re.compile(r'(?=.*"(?:delta|done|candidates)":)\{.*\}\s*\n\{')

ENDINGS = ("response.completed", "response.incomplete")
"""The Responses API's events that carry the whole response."""


class Response(NamedTuple):
    reply: Json | None
    report: Json
    id: str | None = None
    failed: bool = False


def read_response(value: Any, place: str, notes: Notes) -> Response:
    """`value` is a body, a message, a list of output items, a stream, or the reply's text."""
    try:
        body = _events_in(value) or structured(value)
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
    choice = fields_of(next(iter(_listed(first(fields, "choices", "candidates"))), None))
    report = known(
        model=name(first(fields, "model", "modelversion")),
        finish_reason=name(first(fields | choice, "finishreason", "stopreason")),
    )
    report |= usage_in(first(fields, "usage", "usagemetadata"))
    reply = _one_message(read_request(items, f"{place}, the response", notes).messages, notes)
    return Response(reply, report, label(fields.get("id")), not reply and bool(fields.get("error")))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _items(body: Any, notes: Notes) -> list[Any] | None:
    """None if it is no response of a known shape."""
    match body:
        case {"choices": [dict(choice), *others]} | {"candidates": [dict(choice), *others]}:
            notes.left_out("choices after a response's first", len(others))
            said = choice.get("message") or choice.get("content") or choice.get("text")
            if isinstance(said, str):
                return [{"role": "assistant", "content": said}]
            return [{"role": "assistant"} | said] if isinstance(said, dict) else []
        case {"choices": []} | {"candidates": []} | {"promptFeedback": _}:
            return []
        case {"output": list(items)} if all(map(dialect_of, items)):
            return items
        case {"message": dict(said)} | {"output": {"message": dict(said)}} if dialect_of(said):
            return [said]
        case {"role": _}:
            return [{key: item for key, item in body.items() if key not in _ENVELOPE}]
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
    replies = [message for message in messages if message["role"] == "assistant"]
    notes.left_out("messages in a response other than its last reply", len(messages[1:]))
    if not replies:
        return None
    reply = {
        key: value
        for key, value in replies[-1].items()
        if key == "content" or (value not in (None, [], {}) and key not in _ENVELOPE)
    }
    parts = reply.get("content")
    if isinstance(parts, list) and all(part["type"] == "text" for part in parts):
        reply["content"] = text_of(reply)
    return reply


def stream_events(text: str) -> list[Any]:
    """Parse the data of server-sent events. What follows the last blank line is no whole event."""
    *blocks, _ = re.split(r"\n\n+", text.replace("\r\n", "\n").replace("\r", "\n"))
    lines = ([line[5:] for line in each.split("\n") if line.startswith("data:")] for each in blocks)
    return [
        json.loads(data) for data in map("\n".join, lines) if data.strip() not in ("", "[DONE]")
    ]


def _events_in(value: Any) -> list[Any]:
    """Parse a stream that was logged as text, or as a list of its lines. Else return none."""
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
                return response if kind in ENDINGS else {"error": kind}
            case {"type": "message_start"}:
                raise _unreadable_stream(place, "Anthropic's")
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
