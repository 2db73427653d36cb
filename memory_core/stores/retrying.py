"""Retries, timeouts and error messages, shared by every store on a database server."""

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
"""How long a driver waits for a connection."""
ANSWER_SECONDS = 10
"""How long a driver waits for a silent server."""
NO_PERMISSION = "its user lacks a permission that `memory-lab schema URL` lists"

_REFUSED = re.compile("connection refused|actively refused", re.IGNORECASE)

_T = TypeVar("_T")


class ErrorKind(Enum):
    """What a driver's error means, which decides whether the call is retried."""

    UNREACHABLE = auto()
    """The connection was refused, dropped or timed out. What was sent may have been done."""
    LOGIN = auto()
    """The user or the password was refused."""
    BUSY = auto()
    """A deadlock or the like, which undid what was sent."""
    OTHER = auto()


# How long each kind is retried for. The first is enough to empty a pool of dead connections.
_PATIENCE_SECONDS = {ErrorKind.UNREACHABLE: 1.0, ErrorKind.BUSY: 10.0}

Diagnose = Callable[[Exception], tuple[ErrorKind, str]]
"""Maps a driver's error to its kind, and to a cause that quotes no stored text."""


class RetryingStore:
    """Wraps a backend's store: retries passing failures, and raises the rest as `StoreError`.

    The wrapped store lets its driver's errors through, and each of its calls must be safe to
    repeat. No error holds a password or stored text.
    """

    def __init__(self, connect: Callable[[Address], Store], diagnose: Diagnose, address: Address):
        self._diagnose, self._address = diagnose, address
        self._store = self._retry(lambda: connect(address))

    def head(self, key: Key) -> Head | None:
        return self._retry(lambda: self._store.head(key))

    def commit(self, head: Head, entries: Sequence[Entry], expected: int | None) -> bool:
        return self._retry(lambda: self._store.commit(head, entries, expected), is_write=True)

    def read(self, head: Head, start: int = 0, stop: int | None = None) -> list[Entry]:
        return self._retry(lambda: self._store.read(head, start, stop))

    def heads(
        self, tenant: str, kind: str, limit: int | None = None, offset: int = 0
    ) -> list[Head]:
        return self._retry(lambda: self._store.heads(tenant, kind, limit, offset))

    def expired(self, tenant: str, kind: str, now: int, limit: int) -> list[Head]:
        return self._retry(lambda: self._store.expired(tenant, kind, now, limit))

    def scopes(self) -> list[tuple[str, str]]:
        return self._retry(self._store.scopes)

    def delete(self, key: Key, expected: int | None = None) -> None:
        self._retry(lambda: self._store.delete(key, expected))

    def close(self) -> None:
        self._retry(self._store.close)

    def _retry(self, call: Callable[[], _T], is_write: bool = False) -> _T:
        started, failed_at, is_in_doubt, pause = time.monotonic(), None, False, 0.004
        while True:
            try:
                return call()
            except MemoryCoreError:
                raise
            except Exception as error:
                kind, cause = self._diagnose(error)
                if is_write and kind is ErrorKind.UNREACHABLE and not _was_refused(error, cause):
                    is_in_doubt = True
            # Raised out here, so that no traceback carries the driver's error and its arguments.
            now = time.monotonic()
            # A timeout has waited long enough, but a write is worth one more try.
            failed_at = failed_at or (now if is_write or kind is ErrorKind.BUSY else started)
            if now - failed_at >= _PATIENCE_SECONDS.get(kind, 0):
                raise StoreError(self._error_message(kind, cause, is_in_doubt))
            time.sleep(random.SystemRandom().uniform(0, pause))
            pause = min(pause * 2, 0.1)

    def _error_message(self, kind: ErrorKind, cause: str, is_in_doubt: bool) -> str:
        where, why = self._address.where, excerpt(self._address.redact(cause), 200).rstrip(".")
        message = {
            ErrorKind.UNREACHABLE: f"{where} cannot be reached ({why}); check that it is running.",
            ErrorKind.LOGIN: f"{where} refused the login ({why}); check the user and the password.",
        }.get(kind, f"{where} cannot be used: {why}.")
        if is_in_doubt:
            message += " The last write landed whole or not at all; look before sending it again."
        return message


def _was_refused(error: BaseException, cause: str) -> bool:
    """Tell whether the connection was refused, in which case nothing was sent.

    Some drivers keep the system's error, and some only its message. `cause` is searched rather than
    the error's own text, which may quote a stored message.
    """
    while error.__cause__:
        error = error.__cause__
    return isinstance(error, ConnectionRefusedError) or bool(_REFUSED.search(cause))
