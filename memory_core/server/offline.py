"""What the quoting reader needs to answer a watched call, in either provider's shape."""

import json
import re
import threading
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from anyio import to_thread
from cachetools import FIFOCache
from fastapi import HTTPException, Request

from memory_core.counting import make_counter
from memory_core.errors import InvalidInput
from memory_core.hosting.tenant import TenantSpace
from memory_core.json_data import Json, encodable, to_json
from memory_core.messages import excerpt
from memory_core.models.quoting_reader import quoting_reader
from memory_core.server.routing import CallerInfo
from memory_core.server.upstream import UpstreamResponse

MODEL = "quoting-reader"

Route = Callable[[CallerInfo, Json], Json | list[str]]
"""Answers a request's body with a JSON body, or with a list of a stream's events."""

_MAX_RESPONSES = 200

# For a call that names an earlier response, whose messages a provider then supplies.
_history: WeakKeyDictionary[TenantSpace, FIFOCache[str, list[Json]]] = WeakKeyDictionary()
_history_lock = threading.Lock()


class OfflineApi(NamedTuple):
    """The routes of one provider that the quoting reader answers."""

    endpoint: str
    """What to call the endpoint that is not configured."""
    posts: Mapping[str, Route]
    gets: Mapping[str, Json]

    async def respond(
        self, caller: CallerInfo, request: Request, route: str, body: bytes
    ) -> UpstreamResponse:
        """Answer a watched call as the provider would."""
        route = route.rstrip("/")
        if request.method == "GET" and route in self.gets:
            return _as_response(self.gets[route])
        if request.method == "POST" and (post := self.posts.get(route)):
            return _as_response(await to_thread.run_sync(lambda: post(caller, _parsed(body))))
        posts = ", ".join(f"POST {each}" for each in self.posts)
        raise HTTPException(
            404,
            f"No {self.endpoint} is configured, and the quoting reader answers only {posts} and "
            "GET models.",
        )


def _as_response(content: Json | list[str]) -> UpstreamResponse:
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


def _parsed(body: bytes) -> Json:
    try:
        payload = json.loads(body)
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise HTTPException(400, "The body must be a JSON object.")
    return payload


def listed_messages(payload: Json) -> list[Any]:
    listed = payload.get("messages")
    if not isinstance(listed, list) or not listed:
        raise InvalidInput('The request needs "messages", a list of one or more.')
    return listed


def prompt_tokens(caller: CallerInfo, messages: list[Json]) -> int:
    counter = make_counter(caller.host.settings.counter)
    return sum(map(counter.message, messages)) + counter.priming


def quoted_reply(caller: CallerInfo, messages: list[Json]) -> tuple[Json, int]:
    """Return the quoting reader's reply, and its tokens."""
    counter = make_counter(caller.host.settings.counter)
    reply = {"role": "assistant", "content": quoting_reader(messages)}
    return reply, counter.message(reply) - counter.message({**reply, "content": ""})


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
