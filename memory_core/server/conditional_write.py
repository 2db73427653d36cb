"""A conversation as one request writes it.

Looking first and writing afterwards would leave a gap for another writer. So the checks are made
within the write, on the very version that its commit replaces.
"""

from dataclasses import replace
from typing import Any

from memory_core.engine import Change, Conversation
from memory_core.hosting.tenant import TenantSpace
from memory_core.messages import Message
from memory_core.server.errors import ApiError
from memory_core.server.idempotency import Attempt, IdempotencyRecord
from memory_core.stores import Head


class RepeatedRequest(Exception):
    """The same request has landed before."""


class ConditionalConversation(Conversation):
    """`exists` says whether the conversation must be stored already, must not, or (None) may."""

    def __init__(
        self, chat: Conversation, idempotency: IdempotencyRecord | None, exists: bool | None
    ) -> None:
        super().__init__(replace(chat.handle, guard=self))
        self._idempotency, self._exists = idempotency, exists
        self._origin: int | None = None
        self._title: str | None = None
        self._added: list[Message] | None = []

    def begin(self) -> None:
        """Refuse what can be refused before any model is called. Raises `RepeatedRequest`."""
        opened = self.handle.open()
        self._check_head(opened.head if opened else None)
        self._origin = opened.head.origin if opened else None

    def create(self, title: str | None, messages: list[Any], **details: Any) -> None:
        """In one commit, even without messages. `details` are those of `add`."""
        self._title = title
        if not self.add(messages, **details):
            self.handle.write(lambda _: True)

    def added(self) -> list[Message]:
        """The messages that the request stored, now or the first time."""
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
            raise RepeatedRequest
        if self._exists is False and head:
            raise ApiError(409, "A conversation with this id exists already.", "id_taken")
        if self._exists and head is None:
            raise unknown()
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


def erase(
    space: TenantSpace, id: str, idempotency: IdempotencyRecord | None, must_exist: bool
) -> bool:
    """True if the same request has done so before: a successor of that id is then left alone."""
    head = head_of(space, id)
    if idempotency and (idempotency.is_done or _is_gone(idempotency, head)):
        return True
    if head is None and must_exist:
        raise unknown()
    if head:
        if idempotency:
            idempotency.note(Attempt(head.origin))
        space.delete(id)
    return False


def head_of(space: TenantSpace, id: str) -> Head | None:
    return space.memory.conversation(id).handle.head()


def unknown() -> ApiError:
    return ApiError(404, "There is no conversation with this id.", "not_found")


def _is_gone(idempotency: IdempotencyRecord, head: Head | None) -> bool:
    """Whether the conversation that an earlier attempt was meant for has been deleted."""
    return any(each.origin not in (None, head and head.origin) for each in idempotency.earlier)
