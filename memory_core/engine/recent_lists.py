"""Holds what `fit` has worked out of recent lists, within a bound on size, number and age."""

import threading
from contextlib import suppress
from typing import Any, Generic, TypeVar

from cachetools import TTLCache

_Value = TypeVar("_Value")

_MOST_BYTES = 64 * 1024 * 1024
_MOST_LISTS = 64
_BYTES_A_MESSAGE = 1000
_IDLE_SECONDS = 15 * 60


class RecentLists(Generic[_Value]):
    """A cache that threads may share. When it is full, the list that has been idle longest goes."""

    def __init__(self) -> None:
        self._held: TTLCache[int, tuple[_Value, int]] = TTLCache(
            _MOST_BYTES, _IDLE_SECONDS, getsizeof=lambda entry: entry[1]
        )
        self._lock = threading.Lock()
        _caches.append(self)

    def values(self) -> list[_Value]:
        with self._lock:
            self._held.expire()
            return [value for value, _ in list(self._held.values())]

    def put(self, value: _Value, messages: int, size: int) -> None:
        """Hold a value, which weighs its bytes, its records, and a share however small it is."""
        weight = size + _BYTES_A_MESSAGE * messages + _MOST_BYTES // _MOST_LISTS
        with self._lock, suppress(ValueError):  # One that is over the whole limit is not held.
            self._held[id(value)] = value, weight

    def remove(self, value: _Value) -> bool:
        """Return False if it is no longer held, as when another thread has taken it."""
        with self._lock:
            return self._held.pop(id(value), None) is not None

    def clear(self) -> None:
        with self._lock:
            self._held.clear()


_caches: list[RecentLists[Any]] = []


def forget_lists() -> None:
    """Drop all that is held, so that the next call of `fit` starts afresh."""
    for cache in _caches:
        cache.clear()
