"""What only the SQL stores promise, seen from inside each server."""

import multiprocessing
import re
import secrets
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib import import_module

import pytest
from sqlalchemy import event

from memory_core import Memory, StoreError
from memory_core.contract import run_check
from memory_core.engine import new_version
from memory_core.errors import NewerDataError
from memory_core.stores import Entry, Head, Key, open_store
from memory_core.stores.sql.server import POOL_SIZE
from memory_core.stores.sql.store import PART_BYTES
from memory_core.stores.urls import locate, schema_of
from tests.talk import turns, user

pytestmark = pytest.mark.stores("postgresql", "mysql", "mariadb", "hsqldb")

KEY = Key("", "conversation", "c")


def without_retries(url):
    backend, address = locate(url)
    return import_module(f"memory_core.stores.{backend.module}").connect(address)


def statements_in(url):
    return [each.strip() for each in re.sub("--.*", "", schema_of(url)).split(";")[:-1]]


def proposal(old, bodies, key=KEY):
    version, start = new_version(), old.length if old else 0
    head = Head(key, old.origin if old else version, version, start + len(bodies), 0, b"head")
    entries = [Entry(at, at, body) for at, body in enumerate(bodies, start)]
    return head, entries, old and old.version


def committed(store, old, bodies, key=KEY):
    arguments = proposal(old, bodies, key)
    assert store.commit(*arguments)
    return arguments[0]


@pytest.fixture
def url(store_url):
    return store_url


@pytest.fixture
def sql(server):
    """Runs a statement as the administrator."""

    def run(statement):
        with store._readers.lend() as connection:
            result = connection.exec_driver_sql(statement)
            return [tuple(row) for row in result] if result.returns_rows else None

    with closing(without_retries(server.url(prefix="admin_"))) as store:
        yield run


def test_the_printed_schema_serves_a_user_who_may_only_read_and_write(server, url, prefix, sql):
    name, password = f"{prefix}user", secrets.token_hex(8)
    keyword = "IDENTIFIED BY" if server.name in ("mysql", "mariadb") else "PASSWORD"
    login = name.upper() if server.name == "hsqldb" else name
    theirs = re.sub("//.*@", f"//{login}:{password}@", url)
    sql(f"CREATE USER {name} {keyword} '{password}'")
    sql(f"GRANT SELECT ON admin_version TO {name}")  # Without any grant, MySQL refuses the login.
    for refused in (theirs, f"{theirs}&create=false", f"{url}&create=false"):
        with pytest.raises(StoreError, match="memory-lab schema"):
            open_store(refused)
    for statement in statements_in(url):
        sql(statement)
    sql(f"GRANT SELECT ON {prefix}version TO {name}")
    for table in ("heads", "entries"):
        sql(f"GRANT SELECT, INSERT, UPDATE, DELETE ON {prefix}{table} TO {name}")
    with closing(open_store(f"{theirs}&create=false")) as store:
        run_check("heads_and_bodies_come_back_exactly", store)
        run_check("expired_heads_are_listed", store)


def test_a_set_up_that_was_killed_after_any_step_is_finished(server, prefix, sql):
    for done in range(len(statements_in(server.url()))):
        url = server.url(prefix=f"{prefix}{done}_")
        for statement in statements_in(url)[:done]:
            sql(statement)
        open_store(url).close()
        with Memory(f"{url}&create=false") as memory:
            memory.conversation("c").add(user())


def test_many_may_set_up_at_once(server, prefix):
    with ThreadPoolExecutor(8) as threads:
        for number in range(5):
            urls = [server.url(prefix=f"{prefix}{number}_")] * 8
            list(threads.map(lambda url: open_store(url).close(), urls))


def test_an_applications_own_alembic_version_is_untouched(url, sql):
    sql("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)")
    sql("INSERT INTO alembic_version VALUES ('ab12cd34')")
    with Memory(url) as memory:
        memory.conversation("c").add(user())
    assert sql("SELECT * FROM alembic_version") == [("ab12cd34",)]
    sql("DROP TABLE alembic_version")


def test_an_applications_table_of_the_same_name_is_refused(url, prefix, sql):
    sql(f"CREATE TABLE {prefix}heads (name VARCHAR(32))")
    with pytest.raises(StoreError, match=r"another \?prefix="):
        open_store(url)


def test_a_newer_schema_is_refused_untouched(url, prefix, sql):
    open_store(url).close()
    sql(f"UPDATE {prefix}version SET version_num = '0042'")
    with pytest.raises(NewerDataError, match="0042"):
        open_store(url)
    assert sql(f"SELECT * FROM {prefix}version") == [("0042",)]


def test_deleted_and_expired_logs_leave_no_rows(url, prefix, sql):
    with closing(open_store(url)) as store:
        committed(store, None, [b"x" * (2 * PART_BYTES + 1)])
        assert sql(f"SELECT COUNT(*) FROM {prefix}entries") == [(3,)]
        store.delete(KEY)
    with Memory(url, ttl="1s") as memory:
        memory.conversation("expired").add(turns(3))
        time.sleep(1.1)
        assert memory.conversation("expired").history() == []
    for table in ("heads", "entries"):
        assert sql(f"SELECT COUNT(*) FROM {prefix}{table}") == [(0,)]


