"""What the quoting reader needs to answer a watched call, in either provider's shape."""

import json
import re
import threading
from collections.abc import AsyncIterator
from typing import Any
from weakref import WeakKeyDictionary

from cachetools import FIFOCache
from fastapi import HTTPException

from memory_core.counting import make_counter
from memory_core.hosting.tenant import TenantSpace
from memory_core.json_data import Json, encodable, to_json
from memory_core.messages import excerpt
from memory_core.models.quoting_reader import quoting_reader
from memory_core.server.routing import CallerInfo
from memory_core.server.upstream import UpstreamResponse

MODEL = "quoting-reader"

_MAX_RESPONSES = 200

# For a call that names an earlier response, whose messages a provider then supplies.
_history: WeakKeyDictionary[TenantSpace, FIFOCache[str, list[Json]]] = WeakKeyDictionary()
_history_lock = threading.Lock()


def as_response(content: Json | list[str]) -> UpstreamResponse:
    """Wrap a JSON body, or a list of a stream's events, as an endpoint's response."""

    async def chunks() -> AsyncIterator[bytes]:
        for text in content if isinstance(content, list) else [json_text(content)]:
            yield text.encode()

    async def close() -> None:
        """It holds no connection."""

    kind = b"text/event-stream" if isinstance(content, list) else b"application/json"
    return UpstreamResponse(200, [(b"content-type", kind)], chunks(), close)


def named_event(kind: str, fields: Json) -> str:
    return f"event: {kind}\ndata: {json_text({'type': kind, **fields})}\n\n"


def parse_body(body: bytes) -> Json:
    try:
        payload = json.loads(body)
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise HTTPException(400, "The body must be a JSON object.")
    return payload


def quoted_reply(caller: CallerInfo, messages: list[Json]) -> tuple[Json, int, int]:
    """Return the quoting reader's reply, the prompt's tokens and the reply's tokens."""
    counter = make_counter(caller.host.settings.counter)
    reply = {"role": "assistant", "content": quoting_reader(messages)}
    reply_tokens = counter.message(reply) - counter.message({**reply, "content": ""})
    return reply, sum(map(counter.message, messages)) + counter.priming, reply_tokens


def previous_messages(space: TenantSpace, id: Any) -> list[Json]:
    with _history_lock:
        found = _history[space].get(str(id)) if space in _history else None
    if id and found is None:
        shown = excerpt(str(id), 80)
        raise HTTPException(404, f"The response {shown!r} is not kept, or no longer.")
    return found or []


def remember(space: TenantSpace, id: str, messages: list[Json]) -> None:
    with _history_lock:
        _history.setdefault(space, FIFOCache(_MAX_RESPONSES))[id] = messages


def words_of(reply: Json) -> list[str]:
    return re.findall(r"\s*\S+|\s+", reply["content"])


def json_text(value: Any) -> str:
    return to_json(encodable(value))
