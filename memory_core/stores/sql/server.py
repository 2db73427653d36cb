"""Opens the SQL store on a server."""

from collections.abc import Callable
from inspect import signature
from typing import Any

from sqlalchemy import Connection, Engine, create_engine

from memory_core.errors import InvalidInput
from memory_core.stores.address import Address
from memory_core.stores.retrying import ANSWER_SECONDS
from memory_core.stores.sql import migrations
from memory_core.stores.sql.faults import Sort
from memory_core.stores.sql.pool import POOL_SIZE, Pool
from memory_core.stores.sql.setting_up import make_schema, not_set_up, revision_in
from memory_core.stores.sql.store import SqlStore
from memory_core.stores.sql.tables import tables_under

LOCK_SECONDS = 4
"""How long a writer waits for another, so that a busy server is not taken for a silent one."""
ABANDONED_SECONDS = ANSWER_SECONDS
"""After how long a server should end the transaction of a writer that has gone silent."""


def open_server(
    address: Address,
    dialect: str,
    connect: Callable[[bool], object],
    sort: Sort,
    *,
    begin: str = "",
    before_set_up: Callable[[Connection], None] = lambda _: None,
    **options: Any,
) -> SqlStore:
    """`connect(is_writer)` gives a driver's connection; a reader's must commit by itself.

    With two pools a read is one round trip, and never queues behind writers that wait for a lock.
    """
    reading = _engine(dialect, lambda: connect(False), options)
    reading.dialect.do_rollback = lambda dbapi_connection: None  # type: ignore[method-assign]
    readers, writers = Pool(reading), Pool(_engine(dialect, lambda: connect(True), options), begin)
    store = SqlStore(readers, writers, address.prefix, sort)
    prefix, where = address.prefix, address.where
    try:
        with readers.lend() as connection:
            revision = revision_in(connection, tables_under(prefix).version, where, sort)
            if revision != migrations.REVISIONS[-1]:
                # No server had an older revision. The first to come must take a lock and migrate.
                if revision or not address.creates:
                    raise not_set_up(where, prefix, None)
                before_set_up(connection)
                make_schema(connection, prefix, where, sort)
    except BaseException:
        store.close()
        raise
    return store


def driver_options(address: Address, taken_by: Callable[..., object] | None) -> dict[str, Any]:
    """The URL's options as keyword arguments, for a driver that wants numbers and booleans."""
    if taken_by and (unknown := address.options.keys() - signature(taken_by).parameters):
        raise InvalidInput(address.scrubbed(f"This store's driver has no option {min(unknown)!r}."))
    return {name: _typed(name, text) for name, text in address.options.items()}


def _typed(name: str, text: str) -> object:
    if "password" in name:
        return text
    if text.isdecimal():
        return int(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def _engine(dialect: str, connect: Callable[[], object], options: dict[str, Any]) -> Engine:
    return create_engine(
        f"{dialect}://",
        creator=connect,
        pool_size=POOL_SIZE,
        max_overflow=-1,  # `Pool` sets the bound.
        pool_use_lifo=True,
        pool_reset_on_return=None,  # A loan ends its own transaction.
        hide_parameters=True,
        **options,
    )
