"""A full disk, a read-only folder, a corrupt file and Ctrl-C: a plain message, and nothing lost."""

import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from memory_core import Memory, StoreError
from memory_core.stores import InMemoryStore
from memory_core.stores.sql.sqlite_file import SqliteFile
from memory_core.transcripts import Transcript
from memory_core.transfer import import_all
from tests.talk import assistant, turns, user
from tests.test_cli import run

resource = pytest.importorskip("resource", reason="These use POSIX's limits and signals.")

COMMAND = [sys.executable, "-m", "memory_core.cli"]


def with_room_for(size, *arguments):
    """No file of the command's can grow beyond `size`, as on a disk that is nearly full."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
    )


def connecting_with(monkeypatch, pragma):
    connect = SqliteFile._connect

    def changed(file):
        connection = connect(file)
        connection.execute(f"PRAGMA {pragma}")
        return connection

    monkeypatch.setattr(SqliteFile, "_connect", changed)


@pytest.fixture
def stored(url):
    with Memory(url) as memory:
        memory.conversation("c").add(turns(20, 5000))
    return url


@pytest.mark.parametrize(
    ("pragma", "cause"),
    [("max_page_count=1", "the disk is full"), ("query_only=ON", "is read-only")],
)
@pytest.mark.parametrize("id", ["c", "new"])
def test_a_turn_that_cannot_be_written_says_why_and_changes_nothing(
    stored, monkeypatch, pragma, cause, id
):
    with monkeypatch.context() as mishap:
        connecting_with(mishap, pragma)
        with Memory(stored, "keep-all") as memory:
            chat = memory.conversation(id)
            before = chat.history(), chat.window()
            with pytest.raises(StoreError, match=cause):
                chat.add(user("x " * 50_000), assistant())
            assert (chat.history(), chat.window()) == before
    with Memory(stored) as memory:
        assert memory.conversation(id).add(user())[0].seq == len(before[0])


def test_an_export_that_fills_the_disk_leaves_the_earlier_file(stored, tmp_path):
    output = tmp_path / "out" / "all.jsonl"
    output.parent.mkdir()
    earlier = b'{"messages": [{"role": "user", "content": "earlier"}]}\n'
    output.write_bytes(earlier)
    done = with_room_for(100_000, "export", "--store", stored, "--output", output)
    assert (done.returncode, done.stderr) == (2, "The output cannot be written: File too large.\n")
    assert [file.read_bytes() for file in output.parent.iterdir()] == [earlier]


def test_an_import_that_cannot_be_taken_back_says_so_and_can_be_finished(monkeypatch):
    def full(*_):
        raise StoreError("The disk is full.")

    def fill_after_two(stored):
        if stored == 2:
            disk.setattr(store, "commit", full)
            disk.setattr(store, "delete", full)

    store, chats = InMemoryStore(), [Transcript("", [user(text)]) for text in "abc"]
    memory = Memory(store)
    with monkeypatch.context() as disk, pytest.raises(StoreError, match=r"full\. Up to 3 conv"):
        import_all(memory, chats, tick=fill_after_two)
    assert [each.is_new for each in import_all(memory, chats)] == [False, False, True]


@pytest.mark.parametrize(("at", "cause"), [(0, "is not a database"), (100, "is damaged")])
def test_a_corrupt_file_is_named_and_left_as_it_is(stored, tmp_path, at, cause):
    path = tmp_path / "chat.db"
    with path.open("r+b") as file:
        file.seek(at)
        file.write(b"\xff" * 3000)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=cause), Memory(stored) as memory:
        memory.conversation("c").add(user())
    assert path.read_bytes() == before


def test_a_port_in_use_is_named_by_serve():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run("serve", "--port", taken.getsockname()[1])
    assert (done.returncode, b"choose another --port" in done.stderr) == (2, True)


def test_ctrl_c_midway_says_so_and_no_more(tmp_path):
    path = tmp_path / "chats.jsonl"
    path.write_text((json.dumps({"messages": turns(50, 200)}) + "\n") * 20, encoding="utf-8")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell starts a background job, as these tests may be, with Ctrl-C ignored.
    pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*COMMAND, "convert", str(path)], **pipes) as converting:
        converting.stdout.read(1)  # It now waits for us to read on.
        converting.send_signal(signal.SIGINT)
        assert (converting.communicate()[1], converting.returncode) == (b"Stopped.\n", 130)
