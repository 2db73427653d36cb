"""Serves OpenAI's routes with the quoting reader, for a watch when no endpoint is configured."""

import secrets
import time
from collections.abc import Iterator

from anyio import to_thread
from fastapi import HTTPException, Request

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import checked_message
from memory_core.server.offline import (
    MODEL,
    as_response,
    json_text,
    named_event,
    parse_body,
    previous_messages,
    quoted_reply,
    remember,
    words_of,
)
from memory_core.server.routing import CallerInfo
from memory_core.server.upstream import UpstreamResponse
from memory_core.transcripts.base import Notes
from memory_core.transcripts.bodies import read_request


async def respond(
    caller: CallerInfo, request: Request, route: str, body: bytes
) -> UpstreamResponse:
    """Answer a watched call as an OpenAI endpoint would."""
    called = request.method, route.rstrip("/")
    if called == ("GET", "models"):
        model = {"id": MODEL, "object": "model", "created": 0, "owned_by": "memory-lab"}
        return as_response({"object": "list", "data": [model]})
    if called == ("POST", "chat/completions"):
        return as_response(await to_thread.run_sync(_completion, caller, body))
    if called == ("POST", "responses"):
        return as_response(await to_thread.run_sync(_response, caller, body))
    raise HTTPException(
        404,
        "No endpoint is configured, and the quoting reader answers only POST chat/completions, "
        "POST responses and GET models.",
    )


def _completion(caller: CallerInfo, body: bytes) -> Json | list[str]:
    """Answer POST chat/completions."""
    payload = parse_body(body)
    listed = payload.get("messages")
    if not isinstance(listed, list) or not listed:
        raise InvalidInput('The request needs "messages", a list of one or more.')
    messages = [checked_message(each, f"Message {n}") for n, each in enumerate(listed, 1)]
    reply, read, written = quoted_reply(caller, messages)
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    base = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": MODEL}
    if not payload.get("stream"):
        choice = {"index": 0, "message": reply, "finish_reason": "stop"}
        return {**base, "object": "chat.completion", "choices": [choice], "usage": usage}
    deltas = [{"role": "assistant"}, *({"content": word} for word in words_of(reply)), {}]
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": delta, "finish_reason": None if delta else "stop"}]}
        for delta in deltas
    ]
    match payload:
        case {"stream_options": {"include_usage": True}}:
            chunks.append({"choices": [], "usage": usage})
    events = (json_text({**base, "object": "chat.completion.chunk", **chunk}) for chunk in chunks)
    return [f"data: {event}\n\n" for event in (*events, "[DONE]")]


def _response(caller: CallerInfo, body: bytes) -> Json | list[str]:
    """Answer POST responses."""
    payload, id = parse_body(body), f"resp_{secrets.token_hex(16)}"
    if not payload.get("input"):
        raise InvalidInput('The request needs "input": text, or a list of items.')
    messages = read_request({"input": payload["input"]}, "The request", Notes()).messages
    messages = [*previous_messages(caller.space, payload.get("previous_response_id")), *messages]
    system = {"role": "system", "content": payload.get("instructions")}
    opening = [checked_message(system, "The instructions")] if system["content"] else []
    reply, read, written = quoted_reply(caller, [*opening, *messages])
    if payload.get("store") is not False:
        remember(caller.space, id, [*messages, reply])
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
        named_event(f"response.{kind}", {"sequence_number": number, **fields})
        for number, (kind, fields) in enumerate(_events(response, words_of(reply)))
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
