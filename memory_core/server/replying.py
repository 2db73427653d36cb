"""A model's reply as an answer, whole or as server-sent events. Hanging up stops it."""

from collections.abc import Callable
from typing import Any

import anyio
from anyio import to_thread
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from memory_core.engine import ReplyStream
from memory_core.errors import InvalidInput
from memory_core.json_data import to_portable_json
from memory_core.messages import Message
from memory_core.server.conditional_write import Guarded
from memory_core.server.errors import refusal_to
from memory_core.server.requests import Sending
from memory_core.server.writer import Target, Writer, apart

EVENTS = "text/event-stream"

# Only further replies wait once so many models are thinking.
_THREADS = anyio.CapacityLimiter(256)


class Replying(Response):
    """It does its work as it is sent, since only then can it tell that the client has left.

    `whole` makes the answer from the stored turn; in a stream, that is the last event's data.
    """

    def __init__(
        self,
        writer: Writer,
        target: Target,
        asked: Sending,
        whole: Callable[[list[Message]], Response],
    ) -> None:
        super().__init__()
        self._writer, self._target, self._asked, self._whole = writer, target, asked, whole
        self._has_started = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with anyio.create_task_group() as tasks:

            async def stop_on_hanging_up() -> None:
                while (await receive())["type"] != "http.disconnect":
                    pass
                tasks.cancel_scope.cancel()

            tasks.start_soon(stop_on_hanging_up)
            await self._answer(scope, receive, send)
            tasks.cancel_scope.cancel()

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            chat = await self._writer.write_slowly(
                self._target, [self._target.id, vars(self._asked)], lambda c: self._ask(c, send)
            )
            turn = chat.added()
            last, answer = "done", self._whole(turn)
            if self._asked.stream and not self._has_started:
                await self._piece(turn[-1].text, send)
        except Exception as error:
            last, answer = "error", refusal_to(scope, error)
        if self._has_started:
            await send(_event(last, bytes(answer.body), is_last=True))
        else:
            answer.headers.update(self._writer.headers)
            await answer(scope, receive, send)

    async def _ask(self, chat: Guarded, send: Send) -> None:
        stream = await apart(lambda: self._open(chat))

        def next_piece() -> str | None:
            return next(stream, None)

        try:
            while piece := await to_thread.run_sync(
                next_piece, abandon_on_cancel=True, limiter=_THREADS
            ):
                if self._asked.stream:
                    await self._piece(piece, send)
        finally:
            with anyio.CancelScope(shield=True):
                await apart(stream.close)

    def _open(self, chat: Guarded) -> ReplyStream:
        asked, model = self._asked, self._writer.caller.host.settings.model
        stream = chat.stream(
            asked.message, model, tools=asked.tools, context=asked.context, metadata=asked.metadata
        )
        if asked.message is None and not stream.prompt.messages:
            raise InvalidInput("The window is empty, so there is nothing to send; give a message.")
        return stream

    async def _piece(self, text: str, send: Send) -> None:
        """The status waits for the first piece, so that an early failure has its own."""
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
