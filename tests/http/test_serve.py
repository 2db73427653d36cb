"""`memory-lab serve` as a process."""

import signal
import socket
import subprocess
import sys

import httpx2
import pytest

from memory_core import Memory
from memory_core.cli import serving
from tests.talk import user


@pytest.mark.skipif(sys.platform == "win32", reason="It sends a POSIX signal.")
def test_ctrl_c_stores_the_last_call_and_ends_quietly(url):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = ["--store", url, "serve", "--port", str(port), "--policy", "keep-all"]
    command = [sys.executable, "-m", "memory_core.cli", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            assert f"http://127.0.0.1:{port}/api/docs" in server.stdout.readline().decode()
            patient = httpx2.HTTPTransport(retries=8)
            with httpx2.Client(
                base_url=f"http://127.0.0.1:{port}", transport=patient, timeout=40
            ) as client:
                client.post("/api/chat-memory/chat", params={"memoryId": "1", "message": "Hi"})
                client.post("/watch/a/v1/chat/completions", json={"messages": [user("Hi")]})
        finally:
            server.send_signal(signal.SIGINT)
        assert server.stderr.read() == b""
    with Memory(url) as memory:
        assert [chat.policy for chat in memory.conversations()] == ["as-observed", "keep-all"]


@pytest.mark.parametrize(
    ("host", "printed"),
    [
        ("0.0.0.0", "The class joins at http://192.168.1.9:80\n"),
        ("fd00::7", "The class joins at http://[fd00::7]:80\n"),
        ("127.0.0.1", "http://127.0.0.1:80 on this machine only; to let others in, add --host"),
    ],
)
def test_a_demo_prints_an_address_that_others_can_type(host, printed, monkeypatch, capsys):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: None)
    monkeypatch.setattr(socket.socket, "getsockname", lambda _: ("192.168.1.9", 1))
    serving.announce_demo(host, 80)
    assert printed in capsys.readouterr().out
