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
"""Has what is stored without a key: by the library, the command or a dashboard that asks none."""

_KEY_PATTERN = re.compile(r"mlk_([0-9a-f]{12})_[0-9a-f]{48}")
_TENANT_PATTERN = re.compile(r"[^\W_][\w.@-]{0,63}")


class AccessKey(NamedTuple):
    id: str
    """The part of the key that is no secret."""
    tenant: str
    """Empty if the record is damaged. Such a key opens nothing, and still keeps the door shut."""
    created_at: datetime
    digest: str


def add_key(store: Store, tenant: str) -> str:
    """The new key, which cannot be had again."""
    if not _TENANT_PATTERN.fullmatch(tenant):
        raise InvalidInput(
            "A tenant's name has 1 to 64 letters, digits and the signs _ . @ -, and begins with a "
            f"letter or digit; not {tenant!r}."
        )
    while True:
        id = secrets.token_hex(6)
        key = f"mlk_{id}_{secrets.token_hex(24)}"
        if _cards(store).put(id, {"tenant": tenant, "sha256": _digest(key)}, None):
            return key


def keys_in(store: Store) -> dict[str, AccessKey]:
    """By id, oldest first."""
    return {card.id: _key(card) for card in reversed(_cards(store).all())}


def revoke_key(store: Store, name: str) -> list[AccessKey]:
    """`name` is a key, a key's id, or a tenant, all of whose keys go. The tenant's data stays."""
    whole = _KEY_PATTERN.fullmatch(name)
    name, cards = whole[1] if whole else name, _cards(store).all()
    named = [card for card in cards if card.id == name]
    named = named or [card for card in cards if card.value.get("tenant") == name]
    if not named:
        shown = "that key" if name.startswith("mlk_") else f"the id or tenant {name!r}"
        raise InvalidInput(f"No key matches {shown}; memory-lab keys list shows them.")
    for card in named:
        _cards(store).delete(card)
    return [_key(card) for card in named]


def matching(keys: Mapping[str, AccessKey], token: str) -> AccessKey | None:
    whole = _KEY_PATTERN.fullmatch(token)
    key = keys.get(whole[1]) if whole else None
    return key if key and hmac.compare_digest(key.digest, _digest(token)) else None


def _cards(store: Store) -> KeyValueStore:
    return KeyValueStore(store, "key")


def _key(card: Item) -> AccessKey:
    created_at = EPOCH + timedelta(microseconds=card.head.updated_at)
    return AccessKey(
        card.id, card.value.get("tenant", ""), created_at, card.value.get("sha256", "")
    )


def _digest(key: str) -> str:
    """A key has 192 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(key.encode()).hexdigest()
