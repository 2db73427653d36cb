"""Opens an HSQLDB server as a store, through pure-hsqldb-client, which needs no Java."""

from functools import partial

from sqlalchemy import Connection
from sqlalchemy.dialects import registry
from sqlalchemy.exc import DBAPIError

from memory_core.errors import InvalidInput, StoreError
from memory_core.stores.address import OR_ALLOW_LOSS, Address
from memory_core.stores.retrying import ANSWER_SECONDS, CONNECT_SECONDS, Trouble
from memory_core.stores.sql.ddl import script
from memory_core.stores.sql.faults import Fault, Sorted, diagnosis
from memory_core.stores.sql.hsqldb_dialect import HsqldbDialect
from memory_core.stores.sql.server import open_server
from memory_core.stores.sql.store import SqlStore

# By default HSQLDB acknowledges a commit up to half a second before it is on disk.
_SYNC_EACH_COMMIT = "SET FILES WRITE DELAY FALSE"

_STATES: dict[str, Trouble | Fault] = {
    "42501": Fault.MISSING,
    **dict.fromkeys(("23505", "42504"), Fault.TAKEN),
    "08": Trouble.UNREACHABLE,
    "28": Trouble.LOGIN,
    "40": Trouble.BUSY,
}

registry.register("hsqldb.memory_lab", HsqldbDialect.__module__, HsqldbDialect.__name__)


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
            made = DriverConnection(client)
            client.set_autocommit(not is_writer)
        except BaseException:
            if client.sock:  # The driver leaves it open.
                client.sock.close()
            raise
        if client.sock:
            client.sock.settimeout(ANSWER_SECONDS)
        return made

    sync = partial(_sync_each_commit, address)
    return open_server(address, "hsqldb+memory_lab", connection, _sort, before_set_up=sync)


def diagnose(error: Exception) -> tuple[Trouble, str]:
    return diagnosis(error, _sort)


def schema(address: Address) -> str:
    return script(address.prefix, HsqldbDialect(), first=_SYNC_EACH_COMMIT, last="COMMIT")


def _sync_each_commit(address: Address, connection: Connection) -> None:
    try:
        connection.exec_driver_sql(_SYNC_EACH_COMMIT)
    except DBAPIError as error:
        if diagnose(error)[0] is not Trouble.OTHER:
            raise
        # Only an administrator may change the setting, or even read it.
        if not address.allows_data_loss:
            raise StoreError(
                f"{address.where} could lose acknowledged turns in a crash, since this user may "
                f"not run {_SYNC_EACH_COMMIT}; have an administrator run what `memory-lab schema "
                f"URL` prints, {OR_ALLOW_LOSS}."
            ) from None


def _sort(error: BaseException) -> Sorted | None:
    from pure_hsqldb import HSQLDBError
    from pure_hsqldb.wire import WireError

    if isinstance(error, WireError | OSError):
        return Trouble.UNREACHABLE, str(error)
    # The driver's cursor drops the SQLSTATE, which only the error's cause still has.
    cause = error if isinstance(error, HSQLDBError) else error.__cause__
    if not isinstance(cause, HSQLDBError):
        return None
    if "database alias does not exist" in str(cause):
        return Trouble.OTHER, "the server has no database of that name"
    kind = _STATES.get(cause.state) or _STATES.get(cause.state[:2], Trouble.OTHER)
    # A value, if there is one, follows a colon or a semicolon.
    words = str(cause).partition(":")[0].partition(";")[0].partition(" [")[0]
    return kind, f"{words}, SQLSTATE {cause.state}"
