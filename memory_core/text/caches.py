"""Caches that hold pieces of messages, and so must be emptied when a conversation is erased."""

from collections.abc import Callable
from functools import lru_cache
from threading import Lock
from typing import Generic, ParamSpec, TypeVar, cast

from cachetools import LRUCache

_P = ParamSpec("_P")
_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

_clearers: list[Callable[[], None]] = []


def text_cache(maxsize: int) -> Callable[[Callable[_P, _Value]], Callable[_P, _Value]]:
    """Cache a function as `lru_cache` does, until `forget_texts` is called."""

    def decorate(function: Callable[_P, _Value]) -> Callable[_P, _Value]:
        cached = lru_cache(maxsize)(function)
        _clearers.append(cached.cache_clear)
        return cast("Callable[_P, _Value]", cached)

    return decorate


class Shelf(Generic[_Key, _Value]):
    """Keeps a few mutable values for later. Each is given out once, so threads never share one."""

    def __init__(self, maxsize: int) -> None:
        self._values = LRUCache[_Key, _Value](maxsize)
        self._lock = Lock()
        _clearers.append(self._clear)

    def put(self, key: _Key, value: _Value) -> None:
        with self._lock:
            self._values[key] = value

    def take(self, key: _Key) -> _Value | None:
        with self._lock:
            return self._values.pop(key, None)

    def _clear(self) -> None:
        with self._lock:
            self._values.clear()


def forget_texts() -> None:
    """Empty all of these caches, since none knows which conversation a text came from."""
    for clear in _clearers:
        clear()
