"""Carrying out a request's write: once for each Idempotency-Key, and off the shared threads."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated, TypeVar

import anyio
from anyio import to_thread
from fastapi import Depends, Header, Request

from memory_core.engine import MAX_NAME, new_id, starting_with
from memory_core.policies.spec import DEFAULT_POLICY
from memory_core.server.caller import Admitted, Caller
from memory_core.server.conditional_write import Guarded, Repeated, erase
from memory_core.server.idempotency import Receipt, in_progress

WAIT_SECONDS = 60.0
"""How long a retry waits for the same request that is still under way."""

_T = TypeVar("_T")

# A write or a prompt may wait for an embedder, which must not hold up those who only read.
_THREADS = anyio.CapacityLimiter(40)


async def apart(work: Callable[[], _T]) -> _T:
    return await to_thread.run_sync(work, limiter=_THREADS)


@dataclass(frozen=True)
class Target:
    id: str | None
    """None for an unguessable one."""
    exists: bool | None = True
    """As for `Guarded`."""
    policy: str = DEFAULT_POLICY
    owner: str | None = None
    """Like the policy, only for a conversation that the write makes."""


class Writer:
    """`asked` is all that a request says beyond its method and path, as plain JSON."""

    def __init__(self, caller: Admitted, route: str, key: str | None) -> None:
        self.caller, self._route, self._key = caller, route, key
        self.is_repeat = False

    @property
    def headers(self) -> dict[str, str]:
        return {"Idempotent-Replayed": "true"} if self.is_repeat else {}

    async def write(
        self, target: Target, asked: object, act: Callable[[Guarded], object]
    ) -> Guarded:
        return await self.write_slowly(target, asked, lambda chat: apart(lambda: act(chat)))

    async def write_slowly(
        self, target: Target, asked: object, act: Callable[[Guarded], Awaitable[object]]
    ) -> Guarded:
        async with self._claimed(asked) as receipt:
            id = target.id or (receipt.new_id if receipt else new_id())

            def guarded() -> Guarded:
                plain = starting_with(self.caller.space.memory, id, target.policy, target.owner)
                return Guarded(plain, receipt, target.exists)

            chat = await apart(guarded)
            try:
                await apart(chat.begin)
                await act(chat)
            except Repeated:
                self.is_repeat = True
        return chat

    async def delete(self, id: str, must_exist: bool) -> None:
        async with self._claimed(None) as receipt:
            self.is_repeat = await apart(lambda: erase(self.caller.space, id, receipt, must_exist))

    @asynccontextmanager
    async def _claimed(self, asked: object) -> AsyncIterator[Receipt | None]:
        if (key := self._key) is None:
            yield None
            return
        receipt = await apart(lambda: Receipt(self.caller.space, key, [self._route, asked]))
        deadline, pause = time.monotonic() + WAIT_SECONDS, 0.01
        while not await apart(receipt.claim):
            if time.monotonic() >= deadline:
                raise in_progress()
            await anyio.sleep(pause)
            pause = min(pause * 2, 0.25)
        end = receipt.release
        try:
            yield receipt
            end = receipt.finish
        finally:
            with anyio.CancelScope(shield=True):
                await apart(end)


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
) -> Writer:
    return Writer(caller, f"{request.method} {request.scope['path']}", key)


Writing = Annotated[Writer, Depends(_writer)]
