"""The store protocol.

A store keeps append-only logs, each with a small head. It never looks inside a body: it may save
`bytes(body)` and hand back those bytes, or keep the object and hand back that.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, SupportsBytes, runtime_checkable


class Key(NamedTuple):
    """Names a log. Each part is any text, compared exactly.

    An id has up to 256 characters, and a tenant or a kind up to 64.
    """

    tenant: str
    kind: str
    id: str


class Head(NamedTuple):
    """A log's current state: the one record that each commit replaces."""

    key: Key
    origin: int
    """The id of the log's first commit, which tells it from a deleted log of the same key."""
    version: int
    """The id of its latest commit: 63 random bits, never used twice."""
    length: int
    """How many entries it reaches."""
    updated_at: int
    """In microseconds since 1970, like `expires_at`."""
    body: SupportsBytes
    title: str | None = None
    owner: str | None = None
    expires_at: int | None = None


class Entry(NamedTuple):
    """A run of records. A commit appends one entry, or several if it is large."""

    position: int
    """Its place in the log, from 0."""
    seq: int
    """How many messages came before it. This never falls as `position` rises."""
    body: SupportsBytes


@runtime_checkable
class Store(Protocol):
    """Keeps append-only logs, and commits to each by compare-and-swap on its head.

    Every method is safe to call from many threads, and raises `StoreError` on failure.
    """

    def head(self, key: Key) -> Head | None:
        """Return the latest head, or None if there is no such log."""

    def commit(self, head: Head, entries: Sequence[Entry], expected: int | None) -> bool:
        """Append `entries` (at least one) and replace the head, wholly or not at all.

        Returns False, changing nothing, unless the stored version is `expected`; None expects no
        log. Repeating a commit that landed returns True and changes nothing, even after others.
        """

    def read(self, head: Head, start: int = 0, stop: int | None = None) -> list[Entry]:
        """Return the entries that cover the messages from `start` up to `stop`, in order.

        They begin with the first entry whose `seq` is the greatest not above `start`, and end
        before the first whose `seq` is `stop` or more. Entries that `head` does not reach are left
        out, and the list is empty once its log has been deleted.
        """

    def heads(
        self, tenant: str, kind: str, limit: int | None = None, offset: int = 0
    ) -> list[Head]:
        """List one tenant's heads of a kind, the latest `updated_at` first, then by `origin`."""

    def expired(self, tenant: str, kind: str, now: int, limit: int) -> list[Head]:
        """List any `limit` of the heads whose `expires_at` is `now` or earlier; all, if fewer.

        A store only keeps that time. The engine hides and deletes what has expired.
        """

    def scopes(self) -> list[tuple[str, str]]:
        """List each tenant and kind that has a log, once, in any order."""

    def delete(self, key: Key, expected: int | None = None) -> None:
        """Erase the log and its head, if there is one. With `expected`, only at that version.

        If a later head has replaced that version, the log stays, and the store may take the chance
        to wipe what is left of the earlier head from its disk.
        """

    def close(self) -> None:
        """Release connections. Closing twice is harmless."""
