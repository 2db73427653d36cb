"""A conversation as one request writes it.

Looking first and writing afterwards would leave a gap for another writer. So the checks are made
within the write, on the very version that its commit replaces.
"""

from collections.abc import Callable, Sequence
from typing import Any

from memory_core.engine import Build, Call, Change, Conversation, Observed, Opened
from memory_core.hosting.tenant import TenantSpace
from memory_core.json_data import Json
from memory_core.messages import Message
from memory_core.server.errors import ApiError
from memory_core.server.idempotency import Attempt, IdempotencyRecord
from memory_core.stores import Head


class Repeated(Exception):
    """The same request has landed before."""


class Guarded(Conversation):
    """`exists` says whether the conversation must be stored already, must not, or (None) may."""

    def __init__(
        self, chat: Conversation, receipt: IdempotencyRecord | None, exists: bool | None
    ) -> None:
        super().__init__(chat._core, chat._key, chat._first_spec, chat._owner)
        self._receipt, self._exists = receipt, exists
        self._origin: int | None = None
        self._title: str | None = None
        self._added: list[Message] | None = []

    def begin(self) -> None:
        """Refuse what can be refused before any model is called. Raises `Repeated`."""
        opened = self._opened()
        self._check(opened)
        self._origin = opened.head.origin if opened else None

    def create(self, title: str | None, messages: list[Any], **details: Any) -> None:
        """In one commit, even without messages. `details` are those of `add`."""
        self._title = title
        if not self.add(messages, **details):
            self._call().write(self._first_spec, lambda *_: True)

    def added(self) -> list[Message]:
        """The messages that the request stored, now or the first time."""
        if self._added is None:
            sentence = "The conversation has been deleted since this request was first made."
            raise ApiError(410, sentence, "deleted")
        return self._added

    def _call(self) -> Call:
        return _GuardedCall(self, self._guarded)

    def _guarded(self, build: Build) -> Build:
        def guarded(change: Change, opened: Opened | None) -> bool:
            if self._receipt:
                self._receipt.own = None  # A change is built again only if it did not land.
            self._check(opened)
            if not build(change, opened):
                return False
            if self._title:
                change.rename(self._title)
            self._added = [record for record in change.records if isinstance(record, Message)]
            if self._receipt:
                first = change.entries(opened.head.length if opened else 0)[0]
                digest = self._receipt.digest(bytes(first.body))
                seqs = (first.seq, change.state.size)
                self._receipt.note(Attempt(change.origin, first.position, digest, *seqs))
            return True

        return guarded

    def _check(self, opened: Opened | None) -> None:
        head = opened.head if opened else None
        if self._receipt and self._finds_earlier(self._receipt, head):
            raise Repeated
        if self._exists is False and head:
            raise ApiError(409, "A conversation with this id exists already.", "id_taken")
        if self._exists and head is None:
            raise unknown()
        if self._origin is not None and (head is None or head.origin != self._origin):
            sentence = "The conversation was deleted during this request, which stored nothing."
            raise ApiError(410, sentence, "deleted")

    def _finds_earlier(self, receipt: IdempotencyRecord, head: Head | None) -> bool:
        for attempt in receipt.earlier:
            if head and head.origin == (attempt.origin or head.origin):
                for entry in self._journal.store.read(head, attempt.start, attempt.start + 1):
                    is_there = entry.position == attempt.position
                    if is_there and receipt.digest(bytes(entry.body)) == attempt.digest:
                        self._added = self.history(attempt.start, attempt.stop)
                        if len(self._added) < attempt.stop - attempt.start:
                            self._added = None
                        return True
        if receipt.is_done or _is_gone(receipt, head):
            self._added = None
            return True
        return False


class _GuardedCall(Call):
    def __init__(self, chat: Conversation, guard: Callable[[Build], Build]) -> None:
        super().__init__(chat._core, chat._key, chat._owner)
        self._guard = guard

    def write(self, first_spec: str, build: Build, new_spec: str | None = None) -> Opened | None:
        return super().write(first_spec, self._guard(build), new_spec)

    def add(
        self, first_spec: str, build: Build, messages: Sequence[Json], observed: Observed | None
    ) -> Opened | None:
        return super().add(first_spec, self._guard(build), messages, observed)


def erase(space: TenantSpace, id: str, receipt: IdempotencyRecord | None, must_exist: bool) -> bool:
    """True if the same request has done so before: a successor of that id is then left alone."""
    head = head_of(space, id)
    if receipt and (receipt.is_done or _is_gone(receipt, head)):
        return True
    if head is None and must_exist:
        raise unknown()
    if head:
        if receipt:
            receipt.note(Attempt(head.origin))
        space.delete(id)
    return False


def head_of(space: TenantSpace, id: str) -> Head | None:
    chat = space.memory.conversation(id)
    return chat._journal.head(chat._key)


def unknown() -> ApiError:
    return ApiError(404, "There is no conversation with this id.", "not_found")


def _is_gone(receipt: IdempotencyRecord, head: Head | None) -> bool:
    """Whether the conversation that an earlier attempt was meant for has been deleted."""
    return any(each.origin not in (None, head and head.origin) for each in receipt.earlier)
