"""Bounded caches, in which each tenant finds only what it put there.

Unlike Streamlit's own, they let the work that fills them draw its progress.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

import streamlit as st

from memory_core.ui.admission import ticket

_T = TypeVar("_T")

_Place = tuple[str | None, Hashable]
"""A tenant, or None for all of them; and a key."""

_LIFE_SECONDS = 3600

_of_conversations: set[str] = set()


class Kept(Generic[_T]):
    """Once the weights pass `most`, whoever holds the most loses their least recently used.

    The newest always stays. `is_public` is for what is made only of things that all may read.
    """

    def __init__(
        self,
        name: str,
        most: int,
        weight: Callable[[_T], int] = lambda _: 1,
        *,
        of_conversations: bool = False,
    ) -> None:
        self._name, self._most, self._weight = name, most, weight
        if of_conversations:
            _of_conversations.add(name)

    def get(self, key: Hashable, *, is_public: bool = False) -> _T | None:
        place, (lock, entries) = _place(key, is_public), _entries(self._name)
        with lock:
            for old in [
                k for k, (used, _) in entries.items() if used < time.monotonic() - _LIFE_SECONDS
            ]:
                del entries[old]
            if place not in entries:
                return None
            value: _T = entries.pop(place)[1]
            entries[place] = time.monotonic(), value
            return value

    def made(self, key: Hashable, make: Callable[[], _T], *, is_public: bool = False) -> _T:
        if (value := self.get(key, is_public=is_public)) is not None:
            return value
        place, value, (lock, entries) = _place(key, is_public), make(), _entries(self._name)
        with lock:
            entries[place] = time.monotonic(), value
            weights = {each: self._weight(held) for each, (_, held) in entries.items()}
            while loser := self._loser(weights, place):
                del entries[loser], weights[loser]
        return value

    def clear(self) -> None:
        """This tenant's."""
        _drop(self._name, ticket().guest.tenant)

    def _loser(self, weights: dict[_Place, int], newest: _Place) -> _Place | None:
        shares = Counter[str | None]()
        for (tenant, _), weight in weights.items():
            shares[tenant] += weight
        older = [place for place in weights if place != newest]
        if not older or shares.total() <= self._most:
            return None
        loser = max(older, key=lambda place: shares[place[0]])
        # One huge value overdraws the cache for a while, rather than empty it of everybody else's.
        is_spared = loser[0] != newest[0] and shares[loser[0]] < weights[newest]
        return None if is_spared and shares.total() - weights[newest] <= self._most else loser


def forget_conversations(tenant: str) -> None:
    """Drop whatever may have been made of one of its stored conversations. For any thread."""
    for name in list(_of_conversations):
        _drop(name, tenant)


def _place(key: Hashable, is_public: bool) -> _Place:
    return None if is_public else ticket().guest.tenant, key


def _drop(name: str, tenant: str) -> None:
    lock, entries = _entries(name)
    with lock:
        for place in [place for place in entries if place[0] == tenant]:
            del entries[place]


@st.cache_resource(show_spinner=False)
def _entries(name: str) -> tuple[threading.Lock, dict[_Place, tuple[float, Any]]]:
    return threading.Lock(), {}
