"""`fit` on a list that has grown by one turn, against the first call, under every policy."""

import gc
import statistics
import time
import tracemalloc
from collections.abc import Iterator

from benchmarks.harness import Result, Score
from benchmarks.texts import messages
from memory_core import fit
from memory_core.engine import fitting
from memory_core.json_data import Json
from memory_core.policies.budgets import takes_budget, with_budget
from memory_core.policies.registry import BUILT_IN
from memory_core.policies.spec import parse_spec

_SIZE, _TURNS, _BUDGET = 2001, 9, 4000
_CONVERSATIONS = 200


def fit_speed() -> Iterator[Result | Score]:
    talk = messages(_SIZE + 2 * _TURNS + 1, "English")
    fit(talk[:201], f"hybrid:max_tokens={_BUDGET}")  # Loads the vocabulary and the modules.
    differing = 0
    for spec in _specs():
        calls = [_timed(talk[: _SIZE + 2 * turn], spec) for turn in range(_TURNS + 1)]
        later = statistics.median(seconds for seconds, _ in calls[1:])
        name = f"fit, {spec.partition(':')[0]}: one more turn / the first {_SIZE:,} messages"
        yield Result(name, later * 1000, calls[0][0] * 1000, "ms", 0.1)
        fitting.forget_lists()
        differing += calls[-1][1] != fit(talk[: _SIZE + 2 * _TURNS], spec).messages
    yield Score("fit: policies whose prompt differs from a fresh call's", differing, "", most=0)
    for name in ("window", "hybrid"):  # Another shape is converted whole at every call.
        spec = with_budget(name, _BUDGET)
        sizes = (_SIZE + 2 * turn for turn in range(_TURNS + 1))
        first, *others = (_timed(talk[:size], spec, system="Be brief.")[0] for size in sizes)
        title = f"fit, {name}, the same with Anthropic's messages"
        yield Result(title, statistics.median(others) * 1000, first * 1000, "ms", None)
    few, many = (_held_after(talk[:1001], count) for count in (_CONVERSATIONS // 4, _CONVERSATIONS))
    name = f"fit: memory held after {_CONVERSATIONS} conversations / {_CONVERSATIONS // 4}"
    yield Result(name, many, few, "MB", 1.1)


def _specs() -> Iterator[str]:
    for name in BUILT_IN:
        if (policy := parse_spec(name)).can_simulate and not policy.needs_future:
            yield with_budget(name, _BUDGET) if takes_budget(name) else name


def _timed(talk: list[Json], spec: str, system: str | None = None) -> tuple[float, list[Json]]:
    start = time.process_time()
    sent = fit(talk, spec, system=system).messages
    return time.process_time() - start, sent


def _held_after(talk: list[Json], count: int) -> float:
    fitting.forget_lists()
    tracemalloc.start()
    for number in range(count):
        fit([{"role": "system", "content": f"You are clerk {number}."}, *talk])
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held / 1e6
