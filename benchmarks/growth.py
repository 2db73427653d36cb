"""What ten times the turns cost, in windows that hold all of them with masks or gaps."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit

from benchmarks.results import Result
from memory_core import Memory
from memory_core.analysis.timeline import Timeline
from memory_core.engine import snapshot
from memory_core.json_data import Json

_SHORT, _LONG = 200, 2000
_TARGET = 15
# Inspect puts each step's whole list of masks together, which is a quick copy, but a growing one.
_INSPECT_TARGET = 20
_ROUNDS = 3
_UNITS = {"adding": "ms", "steps()": "ms", "Inspect": "ms", "steps() memory": "kB", "file": "kB"}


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


def growth() -> Iterator[Result]:
    for name, (policy, turn) in _CASES.items():
        runs = [[_costs(policy, turn, size) for size in (_LONG, _SHORT)] for _ in range(_ROUNDS)]
        for what, unit in _UNITS.items():
            long, short = (min(run[what] for run in each) for each in zip(*runs, strict=True))
            target = _INSPECT_TARGET if what == "Inspect" else _TARGET
            yield Result(f"{name}, {what}: {_LONG:,} / {_SHORT} turns", long, short, unit, target)


def _costs(policy: str, turn: Callable[[int], list[Json]], turns: int) -> dict[str, float]:
    messages = [message for number in range(turns) for message in turn(number)]
    with TemporaryDirectory() as folder:
        path = Path(folder) / "bench.db"
        with Memory(f"sqlite:///{path}", policy) as memory:
            memory.conversation("warm-up").add(turn(0))
            costs = {"adding": _timed(lambda: memory.conversation("c").add(messages))}
        with Memory(f"sqlite:///{path}") as memory:
            chat = memory.conversation("c")
            costs["steps()"] = _timed(chat.steps)
            costs["Inspect"] = _timed(lambda: Timeline(snapshot(chat)).lifetimes)
            tracemalloc.start()
            chat.steps()
            costs["steps() memory"] = tracemalloc.get_traced_memory()[1] / 1000
            tracemalloc.stop()
        return {**costs, "file": path.stat().st_size / 1000}


def _timed(work: Callable[[], object]) -> float:
    """Like any `timeit`, it leaves out the collector, which only a long run would set off."""
    return timeit(work, timer=time.process_time, number=1) * 1000
