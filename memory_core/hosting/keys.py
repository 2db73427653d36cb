"""Access keys. The store holds each one's id, its tenant and a hash, and never the key."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from memory_core.errors import InvalidInput
from memory_core.hosting.key_value import Item, KeyValueStore
from memory_core.messages import EPOCH
from memory_core.stores import Store

DEFAULT_TENANT = "default"
"""Owns what is stored without a key: by the library, the command or an open dashboard."""

_KEY_PATTERN = re.compile(r"mlk_([0-9a-f]{12})_[0-9a-f]{48}")
_TENANT_PATTERN = re.compile(r"[^\W_][\w.@-]{0,63}")


class AccessKey(NamedTuple):
    id: str
    """The part of the key that is no secret."""
    tenant: str
    """Empty if the record is damaged. Such a key admits nobody, yet keys are still required."""
    created_at: datetime
    digest: str


def add_key(store: Store, tenant: str) -> str:
    """Create an access key for a tenant, and return it. It cannot be read back later."""
    if not _TENANT_PATTERN.fullmatch(tenant):
        raise InvalidInput(
            "A tenant's name has 1 to 64 letters, digits and the signs _ . @ -, and begins with a "
            f"letter or digit; not {tenant!r}."
        )
    while True:
        id = secrets.token_hex(6)
        key = f"mlk_{id}_{secrets.token_hex(24)}"
        if _records(store).put(id, {"tenant": tenant, "sha256": _digest(key)}, None):
            return key


def keys_in(store: Store) -> dict[str, AccessKey]:
    """Return the store's access keys by id, oldest first."""
    return {item.id: _access_key(item) for item in reversed(_records(store).all())}


def revoke_key(store: Store, name: str) -> list[AccessKey]:
    """Revoke a key, given whole or by its id, or all of a tenant's. The tenant's data stays."""
    whole = _KEY_PATTERN.fullmatch(name)
    name, items = whole[1] if whole else name, _records(store).all()
    named = [item for item in items if item.id == name]
    named = named or [item for item in items if item.value.get("tenant") == name]
    if not named:
        shown = "that key" if name.startswith("mlk_") else f"the id or tenant {name!r}"
        raise InvalidInput(f"No key matches {shown}; memory-lab keys list shows them.")
    for item in named:
        _records(store).delete(item)
    return [_access_key(item) for item in named]


def find_key(keys: Mapping[str, AccessKey], token: str) -> AccessKey | None:
    """Return the access key that a token matches, if any."""
    whole = _KEY_PATTERN.fullmatch(token)
    key = keys.get(whole[1]) if whole else None
    return key if key and hmac.compare_digest(key.digest, _digest(token)) else None


def _records(store: Store) -> KeyValueStore:
    return KeyValueStore(store, "key")


def _access_key(item: Item) -> AccessKey:
    created_at = EPOCH + timedelta(microseconds=item.head.updated_at)
    tenant, digest = item.value.get("tenant", ""), item.value.get("sha256", "")
    return AccessKey(item.id, tenant, created_at, digest)


def _digest(key: str) -> str:
    """Hash a key. It has 192 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(key.encode()).hexdigest()
