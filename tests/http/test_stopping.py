"""However a server is told to stop, its database file holds everything, or it says what is lost."""

import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress

import httpx2
import pytest

from memory_core import Memory
from memory_core.locations import app_folder
from tests.talk import assistant, user

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="It sends POSIX signals.")

COMMANDS = {
    "serve": ["memory_core.cli", "serve", "--port"],
    "dashboard": ["memory_core.cli", "--port"],
    "streamlit": ["streamlit", "run", str(app_folder() / "app.py"), "--server.port"],
}
CALLS = 10


def with_default_signals():
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@contextmanager
def running(name, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    own = {"STREAMLIT_SERVER_HEADLESS": "true", "STREAMLIT_SERVER_ADDRESS": "127.0.0.1"}
    server = subprocess.Popen(
        [sys.executable, "-m", *COMMANDS[name], str(port)],
        env=os.environ | own | {"MEMORY_LAB_HOME": str(folder)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=with_default_signals,
    )
    with server, httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as client:
        try:
            while server.poll() is None:
                with suppress(httpx2.ConnectError):
                    client.get("/api/v1/watches")
                    break
                time.sleep(0.1)
            yield server, client
        finally:
            server.kill()


def talk(client):
    said = []
    for number in range(CALLS):
        said.append(user(f"Call {number}."))
        answer = client.post("/watch/shop/v1/chat/completions", json={"messages": said})
        said.append(assistant(answer.json()["choices"][0]["message"]["content"]))


def steps_in_a_copy(folder):
    copy = shutil.copy(folder / "conversations.db", folder / "copy.db")
    with Memory(f"sqlite:///{copy}") as memory:
        return sum(len(chat.steps()) for chat in memory.conversations())


@contextmanager
def locked(folder):
    with closing(sqlite3.connect(folder / "conversations.db")) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def read_until(server, words):
    return next(line for line in server.stderr if words in line)


@pytest.mark.parametrize(
    ("name", "signals"),
    [
        ("serve", ["SIGTERM"]),
        ("serve", ["SIGHUP"]),
        ("serve", ["SIGINT", "SIGINT"]),
        ("dashboard", ["SIGINT"]),
        ("streamlit", ["SIGTERM"]),
        ("streamlit", ["SIGHUP"]),
    ],
)
def test_a_copy_of_the_file_alone_holds_every_call(name, signals, tmp_path):
    with running(name, tmp_path) as (server, client):
        talk(client)
        for each in signals:
            server.send_signal(getattr(signal, each))
            time.sleep(0.02)
        server.wait(60)
    assert steps_in_a_copy(tmp_path) == CALLS


def test_it_waits_for_a_locked_store(tmp_path):
    with running("serve", tmp_path) as (server, client):
        with locked(tmp_path):
            talk(client)
            server.send_signal(signal.SIGINT)
            assert f"{CALLS} watched calls" in read_until(server, "Waiting")
        assert server.wait(60) == 0
    assert steps_in_a_copy(tmp_path) == CALLS


def test_the_file_holds_every_call_though_another_program_has_it_open(tmp_path):
    with (
        running("serve", tmp_path) as (server, client),
        closing(sqlite3.connect(tmp_path / "conversations.db")) as other,
    ):
        other.execute("SELECT name FROM sqlite_master").fetchall()
        talk(client)
        server.terminate()
        server.wait(60)
        assert steps_in_a_copy(tmp_path) == CALLS


@pytest.mark.parametrize("name", ["serve", "streamlit"])
def test_giving_up_on_a_locked_store_says_how_many_calls_are_lost(name, tmp_path):
    with running(name, tmp_path) as (server, client), locked(tmp_path):
        talk(client)
        server.send_signal(signal.SIGINT)
        read_until(server, "Waiting")
        server.send_signal(signal.SIGINT)
        assert f"Lost {CALLS} watched calls" in read_until(server, "Lost")
        assert server.wait(60) == 1
