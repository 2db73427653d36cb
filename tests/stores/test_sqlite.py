import multiprocessing
import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy.dialects import sqlite
from sqlmodel import SQLModel

from memory_core import InvalidInput, Memory, StoreError
from memory_core.errors import NewerDataError
from memory_core.stores import open_store
from memory_core.stores.sql.store import statements_under
from memory_core.stores.urls import schema_of
from tests.talk import (
    TOOLS,
    assistant,
    by_length,
    call,
    chat_under,
    held,
    result,
    system,
    turns,
    user,
)

RELEASED = Path(__file__).parents[1] / "fixtures" / "release-1" / "store.sqlite"


@pytest.fixture
def sql(tmp_path):
    def run(statement):
        with closing(sqlite3.connect(tmp_path / "chat.db")) as connection, connection:
            return connection.execute(statement).fetchall()

    return run


def test_a_new_database_has_the_released_schema_and_version(url, tmp_path, sql):
    queries = ("SELECT name, sql FROM sqlite_master ORDER BY name", "SELECT * FROM memory_version")
    with closing(sqlite3.connect(shutil.copyfile(RELEASED, tmp_path / "old.db"))) as released:
        expected = [released.execute(query).fetchall() for query in queries]
    Memory(url).close()
    assert [sql(query) for query in queries] == expected
    assert not SQLModel.metadata.tables


def test_opening_a_released_database_changes_nothing(url, tmp_path):
    path = shutil.copyfile(RELEASED, tmp_path / "chat.db")
    with closing(sqlite3.connect(path)) as connection:
        before = list(connection.iterdump())
        open_store(url).close()
        assert list(connection.iterdump()) == before


def test_many_may_set_up_at_once(url, sql):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: open_store(url).close(), range(8)))
    assert sql("SELECT * FROM memory_version") == [("0002",)]


@pytest.mark.parametrize(
    ("revision", "kind"), [("0001", StoreError), ("0042", NewerDataError), ("ab12", NewerDataError)]
)
def test_another_revision_is_refused_untouched(url, tmp_path, sql, revision, kind):
    open_store(url).close()
    sql(f"UPDATE memory_version SET version_num = '{revision}'")
    before = (tmp_path / "chat.db").read_bytes()
    with pytest.raises(StoreError, match=f"schema version {revision}") as raised:
        open_store(url)
    assert (raised.type, (tmp_path / "chat.db").read_bytes()) == (kind, before)


def test_older_tables_without_a_version_row_are_refused_untouched(url, sql):
    open_store(url).close()
    for table in ("memory_version", "memory_entries"):
        sql(f"DROP TABLE {table}")
    sql("CREATE TABLE memory_entries (origin, seq, position, version, body)")
    before = sql("SELECT * FROM sqlite_master")
    with pytest.raises(StoreError, match="older than version 0002"):
        open_store(url)
    assert sql("SELECT * FROM sqlite_master") == before


@pytest.mark.parametrize("theirs", ["0001", "ab12cd34"])
def test_prefixes_share_a_file_with_an_application(url, sql, theirs):
    sql(f"CREATE TABLE alembic_version AS SELECT '{theirs}' AS version_num")
    for option in ("", "?prefix=support_") * 2:
        with Memory(url + option) as memory:
            memory.conversation("c").add(user())
    assert sql("SELECT * FROM alembic_version") == [(theirs,)]
    assert (
        len(sql("SELECT * FROM memory_entries")) == len(sql("SELECT * FROM support_entries")) == 2
    )


def test_an_applications_table_of_the_same_name_is_left_alone(url, sql):
    sql("CREATE TABLE memory_heads (tenant, kind, expires_at)")
    with pytest.raises(StoreError, match=r"another \?prefix="):
        Memory(url)
    assert sql("SELECT name FROM sqlite_master") == [("memory_heads",)]


def test_without_create_it_needs_the_printed_schema(url, tmp_path):
    with pytest.raises(StoreError, match="memory-lab schema"):
        Memory(f"{url}?create=false")
    assert not (tmp_path / "chat.db").exists()
    with closing(sqlite3.connect(tmp_path / "chat.db")) as connection:
        connection.executescript(schema_of(f"{url}?prefix=a_"))
    with pytest.raises(StoreError, match="memory-lab schema"):
        Memory(f"{url}?create=false")
    with Memory(f"{url}?prefix=a_&create=false") as memory:
        memory.conversation("c").add(user())


