"""Measure a replay's time and a file's size against those of the text alone."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import POLICY, Result, our_turn
from benchmarks.texts import LANGUAGES, messages
from memory_core import Memory
from memory_core.counting.vocabularies import encoding
from memory_core.json_data import Json


def replay_speed() -> Iterator[Result]:
    """Time replaying 2,000 messages in memory against tokenising their text."""
    for language in LANGUAGES:
        yield from _replay_speed(language, messages(2000, language))


def file_size() -> Iterator[Result]:
    """Compare the closed SQLite file, with every step and eviction, to the text's bytes."""
    for language in LANGUAGES:
        talk = messages(2000, language)
        text = sum(len(message["content"].encode()) for message in talk)
        for each in ("turn", "message"):
            with tempfile.TemporaryDirectory() as folder:
                with Memory(f"sqlite:///{Path(folder) / 'bench.db'}", POLICY) as memory:
                    for user, reply in zip(talk[::2], talk[1::2], strict=True):
                        if each == "turn":
                            our_turn(memory.conversation("c"), user, reply)
                        else:
                            memory.conversation("c").add(user)
                            memory.conversation("c").add(reply)
                size = sum(file.stat().st_size for file in Path(folder).iterdir())
            name = f"File / text, {language}, a commit a {each}"
            yield Result(name, size / 1000, text / 1000, "kB", 2.5)


def _replay_speed(language: str, talk: list[Json]) -> Iterator[Result]:
    encode = encoding("o200k_base").encode_ordinary

    def tokenise() -> None:
        for message in talk:
            encode(message["content"])

    def in_one_add() -> None:
        Memory(policy=POLICY).conversation("c").add(talk)

    def singly() -> None:
        chat = Memory(policy=POLICY).conversation("c")
        for message in talk:
            chat.add(message)

    floor, batch, single = _median_times([tokenise, in_one_add, singly])
    yield Result(f"Replay / tokenising, {language}", batch, floor, "ms", 3)
    # Not how a replay runs, but what an application pays: a commit for every message.
    yield Result(f"Single adds / tokenising, {language}", single, floor, "ms", None)


def _median_times(rivals: list[Callable[[], None]], rounds: int = 21) -> list[float]:
    """Return median milliseconds. The rivals take turns, so a busy moment slows them all alike."""
    times: list[list[float]] = [[] for _ in rivals]
    for _ in range(rounds):
        for rival, taken in zip(rivals, times, strict=True):
            start = time.perf_counter()
            rival()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) * 1000 for taken in times]
