"""How long a fresh process takes, the interpreter's own start included."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

from benchmarks.results import Result

_PEER = "import langchain_core.messages.utils"
_OURS = {
    "import memory_core": ["-c", "import memory_core"],
    "from memory_core import Memory": ["-c", "from memory_core import Memory"],
    "memory-lab --help": ["-c", "from memory_core.cli import main; main()", "--help"],
}
_ROUNDS = 15


def starting() -> Iterator[Result]:
    commands = {**_OURS, _PEER: ["-c", _PEER]}
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(_ROUNDS):
        for name, arguments in commands.items():
            start = time.perf_counter()
            subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
            times[name].append((time.perf_counter() - start) * 1000)
    peer = statistics.median(times[_PEER])
    for name in _OURS:
        yield Result(f"{name} / {_PEER}", statistics.median(times[name]), peer, "ms", 1)