@pytest.mark.parametrize("name", ["head", "expired", "floor", "read", "landed", "delete_entries"])
def test_a_statement_neither_scans_nor_sorts(url, tmp_path, name):
    Memory(url).close()
    compiled = getattr(statements_under("memory_"), name).compile(dialect=sqlite.dialect())
    with closing(sqlite3.connect(tmp_path / "chat.db")) as connection:
        values = [1] * len(compiled.positiontup)
        (step,) = connection.execute(f"EXPLAIN QUERY PLAN {compiled}", values)
    assert step[-1].startswith("SEARCH")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_goes_on_after_its_parent_has_closed(url):
    context = multiprocessing.get_context("fork")
    turn = context.Barrier(2, timeout=30)

    def write():
        for _ in range(2):
            chat.add(user())
            turn.wait()
            turn.wait()

    with Memory(url) as memory:
        chat = memory.conversation("c")
        chat.add(user())
        (child := context.Process(target=write)).start()
        turn.wait()
        chat.add(user())
    for _ in range(3):
        turn.wait()
    child.join()
    with Memory(url) as memory:
        assert len(memory.conversation("c").history()) == 4


def test_a_commit_that_fails_halfway_leaves_nothing(url, tmp_path):
    with Memory(url) as memory:
        chat = memory.conversation("c")
        chat.add(turns(1))
        with closing(sqlite3.connect(tmp_path / "chat.db")) as connection:
            connection.execute(
                "CREATE TRIGGER full BEFORE INSERT ON memory_entries WHEN new.position = 2 "
                "BEGIN SELECT RAISE(FAIL, 'disk is full'); END"
            )
        with pytest.raises(StoreError, match="disk is full") as raised:
            chat.add(turns(40, size=7))
        assert "uuuuuuu" not in str(raised.value)
        assert len(chat.history()) == len(chat.window()) == 2
        chat.add(user())
        assert held(chat) == [0, 1, 2]


def test_opening_and_a_turn_read_the_window_and_not_the_history(url, monkeypatch):
    with Memory(url, policy="window:max_messages=6") as memory:
        memory.conversation("c").add(turns(2000))
        memory.conversation("c").pin(100)
    store, entries = open_store(url), []
    read = store.read
    monkeypatch.setattr(store, "read", lambda *range: entries.extend(e := read(*range)) or e)
    chat = Memory(store).conversation("c")
    chat.send("more", lambda _: "a")
    assert held(chat) == [100, 101, 3998, 3999, 4000, 4001]
    assert len(entries) == 2
    store.close()


def test_heads_hold_no_text_and_tools_are_stored_once(url, tmp_path):
    with Memory(url) as memory:
        chat = memory.conversation("c")
        for number in range(12):
            prompt = chat.prompt("my secret", tools=TOOLS, context=f"document {number}")
            chat.add(user("my secret"), assistant(), sent=prompt)
    with closing(sqlite3.connect(tmp_path / "chat.db")) as connection:
        assert "secret" not in str(connection.execute("SELECT * FROM memory_heads").fetchall())
        assert (
            str(connection.execute("SELECT * FROM memory_entries").fetchall()).count("look_") == 1
        )


def test_a_path_may_hold_any_character(tmp_path):
    with Memory(f"sqlite:///{tmp_path / '会话 100% #1.db'}") as memory:
        memory.conversation("c").add(user())
    assert (tmp_path / "会话 100% #1.db").exists()


def test_a_bad_url_is_refused_without_its_password(tmp_path):
    with pytest.raises(InvalidInput, match="sqlite:///") as raised:
        Memory("db2://klaus:hunter2@db/chat")
    assert "hunter2" not in str(raised.value)
    with pytest.raises(InvalidInput, match="sqlite:///"):
        Memory("chat.db")
    with pytest.raises(InvalidInput, match="no options"):
        Memory(f"sqlite:///{tmp_path}/chat.db?timeout=3")
    with pytest.raises(StoreError, match="folder does not exist"):
        Memory(f"sqlite:///{tmp_path}/missing/chat.db")


def test_steps_with_many_masks_and_gaps_stay_small_and_exact(url, tmp_path):
    turn = [system(), user(), call("c"), result("c", "t" * 50), assistant()]
    reference = chat_under("window:mask_tools_after=1", turn * 200)
    with Memory(url, policy=reference.policy, counter=by_length) as memory:
        memory.conversation("c").add(turn * 200)
    with Memory(url) as memory:
        assert memory.conversation("c").steps() == reference.steps()
    assert (tmp_path / "chat.db").stat().st_size < 400 * 1000


def test_a_delete_beside_a_long_reader_lands_and_its_text_goes_on_closing(url, tmp_path):
    with Memory(url) as memory, closing(sqlite3.connect(tmp_path / "chat.db")) as reader:
        memory.conversation("c").add(user("secret-48213"))
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM memory_heads").fetchall()
        memory.conversation("c").delete()
        assert memory.conversations() == []
    assert b"secret-48213" not in b"".join(p.read_bytes() for p in tmp_path.glob("chat.db*"))
