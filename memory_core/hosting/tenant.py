"""One tenant's share of the server: its conversations, watches and files."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from memory_core.engine import Memory
from memory_core.hosting.keys import DEFAULT_TENANT
from memory_core.hosting.settings import Settings
from memory_core.hosting.watching import Watches
from memory_core.stores import Store
from memory_core.stores.scoped import Scoped


class TenantSpace:
    """A tenant's view of the store. Nothing reached from here belongs to another tenant."""

    def __init__(self, tenant: str, store: Store, home: Path, settings: Settings) -> None:
        self.tenant = tenant
        self.store = store if tenant == DEFAULT_TENANT else Scoped(store, tenant)
        self.folder = folder_of(tenant, home)
        """The folder for its files, such as checks. It may not exist yet."""
        self.use(settings)
        self.watches = Watches(self.store, lambda: self.memory)
        self.on_delete: Callable[[str], AbstractContextManager[object]] = nullcontext
        """Surrounds each deletion, for whatever else writes or holds the conversation."""

    def use(self, settings: Settings) -> None:
        """Replace `memory` with one that has these settings' counter and embedder."""
        self.memory = Memory(self.store, counter=settings.counter, embedder=settings.embedder)

    def delete(self, id: str) -> None:
        """Erase a conversation, and whatever the process still holds of it."""
        chat = self.memory.conversation(id)
        with self.on_delete(id), self.watches.forgetting(id):
            chat.delete()


def folder_of(tenant: str, home: Path) -> Path:
    """Return a tenant's folder, named by a hash, since a file system may confuse two names."""
    if tenant == DEFAULT_TENANT:
        return home
    return home / "tenants" / hashlib.sha256(tenant.encode()).hexdigest()[:32]
