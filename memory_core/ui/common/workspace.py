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
from memory_core.ui.common.cache import forget_conversations
from memory_core.ui.common.replies import Replies
from memory_core.ui.common.session import SessionAuth, current_auth


class _TenantState:
    """What the pages add to a tenant's space. All of that tenant's sessions share it."""

    def __init__(self, tenant: str) -> None:
        self._tenant = tenant
        self.replies = Replies()
        self.deletions = 0

    @contextmanager
    def deleting(self, id: str) -> Iterator[None]:
        """Surround the erasing of a conversation: stop its reply, and drop what is cached."""
        self.replies.stop(id)  # First, or its reply could land just after the erasing.
        yield
        self.replies.dismiss(id)
        forget_conversations(self._tenant)
        self.deletions += 1


_states = WeakKeyDictionary[TenantSpace, _TenantState]()
_lock = threading.Lock()


class Workspace:
    """A page's one way to the store, the settings and the reply workers, as the current guest.

    It reaches only that guest's tenant, and checks for itself what only the operator may do.
    Making one counts as a use of a visitor's space, and so keeps that alive; holding one does not.
    """

    def __init__(self, auth: SessionAuth) -> None:
        self.auth, self.guest = auth, auth.guest
        self._host = current_host()
        self._space = space = self._host.space(self.guest.tenant)
        with _lock:
            if space not in _states:
                _states[space] = _TenantState(space.tenant)
                space.on_delete = _states[space].deleting
            self._state = _states[space]
        self.store, self.watches, self.replies = space.store, space.watches, self._state.replies
        self.is_demo = self._host.options.demo

    @property
    def memory(self) -> Memory:
        return self._space.memory

    @property
    def settings(self) -> Settings:
        return self._host.settings

    @property
    def store_url(self) -> str | None:
        """The store's URL for the operator, and None for anybody else."""
        return self._host.store_url if self.guest.is_operator else None

    @property
    def deletions(self) -> int:
        """A count of deleted conversations, since no remaining one shows that another is gone."""
        return self._state.deletions

    def require_operator(self) -> None:
        """Refuse anybody but the operator. A disabled widget is only a request to the browser."""
        self.auth.check()
        if not self.guest.is_operator:
            raise InvalidInput("Only the operator, who started this server, can do that.")

    def change_settings(self, settings: Settings) -> None:
        self.require_operator()
        self._host.change_settings(settings)

    def send(self, chat: Conversation, moves: Iterable[Move], title: str = "") -> None:
        """Queue messages for a conversation, to be answered by the model in the settings."""
        self.replies.send(chat, moves, self.settings.model, self.auth, title=title)

    def delete(self, id: str) -> None:
        """Erase a conversation, and whatever the process still holds of it."""
        self._space.delete(id)


def workspace() -> Workspace:
    return Workspace(current_auth())
