"""Run every eviction policy on real agent runs, and hold `ranked` to its targets."""

import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.agent_runs import Run, Tally, coding_runs, long_session, tau_bench
from benchmarks.harness import Result, Score
from memory_core import Memory
from memory_core.counting.vocabularies import encoding
from memory_core.messages import readable_data

_BASELINE = "window:evict_to=0.75,max_tokens="
_RANKED = "ranked:max_tokens="
_OTHERS = (
    "window:evict_to=0.75,keep_first=1,max_tokens=",
    *(f"{name}:evict_to=0.75,max_tokens=" for name in ("random", "largest", "lru", "middle-out")),
    *(f"{name}:max_tokens=" for name in ("summary", "recall", "hybrid", "clairvoyant")),
    "langchain-clear-tools:trigger=",
    "langchain-summary:trigger=",
)
_MOST_COST = 1.25
_MOST_TIME = 15


def on_agent_runs(
    coding: Path | None, session: Path | None, tau: Path | None
) -> Iterator[Result | Score]:
    """Measure on whichever of the three files are given."""
    if coding:
        runs = coding_runs(coding)
        yield from _measure("Coding runs", runs, 8000, 1 / 5)
        ranked, baseline = (_tally(runs[1::2], f"{spec}8000") for spec in (_RANKED, _BASELINE))
        name = "Coding runs not tuned on: misses of ranked / window"
        yield Result(name, ranked.misses, baseline.misses, "steps", 1 / 5)
    if session:
        yield from _measure("Long session", long_session(session), 30_000, 1 / 3)
    if tau:
        yield from _measure("tau-bench", tau_bench(tau), 3000, 0.7)


def _measure(
    title: str, runs: list[Run], budget: int, most_misses: float
) -> Iterator[Result | Score]:
    tallies = {spec: _tally(runs, f"{spec}{budget}") for spec in (_BASELINE, _RANKED, *_OTHERS)}
    everything = _tally(runs, "keep-all").cost
    print(f"{title}, {budget:,} tokens, {tallies[_RANKED].needy:,} steps that need something:")
    for spec, each in tallies.items():
        print(
            f"  {spec.rpartition(',' if ',' in spec else ':')[0]:<36}"
            f"misses {each.misses / each.needy:6.1%}  cost {each.cost / everything:4.2f}  "
            f"without the task {each.without_task / each.steps:4.0%}  "
            f"over the budget {each.over_budget(budget) / each.steps:4.0%}"
        )
    ranked, baseline = tallies[_RANKED], tallies[_BASELINE]
    yield Result(
        f"{title}: misses of ranked / window", ranked.misses, baseline.misses, "steps", most_misses
    )
    yield Result(
        f"{title}: cost of ranked / window",
        ranked.cost / 1000,
        baseline.cost / 1000,
        "k",
        _MOST_COST,
    )
    yield Score(f"{title}: steps of ranked that do not fit", ranked.over_budget(budget), "", most=0)
    yield Score(f"{title}: steps of ranked without the task", ranked.without_task, "", most=0)
    yield _speed(title, runs, f"{_RANKED}{budget}")


def _tally(runs: list[Run], spec: str) -> Tally:
    tally = Tally()
    for run in runs:
        run.measure(spec, tally)
    return tally


def _speed(title: str, runs: list[Run], spec: str) -> Result:
    encode = encoding("o200k_base").encode_ordinary
    texts = [readable_data(message) for run in runs for message in run.messages]
    replaying, tokenising = [], []
    for _ in range(3):
        start = time.perf_counter()
        for run in runs:
            Memory(policy=spec).conversation("run").add(run.messages)
        middle = time.perf_counter()
        for text in texts:
            encode(text)
        replaying.append(middle - start)
        tokenising.append(time.perf_counter() - middle)
    name = f"{title}: replay under ranked / tokenising"
    return Result(name, min(replaying) * 1000, min(tokenising) * 1000, "ms", _MOST_TIME)
