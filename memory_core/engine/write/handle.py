"""`ConversationHandle`, through which the engine reads and writes one conversation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from memory_core.engine.profiles import ProfileStore
from memory_core.engine.read.snapshot import Snapshot
from memory_core.engine.sections.base import SectionSource
from memory_core.engine.sections.profile import ProfileSource
from memory_core.engine.sections.recall import RecallSource
from memory_core.engine.sections.recall_index import RecallIndexes
from memory_core.engine.sections.summary import SummarySource
from memory_core.engine.sections.summary_worker import ModelSummarySource, SummaryWorkers
from memory_core.engine.write.change import Change
from memory_core.engine.write.journal import Deleted, Journal, Opened, tries
from memory_core.engine.write.steps import NewMessages, add_messages
from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import Message
from memory_core.models.embedders import Embedder, LocalEmbedder
from memory_core.models.reply import Model
from memory_core.policies.base import Policy
from memory_core.policies.sections import ProfileSection, RecallSection, Section, SummarySection
from memory_core.policies.spec import parse_spec
from memory_core.stores import Head, Key

# Each section gets its room before the next: recall takes whatever the others leave.
_RENDER_ORDER = ("summary", "profile", "recalled")


@dataclass(frozen=True)
class Services:
    """What all the conversations of one `Memory` share."""

    journal: Journal
    profiles: ProfileStore
    indexes: RecallIndexes
    summaries: SummaryWorkers
    summariser: Model | None
    embedder: Embedder
    recalls_in_steps: bool
    """Off where only windows and the last prompt matter, as they don't depend on earlier recall."""


class SectionSources:
    """Gives one write, or one prompt, the source of each section that a policy declares."""

    def __init__(
        self,
        services: Services,
        key: Key,
        *,
        is_trial: bool = False,
        is_paid_for: bool = False,
        model: Model | None = None,
    ) -> None:
        """`is_paid_for` says that the write holds a real reply, which `model` may have given."""
        self._services, self._key, self._model = services, key, model
        self._recalls, self._is_paid_for = is_trial or services.recalls_in_steps, is_paid_for
        self._made: dict[Section, SectionSource] = {}

    def of(self, policy: Policy) -> list[SectionSource]:
        sections = sorted(policy.sections, key=lambda section: _RENDER_ORDER.index(section.kind))
        for section in sections:
            if section not in self._made:
                self._made[section] = self._make(section)
        return [self._made[section] for section in sections]

    def _make(self, section: Section) -> SectionSource:
        services = self._services
        match section:
            case SummarySection(by_model=True):
                model = services.summariser or self._model
                return ModelSummarySource(section, services.summaries, model)
            case SummarySection():
                return SummarySource(section)
            case ProfileSection():
                return ProfileSource(section, services.profiles)
            case RecallSection():
                shared = services.journal, services.indexes, services.embedder
                return RecallSource(section, *shared, self._key, self._recalls, self._is_paid_for)
        raise InvalidInput(f"{section!r} is not a summary, recall or profile section.")


class WriteGuard(Protocol):
    """Sees each attempt at a write, on the very version that its commit would replace."""

    def check(self, change: Change) -> None:
        """Raise to refuse the write, before anything has been changed."""

    def complete(self, change: Change) -> None:
        """See the change just before its commit."""


