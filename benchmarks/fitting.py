"""`fit` on a list that has grown by one turn, against the first call, in every shape and policy."""

import gc
import time
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

from benchmarks.harness import Result, Score
from benchmarks.texts import messages
from memory_core import fit
from memory_core.engine import forget_lists
from memory_core.policies.budgets import takes_budget, with_budget
from memory_core.policies.registry import BUILT_IN
from memory_core.policies.spec import parse_spec

_SIZE, _TURNS, _BUDGET = 2000, 20, 4000
_CONVERSATIONS = 200


def fit_speed() -> Iterator[Result | Score]:
    from benchmarks.shapes import WAYS, conversation  # It loads three frameworks.

    talk = conversation(_SIZE + 4 * _TURNS)
    ends = [at + 1 for at in range(_SIZE, len(talk)) if talk[at]["role"] == "user"][: _TURNS + 1]
    differing = 0
    for way in WAYS:
        given = list(map(way.message, talk))
        way.fitter(f"hybrid:max_tokens={_BUDGET}")(given[:201])  # Loads the vocabulary and modules.
        results = []
        for spec in _specs():
            fitter = way.fitter(spec)
            forget_lists()
            (first, _), *later = (_timed(fitter, given[:end]) for end in ends)
            forget_lists()
            again, fresh = _timed(fitter, given[: ends[-1]])
            differing += way.comparable(fresh) != way.comparable(later[-1][1])
            name = f"fit, one more turn / first call: {way.name}, {spec.partition(':')[0]}"
            best = min(milliseconds for milliseconds, _ in later)
            results.append(Result(name, best, min(first, again), "ms", 0.1))
        yield results[0]
        yield max(results[1:], key=lambda result: result.ours / result.against)
    yield Score("fit: prompts that differ from a fresh call's", differing, "", most=0)
    few, many = (_held_after(count) for count in (_CONVERSATIONS // 4, _CONVERSATIONS))
    name = f"fit: memory held after {_CONVERSATIONS} conversations / {_CONVERSATIONS // 4}"
    yield Result(name, many, few, "MB", 1.1)


def _specs() -> Iterator[str]:
    for name in BUILT_IN:
        if (policy := parse_spec(name)).can_simulate and not policy.needs_future:
            yield with_budget(name, _BUDGET) if takes_budget(name) else name


def _timed(fitter: Callable[[list[Any]], list[Any]], given: list[Any]) -> tuple[float, list[Any]]:
    start = time.process_time()
    sent = fitter(given)
    return (time.process_time() - start) * 1000, sent


def _held_after(count: int) -> float:
    """Use Anthropic's messages, of which both the conversion and the conversation are held."""
    talk = messages(1001, "English")
    forget_lists()
    tracemalloc.start()
    for number in range(count):
        fit(talk, system=f"You are clerk {number}.")
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held / 1e6
