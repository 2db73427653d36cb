"""What is kept of a request that has an Idempotency-Key, so that its retries land once.

A receipt holds no text. Its digests are keyed with the Idempotency-Key, of which only a hash is
stored, so the store alone cannot confirm a guess at a deleted message.
"""

import hashlib
import hmac
import json
import threading
import time
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

from memory_core.engine import new_id
from memory_core.errors import StoreError
from memory_core.hosting.key_value import Item, KeyValueStore, now
from memory_core.hosting.tenant import TenantSpace
from memory_core.server.errors import Refused

_KEPT_SECONDS = 24 * 3600
LEASE_SECONDS = 10.0
"""How long a retry waits for a process that has died. A living one renews its lease."""

_SWEEP_SECONDS = 60

_next_sweep: WeakKeyDictionary[TenantSpace, float] = WeakKeyDictionary()


class Attempt(NamedTuple):
    """A commit that was about to be made. The log tells whether it landed."""

    origin: int | None
    """Of the conversation, unless this commit was to make it."""
    position: int = 0
    """Of its first entry."""
    digest: str = ""
    """Of that entry."""
    start: int = 0
    stop: int = 0
    """The seqs of its messages."""


class Receipt:
    """Every change is a compare-and-swap, so a request that has lost its claim cannot commit."""

    def __init__(self, space: TenantSpace, key: str, request: object) -> None:
        self._space, self._cards, self._key = (
            space,
            KeyValueStore(space.store, "request"),
            key.encode(),
        )
        self._id = hashlib.sha256(b"receipt " + self._key).hexdigest()
        self._request = self.digest(json.dumps(request, sort_keys=True).encode())
        self._card: Item | None = None
        self._lock, self._over = threading.Lock(), threading.Event()
        self.is_done = False
        self.earlier: list[Attempt] = []
        """Those of the same request before this one."""
        self.own: Attempt | None = None
        self.new_id = new_id()
        """For a conversation that the request makes: the same at every retry."""

    def digest(self, data: bytes) -> str:
        return hmac.new(self._key, data, "sha256").hexdigest()[:32]

    def claim(self) -> bool:
        """False while the same request is under way elsewhere."""
        self._sweep()
        card = self._cards.get(self._id)
        if card and card.value and (card.head.expires_at or 0) > now():
            if card.value["request"] != self._request:
                sentence = "This Idempotency-Key was used for another request; give each its own."
                raise Refused(422, sentence, "key_reused")
            self.earlier = [Attempt(*each) for each in card.value["attempts"]]
            self.new_id, self.is_done = card.value["new_id"], bool(card.value["done"])
            if self.is_done or card.value["lease"] > now():
                return self.is_done
        else:
            self.earlier = []
        self._card = card
        if not self._put(LEASE_SECONDS):
            return False
        threading.Thread(target=self._renew, daemon=True).start()
        return True

    def note(self, attempt: Attempt) -> None:
        """Just before a commit, which must not be made if this raises."""
        with self._lock:
            self.own = attempt
            if self._over.is_set() or not self._put(LEASE_SECONDS):
                raise in_progress()

    def finish(self) -> None:
        """If this fails, a retry finds the noted attempt in the log instead."""
        with self._lock, suppress(StoreError):
            self._over.set()
            if not self.is_done:
                self.is_done = True
                self._put(0)

    def release(self) -> None:
        """After a failure. An attempt that may have landed stays, for a retry to look up."""
        with self._lock, suppress(StoreError):
            self._over.set()
            if self._card and (self.earlier or self.own):
                self._put(0)
            elif self._card:
                self._cards.delete(self._card)

    def _put(self, lease_seconds: float) -> bool:
        value = {
            "request": self._request,
            "attempts": [list(each) for each in (*self.earlier, self.own) if each],
            "new_id": self.new_id,
            "done": self.is_done,
            "lease": now() + round(lease_seconds * 1_000_000),
        }
        card = self._cards.put(self._id, value, self._card, _KEPT_SECONDS)
        self._card = card or self._card
        return card is not None

    def _renew(self) -> None:
        while not self._over.wait(LEASE_SECONDS / 3):
            with self._lock, suppress(StoreError):
                if self._over.is_set() or not self._put(LEASE_SECONDS):
                    return

    def _sweep(self) -> None:
        """One batch at each claim until none is left, so that no request waits long."""
        if time.monotonic() >= _next_sweep.get(self._space, 0):
            expired = self._cards.expired()
            for card in expired:
                self._cards.delete(card)
            _next_sweep[self._space] = time.monotonic() + _SWEEP_SECONDS * (not expired)


def in_progress() -> Refused:
    sentence = "Another request with this Idempotency-Key is under way; try again shortly."
    return Refused(409, sentence, "in_progress")
