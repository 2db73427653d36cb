"""One conversation: its history, its window, and the prompts made from them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from operator import itemgetter
from typing import Any

from memory_core.calls import LoggedCall
from memory_core.counting import Counter
from memory_core.engine.arguments import (
    all_times,
    checked_messages,
    checked_metadata,
    checked_name,
    checked_question,
    checked_time,
)
from memory_core.engine.attachments import Context, MessageInputs, Tools, context_text, tools_text
from memory_core.engine.call import Call, check_owner
from memory_core.engine.change import Change
from memory_core.engine.core import Core, check_embedder
from memory_core.engine.journal import Deleted, Opened
from memory_core.engine.logged import add_logged
from memory_core.engine.observed import Observed
from memory_core.engine.prompt import Basis, Prompt
from memory_core.engine.read.snapshot import Eviction, Snapshot, Step
from memory_core.engine.stream import ReplyStream
from memory_core.engine.summaries import Summary
from memory_core.errors import InvalidInput, StoreError
from memory_core.json_data import Json
from memory_core.messages import Message, data_of, in_place_flags
from memory_core.models.reply import Model, Reply, ask
from memory_core.policies.as_observed import AsObserved
from memory_core.policies.spec import parse_spec, spec_of
from memory_core.records import Text
from memory_core.stores import Head, Key

_ROLE = itemgetter("role")


class Conversation:
    """A handle on a conversation, from `Memory.conversation`.

    It keeps nothing of its own: every call sees the store as it stands, and any number of threads
    and processes may share an id. Each write commits whole or not at all. Until the first write
    nothing is stored, and the lists below are empty.
    """

    def __init__(self, core: Core, key: Key, spec: str, owner: str | None = None) -> None:
        self._core = core
        self._journal = core.journal
        self._key = key
        self._first_spec = spec
        self._owner = owner
        self._last_basis: Basis | None = None

    @property
    def id(self) -> str:
        return self._key.id

    @property
    def policy(self) -> str:
        """The spec of the policy in force."""
        opened = self._opened()
        return opened.state.spec if opened else self._first_spec

    @property
    def title(self) -> str | None:
        head = self._own(self._journal.head(self._key))
        return head.title if head else None

    @property
    def owner(self) -> str | None:
        """Whose profile it adds to, and is sent under `profile=true`."""
        head = self._own(self._journal.head(self._key))
        return head.owner if head else self._owner

    def add(
        self,
        *messages: Any,
        sent: Prompt | None = None,
        tools: Tools | None = None,
        metadata: Mapping[str, Any] | None = None,
        created_at: datetime | str | float | None = None,
    ) -> list[Message]:
        """Add OpenAI-shaped dicts or SDK messages in one commit, and return them as stored.

        The policy sees them one at a time, and a step is recorded before each assistant message.
        The first such step is observed if `sent` is the prompt that was really sent. The others
        are simulated, with the definitions in `tools` counted. `metadata` and `created_at` go on
        every message.
        """
        checked = checked_messages(messages)
        observed = None if sent is None else self._checked_sent(sent, checked)
        micros = None if created_at is None else checked_time(created_at)
        return self._add(checked, micros, checked_metadata(metadata), tools_text(tools), observed)

    def prompt(
        self, message: Any = None, *, tools: Tools | None = None, context: Context | None = None
    ) -> Prompt:
        """What would be sent now, with this new user message if one is given. Stores nothing.

        `tools` and `context` count toward the limit. Raises `PromptTooLarge` if the parts that
        may never be evicted do not fit.
        """
        question, texts = checked_question(message), (tools_text(tools), context_text(context))
        self._core.folds.wait_briefly(self._key)
        call = self._call()
        while True:
            opened = self._opened()
            trial = self._journal.begin(opened, self._first_spec)
            call.equip(trial, opened)
            counted = _counted([question], trial.counter, self._last_basis)[0] if question else None
            try:
                plan, sources, draft = trial.rehearse(counted, *texts)
            except Deleted:
                continue
            state = trial.state
            self._last_basis = Basis(self._key, trial.origin, trial.counter.name, state.spec, draft)
            return Prompt(plan, state.window.held.copy, sources, self._last_basis)

    def send(
        self,
        message: Any,
        model: Model,
        *,
        tools: Tools | None = None,
        context: Context | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Message:
        """Prompt, call the model and commit both messages; returns the reply as stored.

        With None for `message` the model continues from the window, as after tool results. If the
        call fails, nothing is stored.
        """
        stream = self.stream(message, model, tools=tools, context=context, metadata=metadata)
        for _ in stream:
            pass
        assert stream.reply is not None
        return stream.reply

    def stream(
        self,
        message: Any,
        model: Model,
        *,
        tools: Tools | None = None,
        context: Context | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> ReplyStream:
        """Like `send`, but yields the reply's text as it comes. `close()` stops it."""
        if not callable(model):
            raise InvalidInput(f"The model must be an OpenAIModel or a function, not {model!r}.")
        checked, asked_at = checked_metadata(metadata), self._journal.now()
        prompt = self.prompt(message, tools=tools, context=context)
        draft = prompt._basis.draft if prompt._basis else None

        def commit(reply: Reply) -> Message:
            messages = [data_of(draft), reply.message] if draft else [reply.message]
            observed = Observed(prompt, reply.report)
            return self._add(messages, None, checked, None, observed, asked_at, model)[-1]

        return ReplyStream(prompt, ask(model, prompt.messages, prompt.tools), commit)

    def history(self, start: int = 0, stop: int | None = None) -> list[Message]:
        """Every message ever added, in order; or those that `[start:stop]` would select."""
        while opened := self._opened():
            first, last, _ = slice(start, stop).indices(opened.state.size)
            try:
                return self._journal.messages(opened.head, first, last)
            except Deleted:
                continue
        return []

    def window(self) -> list[Message]:
        """The messages held now, in the policy's order, masked or cut as they would be sent."""
        opened = self._opened()
        return opened.state.window.held.copy() if opened else []

    def evictions(self) -> list[Eviction]:
        """Every eviction so far, oldest first, including those of messages that came back."""
        return snapshot(self).evictions

    def steps(self) -> list[Step]:
        """Every model call so far, oldest first, each with its prompt as it was then."""
        return snapshot(self).steps

    def summaries(self) -> list[Summary]:
        """Every version of the summary so far, and every failure to make one, oldest first."""
        self._core.folds.wait_briefly(self._key)
        return snapshot(self).summaries

    def set_policy(self, policy: str) -> None:
        """Work the window out anew from the history since the last clear. Past steps stay."""
        check_embedder(self._core.embedder, parse_spec(policy))
        spec = self._first_spec = spec_of(parse_spec(policy))

        def build(change: Change, opened: Opened | None) -> bool:
            if opened is None or opened.state.spec == spec:
                return False
            change.set_policy(spec, self._whole_history(opened))
            return True

        self._call().write(spec, build, new_spec=spec)

    def pin(self, seq: int) -> None:
        """Keep this message's whole turn, and bring it back if it had left."""

        def build(change: Change, opened: Opened | None) -> bool:
            history = self._history_with(seq, opened)
            policy = parse_spec(change.state.spec)
            if not policy.honours_pins:
                raise InvalidInput(f"The policy {policy.name} has no pins; window does.")
            if history[seq].damaged:
                raise InvalidInput(f"Message {seq} is a damaged record, and cannot be pinned.")
            if seq in dict(change.state.pins):
                return False
            change.pin(history[seq], history)
            return True

        self._call().write(self._first_spec, build)

    def unpin(self, seq: int) -> None:
        """Remove this message's pin; or, if it has none, the pins that keep its turn."""

        def build(change: Change, opened: Opened | None) -> bool:
            history, pins = self._history_with(seq, opened), dict(change.state.pins)
            seqs = [seq] if seq in pins else [s for s in pins if pins[s] == history[seq].turn]
            if seqs:
                change.unpin(seqs, history)
            return bool(seqs)

        self._call().write(self._first_spec, build)

    def clear(self) -> None:
        """Make the model forget: system message, pins, summary and recall. History stays."""

        def build(change: Change, opened: Opened | None) -> bool:
            change.clear()
            return opened is not None

        self._call().write(self._first_spec, build)

    def rename(self, title: str | None) -> None:
        """Set the title that lists show, or remove it with None. The id stays."""
        checked = None if title is None else checked_name(title, "A title")

        def build(change: Change, opened: Opened | None) -> bool:
            change.rename(checked)
            return checked != (opened.head.title if opened else None)

        self._call().write(self._first_spec, build)

    def delete(self) -> None:
        """Erase the conversation and all that derives from it. The id can be used afresh."""
        self._last_basis = None
        self._call().delete()

    def __repr__(self) -> str:
        return f"Conversation({self.id!r})"

    def _add(
        self,
        messages: list[Json],
        micros: int | None,
        metadata: Json | None,
        tools: Text | None,
        observed: Observed | None,
        asked_at: int | None = None,
        model: Model | None = None,
        in_place: Sequence[bool] = (),
    ) -> list[Message]:
        """`asked_at` dates what comes before an observed reply, which `model` took a while for."""
        basis = observed.prompt._basis if observed else self._last_basis
        counted: list[tuple[Json, int]] = []
        counted_by = None
        added: list[Message] = []

        def build(change: Change, _: Opened | None) -> bool:
            nonlocal counted, counted_by, added
            if observed and basis and basis.origin not in (None, change.origin):
                raise StoreError(
                    "The conversation was deleted after this prompt was made, so the reply was "
                    "not stored."
                )
            if counted_by != change.counter.name:  # A retry after a race counts nothing again.
                counted, counted_by = _counted(messages, change.counter, basis), change.counter.name
            now = change.now if micros is None else micros
            cues = (
                [MessageInputs(now, tools, in_place=flag) for flag in in_place] if in_place else ()
            )
            added = change.add(counted, (asked_at or now, now), metadata, tools, observed, cues)
            return True

        if messages:
            call = self._call()
            if written := call.add(self._first_spec, build, messages, observed):
                call.follow_up(written, added, model)
        return added

    def _opened(self) -> Opened | None:
        opened = self._journal.open(self._key)
        self._own(opened.head if opened else None)
        return opened

    def _own(self, head: Head | None) -> Head | None:
        """Another owner may have been first to store this id, after the handle was made."""
        check_owner(self._key, head.owner if head else None, self._owner)
        return head

    def _call(self) -> Call:
        return Call(self._core, self._key, self._owner)

    def _checked_sent(self, sent: Prompt, messages: list[Json]) -> Observed:
        if not isinstance(sent, Prompt) or sent._basis is None or sent._basis.key != self._key:
            raise InvalidInput("sent= takes a prompt that this conversation's prompt() returned.")
        if "assistant" not in map(_ROLE, messages):
            raise InvalidInput("sent= records the prompt of a reply, but no reply is being added.")
        return Observed(sent, {})

    def _whole_history(self, opened: Opened) -> list[Message]:
        return self._journal.messages(opened.head, 0, opened.state.size)

    def _history_with(self, seq: int, opened: Opened | None) -> list[Message]:
        size = opened.state.size if opened else 0
        if opened is None or type(seq) is not int or not 0 <= seq < size:
            known = f"its seqs run from 0 to {size - 1}" if size else "it is empty"
            raise InvalidInput(f"The conversation has no message {seq!r}: {known}.")
        return self._whole_history(opened)


