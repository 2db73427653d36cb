"""Connections to a SQLite file, and its errors in plain words."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakSet

from sqlalchemy import URL, Connection, create_engine
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from memory_core.errors import StoreError

WAIT_SECONDS = 30

_MOST_IDLE = 8
_ADVICE = {
    sqlite3.SQLITE_FULL: "the disk is full; free some space and try again",
    sqlite3.SQLITE_IOERR: (
        "the disk gave an error, as it does when it is full; check its free space and try again"
    ),
    sqlite3.SQLITE_READONLY: (
        "it or its folder is read-only, and SQLite writes beside a file even to read it; allow "
        "writing, or copy it elsewhere"
    ),
    sqlite3.SQLITE_CANTOPEN: (
        "it cannot be opened; check that it is a file, and that you may write to it and its folder"
    ),
    sqlite3.SQLITE_NOTADB: (
        "the file is not a database, or its start is damaged. It was left untouched; choose "
        "another, or restore it from a copy"
    ),
    sqlite3.SQLITE_CORRUPT: (
        "the file is damaged. Keep it; restore a copy, or rescue what is left with the sqlite3 "
        "command's .recover"
    ),
    sqlite3.SQLITE_BUSY: f"another program has kept it locked for {WAIT_SECONDS} seconds",
}


class SqliteFile:
    """Lends connections to one SQLite file, either SQLAlchemy's or the driver's own.

    It raises `StoreError` itself. No `RetryingStore` wraps it, since there is nothing to reconnect
    to.
    """

    def __init__(self, path: Path) -> None:
        self.where = f"The store {path}"
        self._path = path
        self._idle: list[sqlite3.Connection] = []
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            creator=self._connect,
            max_overflow=-1,
            hide_parameters=True,
        )
        _files.add(self)

    @contextmanager
    def lend(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except SQLAlchemyError as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            raise self.store_error(cause) from error

    def acquire(self) -> sqlite3.Connection:
        """Return one of the driver's own connections. Call `release` after, unless it failed."""
        try:
            return self._idle.pop()
        except IndexError:
            return self._connect()

    def release(self, connection: sqlite3.Connection) -> None:
        if len(self._idle) < _MOST_IDLE:
            self._idle.append(connection)
        else:
            connection.close()

    def store_error(self, error: BaseException | None) -> StoreError:
        kind = (getattr(error, "sqlite_errorcode", None) or 0) & 0xFF
        return StoreError(f"{self.where} cannot be used: {_ADVICE.get(kind, error)}.")

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()
        self._engine.dispose()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, WAIT_SECONDS, check_same_thread=False)
        try:
            connection.text_factory = lambda cell: cell.decode(errors="replace")
            connection.execute("PRAGMA synchronous=FULL")
            connection.execute("PRAGMA secure_delete=ON")
        except BaseException:
            connection.close()
            raise
        return connection


_files: WeakSet[SqliteFile] = WeakSet()


def _before_fork() -> None:
    """Close every file: a child that inherits one believes that it holds its parent's locks."""
    for file in list(_files):
        file.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)
