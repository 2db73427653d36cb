"""Logs as Redis hashes, with sorted sets to find them. `schema` describes the keys."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, unquote

from memory_core.stores.base import Entry, Head, Key
from memory_core.stores.packing import LARGEST, packed, sortable, unpacked, unsortable
from memory_core.stores.redis import scripts

# The server does one thing at a time, so a long read is asked for in batches.
_BATCH = 200


class RedisStore:
    def __init__(self, client: Any, prefix: str, must_last: bool) -> None:
        self._client, self._prefix, self._must_last = client, prefix, must_last
        self._commit = client.register_script(scripts.COMMIT)
        self._delete = client.register_script(scripts.DELETE)
        self._cover = client.register_script(scripts.COVER)

    def head(self, key: Key) -> Head | None:
        stored = self._client.hget(self._name("head", *key), "head")
        return unpacked(stored) if stored else None

    def commit(self, head: Head, entries: Sequence[Entry], expected: int | None) -> bool:
        key, id = head.key, _joined(head.key.id)
        arguments: list[str | int | bytes] = [
            int(self._must_last),
            "" if expected is None else expected,
            head.version,
            head.origin,
            _joined(key.tenant, key.kind),
            f"{sortable(-head.updated_at)}{sortable(head.origin)}:{id}",
            "" if head.expires_at is None else f"{sortable(head.expires_at)}:{id}",
            packed(head),
        ]
        for position, seq, body in entries:
            # With the version in it, the member also tells a repeated commit that it has landed.
            member = f"{sortable(seq)}:{sortable(position)}:{head.version}"
            arguments += (position, member, bytes(body))
        return bool(self._commit(self._names(key), arguments))

    def read(self, head: Head, start: int = 0, stop: int | None = None) -> list[Entry]:
        names, origin = self._names(head.key), b"%d" % head.origin
        bounds = sortable(start + 1), sortable(LARGEST if stop is None else stop)
        members = [x.split(b":") for x in self._cover(names, (origin, head.length, *bounds))]
        places = [(unsortable(position), unsortable(seq)) for seq, position, _ in members]
        entries = []
        for first in range(0, len(places), _BATCH):
            batch = places[first : first + _BATCH]
            both = self._client.pipeline(transaction=True)
            both.hget(names[0], "origin").hmget(names[1], [position for position, _ in batch])
            found, bodies = both.execute()
            if found != origin:
                return []
            entries += [Entry(*at, body or b"") for at, body in zip(batch, bodies, strict=True)]
        return entries

    def heads(
        self, tenant: str, kind: str, limit: int | None = None, offset: int = 0
    ) -> list[Head]:
        if limit == 0:
            return []
        last = -1 if limit is None else min(offset + limit - 1, LARGEST)
        members = self._client.zrange(self._name("recent", tenant, kind), offset, last)
        return self._listed(tenant, kind, members)

    def expired(self, tenant: str, kind: str, now: int, limit: int) -> list[Head]:
        name, bound = self._name("expiry", tenant, kind), f"({sortable(now + 1)}"
        heads = self._listed(tenant, kind, self._client.zrangebylex(name, "-", bound, 0, limit))
        # One may have been renewed since it was listed.
        return [head for head in heads if head.expires_at is not None and head.expires_at <= now]

    def scopes(self) -> list[tuple[str, str]]:
        pairs = (member.split(b":") for member in self._client.smembers(f"{self._prefix}scopes"))
        return [(_text(tenant), _text(kind)) for tenant, kind in pairs]

    def delete(self, key: Key, expected: int | None = None) -> None:
        scope = _joined(key.tenant, key.kind)
        self._delete(self._names(key), ("" if expected is None else expected, scope))

    def close(self) -> None:
        self._client.connection_pool.disconnect()

    def _listed(self, tenant: str, kind: str, members: list[bytes]) -> list[Head]:
        keys = [Key(tenant, kind, _text(member.partition(b":")[2])) for member in members]
        heads = []
        for first in range(0, len(keys), _BATCH):
            asks = self._client.pipeline(transaction=False)
            for key in keys[first : first + _BATCH]:
                asks.hget(self._name("head", *key), "head")
            heads += [unpacked(stored) for stored in asks.execute() if stored]
        return heads

    def _name(self, what: str, *parts: str) -> str:
        return f"{self._prefix}{what}:{_joined(*parts)}"

    def _names(self, key: Key) -> list[str]:
        """In the order that the scripts take them."""
        log, scope, prefix = _joined(*key), _joined(key.tenant, key.kind), self._prefix
        return [
            *(f"{prefix}{what}:{log}" for what in ("head", "entries", "order")),
            *(f"{prefix}{what}:{scope}" for what in ("recent", "expiry")),
            f"{prefix}scopes",
        ]


def _joined(*parts: str) -> str:
    return ":".join(quote(part, safe="", errors="surrogatepass") for part in parts)


def _text(part: bytes) -> str:
    return unquote(part.decode(), errors="surrogatepass")
