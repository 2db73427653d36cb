"""The stored form of a profile, and of the turns that it has yet to learn from.

All of a profile is in its log's head, which each commit replaces.

No store commits to two logs at once. So a turn that tells something lasting is noted as pending
before its own commit, and struck out after the profile's. Whoever reads the profile next finishes
what a crash left between the two. A note holds no message text.
"""

import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple, SupportsBytes

from memory_core.engine.log.codec import frame, unframe
from memory_core.engine.log.typed_json import Malformed, typed_reader
from memory_core.engine.write.journal import Journal, new_version, tries
from memory_core.json_data import to_bytes, to_json
from memory_core.messages import Message, readable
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
    """A line of a profile: a quoted passage, words that a person typed, or both."""

    id: str
    source: Source | None
    typed: tuple[str, ...] = ()
    """Each wording that a person gave it. An earlier one is blank unless a past step sent it."""
    notes: tuple[int, ...] = ()
    """The summariser's, as on a `Line`."""


class StoredProfile(NamedTuple):
    items: tuple[Item, ...] = ()
    """Oldest first."""
    removed: tuple[str, ...] = ()
    """The ids that a person erased, whose messages may well live on."""

    def __bytes__(self) -> bytes:
        return frame(_TAG, self)


def decode_profile(body: SupportsBytes) -> StoredProfile | None:
    """Read a profile's head, or return None if it is damaged."""
    framed = unframe(bytes(body))
    if framed is None or framed[0] != _TAG:
        return None
    try:
        stored: StoredProfile = typed_reader(StoredProfile)(framed[1][:2])
    except Malformed:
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


PENDING = "pending"


class PendingTurn(NamedTuple):
    conversation: str
    base: int | None
    """The conversation's version before the turn's commit, or None if that commit creates it."""
    start: int
    stop: int
    """The seqs to learn from run from `start` up to this."""
    checksum: int | None
    """Tells those messages from a rival writer's. None for a history that was already stored."""
    noted_at: int


class PendingTurns:
    """The pending turns of one owner, oldest first."""

    def __init__(self, journal: Journal, tenant: str, owner: str) -> None:
        self._journal, self._key = journal, Key(tenant, PENDING, owner)

    def read(self) -> list[PendingTurn]:
        return _decode(self._journal.store.head(self._key))

    def add(self, turn: PendingTurn) -> None:
        self._update(lambda turns: [*turns, turn])

    def remove(self, turn: PendingTurn) -> None:
        self._update(lambda turns: [each for each in turns if each != turn])

    def clear(self) -> None:
        self._update(lambda _: [])

    def _update(self, change: Callable[[list[PendingTurn]], list[PendingTurn]]) -> None:
        journal, key = self._journal, self._key
        for _ in tries("the profile"):
            head = journal.store.head(key)
            turns = change(before := _decode(head))
            if head and not turns:
                # A delete does not say whether it lost a race, so the next try looks.
                journal.store.delete(key, head.version)
                continue
            if turns == before or replace_head(journal, key, head, frame(PENDING, turns)):
                return


def checksum_of(messages: Sequence[Message]) -> int:
    return zlib.crc32(to_bytes(to_json([(each.micros, readable(each)) for each in messages])))


def _decode(head: Head | None) -> list[PendingTurn]:
    """Read the turns. A damaged head has none."""
    framed = unframe(bytes(head.body)) if head else None
    try:
        return [typed_reader(PendingTurn)(row) for row in framed[1]] if framed else []
    except Malformed:
        return []
