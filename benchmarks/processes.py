"""The command as a server of its own, on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def memory_lab(home: Path, *arguments: str, **environment: str) -> Iterator[tuple[int, int]]:
    """Its port and its process id, once it listens. Its store is in `home`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    others = {k: v for k, v in os.environ.items() if not k.startswith(("OPENAI_", "MEMORY_LAB_"))}
    own = {"MEMORY_LAB_HOME": str(home), "STREAMLIT_SERVER_HEADLESS": "true"}
    server = subprocess.Popen(
        [sys.executable, "-m", "memory_core.cli", *arguments, "--port", str(port)],
        env=others | own | environment,
        stdout=subprocess.DEVNULL,
    )
    try:
        while not _is_listening(port):
            assert server.poll() is None, "The server did not start."
            time.sleep(0.02)
        yield port, server.pid
    finally:
        server.kill()
        server.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
