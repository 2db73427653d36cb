"""Time our turn and our start-up beside other libraries'. `make bench` installs them."""

import asyncio
import os
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import closing
from functools import cache, partial
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.harness import LIMIT, POLICY, Result, our_turn
from benchmarks.texts import messages
from memory_core import Memory
from memory_core.counting.vocabularies import encoding
from memory_core.json_data import Json

_HISTORY = 1000
_TURNS = 100
_ROUNDS = 15
_BLOCK = 10
_DURABLE = ("PRAGMA journal_mode=WAL", "PRAGMA synchronous=FULL")

_PEER = "import langchain_core.messages.utils"
_OURS = {
    "import memory_core": ["-c", "import memory_core"],
    "from memory_core import Memory": ["-c", "from memory_core import Memory"],
    "memory-lab --help": ["-c", "from memory_core.cli import main; main()", "--help"],
}

_Turn = Callable[[Json, Json], object]
"""Makes the prompt for a new user message, and then keeps that message and its reply."""
_AsyncTurn = Callable[[Json, Json], Awaitable[object]]


def in_memory() -> Iterator[Result]:
    talk = messages(_HISTORY + 2 * _TURNS, "English")
    history, new = talk[:_HISTORY], talk[_HISTORY:]
    rounds = []
    for _ in range(_ROUNDS):
        chat = Memory(policy=POLICY).conversation("c")
        chat.add(history)
        rivals: list[_Turn] = [partial(our_turn, chat)]
        rivals += _trimming(history, True), _trimming(history, False), _tokenising
        rounds.append(_median_turns(rivals, new))
    ours, keeping, forgetting, floor = map(statistics.median, zip(*rounds, strict=True))
    yield Result("A turn in memory / trim_messages over the history", ours, keeping, "µs", 0.2)
    yield Result("A turn in memory / trim_messages, keeping no history", ours, forgetting, "µs", 1)
    yield Result("A turn in memory / tokenising its two messages", ours, floor, "µs", None)


def on_sqlite() -> Iterator[Result]:
    os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
    talk = messages(_HISTORY + 10 * _TURNS, "English")
    with TemporaryDirectory() as folder:
        times = asyncio.run(_on_sqlite(Path(folder), talk[:_HISTORY], talk[_HISTORY:]))
    ours, agents, llama, floor = times
    yield Result("A turn on SQLite / the Agents SDK's SQLiteSession", ours, agents, "µs", 1)
    yield Result("A turn on SQLite / LlamaIndex's Memory", ours, llama, "µs", 0.1)
    yield Result("A turn on SQLite / tokenising and one bare commit", ours, floor, "µs", None)


def start_up() -> Iterator[Result]:
    """Time fresh processes, the interpreter's own start included."""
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


def _median_turns(rivals: Sequence[_Turn], talk: Sequence[Json]) -> list[float]:
    """Return each rival's median microseconds a turn.

    They take the talk a few turns at a time, so that a busy moment slows them all alike.
    """
    times: list[list[float]] = [[] for _ in rivals]
    turns = list(zip(talk[::2], talk[1::2], strict=True))
    for first in range(0, len(turns), _BLOCK):
        for rival, taken in zip(rivals, times, strict=True):
            for user, reply in turns[first : first + _BLOCK]:
                start = time.perf_counter()
                rival(user, reply)
                taken.append(time.perf_counter() - start)
    return [statistics.median(taken) * 1e6 for taken in times]


def _tokenising(user: Json, reply: Json) -> None:
    encode = encoding("o200k_base").encode_ordinary
    encode(user["content"])
    encode(reply["content"])


