"""The store in a SQLite file: opening it, and a fast path for the statements of a turn."""

import os
import sqlite3
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import OperationalError

from memory_core.errors import StoreError
from memory_core.stores.address import Address
from memory_core.stores.base import Entry, Head, Key
from memory_core.stores.retrying import ErrorKind
from memory_core.stores.sql.errors import Classification, Fault
from memory_core.stores.sql.schema import (
    create_schema,
    has_schema,
    missing_schema_error,
    schema_script,
)
from memory_core.stores.sql.sqlite_eraser import Eraser
from memory_core.stores.sql.sqlite_file import WAIT_SECONDS, SqliteFile
from memory_core.stores.sql.store import (
    HEAD_COLUMNS,
    SqlStore,
    entry_rows,
    head_columns,
    head_from_row,
    key_columns,
    statements_under,
)
from memory_core.stores.urls import sqlite_path

_creating = threading.Lock()

# These come and go with ordinary turns, which should not pay for wiping the disk.
_KINDS_WITHOUT_TEXT = ("pending", "request")


def connect(address: Address) -> SqlStore:
    path = sqlite_path(address)
    file = SqliteFile(path)
    if not path.parent.is_dir():
        raise StoreError(f"{file.where} cannot be opened: its folder does not exist.")
    if not address.creates and not path.exists():
        raise missing_schema_error(file.where, address.prefix)
    _create_private(path)
    try:
        with file.lend() as connection:
            _prepare(connection, address, file.where)
    except BaseException:
        file.close()
        raise
    return SqliteStore(file, address.prefix)


def schema(address: Address) -> str:
    return schema_script(address.prefix, sqlite.dialect())


class SqliteStore(SqlStore):
    """The SQL store on SQLite, which also wipes deleted text from the disk.

    SQLAlchemy's work for a statement costs more than SQLite's. So a turn's three statements are
    compiled once, and run on the driver's own connections.
    """

    def __init__(self, file: SqliteFile, prefix: str) -> None:
        super().__init__(file, file, prefix, _classify)
        self._file, self._eraser = file, Eraser(file, [f"{prefix}heads", f"{prefix}entries"])
        self._head, self._replace_head, self._append = _compiled(prefix)

    def head(self, key: Key) -> Head | None:
        try:
            connection = self._file.acquire()
            rows = connection.execute(self._head, key_columns(key)).fetchall()
        except sqlite3.Error as error:
            raise self._file.store_error(error) from error
        self._file.release(connection)
        return head_from_row(key, rows[0]) if rows else None

    def commit(self, head: Head, entries: Sequence[Entry], expected: int | None) -> bool:
        self._eraser.retry_checkpoint()
        if expected is not None and self._append_directly(head, entries, expected):
            return True
        return super().commit(head, entries, expected)

    def delete(self, key: Key, expected: int | None = None) -> None:
        super().delete(key, expected)
        if key.kind not in _KINDS_WITHOUT_TEXT:
            self._eraser.erase()

    def close(self) -> None:
        self._eraser.close()
        super().close()

    def _append_directly(self, head: Head, entries: Sequence[Entry], expected: int) -> bool:
        """Commit to an existing log, bypassing SQLAlchemy. Return False if its head has moved."""
        columns, rows = head_columns(head), entry_rows(head, entries)
        columns["log"], columns["expected"] = head.origin, expected
        try:
            with self._file.acquire() as connection:
                if is_replaced := connection.execute(self._replace_head, columns).rowcount == 1:
                    connection.executemany(self._append, rows)
        except sqlite3.Error as error:
            raise self._file.store_error(error) from error
        self._file.release(connection)
        return is_replaced


def _create_private(path: Path) -> None:
    """Create a missing database for its owner alone. SQLite gives -wal and -shm the same mode."""
    # Closing a file drops this process's locks on it, so no other thread may have opened it yet.
    # If it cannot be created, SQLite will say why.
    with _creating, suppress(OSError):
        Path(os.path.realpath(path)).touch(0o600, exist_ok=False)


def _classify(error: BaseException) -> Classification | None:
    if not isinstance(error, sqlite3.Error):
        return None
    message = str(error)
    if message.startswith("no such table"):
        return Fault.MISSING, message
    is_taken = message.startswith("UNIQUE constraint") or message.endswith("already exists")
    return Fault.TAKEN if is_taken else ErrorKind.OTHER, message


def _prepare(connection: Connection, address: Address, where: str) -> None:
    """Check the schema, switch to WAL mode, and create the schema if it is missing."""
    prefix = address.prefix
    is_set_up = has_schema(connection, prefix, where, _classify)
    if not (is_set_up or address.creates):
        raise missing_schema_error(where, prefix)
    _use_write_ahead_log(connection)
    if not is_set_up:
        # Taking the write lock first lets only one of several new processes create it.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        if not has_schema(connection, prefix, where, _classify):
            create_schema(connection, prefix, where, _classify)
        connection.commit()


def _use_write_ahead_log(connection: Connection) -> None:
    """Switch to WAL mode, waiting here for the lock, since SQLite does not wait for this one."""
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            return
        except OperationalError as error:
            if "locked" not in str(error.orig) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


@cache
def _compiled(prefix: str) -> tuple[str, str, str]:
    sql, dialect = statements_under(prefix), sqlite.dialect(paramstyle="named")
    return (
        str(sql.head.compile(dialect=dialect)),
        str(sql.replace_head.compile(dialect=dialect, column_keys=list(HEAD_COLUMNS))),
        str(sql.append.compile(dialect=dialect)),
    )
