"""Serves Anthropic's routes with the quoting reader, for a watch when no endpoint is configured."""

import secrets
from collections.abc import Iterator

from memory_core.counting import make_counter, text_tokens
from memory_core.json_data import Json, to_json
from memory_core.server.offline import (
    MODEL,
    OfflineApi,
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

_MODEL_INFO = {
    "type": "model",
    "id": MODEL,
    "display_name": "Quoting reader",
    "created_at": "1970-01-01T00:00:00Z",
    "lifecycle": "active",
}


def _message(caller: CallerInfo, payload: Json) -> Json | list[str]:
    """Answer POST messages."""
    id = f"msg_{secrets.token_hex(12)}"
    messages, read = _prompt(caller, payload)
    reply, written = quoted_reply(caller, messages)
    if payload.get("thread"):
        remember(caller.space, id, [*(x for x in messages if x["role"] != "system"), reply])
    message = {
        **{"id": id, "type": "message", "role": "assistant", "model": MODEL},
        "content": [{"type": "text", "text": reply["content"]}],
        **{"stop_reason": "end_turn", "stop_sequence": None},
        "usage": {
            **{"input_tokens": read, "output_tokens": written},
            **{"cache_creation_input_tokens": 0, "cache_read_input_tokens": 0},
        },
    }
    if not payload.get("stream"):
        return message
    return [named_event(kind, fields) for kind, fields in _events(message, words_of(reply))]


def _count(caller: CallerInfo, payload: Json) -> Json:
    """Answer POST messages/count_tokens."""
    return {"input_tokens": _prompt(caller, payload)[1]}


def _prompt(caller: CallerInfo, payload: Json) -> tuple[list[Json], int]:
    """Return a request's messages in OpenAI's shape, and their tokens with those of its tools."""
    body = {key: payload.get(key) for key in ("system", "tools")}
    body["messages"] = listed_messages(payload)
    request, thread = read_request(body, "The request", Notes()), payload.get("thread")
    follows = thread.get("previous_message_id") if isinstance(thread, dict) else None
    messages = [*previous_messages(caller.space, follows), *request.messages]
    counter = make_counter(caller.host.settings.counter)
    tools = text_tokens(counter, to_json(request.tools)) if request.tools else 0
    return messages, prompt_tokens(caller, messages) + tools


def _events(message: Json, words: list[str]) -> Iterator[tuple[str, Json]]:
    usage = message["usage"]
    begun = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 0}}
    yield "message_start", {"message": message | begun}
    yield "content_block_start", {"index": 0, "content_block": {"type": "text", "text": ""}}
    for word in words:
        yield "content_block_delta", {"index": 0, "delta": {"type": "text_delta", "text": word}}
    yield "content_block_stop", {"index": 0}
    ending = {key: message[key] for key in ("stop_reason", "stop_sequence")}
    yield "message_delta", {"delta": ending, "usage": usage}
    yield "message_stop", {}


API = OfflineApi(
    "Anthropic endpoint",
    posts={"messages": _message, "messages/count_tokens": _count},
    gets={
        "models": {"data": [_MODEL_INFO], "has_more": False, "first_id": MODEL, "last_id": MODEL},
        f"models/{MODEL}": _MODEL_INFO,
    },
)
