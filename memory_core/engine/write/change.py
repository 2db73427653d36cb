"""`Change`: one write in the making."""

from collections.abc import Callable, Sequence

from memory_core.counting import Counter
from memory_core.engine.log.codec import Records
from memory_core.engine.log.state import State, SummaryState
from memory_core.engine.sections.base import SectionSource
from memory_core.engine.sections.summary import SummaryRebuild
from memory_core.errors import InvalidInput, PromptTooLarge
from memory_core.json_data import Json
from memory_core.messages import Message
from memory_core.policies.base import Policy, limits_of
from memory_core.policies.spec import parse_spec
from memory_core.policies.thinking import carry_signed_prompt
from memory_core.policies.window import Future, Window, storable_number
from memory_core.records import (
    Attachment,
    Cleared,
    Left,
    Owned,
    Pinned,
    PolicySet,
    Record,
    Renamed,
    Returned,
    Shortened,
    Started,
    Text,
)
from memory_core.spans import covers, each_seq, to_spans
from memory_core.stores import Entry, Head

# A large commit is cut into entries of about this size, so that opening reads little.
ENTRY_MESSAGES = 32
ENTRY_TOKENS = 8000

_REMEMBERED_TEXTS = 8


class Change:
    """A private copy of a conversation's state, and the new records that lead to it.

    Nothing is stored until the journal commits it, so a change can be thrown away at any point.
    That is how `prompt()` tries a message out, and how a write that lost a race starts again.
    """

    __slots__ = (
        *("added", "base", "counter", "now", "origin", "owner", "records", "state", "title"),
        *("_cut_at_tokens", "_cuts", "sources", "_sources_of"),
    )

    def __init__(
        self,
        state: State,
        base: Head | None,
        counter: Counter,
        now: int,
        sources_of: Callable[[Policy], Sequence[SectionSource]],
    ) -> None:
        self.base = base
        """The head that it builds on, or None for a conversation that is not stored yet."""
        self.counter = counter
        self.now = now
        self.origin = base.origin if base else None
        self.title = base.title if base else None
        self.owner = base.owner if base else None
        self.records: list[Record] = [*state.unsaved]
        self.added: list[Message] = []
        """The messages among the records."""
        window = state.window.working_copy(
            counter.message, counter.priming, state.turn, self.records
        )
        self.state = state.with_window(window)
        self._sources_of = sources_of
        self.sources: Sequence[SectionSource] = ()
        """Those of the policy's sections, once `start_policy` has been called."""
        self._cuts = [(0, state.size)]
        self._cut_at_tokens = state.tokens + ENTRY_TOKENS
        if base is None:
            self.records += (Started(state.counter), policy_record(state.spec))

    def start_policy(self) -> Policy:
        """Return the policy in force, with its sections ready.

        Only the changes that need it ask, so a conversation whose plugin is missing can still be
        renamed or cleared.
        """
        policy = parse_spec(self.state.spec)
        if policy.sections:
            self.sources = self._sources_of(policy)
            for source in self.sources:
                source.on_begin(self)
        return policy

    def new_message(
        self, data: Json, tokens: int, metadata: Json | None = None, in_place: bool = False
    ) -> Message:
        """Give a message its place at the end of the history, and record it."""
        state, window = self.state, self.state.window
        role = data["role"]
        if role == "user":
            window.turn = state.users = state.users + 1
        elif role == "assistant":
            state.steps += 1
        numbers = (state.size, window.turn, state.steps, window.now, tokens)
        message = Message(*numbers, data, metadata, None, in_place)
        state.size += 1
        state.tokens += tokens
        self.records.append(message)
        self.added.append(message)
        return message

    def prepare(self, policy: Policy) -> PromptTooLarge | None:
        """Make the window ready to be sent, and return the error if it cannot be."""
        overflow = policy.prepare(self.state.window)
        while self.state.window.just_evicted:  # A summary may grow by that, and need more room.
            self.pass_on_evicted()
            overflow = policy.prepare(self.state.window)
        return overflow

    def pass_on_evicted(self) -> None:
        """Tell the sections what the policy has just evicted."""
        window = self.state.window
        messages, window.just_evicted = window.just_evicted, []
        for source in self.sources if messages else ():
            source.on_evicted(self, messages)

    def store_text(self, attachment: Attachment, text: str) -> None:
        """Record an attachment's text, unless the log is known to have it."""
        state, ref = self.state, attachment.ref
        if ref not in state.texts and ref != state.tools:
            self.records.append(Text(ref, text))
            state.texts = (ref, *state.texts)[:_REMEMBERED_TEXTS]
        if attachment.kind == "tools":
            state.tools = ref

    def set_policy(self, spec: str, history: Sequence[Message]) -> None:
        """Work out the window and the summary anew, under another policy."""
        self.state.spec = spec
        self.records.append(policy_record(spec))
        policy = self.start_policy()
        refuse_without_future(policy)
        summary = SummaryRebuild(self, policy)
        self._replay(policy, history, "policy", summary.take_evicted)
        summary.finish()

    def pin(self, message: Message, history: Sequence[Message]) -> None:
        self.state.pins += ((message.seq, 0 if message.kind == "system" else message.turn),)
        self.records.append(Pinned(message.seq, True))
        self.rework(history, "pin")

    def unpin(self, seqs: Sequence[int], history: Sequence[Message]) -> None:
        self.state.pins = tuple(pin for pin in self.state.pins if pin[0] not in seqs)
        self.records += (Pinned(seq, False) for seq in seqs)
        self.rework(history, "unpin")

    def rework(self, history: Sequence[Message], occasion: str) -> None:
        """Work the window out anew under the same policy. The sections take in what now leaves."""
        before = self.state.window.spans
        self._replay(self.start_policy(), history, occasion, lambda _: None)
        window = self.state.window
        window.just_evicted = [each for each in window.just_evicted if covers(before, each.seq)]
        self.pass_on_evicted()

    def clear(self) -> None:
        state = self.state
        if state.window.held:
            self.records.append(Left(state.window.spans, state.turn, "cleared"))
        self.records.append(Cleared(state.size))
        state.cleared_at, state.pins, state.summary = state.size, (), SummaryState()
        state.window = self._working_copy(Window(state.users + 1), state.turn, self.records)

    def set_owner(self, owner: str) -> None:
        self.owner = owner
        self.records.append(Owned(owner))

    def rename(self, title: str | None) -> None:
        self.title = title
        self.records.append(Renamed(title))

    def cut_entry_if_large(self) -> None:
        state = self.state
        if state.size >= self._cuts[-1][1] + ENTRY_MESSAGES or state.tokens >= self._cut_at_tokens:
            self._cuts.append((len(self.records), state.size))
            self._cut_at_tokens = state.tokens + ENTRY_TOKENS

    def entries(self) -> list[Entry]:
        """Return the records as the store takes them, to follow those of `base`."""
        if self.state.window.notes:
            _check_notes(self.state.window)
        position = self.base.length if self.base else 0
        if len(self._cuts) == 1:
            return [Entry(position, self._cuts[0][1], Records(self.records))]
        stops = [start for start, _ in self._cuts[1:]] + [len(self.records)]
        return [
            Entry(position + number, seq, Records(self.records[start:stop]))
            for number, ((start, seq), stop) in enumerate(zip(self._cuts, stops, strict=True))
        ]

    def _replay(
        self,
        policy: Policy,
        history: Sequence[Message],
        occasion: str,
        after_evicting: Callable[[Window], None],
    ) -> None:
        """Show the history to the policy again, and record only how the new window differs."""
        state, old = self.state, self.state.window
        pinned = state.pinned_turns if policy.honours_pins else frozenset()
        replayed: list[Record] = []
        new = self._working_copy(Window(old.first_turn, state.pinned_turns), state.turn, replayed)
        new.section_tokens = old.section_tokens
        for message in history:
            is_pinned = message.turn in pinned and message.kind != "system"
            if not message.damaged and (message.seq >= state.cleared_at or is_pinned):
                new.now, new.turn = message.micros, message.turn
                policy.add(new, message)
                if new.just_evicted:
                    after_evicting(new)
        self.records += _differences(old, new, replayed, history, state.turn, occasion)
        carry_signed_prompt(old, new)
        new.turn, new.records = state.turn, self.records
        state.window = new

    def _working_copy(self, window: Window, turn: int, records: list[Record]) -> Window:
        return window.working_copy(self.counter.message, self.counter.priming, turn, records)


