"""The store for replays and tests: nothing outlives the process."""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from memory_core.stores.base import Entry, Head, Key

_SEQ = attrgetter("seq")


@dataclass(slots=True)
class _Log:
    head: Head
    entries: list[Entry] = field(default_factory=list)
    commits: set[int] = field(default_factory=set)


class InMemoryStore:
    """A `Store` in a dictionary. It keeps bodies as the objects given, without serialising them."""

    def __init__(self) -> None:
        self._logs: dict[Key, _Log] = {}
        self._lock = threading.Lock()

    def head(self, key: Key) -> Head | None:
        log = self._logs.get(key)
        return log.head if log else None

    def commit(self, head: Head, entries: Sequence[Entry], expected: int | None) -> bool:
        with self._lock:
            log = self._logs.get(head.key)
            if (log.head.version if log else None) != expected:
                return log is not None and head.version in log.commits
            if log is None:
                log = self._logs[head.key] = _Log(head)
            log.entries += entries
            log.commits.add(head.version)
            log.head = head
            return True

    def read(self, head: Head, start: int = 0, stop: int | None = None) -> list[Entry]:
        with self._lock:
            log = self._logs.get(head.key)
            if log is None or log.head.origin != head.origin:
                return []
            entries, reach = log.entries, min(head.length, len(log.entries))
            if reach <= 0:
                return []
            floor = entries[bisect_right(entries, start, hi=reach, key=_SEQ) - 1].seq
            first = bisect_left(entries, floor, hi=reach, key=_SEQ)
            last = reach if stop is None else bisect_left(entries, stop, hi=reach, key=_SEQ)
            return entries[first:last]

    def heads(
        self, tenant: str, kind: str, limit: int | None = None, offset: int = 0
    ) -> list[Head]:
        with self._lock:
            found = [log.head for key, log in self._logs.items() if key[:2] == (tenant, kind)]
        found.sort(key=lambda head: (-head.updated_at, head.origin))
        return found[offset:][:limit]

    def expired(self, tenant: str, kind: str, now: int, limit: int) -> list[Head]:
        dated = ((head, head.expires_at) for head in self.heads(tenant, kind))
        return [head for head, end in dated if end is not None and end <= now][:limit]

    def scopes(self) -> list[tuple[str, str]]:
        with self._lock:
            return list({(key.tenant, key.kind) for key in self._logs})

    def delete(self, key: Key, expected: int | None = None) -> None:
        with self._lock:
            if key in self._logs and expected in (None, self._logs[key].head.version):
                del self._logs[key]

    def close(self) -> None:
        """There is nothing to release."""
