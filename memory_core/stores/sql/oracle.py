"""Opens Oracle 12.2 or later as a store, through oracledb. Never run against a real server."""

import re
from typing import Any

from sqlalchemy import Dialect
from sqlalchemy.dialects.oracle.oracledb import OracleDialect_oracledb

from memory_core.stores.address import Address
from memory_core.stores.retrying import ANSWER_SECONDS, CONNECT_SECONDS, Trouble
from memory_core.stores.sql.ddl import script
from memory_core.stores.sql.faults import Fault, Sorted, diagnosis
from memory_core.stores.sql.server import driver_options, open_server
from memory_core.stores.sql.store import SqlStore

_CODES: dict[str, Trouble | Fault] = {
    code: kind
    for kind, codes in (
        (Fault.MISSING, "ORA-00942"),
        (Fault.TAKEN, "ORA-00001 ORA-00955 ORA-01408"),
        (Trouble.BUSY, "ORA-00018 ORA-00020 ORA-00054 ORA-00060 ORA-08177 ORA-12516 ORA-12519"),
        (Trouble.LOGIN, "ORA-01017 ORA-01045 ORA-28000 ORA-28001 DPY-4001"),
        (Trouble.UNREACHABLE, "DPY-1001 DPY-4011 DPY-4024 DPY-6000 DPY-6005"),
        (Trouble.UNREACHABLE, "ORA-01033 ORA-01034 ORA-01090 ORA-03156 ORA-12170 ORA-12541"),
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
        made = oracledb.connect(**options)
        made.call_timeout = ANSWER_SECONDS * 1000
        made.autocommit = not is_writer
        return made

    return open_server(address, "oracle+oracledb", connection, _sort)


def diagnose(error: Exception) -> tuple[Trouble, str]:
    return diagnosis(error, _sort)


def dialect() -> Dialect:
    return OracleDialect_oracledb()  # type: ignore[no-untyped-call]


def schema(address: Address) -> str:
    return script(address.prefix, dialect(), last="COMMIT")


def _sort(error: BaseException) -> Sorted | None:
    import oracledb

    if isinstance(error, OSError):  # A failed look-up of the host is not wrapped.
        return Trouble.UNREACHABLE, str(error)
    if not isinstance(error, oracledb.Error):
        return None
    # The driver's code comes first, and the server's on a later line.
    lines = re.findall(r"^((?:ORA|DPY|DPI)-\d+): (.*)", str(error), re.MULTILINE)
    if not lines:
        return None
    code, words = next((line for line in reversed(lines) if line[0] in _CODES), lines[0])
    kind = _CODES.get(code, Trouble.OTHER)
    # The server's other messages may quote a value.
    is_quotable = kind in (Trouble.LOGIN, Trouble.UNREACHABLE, Trouble.BUSY) or code == "ORA-01031"
    return kind, f"{code}: {words}" if is_quotable else f"error {code}"
