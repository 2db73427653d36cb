"""Bounded caches, in which each tenant finds only what it put there.

Unlike Streamlit's own, they let the work that fills them draw its progress.
"""

import math
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import streamlit as st
from cachetools import TTLCache

from memory_core.ui.common.session import current_auth

_T = TypeVar("_T")

_Values = TTLCache[Hashable, Any]
_ByTenant = dict[str | None, _Values]
"""A cache's values. Those that all may read are under None."""

_LIFE_SECONDS = 3600

_holding_conversations: set[str] = set()
_lock = threading.Lock()


class TenantCache(Generic[_T]):
    """A thread-safe cache with one weight limit, which the tenants share fairly.

    Over the limit, the tenant that holds the most loses its least recently used value. The newest
    value always stays, and each expires an hour after its last use. Pass `is_public` only for a
    value that is made of nothing but what every tenant may read.
    """

    def __init__(
        self,
        name: str,
        max_weight: int,
        weight: Callable[[_T], int] = lambda _: 1,
        *,
        holds_conversations: bool = False,
    ) -> None:
        self._name, self._max_weight, self._weight = name, max_weight, weight
        if holds_conversations:
            _holding_conversations.add(name)

    def get(self, key: Hashable, *, is_public: bool = False) -> _T | None:
        tenant = None if is_public else current_auth().guest.tenant
        with _locked(self._name) as by_tenant:
            value: _T | None = by_tenant[tenant].get(key) if tenant in by_tenant else None
            if value is not None:
                by_tenant[tenant][key] = value  # Only a write starts its hour anew.
            return value

    def get_or_make(self, key: Hashable, make: Callable[[], _T], *, is_public: bool = False) -> _T:
        if (value := self.get(key, is_public=is_public)) is not None:
            return value
        tenant, value = None if is_public else current_auth().guest.tenant, make()
        with _locked(self._name) as by_tenant:
            empty: _Values = TTLCache(math.inf, _LIFE_SECONDS, getsizeof=self._weight)
            by_tenant.setdefault(tenant, empty)[key] = value
            self._evict(by_tenant, tenant, self._weight(value))
        return value

    def clear(self) -> None:
        """Remove this tenant's cached values."""
        _drop(self._name, current_auth().guest.tenant)

    def _evict(self, by_tenant: _ByTenant, writer: str | None, newest_weight: int) -> None:
        while (excess := sum(each.currsize for each in by_tenant.values()) - self._max_weight) > 0:
            own = by_tenant[writer]
            older = [each for each in by_tenant.values() if len(each) > (1 if each is own else 0)]
            if not older:
                return
            loser = max(older, key=lambda each: each.currsize)
            # One huge value overdraws the cache for a while, rather than empty it of all others.
            if loser is not own and loser.currsize < newest_weight and excess <= newest_weight:
                return
            loser.popitem()


def forget_conversations(tenant: str) -> None:
    """Drop whatever may have been made of a tenant's stored conversations, from any thread."""
    for name in list(_holding_conversations):
        _drop(name, tenant)


def _drop(name: str, tenant: str) -> None:
    with _locked(name) as by_tenant:
        by_tenant.pop(tenant, None)


@contextmanager
def _locked(name: str) -> Iterator[_ByTenant]:
    """Lock a cache, and free what has expired, even of tenants that never come back."""
    by_tenant = _values(name)
    with _lock:
        for tenant, values in list(by_tenant.items()):
            values.expire()
            if not values:
                del by_tenant[tenant]
        yield by_tenant


@st.cache_resource(show_spinner=False)
def _values(name: str) -> _ByTenant:
    return {}