@dataclass(frozen=True, slots=True)
class ConversationHandle:
    """The engine's access to one conversation. It holds no state, so threads can share it."""

    services: Services
    key: Key
    initial_spec: str
    """The policy that the conversation gets if it is new."""
    owner: str | None = None
    """The owner that it must have, or gets if it has none."""
    guard: WriteGuard | None = None

    @property
    def journal(self) -> Journal:
        return self.services.journal

    def head(self) -> Head | None:
        """Read the stored head, or None if there is none."""
        head = self.journal.head(self.key)
        self._check_owner(head)
        return head

    def open(self) -> Opened | None:
        """Load the conversation as it stands, or return None if it is not stored."""
        opened = self.services.journal.open(self.key)
        if opened and self.owner is not None:
            self._check_owner(opened.head)
        return opened

    def history(self, change: Change) -> list[Message]:
        """Read every stored message that a change builds on."""
        journal, head = self.journal, change.base
        return journal.messages(head, 0, change.state.size) if head else []

    def snapshot(self, last: int | None = None) -> Snapshot:
        """Read the whole past, or only the part around the `last` messages."""
        while opened := self.open():
            head, state = opened
            start = 0 if last is None else max(0, state.size - last)
            try:
                records = self.journal.records(head, start)
            except Deleted:
                continue
            profile = self.services.profiles.past_blocks(head.owner)
            return Snapshot(state, records, start, head.owner, profile, head.origin)
        return Snapshot(self.journal.begin(None, self.initial_spec).state, [], owner=self.owner)

    def trial(self) -> Change:
        """Begin a change that will not be committed."""
        return self._begin(self.open(), SectionSources(self.services, self.key, is_trial=True))

    def add(self, new: NewMessages, model: Model | None = None) -> list[Message]:
        """Add messages in one commit, and return them as stored. `model` gave their reply."""
        is_paid_for = new.observed is not None
        sources = SectionSources(self.services, self.key, is_paid_for=is_paid_for, model=model)
        known = self.services.journal.peek(self.key)
        self.warm_up(sources, known.state.spec if known else self.initial_spec, new.messages)
        # A stale cached head only costs a retry. But it must not be why an owner or a prompt is
        # refused, so those writes read the head first.
        origin = new.observed.prompt.origin if new.observed else None
        is_same_log = origin is None or origin.log == (known.head.origin if known else None)
        trusted = known if self.owner is None and is_same_log else None
        change = self.write(lambda change: add_messages(change, new), sources, trusted)
        return change.added if change else []

    def warm_up(self, sources: SectionSources, spec: str, messages: Sequence[Json]) -> None:
        """Let a policy's sections do their slow work, such as embedding, before a write."""
        policy = parse_spec(spec)
        if policy.sections:
            if self.services.recalls_in_steps:
                check_embedder(self.services.embedder, policy)
            for source in sources.of(policy):
                source.before_write(messages)

    def write(
        self,
        fill: Callable[[Change], bool],
        sources: SectionSources | None = None,
        cached: Opened | None = None,
    ) -> Change | None:
        """Have `fill` make a change, and commit it. If another writer got in first, start again.

        `fill` returns False if there is nothing to do, and then so does this, with None. With
        `cached`, the first attempt builds on that, and does not read the head.
        """
        journal = self.services.journal
        sources = sources or SectionSources(self.services, self.key)
        with journal.write_lock(self.key):
            for is_retry in tries("the conversation"):
                try:
                    opened = cached if cached and not is_retry else journal.open(self.key)
                    change = self._begin(opened, sources)
                    if self.guard:
                        self.guard.check(change)
                    if not fill(change):
                        return None
                    if self.guard:
                        self.guard.complete(change)
                    teaches = change.owner and self.services.profiles.note_turn(self.key.id, change)
                    if written := journal.commit(self.key, change):
                        break
                except Deleted:
                    continue
        assert written is not None, "`tries` raises before it runs out."
        if teaches and change.owner:
            self.services.profiles.catch_up(change.owner)
        for source in change.sources:
            source.after_commit(change, written)
        return change

    def adopt(self) -> None:
        """Give a stored conversation its owner now. A new one gets it with its first write."""
        head = self.head()
        if head and head.owner is None:
            self.write(lambda change: change.base is not None and change.base.owner is None)

    def delete(self) -> None:
        services, head = self.services, self.head()
        # First, so that a crash leaves no edited line behind; then for a turn that raced this.
        if head:
            services.profiles.forget(head)
        services.journal.delete(self.key)
        services.indexes.drop(self.key)
        if head:
            services.profiles.forget(head)

    def with_initial_spec(self, spec: str) -> "ConversationHandle":
        return replace(self, initial_spec=spec)

    def _begin(self, opened: Opened | None, sources: SectionSources) -> Change:
        change = self.services.journal.begin(opened, self.initial_spec, sources.of)
        self.services.indexes.drop_idle(change.now)
        if self.owner is not None and change.owner != self.owner:
            self._check_owner(change.base)
            change.set_owner(self.owner)
        return change

    def _check_owner(self, head: Head | None) -> None:
        """Refuse a conversation that another owner was first to store."""
        if self.owner is not None and head and head.owner not in (None, self.owner):
            raise InvalidInput(
                f"The conversation {self.key.id!r} has another owner, so {self.owner!r} cannot "
                "have it; use another id."
            )


def check_embedder(embedder: Embedder, policy: Policy) -> None:
    """Refuse at once a policy that would otherwise fail only when something has been evicted."""
    if policy.needs_embedder and isinstance(embedder, LocalEmbedder):
        embedder.check()