def test_a_read_that_races_a_delete_sees_all_or_nothing(url):
    with closing(open_store(url)) as store, ThreadPoolExecutor(1) as thread:
        for _ in range(5):
            head = committed(store, None, [b"x" * 2 * PART_BYTES, *[b"x"] * 300])
            deleting, sizes = thread.submit(store.delete, KEY), set()
            while not deleting.done():
                sizes.add(sum(len(entry.body) for entry in store.read(head)))
            deleting.result()
            assert sizes <= {0, 2 * PART_BYTES + 300}


@pytest.mark.parametrize("case", ["first commit", "later commit", "never ends"])
def test_a_repeat_lands_once_while_its_first_try_is_in_flight(server, url, case):
    if (server.name, case) == ("hsqldb", "never ends"):
        pytest.skip("HSQLDB ends a transaction only when its socket closes")
    in_flight, go_on = threading.Event(), threading.Event()

    def stall(_):
        in_flight.set()
        go_on.wait(60 if case == "never ends" else 0.5)

    with closing(open_store(url)) as store, closing(without_retries(url)) as stalled:
        old = None if case == "first commit" else committed(store, None, [b"old"])
        arguments = proposal(old, [b"new"])
        event.listen(stalled._writers._engine, "commit", stall)
        with ThreadPoolExecutor(1) as thread:
            first = thread.submit(stalled.commit, *arguments)
            assert in_flight.wait(10)
            try:
                assert store.commit(*arguments)
            finally:
                go_on.set()
        assert (first.exception() is not None) == (case == "never ends")
        assert [entry.body for entry in store.read(arguments[0])].count(b"new") == 1


def test_a_hundred_threads_share_a_few_connections(url):
    with closing(without_retries(url)) as store, ThreadPoolExecutor(100) as threads:
        opened = []
        for pool in (store._readers, store._writers):
            event.listen(pool._engine, "connect", lambda *_: opened.append(1))

        def talk(number):
            key = KEY._replace(id=str(number))
            for _ in range(5):
                committed(store, store.head(key), [b"x"], key)

        list(threads.map(talk, range(100)))
        assert len(opened) <= 2 * POOL_SIZE
        assert [head.length for head in store.heads(*KEY[:2])] == [5] * 100


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_leaves_the_parents_connections_alone(url):
    def talk(id):
        for _ in range(30):
            committed(store, store.head(KEY._replace(id=id)), [b"x"], KEY._replace(id=id))

    def child_talks():
        talk("child")
        store.close()

    # A retry would hide a spoilt connection.
    with closing(without_retries(url)) as store:
        talk("parent")
        (child := multiprocessing.get_context("fork").Process(target=child_talks)).start()
        talk("parent")
        child.join()
        talk("parent")
        assert sorted(head.length for head in store.heads(*KEY[:2])) == [30, 90]


def test_the_end_of_a_long_log_is_read_as_fast_as_a_short_ones(server, url, prefix, sql):
    def seconds(head):
        started = time.perf_counter()
        assert len(store.read(head, head.length - 10)) == 10
        return time.perf_counter() - started

    analyse = {"postgresql": "ANALYZE", "mysql": "ANALYZE TABLE", "mariadb": "ANALYZE TABLE"}
    with closing(open_store(url)) as store:
        short, long, *_ = (
            committed(store, None, [b"x" * 200] * length, KEY._replace(id=str(number)))
            for number, length in enumerate([50, 10_000, *[1] * 500])
        )
        for _ in ("before the planner has statistics", "and after"):
            # A walk of the whole log takes several times longer.
            assert statistics.median(seconds(long) / seconds(short) for _ in range(40)) < 2
            if server.name in analyse:
                sql(f"{analyse[server.name]} {prefix}entries")


@pytest.mark.stores("hsqldb")
def test_setting_up_makes_hsqldb_sync_each_commit(url, sql):
    sql("SET FILES WRITE DELAY 500 MILLIS")
    open_store(url).close()
    setting = "INFORMATION_SCHEMA.SYSTEM_PROPERTIES WHERE PROPERTY_NAME = 'hsqldb.write_delay'"
    assert sql(f"SELECT PROPERTY_VALUE FROM {setting}") == [("false",)]


@pytest.mark.stores("hsqldb")
def test_a_user_who_cannot_make_hsqldb_sync_sets_it_up_only_on_request(url, prefix, sql):
    name = f"{prefix}user".upper()
    sql(f"CREATE USER {name} PASSWORD 'secret'")
    sql(f"CREATE SCHEMA {name} AUTHORIZATION {name}")
    sql(f"ALTER USER {name} SET INITIAL SCHEMA {name}")
    theirs = re.sub("//.*@", f"//{name}:secret@", url)
    with pytest.raises(StoreError, match="SET FILES WRITE DELAY FALSE"):
        open_store(theirs)
    with Memory(f"{theirs}&allow_data_loss=true") as memory:
        assert len(memory.conversation("c").add(user())) == 1
