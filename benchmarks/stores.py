"""Turn times and a load test on SQLite, and on each real server that STORES names."""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing

from benchmarks.harness import POLICY, Result, Score, our_turn
from benchmarks.texts import messages
from memory_core import Memory
from memory_core.load_test import PARTS, Load, stress
from memory_core.stores import open_store
from tests.servers.harness import SERVERS, ServerError, chosen

_ROUNDS = 50
_STATES = ("first after opening", "already open")


def every_store() -> Iterator[Result | Score]:
    try:
        names = chosen(os.environ.get("STORES", ""))
        with tempfile.TemporaryDirectory() as folder:
            yield from _measured("sqlite", f"sqlite:///{folder}/bench.db")
        for name in names:
            with SERVERS[name]() as server:
                yield from _measured(name, server.url())
    except ServerError as error:
        sys.exit(str(error))
    if not names:
        print("No server was measured: set STORES=all to install and start each in turn.")


def _measured(name: str, url: str) -> Iterator[Result | Score]:
    yield from _turn_at_length(name, url)
    yield from _under_load(name, url)


def _turn_at_length(name: str, url: str) -> Iterator[Result]:
    talk = messages(10_000, "English")
    turns = list(zip(talk[::2], talk[1::2], strict=True))
    # Each short conversation is timed for only four turns, so that it stays short.
    shorts = [f"short {number}" for number in range(_ROUNDS)]
    with Memory(url, POLICY) as memory:
        for id in ("long", *shorts):
            for turn in turns if id == "long" else turns[:48]:
                our_turn(memory.conversation(id), *turn)
    for ttl in (None, "30d"):
        # So that what is timed renews an expiry, and does not set the first one.
        with Memory(url, POLICY, ttl=ttl) as memory:
            for id in ("long", *shorts):
                our_turn(memory.conversation(id), *turns[0])
        times: dict[tuple[str, bool], list[float]] = {}
        for number, short in enumerate(shorts):
            for id in ("long", short) if number % 2 else (short, "long"):
                with Memory(url, POLICY, ttl=ttl) as memory:
                    memory.conversation("warm-up").delete()
                    our_turn(memory.conversation("warm-up"), *turns[0])
                    for state in _STATES:
                        start = time.perf_counter()
                        our_turn(memory.conversation(id), *turns[number])
                        taken = time.perf_counter() - start
                        times.setdefault((state, id == "long"), []).append(taken * 1000)
        for state in reversed(_STATES):
            at_long, at_short = (statistics.median(times[state, x]) for x in (True, False))
            label = f"{name} turn at 10,000 / at 100, {state}{f', ttl {ttl}' if ttl else ''}"
            yield Result(label, at_long, at_short, "ms", 1.5)


def _under_load(name: str, url: str) -> Iterator[Score]:
    with closing(open_store(url)) as store:
        found = stress(store, Load(conversations=100))
    label = f"{name}, 100 conversations"
    yield Score(label, found.turns_a_second, "turns a second")
    for part in PARTS:
        for what, share in (("median", 0.5), ("99th percentile", 0.99)):
            yield Score(f"{label}, {part}, {what}", found.milliseconds(part, share), "ms")
    counts = {"lost": found.lost, "doubled": found.doubled, "failed": found.errors.total()}
    for what, count in counts.items():
        yield Score(f"{label}, {what}", count, "turns", most=0)
