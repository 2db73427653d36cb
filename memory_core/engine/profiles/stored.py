"""The stored form of a profile: all of it is in its log's head, which each commit replaces."""

from typing import NamedTuple, SupportsBytes

from memory_core.engine.codec import frame, unframe
from memory_core.engine.journal import Journal, new_version
from memory_core.engine.shapes import Misfit, reader
from memory_core.stores import Entry, Head, Key

_TAG = "profile"


class Source(NamedTuple):
    """A passage of a message."""

    conversation: str
    origin: int
    seq: int
    turn: int
    start: int
    length: int


class Item(NamedTuple):
    id: str
    source: Source | None
    typed: tuple[str, ...] = ()
    """Each wording that a person gave it. An earlier one is blank unless a past step sent it."""
    notes: tuple[int, ...] = ()
    """The summariser's, as on a `Line`."""


class Stored(NamedTuple):
    items: tuple[Item, ...] = ()
    """Oldest first."""
    removed: tuple[str, ...] = ()
    """The ids that a person erased, whose messages may well live on."""

    def __bytes__(self) -> bytes:
        return frame(_TAG, self)


def decode_profile(body: SupportsBytes) -> Stored | None:
    """None if it is damaged."""
    framed = unframe(bytes(body))
    if framed is None or framed[0] != _TAG:
        return None
    try:
        stored: Stored = reader(Stored)(framed[1][:2])
    except Misfit:
        return None
    return stored


def replace_head(journal: Journal, key: Key, old: Head | None, body: bytes) -> bool:
    """Commit a new head to an owner's log. Return False if another writer got in first."""
    version = new_version()
    origin, length = (old.origin, old.length) if old else (version, 0)
    head = Head(key, origin, version, length + 1, journal.now(), body, owner=key.id)
    # What is in an entry could never be erased alone, so it has only the commit's id, by which a
    # copy can tell two logs that have gone separate ways.
    entry = Entry(length, length, b"%x" % version)
    return journal.store.commit(head, [entry], old.version if old else None)
