"""Rows and pieces in Cassandra's tables."""

import json
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from cassandra import ConsistencyLevel, OperationTimedOut, Timeout

from memory_core.json_data import from_bytes
from memory_core.stores.base import Head
from memory_core.stores.cassandra import requests
from memory_core.stores.cassandra.requests import Request
from memory_core.stores.packing import unpacked
from memory_core.stores.staged import Attempt, Piece, Row

_AT_ONCE = 16
_PIECES_A_PAGE = 24  # So that a page of the largest parts fits a frame of 16 MB.


class CassandraShelf:
    part_bytes = 512 * 1024

    def __init__(self, session: Any, statements: dict[str, str], is_local: bool) -> None:
        self._session = session
        self._prepared = {name: session.prepare(text) for name, text in statements.items()}
        # A serial read first finishes any lightweight transaction that was left half-way.
        serial = ConsistencyLevel.LOCAL_SERIAL if is_local else ConsistencyLevel.SERIAL
        self._prepared["row"].consistency_level = serial
        self._prepared["pieces"].fetch_size = _PIECES_A_PAGE

    def row(self, name: bytes) -> Row | None:
        for life, version, head in self._run(requests.row(name)):
            return Row(life, version, unpacked(head) if head else None)
        return None

    def reserve(self, name: bytes, life: int) -> bool:
        # Never sent twice, or a late copy could bring back a life that has been erased.
        return bool(self._run(requests.reserve(name, life))[0][0])

    def swap(self, attempt: Attempt, head: Head) -> bool:
        return self._applied(requests.swap(attempt, head))

    def remove(self, name: bytes, life: int, version: int | None) -> None:
        self._applied(requests.remove(name, life, version))

    def stage(self, attempt: Attempt, pieces: Iterable[Piece]) -> None:
        self._run(requests.note(attempt))
        self._run_all(requests.writes(attempt, pieces))

    def settle(self, attempt: Attempt) -> None:
        self._run(requests.drop_note(attempt))

    def discard(self, attempt: Attempt) -> None:
        self._run_all(requests.discards(attempt))
        self.settle(attempt)

    def erase(self, attempt: Attempt) -> None:
        marks = [position for (position,) in self._run(requests.marks(attempt.life))]
        self._run_all(requests.erasures(attempt, marks))
        self._run(requests.drop_marks(attempt.life))
        self.settle(attempt)

    def attempts(self, name: bytes | None = None) -> list[Attempt]:
        return [Attempt(*row) for row in self._run_all(requests.notes(name))]

    def pieces(self, life: int, first: int, stop: int) -> list[Piece]:
        rows = self._run_all(requests.reads(life, first, stop))
        return [Piece._make((*numbers, body or b"")) for *numbers, body in rows]

    def has_child(self, life: int, position: int, version: int) -> bool:
        return (version,) in self._run(requests.parents(life, position))

    def position_before(self, life: int, seq: int) -> int | None:
        return next((at for (at,) in self._run(requests.mark_before(life, seq))), None)

    def position_after(self, life: int, seq: int) -> int | None:
        return next((at for (at,) in self._run(requests.mark_after(life, seq))), None)

    def heads(self, tenant: str, kind: str, limit: int | None, offset: int) -> list[Head]:
        order = sorted((-at, origin, name) for name, origin, at, _ in self._listed(tenant, kind))
        return self._heads([name for *_, name in order[offset:][:limit]])

    def expired(self, tenant: str, kind: str, now: int, limit: int) -> list[Head]:
        listed = self._listed(tenant, kind)
        heads = self._heads([x for x, *_, end in listed if end is not None and end <= now][:limit])
        # One may have been renewed since it was listed.
        return [head for head in heads if head.expires_at is not None and head.expires_at <= now]

    def scopes(self) -> list[tuple[str, str]]:
        found = {scope for (scope,) in self._run(requests.SCOPES) if scope}
        return [(tenant, kind) for tenant, kind in (json.loads(from_bytes(x)) for x in found)]

    def close(self) -> None:
        self._session.cluster.shutdown()

    def _listed(self, tenant: str, kind: str) -> list[Any]:
        """A few numbers of every log in the scope, since Cassandra sorts only a partition."""
        return self._run(requests.listed(tenant, kind))

    def _heads(self, names: list[bytes]) -> list[Head]:
        rows = self._run_all(requests.head(name) for name in names)
        return [unpacked(head) for (head,) in rows if head]

    def _applied(self, request: Request) -> bool:
        """A transaction that timed out may yet be applied, so it is sent again to decide it.

        If it was, the second is refused, and `StagedStore` then looks at what has landed.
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
        """Their rows, in order."""
        rows: list[Any] = []
        waiting: deque[Any] = deque()
        for name, values in requests:
            if len(waiting) == _AT_ONCE:
                rows.extend(waiting.popleft().result())
            waiting.append(self._session.execute_async(self._prepared[name], values))
        for answer in waiting:
            rows.extend(answer.result())
        return rows
