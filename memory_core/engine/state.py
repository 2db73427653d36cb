"""Where a conversation stands: the body of its head."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import SupportsBytes

from memory_core.edits import Edit
from memory_core.engine.codec import frame, unframe
from memory_core.engine.rolling import NO_SUMMARY, Rolling
from memory_core.engine.shapes import reader
from memory_core.engine.shared_rows import Sharing, StoredSharing
from memory_core.engine.soundness import most_messages, need, within
from memory_core.errors import InvalidInput
from memory_core.policies.spec import parse_spec
from memory_core.policies.summary import Summarising
from memory_core.policies.window import Window
from memory_core.records import Record
from memory_core.spans import Spans, each_seq, to_spans

_TAG = "head"
_NO_ROLLING = Rolling()
_NO_SHARING = Sharing()

# As `State.__bytes__` writes them.
_Totals = tuple[int, int, int, int, int, int]
_Held = tuple[Spans, tuple[Edit, ...], Spans, dict[str, int], int]
_Fields = tuple[str, str, _Totals, Spans, tuple[str, ...], str | None, _Held]
_Summary = tuple[str, int, str, Spans]


@dataclass(slots=True)
class State:
    """Never changed once committed, so threads share it freely; a write works on a `copy`."""

    spec: str
    counter: str
    size: int = 0
    """The length of the history."""
    users: int = 0
    steps: int = 0
    tokens: int = 0
    """The sum over the history."""
    cleared_at: int = 0
    """The first seq since the last clear."""
    entries: int = 0
    """The length of the log, set at each commit."""
    pins: tuple[tuple[int, int], ...] = ()
    """The seq and the turn of each pin. A pinned system message has turn 0, and keeps no turn."""
    texts: tuple[str, ...] = ()
    """The texts most recently stored, which need not be stored again."""
    tools: str | None = None
    """The text of the latest tool definitions."""
    window: Window = field(default_factory=Window)
    summary: Rolling = _NO_ROLLING
    sharing: Sharing = _NO_SHARING
    unsaved: tuple[Record, ...] = ()
    """The evictions of a repair after damage. The next commit stores them."""
    aside: Spans = ()
    """Until the window's messages are loaded, those that it has set aside."""

    @property
    def turn(self) -> int:
        return self.users or 1

    @property
    def pinned_turns(self) -> frozenset[int]:
        return frozenset(turn for _, turn in self.pins)

    def copy(self) -> "State":
        return State(
            self.spec,
            self.counter,
            self.size,
            self.users,
            self.steps,
            self.tokens,
            self.cleared_at,
            self.entries,
            self.pins,
            self.texts,
            self.tools,
            self.window.copy(),
            self.summary,
            self.sharing,
        )

    def __bytes__(self) -> bytes:
        window = self.window
        totals = (self.size, self.users, self.steps, self.tokens, self.cleared_at, self.entries)
        aside = to_spans(message.seq for message in window.aside)
        held = (window.spans, window.edits, aside, window.notes, window.first_turn)
        fields = (self.spec, self.counter, totals, self.pins, self.texts, self.tools, held)
        summary = (self.summary.latest.ref, *self.summary[1:])
        if self.sharing != _NO_SHARING:
            return frame(_TAG, (*fields, summary, self.sharing.stored(window)))
        return frame(_TAG, fields if self.summary == _NO_ROLLING else (*fields, summary))


def decode_state(body: SupportsBytes) -> State | None:
    """The state, or None if it is damaged. From bytes, its window and summary are yet to load."""
    if isinstance(body, State):
        return body
    framed = unframe(bytes(body))
    if framed is None or framed[0] != _TAG:
        return None
    try:
        spec, counter, totals, pins, texts, tools, held = reader(_Fields)(framed[1][:7])
        state = State(spec, counter, *totals)
        state.pins, state.texts, state.tools = pins, texts, tools
        spans, edits, state.aside, notes, first_turn = held
        state.window = window = Window(first_turn, state.pinned_turns)
        window.spans, window.edits, window.notes = spans, edits, notes
        for ref, *rest in map(reader(_Summary), framed[1][7:8]):
            state.summary = Rolling(NO_SUMMARY._replace(ref=ref), *rest)
        for stored in map(reader(StoredSharing), framed[1][8:9]):
            state.sharing = Sharing.loaded(stored, window)
        check_state(state)
    except ValueError:
        return None
    return state


def check_state(state: State) -> None:
    """Raises ValueError unless its numbers fit together. Its window need not be loaded."""
    size, window = state.size, state.window
    need(state.entries > 0 and state.tokens >= 0 and size <= most_messages(state.entries))
    counts = (state.users, state.steps, state.cleared_at, state.summary.at, window.first_turn - 1)
    need(min(counts) >= 0 and max(counts) <= size)
    within(window.spans + state.aside, size)
    within(state.summary.waiting, size)
    need(all(0 <= seq < size for seq, _ in state.pins))
    held = set(each_seq(window.spans)) if window.edits else set()
    need(all(edit.seq in held and edit.tokens >= 0 for edit in window.edits))
    for numbering in state.sharing:
        need(numbering.total >= 0)
        within(numbering.numbers, numbering.total)
    if state.summary.waiting:
        with suppress(InvalidInput):  # A policy that is not installed here is no damage.
            need(isinstance(parse_spec(state.spec), Summarising))
