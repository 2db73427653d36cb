"""The data model of a scenario: its steps, and what they expect."""

from dataclasses import dataclass
from typing import NamedTuple

from memory_core.json_data import Json
from memory_core.transcripts import Transcript

FIRST_CONVERSATION = "main"
TEXT_KEYS = ("prompt_contains", "prompt_lacks", "reply_contains", "reply_lacks")


class Expectation(NamedTuple):
    key: str
    value: str | int | bool
    line: int

    def __str__(self) -> str:
        value = str(self.value).lower() if isinstance(self.value, bool) else self.value
        return f"{self.key}: {value}"


class Call(NamedTuple):
    name: str
    arguments: str
    result: str | None
    """None if the tool never answered."""


@dataclass(frozen=True)
class Say:
    """A turn. Without `user`, the assistant goes on or opens the conversation."""

    user: str | None
    rounds: tuple[tuple[Call, ...], ...] = ()
    """The calls of each assistant message before the reply."""
    assistant: str | None = None
    """None if the model replies."""
    padding: int = 0
    pinned: bool = False
    expect: tuple[Expectation, ...] = ()


@dataclass(frozen=True)
class Filler:
    turns: int


@dataclass(frozen=True)
class System:
    text: str


@dataclass(frozen=True)
class Pin:
    text: str


@dataclass(frozen=True)
class Clear:
    pass


@dataclass(frozen=True)
class Wait:
    seconds: int


@dataclass(frozen=True)
class Reopen:
    pass


@dataclass(frozen=True)
class Load:
    transcript: Transcript


Action = Say | Filler | System | Pin | Clear | Wait | Reopen | Load


class Move(NamedTuple):
    """A step of a scenario, with the conversation that it happens in."""

    action: Action
    conversation: str = FIRST_CONVERSATION
    owner: str | None = None


@dataclass(frozen=True)
class Scenario:
    """A scripted conversation, or several, with expectations about the prompts and replies."""

    name: str
    policies: tuple[str, ...]
    """The specs to run it under, as typed."""
    moves: tuple[Move, ...]
    system: str | None = None
    """The system message that opens each of its conversations."""
    about: str = ""
    file: str = ""
    line: int = 1
    tools: list[Json] | None = None
    """The tool definitions that are sent with every prompt."""

    @property
    def expectations(self) -> list[Expectation]:
        says = (move.action for move in self.moves if isinstance(move.action, Say))
        return [each for say in says for each in say.expect]
