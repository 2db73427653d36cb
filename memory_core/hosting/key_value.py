"""Small values in a store, such as access keys. Each is the head of a log of its own."""

import time
from typing import NamedTuple

from memory_core.engine import frame, new_version, unframe
from memory_core.json_data import Json
from memory_core.stores import Entry, Head, Key, Store

_SWEPT = 100


class Item(NamedTuple):
    head: Head
    value: Json
    """Empty if it is damaged."""

    @property
    def id(self) -> str:
        return self.head.key.id


class KeyValueStore:
    """Those of one kind. An expired one is still given, until somebody deletes it."""

    def __init__(self, store: Store, kind: str, tenant: str = "") -> None:
        self._store, self._kind, self._tenant = store, kind, tenant

    def get(self, id: str) -> Item | None:
        head = self._store.head(Key(self._tenant, self._kind, id))
        return head and _card(head)

    def all(self) -> list[Item]:
        """The most recently written first."""
        return [_card(head) for head in self._store.heads(self._tenant, self._kind)]

    def expired(self) -> list[Item]:
        """Some of them, if they are many."""
        heads = self._store.expired(self._tenant, self._kind, now(), _SWEPT)
        return [_card(head) for head in heads]

    def put(
        self, id: str, value: Json, old: Item | None, seconds: float | None = None
    ) -> Item | None:
        """Replace `old` with a card that lasts `seconds`. None if another writer was first."""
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

    def delete(self, card: Item) -> None:
        """Unless it has been replaced."""
        self._store.delete(card.head.key, card.head.version)


def now() -> int:
    """In microseconds, like a head's times."""
    return time.time_ns() // 1000


def _card(head: Head) -> Item:
    match unframe(bytes(head.body)):
        case (_, [dict(value), *_]):
            return Item(head, value)
    return Item(head, {})
