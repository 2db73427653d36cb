"""What is erased leaves SQLite's files, and only their owner can read what stays."""

import os
import random
import re
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest

from memory_core import Memory, quoting_reader
from memory_core.stores.sql import sqlite_eraser
from tests.talk import text_of, told, user

SECRET = "ZX4417"
POLICY = "hybrid:max_tokens=1000,profile=true"
# Closing a file would drop this process's locks on it, so another process reads the files.
READ = "import sys; sys.stdout.buffer.writelines(open(x, 'rb').read() for x in sys.argv[1:])"


@pytest.fixture
def on_disk(tmp_path):
    def holds(text):
        command = [sys.executable, "-c", READ, *tmp_path.glob("chat.db*")]
        return text.encode() in subprocess.run(command, capture_output=True, check=True).stdout

    return holds


@pytest.fixture
def reading(tmp_path, monkeypatch):
    """Hold a read open. Its connection outlives the read, so SQLite does not tidy up by itself."""
    monkeypatch.setattr(sqlite_eraser, "_PATIENCE_MS", 10)

    @contextmanager
    def read():
        connection.execute("BEGIN")
        connection.execute("SELECT * FROM memory_heads").fetchall()
        yield
        connection.rollback()

    with closing(sqlite3.connect(tmp_path / "chat.db")) as connection:
        yield read


def delete(memory, _):
    memory.conversation("a").add(user(SECRET))
    return memory.conversation("a").delete


def expire(memory, now):
    memory.conversation("a").add(user(SECRET))
    return lambda: (now.append(10**6), memory.conversations())


def remove(memory, _):
    line = memory.profile("k").add(SECRET)
    return lambda: memory.profile("k").remove(line.id)


def reword(memory, _):
    line = memory.profile("k").add(SECRET)
    return lambda: memory.profile("k").edit(line.id, "Something else")


def delete_the_source_of_a_reworded_line(memory, _):
    memory.conversation("a", owner="k").add(told("I live in Oslo."))
    profile = memory.profile("k")
    profile.edit(profile.lines()[0].id, SECRET)
    profile.add("Stays")
    return memory.conversation("a").delete


@pytest.mark.parametrize("has_reader", [False, True])
@pytest.mark.parametrize(
    "prepare", [delete, expire, remove, reword, delete_the_source_of_a_reworded_line]
)
def test_erased_text_leaves_the_files_of_an_open_store(url, on_disk, reading, prepare, has_reader):
    now = [0]
    with Memory(url, ttl="1d", clock=lambda: now[-1]) as memory:
        erase = prepare(memory, now)
        assert on_disk(SECRET)
        if has_reader:
            with reading():
                erase()
            deadline = time.monotonic() + 30
            while on_disk(SECRET) and time.monotonic() < deadline:
                time.sleep(0.05)
        else:
            erase()
        assert not on_disk(SECRET)


@pytest.mark.parametrize(
    "then", [lambda memory: memory.conversation("b").add(user()), Memory.close]
)
def test_the_next_write_or_closing_finishes_an_erasure(url, on_disk, reading, monkeypatch, then):
    monkeypatch.setattr(sqlite_eraser, "_RETRY_SECONDS", 1000)
    with Memory(url) as memory:
        erase = delete(memory, None)
        with reading():
            erase()
        assert on_disk(SECRET)
        then(memory)
        assert not on_disk(SECRET)


def test_opening_finishes_an_erasure_that_a_reader_outlasted(url, on_disk, reading):
    memory = Memory(url)
    erase = delete(memory, None)
    with reading(), memory:
        erase()
    assert on_disk(SECRET)
    with Memory(url):
        assert not on_disk(SECRET)


def test_an_earlier_wording_stays_only_while_a_step_that_sent_it_does(url, on_disk):
    with Memory(url, POLICY) as memory:
        profile, chat = memory.profile("k"), memory.conversation("a", owner="k")
        line = profile.add("Never sent")
        profile.edit(line.id, SECRET)
        chat.send("Hello.", quoting_reader)
        profile.edit(line.id, "The last wording")
        assert (SECRET in text_of(chat.steps()[0].prompt), on_disk("Never sent")) == (True, False)
        chat.delete()
        assert not on_disk(SECRET)
        assert [each.text for each in profile.lines()] == ["The last wording"]


def delete_most_of_many(memory):
    """Make pages trade rows, which leaves copies that secure_delete misses. Return who is left."""
    chance = random.Random(0)
    for _ in range(3000):
        id = f"{chance.randrange(300):03}"
        memory.conversation(id).add(user(f"<{id}> " * chance.randrange(1, 70)))
    for number in chance.sample(range(300), 200):
        memory.conversation(f"{number:03}").delete()
    return {chat.id: chat.history() for chat in memory.conversations()}


def test_no_copy_of_a_deleted_row_stays_in_a_pages_unused_space(url, tmp_path):
    with closing(sqlite3.connect(tmp_path / "chat.db")) as theirs, theirs:
        theirs.execute("CREATE TABLE notes (text)")
        theirs.execute("INSERT INTO notes (rowid, text) VALUES (7, 'An application shares it')")
    with Memory(url, "keep-all") as memory:
        left = delete_most_of_many(memory)
    found = re.findall(r"<(\d{3})> ", (tmp_path / "chat.db").read_text("latin-1"))
    assert set(found) == left.keys()
    with Memory(url) as memory, closing(sqlite3.connect(tmp_path / "chat.db")) as theirs:
        assert {chat.id: chat.history() for chat in memory.conversations()} == left
        assert theirs.execute("SELECT rowid FROM notes").fetchall() == [(7,)]


def test_writers_lose_nothing_while_the_tables_are_rewritten(url, monkeypatch):
    monkeypatch.setattr(sqlite_eraser, "_RETRY_SECONDS", 0.001)
    monkeypatch.setattr(sqlite_eraser, "_REST_PER_SECOND_OF_REWRITING", 0)
    with Memory(url) as memory, Memory(url) as other:
        for number in range(100):
            delete(memory, None)()
            other.conversation("kept").add(user(str(number)))
        texts = [message.text for message in memory.conversation("kept").history()]
    assert texts == [str(number) for number in range(100)]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes.")
def test_a_new_database_is_its_owners_alone_and_an_old_one_keeps_its_mode(url, tmp_path):
    for mode in (0o600, 0o640):
        with Memory(url) as memory:
            memory.conversation("a").add(user())
            modes = [stat.S_IMODE(file.stat().st_mode) for file in tmp_path.glob("chat.db*")]
        assert modes == [mode] * 3
        (tmp_path / "chat.db").chmod(0o640)
