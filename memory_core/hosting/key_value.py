"""A key-value store for small records, such as access keys, on top of a `Store`."""

import time
from typing import NamedTuple

from memory_core.engine import frame, new_version, unframe
from memory_core.json_data import Json
from memory_core.stores import Entry, Head, Key, Store

_EXPIRED_BATCH = 100


class Item(NamedTuple):
    """A stored value, with the head that identifies its version."""

    head: Head
    value: Json
    """Empty if it is damaged."""

    @property
    def id(self) -> str:
        return self.head.key.id


class KeyValueStore:
    """JSON values of one kind, each kept as the head of its own log, with compare-and-swap.

    An expired item is still returned, until somebody deletes it.
    """

    def __init__(self, store: Store, kind: str, tenant: str = "") -> None:
        self._store, self._kind, self._tenant = store, kind, tenant

    def get(self, id: str) -> Item | None:
        head = self._store.head(Key(self._tenant, self._kind, id))
        return head and _item(head)

    def all(self) -> list[Item]:
        """List every item, the most recently written first."""
        return [_item(head) for head in self._store.heads(self._tenant, self._kind)]

    def expired(self) -> list[Item]:
        """List one batch of expired items."""
        heads = self._store.expired(self._tenant, self._kind, now(), _EXPIRED_BATCH)
        return [_item(head) for head in heads]

    def put(
        self, id: str, value: Json, old: Item | None, seconds: float | None = None
    ) -> Item | None:
        """Replace `old` with a value that lasts `seconds`. Return None if another wrote first."""
        version, written = new_version(), now()
        origin, position = (old.head.origin, old.head.length) if old else (version, 0)
        head = Head(
            Key(self._tenant, self._kind, id),
            origin,
            version,
            position + 1,
            written,
            frame(self._kind, [value]),
            expires_at=None if seconds is None else written + round(seconds * 1_000_000),
        )
        entry = Entry(position, 0, frame("written", []))
        landed = self._store.commit(head, [entry], old.head.version if old else None)
        return Item(head, value) if landed else None

    def delete(self, item: Item) -> None:
        """Delete an item, unless it has been replaced since it was read."""
        self._store.delete(item.head.key, item.head.version)


def now() -> int:
    """Return the time in microseconds since 1970, the unit of a head's times."""
    return time.time_ns() // 1000


def _item(head: Head) -> Item:
    match unframe(bytes(head.body)):
        case (_, [dict(value), *_]):
            return Item(head, value)
    return Item(head, {})
