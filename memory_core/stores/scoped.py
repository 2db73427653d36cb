"""An isolated view of a store: for a tenant, or for tests and load tests on a live database."""

from collections.abc import Sequence

from memory_core.stores.base import Entry, Head, Key, Store

SCRATCH = "~ "
"""Begins the scope of temporary data, such as a test's, which is not worth copying."""


class Scoped:
    """A `Store` that prefixes every tenant's name with `scope`, and sees no other logs."""

    def __init__(self, store: Store, scope: str) -> None:
        self._store, self._scope = store, scope

    def head(self, key: Key) -> Head | None:
        head = self._store.head(self._add_scope(key))
        return head and self._strip_scope(head)

    def commit(self, head: Head, entries: Sequence[Entry], expected: int | None) -> bool:
        return self._store.commit(head._replace(key=self._add_scope(head.key)), entries, expected)

    def read(self, head: Head, start: int = 0, stop: int | None = None) -> list[Entry]:
        return self._store.read(head._replace(key=self._add_scope(head.key)), start, stop)

    def heads(
        self, tenant: str, kind: str, limit: int | None = None, offset: int = 0
    ) -> list[Head]:
        found = self._store.heads(self._scope + tenant, kind, limit, offset)
        return [self._strip_scope(head) for head in found]

    def expired(self, tenant: str, kind: str, now: int, limit: int) -> list[Head]:
        found = self._store.expired(self._scope + tenant, kind, now, limit)
        return [self._strip_scope(head) for head in found]

    def scopes(self) -> list[tuple[str, str]]:
        ours = (pair for pair in self._store.scopes() if pair[0].startswith(self._scope))
        return [(tenant.removeprefix(self._scope), kind) for tenant, kind in ours]

    def delete(self, key: Key, expected: int | None = None) -> None:
        self._store.delete(self._add_scope(key), expected)

    def close(self) -> None:
        """Leave the underlying store open, for whoever opened it to close."""

    def erase_all(self) -> None:
        for tenant, kind in self.scopes():
            for head in self.heads(tenant, kind):
                self.delete(head.key)

    def _add_scope(self, key: Key) -> Key:
        return key._replace(tenant=self._scope + key.tenant)

    def _strip_scope(self, head: Head) -> Head:
        tenant = head.key.tenant.removeprefix(self._scope)
        return head._replace(key=head.key._replace(tenant=tenant))
