"""Each tenant's conversations, watches and files, and the expiry of a demo visitor's."""

import hashlib
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from memory_core.engine import Memory
from memory_core.hosting.auth import VISITORS
from memory_core.hosting.key_value import Item, KeyValueStore, now
from memory_core.hosting.keys import DEFAULT_TENANT
from memory_core.hosting.settings import Settings
from memory_core.hosting.watching import Watches
from memory_core.stores import Store
from memory_core.stores.scoped import Scoped

HOURS = 4
"""How long a demo visitor's space lasts after its last use."""

_RENEWED_AFTER = 60 * 1_000_000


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


class Visits:
    """Tracks when each demo visitor's space expires. The caller must lock around each call."""

    def __init__(self, store: Store, home: Path) -> None:
        self._store, self._home = store, home
        self._visits = KeyValueStore(store, "visit", VISITORS)
        self._renewed: dict[str, int] = {}

    def renew(self, tenant: str) -> bool:
        """Extend a visitor's time. Return True if the space had expired, and now begins empty."""
        if now() - self._renewed.get(tenant, 0) < _RENEWED_AFTER:
            return False
        visit = self._visits.get(tenant)
        has_expired = visit is not None and (visit.head.expires_at or 0) <= now()
        if visit and has_expired:
            self._erase(visit)
            visit = None
        self._visits.put(tenant, {}, visit, HOURS * 3600)
        self._renewed[tenant] = now()
        return has_expired

    def sweep(self) -> list[str]:
        """Erase one batch of expired spaces, and return their tenants."""
        expired = self._visits.expired()
        for visit in expired:
            self._erase(visit)
        return [visit.id for visit in expired]

    def _erase(self, visit: Item) -> None:
        Scoped(self._store, visit.id).erase_all()
        shutil.rmtree(folder_of(visit.id, self._home), ignore_errors=True)
        self._visits.delete(visit)
        self._renewed.pop(visit.id, None)
