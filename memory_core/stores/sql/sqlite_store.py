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
from memory_core.stores.sql.sqlite_file import WAIT_SECONDS, File
from memory_core.stores.sql.statements import statements_under
from memory_core.stores.sql.store import SqlStore


class SqliteStore(SqlStore):
    def __init__(self, file: File, prefix: str, sort: Sort) -> None:
        super().__init__(file, file, prefix, sort)
        self._file = file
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
        if expected is not None and self._goes_on(head, entries, expected):
            return True
        return super().commit(head, entries, expected)

    def delete(self, key: Key, expected: int | None = None) -> None:
        super().delete(key, expected)
        # Until it is emptied, the write-ahead log still holds the deleted text. Emptying it blocks
        # writers while it waits for readers, so it gives way to a reader that takes long.
        with self._file.lend() as connection:
            connection.exec_driver_sql("PRAGMA busy_timeout=1000")
            try:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={WAIT_SECONDS * 1000}")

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
