"""The stored record of a request that has an Idempotency-Key, so that its retries land once.

A record holds no text. Its digests are keyed with the Idempotency-Key, of which only a hash is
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
from memory_core.server.errors import ApiError

_KEPT_SECONDS = 24 * 3600
LEASE_SECONDS = 10.0
"""How long a retry waits for a process that has died. A living one renews its lease."""

_SWEEP_SECONDS = 60

_next_sweep: WeakKeyDictionary[TenantSpace, float] = WeakKeyDictionary()


class Attempt(NamedTuple):
    """A commit that was about to be made. The log tells whether it landed."""

    origin: int | None
    """The conversation's origin, or None if this commit was to create it."""
    position: int = 0
    """The position of the commit's first entry."""
    digest: str = ""
    """The digest of that entry."""
    start: int = 0
    stop: int = 0
    """With `start`, the seqs of the commit's messages."""


class IdempotencyRecord:
    """One request's claim on its Idempotency-Key, and the commits attempted under that key.

    A request calls `claim`, then `note` before each commit, and lastly `finish` or `release`. Every
    change is a compare-and-swap, so a request that has lost its claim cannot commit.
    """

    def __init__(self, space: TenantSpace, key: str, request: object) -> None:
        self._space, self._key = space, key.encode()
        self._records = KeyValueStore(space.store, "request")
        self._id = hashlib.sha256(b"receipt " + self._key).hexdigest()
        self._request = self.digest(json.dumps(request, sort_keys=True).encode())
        self._item: Item | None = None
        self._lock, self._ended = threading.Lock(), threading.Event()
        self.is_done = False
        self.earlier: list[Attempt] = []
        """The attempts of earlier tries of the same request."""
        self.own: Attempt | None = None
        self.new_id = new_id()
        """The id for a conversation that the request creates: the same at every retry."""

    def digest(self, data: bytes) -> str:
        return hmac.new(self._key, data, "sha256").hexdigest()[:32]

    def claim(self) -> bool:
        """Take the key, or find the request done. Return False while it is under way elsewhere."""
        self._sweep()
        item = self._records.get(self._id)
        if item and item.value and (item.head.expires_at or 0) > now():
            if item.value["request"] != self._request:
                message = "This Idempotency-Key was used for another request; give each its own."
                raise ApiError(422, message, "key_reused")
            self.earlier = [Attempt(*each) for each in item.value["attempts"]]
            self.new_id, self.is_done = item.value["new_id"], bool(item.value["done"])
            if self.is_done or item.value["lease"] > now():
                return self.is_done
        else:
            self.earlier = []
        self._item = item
        if not self._put(LEASE_SECONDS):
            return False
        threading.Thread(target=self._renew, daemon=True).start()
        return True

    def note(self, attempt: Attempt) -> None:
        """Record a commit that is about to be made. If this raises, it must not be made."""
        with self._lock:
            self.own = attempt
            if self._ended.is_set() or not self._put(LEASE_SECONDS):
                raise in_progress()

    def finish(self) -> None:
        """Mark the request done. If this fails, a retry finds the noted attempt in the log."""
        with self._lock, suppress(StoreError):
            self._ended.set()
            if not self.is_done:
                self.is_done = True
                self._put(0)

    def release(self) -> None:
        """Give up the claim after a failure. An attempt that may have landed stays on record."""
        with self._lock, suppress(StoreError):
            self._ended.set()
            if self._item and (self.earlier or self.own):
                self._put(0)
            elif self._item:
                self._records.delete(self._item)

    def _put(self, lease_seconds: float) -> bool:
        value = {
            "request": self._request,
            "attempts": [list(each) for each in (*self.earlier, self.own) if each],
            "new_id": self.new_id,
            "done": self.is_done,
            "lease": now() + round(lease_seconds * 1_000_000),
        }
        item = self._records.put(self._id, value, self._item, _KEPT_SECONDS)
        self._item = item or self._item
        return item is not None

    def _renew(self) -> None:
        while not self._ended.wait(LEASE_SECONDS / 3):
            with self._lock, suppress(StoreError):
                if self._ended.is_set() or not self._put(LEASE_SECONDS):
                    return

    def _sweep(self) -> None:
        """Delete expired records, one batch at each claim, so that no request waits long."""
        if time.monotonic() >= _next_sweep.get(self._space, 0):
            expired = self._records.expired()
            for item in expired:
                self._records.delete(item)
            _next_sweep[self._space] = time.monotonic() + (0 if expired else _SWEEP_SECONDS)


def in_progress() -> ApiError:
    message = "Another request with this Idempotency-Key is under way; try again shortly."
    return ApiError(409, message, "in_progress")
