"""Connections to a server: few, lent in the order they were asked for, never shared by a fork."""

import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol
from weakref import WeakSet

from sqlalchemy import Connection, Engine

from memory_core.stores.retrying import ANSWER_SECONDS

POOL_SIZE = 5


class Connections(Protocol):
    def lend(self) -> AbstractContextManager[Connection]:
        """What is not committed by the end is rolled back."""

    def close(self) -> None: ...


class NoFreeConnection(Exception):
    pass


class _Queue:
    """SQLAlchemy's own lets a busy thread push in, and wakes nobody when connecting fails."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._free = POOL_SIZE
        self._waiting: deque[threading.Event] = deque()

    def __enter__(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            self._waiting.append(called := threading.Event())
        try:
            if not called.wait(ANSWER_SECONDS):
                raise NoFreeConnection(f"no connection came free in {ANSWER_SECONDS} seconds")
        except BaseException:
            with self._lock:
                if called.is_set():
                    self._pass_on()
                else:
                    self._waiting.remove(called)
            raise

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._pass_on()

    def _pass_on(self) -> None:
        if self._waiting:
            self._waiting.popleft().set()
        else:
            self._free += 1


class Pool:
    def __init__(self, engine: Engine, begin: str = "") -> None:
        """`begin` is run first on each loan."""
        self._engine, self._begin, self._queue = engine, begin, _Queue()
        self._inherited: list[object] = []
        _pools.add(self)

    @contextmanager
    def lend(self) -> Iterator[Connection]:
        with self._queue, self._engine.connect() as connection:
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

    def leave_to_parent(self) -> None:
        # Kept, since a driver that collects a connection may say goodbye on the parent's socket.
        self._inherited.append(self._engine.pool)
        self._engine.dispose(close=False)
        self._queue = _Queue()


_pools: WeakSet[Pool] = WeakSet()


def _after_fork() -> None:
    for pool in _pools:
        pool.leave_to_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
