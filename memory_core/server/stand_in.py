"""The quoting reader behind OpenAI's routes, for a watch that has no endpoint."""

import json
import re
import secrets
import threading
import time
from collections.abc import AsyncIterator, Iterator
from typing import Any
from weakref import WeakKeyDictionary

from anyio import to_thread
from fastapi import HTTPException, Request

from memory_core.counting import make_counter
from memory_core.errors import InvalidInput
from memory_core.hosting.tenant import TenantSpace
from memory_core.json_data import Json, encodable, to_json
from memory_core.messages import checked_message, excerpt
from memory_core.models.quoting_reader import quoting_reader
from memory_core.server.caller import Admitted
from memory_core.server.upstream import Answer
from memory_core.transcripts.bodies import read_request
from memory_core.transcripts.notes import Notes

MODEL = "quoting-reader"

_KEPT_RESPONSES = 200

# For previous_response_id, by which a provider supplies the earlier messages.
_kept: WeakKeyDictionary[TenantSpace, dict[str, list[Json]]] = WeakKeyDictionary()
_keeping = threading.Lock()


async def answer(caller: Admitted, request: Request, route: str, body: bytes) -> Answer:
    called = request.method, route.rstrip("/")
    if called == ("GET", "models"):
        model = {"id": MODEL, "object": "model", "created": 0, "owned_by": "memory-lab"}
        return _as_answer({"object": "list", "data": [model]})
    if called == ("POST", "chat/completions"):
        return _as_answer(await to_thread.run_sync(_completion, caller, body))
    if called == ("POST", "responses"):
        return _as_answer(await to_thread.run_sync(_response, caller, body))
    raise HTTPException(
        404,
        "No endpoint is configured, and the quoting reader answers only POST chat/completions, "
        "POST responses and GET models.",
    )


def _as_answer(said: Json | list[str]) -> Answer:
    """`said` is a body, or the events of a stream."""

    async def chunks() -> AsyncIterator[bytes]:
        for text in said if isinstance(said, list) else [_json(said)]:
            yield text.encode()

    async def close() -> None:
        """It holds no connection."""

    kind = b"text/event-stream" if isinstance(said, list) else b"application/json"
    return Answer(200, [(b"content-type", kind)], chunks(), close)


def _completion(caller: Admitted, body: bytes) -> Json | list[str]:
    asked = _read(body)
    listed = asked.get("messages")
    if not isinstance(listed, list) or not listed:
        raise InvalidInput('The request needs "messages", a list of one or more.')
    messages = [checked_message(each, f"Message {n}") for n, each in enumerate(listed, 1)]
    reply, read, written = _reply(caller, messages)
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    known = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": MODEL}
    if not asked.get("stream"):
        choice = {"index": 0, "message": reply, "finish_reason": "stop"}
        return {**known, "object": "chat.completion", "choices": [choice], "usage": usage}
    deltas = [{"role": "assistant"}, *({"content": word} for word in _words(reply)), {}]
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": delta, "finish_reason": None if delta else "stop"}]}
        for delta in deltas
    ]
    match asked:
        case {"stream_options": {"include_usage": True}}:
            chunks.append({"choices": [], "usage": usage})
    events = (_json({**known, "object": "chat.completion.chunk", **chunk}) for chunk in chunks)
    return [f"data: {event}\n\n" for event in (*events, "[DONE]")]


def _response(caller: Admitted, body: bytes) -> Json | list[str]:
    asked, id = _read(body), f"resp_{secrets.token_hex(16)}"
    if not asked.get("input"):
        raise InvalidInput('The request needs "input": text, or a list of items.')
    said = read_request({"input": asked["input"]}, "The request", Notes()).messages
    said = [*_earlier(caller.space, asked.get("previous_response_id")), *said]
    system = {"role": "system", "content": asked.get("instructions")}
    opening = [checked_message(system, "The instructions")] if system["content"] else []
    reply, read, written = _reply(caller, [*opening, *said])
    if asked.get("store") is not False:
        _keep(caller.space, id, [*said, reply])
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
    if not asked.get("stream"):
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


def _read(body: bytes) -> Json:
    try:
        asked = json.loads(body)
    except (ValueError, RecursionError):
        asked = None
    if not isinstance(asked, dict):
        raise HTTPException(400, "The body must be a JSON object.")
    return asked


def _reply(caller: Admitted, messages: list[Json]) -> tuple[Json, int, int]:
    """With the tokens of the prompt and of the reply."""
    counter = make_counter(caller.host.settings.counter)
    reply = {"role": "assistant", "content": quoting_reader(messages)}
    written = counter.message(reply) - counter.message({**reply, "content": ""})
    return reply, sum(map(counter.message, messages)) + counter.priming, written


def _earlier(space: TenantSpace, id: Any) -> list[Json]:
    with _keeping:
        found = _kept.get(space, {}).get(str(id)) if id else []
    if found is None:
        raise HTTPException(
            404, f"The response {excerpt(str(id), 80)!r} is not kept, or no longer."
        )
    return found


def _keep(space: TenantSpace, id: str, messages: list[Json]) -> None:
    with _keeping:
        kept = _kept.setdefault(space, {})
        kept[id] = messages
        if len(kept) > _KEPT_RESPONSES:
            del kept[next(iter(kept))]


def _words(reply: Json) -> list[str]:
    return re.findall(r"\s*\S+|\s+", reply["content"])


def _json(value: Any) -> str:
    return to_json(encodable(value))
