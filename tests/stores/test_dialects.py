"""What can be known of each SQL dialect without its server: its statements and its errors."""

import re
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import Insert, Update, create_engine
from sqlalchemy.dialects.mssql.base import RESERVED_WORDS as MSSQL_WORDS
from sqlalchemy.dialects.oracle.base import RESERVED_WORDS as ORACLE_WORDS
from sqlalchemy.exc import DBAPIError

from memory_core import InvalidInput, StoreError
from memory_core.stores import open_store
from memory_core.stores.retrying import ErrorKind
from memory_core.stores.sql import hsqldb, mssql, mysql, oracle, postgresql, server
from memory_core.stores.sql.schema import REVISION, tables_under
from memory_core.stores.sql.store import statements_under
from memory_core.stores.urls import schema_of

DRIVERS = {
    "postgresql": ("psycopg", "psycopg"),
    "mysql": ("pymysql", "pymysql"),
    "hsqldb": ("memory_lab", "pure_hsqldb"),
    "mssql": ("pymssql", "pymssql"),
    "oracle": ("oracledb", "oracledb"),
}
STATEMENTS = vars(statements_under("a_"))
HEADS, ENTRIES, _ = tables_under("a_")
SECRET = "secret-48213"


def dialect_of(name):
    driver, module = DRIVERS[name]
    pytest.importorskip(module)
    dialect = create_engine(f"{name}+{driver}://").dialect
    # SQLAlchemy learns this from the version of a SQL Server, 2012 or later.
    dialect._supports_offset_fetch = True
    return dialect


def compiled(name, dialect):
    statement = STATEMENTS[name]
    keys = None
    if isinstance(statement, Insert):
        keys = statement.table.c.keys()
    if isinstance(statement, Update):
        keys = statement.table.c.keys()[4:]
    return statement.compile(dialect=dialect_of(dialect), column_keys=keys)


def sql(name, dialect):
    return " ".join(str(compiled(name, dialect)).split())


def schema(dialect):
    return " ".join(schema_of(f"{dialect}://host/chat?prefix=a_").split())


@pytest.mark.parametrize("name", STATEMENTS)
@pytest.mark.parametrize("dialect", DRIVERS)
def test_every_statement_compiles_under_the_prefix(dialect, name):
    text = sql(name, dialect)
    assert set(re.findall(r"(?:FROM|INTO|UPDATE) (\w+)", text)) in ({"a_heads"}, {"a_entries"})
    assert not re.search("RETURNING|OUTPUT|ROW_NUMBER|ROWNUM", text)
    if dialect in ("mssql", "oracle"):
        assert "LIMIT" not in text
        assert "ORDER BY" in text or not re.search("OFFSET|FETCH|TOP", text)
    if dialect == "oracle":
        assert not {each.upper() for each in compiled(name, dialect).params} & ORACLE_WORDS


@pytest.mark.parametrize("dialect", [*DRIVERS, "mariadb", "sqlite"])
def test_a_schema_has_the_prefix_on_every_name_and_ends_with_the_stamp(dialect):
    prefix = "sixteen_letters_"
    text = schema_of(f"{dialect}:///chat?prefix={prefix}")
    names = re.findall(r"(?:TABLE|INDEX|CONSTRAINT) (\w+)", text)
    assert len(set(names)) == 8
    assert all(name.startswith(prefix) and len(name) <= 30 for name in names)
    assert not re.search("SERIAL|IDENTITY|AUTO_INCREMENT", text)
    assert text.removesuffix("\nCOMMIT;\n").endswith(f"VALUES ('{REVISION}');\n")


