"""The SQL store on SQLite, where SQLAlchemy's work for a statement costs more than the database's.

So a turn's three statements are compiled once, and run on the driver's own connections.
"""

import sqlite3
from collections.abc import Sequence
from functools import cache

from sqlalchemy.dialects import sqlite

from memory_core.stores.base import Entry, Head, Key
from memory_core.stores.sql.faults import Sort
from memory_core.stores.sql.rows import HEAD_COLUMNS, entry_rows, head_columns, head_of, key_columns
from memory_core.stores.sql.sqlite_eraser import Eraser
from memory_core.stores.sql.sqlite_file import File
from memory_core.stores.sql.statements import statements_under
from memory_core.stores.sql.store import SqlStore

# These come and go with ordinary turns, which should not pay for wiping the disk.
_KINDS_WITHOUT_TEXT = ("pending", "request")


class SqliteStore(SqlStore):
    def __init__(self, file: File, prefix: str, sort: Sort) -> None:
        super().__init__(file, file, prefix, sort)
        self._file, self._eraser = file, Eraser(file, [f"{prefix}heads", f"{prefix}entries"])
        self._head, self._replace_head, self._append = _compiled(prefix)

    def head(self, key: Key) -> Head | None:
        try:
            connection = self._file.take()
            rows = connection.execute(self._head, key_columns(key)).fetchall()
        except sqlite3.Error as error:
            raise self._file.failure(error) from error
        self._file.give_back(connection)
        return head_of(key, rows[0]) if rows else None

    def commit(self, head: Head, entries: Sequence[Entry], expected: int | None) -> bool:
        self._eraser.retry_checkpoint()
        if expected is not None and self._goes_on(head, entries, expected):
            return True
        return super().commit(head, entries, expected)

    def delete(self, key: Key, expected: int | None = None) -> None:
        super().delete(key, expected)
        if key.kind not in _KINDS_WITHOUT_TEXT:
            self._eraser.erase()

    def close(self) -> None:
        self._eraser.close()
        super().close()

    def _goes_on(self, head: Head, entries: Sequence[Entry], expected: int) -> bool:
        columns, rows = head_columns(head), entry_rows(head, entries)
        columns["log"], columns["expected"] = head.origin, expected
        try:
            with self._file.take() as connection:
                if has_moved := connection.execute(self._replace_head, columns).rowcount == 1:
                    connection.executemany(self._append, rows)
        except sqlite3.Error as error:
            raise self._file.failure(error) from error
        self._file.give_back(connection)
        return has_moved


@cache
def _compiled(prefix: str) -> tuple[str, str, str]:
    sql, dialect = statements_under(prefix), sqlite.dialect(paramstyle="named")
    return (
        str(sql.head.compile(dialect=dialect)),
        str(sql.replace_head.compile(dialect=dialect, column_keys=list(HEAD_COLUMNS))),
        str(sql.append.compile(dialect=dialect)),
    )
