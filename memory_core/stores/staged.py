"""A store for servers that can change only one row atomically: MongoDB and Cassandra.

A commit first writes its entries as pieces under its own version, so that rivals never overwrite
each other, and then compares and sets the head. It names as its parent only a version that it has
just seen in the head. So a commit has landed if and only if it is the head or some commit's parent,
and once the head has left its parent, that can never change. Nothing is cleaned up before then, so
no pause, clock or late packet can cost a commit that lands its entries.
"""

import secrets
import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, Protocol

from memory_core.errors import StoreError
from memory_core.stores.base import Entry, Head, Key
from memory_core.stores.nosql import digest

_TRIES = 20
_CLEANUP_SECONDS = 60
# A first commit that takes longer than this may have to begin again.
_ABANDONED_SECONDS = 3600

_SEQ = attrgetter("seq")


class Row(NamedTuple):
    """A key's head row: the only thing that is compared and set."""

    life: int
    """A random id for this incarnation of the key, never used again.

    Pieces belong to a life, not to a key, so once a row has gone, its pieces can be erased without
    harm to any successor.
    """
    version: int
    head: Head | None
    """None while the row is only reserved for a first commit. Its version is then its life."""


class Attempt(NamedTuple):
    """A commit or a delete, noted before it begins so that anyone can clean up after it."""

    name: bytes
    """The digest of its key."""
    life: int
    version: int
    parent: int | None
    """The version that it expects, or None for a delete of any version."""
    first: int
    stop: int
    """With `first`, the positions that it writes: none, for a delete."""
    began_at: int
    """In seconds since 1970."""


class Piece(NamedTuple):
    """An entry, or a part of a large one. Rivals for a position differ in `version`."""

    position: int
    version: int
    part: int
    seq: int
    stop: int
    """The position that follows its commit."""
    body: bytes


class StagedBackend(Protocol):
    """The operations that `StagedStore` needs from a database.

    Every write may be repeated, and may arrive late. A read sees every acknowledged write.
    """

    part_bytes: int

    def row(self, name: bytes) -> Row | None: ...

    def reserve(self, name: bytes, life: int) -> bool:
        """Make a row without a head, unless there is a row."""

    def swap(self, attempt: Attempt, head: Head) -> bool:
        """Set the head, if the row has the attempt's life and its parent's version."""

    def remove(self, name: bytes, life: int, version: int | None) -> None:
        """Remove the row, if it has this life, and this version if one is given."""

    def stage(self, attempt: Attempt, pieces: Iterable[Piece]) -> None:
        """Note the attempt and write its pieces. No piece may be there before the note."""

    def settle(self, attempt: Attempt) -> None:
        """Drop the note and keep the pieces."""

    def discard(self, attempt: Attempt) -> None:
        """Drop the pieces, then the note."""

    def erase(self, attempt: Attempt) -> None:
        """Drop all the pieces of its life, then the note."""

    def attempts(self, name: bytes | None = None) -> list[Attempt]:
        """List the noted attempts, for one key or for all."""

    def pieces(self, life: int, first: int, stop: int) -> list[Piece]:
        """List all pieces at these positions, whoever wrote them, in any order."""

    def has_child(self, life: int, position: int, version: int) -> bool:
        """Tell whether an attempt with this version as its parent has a piece at this position."""

    def position_before(self, life: int, seq: int) -> int | None:
        """Guess the last position whose seq is at most this. A bad guess only costs time."""

    def position_after(self, life: int, seq: int) -> int | None:
        """Guess the first position whose seq is at least this."""

    def heads(self, tenant: str, kind: str, limit: int | None, offset: int) -> list[Head]: ...

    def expired(self, tenant: str, kind: str, now: int, limit: int) -> list[Head]: ...

    def scopes(self) -> list[tuple[str, str]]: ...

    def close(self) -> None: ...


