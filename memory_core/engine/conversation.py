"""One conversation: its history, its window, and the prompts made from them."""

from collections.abc import Mapping
from datetime import datetime
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from memory_core.blocks import summary_body
from memory_core.engine.arguments import (
    checked_messages,
    checked_metadata,
    checked_name,
    checked_question,
    checked_time,
)
from memory_core.engine.attachments import Context, Tools, context_text, tools_text
from memory_core.engine.prompt import Prompt, PromptOrigin
from memory_core.engine.read.snapshot import Eviction, Shortening, Snapshot, Step, Summary
from memory_core.engine.stream import ReplyStream
from memory_core.engine.write.change import Change
from memory_core.engine.write.handle import ConversationHandle, SectionSources, check_embedder
from memory_core.engine.write.journal import Deleted
from memory_core.engine.write.steps import NewMessages, Observed, count_messages, next_step
from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import Message, data_of
from memory_core.models.reply import Model, Reply, ask
from memory_core.policies.base import limits_of
from memory_core.policies.sections import shared_tokens
from memory_core.policies.spec import parse_spec, spec_of

_ROLE = itemgetter("role")


class Conversation:
    """One conversation's history and window, from `Memory.conversation`.

    It keeps nothing of its own: every call sees the store as it stands, and any number of threads
    and processes may share an id. Each write commits whole or not at all. Until the first write
    nothing is stored, and the lists below are empty.
    """

    def __init__(self, handle: ConversationHandle) -> None:
        self.handle = handle
        """For the engine and its neighbours. Programs use the methods below."""
        self._last_prompt: PromptOrigin | None = None

    @property
    def id(self) -> str:
        return self.handle.key.id

    @property
    def policy(self) -> str:
        """The spec of the policy in force."""
        opened = self.handle.open()
        return opened.state.spec if opened else self.handle.initial_spec

    @property
    def title(self) -> str | None:
        head = self.handle.head()
        return head.title if head else None

    @property
    def owner(self) -> str | None:
        """Whose profile it adds to, and is sent under `profile=true`."""
        head = self.handle.head()
        return head.owner if head else self.handle.owner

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
        new = NewMessages(
            checked,
            checked_metadata(metadata),
            micros,
            tools_text(tools),
            observed,
            last_prompt=sent.origin if sent else self._last_prompt,
        )
        return self.handle.add(new) if checked else []

    def prompt(
        self, message: Any = None, *, tools: Tools | None = None, context: Context | None = None
    ) -> Prompt:
        """Return what would be sent now, with a new user message if one is given. Stores nothing.

        `tools` and `context` count toward the limit. Raises `PromptTooLarge` if the parts that
        may never be evicted do not fit.
        """
        question, texts = checked_question(message), (tools_text(tools), context_text(context))
        self.handle.services.summaries.wait_briefly(self.handle.key)
        while True:
            trial = self.handle.trial()
            counter, state = trial.counter, trial.state
            tokens = count_messages([question], counter, self._last_prompt)[0] if question else 0
            try:
                step, step_texts = next_step(
                    trial, (question, tokens) if question else None, *texts
                )
            except Deleted:
                continue
            draft = trial.added[0] if question else None
            origin = PromptOrigin(self.handle.key, trial.origin, counter.name, state.spec, draft)
            self._last_prompt = origin
            return Prompt(step, state.window.held.copy, step_texts, origin)

    def send(
        self,
        message: Any,
        model: Model,
        *,
        tools: Tools | None = None,
        context: Context | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Message:
        """Prompt, call the model and commit both messages. Return the reply as stored.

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
        checked, asked_at = checked_metadata(metadata), self.handle.journal.now()
        prompt = self.prompt(message, tools=tools, context=context)
        pieces = ask(model, prompt.messages, prompt.tools)
        return ReplyStream(
            prompt, pieces, partial(self._add_turn, prompt, asked_at, checked, model)
        )

    def history(self, start: int = 0, stop: int | None = None) -> list[Message]:
        """List every message ever added, in order; or those that `[start:stop]` would select."""
        while opened := self.handle.open():
            first, last, _ = slice(start, stop).indices(opened.state.size)
            try:
                return self.handle.journal.messages(opened.head, first, last)
            except Deleted:
                continue
        return []

    def window(self) -> list[Message]:
        """List the messages held now, in order, masked or shortened as they would be sent."""
        opened = self.handle.open()
        return opened.state.window.held.copy() if opened else []

    def evictions(self) -> list[Eviction]:
        """List every eviction so far, oldest first, including those of messages that came back."""
        return self.handle.snapshot().evictions

    def shortenings(self) -> list[Shortening]:
        """List every time that the policy shortened a message, oldest first."""
        return self.handle.snapshot().shortenings

    def steps(self) -> list[Step]:
        """List every model call so far, oldest first, each with its prompt as it was then."""
        return self.handle.snapshot().steps

    def summaries(self) -> list[Summary]:
        """List every version of the summary so far, and every failure to make one, oldest first."""
        self.handle.services.summaries.wait_briefly(self.handle.key)
        return self.handle.snapshot().summaries

    def set_policy(self, policy: str) -> None:
        """Work the window out anew from the history since the last clear. Past steps stay."""
        check_embedder(self.handle.services.embedder, parse_spec(policy))
        spec = spec_of(parse_spec(policy))
        handle = self.handle = self.handle.with_initial_spec(spec)

        def fill(change: Change) -> bool:
            if change.base is None or change.state.spec == spec:
                return False
            change.set_policy(spec, handle.history(change))
            return True

        sources = SectionSources(handle.services, handle.key)
        handle.warm_up(sources, spec, ())
        handle.write(fill, sources)

    def pin(self, seq: int) -> None:
        """Keep this message's whole turn, and bring it back if it had left."""

        def fill(change: Change) -> bool:
            history = self._history_with(seq, change)
            policy = parse_spec(change.state.spec)
            if not policy.honours_pins:
                raise InvalidInput(f"The policy {policy.name} has no pins; window does.")
            if history[seq].damaged:
                raise InvalidInput(f"Message {seq} is a damaged record, and cannot be pinned.")
            if seq in dict(change.state.pins):
                return False
            change.pin(history[seq], history)
            return True

        self.handle.write(fill)

    def unpin(self, seq: int) -> None:
        """Remove this message's pin; or, if it has none, the pins that keep its turn."""

        def fill(change: Change) -> bool:
            history, pins = self._history_with(seq, change), dict(change.state.pins)
            seqs = [seq] if seq in pins else [s for s in pins if pins[s] == history[seq].turn]
            if seqs:
                change.unpin(seqs, history)
            return bool(seqs)

        self.handle.write(fill)

    def clear(self) -> None:
        """Make the model forget: system message, pins, summary and recall. History stays."""

        def fill(change: Change) -> bool:
            change.clear()
            return change.base is not None

        self.handle.write(fill)

    def rename(self, title: str | None) -> None:
        """Set the title that lists show, or remove it with None. The id stays."""
        checked = None if title is None else checked_name(title, "A title")

        def fill(change: Change) -> bool:
            is_new = checked != change.title
            change.rename(checked)
            return is_new

        self.handle.write(fill)

    def delete(self) -> None:
        """Erase the conversation and all that derives from it. The id can be used afresh."""
        self._last_prompt = None
        self.handle.delete()

    def __repr__(self) -> str:
        return f"Conversation({self.id!r})"

    def _add_turn(
        self, prompt: Prompt, asked_at: int, metadata: Json | None, model: Model, reply: Reply
    ) -> Message:
        """Commit a prompt's new user message together with the model's reply to it."""
        draft = prompt.origin.draft if prompt.origin else None
        messages = [data_of(draft), reply.message] if draft else [reply.message]
        observed = Observed(prompt, reply.report, asked_at)
        new = NewMessages(messages, metadata, observed=observed, last_prompt=prompt.origin)
        return self.handle.add(new, model)[-1]

    def _checked_sent(self, sent: Prompt, messages: list[Json]) -> Observed:
        if not (isinstance(sent, Prompt) and sent.origin and sent.origin.key == self.handle.key):
            raise InvalidInput("sent= takes a prompt that this conversation's prompt() returned.")
        if "assistant" not in map(_ROLE, messages):
            raise InvalidInput("sent= records the prompt of a reply, but no reply is being added.")
        return Observed(sent, {})

    def _history_with(self, seq: int, change: Change) -> list[Message]:
        size = change.state.size
        if type(seq) is not int or not 0 <= seq < size:
            known = f"its seqs run from 0 to {size - 1}" if size else "it is empty"
            raise InvalidInput(f"The conversation has no message {seq!r}: {known}.")
        return self.handle.history(change)


class CurrentSections(NamedTuple):
    """The profile and the summary that stand beside a conversation's window now."""

    profile: str = ""
    """As a marked block."""
    profile_tokens: int = 0
    summary: str = ""
    summary_tokens: int = 0
    is_summarising: bool = False


def current_sections(chat: Conversation) -> CurrentSections:
    """Read them without calling any model."""
    trial = chat.handle.trial()
    state, policy = trial.state, parse_spec(trial.state.spec)
    profile, tokens = "", 0
    if (section := policy.section("profile")) and trial.owner is not None:
        shared = shared_tokens(state.window, limits_of(policy)[0], trial.counter.priming)
        view, room = chat.handle.services.profiles.view(trial.owner), int(section.share * shared)
        profile, tokens, _ = view.block(trial.origin, state.cleared_at, trial.counter, room)
    latest = state.summary.latest
    summary = summary_body(latest.written, latest.lines).strip()
    return CurrentSections(profile, tokens, summary, latest.tokens, is_summarising(chat))


def is_summarising(chat: Conversation) -> bool:
    """Say whether this process is waiting for a model's summary of the conversation."""
    return chat.handle.services.summaries.is_running(chat.handle.key)


def snapshot(chat: Conversation, last: int | None = None) -> Snapshot:
    """Read the conversation's whole past, or only the part around its `last` messages."""
    return chat.handle.snapshot(last)


def version_of(chat: Conversation) -> int | None:
    """Return a number that changes at every write and never repeats; None if nothing is stored."""
    head = chat.handle.journal.head(chat.handle.key)
    return head.version if head else None
