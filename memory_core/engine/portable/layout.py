"""What the full format holds of a conversation beside its messages and their times."""

import re
from typing import Any, NamedTuple, get_args

from memory_core.edits import Edit
from memory_core.json_data import Json
from memory_core.messages import Message
from memory_core.records import Record
from memory_core.spans import Spans


class Added(NamedTuple):
    """A message's place in the log. A damaged message has none."""

    seq: int
    turn: int
    step: int
    tokens: int
    metadata: Json | None = None
    in_place: bool = False


class PortableHead(NamedTuple):
    """The head, as in `State`, `Window` and `SummaryState`."""

    spec: str
    counter: str
    users: int
    steps: int
    tokens: int
    window: Spans
    first_turn: int = 1
    cleared_at: int = 0
    pins: tuple[tuple[int, int], ...] = ()
    texts: tuple[str, ...] = ()
    tools: str | None = None
    edits: tuple[Edit, ...] = ()
    aside: Spans = ()
    notes: dict[str, float] | None = None
    summary: str = ""
    summary_at: int = 0
    summary_notes: str = ""
    waiting: Spans = ()


class Passage(NamedTuple):
    """A line of the owner's profile that quotes this conversation, or that was added by hand."""

    id: str
    rank: int
    """Its place in the profile."""
    place: tuple[int, int, int, int] | None
    """The seq, turn, start and length of what it quotes."""
    typed: tuple[str, ...] = ()
    notes: tuple[int, ...] = ()


class PortableLog(NamedTuple):
    id: str
    title: str | None
    owner: str | None
    updated_at: int
    records: tuple[Any, ...]
    """Objects, each with a "type" from `KINDS`."""
    head: PortableHead
    passages: tuple[Passage, ...] = ()
    expires_at: int | None = None


class LoneProfile(NamedTuple):
    """Stands in place of a `PortableLog` for an owner who has typed lines and no conversation."""

    title: str
    profile: str
    """The owner."""
    passages: tuple[Passage, ...]


KINDS: dict[str, Any] = {
    re.sub("(?<=.)(?=[A-Z])", "_", kind.__name__).lower(): kind
    for kind in (Added, *get_args(Record))
    if kind is not Message
}
