"""The watch proxy's route: it relays a call, and hands a copy to the recording."""

import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import anyio
import httpx2
from fastapi import APIRouter, HTTPException, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from memory_core.errors import MemoryCoreError
from memory_core.hosting.key_value import now
from memory_core.hosting.watching import CONVERSATION_HEADER, Exchange, checked_watch, exchange
from memory_core.models.key_masking import KeyMask
from memory_core.server import offline_anthropic, offline_openai
from memory_core.server.errors import exception_response
from memory_core.server.routing import (
    ALL_METHODS,
    Caller,
    CallerInfo,
    is_anthropic_call,
    wait_for_disconnect,
)
from memory_core.server.upstream import UpstreamResponse, forward, keys_of_call

router = APIRouter(include_in_schema=False)

_OTHER_ROUTES = "calls to other routes, such as embeddings or models"
_HUNG_UP = "calls that the application gave up"
_COUNTING = "calls that only count tokens"
_RECORDED = ("chat/completions", "responses", "messages")
_LAST_EVENT = re.compile(
    rb'(\[DONE\]|("response\.(completed|incomplete)"|"type": ?"message_stop").*)\r?\n\r?\n\Z'
)
_TAIL = 256 * 1024
_DRAIN_SECONDS = 1


@router.api_route("/watch/{name}/v1/{route:path}", methods=ALL_METHODS)
async def watch(name: str, route: str, request: Request, caller: Caller) -> Response:
    checked_watch(name)
    settings, is_anthropic = caller.host.settings, is_anthropic_call(request.scope)
    if is_anthropic and route.startswith("v1/"):  # Its clients add /v1 themselves.
        raise _wrong_base_url(name, request)
    body = await request.body()
    capture = _Capture(caller, name, request, body)
    if request.method != "POST" or route.rstrip("/") not in _RECORDED:
        capture.reason = _COUNTING if route == "messages/count_tokens" else _OTHER_ROUTES
    if is_anthropic:
        call = forward if settings.anthropic.is_on else offline_anthropic.API.respond
    else:
        call = forward if settings.use_endpoint else offline_openai.API.respond
    return _Relay(partial(call, caller, request, route, body), capture)


@router.api_route("/watch/{name}/{route:path}", methods=ALL_METHODS)
async def wrong_base_url(name: str, request: Request) -> None:
    raise _wrong_base_url("NAME" if name == "v1" else checked_watch(name), request)


def _wrong_base_url(name: str, request: Request) -> HTTPException:
    base, route = f"/watch/{name}/v1", "chat/completions"
    if is_anthropic_call(request.scope):
        base, route = f"/watch/{name}", "v1/messages"
    return HTTPException(404, f"The base URL is {base}, and a call goes to {base}/{route}.")


class _Capture:
    """Collects one call's request and response as they pass, and submits them for recording."""

    def __init__(self, caller: CallerInfo, name: str, request: Request, body: bytes) -> None:
        self._enqueue = partial(caller.space.watches.take, name)
        self._request, self._body = request, body
        self._mask = KeyMask(keys_of_call(caller, request))
        self._began, self._started = now(), time.perf_counter()
        self._first_byte = 0.0
        self._headers = httpx2.Headers()
        self._answer = bytearray()
        self.is_submitted = False
        self.reason = ""
        """Why the call is not recorded, if it is not."""

    def begin(self, answer: UpstreamResponse) -> None:
        self._headers = httpx2.Headers(answer.headers)
        if not 200 <= answer.status < 300:
            self.reason = self.reason or exchange.FAILED

    def add(self, chunk: bytes) -> None:
        """Add a chunk. The last submits the call before it leaves, as a client may act at once."""
        self._first_byte = self._first_byte or time.perf_counter() - self._started
        if len(self._answer) + len(chunk) > exchange.MAX_ANSWER_BYTES:
            self.reason = self.reason or exchange.TOO_LARGE
            return
        self._answer += chunk
        if self._headers.get("content-length") == str(len(self._answer)) or self._has_ended():
            self.submit()

    def submit(self, otherwise: str = "") -> None:
        """Queue the call, or else the reason why it is not recorded. Later calls do nothing."""
        if not self.is_submitted:
            self.is_submitted = True
            reason = self.reason or otherwise
            self._enqueue(reason or exchange.without_keys(self._exchange(), self._mask))

    def submit_aborted(self) -> None:
        """Submit after a disconnect. Only decoding shows whether a compressed stream was whole."""
        is_compressed = self._is_stream and "content-encoding" in self._headers
        self.submit("" if is_compressed else _HUNG_UP)

    @property
    def _is_stream(self) -> bool:
        return self._headers.get("content-type", "").startswith("text/event-stream")

    def _has_ended(self) -> bool:
        start = self._answer.rfind(b"\ndata:", -_TAIL)
        return self._is_stream and bool(_LAST_EVENT.search(self._answer, max(start, 0)))

    def _exchange(self) -> Exchange:
        headers = self._request.headers
        label = headers.get(CONVERSATION_HEADER, "").encode("latin-1").decode("utf-8", "replace")
        return Exchange(
            self._mask.text(label) or None,
            self._body,
            bytes(self._answer),
            (headers.get("content-encoding", ""), self._headers.get("content-encoding", "")),
            self._is_stream,
            self._began,
            now(),
            self._first_byte,
            is_anthropic_call(self._request.scope),
        )


class _Relay(Response):
    """A response that relays the endpoint's, and cancels it as soon as the application hangs up."""

    def __init__(self, call: Callable[[], Awaitable[UpstreamResponse]], capture: _Capture) -> None:
        super().__init__()
        self._call, self._capture = call, capture

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def cancel_on_disconnect() -> None:
            await wait_for_disconnect(receive)
            # Clients hang up at the last event. Reading to the end keeps the endpoint's connection.
            await anyio.sleep(_DRAIN_SECONDS if self._capture.is_submitted else 0)
            tasks.cancel_scope.cancel()

        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(cancel_on_disconnect)
                await self._relay(scope, receive, send)
                tasks.cancel_scope.cancel()
        finally:
            self._capture.submit_aborted()

    async def _relay(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            answer = await self._call()
        except (MemoryCoreError, HTTPException) as error:
            self._capture.submit(exchange.FAILED)
            await exception_response(scope, error)(scope, receive, send)
            return
        try:
            self._capture.begin(answer)
            start = {"status": answer.status, "headers": answer.headers}
            await send({"type": "http.response.start", **start})
            await self._relay_body(answer.chunks, send)
        finally:
            with anyio.CancelScope(shield=True):
                await answer.close()

    async def _relay_body(self, chunks: AsyncIterator[bytes], send: Send) -> None:
        try:
            async for chunk in chunks:
                self._capture.add(chunk)
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        except httpx2.HTTPError:
            # Left unfinished, the answer breaks off for the application as it did for us.
            self._capture.submit(exchange.BROKE_OFF)
            return
        self._capture.submit()
        await send({"type": "http.response.body"})
