"""What the benchmarks share: result types, the timed turn, and a server to measure."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

from memory_core import Conversation
from memory_core.json_data import Json

LIMIT = 2000
POLICY = f"window:max_tokens={LIMIT}"


class Result(NamedTuple):
    """The ratio of two things measured side by side in one run."""

    name: str
    ours: float
    against: float
    unit: str
    target: float | None
    """The most that the ratio may be."""


class Score(NamedTuple):
    """A single figure, with the bounds of its target if it has one."""

    name: str
    value: float
    unit: str
    least: float | None = None
    most: float | None = None


def report_line(found: Result | Score) -> tuple[str, bool]:
    """Return a line to print, and whether the target is met."""
    if isinstance(found, Result):
        value, least, most = found.ours / found.against, None, found.target
        figures = f"{found.ours:,.2f} / {found.against:,.2f} {found.unit} = {value:4.2f}"
    else:
        value, least, most = found.value, found.least, found.most
        figures = f"{value:,.1f} {found.unit}"
    met = (least is None or value >= least) and (most is None or value <= most)
    bounds = [f"at {end} {n:.3g}" for end, n in (("least", least), ("most", most)) if n is not None]
    verdict = f"{', '.join(bounds)}: {'ok' if met else 'MISSED'}" if bounds else "no target"
    return f"{found.name:<72}{figures:>32}  {verdict}", met


def our_turn(chat: Conversation, user: Json, reply: Json) -> object:
    prompt = chat.prompt(user["content"])
    messages = prompt.messages
    chat.add(user, reply, sent=prompt)
    return messages


@contextmanager
def memory_lab(home: Path, *arguments: str, **environment: str) -> Iterator[tuple[int, int]]:
    """Start the command as a server on loopback, with its store in `home`.

    Yield its port and its process id once it answers.
    """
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
        while not _answers(port):
            assert server.poll() is None, "The server did not start."
            time.sleep(0.02)
        yield port, server.pid
    finally:
        server.kill()
        server.wait()


def _answers(port: int) -> bool:
    """Ask over HTTP, since the command listens for a moment before its server does."""
    try:
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("HEAD", "/_stcore/health")
            return bool(connection.getresponse().status)
    except OSError:
        return False
