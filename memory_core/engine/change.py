"""One write in the making: a copy of the state, and the records that lead to it."""

from collections.abc import Iterable, Mapping, Sequence

from memory_core.counting import Counter
from memory_core.edits import Edit
from memory_core.engine.attachments import MessageInputs, context_attachment, tools_attachment
from memory_core.engine.carrier import NO_SOURCES, Sources
from memory_core.engine.codec import Records
from memory_core.engine.extras import NO_EXTRAS, Extras, Filler, Outside
from memory_core.engine.observed import Observed, as_sent
from memory_core.engine.rework import differences
from memory_core.engine.rolling import Rebuild, Rolling, cap_of, with_folded, with_written
from memory_core.engine.shared_rows import MOST_UNSHARED
from memory_core.engine.state import State
from memory_core.errors import InvalidInput, PromptTooLarge
from memory_core.json_data import Json
from memory_core.messages import Message
from memory_core.policies.base import Policy, limits_of
from memory_core.policies.extended import ExtendedWindow
from memory_core.policies.recall import is_semantic
from memory_core.policies.spec import parse_spec
from memory_core.policies.summary import Summarising
from memory_core.policies.thinking import (
    carry_signed_prompt,
    drop_stale_signatures,
    note_signature,
)
from memory_core.policies.window import Window
from memory_core.records import (
    Attachment,
    Cleared,
    Left,
    Owned,
    Pinned,
    PolicySet,
    Record,
    Renamed,
    Started,
    StepTaken,
    Text,
)
from memory_core.spans import Spans, covers
from memory_core.stores import Entry, Head

# A large commit is cut into entries of about this size, so that opening reads little.
_ENTRY_MESSAGES = 32
_ENTRY_TOKENS = 8000

_REMEMBERED_TEXTS = 8
# The window gives way to these. The other attachments give way to the window.
_RESERVED = ("tools", "context")


