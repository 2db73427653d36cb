"""Opens PostgreSQL as a store, through psycopg."""

import re

from sqlalchemy.dialects import postgresql

from memory_core.stores.address import Address
from memory_core.stores.retrying import CONNECT_SECONDS, ErrorKind
from memory_core.stores.sql.errors import Classification, Fault, diagnose_with
from memory_core.stores.sql.schema import schema_script
from memory_core.stores.sql.server import ABANDONED_SECONDS, LOCK_SECONDS, open_server
from memory_core.stores.sql.store import SqlStore

# One round trip, as BEGIN alone would be. LOCAL keeps it from a pooler's other clients.
_BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; "
    f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'; "
    f"SET LOCAL idle_in_transaction_session_timeout = '{ABANDONED_SECONDS}s'"
)

_STATES: dict[str, ErrorKind | Fault] = {
    "42P01": Fault.MISSING,
    **dict.fromkeys(("23505", "42P07", "42710"), Fault.TAKEN),
    **dict.fromkeys(("40001", "40P01", "55P03", "53300"), ErrorKind.BUSY),
    **dict.fromkeys(("08", "25P03", "57P01", "57P02", "57P03", "57P05"), ErrorKind.UNREACHABLE),
    "28": ErrorKind.LOGIN,
}
# The classes whose messages name only objects and settings, never a value.
_QUOTABLE = ("08", "25", "28", "3D", "3F", "40", "42", "53", "55", "57")
# libpq gives no SQLSTATE for a failure to connect.
_WHILE_CONNECTING = {
    r'authentication failed|no password supplied|pg_hba\.conf|role "': ErrorKind.LOGIN,
    r"too many (clients|connections)|connection slots": ErrorKind.BUSY,
    r'database "|SSL was required|certificate|invalid \w+ value': ErrorKind.OTHER,
}


def connect(address: Address) -> SqlStore:
    from memory_core.stores.sql.postgresql_connection import TimeoutConnection

    def connection(is_writer: bool) -> object:
        seconds = address.options.get("connect_timeout", CONNECT_SECONDS)
        return TimeoutConnection.connect(address.url, autocommit=True, connect_timeout=seconds)

    return open_server(
        address, "postgresql+psycopg", connection, _classify, begin=_BEGIN, use_native_hstore=False
    )


def diagnose(error: Exception) -> tuple[ErrorKind, str]:
    return diagnose_with(error, _classify)


def schema(address: Address) -> str:
    return schema_script(address.prefix, postgresql.dialect())  # type: ignore[no-untyped-call]


def _classify(error: BaseException) -> Classification | None:
    import psycopg

    if not isinstance(error, psycopg.Error):
        return None
    if state := error.sqlstate:
        kind = _STATES.get(state) or _STATES.get(state[:2], ErrorKind.OTHER)
        said = error.diag.message_primary if state[:2] in _QUOTABLE else None
        return kind, said or f"{type(error).__name__}, SQLSTATE {state}"
    message = re.sub(r"^.*failed: (FATAL: +)?", "", str(error).partition("\n")[0])
    if isinstance(error, psycopg.OperationalError):
        kinds = (kind for sign, kind in _WHILE_CONNECTING.items() if re.search(sign, message))
        return next(kinds, ErrorKind.UNREACHABLE), message
    return ErrorKind.OTHER, message if "parameter:" in message else type(error).__name__
