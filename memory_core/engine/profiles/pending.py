"""A write-ahead log of the turns that a profile has yet to learn from.

No store commits to two logs at once. So a turn that tells something lasting is noted here before
its own commit, and struck out after the profile's. Whoever reads the profile next finishes what a
crash left between the two. A note holds no message text, and the log exists only while it has one.
"""

import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

from memory_core.engine.codec import frame, unframe
from memory_core.engine.journal import Journal, tries
from memory_core.engine.profiles.stored import replace_head
from memory_core.engine.shapes import Misfit, reader
from memory_core.json_data import to_bytes, to_json
from memory_core.messages import Message, readable
from memory_core.stores import Head, Key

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
        return [reader(PendingTurn)(row) for row in framed[1]] if framed else []
    except Misfit:
        return []
