"""What a conversation's log holds beside its messages.

A record is stored as its fields in order, so a new field goes last and has a default.
"""

from typing import NamedTuple

from memory_core.edits import Edit
from memory_core.json_data import Json
from memory_core.messages import Message
from memory_core.spans import Spans


class Left(NamedTuple):
    """Messages left the window together: the first for `reason`, and the rest with it."""

    spans: Spans
    turn: int
    reason: str
    numbers: tuple[int, ...] = ()
    occasion: str = ""
    """Empty in the ordinary course; "refused" if they never entered; else what reworked the
    window: "policy", "pin", "unpin" or "damage"."""


class Returned(NamedTuple):
    """Messages that had left are in the window again."""

    spans: Spans
    turn: int


class Text(NamedTuple):
    """Text that is no message, stored once for the steps that refer to it."""

    ref: str
    text: str


class Attachment(NamedTuple):
    """Something sent beside the window's messages."""

    kind: str
    """Which of three: "tools"; "context"; "message", a user message sent but never added."""
    ref: str
    tokens: int
    seq: int | None = None
    """The message at whose start the text stands, if any."""


class StepTaken(NamedTuple):
    """The prompt of the model call that gave the assistant message `seq`."""

    seq: int
    spans: Spans
    tokens: int
    edits: tuple[Edit, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    overflow: tuple[int, int, str] | None = None
    """The arguments of `PromptTooLarge`, if the prompt could not fit."""
    report: Json | None = None
    """What is known of the real call. None for a simulated step."""


class Started(NamedTuple):
    counter: str


class PolicySet(NamedTuple):
    spec: str
    max_tokens: int | None
    max_messages: int | None


class Pinned(NamedTuple):
    seq: int
    pinned: bool


class Cleared(NamedTuple):
    seq: int
    """The first message after the clear."""


class Renamed(NamedTuple):
    title: str | None


Event = Left | Returned | Text | StepTaken | Started | PolicySet | Pinned | Cleared | Renamed
Record = Message | Event
