"""Serves OpenAI's routes with the quoting reader, for a watch when no endpoint is configured."""

import secrets
import time
from collections.abc import Iterator

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import checked_message
from memory_core.server.offline import (
    MODEL,
    OfflineApi,
    json_text,
    listed_messages,
    named_event,
    previous_messages,
    prompt_tokens,
    quoted_reply,
    remember,
    words_of,
)
from memory_core.server.routing import CallerInfo
from memory_core.transcripts.base import Notes
from memory_core.transcripts.bodies import read_request

_MODEL_INFO = {"id": MODEL, "object": "model", "created": 0, "owned_by": "memory-lab"}


def _completion(caller: CallerInfo, payload: Json) -> Json | list[str]:
    """Answer POST chat/completions."""
    listed = listed_messages(payload)
    messages = [checked_message(each, f"Message {n}") for n, each in enumerate(listed, 1)]
    reply, written = quoted_reply(caller, messages)
    read = prompt_tokens(caller, messages)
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


def _response(caller: CallerInfo, payload: Json) -> Json | list[str]:
    """Answer POST responses."""
    id = f"resp_{secrets.token_hex(16)}"
    if not payload.get("input"):
        raise InvalidInput('The request needs "input": text, or a list of items.')
    messages = read_request({"input": payload["input"]}, "The request", Notes()).messages
    messages = [*previous_messages(caller.space, payload.get("previous_response_id")), *messages]
    system = {"role": "system", "content": payload.get("instructions")}
    opening = [checked_message(system, "The instructions")] if system["content"] else []
    reply, written = quoted_reply(caller, [*opening, *messages])
    read = prompt_tokens(caller, [*opening, *messages])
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


API = OfflineApi(
    "endpoint",
    posts={"chat/completions": _completion, "responses": _response},
    gets={"models": {"object": "list", "data": [_MODEL_INFO]}},
)
