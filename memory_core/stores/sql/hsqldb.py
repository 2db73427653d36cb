"""Opens an HSQLDB server as a store, through pure-hsqldb-client, which needs no Java."""

from functools import partial
from types import SimpleNamespace
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.dialects import registry
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.exc import DBAPIError
from sqlalchemy.sql.compiler import RESERVED_WORDS, IdentifierPreparer

from memory_core.errors import InvalidInput, StoreError
from memory_core.stores.address import OR_ALLOW_LOSS, Address
from memory_core.stores.retrying import ANSWER_SECONDS, CONNECT_SECONDS, ErrorKind
from memory_core.stores.sql.errors import Classification, Fault, diagnose_with
from memory_core.stores.sql.schema import schema_script
from memory_core.stores.sql.server import open_server
from memory_core.stores.sql.store import SqlStore

# By default HSQLDB acknowledges a commit up to half a second before it is on disk.
_SYNC_EACH_COMMIT = "SET FILES WRITE DELAY FALSE"

_STATES: dict[str, ErrorKind | Fault] = {
    "42501": Fault.MISSING,
    **dict.fromkeys(("23505", "42504"), Fault.TAKEN),
    "08": ErrorKind.UNREACHABLE,
    "28": ErrorKind.LOGIN,
    "40": ErrorKind.BUSY,
}

_CLOSE_SECONDS = 0.2


class _Preparer(IdentifierPreparer):
    reserved_words = RESERVED_WORDS | {"position"}


class HsqldbDialect(DefaultDialect):
    """As much of a SQLAlchemy dialect for HSQLDB as this store's statements need."""

    name = "hsqldb"
    driver = "memory_lab"
    default_paramstyle = "qmark"
    preparer = _Preparer
    supports_statement_cache = True
    postfetch_lastrowid = False

    @classmethod
    def import_dbapi(cls) -> Any:
        from pure_hsqldb import HSQLDBError, dbapi
        from pure_hsqldb.wire import WireError

        # The driver's DB-API has no `Binary`, and lets three other kinds of error through.
        errors = (dbapi.Error, HSQLDBError, WireError, OSError)
        return SimpleNamespace(paramstyle="qmark", Binary=bytes, Error=errors)

    def is_disconnect(self, e: Exception, connection: Any, cursor: Any) -> bool:
        from pure_hsqldb.wire import WireError

        state = getattr(e.__cause__ or e, "state", "")
        return isinstance(e, WireError | OSError) or state.startswith("08")

    def do_close(self, dbapi_connection: Any) -> None:
        # The driver would wait its whole timeout again for a silent server's goodbye.
        if socket := dbapi_connection.inner.sock:
            socket.settimeout(_CLOSE_SECONDS)
        dbapi_connection.close()


registry.register("hsqldb.memory_lab", __name__, HsqldbDialect.__name__)


def connect(address: Address) -> SqlStore:
    from pure_hsqldb import HSQLDB
    from pure_hsqldb.dbapi import Connection as DriverConnection

    if address.options:
        raise InvalidInput("An HSQLDB URL takes no options but prefix, create and allow_data_loss.")

    def connection(is_writer: bool) -> object:
        client = HSQLDB(
            address.host or "localhost",
            address.port or 9001,
            address.database.lower(),
            address.user or "SA",
            address.password or "",
            CONNECT_SECONDS,
        )
        try:
            opened = DriverConnection(client)
            client.set_autocommit(not is_writer)
        except BaseException:
            if client.sock:  # The driver leaves it open.
                client.sock.close()
            raise
        if client.sock:
            client.sock.settimeout(ANSWER_SECONDS)
        return opened

    sync = partial(_sync_each_commit, address)
    return open_server(address, "hsqldb+memory_lab", connection, _classify, before_set_up=sync)


def diagnose(error: Exception) -> tuple[ErrorKind, str]:
    return diagnose_with(error, _classify)


def schema(address: Address) -> str:
    return schema_script(address.prefix, HsqldbDialect(), first=_SYNC_EACH_COMMIT, last="COMMIT")


def _sync_each_commit(address: Address, connection: Connection) -> None:
    try:
        connection.exec_driver_sql(_SYNC_EACH_COMMIT)
    except DBAPIError as error:
        if diagnose(error)[0] is not ErrorKind.OTHER:
            raise
        # Only an administrator may change the setting, or even read it.
        if not address.allows_data_loss:
            raise StoreError(
                f"{address.where} could lose acknowledged turns in a crash, since this user may "
                f"not run {_SYNC_EACH_COMMIT}; have an administrator run what `memory-lab schema "
                f"URL` prints, {OR_ALLOW_LOSS}."
            ) from None


def _classify(error: BaseException) -> Classification | None:
    from pure_hsqldb import HSQLDBError
    from pure_hsqldb.wire import WireError

    if isinstance(error, WireError | OSError):
        return ErrorKind.UNREACHABLE, str(error)
    # The driver's cursor drops the SQLSTATE, which only the error's cause still has.
    cause = error if isinstance(error, HSQLDBError) else error.__cause__
    if not isinstance(cause, HSQLDBError):
        return None
    if "database alias does not exist" in str(cause):
        return ErrorKind.OTHER, "the server has no database of that name"
    kind = _STATES.get(cause.state) or _STATES.get(cause.state[:2], ErrorKind.OTHER)
    # A value, if there is one, follows a colon or a semicolon.
    message = str(cause).partition(":")[0].partition(";")[0].partition(" [")[0]
    return kind, f"{message}, SQLSTATE {cause.state}"
