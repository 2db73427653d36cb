"""What a conversation's log holds beside its messages.

A record is stored as its fields in order, so a new field goes last and has a default.
"""

from typing import NamedTuple

from memory_core.blocks import Line
from memory_core.edits import Edit
from memory_core.json_data import Json
from memory_core.messages import Message
from memory_core.spans import Spans


class Left(NamedTuple):
    """Messages left the window together: the first for `reason`, and the rest with it."""

    spans: Spans
    turn: int
    reason: str
    numbers: tuple[float, ...] = ()
    occasion: str = ""
    """Empty in the ordinary course; "refused" if they never entered; else what reworked the
    window: "policy", "pin", "unpin" or "damage"."""
    why: str = ""
    """The policy's own words on why it chose these messages."""


class Shortened(NamedTuple):
    """Why a held message was shortened. How it reads now is in the window's `Edit`."""

    seq: int
    turn: int
    tokens_before: int
    tokens: int
    reason: str
    numbers: tuple[float, ...] = ()
    occasion: str = ""
    why: str = ""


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
    """One of "tools", "context", "summary", "profile", "recalled" and "message", which is a user
    message that was sent but never added."""
    ref: str
    """Its `Text` or `Summarised`. A profile's text says where to read each line. Recalled messages
    are listed in the step, and this is their template, or empty."""
    tokens: int
    seq: int | None = None
    """The message that carries the text, if any; `UNSAVED` for the one never added."""


UNSAVED = -1


class Recalled(NamedTuple):
    """An evicted message that bore on a step's newest user message."""

    seq: int
    score: float
    """From 0 to 1, where 1 is that step's best match."""
    tokens: int
    """What its line costs."""


class Alteration(NamedTuple):
    """A message that another application sent, and the history does not hold in that form."""

    position: int
    """Its place in the prompt."""
    kind: str
    """One of "summary", "context" and "rewritten"."""
    ref: str
    """The `Text` of its JSON."""
    tokens: int
    seq: int | None
    """The message that it stands for, which is among the step's spans; None if it is extra."""


class PolicySet(NamedTuple):
    """The policy from here on, with its limits, which stay known if its plugin is missing."""

    spec: str
    max_tokens: int | None
    max_messages: int | None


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
    recalled: tuple[Recalled, ...] = ()
    """In conversation order."""
    missed: tuple[Recalled, ...] = ()
    """The best matches that did not fit, best first."""
    altered: tuple[Alteration, ...] = ()
    """In the prompt's order."""
    policy: PolicySet | None = None
    """That which made the prompt, if another was set before the reply was stored."""
    shared_spans: Spans = ()
    """In a stored step, the numbers of the `SharedSpans` rows that go before its last span."""
    shared_edits: Spans = ()
    """Likewise for `SharedEdits`."""
    summary_position: int | None = None
    """The summary's place in the prompt, if it is sent as a user message of its own."""


class SharedSpans(NamedTuple):
    """Spans that are stored once for the many steps that have them, numbered from `first`."""

    first: int
    rows: Spans


class SharedEdits(NamedTuple):
    """Edits that are stored once for the many steps that have them, numbered from `first`."""

    first: int
    rows: tuple[Edit, ...]


class Summarised(NamedTuple):
    """A version of the summary: what a model wrote, then what has been quoted since."""

    ref: str
    """The hash of its text, by which steps and the head refer to it."""
    turn: int
    """The turn at which it was made."""
    spans: Spans
    """The messages that this version adds to the one before, or all that it covers if `rebuilt`."""
    tokens: int
    """What its block costs, with the marks around it."""
    lines: tuple[Line, ...]
    """The passages that the extractive summariser quotes word for word."""
    written: str = ""
    """The text that a model wrote, which goes before `lines`. Empty if no model has."""
    report: Json | None = None
    """The calls and tokens that a model used to write this version. None if it is extractive."""
    rebuilt: bool = False
    """True if it was made anew from the history, and not from the version before."""


class FoldFailed(NamedTuple):
    """A model gave no summary of these messages, which go on waiting."""

    turn: int
    spans: Spans
    reason: str
    report: Json


class Embedded(NamedTuple):
    """A message's vector, for semantic recall."""

    seq: int
    model: str
    vector: str
    """In Base85."""


class Started(NamedTuple):
    """The first record of a log."""

    counter: str


class Pinned(NamedTuple):
    seq: int
    pinned: bool


class Cleared(NamedTuple):
    seq: int
    """The first message after the clear."""


class Renamed(NamedTuple):
    title: str | None


class Owned(NamedTuple):
    owner: str


Record = (
    Message
    | Left
    | Shortened
    | Returned
    | Text
    | StepTaken
    | SharedSpans
    | SharedEdits
    | Summarised
    | FoldFailed
    | Embedded
    | Started
    | PolicySet
    | Pinned
    | Cleared
    | Renamed
    | Owned
)
