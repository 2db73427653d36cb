"""The store on any SQL database: its methods, its statements and its row conversions."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache
from itertools import groupby
from typing import Any, Protocol

from sqlalchemy import Connection, Executable, Integer, Row, bindparam, select
from sqlalchemy.exc import DBAPIError

from memory_core.json_data import from_bytes, to_bytes
from memory_core.stores.base import Entry, Head, Key
from memory_core.stores.sql.errors import Classifier, Fault, is_fault
from memory_core.stores.sql.schema import tables_under

_NO_STOP = 2**62
# HSQLDB counts rows in 32 bits, and adds the offset to the limit.
_ALL_ROWS = 2**30 - 1

# Some drivers send bytes as hex, and a server's packet may be as small as 4 MB.
PART_BYTES = 2**20

HEAD_COLUMNS = ("version", "length", "updated_at", "expires_at", "title", "owner", "body")
"""The columns that a commit replaces."""


class Connections(Protocol):
    """A source of SQLAlchemy connections."""

    def lend(self) -> AbstractContextManager[Connection]:
        """Lend a connection. What is not committed by the end is rolled back."""

    def close(self) -> None: ...


class SqlStore:
    """A `Store` with a row for each head, and a row for each entry or part of one.

    Every write begins with the head's row, whose lock puts writers in order. So a repeated commit
    waits there for its first try to end, and a delete sees the entries of the last commit before
    it. Each statement on one of the `readers` must see all that was committed before it.
    """

    def __init__(
        self, readers: Connections, writers: Connections, prefix: str, classify: Classifier
    ) -> None:
        self._readers, self._writers, self._classify = readers, writers, classify
        self._sql = statements_under(prefix)

    def head(self, key: Key) -> Head | None:
        rows = self._rows(self._sql.head, key_columns(key))
        return head_from_row(key, rows[0]) if rows else None

    def commit(self, head: Head, entries: Sequence[Entry], expected: int | None) -> bool:
        columns, rows = head_columns(head), entry_rows(head, entries)
        with self._writers.lend() as connection:
            if self._write_head(connection, head, columns, expected):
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
            Entry(position, seq, b"".join([_cell_bytes(row.body) for row in parts]))
            for (position, seq), parts in groupby(rows, lambda row: (row.position, row.seq))
        ]

    def heads(
        self, tenant: str, kind: str, limit: int | None = None, offset: int = 0
    ) -> list[Head]:
        skipped = min(offset, _ALL_ROWS)
        return self._list_heads(self._sql.heads, tenant, kind, limit, skipped=skipped)

    def expired(self, tenant: str, kind: str, now: int, limit: int) -> list[Head]:
        return self._list_heads(self._sql.expired, tenant, kind, limit, due=now)

    def scopes(self) -> list[tuple[str, str]]:
        rows = self._rows(self._sql.scopes, {})
        return [(_cell_text(row.tenant) or "", _cell_text(row.kind) or "") for row in rows]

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

    def _list_heads(
        self, statement: Executable, tenant: str, kind: str, limit: int | None, **values: int
    ) -> list[Head]:
        if limit == 0:  # SQL Server refuses it, and HSQLDB takes it for no limit.
            return []
        scope = {"tenant": to_bytes(tenant), "kind": to_bytes(kind)}
        most = min(limit or _ALL_ROWS, _ALL_ROWS)
        rows = self._rows(statement, {**scope, **values, "most": most})
        return [head_from_row(Key(tenant, kind, _cell_text(row.id) or ""), row) for row in rows]

    def _write_head(
        self, connection: Connection, head: Head, columns: dict[str, Any], expected: int | None
    ) -> bool:
        if expected is not None:
            chosen = {"log": head.origin, "expected": expected}
            return connection.execute(self._sql.replace_head, {**chosen, **columns}).rowcount == 1
        names = {"origin": head.origin, **key_columns(head.key)}
        try:
            connection.execute(self._sql.new_head, {**names, **columns})
        except DBAPIError as error:
            if is_fault(Fault.TAKEN, error, self._classify):
                return False
            raise
        return True


class Statements:
    """Every statement that the store runs. Building one costs more than running it."""

    def __init__(self, prefix: str) -> None:
        heads, entries, _ = tables_under(prefix)
        head, entry = heads.c, entries.c
        most, skipped = bindparam("most", type_=Integer), bindparam("skipped", type_=Integer)

        of_kind = (head.tenant == bindparam("tenant")) & (head.kind == bindparam("kind"))
        of_key = of_kind & (head.id == bindparam("id"))
        self.head = select(heads).where(of_key)
        self.origin = select(head.origin).where(of_key)
        newest_first = select(heads).where(of_kind).order_by(head.updated_at.desc(), head.origin)
        self.heads = newest_first.limit(most).offset(skipped)
        due = select(heads).where(of_kind, head.expires_at <= bindparam("due"))
        self.expired = due.order_by(head.expires_at).limit(most)
        self.scopes = select(head.tenant, head.kind).distinct()

        of_log = head.origin == bindparam("log")
        as_expected = of_log & (head.version == bindparam("expected"))
        self.new_head = heads.insert()
        self.replace_head = heads.update().where(as_expected)
        self.delete_head = heads.delete().where(of_log)
        self.delete_expected_head = heads.delete().where(as_expected)

        in_log = entry.origin == bindparam("log")
        self.append = entries.insert()
        self.delete_entries = entries.delete().where(in_log)
        self.landed = select(entry.part).where(
            in_log, *(entry[name] == bindparam(name) for name in ("seq", "position", "version"))
        )

        reached = in_log & (entry.position < bindparam("length"))
        # Neither MAX() nor a subquery of `read`: with those, MySQL or MariaDB walks the whole log.
        # The order names the origin so that HSQLDB sees its index in it.
        self.floor = (
            select(entry.seq)
            .where(reached, entry.seq <= bindparam("low"))
            .order_by(entry.origin.desc(), entry.seq.desc())
            .limit(1)
        )
        self.read = (
            select(entry.position, entry.seq, entry.body)
            .where(reached, entry.seq >= bindparam("low"), entry.seq < bindparam("high"))
            .order_by(entry.seq, entry.position, entry.part)
            # SQL Server reads from no snapshot by default, so a delete could overtake the read.
            .with_hint(entries, "WITH (REPEATABLEREAD)", "mssql")
        )


statements_under = cache(Statements)


def head_columns(head: Head) -> dict[str, Any]:
    return {
        "version": head.version,
        "length": head.length,
        "updated_at": head.updated_at,
        "expires_at": head.expires_at,
        "title": None if head.title is None else to_bytes(head.title),
        "owner": None if head.owner is None else to_bytes(head.owner),
        "body": bytes(head.body),
    }


def entry_rows(head: Head, entries: Sequence[Entry]) -> list[dict[str, Any]]:
    return [
        {
            "origin": head.origin,
            "seq": entry.seq,
            "position": entry.position,
            "part": part,
            "version": head.version,
            "body": body[at : at + PART_BYTES],
        }
        for entry in entries
        for body in [bytes(entry.body)]
        for part, at in enumerate(range(0, len(body) or 1, PART_BYTES))
    ]


def key_columns(key: Key) -> dict[str, bytes]:
    return {"tenant": to_bytes(key.tenant), "kind": to_bytes(key.kind), "id": to_bytes(key.id)}


def head_from_row(key: Key, row: Sequence[Any]) -> Head:
    """Build a head from a whole row of the heads table."""
    origin, _, _, _, version, length, updated_at, expires_at, title, owner, body = row
    return Head(
        key,
        origin,
        version,
        _cell_int(length),
        _cell_int(updated_at),
        _cell_bytes(body),
        _cell_text(title),
        _cell_text(owner),
        _cell_int(expires_at) or None,
    )


def _cell_bytes(cell: object) -> bytes:
    """Read a cell as bytes. A damaged SQLite cell may hold any type; its checksum fails later."""
    return cell if isinstance(cell, bytes) else to_bytes(str(cell))


def _cell_text(cell: object) -> str | None:
    try:
        return None if cell is None else from_bytes(_cell_bytes(cell))
    except UnicodeDecodeError:
        return _cell_bytes(cell).decode(errors="replace")


def _cell_int(cell: object) -> int:
    return cell if isinstance(cell, int) else 0