def refuse_without_future(policy: Policy, future: Future | None = None) -> None:
    """Refuse a policy that reads ahead, for a conversation that goes on."""
    if policy.needs_future and future is None:
        raise InvalidInput(
            f"The policy {policy.name} reads ahead, so it runs only on a finished transcript: "
            "replay or simulate one with it. For a conversation that goes on, use ranked."
        )


def policy_record(spec: str) -> PolicySet:
    return PolicySet(spec, *limits_of(parse_spec(spec)))


def _check_notes(window: Window) -> None:
    """Refuse a plugin's note that would make the head unreadable."""
    for key, value in window.notes.items():
        if not isinstance(key, str):
            raise InvalidInput(f"The keys of a window's notes must be text, and {key!r} is not.")
        if type(value) is not int or abs(value) >= 2**62:
            window.notes[key] = storable_number(value, f"A window's notes, such as {key!r},")


def _differences(
    old: Window,
    new: Window,
    replayed: Sequence[Record],
    history: Sequence[Message],
    turn: int,
    occasion: str,
) -> list[Record]:
    """Return the records that lead from one window to the other, with the reasons of the replay."""
    before, after = set(each_seq(old.spans)), set(each_seq(new.spans))
    gone = before - after
    shortened = {edit.seq for edit in set(new.edits) - set(old.edits)}
    records: list[Record] = []
    for record in reversed(replayed):
        if isinstance(record, Left) and (seqs := [s for s in each_seq(record.spans) if s in gone]):
            gone.difference_update(seqs)
            records.append(record._replace(spans=to_spans(seqs), turn=turn, occasion=occasion))
        elif isinstance(record, Shortened) and record.seq in shortened:
            shortened.remove(record.seq)
            records.append(record._replace(turn=turn, occasion=occasion))
    records.reverse()
    # What the policy was never shown is either damaged, or was pinned from before a clear.
    damaged = {message.seq for message in history if message.damaged}
    for seq in sorted(gone):
        reason = "damaged" if seq in damaged else "cleared"
        records.append(Left(((seq, seq + 1),), turn, reason, (), occasion))
    if after - before:
        records.append(Returned(to_spans(sorted(after - before)), turn))
    return records