class Change:
    __slots__ = (
        "_cut_at_tokens",
        "_cuts",
        "counter",
        "now",
        "origin",
        "outside",
        "owner",
        "records",
        "state",
        "title",
    )

    def __init__(self, state: State, counter: Counter, now: int, head: Head | None) -> None:
        """`head` is None for a conversation that is not stored yet."""
        self.state = state.copy()
        self.counter = counter
        self.now = now
        self.origin = head.origin if head else None
        self.title = head.title if head else None
        self.owner = head.owner if head else None
        self.outside: Outside | None = None
        """Only an extended window needs it."""
        self.records: list[Record] = [*state.unsaved]
        self._cuts = [(0, state.size)]
        self._cut_at_tokens = state.tokens + _ENTRY_TOKENS
        self._equip(self.state.window, self.records)
        if head is None:
            self.records += (Started(state.counter), _policy_record(state.spec))

    def entries(self, position: int) -> list[Entry]:
        if len(self._cuts) == 1:
            return [Entry(position, self._cuts[0][1], Records(self.records))]
        stops = [start for start, _ in self._cuts[1:]] + [len(self.records)]
        return [
            Entry(position + number, seq, Records(self.records[start:stop]))
            for number, ((start, seq), stop) in enumerate(zip(self._cuts, stops, strict=True))
        ]

    def cut_entry_if_large(self) -> None:
        state = self.state
        if state.size >= self._cuts[-1][1] + _ENTRY_MESSAGES or state.tokens >= self._cut_at_tokens:
            self._cuts.append((len(self.records), state.size))
            self._cut_at_tokens = state.tokens + _ENTRY_TOKENS

    def add(
        self,
        counted: Iterable[tuple[Json, int]],
        times: tuple[int, int],
        metadata: Json | None,
        tools: Text | None,
        observed: Observed | None,
        cues: Sequence[MessageInputs] = (),
    ) -> list[Message]:
        """Show each message to the policy, with a step before each assistant message.

        The first of `times` holds until the observed step, and the second from then on.
        `cues`, one for each message, take the place of `times` and `tools`.
        """
        records, window = self.records, self.state.window
        policy = self._policy()
        embeds = self.outside if self.outside and is_semantic(policy) else None
        attachments = self._carrying(tools) if tools else ()
        added: list[Message] = []
        context, in_place = None, False
        window.now = times[0]
        if observed and observed.prompt._plan.attachments:
            self._reserve(a for a in observed.prompt._plan.attachments if a.kind in _RESERVED)
        elif attachments and not observed:
            self._reserve(attachments)
        for data, tokens in counted:
            self.cut_entry_if_large()
            if cues:
                window.now, new_tools, context, in_place = cues[len(added)]
                if new_tools != tools:
                    tools, attachments = new_tools, self._carrying(new_tools) if new_tools else ()
                    self._reserve(attachments)
            step = None
            if data["role"] == "assistant" and observed:
                self._prepare(policy)
                step = self._observed_step(observed)
                self._reserve(attachments)
                window.now, observed = times[1], None
            elif data["role"] == "assistant":
                step = self._simulated_step(policy, attachments, context, added)
            message = self.next_message(data, tokens, metadata, in_place)
            if step:
                is_shared = self._share(step.spans, step.edits)
                records.append(self.state.sharing.shortened(step) if is_shared else step)
                if policy.checks_signatures and not message.is_bare:
                    note_signature(window, message, step)
            records.append(message)
            added.append(message)
            if embeds:
                records += embeds.vectors([message])
            policy.add(window, message)
            if window.departed:
                self.summarise(window.departed)
        self._share(window.spans, window.edits)  # So that the head can give their numbers.
        return added

    def rehearse(
        self,
        draft: tuple[Json, int] | None,
        tools: Text | None,
        context: Text | None,
    ) -> tuple[StepTaken, Sources, Message | None]:
        """The next step, its texts and the new user message. Throw the change away afterwards."""
        window, policy = self.state.window, self._policy()
        window.now = self.now
        message = self.next_message(*draft, None) if draft else None
        attachments = [tools_attachment(tools, self.counter)] if tools else []
        if context:
            user = message or _newest_user(window)
            if user is None:
                raise InvalidInput("Context goes with a user message, and the window holds none.")
            attachments.append(context_attachment(context, user, self.counter))
        self._reserve(attachments)
        if message:
            policy.add(window, message)
            if window.departed:
                self.summarise(window.departed)
        if overflow := self._prepare(policy):
            raise overflow
        step = self._step(self._still_carried(attachments) if attachments else (), None)
        if not (attachments or self.outside):
            return drop_stale_signatures(window, step), NO_SOURCES, message
        new = [message] if message else []
        step, extras = self._extended(step, policy, new, context.text if context else "")
        texts = {**extras.texts, **dict(filter(None, (tools, context)))}
        sources = Sources(texts, lambda _: extras.block, lambda _: extras.profile)
        return drop_stale_signatures(window, step), sources, message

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
        state.summary = Rolling()

    def set_owner(self, owner: str) -> None:
        self.owner = owner
        self.records.append(Owned(owner))

    def rename(self, title: str | None) -> None:
        self.title = title
        self.records.append(Renamed(title))

    def rework(self, history: Sequence[Message], occasion: str) -> None:
        """Work the window out anew, and record only how it differs from the one before.

        A new policy makes the summary again too. Otherwise that takes in what has now left.
        """
        state, policy = self.state, self._policy()
        pinned = state.pinned_turns if policy.honours_pins else frozenset()
        old, window = state.window, Window(state.window.first_turn, state.pinned_turns)
        rebuild = None
        if occasion == "policy":
            rebuild = Rebuild(state.summary, old, policy, self.counter)
        happened: list[Record] = []
        self._equip(window, happened)
        window.profile_tokens = old.profile_tokens
        window.summary_tokens = (rebuild.rolling if rebuild else state.summary).latest.tokens
        for message in history:
            is_pinned = message.turn in pinned and message.kind != "system"
            if not message.damaged and (message.seq >= state.cleared_at or is_pinned):
                window.now, window.turn = message.micros, message.turn
                policy.add(window, message)
                if rebuild and window.departed:
                    rebuild.fold(window)
        self.records += differences(
            old.spans, window.spans, happened, history, state.turn, occasion
        )
        departed = [message for message in window.departed if covers(old.spans, message.seq)]
        state.window = window
        carry_signed_prompt(old, window)
        self._equip(window, self.records)
        if rebuild:
            self._set_summary(rebuild.result())
        self.summarise(departed)

    def summarise(self, messages: Sequence[Message]) -> None:
        """Fold evicted messages into the summary, if the policy has one."""
        policy, window = parse_spec(self.state.spec), self.state.window
        window.departed = []
        if messages and isinstance(policy, Summarising):
            self._set_summary(
                with_folded(self.state.summary, messages, policy, window, self.counter)
            )

    def set_written(self, written: str, spans: Spans, report: Json) -> None:
        """Take a model's summary of the one before and of these messages."""
        state, cap = self.state, self.summary_cap()
        self._set_summary(with_written(state.summary, written, spans, report, self.counter, cap))

    def summary_cap(self) -> int:
        return cap_of(parse_spec(self.state.spec), self.state.window)

    def _set_summary(self, rolling: Rolling) -> None:
        state = self.state
        if rolling.latest is not state.summary.latest:
            rolling = rolling._replace(
                latest=rolling.latest._replace(turn=state.turn), at=state.size
            )
            self.records.append(rolling.latest)
        state.summary, state.window.summary_tokens = rolling, rolling.latest.tokens

    def _policy(self) -> Policy:
        """The policy in force, with the window told what it must leave room for."""
        policy = parse_spec(self.state.spec)
        if self.outside and isinstance(policy, ExtendedWindow) and policy.profile:
            self.state.window.profile_tokens = self.outside.profile(None)[1]
        return policy

    def _prepare(self, policy: Policy) -> PromptTooLarge | None:
        window = self.state.window
        overflow = policy.prepare(window)
        while window.departed:  # The summary may grow by what has left, and need more room.
            self.summarise(window.departed)
            overflow = policy.prepare(window)
        return overflow

    def _equip(self, window: Window, records: list[Record]) -> None:
        window.count = self.counter.message
        window.priming = window.reserved = self.counter.priming
        window.turn = self.state.users or 1
        window.records = records
        window.departed = []
        window.summary_tokens = self.state.summary.latest.tokens
        window.profile_tokens = 0

    def _reserve(self, attachments: Iterable[Attachment]) -> None:
        window = self.state.window
        window.reserved = window.priming
        for attachment in attachments:
            window.reserved += attachment.tokens

    def next_message(
        self, data: Json, tokens: int, metadata: Json | None, in_place: bool = False
    ) -> Message:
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
        return message

    def _carrying(self, tools: Text) -> tuple[Attachment, ...]:
        attachment = tools_attachment(tools, self.counter)
        self.keep(attachment, tools.text)
        return (attachment,)

    def _still_carried(self, attachments: Iterable[Attachment]) -> tuple[Attachment, ...]:
        """An emulation may have dropped the very message that carried the context."""
        spans = self.state.window.spans
        carried = tuple(a for a in attachments if a.seq is None or covers(spans, a.seq))
        self._reserve(carried)
        return carried

    def _simulated_step(
        self,
        policy: Policy,
        tools: tuple[Attachment, ...],
        context: Text | None,
        new: Sequence[Message],
    ) -> StepTaken:
        attachments = tools
        if context and (user := _newest_user(self.state.window)):
            attachments = (*tools, context_attachment(context, user, self.counter))
            self.keep(attachments[-1], context.text)
            self._reserve(attachments)
        overflow = self._prepare(policy)
        step = self._step(self._still_carried(attachments) if context else tools, overflow)
        if self.outside and not overflow:
            step, extras = self._extended(step, policy, new, context.text if context else "")
            self._keep_all(extras.attachments, extras.texts)
        if context:
            self._reserve(tools)
        return step if overflow else drop_stale_signatures(self.state.window, step)

    def _share(self, spans: Spans, edits: tuple[Edit, ...]) -> bool:
        """Store once the rows of a long window. False if the window is too short for that."""
        if len(spans) <= MOST_UNSHARED and len(edits) <= MOST_UNSHARED:
            return False
        self.state.sharing = self.state.sharing.including(spans, edits, self.records)
        return True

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

    def _extended(
        self, step: StepTaken, policy: Policy, new: Sequence[Message], context: str = ""
    ) -> tuple[StepTaken, Extras]:
        """With the summary, the profile and recalled messages, as far as the policy has them."""
        window = self.state.window
        if not (self.outside and isinstance(policy, ExtendedWindow) and window.newest()):
            return step, NO_EXTRAS
        cost = sum(a.tokens for a in step.attachments if a.kind == "context")
        filler = Filler(policy, window, self.counter, (context, cost))
        extras = filler.fill(self.state.summary.latest, self.outside, new)
        return step._replace(
            tokens=step.tokens + sum(attachment.tokens for attachment in extras.attachments),
            attachments=(*step.attachments, *extras.attachments),
            recalled=extras.recalled,
            missed=extras.missed,
        ), extras

    def _observed_step(self, observed: Observed) -> StepTaken:
        window = self.state.window
        step, texts = as_sent(observed, self.state.size, [*window.held, *self.records])
        if window.notes:  # The prompt was made from a copy; this window loses the same thinking.
            drop_stale_signatures(window, step._replace(spans=window.spans, edits=window.edits))
        if step.attachments:
            self._keep_all(step.attachments, texts)
        basis = observed.prompt._basis
        if basis and basis.spec != self.state.spec:
            return step._replace(policy=_policy_record(basis.spec))
        return step

    def _keep_all(self, attachments: Iterable[Attachment], texts: Mapping[str, str]) -> None:
        for attachment in attachments:
            if attachment.ref not in ("", self.state.summary.latest.ref):
                self.keep(attachment, texts[attachment.ref])

    def keep(self, attachment: Attachment, text: str) -> None:
        state, ref = self.state, attachment.ref
        if ref not in state.texts and ref != state.tools:
            self.records.append(Text(ref, text))
            state.texts = (ref, *state.texts)[:_REMEMBERED_TEXTS]
        if attachment.kind == "tools":
            state.tools = ref


def _newest_user(window: Window) -> Message | None:
    return next((message for message in reversed(window.held) if message.kind == "user"), None)


def _policy_record(spec: str) -> PolicySet:
    return PolicySet(spec, *limits_of(parse_spec(spec)))
