"""Real agent runs, and the measure by which eviction policies are judged on them.

A step's action is its tool arguments, or the command in its reply. It needs each name and each
whole line that the action repeats and that first stood in a user message or a tool result. The step
misses if any of those is not in its prompt. This shares no code with the policies, nor with the
needed facts of Compare.
"""

import json
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from memory_core import Memory
from memory_core.counting import DEFAULT_COUNTER, make_counter
from memory_core.json_data import Json
from memory_core.messages import calls_of, text_of
from memory_core.transcripts import read_file

_SHORTEST_LINE = 25
_CACHED_PRICE = 0.1

_COMMAND = re.compile(r"```(?:bash|sh)\n(.*?)```", re.DOTALL)
_PATH = re.compile(r"[\w.-]+(?:/[\w.-]+)+", re.ASCII)
_IDENTIFIER = re.compile(r"\b[A-Za-z_]\w+", re.ASCII)
_IS_NAME = re.compile(r"_|\d|[a-z][A-Z]")


@dataclass
class Tally:
    """What a policy did on some runs."""

    steps: int = 0
    needy: int = 0
    """The steps that need something."""
    misses: int = 0
    without_task: int = 0
    sizes: list[int] = field(default_factory=list)
    """Each prompt's tokens."""
    cost: float = 0
    """In input tokens, with a tenth for a prefix that the prompt before had too."""

    def over_budget(self, budget: int) -> int:
        return sum(size > budget for size in self.sizes)


class Run:
    """One conversation, and what each of its steps needs."""

    def __init__(self, name: str, messages: list[Json]) -> None:
        self.name, self.messages = name, messages

    @cached_property
    def needs(self) -> dict[int, set[str]]:
        """By the seq of the step's reply."""
        texts = list(map(_text, self.messages))
        needs: dict[int, set[str]] = {}
        first_role: dict[str, str] = {}
        for seq, message in enumerate(self.messages):
            if message["role"] == "assistant":
                action = _action(message)
                lines = {line.strip() for line in action.splitlines()}
                for each in _names(action) | {x for x in lines if len(x) >= _SHORTEST_LINE}:
                    if each not in first_role:
                        first = next((at for at in range(seq) if _has(texts[at], each)), seq)
                        first_role[each] = self.messages[first]["role"]
                    if first_role[each] in ("user", "tool"):
                        needs.setdefault(seq, set()).add(each)
        return needs

    def measure(self, spec: str, tally: Tally) -> None:
        chat = Memory(policy=spec).conversation("run")
        history = chat.add(self.messages)
        task = next(m for m in history if m.kind == "user" and not m.text.startswith("/"))
        before: list[Json] = []
        for step in chat.steps():
            sent = step.prompt.contents()
            tally.steps += 1
            tally.sizes.append(step.prompt.tokens)
            tally.without_task += task not in step.prompt.held()
            same = takewhile(lambda pair: pair[0] == pair[1], zip(before, sent, strict=False))
            shared = sum(_tokens(json.dumps(new)) for _, new in same)
            tally.cost += step.prompt.tokens - shared * (1 - _CACHED_PRICE)
            before = sent
            if needed := self.needs.get(step.seq):
                texts = [] if step.too_large else list(map(_text, sent))
                tally.needy += 1
                tally.misses += not all(any(_has(text, each) for text in texts) for each in needed)


def coding_runs(path: Path) -> list[Run]:
    """Read a ZIP of mini-SWE-agent's trajectories."""
    with zipfile.ZipFile(path) as archive:
        found = ((name, json.loads(archive.read(name))) for name in sorted(archive.namelist()))
        return [
            Run(name, [{"role": m["role"], "content": m["content"]} for m in run["messages"]])
            for name, run in found
        ]


def long_session(path: Path) -> list[Run]:
    """Read a session of the pi coding agent, without its reasoning and usage."""
    [session] = read_file(path)
    fields = ("role", "content", "tool_calls", "tool_call_id")
    bare = [{key: each[key] for key in fields if key in each} for each in session.messages]
    return [Run(path.stem, [each | {"content": text_of(each)} for each in bare])]


def tau_bench(path: Path) -> list[Run]:
    return [Run(str(run["task_id"]), run["traj"]) for run in json.loads(path.read_bytes())]


def _action(message: Json) -> str:
    return _arguments(message) or "\n".join(_COMMAND.findall(text_of(message)))


def _text(message: Json) -> str:
    return f"{text_of(message)}\n{_arguments(message)}"


def _arguments(message: Json) -> str:
    return "\n".join(text for _, raw in calls_of(message) for text in _values(json.loads(raw)))


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    else:
        yield str(value)


@lru_cache(maxsize=4096)
def _tokens(message: str) -> int:
    return make_counter(DEFAULT_COUNTER).message(json.loads(message))


def _has(text: str, needed: str) -> bool:
    """Look for a name as a whole, and for a line anywhere."""
    return needed in text and (needed in _names(text) or needed not in _names(needed))


@lru_cache(maxsize=4096)
def _names(text: str) -> set[str]:
    return {*_PATH.findall(text), *filter(_IS_NAME.search, _IDENTIFIER.findall(text))}
