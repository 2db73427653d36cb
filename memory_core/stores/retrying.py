"""What every store on a server shares: trying again after a lost connection, and plain errors."""

import random
import re
import time
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import TypeVar

from memory_core.errors import MemoryCoreError, StoreError
from memory_core.messages import excerpt
from memory_core.stores.address import Address
from memory_core.stores.base import Entry, Head, Key, Store

CONNECT_SECONDS = 3
"""For a backend's driver: how long to wait for a connection."""
ANSWER_SECONDS = 10
"""For a backend's driver: how long the server may stay silent."""
NO_PERMISSION = "its user lacks a permission that `memory-lab schema URL` lists"

_REFUSED = re.compile("connection refused|actively refused", re.IGNORECASE)

_T = TypeVar("_T")


class Trouble(Enum):
    UNREACHABLE = auto()
    """The connection was refused, dropped or timed out. What was sent may have been done."""
    LOGIN = auto()
    """The user or the password was refused."""
    BUSY = auto()
    """A deadlock or the like, which undid what was sent."""
    OTHER = auto()


# How long each is tried again for. The first is enough to empty a pool of dead connections.
_PATIENCE_SECONDS = {Trouble.UNREACHABLE: 1.0, Trouble.BUSY: 10.0}

Diagnose = Callable[[Exception], tuple[Trouble, str]]
"""From a driver's error to its kind, and its cause in words that hold no stored text."""


class Guarded:
    """Around a store that lets its driver's errors through. Any of its calls may be repeated."""

    def __init__(self, connect: Callable[[Address], Store], diagnose: Diagnose, address: Address):
        self._diagnose, self._address = diagnose, address
        self._store = self._tried(lambda: connect(address))

    def head(self, key: Key) -> Head | None:
        return self._tried(lambda: self._store.head(key))

    def commit(self, head: Head, entries: Sequence[Entry], expected: int | None) -> bool:
        return self._tried(lambda: self._store.commit(head, entries, expected), is_write=True)

    def read(self, head: Head, start: int = 0, stop: int | None = None) -> list[Entry]:
        return self._tried(lambda: self._store.read(head, start, stop))

    def heads(
        self, tenant: str, kind: str, limit: int | None = None, offset: int = 0
    ) -> list[Head]:
        return self._tried(lambda: self._store.heads(tenant, kind, limit, offset))

    def expired(self, tenant: str, kind: str, now: int, limit: int) -> list[Head]:
        return self._tried(lambda: self._store.expired(tenant, kind, now, limit))

    def scopes(self) -> list[tuple[str, str]]:
        return self._tried(self._store.scopes)

    def delete(self, key: Key, expected: int | None = None) -> None:
        self._tried(lambda: self._store.delete(key, expected))

    def close(self) -> None:
        self._tried(self._store.close)

    def _tried(self, call: Callable[[], _T], is_write: bool = False) -> _T:
        started, failed_at, is_in_doubt, pause = time.monotonic(), None, False, 0.004
        while True:
            try:
                return call()
            except MemoryCoreError:
                raise
            except Exception as error:
                trouble, cause = self._diagnose(error)
                if is_write and trouble is Trouble.UNREACHABLE and not _was_refused(error, cause):
                    is_in_doubt = True
            # Raised out here, so that no traceback carries the driver's error and its arguments.
            now = time.monotonic()
            # A timeout has waited long enough, but a write is worth one more question.
            failed_at = failed_at or (now if is_write or trouble is Trouble.BUSY else started)
            if now - failed_at >= _PATIENCE_SECONDS.get(trouble, 0):
                raise StoreError(self._sentence(trouble, cause, is_in_doubt))
            time.sleep(random.SystemRandom().uniform(0, pause))
            pause = min(pause * 2, 0.1)

    def _sentence(self, trouble: Trouble, cause: str, is_in_doubt: bool) -> str:
        where, why = self._address.where, excerpt(self._address.scrubbed(cause), 200).rstrip(".")
        sentence = {
            Trouble.UNREACHABLE: f"{where} cannot be reached ({why}); check that it is running.",
            Trouble.LOGIN: f"{where} refused the login ({why}); check the user and the password.",
        }.get(trouble, f"{where} cannot be used: {why}.")
        doubt = " The last write landed whole or not at all; look before sending it again."
        return sentence + doubt * is_in_doubt


def _was_refused(error: BaseException, cause: str) -> bool:
    """Then nothing was sent. Some drivers keep the system's error, and some only its words.

    The words are those of the diagnosis, since the error's own may quote a stored message.
    """
    while error.__cause__:
        error = error.__cause__
    return isinstance(error, ConnectionRefusedError) or bool(_REFUSED.search(cause))
