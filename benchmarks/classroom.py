"""Thirty people taking one lesson at once, against a real dashboard on loopback.

Each speaks Streamlit's websocket protocol and presses the page's own buttons. Thirty browsers
would measure this machine's drawing, which in a class is done by thirty other machines.
"""

import asyncio
import os
import statistics
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import ClientConnection, connect

from benchmarks.harness import Result, Score, memory_lab

_CLASS = 30
_LESSON = "9-cost"
"""The lesson with the most to work out and to send."""
_PRESSES = ("next", "pick", "next", "next", "pick_2", "pick_3", "pick_1")
_SPREAD_SECONDS = 2


class _Person:
    def __init__(self, socket: ClientConnection, number: int) -> None:
        self._socket, self._choice = socket, 1 + number % 2
        self._query = f"lesson={_LESSON}"
        self._buttons: dict[str, str] = {}
        self._markup = ""

    async def press(self, name: str | None, after: float = 0) -> float:
        """Press a button, or open the page if there is no name. Return the milliseconds taken."""
        await asyncio.sleep(after)
        request = BackMsg()
        request.rerun_script.page_name, request.rerun_script.query_string = "learn", self._query
        if name:
            button = self._buttons[f"pick_{self._choice}" if name == "pick" else name]
            request.rerun_script.widget_states.widgets.add(id=button, trigger_value=True)
        started, self._markup = time.perf_counter(), ""
        await self._socket.send(request.SerializeToString())
        while not self._take(ForwardMsg.FromString(await self._socket.recv(decode=False))):
            pass
        taken = 1000 * (time.perf_counter() - started)
        assert 'class="ln-picture' in self._markup, "The page showed no lesson."
        if "step=reveal" in self._query:
            is_right = "You were right" in self._markup
            assert is_right == (self._choice == 2), "Somebody saw another's prediction."
        return taken

    def _take(self, message: ForwardMsg) -> bool:
        """Take in one message, and return whether the page is complete."""
        if message.HasField("page_info_changed"):
            self._query = message.page_info_changed.query_string
        element = message.delta.new_element
        self._markup += element.html.body
        if element.button.id:
            self._buttons[element.button.id.rpartition("learn_")[2]] = element.button.id
        return bool(message.HasField("script_finished"))


def classroom() -> Iterator[Result | Score]:
    with TemporaryDirectory() as home, memory_lab(Path(home)) as (port, pid):
        cold, _ = asyncio.run(_lesson(port, pid, _CLASS, 0, presses=()))
    with TemporaryDirectory() as home, memory_lab(Path(home)) as (port, pid):
        stored = _stored(Path(home))
        asyncio.run(_lesson(port, pid, 1, 0, _PRESSES))  # Loads the modules and plays the lesson.
        # With a pause before each press, as the class has: presses back to back are slower.
        alone, before = asyncio.run(_lesson(port, pid, 1, 0.3, _PRESSES))
        together, during = asyncio.run(_lesson(port, pid, _CLASS, 0, _PRESSES))
        spread, _ = asyncio.run(_lesson(port, pid, _CLASS, _SPREAD_SECONDS, _PRESSES))
        grown = _stored(Path(home)) - stored
    one = statistics.median(alone)
    for name, times in (("at the same instant", together), (f"over {_SPREAD_SECONDS} s", spread)):
        name = f"A lesson's step, {_CLASS} pressing {name}"
        yield Result(f"{name}, against 1 (median)", statistics.median(times), one, "ms", None)
        yield Score(f"{name} (slowest)", max(times), "ms")
    yield Score(f"{_CLASS} opening a lesson on a dashboard just started (slowest)", max(cold), "ms")
    if before and during:
        yield Result(f"The server's memory with {_CLASS}, against 1", during, before, "MB", None)
    yield Score("What the class added to the data folder", grown, "bytes", most=0)


async def _lesson(
    port: int, pid: int, size: int, seconds: float, presses: tuple[str, ...]
) -> tuple[list[float], float | None]:
    """Return the time of each press, or else of opening; and the server's memory meanwhile."""
    async with AsyncExitStack() as stack:
        address = f"ws://127.0.0.1:{port}/_stcore/stream"
        people = [
            _Person(await stack.enter_async_context(connect(address, proxy=None)), number)
            for number in range(size)
        ]
        opening, times = await asyncio.gather(*(each.press(None) for each in people)), []
        for name in presses:
            times += await asyncio.gather(
                *(each.press(name, seconds * n / size) for n, each in enumerate(people, 1))
            )
        return times or opening, _megabytes(pid)


def _stored(home: Path) -> int:
    return sum(path.stat().st_size for path in home.rglob("*") if path.is_file())


def _megabytes(pid: int) -> float | None:
    """Return the process's resident memory, or None where there is no /proc to ask."""
    path = Path(f"/proc/{pid}/statm")
    if not path.exists():
        return None
    return int(path.read_text(encoding="ascii").split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
