"""The list of backends, and opening a store by its URL.

A server's backend is a module with three functions: `connect(address)` returns the store, creating
its schema if it may; `diagnose(error)` classifies a driver's error for `RetryingStore`; and
`schema(address)` returns the set-up as text for an administrator. Only `connect` and `diagnose` may
need the driver. SQLite has no `diagnose`.
"""

import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from memory_core.errors import InvalidInput, StoreError
from memory_core.stores.address import Address, read_address
from memory_core.stores.base import Store
from memory_core.stores.in_memory import InMemoryStore
from memory_core.stores.retrying import RetryingStore

EXPERIMENTAL = "experimental: never run against a real server"

_IN_MEMORY = ("memory://", "sqlite://", "sqlite:///:memory:")
# As in an application's own DATABASE_URL. The driver is ours to choose.
_OTHER_DRIVER = re.compile(r"^(sqlite|postgres(?:ql)?|mysql|mariadb|mssql|oracle)\+\w+://")


class Backend(NamedTuple):
    """A kind of database that a store's URL can name."""

    title: str
    module: str
    """The module's name under `memory_core.stores`."""
    schemes: tuple[str, ...]
    """Its URL schemes. The first is also the name of its pip extra."""
    driver: str = ""
    """The driver's name for `import`."""
    package: str = ""
    """The driver's name for `pip install`."""
    is_experimental: bool = False
    remark: str = ""


SQLITE = Backend("SQLite", "sql.sqlite", ("sqlite",))
BACKENDS = (
    SQLITE,
    Backend(
        "PostgreSQL", "sql.postgresql", ("postgresql", "postgres"), "psycopg", "psycopg[binary]"
    ),
    Backend("MySQL", "sql.mysql", ("mysql",), "pymysql", "PyMySQL[rsa]"),
    Backend("MariaDB", "sql.mysql", ("mariadb",), "pymysql", "PyMySQL[rsa]"),
    Backend("Redis", "redis", ("redis", "rediss", "valkey"), "redis", "redis", remark="Valkey too"),
    Backend("MongoDB", "mongodb", ("mongodb", "mongodb+srv"), "pymongo", "pymongo"),
    Backend("HSQLDB", "sql.hsqldb", ("hsqldb",), "pure_hsqldb", "pure-hsqldb-client"),
    Backend(
        "Neo4j",
        "neo4j",
        ("neo4j", "neo4j+s", "neo4j+ssc", "bolt", "bolt+s", "bolt+ssc"),
        "neo4j",
        "neo4j",
        remark="tested against ArcadeDB, not Neo4j itself",
    ),
    Backend("Cassandra", "cassandra", ("cassandra",), "cassandra", "cassandra-driver", True),
    Backend("SQL Server", "sql.mssql", ("mssql",), "pymssql", "pymssql", True),
    Backend("Oracle", "sql.oracle", ("oracle",), "oracledb", "oracledb", True),
)


def open_store(url: str) -> Store:
    """Open the store that a URL names, importing its backend only now."""
    if (found := locate(url)) is None:
        return InMemoryStore()
    backend, address = found
    if backend.driver and find_spec(backend.driver) is None:
        raise StoreError(
            f'{backend.title} needs its driver: run pip install "{backend.package}", or install '
            f"Memory Lab with its extra [{backend.schemes[0]}]."
        )
    module = import_module(f"memory_core.stores.{backend.module}")
    if backend is SQLITE:
        store: Store = module.connect(address)
        return store
    return RetryingStore(module.connect, module.diagnose, address)


def schema_of(url: str) -> str:
    """Return the set-up script for a store's URL, without connecting."""
    if (found := locate(url)) is None:
        raise InvalidInput("A store in memory has no schema.")
    backend, address = found
    return str(import_module(f"memory_core.stores.{backend.module}").schema(address))


def sqlite_path(address: Address) -> Path:
    return Path(address.database).expanduser().absolute()


def locate(url: str) -> tuple[Backend, Address] | None:
    """Return a URL's backend and parsed address, or None for a store in memory."""
    url = _OTHER_DRIVER.sub(r"\1://", url.strip())
    if url in _IN_MEMORY:
        return None
    scheme, separator, rest = url.partition("://")
    backend = next((each for each in BACKENDS if scheme.lower() in each.schemes), None)
    is_no_file = backend is SQLITE and (not rest.startswith("/") or rest[1:2] in ("", "?"))
    if backend is None or is_no_file or not separator or "\0" in url:
        # Only a plain word or path is repeated, since anything else may hold a password.
        found = f"{scheme}://…" if separator else url
        shown = "That" if set(found.removesuffix("://…")) & set("@=:") else repr(found)
        servers = ", ".join(f"{each.schemes[0]}://" for each in BACKENDS[1:])
        raise InvalidInput(
            f"{shown} is not a store that can be opened; use sqlite:///path/to/file.db, memory:// "
            f"or one of {servers}."
        )
    address = read_address(url)
    if backend is SQLITE and address.options:
        raise InvalidInput("A SQLite store's URL takes no options but prefix and create.")
    return backend, address
