"""A visitor's space in a demo lasts for some hours after its last use, and is then erased."""

import shutil
from pathlib import Path

from memory_core.hosting.auth import VISITORS
from memory_core.hosting.key_value import Item, KeyValueStore, now
from memory_core.hosting.tenant import folder_of
from memory_core.stores import Store
from memory_core.stores.scoped import Scoped

HOURS = 4

_RENEWED_AFTER = 60 * 1_000_000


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
