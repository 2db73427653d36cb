"""The examples that Chat plays and Inspect offers as samples. Each is a TOML file here."""

import json
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from memory_core.engine import Memory, Snapshot, snapshot
from memory_core.json_data import Json
from memory_core.models.quoting_reader import quoting_reader

_ORDER = (
    "name",
    "mentioned",
    "beyond",
    "returning",
    "long_paste",
    "agent",
    "system_message",
    "chinese",
)

Move = str | list[Json]
"""Text that the user sends to the model; or scripted messages, added as they are."""


@dataclass(frozen=True)
class Example:
    """A short conversation that shows one policy forgetting a fact that others keep."""

    name: str
    title: str
    watch: str
    """A sentence that tells the user what to look for."""
    policies: tuple[str, ...]
    """One for each lane. The first forgets `fact`, and the others do not."""
    fact: str
    moves: tuple[Move, ...]
    owner: str | None
    earlier: tuple[str, ...]
    """What the owner said in an earlier conversation."""
    sample_lane: int
    """The lane that Inspect offers as a sample."""


@cache
def examples() -> dict[str, Example]:
    return {name: _load(name) for name in _ORDER}


def play_example(example: Example, counter: str, lane: int = 0) -> Snapshot:
    """Play one lane of the example, with the quoting reader as the model."""
    memory = Memory(policy=example.policies[lane], counter=counter)
    tell_earlier(example, memory, "earlier")
    chat = memory.conversation(example.name, owner=example.owner)
    for move in example.moves:
        if isinstance(move, str):
            chat.send(move, quoting_reader)
        else:
            chat.add(move)
    return snapshot(chat)


def tell_earlier(example: Example, memory: Memory, id: str) -> None:
    """Store the owner's earlier conversation, if the example has one."""
    if example.earlier:
        chat = memory.conversation(id, owner=example.owner)
        for text in example.earlier:
            chat.send(text, quoting_reader)
        chat.rename(f"{example.title}: last week")


def _load(name: str) -> Example:
    data = tomllib.loads((files(__package__) / f"{name}.toml").read_text(encoding="utf-8"))
    moves: list[Move] = []
    if "system" in data:
        moves.append([{"role": "system", "content": data["system"]}])
    for number, turn in enumerate(data["turn"], 1):
        moves.append(_scripted(turn, number) if "assistant" in turn else turn["user"])
    shown = (data["title"], data["watch"], tuple(data["policies"]), data["fact"])
    before = (data.get("owner"), tuple(data.get("earlier", ())))
    return Example(name, *shown, tuple(moves), *before, data.get("sample_lane", 0))


def _scripted(turn: Json, number: int) -> list[Json]:
    messages: list[Json] = [{"role": "user", "content": turn["user"]}]
    for index, call in enumerate(turn.get("call", ()), 1):
        id = f"call_{number}_{index}"
        function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
        calls = [{"id": id, "type": "function", "function": function}]
        messages.append({"role": "assistant", "content": None, "tool_calls": calls})
        messages.append({"role": "tool", "tool_call_id": id, "content": json.dumps(call["result"])})
    return [*messages, {"role": "assistant", "content": turn["assistant"]}]
