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
from memory_core.server import stand_in
from memory_core.server.caller import Admitted, Caller
from memory_core.server.errors import refusal_for
from memory_core.server.upstream import Answer, forward, keys_of_call

router = APIRouter(include_in_schema=False)

_OTHER_ROUTES = "calls to other routes, such as embeddings or models"
_HUNG_UP = "calls that the application gave up"

_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"]
_RECORDED = ("chat/completions", "responses")
_LAST_EVENT = re.compile(rb'(\[DONE\]|"response\.(?:completed|incomplete)".*)\r?\n\r?\n\Z')
_TAIL = 256 * 1024
_DRAIN_SECONDS = 1


@router.api_route("/watch/{name}/v1/{route:path}", methods=_METHODS)
async def watch(name: str, route: str, request: Request, caller: Caller) -> Response:
    checked_watch(name)
    body = await request.body()
    copy = _Copy(caller, name, request, body)
    if request.method != "POST" or route.rstrip("/") not in _RECORDED:
        copy.reason = _OTHER_ROUTES
    ask = forward if caller.host.settings.use_endpoint else stand_in.answer
    return _Relay(partial(ask, caller, request, route, body), copy)


@router.api_route("/watch/{name}/{route:path}", methods=_METHODS)
async def elsewhere(name: str) -> None:
    base = f"/watch/{'NAME' if name == 'v1' else checked_watch(name)}/v1"
    raise HTTPException(404, f"The base URL is {base}, and a call goes to {base}/chat/completions.")


class _Copy:
    """What has passed of one call. It is handed over once."""

    def __init__(self, caller: Admitted, name: str, request: Request, body: bytes) -> None:
        self._take = partial(caller.space.watches.take, name)
        self._request, self._body = request, body
        self._mask = KeyMask(keys_of_call(caller, request))
        self._began, self._started = now(), time.perf_counter()
        self._first_byte = 0.0
        self._headers = httpx2.Headers()
        self._answer = bytearray()
        self.is_handed_over = False
        self.reason = ""
        """Why it is not recorded."""

    def begin(self, answer: Answer) -> None:
        self._headers = httpx2.Headers(answer.headers)
        if not 200 <= answer.status < 300:
            self.reason = self.reason or exchange.FAILED

    def add(self, chunk: bytes) -> None:
        """A client may act on the last chunk at once, so the call is queued before that leaves."""
        self._first_byte = self._first_byte or time.perf_counter() - self._started
        if len(self._answer) + len(chunk) > exchange.MOST_BYTES:
            self.reason = self.reason or exchange.TOO_LARGE
            return
        self._answer += chunk
        if self._headers.get("content-length") == str(len(self._answer)) or self._has_ended():
            self.hand_over()

    def hand_over(self, otherwise: str = "") -> None:
        if not self.is_handed_over:
            self.is_handed_over = True
            self._take(
                self.reason or otherwise or exchange.without_keys(self._exchange(), self._mask)
            )

    def give_up(self) -> None:
        """A client may hang up on a packed stream's last event, which only unpacking shows."""
        is_packed = self._is_stream and "content-encoding" in self._headers
        self.hand_over("" if is_packed else _HUNG_UP)

    @property
    def _is_stream(self) -> bool:
        return self._headers.get("content-type", "").startswith("text/event-stream")

    def _has_ended(self) -> bool:
        start = self._answer.rfind(b"\ndata:", -_TAIL)
        return self._is_stream and bool(_LAST_EVENT.search(self._answer, max(start, 0)))

    def _exchange(self) -> Exchange:
        asked = self._request.headers
        label = asked.get(CONVERSATION_HEADER, "").encode("latin-1").decode("utf-8", "replace")
        return Exchange(
            self._mask.text(label) or None,
            self._body,
            bytes(self._answer),
            (asked.get("content-encoding", ""), self._headers.get("content-encoding", "")),
            self._is_stream,
            self._began,
            now(),
            self._first_byte,
        )


class _Relay(Response):
    """It stops the endpoint's work as soon as the application hangs up."""

    def __init__(self, ask: Callable[[], Awaitable[Answer]], copy: _Copy) -> None:
        super().__init__()
        self._ask, self._copy = ask, copy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def until_hung_up() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            # Clients hang up at the last event. Reading to the end keeps the endpoint's connection.
            await anyio.sleep(_DRAIN_SECONDS * self._copy.is_handed_over)
            tasks.cancel_scope.cancel()

        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(until_hung_up)
                await self._relay(scope, receive, send)
                tasks.cancel_scope.cancel()
        finally:
            self._copy.give_up()

    async def _relay(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            answer = await self._ask()
        except (MemoryCoreError, HTTPException) as error:
            self._copy.hand_over(exchange.FAILED)
            await refusal_for(scope["path"], error)(scope, receive, send)
            return
        try:
            self._copy.begin(answer)
            start = {"status": answer.status, "headers": answer.headers}
            await send({"type": "http.response.start", **start})
            await self._pass_on(answer.chunks, send)
        finally:
            with anyio.CancelScope(shield=True):
                await answer.close()

    async def _pass_on(self, chunks: AsyncIterator[bytes], send: Send) -> None:
        try:
            async for chunk in chunks:
                self._copy.add(chunk)
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        except httpx2.HTTPError:
            # Left unfinished, the answer breaks off for the application as it did for us.
            self._copy.hand_over(exchange.BROKE_OFF)
            return
        self._copy.hand_over()
        await send({"type": "http.response.body"})
