"""The SQL tables, and checking, creating and printing the schema.

Text is stored as bytes, which every database keeps and compares exactly.
"""

from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import (
    VARBINARY,
    BigInteger,
    Column,
    Connection,
    Dialect,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    TypeDecorator,
    UniqueConstraint,
    false,
    select,
)
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import registry
from sqlalchemy.schema import CreateIndex, CreateTable
from sqlalchemy.types import TypeEngine
from sqlmodel import Field, SQLModel

from memory_core.errors import NewerDataError, StoreError
from memory_core.stores.retrying import ErrorKind
from memory_core.stores.sql.errors import SET_UP_HINT, Classifier, Fault, diagnose_with, is_fault

REVISION = "0002"
"""The schema's version. A release that raises it must migrate the databases that have this one."""

# Oracle takes empty bytes for NULL, SQL Server compares as if trailing zeros were not there, and
# pymssql sends bytes that are all ASCII as text. One last byte that is neither cures all three.
_END = b"\xff"
_NEED_AN_END = ("mssql", "oracle")
_HSQLDB_BYTES = 2**24


class _Bytes(TypeDecorator[bytes]):
    impl = LargeBinary
    cache_ok = True

    def __init__(self, size: int | None = None) -> None:
        super().__init__()
        self.size = size

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        # Imported where they are needed, since loading a dialect takes longer than ten turns.
        if dialect.name == "mysql":
            from sqlalchemy.dialects.mysql import LONGBLOB

            return VARBINARY(self.size) if self.size else LONGBLOB()
        if dialect.name == "mssql":
            return VARBINARY(self.size and self.size + len(_END))  # None is "max".
        if dialect.name == "oracle" and self.size:
            from sqlalchemy.dialects.oracle import RAW

            return RAW(self.size + len(_END))
        if dialect.name == "hsqldb":
            return VARBINARY(self.size or _HSQLDB_BYTES)
        return LargeBinary()

    def process_bind_param(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        return value + _END if value is not None and dialect.name in _NEED_AN_END else value

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        return value[:-1] if value is not None and dialect.name in _NEED_AN_END else value


def exact_bytes(size: int | None = None) -> TypeEngine[bytes]:
    """Return a column type that keeps bytes exactly. With a `size`, it can be indexed."""
    return LargeBinary().with_variant(_Bytes(size), "mysql", "hsqldb", *_NEED_AN_END)


# A character takes up to four bytes. A whole key stays under SQL Server's 1,700 for an index.
_SCOPE = exact_bytes(4 * 64)
_NAME = exact_bytes(4 * 256)


class _Table(SQLModel, registry=registry()):
    """A base with its own metadata, so that an application's `create_all` skips these tables."""


class HeadRow(_Table, table=True):
    __tablename__ = "heads"

    origin: int = Field(sa_column=Column(BigInteger, primary_key=True, autoincrement=False))
    tenant: bytes = Field(sa_column=Column(_SCOPE, nullable=False))
    kind: bytes = Field(sa_column=Column(_SCOPE, nullable=False))
    id: bytes = Field(sa_column=Column(_NAME, nullable=False))
    version: int = Field(sa_type=BigInteger)
    length: int = Field(sa_type=BigInteger)
    updated_at: int = Field(sa_type=BigInteger)
    expires_at: int | None = Field(sa_type=BigInteger)
    title: bytes | None = Field(sa_column=Column(_NAME))
    owner: bytes | None = Field(sa_column=Column(_NAME))
    body: bytes = Field(sa_column=Column(exact_bytes(), nullable=False))


class EntryRow(_Table, table=True):
    """An entry, or one part of an entry that is too large for a server's packet."""

    __tablename__ = "entries"

    origin: int = Field(primary_key=True, sa_type=BigInteger)
    seq: int = Field(primary_key=True, sa_type=BigInteger)
    position: int = Field(primary_key=True, sa_type=BigInteger)
    part: int = Field(primary_key=True, sa_type=Integer)
    version: int = Field(sa_type=BigInteger)
    body: bytes = Field(sa_column=Column(exact_bytes(), nullable=False))


class VersionRow(_Table, table=True):
    """The schema's revision, in the shape of Alembic's table, so that Alembic could migrate it."""

    __tablename__ = "version"

    version_num: str = Field(sa_column=Column(String(32), primary_key=True))


class Tables(NamedTuple):
    heads: Table
    entries: Table
    version: Table


@cache
def tables_under(prefix: str) -> Tables:
    """Return the tables, with names that begin with `prefix`."""
    metadata = MetaData()
    declared = _Table.metadata.tables
    tables = Tables(*(declared[x].to_metadata(metadata, name=prefix + x) for x in Tables._fields))
    for table in tables:
        table.primary_key.name = f"{table.name}_pk"
    heads = tables.heads
    heads.append_constraint(UniqueConstraint("tenant", "kind", "id", name=f"{heads.name}_key"))
    # On SQLite a head that never expires stays out of the index, and its turns write no more.
    Index(
        f"{heads.name}_expiry",
        *heads.c["tenant", "kind", "expires_at"],
        sqlite_where=heads.c.expires_at.is_not(None),
    )
    return tables


def has_schema(connection: Connection, prefix: str, where: str, classify: Classifier) -> bool:
    """Tell whether the schema is set up, and raise if it has another revision. It only reads."""
    try:
        found = [str(each) for each in connection.scalars(select(tables_under(prefix).version))]
    except DBAPIError as error:
        if is_fault(Fault.MISSING, error, classify):
            return False
        raise
    for revision in found:
        if revision.isdecimal() and int(revision) < int(REVISION):
            raise StoreError(
                f"{where} has schema version {revision}, and this release reads none older than "
                f"{REVISION}; it was left untouched, so choose another store."
            )
        if revision != REVISION:
            raise NewerDataError(
                f"{where} has schema version {revision}, from a newer release of Memory Lab or "
                f"from another program, and this release reads up to {REVISION}; it was left "
                "untouched, so upgrade Memory Lab or choose another store."
            )
    return bool(found)


def create_schema(connection: Connection, prefix: str, where: str, classify: Classifier) -> None:
    """Create the tables and indexes that are missing, and then write the version row.

    Most servers cannot make tables in a transaction, and some have no lock that any user may take.
    So each step may be repeated, by an instance that starts at the same time or after one that was
    killed.
    """

    def run(statement: str) -> None:
        try:
            connection.exec_driver_sql(statement)
        except DBAPIError as error:
            if not is_fault(Fault.TAKEN, error, classify):
                raise

    try:
        for table in tables_under(prefix):
            create, *indexes = _table_ddl(table, connection.dialect)
            run(create)
            # Fails, before changing it, on another program's table of the same name.
            connection.execute(select(table).where(false())).all()
            for index in indexes:
                run(index)
        run(_version_insert(prefix))
        return
    except DBAPIError as error:
        kind, message = diagnose_with(error, classify)
        if kind is not ErrorKind.OTHER:
            raise
    cause = message.partition(";")[0].rstrip(".")
    raise StoreError(
        f"{where} could not be set up ({cause}); choose another ?prefix= if {prefix} is another "
        f"program's or has a schema older than version {REVISION}, or else {SET_UP_HINT}."
    )


def missing_schema_error(where: str, prefix: str) -> StoreError:
    return StoreError(
        f"{where} has no tables under the prefix {prefix} that this user may read, and "
        f"create=false forbids making them; {SET_UP_HINT}."
    )


def schema_script(prefix: str, dialect: Dialect, *, first: str = "", last: str = "") -> str:
    """Return the statements that `create_schema` runs, as a script for an administrator."""
    ddl = [each for table in tables_under(prefix) for each in _table_ddl(table, dialect)]
    needs = (
        f"-- With ?create=false, a user needs SELECT, INSERT, UPDATE and DELETE on {prefix}heads\n"
        f"-- and {prefix}entries, and SELECT on {prefix}version.\n"
    )
    return needs + "".join(f"\n{x};\n" for x in (first, *ddl, _version_insert(prefix), last) if x)


def _table_ddl(table: Table, dialect: Dialect) -> list[str]:
    """Return the statements that create a table, and then its indexes."""
    ddl = str(CreateTable(table).compile(dialect=dialect)).strip().replace(" \n", "\n")
    if dialect.name == "mysql":
        # A server's default engine may have no transactions, and its row format only short keys.
        ddl += " ENGINE=InnoDB ROW_FORMAT=DYNAMIC"
    if dialect.name == "hsqldb":
        # Otherwise every row stays in the server's heap.
        ddl = ddl.replace("CREATE TABLE", "CREATE CACHED TABLE")
    indexes = (str(CreateIndex(index).compile(dialect=dialect)) for index in table.indexes)
    return [ddl.expandtabs(4), *sorted(indexes)]


def _version_insert(prefix: str) -> str:
    return f"INSERT INTO {prefix}version (version_num) VALUES ('{REVISION}')"
