"""Serves OpenAI's routes with the quoting reader, for a watch when no endpoint is configured."""

import json
import re
import secrets
import threading
import time
from collections.abc import AsyncIterator, Iterator
from typing import Any
from weakref import WeakKeyDictionary

from anyio import to_thread
from cachetools import FIFOCache
from fastapi import HTTPException, Request

from memory_core.counting import make_counter
from memory_core.errors import InvalidInput
from memory_core.hosting.tenant import TenantSpace
from memory_core.json_data import Json, encodable, to_json
from memory_core.messages import checked_message, excerpt
from memory_core.models.quoting_reader import quoting_reader
from memory_core.server.routing import CallerInfo
from memory_core.server.upstream import UpstreamResponse
from memory_core.transcripts.base import Notes
from memory_core.transcripts.bodies import read_request

MODEL = "quoting-reader"

_MAX_RESPONSES = 200

# For previous_response_id, by which a provider supplies the earlier messages.
_history: WeakKeyDictionary[TenantSpace, FIFOCache[str, list[Json]]] = WeakKeyDictionary()
_history_lock = threading.Lock()


async def respond(
    caller: CallerInfo, request: Request, route: str, body: bytes
) -> UpstreamResponse:
    """Answer a watched call as an OpenAI endpoint would."""
    called = request.method, route.rstrip("/")
    if called == ("GET", "models"):
        model = {"id": MODEL, "object": "model", "created": 0, "owned_by": "memory-lab"}
        return _as_response({"object": "list", "data": [model]})
    if called == ("POST", "chat/completions"):
        return _as_response(await to_thread.run_sync(_completion, caller, body))
    if called == ("POST", "responses"):
        return _as_response(await to_thread.run_sync(_response, caller, body))
    raise HTTPException(
        404,
        "No endpoint is configured, and the quoting reader answers only POST chat/completions, "
        "POST responses and GET models.",
    )


def _as_response(content: Json | list[str]) -> UpstreamResponse:
    """Wrap a JSON body, or a list of a stream's events, as an endpoint's response."""

    async def chunks() -> AsyncIterator[bytes]:
        for text in content if isinstance(content, list) else [_json(content)]:
            yield text.encode()

    async def close() -> None:
        """It holds no connection."""

    kind = b"text/event-stream" if isinstance(content, list) else b"application/json"
    return UpstreamResponse(200, [(b"content-type", kind)], chunks(), close)


def _completion(caller: CallerInfo, body: bytes) -> Json | list[str]:
    """Answer POST chat/completions."""
    payload = _parse_body(body)
    listed = payload.get("messages")
    if not isinstance(listed, list) or not listed:
        raise InvalidInput('The request needs "messages", a list of one or more.')
    messages = [checked_message(each, f"Message {n}") for n, each in enumerate(listed, 1)]
    reply, read, written = _reply(caller, messages)
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    base = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": MODEL}
    if not payload.get("stream"):
        choice = {"index": 0, "message": reply, "finish_reason": "stop"}
        return {**base, "object": "chat.completion", "choices": [choice], "usage": usage}
    deltas = [{"role": "assistant"}, *({"content": word} for word in _words(reply)), {}]
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": delta, "finish_reason": None if delta else "stop"}]}
        for delta in deltas
    ]
    match payload:
        case {"stream_options": {"include_usage": True}}:
            chunks.append({"choices": [], "usage": usage})
    events = (_json({**base, "object": "chat.completion.chunk", **chunk}) for chunk in chunks)
    return [f"data: {event}\n\n" for event in (*events, "[DONE]")]


def _response(caller: CallerInfo, body: bytes) -> Json | list[str]:
    """Answer POST responses."""
    payload, id = _parse_body(body), f"resp_{secrets.token_hex(16)}"
    if not payload.get("input"):
        raise InvalidInput('The request needs "input": text, or a list of items.')
    messages = read_request({"input": payload["input"]}, "The request", Notes()).messages
    messages = [*_previous_messages(caller.space, payload.get("previous_response_id")), *messages]
    system = {"role": "system", "content": payload.get("instructions")}
    opening = [checked_message(system, "The instructions")] if system["content"] else []
    reply, read, written = _reply(caller, [*opening, *messages])
    if payload.get("store") is not False:
        _remember(caller.space, id, [*messages, reply])
    part = {"type": "output_text", "text": reply["content"], "annotations": []}
    item = {"id": f"msg_{secrets.token_hex(16)}", "type": "message", "role": "assistant"}
    response = {
        **{"id": id, "object": "response", "created_at": int(time.time()), "model": MODEL},
        **{"status": "completed", "tools": [], "tool_choice": "auto", "parallel_tool_calls": True},
        "output": [{**item, "status": "completed", "content": [part]}],
        "usage": {
            **{"input_tokens": read, "output_tokens": written, "total_tokens": read + written},
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
    if not payload.get("stream"):
        return response
    return [
        f"event: response.{kind}\ndata: "
        f"{_json({'type': f'response.{kind}', 'sequence_number': number, **fields})}\n\n"
        for number, (kind, fields) in enumerate(_events(response, _words(reply)))
    ]


def _events(response: Json, words: list[str]) -> Iterator[tuple[str, Json]]:
    item = response["output"][0]
    part, begun = item["content"][0], {"status": "in_progress"}
    at = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    yield "created", {"response": {**response, **begun, "output": [], "usage": None}}
    yield "output_item.added", {"output_index": 0, "item": {**item, **begun, "content": []}}
    yield "content_part.added", {**at, "part": {**part, "text": ""}}
    for word in words:
        yield "output_text.delta", {**at, "delta": word, "logprobs": []}
    yield "output_text.done", {**at, "text": part["text"], "logprobs": []}
    yield "content_part.done", {**at, "part": part}
    yield "output_item.done", {"output_index": 0, "item": item}
    yield "completed", {"response": response}


def _parse_body(body: bytes) -> Json:
    try:
        payload = json.loads(body)
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise HTTPException(400, "The body must be a JSON object.")
    return payload


def _reply(caller: CallerInfo, messages: list[Json]) -> tuple[Json, int, int]:
    """Return the quoting reader's reply, the prompt's tokens and the reply's tokens."""
    counter = make_counter(caller.host.settings.counter)
    reply = {"role": "assistant", "content": quoting_reader(messages)}
    reply_tokens = counter.message(reply) - counter.message({**reply, "content": ""})
    return reply, sum(map(counter.message, messages)) + counter.priming, reply_tokens


def _previous_messages(space: TenantSpace, id: Any) -> list[Json]:
    with _history_lock:
        found = _history[space].get(str(id)) if space in _history else None
    if id and found is None:
        shown = excerpt(str(id), 80)
        raise HTTPException(404, f"The response {shown!r} is not kept, or no longer.")
    return found or []


def _remember(space: TenantSpace, id: str, messages: list[Json]) -> None:
    with _history_lock:
        _history.setdefault(space, FIFOCache(_MAX_RESPONSES))[id] = messages


def _words(reply: Json) -> list[str]:
    return re.findall(r"\s*\S+|\s+", reply["content"])


def _json(value: Any) -> str:
    return to_json(encodable(value))
