"""The staged store's rows and pieces in Cassandra's tables."""

import json
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from cassandra import ConsistencyLevel, OperationTimedOut, Timeout

from memory_core.json_data import from_bytes
from memory_core.stores.base import Head
from memory_core.stores.cassandra import cql
from memory_core.stores.cassandra.cql import Request
from memory_core.stores.nosql import unpack_head
from memory_core.stores.staged import Attempt, Piece, Row

_MAX_IN_FLIGHT = 16
_PIECES_A_PAGE = 24  # So that a page of the largest parts fits a frame of 16 MB.


class CassandraBackend:
    """A `StagedBackend` that compares and sets heads with lightweight transactions."""

    part_bytes = 512 * 1024

    def __init__(self, session: Any, statements: dict[str, str], is_local: bool) -> None:
        self._session = session
        self._prepared = {name: session.prepare(text) for name, text in statements.items()}
        # A serial read first finishes any lightweight transaction that was left half-way.
        serial = ConsistencyLevel.LOCAL_SERIAL if is_local else ConsistencyLevel.SERIAL
        self._prepared["row"].consistency_level = serial
        self._prepared["pieces"].fetch_size = _PIECES_A_PAGE

    def row(self, name: bytes) -> Row | None:
        for life, version, head in self._run(cql.row(name)):
            return Row(life, version, unpack_head(head) if head else None)
        return None

    def reserve(self, name: bytes, life: int) -> bool:
        # Never sent twice, or a late copy could bring back a life that has been erased.
        return bool(self._run(cql.reserve(name, life))[0][0])

    def swap(self, attempt: Attempt, head: Head) -> bool:
        return self._applied(cql.swap(attempt, head))

    def remove(self, name: bytes, life: int, version: int | None) -> None:
        self._applied(cql.remove(name, life, version))

    def stage(self, attempt: Attempt, pieces: Iterable[Piece]) -> None:
        self._run(cql.note(attempt))
        self._run_all(cql.writes(attempt, pieces))

    def settle(self, attempt: Attempt) -> None:
        self._run(cql.drop_note(attempt))

    def discard(self, attempt: Attempt) -> None:
        self._run_all(cql.discards(attempt))
        self.settle(attempt)

    def erase(self, attempt: Attempt) -> None:
        marks = [position for (position,) in self._run(cql.marks(attempt.life))]
        self._run_all(cql.erasures(attempt, marks))
        self._run(cql.drop_marks(attempt.life))
        self.settle(attempt)

    def attempts(self, name: bytes | None = None) -> list[Attempt]:
        return [Attempt(*row) for row in self._run_all(cql.notes(name))]

    def pieces(self, life: int, first: int, stop: int) -> list[Piece]:
        rows = self._run_all(cql.reads(life, first, stop))
        return [Piece._make((*numbers, body or b"")) for *numbers, body in rows]

    def has_child(self, life: int, position: int, version: int) -> bool:
        return (version,) in self._run(cql.parents(life, position))

    def position_before(self, life: int, seq: int) -> int | None:
        return next((at for (at,) in self._run(cql.mark_before(life, seq))), None)

    def position_after(self, life: int, seq: int) -> int | None:
        return next((at for (at,) in self._run(cql.mark_after(life, seq))), None)

    def heads(self, tenant: str, kind: str, limit: int | None, offset: int) -> list[Head]:
        order = sorted((-at, origin, name) for name, origin, at, _ in self._listed(tenant, kind))
        return self._heads([name for *_, name in order[offset:][:limit]])

    def expired(self, tenant: str, kind: str, now: int, limit: int) -> list[Head]:
        listed = self._listed(tenant, kind)
        heads = self._heads([x for x, *_, end in listed if end is not None and end <= now][:limit])
        # One may have been renewed since it was listed.
        return [head for head in heads if head.expires_at is not None and head.expires_at <= now]

    def scopes(self) -> list[tuple[str, str]]:
        found = {scope for (scope,) in self._run(cql.SCOPES) if scope}
        return [(tenant, kind) for tenant, kind in (json.loads(from_bytes(x)) for x in found)]

    def close(self) -> None:
        self._session.cluster.shutdown()

    def _listed(self, tenant: str, kind: str) -> list[Any]:
        """Fetch the sort keys of every log in a scope, since Cassandra sorts only a partition."""
        return self._run(cql.listed(tenant, kind))

    def _heads(self, names: list[bytes]) -> list[Head]:
        rows = self._run_all(cql.head(name) for name in names)
        return [unpack_head(head) for (head,) in rows if head]

    def _applied(self, request: Request) -> bool:
        """Run a lightweight transaction, and return whether it was applied.

        One that timed out may yet be applied, so it is sent again to decide it. If the first was
        applied, the second is refused, and `StagedStore` then looks at what has landed.
        """
        try:
            return bool(self._run(request)[0][0])
        except (Timeout, OperationTimedOut):
            with suppress(Exception):
                return bool(self._run(request)[0][0])
            raise  # It is still undecided, which the second error might not show.

    def _run(self, request: Request) -> list[Any]:
        return self._run_all([request])

    def _run_all(self, requests: Iterable[Request]) -> list[Any]:
        """Run requests concurrently, and return their rows in order."""
        rows: list[Any] = []
        waiting: deque[Any] = deque()
        for name, values in requests:
            if len(waiting) == _MAX_IN_FLIGHT:
                rows.extend(waiting.popleft().result())
            waiting.append(self._session.execute_async(self._prepared[name], values))
        for answer in waiting:
            rows.extend(answer.result())
        return rows
