"""Opens Oracle 12.2 or later as a store, through oracledb. Never run against a real server."""

import re
from typing import Any

from sqlalchemy import Dialect
from sqlalchemy.dialects.oracle.oracledb import OracleDialect_oracledb

from memory_core.stores.address import Address
from memory_core.stores.retrying import ANSWER_SECONDS, CONNECT_SECONDS, ErrorKind
from memory_core.stores.sql.errors import Classification, Fault, diagnose_with
from memory_core.stores.sql.schema import schema_script
from memory_core.stores.sql.server import driver_options, open_server
from memory_core.stores.sql.store import SqlStore

_CODES: dict[str, ErrorKind | Fault] = {
    code: kind
    for kind, codes in (
        (Fault.MISSING, "ORA-00942"),
        (Fault.TAKEN, "ORA-00001 ORA-00955 ORA-01408"),
        (ErrorKind.BUSY, "ORA-00018 ORA-00020 ORA-00054 ORA-00060 ORA-08177 ORA-12516 ORA-12519"),
        (ErrorKind.LOGIN, "ORA-01017 ORA-01045 ORA-28000 ORA-28001 DPY-4001"),
        (ErrorKind.UNREACHABLE, "DPY-1001 DPY-4011 DPY-4024 DPY-6000 DPY-6005"),
        (ErrorKind.UNREACHABLE, "ORA-01033 ORA-01034 ORA-01090 ORA-03156 ORA-12170 ORA-12541"),
    )
    for code in codes.split()
}


def connect(address: Address) -> SqlStore:
    import oracledb

    # With a host alone, that is a name in tnsnames.ora.
    place: dict[str, Any] = {"dsn": address.host}
    if address.database or address.port:
        place = {"host": address.host, "port": address.port or 1521}
        place["service_name"] = address.database or None
    options: dict[str, Any] = {
        "user": address.user,
        "password": address.password,
        "tcp_connect_timeout": CONNECT_SECONDS,
        **place,
        **driver_options(address, oracledb.connect),
    }

    def connection(is_writer: bool) -> object:
        opened = oracledb.connect(**options)
        opened.call_timeout = ANSWER_SECONDS * 1000
        opened.autocommit = not is_writer
        return opened

    return open_server(address, "oracle+oracledb", connection, _classify)


def diagnose(error: Exception) -> tuple[ErrorKind, str]:
    return diagnose_with(error, _classify)


def dialect() -> Dialect:
    return OracleDialect_oracledb()  # type: ignore[no-untyped-call]


def schema(address: Address) -> str:
    return schema_script(address.prefix, dialect(), last="COMMIT")


def _classify(error: BaseException) -> Classification | None:
    import oracledb

    if isinstance(error, OSError):  # A failed look-up of the host is not wrapped.
        return ErrorKind.UNREACHABLE, str(error)
    if not isinstance(error, oracledb.Error):
        return None
    # The driver's code comes first, and the server's on a later line.
    lines = re.findall(r"^((?:ORA|DPY|DPI)-\d+): (.*)", str(error), re.MULTILINE)
    if not lines:
        return None
    code, message = next((line for line in reversed(lines) if line[0] in _CODES), lines[0])
    kind = _CODES.get(code, ErrorKind.OTHER)
    # The server's other messages may quote a value.
    is_quotable = (
        kind in (ErrorKind.LOGIN, ErrorKind.UNREACHABLE, ErrorKind.BUSY) or code == "ORA-01031"
    )
    return kind, f"{code}: {message}" if is_quotable else f"error {code}"
