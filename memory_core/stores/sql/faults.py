"""What a driver's error means, in the same terms for every database."""

from collections.abc import Callable
from enum import Enum, auto

from sqlalchemy.exc import DBAPIError, StatementError

from memory_core.stores.retrying import Trouble
from memory_core.stores.sql.pool import NoFreeConnection


class Fault(Enum):
    MISSING = auto()
    """There is no such table, or none that this user may see."""
    TAKEN = auto()
    """A table, an index or a row's key is already there."""


Sorted = tuple[Trouble | Fault, str]
Sort = Callable[[BaseException], Sorted | None]
"""From a driver's own error to its kind, and words that hold no stored text. None for others."""

SET_UP_HINT = "`memory-lab schema URL` prints what an administrator must run"


def is_fault(fault: Fault, error: DBAPIError, sort: Sort) -> bool:
    found = sort(error.orig or error)
    return found is not None and found[0] is fault


def diagnosis(error: Exception, sort: Sort) -> tuple[Trouble, str]:
    if isinstance(error, NoFreeConnection):
        return Trouble.UNREACHABLE, str(error)
    cause = error.orig or error if isinstance(error, StatementError) else error
    # An OSError that no driver wrapped is about a file in the options, such as a certificate.
    unknown = str(cause) if isinstance(cause, OSError) else type(cause).__name__
    kind, words = sort(cause) or (Trouble.OTHER, unknown)
    if kind is Fault.MISSING:
        return Trouble.OTHER, f"a table is missing or closed to this user; {SET_UP_HINT}"
    if kind is Trouble.OTHER and getattr(error, "connection_invalidated", False):
        return Trouble.UNREACHABLE, words
    return Trouble.OTHER if isinstance(kind, Fault) else kind, words