def _counted(messages: list[Json], counter: Counter, basis: Basis | None) -> list[tuple[Json, int]]:
    """A user message that a prompt has just counted is not counted again."""
    draft = basis.draft if basis and basis.counter == counter.name else None
    counted = []
    for data in messages:
        tokens = draft.tokens if draft and data == data_of(draft) else counter.message(data)
        counted.append((data, tokens))
    return counted


def create(
    chat: Conversation,
    messages: list[Json],
    tools: Tools | None,
    title: str | None,
    times: Sequence[int | None] | None = None,
    calls: Sequence[LoggedCall] | None = None,
    context: Context | None = None,
) -> bool:
    """Store checked messages as a new conversation, in one commit. False if the id is taken.

    They are what an application sends, so no instruction among them replaces another. With
    `calls`, its steps are those observed, whatever its policy was to be. `context` goes with
    every simulated step.
    """

    def build(change: Change, opened: Opened | None) -> bool:
        if opened is not None:
            return False
        counted = _counted(messages, change.counter, None)
        dates = all_times(times or [None] * len(messages), change.now)
        if calls:
            add_logged(change, counted, dates, calls)
        else:
            text, flags = tools_text(tools), in_place_flags(messages)
            block = context_text(context)
            cues = [
                MessageInputs(at, text, block, flag) for at, flag in zip(dates, flags, strict=True)
            ]
            change.add(counted, (change.now, change.now), None, None, None, cues)
        change.rename(None if title is None else checked_name(title, "A title"))
        return True

    spec = AsObserved.name if calls else chat._first_spec
    return chat._call().add(spec, build, messages, None) is not None


