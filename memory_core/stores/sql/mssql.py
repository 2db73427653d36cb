"""Opens SQL Server 2016 or later as a store, through pymssql. Never run against a real server."""

import re
from importlib.metadata import version
from typing import Any

from sqlalchemy import Dialect
from sqlalchemy.dialects.mssql.pymssql import MSDialect_pymssql

from memory_core.errors import StoreError
from memory_core.stores.address import Address
from memory_core.stores.retrying import ANSWER_SECONDS, ErrorKind
from memory_core.stores.sql.errors import Classification, Fault, diagnose_with
from memory_core.stores.sql.schema import schema_script
from memory_core.stores.sql.server import LOCK_SECONDS, driver_options, open_server
from memory_core.stores.sql.store import SqlStore

# A commit is judged by its count of rows, which a server may be set not to send.
_SETTINGS = (
    f"SET NOCOUNT OFF; SET LOCK_TIMEOUT {LOCK_SECONDS * 1000}; "
    "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"
)

# From 20000 they are FreeTDS's, and from 40000 Azure's.
_CODES: dict[int, tuple[ErrorKind | Fault, str]] = {
    208: (Fault.MISSING, "no such table"),
    229: (Fault.MISSING, "permission denied"),
    262: (ErrorKind.OTHER, "this user may not create tables"),
    4060: (ErrorKind.OTHER, "the database does not exist, or is closed to this user"),
    3971: (ErrorKind.UNREACHABLE, "the transaction was lost"),
    **dict.fromkeys((1913, 2601, 2627, 2714), (Fault.TAKEN, "it is already there")),
    **dict.fromkeys((1205, 1222, 3960), (ErrorKind.BUSY, "another writer holds a lock")),
    **dict.fromkeys((10928, 10929, 40501), (ErrorKind.BUSY, "the server is at its limit")),
    18456: (ErrorKind.LOGIN, "login failed, or no such database"),
    **dict.fromkeys((18452, 18486, 18487, 18488), (ErrorKind.LOGIN, "login failed")),
    **dict.fromkeys((596, 6005, 40197, 40613), (ErrorKind.UNREACHABLE, "the server is going down")),
    **dict.fromkeys((20002, 20009, 20012, 20013), (ErrorKind.UNREACHABLE, "no connection")),
    20003: (ErrorKind.UNREACHABLE, "timed out"),
    **dict.fromkeys(
        (20004, 20006, 20017, 20047), (ErrorKind.UNREACHABLE, "the connection was lost")
    ),
}


def connect(address: Address) -> SqlStore:
    import pymssql
    from pymssql import _mssql

    # Before that release, our time-out would also cut short the application's own queries.
    if [int(part) for part in re.findall(r"\d+", version("pymssql"))[:3]] < [2, 4, 8]:
        raise StoreError('SQL Server needs a newer driver: run pip install "pymssql>=2.4.8".')
    options: dict[str, Any] = {
        "server": address.host or "localhost",
        "port": str(address.port or 1433),
        "user": address.user,
        "password": address.password,
        "database": address.database,
        "timeout": ANSWER_SECONDS,
        **driver_options(address, pymssql.connect),
    }

    def connection(is_writer: bool) -> object:
        # The time allowed for a login is the whole process's, so it is left as it stands.
        login: dict[str, Any] = {"login_timeout": _mssql.login_timeout}
        opened = pymssql.connect(**login | options)
        opened.autocommit(not is_writer)
        with opened.cursor() as cursor:
            cursor.execute(_SETTINGS)
        return opened

    # SQLAlchemy batches rows by their number alone; pymssql also minds the server's size limit.
    return open_server(address, "mssql+pymssql", connection, _classify, use_insertmanyvalues=False)


def diagnose(error: Exception) -> tuple[ErrorKind, str]:
    return diagnose_with(error, _classify)


def dialect() -> Dialect:
    return MSDialect_pymssql()  # type: ignore[no-untyped-call]


def schema(address: Address) -> str:
    return schema_script(address.prefix, dialect())


def _classify(error: BaseException) -> Classification | None:
    """Classify an error by its number. The server's messages quote values, so none is passed on."""
    import pymssql
    from pymssql._mssql import MSSQLDriverException, MSSQLException

    # A failed rollback raises the lower layer's own class.
    if not isinstance(error, pymssql.Error | MSSQLException):
        return None
    # A statement's error has the arguments (number, message); a login's has that pair as its one.
    first = error.args[0] if error.args else None
    code = first[0] if isinstance(first, tuple) else first
    if not isinstance(code, int):
        # A failed commit has them inside a sentence.
        quoted = re.match(r"Cannot \w+ transaction: \((\d+),", str(first))
        if not quoted:
            is_lost = isinstance(error, pymssql.InterfaceError | MSSQLDriverException)
            return (ErrorKind.UNREACHABLE, "no connection") if is_lost else None
        code = int(quoted[1])
    # The number may be left over from an earlier message, with FreeTDS's own only in the text.
    others = map(int, re.findall(r"DB-Lib error message (\d+)", str(error)))
    code = next((each for each in (code, *others) if each in _CODES), code)
    kind, message = _CODES.get(code, (ErrorKind.OTHER, "refused"))
    return kind, f"{message}, error {code}"
