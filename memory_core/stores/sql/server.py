"""Opens the SQL store on a database server, and pools its connections."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import signature
from typing import Any
from weakref import WeakSet

from sqlalchemy import Connection, Engine, create_engine

from memory_core.errors import InvalidInput
from memory_core.stores.address import Address
from memory_core.stores.retrying import ANSWER_SECONDS
from memory_core.stores.sql.errors import Classifier, NoFreeConnection
from memory_core.stores.sql.schema import create_schema, has_schema, missing_schema_error
from memory_core.stores.sql.store import SqlStore

LOCK_SECONDS = 4
"""How long a writer waits for another, so that a busy server is not taken for a silent one."""
ABANDONED_SECONDS = ANSWER_SECONDS
"""After how long a server should end the transaction of a writer that has gone silent."""

POOL_SIZE = 5


def open_server(
    address: Address,
    dialect: str,
    connect: Callable[[bool], object],
    classify: Classifier,
    *,
    begin: str = "",
    before_set_up: Callable[[Connection], None] = lambda _: None,
    **options: Any,
) -> SqlStore:
    """Open the store with a pool of readers and one of writers, creating its schema if it may.

    `connect(is_writer)` returns a driver's connection; a reader's must be in autocommit mode. With
    two pools a read is one round trip, and never queues behind writers that wait for a lock.
    """
    reading = _engine(dialect, lambda: connect(False), options)
    reading.dialect.do_rollback = lambda dbapi_connection: None  # type: ignore[method-assign]
    readers, writers = Pool(reading), Pool(_engine(dialect, lambda: connect(True), options), begin)
    store = SqlStore(readers, writers, address.prefix, classify)
    prefix, where = address.prefix, address.where
    try:
        with readers.lend() as connection:
            if not has_schema(connection, prefix, where, classify):
                if not address.creates:
                    raise missing_schema_error(where, prefix)
                before_set_up(connection)
                create_schema(connection, prefix, where, classify)
    except BaseException:
        store.close()
        raise
    return store


def driver_options(address: Address, connect: Callable[..., object]) -> dict[str, Any]:
    """Convert the URL's options to keyword arguments, with numbers and booleans parsed."""
    if unknown := address.options.keys() - signature(connect).parameters:
        raise InvalidInput(address.redact(f"This store's driver has no option {min(unknown)!r}."))
    return {name: _parse_option(name, text) for name, text in address.options.items()}


class Pool:
    """Lends up to `POOL_SIZE` connections, first come, first served, and never across a fork.

    The statement `begin` is run first on each loan.
    """

    def __init__(self, engine: Engine, begin: str = "") -> None:
        self._engine, self._begin, self._slots = engine, begin, _FairSemaphore()
        self._inherited: list[object] = []
        _pools.add(self)

    @contextmanager
    def lend(self) -> Iterator[Connection]:
        with self._slots, self._engine.connect() as connection:
            try:
                if self._begin:
                    connection.exec_driver_sql(self._begin)
                yield connection
                connection.rollback()
            except BaseException:
                # It may be dead or hold a lock, whether or not SQLAlchemy knows this error.
                connection.invalidate()
                raise

    def close(self) -> None:
        self._engine.dispose()

    def reset_after_fork(self) -> None:
        # Kept, since a driver that collects a connection may say goodbye on the parent's socket.
        self._inherited.append(self._engine.pool)
        self._engine.dispose(close=False)
        self._slots = _FairSemaphore()


class _FairSemaphore:
    """Admits waiting threads in order, and gives up after `ANSWER_SECONDS`.

    SQLAlchemy's own queue lets a busy thread push in, and wakes nobody when connecting fails.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._free = POOL_SIZE
        self._waiting: deque[threading.Event] = deque()

    def __enter__(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            self._waiting.append(turn := threading.Event())
        try:
            if not turn.wait(ANSWER_SECONDS):
                raise NoFreeConnection(f"no connection came free in {ANSWER_SECONDS} seconds")
        except BaseException:
            with self._lock:
                if turn.is_set():
                    self._release()
                else:
                    self._waiting.remove(turn)
            raise

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._release()

    def _release(self) -> None:
        if self._waiting:
            self._waiting.popleft().set()
        else:
            self._free += 1


def _parse_option(name: str, text: str) -> object:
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


_pools: WeakSet[Pool] = WeakSet()


def _after_fork() -> None:
    for pool in _pools:
        pool.reset_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