class StagedStore:
    """A `Store` with atomic commits, on a backend that has only single-row compare-and-set."""

    def __init__(self, backend: StagedBackend) -> None:
        self.backend = backend
        self._next_cleanup = time.monotonic()

    def head(self, key: Key) -> Head | None:
        row = self.backend.row(digest(*key))
        return row.head if row else None

    def commit(self, head: Head, entries: Sequence[Entry], expected: int | None) -> bool:
        backend, name = self.backend, digest(*head.key)
        for _ in range(_TRIES):
            row = backend.row(name)
            if row is None:
                if expected is not None:
                    return False
                if not backend.reserve(name, life := secrets.randbits(63)):
                    continue
                row = Row(life, life, None)
            if (row.version if row.head else None) != expected:
                return self._has_landed(row, head.version, entries[-1].position + 1)
            places = entries[0].position, entries[-1].position + 1
            attempt = Attempt(name, row.life, head.version, row.version, *places, int(time.time()))
            backend.stage(attempt, split_entries(attempt, entries, backend.part_bytes))
            if backend.swap(attempt, head):
                # It has landed, whatever happens now; a note left behind is cleaned up later.
                with suppress(Exception):
                    backend.settle(attempt)
                    self._clean_up_if_due()
                return True
            if self._resolve(attempt):
                return True  # By an earlier try, which was still on its way.
        raise StoreError("Other writers kept the conversation busy; try again.")

    def read(self, head: Head, start: int = 0, stop: int | None = None) -> list[Entry]:
        backend, name = self.backend, digest(*head.key)
        row = backend.row(name)
        if row is None or row.head is None or row.head.origin != head.origin:
            return []
        before = backend.position_before(row.life, start) if start else None
        after = None if stop is None else backend.position_after(row.life, stop)
        low = min(before or 0, head.length - 1)
        high = head.length if after is None else max(after, low)
        has_landed, margin, found = cache(partial(self._has_landed, row)), 1, None
        while found is None:
            first, last = max(low - margin, 0), min(high + margin, head.length)
            entries = join_pieces(backend.pieces(row.life, first, last), has_landed)
            found = select_range(entries, start, stop, first == 0, last == head.length)
            margin *= 8
        # A delete removes the row before any piece, so if the row is still there, all were.
        latest = backend.row(name)
        return found if latest and latest.life == row.life else []

    def heads(
        self, tenant: str, kind: str, limit: int | None = None, offset: int = 0
    ) -> list[Head]:
        return [] if limit == 0 else self.backend.heads(tenant, kind, limit, offset)

    def expired(self, tenant: str, kind: str, now: int, limit: int) -> list[Head]:
        found = self.backend.expired(tenant, kind, now, limit) if limit else []
        with suppress(Exception):  # The user may only be allowed to read.
            self._clean_up_if_due()
        return found

    def scopes(self) -> list[tuple[str, str]]:
        return self.backend.scopes()

    def delete(self, key: Key, expected: int | None = None) -> None:
        backend, name = self.backend, digest(*key)
        row = backend.row(name)
        if row and expected in (None, row.version):
            note = Attempt(name, row.life, secrets.randbits(63), expected, 0, 0, int(time.time()))
            backend.stage(note, ())
            backend.remove(name, row.life, expected)
        # This delete's note is among them, and so is that of one that was cut off.
        for attempt in backend.attempts(name):
            self._resolve(attempt)

    def close(self) -> None:
        self.backend.close()

    def _has_landed(self, row: Row, version: int, stop: int) -> bool:
        return row.version == version or self.backend.has_child(row.life, stop, version)

    def _resolve(self, attempt: Attempt) -> bool:
        """Clean up after an attempt, unless it may yet land. Return whether it has landed."""
        backend = self.backend
        row = backend.row(attempt.name)
        if row is None or row.life != attempt.life:
            backend.erase(attempt)
        elif attempt.parent not in (None, row.version):
            if self._has_landed(row, attempt.version, attempt.stop):
                backend.settle(attempt)
                return True
            backend.discard(attempt)
        return False

    def _clean_up_if_due(self) -> None:
        """Clean up after writers that were killed or cut off."""
        if time.monotonic() < self._next_cleanup:
            return
        self._next_cleanup = time.monotonic() + _CLEANUP_SECONDS
        for attempt in self.backend.attempts():
            is_first = attempt.parent == attempt.life
            if is_first and time.time() - attempt.began_at > _ABANDONED_SECONDS:
                # No later commit or delete may ever come to decide it, so end its reservation.
                self.backend.remove(attempt.name, attempt.life, attempt.parent)
            self._resolve(attempt)


def split_entries(attempt: Attempt, entries: Iterable[Entry], size: int) -> Iterator[Piece]:
    """Split entries into pieces of at most `size` bytes."""
    for position, seq, body in entries:
        whole = bytes(body)
        for part, at in enumerate(range(0, len(whole) or 1, size)):
            yield Piece(position, attempt.version, part, seq, attempt.stop, whole[at : at + size])


def join_pieces(pieces: Iterable[Piece], has_landed: Callable[[int, int], bool]) -> list[Entry]:
    """Rebuild the committed entries from all the pieces at some positions that a head reaches.

    A winner wrote its pieces before its head, so `has_landed` is asked only where there are rivals.
    It is given a version and the position that follows that commit.
    """
    entries = []
    for position, group in groupby(sorted(pieces), key=attrgetter("position")):
        parts = list(group)
        if parts[0].version != parts[-1].version:
            parts = [part for part in parts if has_landed(part.version, part.stop)]
        if parts:
            entries.append(Entry(position, parts[0].seq, b"".join(part.body for part in parts)))
    return entries


def select_range(
    entries: Sequence[Entry], start: int, stop: int | None, at_log_start: bool, at_log_end: bool
) -> list[Entry] | None:
    """Pick what `Store.read` returns from a run of entries; None if more may lie outside it."""
    at = bisect_right(entries, start, key=_SEQ)
    first = bisect_left(entries, entries[at - 1].seq, key=_SEQ) if at else 0
    last = len(entries) if stop is None else bisect_left(entries, stop, key=_SEQ)
    is_enough = (at_log_start or first > 0) and (at_log_end or last < len(entries))
    return list(entries[first:last]) if is_enough else None
