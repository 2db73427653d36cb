"""A conversation of 100,000 messages against one of 100, in one SQLite file."""

import statistics
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.results import Result
from benchmarks.texts import messages
from benchmarks.turns import POLICY, our_turn
from memory_core import Memory
from memory_core.json_data import Json

_LONG, _SHORT = 100_000, 100
_ROUNDS = 100


def at_length() -> Iterator[Result]:
    talk = messages(2000, "English")
    with TemporaryDirectory() as folder:
        url = f"sqlite:///{Path(folder) / 'bench.db'}"
        with Memory(url, POLICY) as memory:
            _fill(memory, "long", talk, _LONG)
            # Each short one is timed for only two turns, so that it stays short.
            for number in range(_ROUNDS + 1):
                _fill(memory, f"short {number}", talk, _SHORT)
        times: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
        for number in range(_ROUNDS):
            for size, id in (("long", "long"), ("short", f"short {number}")):
                for what, seconds in _timed(url, id, talk[2 * number], talk[2 * number + 1]):
                    times[what, size].append(seconds * 1e6)
        held = [_held_after_turns(url, id, talk[:20]) for id in ("long", f"short {_ROUNDS}")]
        grown = [_held_after_turns(url, "long", talk[:count]) for count in (2000, 200)]
    sizes = f"at {_LONG:,} / at {_SHORT} messages"
    for what in ("Opening", "A turn"):
        long, short = (statistics.median(times[what, size]) for size in ("long", "short"))
        yield Result(f"{what} on SQLite, {sizes}", long, short, "µs", 1.3)
    yield Result(f"Peak memory of opening and ten turns, {sizes}", held[0], held[1], "kB", 1.3)
    yield Result("Peak memory of 1,000 turns / of 100", grown[0], grown[1], "kB", 1.3)


def _fill(memory: Memory, id: str, talk: list[Json], size: int) -> None:
    """A commit a turn, as an application would have written it."""
    chat = memory.conversation(id)
    for seq in range(0, size, 2):
        chat.add(talk[seq % len(talk)], talk[seq % len(talk) + 1])


def _timed(url: str, id: str, user: Json, reply: Json) -> Iterator[tuple[str, float]]:
    """Opening is the first prompt of a new `Memory`, whose connections another chat has warmed."""
    with Memory(url, POLICY) as memory:
        our_turn(memory.conversation("warm-up"), user, reply)
        start = time.perf_counter()
        assert memory.conversation(id).prompt().messages
        opened = time.perf_counter()
        our_turn(memory.conversation(id), user, reply)
        ended = time.perf_counter()
    yield from (("Opening", opened - start), ("A turn", ended - opened))


def _held_after_turns(url: str, id: str, talk: list[Json]) -> float:
    """Python's own allocations. SQLite's page cache has a fixed ceiling of 2 MB a connection."""
    with Memory(url, POLICY) as memory:
        tracemalloc.start()
        for user, reply in zip(talk[::2], talk[1::2], strict=True):
            our_turn(memory.conversation(id), user, reply)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak / 1000
