"""Opens MySQL or MariaDB as a store, through PyMySQL."""

from typing import Any

from sqlalchemy.dialects import mysql

from memory_core.errors import InvalidInput
from memory_core.stores.address import Address
from memory_core.stores.retrying import ANSWER_SECONDS, CONNECT_SECONDS, ErrorKind
from memory_core.stores.sql.errors import Classification, Fault, diagnose_with
from memory_core.stores.sql.schema import schema_script
from memory_core.stores.sql.server import (
    ABANDONED_SECONDS,
    LOCK_SECONDS,
    driver_options,
    open_server,
)
from memory_core.stores.sql.store import SqlStore

# Without a strict mode, what is too long for its column would be cut short in silence.
_SETTINGS = (
    "SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', "
    f"innodb_lock_wait_timeout = {LOCK_SECONDS}, lock_wait_timeout = {LOCK_SECONDS}"
)

_CODES: dict[int, ErrorKind | Fault] = {
    **dict.fromkeys((1142, 1146), Fault.MISSING),
    **dict.fromkeys((1050, 1061, 1062), Fault.TAKEN),
    **dict.fromkeys((1040, 1203, 1205, 1213, 1412), ErrorKind.BUSY),
    **dict.fromkeys((1044, 1045, 1130, 1698, 1862, 3118, 4151), ErrorKind.LOGIN),
    **dict.fromkeys((1053, 1158, 1159, 1160, 1161, 1317, 1927, 4031), ErrorKind.UNREACHABLE),
    **dict.fromkeys((2002, 2003, 2006, 2013, 2014, 2055), ErrorKind.UNREACHABLE),
}
# Other messages may quote a value: a duplicate key does, and so does a syntax error.
_QUOTABLE = {*_CODES, 1049, 1054, 1114, 1153, 1290, 2026, 3159} - {1062}


def connect(address: Address) -> SqlStore:
    import pymysql

    if not address.database:
        raise InvalidInput(f"The store's URL needs a database, as in {address.scheme}://host/chat.")
    options: dict[str, Any] = {
        "host": address.host or None,
        "port": address.port or 3306,
        "user": address.user,
        "password": (address.password or "").encode(),  # As text it would be sent in Latin-1.
        "database": address.database,
        "connect_timeout": CONNECT_SECONDS,
        "write_timeout": ANSWER_SECONDS,
        **driver_options(address, pymysql.Connection),
    }
    answer_seconds = options.pop("read_timeout", ANSWER_SECONDS)

    class Connection(pymysql.Connection):  # type: ignore[misc]
        def __init__(self, autocommit: bool) -> None:
            # `connect_timeout` ends before the greeting, and `read_timeout` has no public setter.
            ours = {"autocommit": autocommit, "read_timeout": options["connect_timeout"]}
            super().__init__(**options | ours)
            self._read_timeout = answer_seconds

    def connection(is_writer: bool) -> object:
        opened = Connection(autocommit=not is_writer)
        settings = _SETTINGS
        if is_writer:
            # MySQL can only end any idle connection. `RetryingStore` then opens another.
            is_mariadb = "mariadb" in opened.get_server_info().lower()
            timeout = "idle_transaction_timeout" if is_mariadb else "wait_timeout"
            settings += f", {timeout} = {ABANDONED_SECONDS}"
        with opened.cursor() as cursor:
            cursor.execute(settings)
            # Takes no locks on the gaps between rows, where other conversations are written.
            cursor.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
        return opened

    return open_server(address, "mysql+pymysql", connection, _classify)


def diagnose(error: Exception) -> tuple[ErrorKind, str]:
    return diagnose_with(error, _classify)


def schema(address: Address) -> str:
    return schema_script(address.prefix, mysql.dialect())


def _classify(error: BaseException) -> Classification | None:
    import pymysql
    from pymysql.constants import ER

    if not isinstance(error, pymysql.Error):
        return None
    code = error.args[0] if error.args else 0
    if not isinstance(code, int) or not code:
        is_lost = isinstance(error, pymysql.InterfaceError | pymysql.InternalError)
        return (ErrorKind.UNREACHABLE, "the connection was lost") if is_lost else None
    kind = _CODES.get(code, ErrorKind.OTHER)
    if code in _QUOTABLE:
        return kind, str(error.args[-1])
    names = [f"ER_{name}" for name, number in vars(ER).items() if number == code]
    return kind, ", ".join([f"error {code}", *names[-1:]])
