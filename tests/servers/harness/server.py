"""A server's life: a temporary folder, a port on loopback, a password and one process."""

import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self
from urllib.parse import quote

from tests.servers.harness.programs import ServerError

HOST = "127.0.0.1"

Command = Sequence[str | Path]


class Server(ABC):
    """Runs inside a `with` block, which may also stop it and start it again."""

    name: ClassVar[str]
    url_form: ClassVar[str]
    ready_line: ClassVar[str]
    """What it logs once it takes connections."""
    stop_signal: ClassVar[int] = signal.SIGTERM

    def __init__(self) -> None:
        self.programs = self.install()
        self.port = free_port()
        # With a sign that a URL has to escape.
        self.password = f"{secrets.token_hex(6)}@{secrets.token_hex(6)}"
        self._process: subprocess.Popen[bytes] | None = None

    @classmethod
    @abstractmethod
    def install(cls) -> Path:
        """The folder of its programs, which are installed if they are missing."""

    @abstractmethod
    def command(self) -> Command:
        """Runs it in the foreground, in `folder`."""

    def before_first_start(self) -> None:
        return

    def after_start(self, is_first: bool) -> None:
        return

    def process_options(self) -> dict[str, Any]:
        return {"cwd": self.folder}

    def url(self, *, port: int = 0, password: str = "", **options: str) -> str:
        """Another port is for a proxy, and another password for being refused."""
        url = self.url_form.format(
            password=quote(password or self.password, safe=""), at=f"{HOST}:{port or self.port}"
        )
        for option, value in options.items():
            url += f"{'&' if '?' in url else '?'}{option}={value}"
        return url

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix=f"{self.name}-"))
        try:
            self.before_first_start()
            self.start(is_first=True)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def start(self, is_first: bool = False) -> None:
        log = self.folder / "output.log"
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                self.command(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                **self.process_options(),
            )
        self.wait_until(lambda: self.ready_line.encode() in log.read_bytes())
        self.after_start(is_first)

    def stop(self) -> None:
        if self._process is None:
            return
        self._process.send_signal(self.stop_signal)
        try:
            self._process.wait(60)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._process = None

    def crash(self) -> None:
        """Kill it without warning, so that it loses all that it has not written."""
        if self._process:
            self._process.kill()
            self._process.wait()
        self._process = None

    def wait_until(self, is_ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + 180
        while not is_ready():
            if not self._process or self._process.poll() is not None or time.monotonic() > deadline:
                said = (self.folder / "output.log").read_text("utf-8", "replace")
                raise ServerError(f"{self.name} did not start:\n{said[-3000:]}")
            time.sleep(0.05)


def free_port() -> int:
    """One below the range given to outgoing connections, which could take it during a restart."""
    while True:
        port = 20_000 + secrets.randbelow(12_000)
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        return port
