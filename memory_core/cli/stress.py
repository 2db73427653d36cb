"""`memory-lab stress`: run the load test, and print its result."""

import json
from contextlib import closing
from typing import Annotated

import typer

from memory_core import load_test
from memory_core.cli.shared import (
    AnyStore,
    AsJson,
    PolicySpec,
    on_interrupt,
    option,
    print_table,
    progress_bar,
    warn,
    warn_if_experimental,
)
from memory_core.load_test import LEFTOVERS, PARTS, Load, LoadTestResult
from memory_core.stores import open_store


def stress(
    url: AnyStore,
    conversations: Annotated[
        int, option("--conversations", "N", "How many go on at once.")
    ] = Load.conversations,
    turns: Annotated[int, option("--turns", "N", "In each.")] = Load.turns,
    threads: Annotated[int, option("--threads", "N", "That share them.")] = Load.threads,
    seconds: Annotated[
        float, option("--seconds", "N", "After which it stops in any case.")
    ] = Load.seconds,
    policy: PolicySpec = Load.policy,
    as_json: AsJson = False,
) -> None:
    """Load-test a store with conversations of its own. Exits 1 if a turn fails or is lost."""
    load = Load(conversations, turns, threads, seconds, policy)
    warn_if_experimental(url)
    with (
        on_interrupt(f"Stopped; {LEFTOVERS}"),
        closing(open_store(url)) as store,
        progress_bar("Testing") as progress,
    ):
        found = load_test.stress(store, load, progress)
    (_print_json if as_json else _print)(found)
    for sentence, count in found.errors.most_common(3):
        warn(f"{count:,} failed: {sentence}")
    raise typer.Exit(0 if found.is_sound else 1)


def _print(found: LoadTestResult) -> None:
    print(f"{found.sentence}\n")
    rows = [
        (part.capitalize(), *(f"{found.milliseconds(part, x):,.2f}" for x in (0.5, 0.99)))
        for part in PARTS
    ]
    print_table([("A turn, in ms", "Median", "99th percentile"), *rows], "<>>")
    print(f"\n{load_test.CLOCKS}\n{found.verdict}")


def _print_json(found: LoadTestResult) -> None:
    line = {
        "turns": len(found.timings),
        "seconds": round(found.seconds, 3),
        "turns_a_second": round(found.turns_a_second, 1),
        "median_ms": {part: round(found.milliseconds(part, 0.5), 3) for part in PARTS},
        "p99_ms": {part: round(found.milliseconds(part, 0.99), 3) for part in PARTS},
        "lost": found.lost,
        "doubled": found.doubled,
        "failed": found.errors.total(),
    }
    print(json.dumps(line))
