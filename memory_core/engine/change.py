"""One write in the making: a copy of the state, and the records that lead to it."""

from collections.abc import Iterable, Sequence

from memory_core.counting import Counter
from memory_core.engine.attachments import context_attachment, tools_attachment
from memory_core.engine.codec import Records
from memory_core.engine.observed import Observed, as_sent
from memory_core.engine.state import State
from memory_core.errors import InvalidInput, PromptTooLarge
from memory_core.json_data import Json
from memory_core.messages import Message
from memory_core.policies.base import limits_of
from memory_core.policies.held import Window
from memory_core.policies.spec import parse_spec
from memory_core.records import (
    Attachment,
    Cleared,
    Left,
    Pinned,
    PolicySet,
    Record,
    Renamed,
    Returned,
    Started,
    StepTaken,
    Text,
)
from memory_core.spans import each_seq, to_spans
from memory_core.stores import Entry

# A large commit is cut into entries of about this size, so that opening reads little.
_ENTRY_MESSAGES = 32
_ENTRY_TOKENS = 8000

_REMEMBERED_TEXTS = 8


class Change:
    __slots__ = ("_cuts", "counter", "now", "origin", "records", "state", "title")

    def __init__(
        self, state: State, counter: Counter, now: int, origin: int | None, title: str | None
    ) -> None:
        """`origin` is None for a conversation that is not stored yet."""
        self.state = state.copy()
        self.counter = counter
        self.now = now
        self.origin = origin
        self.title = title
        self.records: list[Record] = [*state.unsaved]
        self._cuts = [(0, state.size)]
        self._equip(self.state.window, self.records)
        if origin is None:
            self.records += (Started(state.counter), _policy_record(state.spec))

    def entries(self, position: int) -> list[Entry]:
        if len(self._cuts) == 1:
            return [Entry(position, self._cuts[0][1], Records(self.records))]
        stops = [start for start, _ in self._cuts[1:]] + [len(self.records)]
        return [
            Entry(position + number, seq, Records(self.records[start:stop]))
            for number, ((start, seq), stop) in enumerate(zip(self._cuts, stops, strict=True))
        ]

    def add(
        self,
        counted: Iterable[tuple[Json, int]],
        times: tuple[int, int],
        metadata: Json | None,
        tools: Text | None,
        observed: Observed | None,
    ) -> list[Message]:
        """Show each message to the policy, with a step before each assistant message.

        The first of `times` holds until the observed step, and the second from then on.
        """
        state, records, window = self.state, self.records, self.state.window
        policy = parse_spec(state.spec)
        attachments: tuple[Attachment, ...] = ()
        if tools:
            attachments = (tools_attachment(tools, self.counter),)
            self._keep(attachments[0], tools.text)
        window.now, added = times[0], []
        if observed or attachments:
            self._reserve(observed.prompt._plan.attachments if observed else attachments)
        cut_at_size, cut_at_tokens = state.size + _ENTRY_MESSAGES, state.tokens + _ENTRY_TOKENS
        for data, tokens in counted:
            if state.size >= cut_at_size or state.tokens >= cut_at_tokens:
                self._cuts.append((len(records), state.size))
                cut_at_size = state.size + _ENTRY_MESSAGES
                cut_at_tokens = state.tokens + _ENTRY_TOKENS
            if data["role"] == "assistant":
                overflow = policy.prepare(window)
                if observed:
                    records.append(self._observed_step(observed))
                    self._reserve(attachments)
                    window.now, observed = times[1], None
                else:
                    records.append(self._step(attachments, overflow))
            message = self._next_message(data, tokens, metadata)
            records.append(message)
            added.append(message)
            policy.add(window, message)
        return added

    def rehearse(
        self,
        draft: tuple[Json, int] | None,
        tools: Text | None,
        context: Text | None,
    ) -> tuple[StepTaken, Message | None]:
        """The next step, and the new user message. The change must then be thrown away."""
        window, policy = self.state.window, parse_spec(self.state.spec)
        window.now = self.now
        message = self._next_message(*draft, None) if draft else None
        attachments = [tools_attachment(tools, self.counter)] if tools else []
        if context:
            user = message or next((m for m in reversed(window.held) if m.kind == "user"), None)
            if user is None:
                raise InvalidInput("Context goes with a user message, and the window holds none.")
            attachments.append(context_attachment(context, user, self.counter))
        self._reserve(attachments)
        if message:
            policy.add(window, message)
        if overflow := policy.prepare(window):
            raise overflow
        # An emulation may have dropped the very message that carried the context.
        attachments = [a for a in attachments if a.seq is None or a.seq in each_seq(window.spans)]
        self._reserve(attachments)
        return self._step(tuple(attachments), None), message

    def set_policy(self, spec: str, history: Sequence[Message]) -> None:
        self.state.spec = spec
        self.records.append(_policy_record(spec))
        self.rework(history, "policy")

    def pin(self, message: Message, history: Sequence[Message]) -> None:
        self.state.pins += ((message.seq, 0 if message.kind == "system" else message.turn),)
        self.records.append(Pinned(message.seq, True))
        self.rework(history, "pin")

    def unpin(self, seqs: Sequence[int], history: Sequence[Message]) -> None:
        self.state.pins = tuple(pin for pin in self.state.pins if pin[0] not in seqs)
        self.records += (Pinned(seq, False) for seq in seqs)
        self.rework(history, "unpin")

    def clear(self) -> None:
        state = self.state
        if state.window.held:
            self.records.append(Left(state.window.spans, state.turn, "cleared"))
        self.records.append(Cleared(state.size))
        state.cleared_at, state.pins, state.window = state.size, (), Window(state.users + 1)

    def rename(self, title: str | None) -> None:
        self.title = title
        self.records.append(Renamed(title))

    def rework(self, history: Sequence[Message], occasion: str) -> None:
        """Work the window out anew, and record only how it differs from the one before."""
        state, policy = self.state, parse_spec(self.state.spec)
        pinned = state.pinned_turns if policy.honours_pins else frozenset()
        window = Window(state.window.first_turn, state.pinned_turns)
        happened: list[Record] = []
        self._equip(window, happened)
        for message in history:
            is_pinned = message.turn in pinned and message.kind != "system"
            if not message.damaged and (message.seq >= state.cleared_at or is_pinned):
                window.now, window.turn = message.micros, message.turn
                policy.add(window, message)

        before, after = set(each_seq(state.window.spans)), set(each_seq(window.spans))
        gone, departures = before - after, []
        for left in reversed(happened):
            if isinstance(left, Left) and (seqs := [s for s in each_seq(left.spans) if s in gone]):
                gone.difference_update(seqs)
                departures.append(
                    left._replace(spans=to_spans(seqs), turn=state.turn, occasion=occasion)
                )
        self.records += reversed(departures)
        # What the policy was never shown is either damaged, or was pinned from before a clear.
        damaged = {message.seq for message in history if message.damaged}
        for seq in sorted(gone):
            reason = "damaged" if seq in damaged else "cleared"
            self.records.append(Left(((seq, seq + 1),), state.turn, reason, (), occasion))
        if after - before:
            self.records.append(Returned(to_spans(sorted(after - before)), state.turn))
        self._equip(window, self.records)
        state.window = window

    def _equip(self, window: Window, records: list[Record]) -> None:
        window.count = self.counter.message
        window.priming = window.reserved = self.counter.priming
        window.turn = self.state.users or 1
        window.records = records

    def _reserve(self, attachments: Iterable[Attachment]) -> None:
        window = self.state.window
        window.reserved = window.priming
        for attachment in attachments:
            window.reserved += attachment.tokens

    def _next_message(self, data: Json, tokens: int, metadata: Json | None) -> Message:
        state, window = self.state, self.state.window
        role = data["role"]
        if role == "user":
            window.turn = state.users = state.users + 1
        elif role == "assistant":
            state.steps += 1
        message = Message(state.size, window.turn, state.steps, window.now, tokens, data, metadata)
        state.size += 1
        state.tokens += tokens
        return message

    def _step(
        self, attachments: tuple[Attachment, ...], overflow: PromptTooLarge | None
    ) -> StepTaken:
        window = self.state.window
        return StepTaken(
            self.state.size,
            window.spans,
            window.tokens + window.reserved,
            window.edits,
            attachments,
            (overflow.needed, overflow.limit, overflow.unit) if overflow else None,
        )

    def _observed_step(self, observed: Observed) -> StepTaken:
        step, texts = as_sent(observed, self.state.size, [*self.state.window.held, *self.records])
        for attachment in step.attachments:
            self._keep(attachment, texts[attachment.ref])
        return step

    def _keep(self, attachment: Attachment, text: str) -> None:
        state, ref = self.state, attachment.ref
        if ref not in state.texts and ref != state.tools:
            self.records.append(Text(ref, text))
            state.texts = (ref, *state.texts)[:_REMEMBERED_TEXTS]
        if attachment.kind == "tools":
            state.tools = ref


def _policy_record(spec: str) -> PolicySet:
    return PolicySet(spec, *limits_of(parse_spec(spec)))
