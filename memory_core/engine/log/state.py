"""`State`: where a conversation stands now. It is stored as the body of the log's head."""

from dataclasses import dataclass, field
from typing import NamedTuple, SupportsBytes

from memory_core.edits import Edit
from memory_core.engine.log.codec import frame, unframe
from memory_core.engine.log.shared_rows import Sharing, StoredSharing
from memory_core.engine.log.typed_json import typed_reader
from memory_core.engine.log.validation import check_spans, most_messages, require
from memory_core.policies.spec import policy_if_known
from memory_core.policies.window import Window
from memory_core.records import Record, Summarised
from memory_core.spans import Spans, each_seq, to_spans

NO_SUMMARY = Summarised("", 0, (), 0, ())


class SummaryState(NamedTuple):
    """Where the rolling summary stands. The head stores all of this but the text of `latest`."""

    latest: Summarised = NO_SUMMARY
    at: int = 0
    """The length of the history when `latest` was recorded, which finds it in the log."""
    notes: str = ""
    """The extractive summariser's own."""
    waiting: Spans = ()
    """Evicted messages that a model is yet to summarise."""


_TAG = "head"
_NO_SUMMARY_YET = SummaryState()
_NO_SHARING = Sharing()

# As `State.__bytes__` writes them.
_Totals = tuple[int, int, int, int, int, int]
_Held = tuple[Spans, tuple[Edit, ...], Spans, dict[str, float], int]
_Fields = tuple[str, str, _Totals, Spans, tuple[str, ...], str | None, _Held]
_Summary = tuple[str, int, str, Spans]


@dataclass(slots=True)
class State:
    """All that the next turn needs of a conversation, so that it never reads the whole log.

    A committed state is never changed, and so threads share it freely. A write works on a copy.
    """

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
    summary: SummaryState = _NO_SUMMARY_YET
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

    def with_window(self, window: Window) -> "State":
        """Copy the state for a write, without `unsaved` and `aside`."""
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
            window,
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
        return frame(_TAG, fields if self.summary == _NO_SUMMARY_YET else (*fields, summary))


def decode_state(body: SupportsBytes) -> State | None:
    """Read a head's body, or return None if it is damaged. Its messages are yet to be loaded."""
    if isinstance(body, State):
        return body
    framed = unframe(bytes(body))
    if framed is None or framed[0] != _TAG:
        return None
    try:
        spec, counter, totals, pins, texts, tools, held = typed_reader(_Fields)(framed[1][:7])
        state = State(spec, counter, *totals)
        state.pins, state.texts, state.tools = pins, texts, tools
        spans, edits, state.aside, notes, first_turn = held
        state.window = window = Window(first_turn, state.pinned_turns)
        window.spans, window.edits, window.notes = spans, edits, notes
        for ref, *rest in map(typed_reader(_Summary), framed[1][7:8]):
            state.summary = SummaryState(NO_SUMMARY._replace(ref=ref), *rest)
        for stored in map(typed_reader(StoredSharing), framed[1][8:9]):
            state.sharing = Sharing.loaded(stored, window)
        check_state(state)
    except ValueError:
        return None
    return state


def check_state(state: State) -> None:
    """Raise ValueError unless its numbers fit together. Its window need not be loaded."""
    size, window = state.size, state.window
    require(state.entries > 0 and state.tokens >= 0 and size <= most_messages(state.entries))
    counts = (state.users, state.steps, state.cleared_at, state.summary.at, window.first_turn - 1)
    require(min(counts) >= 0 and max(counts) <= size)
    check_spans(window.spans + state.aside, size)
    check_spans(state.summary.waiting, size)
    require(all(0 <= seq < size for seq, _ in state.pins))
    held = set(each_seq(window.spans)) if window.edits else set()
    require(all(edit.seq in held and edit.tokens >= 0 for edit in window.edits))
    for numbering in state.sharing:
        require(numbering.total >= 0)
        check_spans(numbering.numbers, numbering.total)
    if state.summary.waiting and (policy := policy_if_known(state.spec)):
        require(policy.needs_model)
