"""Opens a SQLite file as a store."""

import os
import sqlite3
import threading
import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, MetaData, inspect
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import OperationalError

from memory_core.errors import StoreError
from memory_core.stores.address import DEFAULT_PREFIX, Address
from memory_core.stores.retrying import Trouble
from memory_core.stores.sql import migrations
from memory_core.stores.sql.ddl import script
from memory_core.stores.sql.faults import Fault, Sorted
from memory_core.stores.sql.setting_up import make_schema, not_set_up, revision_in
from memory_core.stores.sql.sqlite_file import WAIT_SECONDS, File
from memory_core.stores.sql.sqlite_store import SqliteStore
from memory_core.stores.sql.store import SqlStore
from memory_core.stores.sql.tables import tables_under
from memory_core.stores.urls import sqlite_path

_FIRST_VERSION_TABLE = "alembic_version"

_creating = threading.Lock()


def connect(address: Address) -> SqlStore:
    path = sqlite_path(address)
    file = File(path)
    if not path.parent.is_dir():
        raise StoreError(f"{file.where} cannot be opened: its folder does not exist.")
    if not address.creates and not path.exists():
        raise not_set_up(file.where, address.prefix, None)
    _create_private(path)
    try:
        with file.lend() as connection:
            _prepare(connection, address, file.where)
    except BaseException:
        file.close()
        raise
    return SqliteStore(file, address.prefix, _sort)


def schema(address: Address) -> str:
    return script(address.prefix, sqlite.dialect())


def _create_private(path: Path) -> None:
    """Create a missing database for its owner alone. SQLite gives -wal and -shm the same mode."""
    # Closing a file drops this process's locks on it, so no other thread may have opened it yet.
    # If it cannot be created, SQLite will say why.
    with _creating, suppress(OSError):
        Path(os.path.realpath(path)).touch(0o600, exist_ok=False)


def _sort(error: BaseException) -> Sorted | None:
    if not isinstance(error, sqlite3.Error):
        return None
    words = str(error)
    if words.startswith("no such table"):
        return Fault.MISSING, words
    is_taken = words.startswith("UNIQUE constraint") or words.endswith("already exists")
    return Fault.TAKEN if is_taken else Trouble.OTHER, words


def _prepare(connection: Connection, address: Address, where: str) -> None:
    prefix, latest = address.prefix, migrations.REVISIONS[-1]
    # In one snapshot, since another process may be setting it up.
    connection.exec_driver_sql("BEGIN")
    revision = _revision(connection, prefix, where)
    connection.rollback()
    if revision != latest and not address.creates:
        raise not_set_up(where, prefix, revision)
    _use_write_ahead_log(connection)
    if revision == latest:
        return
    # Taking the write lock first lets only one of several new processes migrate.
    connection.exec_driver_sql("BEGIN IMMEDIATE")
    revision = _revision(connection, prefix, where)
    if revision is None:
        make_schema(connection, prefix, where, _sort)
    elif revision != latest:
        if _is_from_first_release(connection, prefix):
            connection.exec_driver_sql(
                f"ALTER TABLE {_FIRST_VERSION_TABLE} RENAME TO {prefix}version"
            )
        migrations.upgrade(connection, prefix)
    connection.commit()


def _revision(connection: Connection, prefix: str, where: str) -> str | None:
    version = tables_under(prefix).version
    revision = revision_in(connection, version, where, _sort)
    if revision is None and _is_from_first_release(connection, prefix):
        first = version.to_metadata(MetaData(), name=_FIRST_VERSION_TABLE)
        return revision_in(connection, first, where, _sort)
    return revision


def _is_from_first_release(connection: Connection, prefix: str) -> bool:
    """Then `alembic_version` is ours. In any other file it is the application's."""
    names = set(inspect(connection).get_table_names())
    return (
        prefix == DEFAULT_PREFIX
        and names >= {f"{prefix}heads", f"{prefix}entries", _FIRST_VERSION_TABLE}
        and f"{prefix}version" not in names
    )


def _use_write_ahead_log(connection: Connection) -> None:
    """SQLite does not wait for the lock that this needs, so the waiting is done here."""
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            return
        except OperationalError as error:
            if "locked" not in str(error.orig) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