def _trimming(history: Sequence[Json], keeps_history: bool) -> _Turn:
    """Make LangChain's turn. It counts each text once, and need not convert to OpenAI's dicts."""
    from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, trim_messages
    from langchain_core.messages.utils import convert_to_messages

    encode, content = encoding("o200k_base").encode_ordinary, attrgetter("content")

    @cache
    def cost(text: str) -> int:
        return 4 + len(encode(text))

    def count(listed: list[BaseMessage]) -> int:
        return 3 + sum(map(cost, map(content, listed)))

    held = convert_to_messages(history)
    count(held)

    def turn(user: Json, reply: Json) -> object:
        nonlocal held
        held.append(HumanMessage(user["content"]))
        prompt = trim_messages(
            held, max_tokens=LIMIT, token_counter=count, strategy="last", start_on="human"
        )
        held = held if keeps_history else prompt.copy()
        held.append(AIMessage(reply["content"]))
        return prompt

    return turn


async def _on_sqlite(folder: Path, history: list[Json], new: list[Json]) -> list[float]:
    """Time all rivals in one running loop, so that async ones pay nothing to enter it."""
    with (
        Memory(f"sqlite:///{folder / 'ours.db'}", POLICY) as memory,
        closing(sqlite3.connect(folder / "bare.db")) as bare,
    ):
        chat = memory.conversation("c")
        chat.add(history)
        for statement in (*_DURABLE, "CREATE TABLE turns (text)"):
            bare.execute(statement)

        async def ours(user: Json, reply: Json) -> object:
            return our_turn(chat, user, reply)

        async def floor(user: Json, reply: Json) -> None:
            _tokenising(user, reply)
            with bare:
                bare.execute("INSERT INTO turns VALUES (?)", [user["content"] + reply["content"]])

        agents = await _agents_sdk(folder / "agents.db", history, len(chat.window()))
        llama, close_llama = await _llama_index(folder / "llama.db", history)
        rivals: list[_AsyncTurn] = [ours, agents, llama, floor]
        times: list[list[float]] = [[] for _ in rivals]
        for first in range(0, len(new), 20):
            for rival, taken in zip(rivals, times, strict=True):
                for at in range(first, first + 20, 2):
                    start = time.perf_counter()
                    await rival(new[at], new[at + 1])
                    taken.append(time.perf_counter() - start)
        await close_llama()
        assert len(chat.history()) == len(history) + len(new)
    return [statistics.median(taken) * 1e6 for taken in times]


async def _agents_sdk(path: Path, history: list[Any], last: int) -> _AsyncTurn:
    """Make the Agents SDK's turn. It reads as many items as our window holds, and chooses WAL."""
    from agents import SQLiteSession

    session = SQLiteSession("c", path)
    await session.add_items(history)
    with closing(sqlite3.connect(path)) as check:
        assert check.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        assert check.execute("PRAGMA synchronous").fetchone() == (2,), "FULL is not the default."

    async def turn(user: Any, reply: Any) -> object:
        prompt = [*await session.get_items(limit=last), user]
        await session.add_items([user, reply])
        return prompt

    return turn


async def _llama_index(
    path: Path, history: list[Json]
) -> tuple[_AsyncTurn, Callable[[], Awaitable[None]]]:
    """Make LlamaIndex's turn, with a cached tokeniser, one commit, and default flush batches."""
    from llama_index.core.llms import ChatMessage
    from llama_index.core.memory import Memory as LlamaMemory
    from sqlalchemy import event
    from sqlalchemy.ext.asyncio import create_async_engine

    engine = create_async_engine(f"sqlite+aiosqlite:///{path}")

    @event.listens_for(engine.sync_engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for statement in _DURABLE:
            connection.cursor().execute(statement)

    memory = LlamaMemory.from_defaults(
        session_id="c",
        token_limit=LIMIT,
        chat_history_token_ratio=1,
        token_flush_size=LIMIT // 10,
        tokenizer_fn=cache(encoding("o200k_base").encode_ordinary),
        async_engine=engine,
    )
    for first in range(0, len(history), 20):
        await memory.aput_messages([ChatMessage(**each) for each in history[first : first + 20]])

    async def turn(user: Json, reply: Json) -> object:
        asked = ChatMessage(**user)
        prompt = [*await memory.aget(), asked]
        await memory.aput_messages([asked, ChatMessage(**reply)])
        return prompt

    return turn, engine.dispose
