"""Runs a request's write: once for each Idempotency-Key, and off the threads that reads use."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Annotated, Any, TypeVar, TypeVarTuple

import anyio
from anyio import to_thread
from fastapi import Depends, Header, Request

from memory_core.engine import MAX_NAME, Change, Conversation, new_id, starting_with
from memory_core.hosting.tenant import TenantSpace
from memory_core.messages import Message
from memory_core.policies.spec import DEFAULT_POLICY
from memory_core.server.errors import ApiError
from memory_core.server.idempotency import Attempt, IdempotencyRecord, in_progress
from memory_core.server.routing import Caller, CallerInfo
from memory_core.stores import Head

WAIT_SECONDS = 60.0
"""How long a retry waits for the same request that is still under way."""

_T = TypeVar("_T")
_Args = TypeVarTuple("_Args")

# A write or a prompt may wait for an embedder, which must not hold up those who only read.
_THREADS = anyio.CapacityLimiter(40)


async def in_write_thread(work: Callable[[*_Args], _T], *args: *_Args) -> _T:
    return await to_thread.run_sync(work, *args, limiter=_THREADS)


class _RepeatedRequest(Exception):
    """The same request has landed before."""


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


class ConditionalConversation(Conversation):
    """A conversation as one request writes it, on the conditions of `Target.exists` and its key.

    Looking first and writing afterwards would leave a gap for another writer. So the checks are
    made within the write, on the very version that its commit replaces.
    """

    def __init__(
        self, chat: Conversation, idempotency: IdempotencyRecord | None, exists: bool | None
    ) -> None:
        super().__init__(replace(chat.handle, guard=self))
        self._idempotency, self._exists = idempotency, exists
        self._origin: int | None = None
        self._title: str | None = None
        self._added: list[Message] | None = []

    def begin(self) -> None:
        """Refuse what can be refused before any model is called. Raises `_RepeatedRequest`."""
        opened = self.handle.open()
        self._check_head(opened.head if opened else None)
        self._origin = opened.head.origin if opened else None

    def create(self, title: str | None, messages: list[Any], **details: Any) -> None:
        """Store it in one commit, even without messages. `details` are those of `add`."""
        self._title = title
        if not self.add(messages, **details):
            self.handle.write(lambda _: True)

    def added(self) -> list[Message]:
        """Return the messages that the request stored, now or the first time."""
        if self._added is None:
            sentence = "The conversation has been deleted since this request was first made."
            raise ApiError(410, sentence, "deleted")
        return self._added

    def check(self, change: Change) -> None:
        """Refuse an attempt at the write. The engine calls this, as the handle's guard."""
        if self._idempotency:
            self._idempotency.own = None  # A change is made again only if it did not land.
        self._check_head(change.base)

    def complete(self, change: Change) -> None:
        """Note the change that is about to be committed, so that a retry can recognise it."""
        if self._title:
            change.rename(self._title)
        self._added = change.added
        if self._idempotency:
            first = change.entries()[0]
            digest = self._idempotency.digest(bytes(first.body))
            seqs = (first.seq, change.state.size)
            self._idempotency.note(Attempt(change.origin, first.position, digest, *seqs))

    def _check_head(self, head: Head | None) -> None:
        if self._idempotency and self._finds_earlier(self._idempotency, head):
            raise _RepeatedRequest
        if self._exists is False and head:
            raise ApiError(409, "A conversation with this id exists already.", "id_taken")
        if self._exists and head is None:
            raise no_such_conversation()
        if self._origin is not None and (head is None or head.origin != self._origin):
            sentence = "The conversation was deleted during this request, which stored nothing."
            raise ApiError(410, sentence, "deleted")

    def _finds_earlier(self, idempotency: IdempotencyRecord, head: Head | None) -> bool:
        for attempt in idempotency.earlier:
            if head and head.origin == (attempt.origin or head.origin):
                for entry in self.handle.journal.store.read(head, attempt.start, attempt.start + 1):
                    is_there = entry.position == attempt.position
                    if is_there and idempotency.digest(bytes(entry.body)) == attempt.digest:
                        self._added = self.history(attempt.start, attempt.stop)
                        if len(self._added) < attempt.stop - attempt.start:
                            self._added = None
                        return True
        if idempotency.is_done or _is_gone(idempotency, head):
            self._added = None
            return True
        return False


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
            except _RepeatedRequest:
                self.is_repeat = True
        return chat

    async def delete(self, id: str, must_exist: bool) -> None:
        async with self._claim(None) as record:
            self.is_repeat = await in_write_thread(
                _erase, self.caller.space, id, record, must_exist
            )

    @asynccontextmanager
    async def _claim(self, payload: object) -> AsyncIterator[IdempotencyRecord | None]:
        """Hold the Idempotency-Key, if there is one, first waiting for any request that has it."""
        if (key := self._key) is None:
            yield None
            return
        request = [self._route, payload]
        record = await in_write_thread(IdempotencyRecord, self.caller.space, key, request)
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


def _erase(
    space: TenantSpace, id: str, idempotency: IdempotencyRecord | None, must_exist: bool
) -> bool:
    """Delete a conversation. Return True, and spare any successor, if the request is a repeat."""
    head = head_of(space, id)
    if idempotency and (idempotency.is_done or _is_gone(idempotency, head)):
        return True
    if head is None and must_exist:
        raise no_such_conversation()
    if head:
        if idempotency:
            idempotency.note(Attempt(head.origin))
        space.delete(id)
    return False


def head_of(space: TenantSpace, id: str) -> Head | None:
    return space.memory.conversation(id).handle.head()


def no_such_conversation() -> ApiError:
    return ApiError(404, "There is no conversation with this id.", "not_found")


def _is_gone(idempotency: IdempotencyRecord, head: Head | None) -> bool:
    """Tell whether the conversation that an earlier attempt was meant for has been deleted."""
    return any(each.origin not in (None, head and head.origin) for each in idempotency.earlier)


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


Writer = Annotated[IdempotentWriter, Depends(_writer)]
