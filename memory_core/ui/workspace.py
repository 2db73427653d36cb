"""The host as one browser session sees it: its tenant's space, and what its guest may do."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from memory_core.engine import Conversation, Memory
from memory_core.errors import InvalidInput
from memory_core.hosting.host import current_host
from memory_core.hosting.settings import Settings
from memory_core.hosting.tenant import TenantSpace
from memory_core.scenarios.examples import Move
from memory_core.ui.admission import Ticket, ticket
from memory_core.ui.kept import forget_conversations
from memory_core.ui.replies import Replies


class _Desk:
    """What the pages add to a space. All the sessions of its tenant share it."""

    def __init__(self, tenant: str) -> None:
        self._tenant = tenant
        self.replies = Replies()
        self.deletions = 0

    @contextmanager
    def forgetting(self, id: str) -> Iterator[None]:
        self.replies.stop(id)  # First, or its reply could land just after the erasing.
        yield
        self.replies.dismiss(id)
        forget_conversations(self._tenant)
        self.deletions += 1


_desks = WeakKeyDictionary[TenantSpace, _Desk]()
_lock = threading.Lock()


class Workspace:
    """Making one counts as a use of a visitor's space. Keeping one does not."""

    def __init__(self, ticket: Ticket) -> None:
        self.ticket, self.guest = ticket, ticket.guest
        self._host = current_host()
        self._space = space = self._host.space(self.guest.tenant)
        with _lock:
            if space not in _desks:
                _desks[space] = _Desk(space.tenant)
                space.on_delete = _desks[space].forgetting
            self._desk = _desks[space]
        self.store, self.watches, self.replies = space.store, space.watches, self._desk.replies
        self.is_demo = self._host.options.demo

    @property
    def memory(self) -> Memory:
        return self._space.memory

    @property
    def settings(self) -> Settings:
        return self._host.settings

    @property
    def store_url(self) -> str | None:
        """None for anybody but the operator."""
        return self._host.store_url if self.guest.is_operator else None

    @property
    def deletions(self) -> int:
        """Rises with each one, which no head that is left would show."""
        return self._desk.deletions

    def require_operator(self) -> None:
        """A disabled widget is only a request to the browser."""
        self.ticket.check()
        if not self.guest.is_operator:
            raise InvalidInput("Only the operator, who started this server, can do that.")

    def change_settings(self, settings: Settings) -> None:
        self.require_operator()
        self._host.change_settings(settings)

    def send(self, chat: Conversation, moves: Iterable[Move], title: str = "") -> None:
        """See `Replies.send`."""
        self.replies.send(chat, moves, self.settings.model, self.ticket, title=title)

    def delete(self, id: str) -> None:
        """Erase a conversation, and whatever the process still holds of it."""
        self._space.delete(id)


def workspace() -> Workspace:
    return Workspace(ticket())
