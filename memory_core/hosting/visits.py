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
    """The caller keeps two threads from working on one visitor."""

    def __init__(self, store: Store, home: Path) -> None:
        self._store, self._home = store, home
        self._cards = KeyValueStore(store, "visit", VISITORS)
        self._renewed: dict[str, int] = {}

    def renew(self, tenant: str) -> bool:
        """True if the space had run out, and now begins empty."""
        if now() - self._renewed.get(tenant, 0) < _RENEWED_AFTER:
            return False
        card = self._cards.get(tenant)
        is_over = card is not None and (card.head.expires_at or 0) <= now()
        if card and is_over:
            self._erase(card)
            card = None
        self._cards.put(tenant, {}, card, HOURS * 3600)
        self._renewed[tenant] = now()
        return is_over

    def sweep(self) -> list[str]:
        """Erase some spaces that have run out, and give their tenants."""
        over = self._cards.expired()
        for card in over:
            self._erase(card)
        return [card.id for card in over]

    def _erase(self, card: Item) -> None:
        Scoped(self._store, card.id).erase_all()
        shutil.rmtree(folder_of(card.id, self._home), ignore_errors=True)
        self._cards.delete(card)
        self._renewed.pop(card.id, None)
