"""Runs a request's write: once for each Idempotency-Key, and off the threads that reads use."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated, TypeVar, TypeVarTuple

import anyio
from anyio import to_thread
from fastapi import Depends, Header, Request

from memory_core.engine import MAX_NAME, new_id, starting_with
from memory_core.policies.spec import DEFAULT_POLICY
from memory_core.server.conditional_write import ConditionalConversation, RepeatedRequest, erase
from memory_core.server.idempotency import IdempotencyRecord, in_progress
from memory_core.server.routing import Caller, CallerInfo

WAIT_SECONDS = 60.0
"""How long a retry waits for the same request that is still under way."""

_T = TypeVar("_T")
_Args = TypeVarTuple("_Args")

# A write or a prompt may wait for an embedder, which must not hold up those who only read.
_THREADS = anyio.CapacityLimiter(40)


async def in_write_thread(work: Callable[[*_Args], _T], *args: *_Args) -> _T:
    return await to_thread.run_sync(work, *args, limiter=_THREADS)


@dataclass(frozen=True)
class Target:
    """The conversation that a write is for."""

    id: str | None
    """None to generate an unguessable one."""
    exists: bool | None = True
    """Whether the conversation must be stored already, must not, or (None) may."""
    policy: str = DEFAULT_POLICY
    owner: str | None = None
    """Like the policy, it applies only to a conversation that the write creates."""


class IdempotentWriter:
    """Carries out one request's write, unless the same request has landed before.

    `payload` is all that the request says beyond its method and path, as plain JSON. A retry must
    have the same.
    """

    def __init__(self, caller: CallerInfo, route: str, key: str | None) -> None:
        self.caller, self._route, self._key = caller, route, key
        self.is_repeat = False

    @property
    def headers(self) -> dict[str, str]:
        return {"Idempotent-Replayed": "true"} if self.is_repeat else {}

    async def write(
        self, target: Target, payload: object, action: Callable[[ConditionalConversation], object]
    ) -> ConditionalConversation:
        """Run a blocking `action` on the conversation, in a thread."""
        return await self.write_async(target, payload, lambda chat: in_write_thread(action, chat))

    async def write_async(
        self,
        target: Target,
        payload: object,
        action: Callable[[ConditionalConversation], Awaitable[object]],
    ) -> ConditionalConversation:
        async with self._claim(payload) as record:
            id = target.id or (record.new_id if record else new_id())

            def open_chat() -> ConditionalConversation:
                plain = starting_with(self.caller.space.memory, id, target.policy, target.owner)
                return ConditionalConversation(plain, record, target.exists)

            chat = await in_write_thread(open_chat)
            try:
                await in_write_thread(chat.begin)
                await action(chat)
            except RepeatedRequest:
                self.is_repeat = True
        return chat

    async def delete(self, id: str, must_exist: bool) -> None:
        async with self._claim(None) as record:
            self.is_repeat = await in_write_thread(erase, self.caller.space, id, record, must_exist)

    @asynccontextmanager
    async def _claim(self, payload: object) -> AsyncIterator[IdempotencyRecord | None]:
        """Hold the Idempotency-Key, if there is one, first waiting for any request that has it."""
        if (key := self._key) is None:
            yield None
            return
        record = await in_write_thread(
            IdempotencyRecord, self.caller.space, key, [self._route, payload]
        )
        deadline, pause = time.monotonic() + WAIT_SECONDS, 0.01
        while not await in_write_thread(record.claim):
            if time.monotonic() >= deadline:
                raise in_progress()
            await anyio.sleep(pause)
            pause = min(pause * 2, 0.25)
        end = record.release
        try:
            yield record
            end = record.finish
        finally:
            with anyio.CancelScope(shield=True):
                await in_write_thread(end)


async def _writer(
    request: Request,
    caller: Caller,
    key: Annotated[
        str | None,
        Header(
            alias="Idempotency-Key",
            min_length=1,
            max_length=MAX_NAME,
            description="Such as a UUID. For 24 hours, a retry with the same key lands once and "
            "gets the same answer. With another request it is refused.",
        ),
    ] = None,
) -> IdempotentWriter:
    return IdempotentWriter(caller, f"{request.method} {request.scope['path']}", key)


Writing = Annotated[IdempotentWriter, Depends(_writer)]
