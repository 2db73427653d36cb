"""The store on a SQL database: a row for each head, and a row for each entry or part of one.

Every write begins with the head's row, whose lock puts writers in order. So a repeated commit waits
there for its first try to end, and a delete sees the entries of the last commit before it.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, Executable, Row
from sqlalchemy.exc import DBAPIError

from memory_core.json_data import to_bytes
from memory_core.stores.base import Entry, Head, Key
from memory_core.stores.sql.faults import Fault, Sort, is_fault
from memory_core.stores.sql.pool import Connections
from memory_core.stores.sql.rows import (
    bytes_in,
    entry_rows,
    head_columns,
    head_of,
    key_columns,
    text_in,
)
from memory_core.stores.sql.statements import statements_under

_NO_STOP = 2**62
# HSQLDB counts rows in 32 bits, and adds the offset to the limit.
_ALL_ROWS = 2**30 - 1


class SqlStore:
    def __init__(self, readers: Connections, writers: Connections, prefix: str, sort: Sort) -> None:
        """Each statement on one of the `readers` must see all that was committed before it."""
        self._readers, self._writers, self._sort = readers, writers, sort
        self._sql = statements_under(prefix)

    def head(self, key: Key) -> Head | None:
        rows = self._rows(self._sql.head, key_columns(key))
        return head_of(key, rows[0]) if rows else None

    def commit(self, head: Head, entries: Sequence[Entry], expected: int | None) -> bool:
        columns, rows = head_columns(head), entry_rows(head, entries)
        with self._writers.lend() as connection:
            if self._move_head(connection, head, columns, expected):
                connection.execute(self._sql.append, rows)
                connection.commit()
                return True
        first = {"seq": entries[0].seq, "position": entries[0].position, "version": head.version}
        return bool(self._rows(self._sql.landed, {"log": head.origin, **first}))

    def read(self, head: Head, start: int = 0, stop: int | None = None) -> list[Entry]:
        reach = {"log": head.origin, "length": head.length}
        with self._readers.lend() as connection:
            low = start and connection.scalar(self._sql.floor, {**reach, "low": start})
            bounds = {"low": low or 0, "high": _NO_STOP if stop is None else stop}
            rows = connection.execute(self._sql.read, {**reach, **bounds}).all()
        return [
            Entry(position, seq, b"".join([bytes_in(row.body) for row in parts]))
            for (position, seq), parts in groupby(rows, lambda row: (row.position, row.seq))
        ]

    def heads(
        self, tenant: str, kind: str, limit: int | None = None, offset: int = 0
    ) -> list[Head]:
        return self._listed(self._sql.heads, tenant, kind, limit, skipped=min(offset, _ALL_ROWS))

    def expired(self, tenant: str, kind: str, now: int, limit: int) -> list[Head]:
        return self._listed(self._sql.expired, tenant, kind, limit, due=now)

    def scopes(self) -> list[tuple[str, str]]:
        rows = self._rows(self._sql.scopes, {})
        return [(text_in(row.tenant) or "", text_in(row.kind) or "") for row in rows]

    def delete(self, key: Key, expected: int | None = None) -> None:
        if not (found := self._rows(self._sql.origin, key_columns(key))):
            return
        log = {"log": found[0].origin}
        with self._writers.lend() as connection:
            if expected is None:
                gone = connection.execute(self._sql.delete_head, log)
            else:
                chosen = {**log, "expected": expected}
                gone = connection.execute(self._sql.delete_expected_head, chosen)
            if gone.rowcount == 1:
                connection.execute(self._sql.delete_entries, log)
                connection.commit()

    def close(self) -> None:
        self._readers.close()
        self._writers.close()

    def _rows(self, statement: Executable, values: dict[str, Any]) -> Sequence[Row[Any]]:
        with self._readers.lend() as connection:
            return connection.execute(statement, values).all()

    def _listed(
        self, statement: Executable, tenant: str, kind: str, limit: int | None, **values: int
    ) -> list[Head]:
        if limit == 0:  # SQL Server refuses it, and HSQLDB takes it for no limit.
            return []
        scope = {"tenant": to_bytes(tenant), "kind": to_bytes(kind)}
        most = min(limit or _ALL_ROWS, _ALL_ROWS)
        rows = self._rows(statement, {**scope, **values, "most": most})
        return [head_of(Key(tenant, kind, text_in(row.id) or ""), row) for row in rows]

    def _move_head(
        self, connection: Connection, head: Head, columns: dict[str, Any], expected: int | None
    ) -> bool:
        if expected is not None:
            chosen = {"log": head.origin, "expected": expected}
            return connection.execute(self._sql.replace_head, {**chosen, **columns}).rowcount == 1
        names = {"origin": head.origin, **key_columns(head.key)}
        try:
            connection.execute(self._sql.new_head, {**names, **columns})
        except DBAPIError as error:
            if is_fault(Fault.TAKEN, error, self._sort):
                return False
            raise
        return True