def test_a_schema_needs_no_driver():
    program = f"""
import sys
sys.modules.update(dict.fromkeys({[module for _, module in DRIVERS.values()]}))
from memory_core.stores.urls import schema_of
assert all("CREATE" in schema_of(name + "://host/chat") for name in {list(DRIVERS)})
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_mysql_gets_exact_keys_long_bodies_and_transactions():
    text = schema("mysql")
    assert "id VARBINARY(1024) NOT NULL" in text
    assert text.count("body LONGBLOB") == 2
    assert text.count("ENGINE=InnoDB") == 3


def test_sql_servers_keys_fit_its_indexes():
    text = schema("mssql")
    sizes = [int(size) for size in re.findall(r"(?:tenant|kind|id) VARBINARY\((\d+)\)", text)]
    assert sizes == [257, 257, 1025]
    assert sum(sizes) <= 1700
    assert text.count("body VARBINARY(max) NOT NULL") == 2
    assert "expires_at BIGINT NULL" in text
    assert not {*HEADS.c.keys(), *ENTRIES.c.keys()} & MSSQL_WORDS


def test_sql_server_pages_and_holds_what_it_reads():
    assert sql("heads", "mssql").endswith("OFFSET %(skipped)s ROWS FETCH FIRST %(most)s ROWS ONLY")
    assert sql("expired", "mssql").endswith("OFFSET 0 ROWS FETCH FIRST %(most)s ROWS ONLY")
    assert sql("floor", "mssql").startswith("SELECT TOP ")
    assert "FROM a_entries WITH (REPEATABLEREAD) WHERE" in sql("read", "mssql")


def test_oracle_compares_only_raw_and_binds_its_one_blob_last():
    text = schema("oracle")
    assert re.findall(r"(\w+) BLOB", text) == ["body", "body"]
    assert "id RAW(1025) NOT NULL" in text
    assert "origin NUMBER(19) NOT NULL" in text
    assert text.endswith("COMMIT;")
    assert sql("heads", "oracle").endswith("OFFSET :skipped ROWS FETCH FIRST :most ROWS ONLY")
    assert all(sql(name, "oracle").endswith(":body)") for name in ("new_head", "append"))
    assert ":body WHERE" in sql("replace_head", "oracle")


@pytest.mark.parametrize("column", ["tenant", "id", "title", "body"])
@pytest.mark.parametrize("name", ["mssql", "oracle"])
def test_bytes_are_never_sent_empty_or_ending_in_zero(name, column):
    dialect = dialect_of(name)
    kind = HEADS.c[column].type.dialect_impl(dialect)
    send, receive = kind.bind_processor(dialect), kind.result_processor(dialect, None)
    for value in (b"", b"alice", b"alice\0", b"\xff"):
        assert send(value)[-1] != 0
        assert receive(send(value)) == value
    assert send(None) is receive(None) is None


@pytest.mark.parametrize("value", [b"", b"alice", b"0x41", b"'; --"])
def test_pymssql_writes_our_bytes_as_binary_and_not_as_text(value):
    dialect = dialect_of("mssql")
    from pymssql._mssql import substitute_params

    sent = HEADS.c.id.type.dialect_impl(dialect).bind_processor(dialect)(value)
    assert substitute_params("%(id)s", {"id": sent}) == f"0x{value.hex()}ff".encode()


def kind_of(backend, error):
    """The same whether or not SQLAlchemy wrapped it, and without the stored text."""
    wrapped = DBAPIError("INSERT", {"body": SECRET}, error)
    error_kind, words = backend.diagnose(wrapped)
    assert backend.diagnose(error) == (error_kind, words)
    assert SECRET not in words
    return error_kind


@pytest.mark.parametrize(
    ("kind", "arguments", "error_kind"),
    [
        ("OperationalError", [(18456, b"Login failed. DB-Lib error message 20002,")], "LOGIN"),
        ("OperationalError", [(20009, b"Unable to connect")], "UNREACHABLE"),
        ("OperationalError", [701, b"DB-Lib error message 20003, severity 6"], "UNREACHABLE"),
        ("OperationalError", ["Cannot commit transaction: (20047, b'dead')"], "UNREACHABLE"),
        ("OperationalError", ["Cannot commit transaction: (3902, b'no BEGIN')"], "OTHER"),
        ("InterfaceError", ["Connection is closed."], "UNREACHABLE"),
        ("OperationalError", [1205, b"chosen as the deadlock victim"], "BUSY"),
        ("OperationalError", [1222, b"Lock request time out period exceeded."], "BUSY"),
        ("IntegrityError", [2627, f"The duplicate key value is ({SECRET})".encode()], "OTHER"),
        ("OperationalError", [2628, f"Truncated value: '{SECRET}'".encode()], "OTHER"),
        ("ProgrammingError", [208, b"Invalid object name"], "OTHER"),
    ],
)
def test_pymssqls_errors_are_classified(kind, arguments, error_kind):
    error = getattr(pytest.importorskip("pymssql"), kind)(*arguments)
    assert kind_of(mssql, error) is ErrorKind[error_kind]


@pytest.mark.parametrize(
    ("message", "error_kind"),
    [
        ("ORA-01017: invalid credential or not authorized; logon denied", "LOGIN"),
        ("ORA-03113: end-of-file on communication channel", "UNREACHABLE"),
        ("DPY-6005: cannot connect to database.\n[Errno 111] Connection refused", "UNREACHABLE"),
        ("DPY-6005: cannot connect to database.\nORA-12516: no handler is ready", "BUSY"),
        ("DPY-4024: call timeout of 10000 ms exceeded", "UNREACHABLE"),
        ("ORA-00060: deadlock detected while waiting for resource", "BUSY"),
        (f"ORA-00001: unique constraint violated\nORA-03301: row with ({SECRET})", "OTHER"),
        (f"ORA-01722: unable to convert {SECRET} to a number", "OTHER"),
    ],
)
def test_oracledbs_errors_are_classified(message, error_kind):
    errors = pytest.importorskip("oracledb.errors")
    detail = errors._Error(message, code=int(message[4:9]) if message[0] == "O" else 0)
    assert kind_of(oracle, detail.exc_type(detail)) is ErrorKind[error_kind]


@pytest.mark.parametrize(
    ("state", "error_kind"),
    [("40P01", "BUSY"), ("57P01", "UNREACHABLE"), ("28P01", "LOGIN"), ("22P02", "OTHER")],
)
def test_psycopgs_errors_are_classified(state, error_kind):
    error = pytest.importorskip("psycopg.errors").lookup(state)(SECRET)
    assert kind_of(postgresql, error) is ErrorKind[error_kind]


@pytest.mark.parametrize("code", [1062, 1064, 1366])
def test_a_value_that_mysql_quotes_is_left_out(code):
    error = pytest.importorskip("pymysql").DatabaseError(code, f"near '{SECRET}'")
    assert kind_of(mysql, error) is ErrorKind.OTHER


def test_a_value_that_hsqldb_quotes_is_left_out():
    error = pytest.importorskip("pure_hsqldb").HSQLDBError(f"violation: {SECRET}", -104, "23505")
    assert kind_of(hsqldb, error) is ErrorKind.OTHER


@pytest.mark.parametrize("name", ["mysql", "hsqldb", "mssql", "oracle"])
def test_an_unknown_option_is_refused_before_connecting(name):
    pytest.importorskip(DRIVERS[name][1])
    with pytest.raises(InvalidInput, match="no option"):
        open_store(f"{name}://host/chat?colour=red")


def test_the_pool_is_bounded_and_gives_up_in_time(monkeypatch, url):
    monkeypatch.setattr(server, "ANSWER_SECONDS", 0.05)
    connections, release = server.Pool(create_engine(url)), threading.Event()

    def hold():
        with connections.lend():
            release.wait(30)

    with ThreadPoolExecutor(server.POOL_SIZE + 2) as threads:
        loans = [threads.submit(hold) for _ in range(server.POOL_SIZE + 2)]
        while sum(loan.done() for loan in loans) < 2:
            time.sleep(0.01)
        release.set()
    refused = [loan.exception() for loan in loans if loan.exception()]
    assert [mysql.diagnose(error)[0] for error in refused] == [ErrorKind.UNREACHABLE] * 2
    hold()
    connections.close()


@pytest.fixture
def closed_sql_server():
    """Give a URL whose port is ours, and is not listened on."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"mssql://me:secret@127.0.0.1:{bound.getsockname()[1]}/chat"


def test_sql_server_leaves_the_processs_login_timeout_alone(closed_sql_server, monkeypatch):
    driver = pytest.importorskip("pymssql._mssql")
    monkeypatch.setattr(driver, "login_timeout", 2)
    with pytest.raises(StoreError, match="cannot be reached"):
        open_store(closed_sql_server)
    assert driver.login_timeout == 2


def test_a_pymssql_whose_query_timeout_is_process_wide_is_refused(closed_sql_server, monkeypatch):
    pytest.importorskip("pymssql")
    monkeypatch.setattr(mssql, "version", lambda _: "2.3.13")
    with pytest.raises(StoreError, match=r"pymssql>=2\.4\.8"):
        open_store(closed_sql_server)
