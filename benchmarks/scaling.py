"""Measure how time, memory and file size grow with a conversation's length, on SQLite."""

import statistics
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit

from benchmarks.harness import POLICY, Result, our_turn
from benchmarks.texts import messages
from memory_core import Memory
from memory_core.analysis.timeline import Timeline
from memory_core.engine import snapshot
from memory_core.json_data import Json

_LONG, _SHORT = 100_000, 100
_ROUNDS = 100

_FEW_TURNS, _MANY_TURNS = 200, 2000
_TARGET = 15
# Inspect puts each step's whole list of masks together, which is a quick copy, but a growing one.
_INSPECT_TARGET = 20
_GROWTH_ROUNDS = 3
_UNITS = {"adding": "ms", "steps()": "ms", "Inspect": "ms", "steps() memory": "kB", "file": "kB"}


def at_length() -> Iterator[Result]:
    """Compare a conversation of 100,000 messages with one of 100, in one file."""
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


def growth() -> Iterator[Result]:
    """Measure what ten times the turns cost, in windows that hold them all with masks or gaps."""
    for name, (policy, turn) in _CASES.items():
        runs = [
            [_costs(policy, turn, size) for size in (_MANY_TURNS, _FEW_TURNS)]
            for _ in range(_GROWTH_ROUNDS)
        ]
        for what, unit in _UNITS.items():
            long, short = (min(run[what] for run in each) for each in zip(*runs, strict=True))
            target = _INSPECT_TARGET if what == "Inspect" else _TARGET
            yield Result(
                f"{name}, {what}: {_MANY_TURNS:,} / {_FEW_TURNS} turns", long, short, unit, target
            )


def _fill(memory: Memory, id: str, talk: list[Json], size: int) -> None:
    """Write a conversation with one commit a turn, as an application would have."""
    chat = memory.conversation(id)
    for seq in range(0, size, 2):
        chat.add(talk[seq % len(talk)], talk[seq % len(talk) + 1])


def _timed(url: str, id: str, user: Json, reply: Json) -> Iterator[tuple[str, float]]:
    """Time the first prompt of a new `Memory` whose connections are warm, and then a turn."""
    with Memory(url, POLICY) as memory:
        our_turn(memory.conversation("warm-up"), user, reply)
        start = time.perf_counter()
        assert memory.conversation(id).prompt().messages
        opened = time.perf_counter()
        our_turn(memory.conversation(id), user, reply)
        ended = time.perf_counter()
    yield from (("Opening", opened - start), ("A turn", ended - opened))


def _held_after_turns(url: str, id: str, talk: list[Json]) -> float:
    """Return Python's peak kilobytes. SQLite's page cache is capped at 2 MB a connection."""
    with Memory(url, POLICY) as memory:
        tracemalloc.start()
        for user, reply in zip(talk[::2], talk[1::2], strict=True):
            our_turn(memory.conversation(id), user, reply)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak / 1000


def _with_tools(number: int) -> list[Json]:
    call = {"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    return [
        {"role": "user", "content": f"Look up {number}."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "result " * 80},
        {"role": "assistant", "content": "Found."},
    ]


def _with_system(number: int) -> list[Json]:
    return [{"role": "system", "content": "Be brief."}, *_with_tools(number)[::3]]


def _with_reasoning(number: int) -> list[Json]:
    asked, said = _with_tools(number)[::3]
    return [asked, {**said, "reasoning_content": "Let me see. " * 20}]


def _with_signatures(number: int) -> list[Json]:
    signed = {"reasoning_details": [{"text": "Let me see.", "signature": "c2ln"}]}
    return [m | signed if m["role"] == "assistant" else m for m in _with_tools(number)]


_CASES = {
    "Masked results": ("window:max_tokens=128000,mask_tools_after=2", _with_tools),
    "A repeated system message": ("window:max_tokens=128000", _with_system),
    "Replies with reasoning": ("keep-all", _with_reasoning),
    "Masks and signatures": ("window:max_tokens=128000,mask_tools_after=2", _with_signatures),
}


def _costs(policy: str, turn: Callable[[int], list[Json]], turns: int) -> dict[str, float]:
    messages = [message for number in range(turns) for message in turn(number)]
    with TemporaryDirectory() as folder:
        path = Path(folder) / "bench.db"
        with Memory(f"sqlite:///{path}", policy) as memory:
            memory.conversation("warm-up").add(turn(0))
            costs = {"adding": _milliseconds(lambda: memory.conversation("c").add(messages))}
        with Memory(f"sqlite:///{path}") as memory:
            chat = memory.conversation("c")
            costs["steps()"] = _milliseconds(chat.steps)
            costs["Inspect"] = _milliseconds(lambda: Timeline(snapshot(chat)).lifetimes)
            tracemalloc.start()
            chat.steps()
            costs["steps() memory"] = tracemalloc.get_traced_memory()[1] / 1000
            tracemalloc.stop()
        return {**costs, "file": path.stat().st_size / 1000}


def _milliseconds(work: Callable[[], object]) -> float:
    """Time the work without the garbage collector, which only a long run would set off."""
    return timeit(work, timer=time.process_time, number=1) * 1000
