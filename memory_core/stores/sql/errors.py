"""Classifies a SQL driver's errors, in the same terms for every database."""

from collections.abc import Callable
from enum import Enum, auto

from sqlalchemy.exc import DBAPIError, StatementError

from memory_core.stores.retrying import ErrorKind

SET_UP_HINT = "`memory-lab schema URL` prints what an administrator must run"


class NoFreeConnection(Exception):
    """No pooled connection came free in time."""


class Fault(Enum):
    """An error that the store expects, and handles itself."""

    MISSING = auto()
    """There is no such table, or none that this user may see."""
    TAKEN = auto()
    """A table, an index or a row's key is already there."""


Classification = tuple[ErrorKind | Fault, str]
Classifier = Callable[[BaseException], Classification | None]
"""Maps a driver's error to its kind and a message without stored text; any other to None."""


def is_fault(fault: Fault, error: DBAPIError, classify: Classifier) -> bool:
    found = classify(error.orig or error)
    return found is not None and found[0] is fault


def diagnose_with(error: Exception, classify: Classifier) -> tuple[ErrorKind, str]:
    """Implement a backend's `diagnose`, given the classifier for its driver."""
    if isinstance(error, NoFreeConnection):
        return ErrorKind.UNREACHABLE, str(error)
    cause = error.orig or error if isinstance(error, StatementError) else error
    # An OSError that no driver wrapped is about a file in the options, such as a certificate.
    unknown = str(cause) if isinstance(cause, OSError) else type(cause).__name__
    kind, message = classify(cause) or (ErrorKind.OTHER, unknown)
    if kind is Fault.MISSING:
        return ErrorKind.OTHER, f"a table is missing or closed to this user; {SET_UP_HINT}"
    if kind is ErrorKind.OTHER and getattr(error, "connection_invalidated", False):
        return ErrorKind.UNREACHABLE, message
    return ErrorKind.OTHER if isinstance(kind, Fault) else kind, message