def add_part_of_list(
    chat: Conversation, messages: list[Json], tools: Tools | None, in_place: Sequence[bool]
) -> list[Message]:
    """Add checked messages from a file, each with its flag from `in_place_flags`."""
    return chat._add(messages, None, None, tools_text(tools), None, in_place=in_place)


def play(
    chat: Conversation, counted: Sequence[tuple[Json, int]], cues: Sequence[MessageInputs]
) -> None:
    """Add checked messages, which the conversation's counter has already counted."""

    def build(change: Change, _: Opened | None) -> bool:
        change.add(counted, (change.now, change.now), None, None, None, cues)
        return True

    chat._call().add(chat._first_spec, build, [data for data, _ in counted], None)


def snapshot(chat: Conversation, last: int | None = None) -> Snapshot:
    """The conversation's whole past, or only the part around its `last` messages."""
    journal = chat._journal
    while opened := chat._opened():
        start = 0 if last is None else max(0, opened.state.size - last)
        try:
            records, owner = journal.records(opened.head, start), opened.head.owner
        except Deleted:
            continue
        profile = chat._core.profiles.past_blocks(owner)
        return Snapshot(opened.state, records, start, owner, profile, opened.head.origin)
    return Snapshot(journal.begin(None, chat._first_spec).state, [], owner=chat._owner)


def version_of(chat: Conversation) -> int | None:
    """Changes at every write, and never repeats. None while nothing is stored."""
    head = chat._journal.head(chat._key)
    return head.version if head else None
