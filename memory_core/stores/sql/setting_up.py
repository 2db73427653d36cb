"""Checks a database's schema, and makes it if it is missing.

Most servers cannot make tables in a transaction, and some have no lock that any user may take. So
each step may be repeated, by an instance that starts at the same time or after one that was killed,
and the version is stamped last.
"""

from sqlalchemy import Connection, Table, false, select
from sqlalchemy.exc import DBAPIError

from memory_core.errors import NewerDataError, StoreError
from memory_core.stores.retrying import Trouble
from memory_core.stores.sql.ddl import stamp, table_ddl
from memory_core.stores.sql.faults import SET_UP_HINT, Fault, Sort, diagnosis, is_fault
from memory_core.stores.sql.migrations import REVISIONS
from memory_core.stores.sql.tables import tables_under


def revision_in(connection: Connection, version: Table, where: str, sort: Sort) -> str | None:
    """None if there is no schema yet. Only reads, and refuses a revision that it does not know."""
    try:
        found: list[str] = list(connection.scalars(select(version)))
    except DBAPIError as error:
        if is_fault(Fault.MISSING, error, sort):
            return None
        raise
    for revision in found:
        if revision not in REVISIONS:
            raise NewerDataError(
                f"{where} has schema version {revision}, from a newer release of Memory Lab or "
                f"from another program, and this release reads up to {REVISIONS[-1]}; it was left "
                "untouched, so upgrade Memory Lab or choose another store."
            )
    return max(found, default=None)


def not_set_up(where: str, prefix: str, revision: str | None) -> StoreError:
    if revision:
        return StoreError(
            f"{where} has the older schema version {revision}; open it once without create=false "
            "to bring it to the one that `memory-lab schema URL` prints."
        )
    return StoreError(
        f"{where} has no tables under the prefix {prefix} that this user may read, and "
        f"create=false forbids making them; {SET_UP_HINT}."
    )


def make_schema(connection: Connection, prefix: str, where: str, sort: Sort) -> None:
    def run(statement: str) -> None:
        try:
            connection.exec_driver_sql(statement)
        except DBAPIError as error:
            if not is_fault(Fault.TAKEN, error, sort):
                raise

    try:
        for table in tables_under(prefix):
            create, *indexes = table_ddl(table, connection.dialect)
            run(create)
            # Fails, before changing it, on another program's table of the same name.
            connection.execute(select(table).where(false())).all()
            for index in indexes:
                run(index)
        run(stamp(prefix))
        return
    except DBAPIError as error:
        trouble, words = diagnosis(error, sort)
        if trouble is not Trouble.OTHER:
            raise
    cause = words.partition(";")[0].rstrip(".")
    raise StoreError(
        f"{where} could not be set up ({cause}); choose another ?prefix= if {prefix} is another "
        f"program's, or else {SET_UP_HINT}."
    )
