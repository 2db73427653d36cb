"""Sends a model's reply to the client, whole or as server-sent events."""

from collections.abc import Callable
from functools import partial
from typing import Any

import anyio
from anyio import to_thread
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from memory_core.engine import ReplyStream
from memory_core.errors import InvalidInput
from memory_core.json_data import to_portable_json
from memory_core.messages import Message
from memory_core.server.errors import response_for_caller
from memory_core.server.requests import Sending
from memory_core.server.routing import wait_for_disconnect
from memory_core.server.writes import (
    ConditionalConversation,
    IdempotentWriter,
    Target,
    in_write_thread,
)

EVENTS = "text/event-stream"

# Model calls have their own threads, so that slow ones hold up only further replies.
_THREADS = anyio.CapacityLimiter(256)


class ReplyResponse(Response):
    """A response that calls the model and stores the turn, and stops if the client disconnects.

    It does its work as it is sent, since only then can it tell that the client has left. `render`
    builds the response from the stored turn; in a stream, that is the last event's data.
    """

    def __init__(
        self,
        writer: IdempotentWriter,
        target: Target,
        sending: Sending,
        render: Callable[[list[Message]], Response],
    ) -> None:
        super().__init__()
        self._writer, self._target, self._sending, self._render = writer, target, sending, render
        self._has_started = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def cancel_on_disconnect() -> None:
            await wait_for_disconnect(receive)
            tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(cancel_on_disconnect)
            await self._respond(scope, receive, send)
            tasks.cancel_scope.cancel()

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        payload, call = [self._target.id, vars(self._sending)], partial(self._call_model, send=send)
        try:
            chat = await self._writer.write_async(self._target, payload, call)
            turn = chat.added()
            last, response = "done", self._render(turn)
            if self._sending.stream and not self._has_started:
                await self._send_delta(turn[-1].text, send)
        except Exception as error:
            last, response = "error", response_for_caller(scope, error)
        if self._has_started:
            await send(_event(last, bytes(response.body), is_last=True))
        else:
            response.headers.update(self._writer.headers)
            await response(scope, receive, send)

    async def _call_model(self, chat: ConditionalConversation, send: Send) -> None:
        stream = await in_write_thread(self._open_stream, chat)

        try:
            while piece := await to_thread.run_sync(
                lambda: next(stream, None), abandon_on_cancel=True, limiter=_THREADS
            ):
                if self._sending.stream:
                    await self._send_delta(piece, send)
        finally:
            with anyio.CancelScope(shield=True):
                await in_write_thread(stream.close)

    def _open_stream(self, chat: ConditionalConversation) -> ReplyStream:
        sending, model = self._sending, self._writer.caller.host.settings.model
        stream = chat.stream(
            sending.message,
            model,
            tools=sending.tools,
            context=sending.context,
            metadata=sending.metadata,
        )
        if sending.message is None and not stream.prompt.messages:
            raise InvalidInput("The window is empty, so there is nothing to send; give a message.")
        return stream

    async def _send_delta(self, text: str, send: Send) -> None:
        """Send a piece of text. The status waits for the first, so an early failure has its own."""
        if not self._has_started:
            self._has_started = True
            headers = {
                "Content-Type": f"{EVENTS}; charset=utf-8",
                "Cache-Control": "no-store",
                "X-Accel-Buffering": "no",
                **self._writer.headers,
            }
            raw = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
            await send({"type": "http.response.start", "status": 200, "headers": raw})
        if text:
            await send(_event("delta", to_portable_json({"text": text}).encode()))


def _event(name: str, data: bytes, is_last: bool = False) -> dict[str, Any]:
    body = b"event: %b\ndata: %b\n\n" % (name.encode(), data)
    return {"type": "http.response.body", "body": body, "more_body": not is_last}
