"""One call on a conversation, and what surrounds its commit: owner, vectors, profile, summary."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache

from memory_core.engine.change import Change
from memory_core.engine.core import Core, Reach, check_embedder
from memory_core.engine.journal import Deleted, Opened
from memory_core.engine.observed import Observed
from memory_core.engine.recaller import Recaller
from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import KINDS, Message, readable_data
from memory_core.models.quoting_reader import quoting_reader
from memory_core.models.reply import Model
from memory_core.policies.extended import ExtendedWindow
from memory_core.policies.recall import is_semantic
from memory_core.policies.spec import parse_spec
from memory_core.stores import Key

Build = Callable[[Change, Opened | None], bool]


def check_owner(key: Key, stored: str | None, claimed: str | None) -> None:
    if stored is not None and claimed is not None and stored != claimed:
        raise InvalidInput(
            f"The conversation {key.id!r} has another owner, so {claimed!r} cannot have it; use "
            "another id."
        )


class Call:
    def __init__(self, core: Core, key: Key, owner: str | None) -> None:
        self._core, self._key, self._owner = core, key, owner
        self._adopts = False
        self._learner: str | None = None
        """The owner whose profile has something to learn from this call."""

    @cached_property
    def _recaller(self) -> Recaller:
        return Recaller(self._core.journal, self._core.indexes, self._core.embedder, self._key)

    def equip(self, change: Change, opened: Opened | None, spec: str | None = None) -> Reach | None:
        """Give the change its owner; and if its policy, or `spec`, is extended, what that needs."""
        self._core.indexes.drop_idle(change.now)
        self._adopts = self._owner is not None and change.owner is None
        if self._owner is not None and change.owner != self._owner:
            check_owner(self._key, change.owner, self._owner)
            change.set_owner(self._owner)
        if not _is_extended(spec or change.state.spec):
            return None
        change.outside = reach = Reach(self._core, self._recaller, change, opened)
        return reach

    def write(self, first_spec: str, build: Build, new_spec: str | None = None) -> Opened | None:
        """Any write but an add. `new_spec` is the policy that it sets."""
        embeds = new_spec is not None and self._embed_ahead(new_spec, ())

        def equipped(change: Change, opened: Opened | None) -> bool:
            self.equip(change, opened, new_spec)
            if embeds:
                change.records += self._recaller.backlog(opened)
            if (commits := build(change, opened)) and self._adopts:
                self._note_turn(change, opened)
            return commits

        written = self._core.journal.write(self._key, first_spec, equipped)
        if written and embeds:
            self._recaller.landed(written)
        self._update_profile()
        return written

    def add(
        self, first_spec: str, build: Build, messages: Sequence[Json], observed: Observed | None
    ) -> Opened | None:
        core = self._core
        known = core.journal.peek(self._key)
        embeds = self._embed_ahead(known.state.spec if known else first_spec, messages)

        def equipped(change: Change, opened: Opened | None) -> bool:
            if reach := self.equip(change, opened):
                reach.recalls, reach.must_land = core.recalls_in_steps, observed is not None
            if embeds:
                change.records += self._recaller.backlog(opened)
            if (commits := build(change, opened)) and change.owner is not None:
                self._note_turn(change, opened)
            return commits

        # The commit finds a stale head out, unless `build` has by then refused on its word.
        basis = observed.prompt._basis if observed else None
        is_successor = basis is not None and basis.origin != (known.head.origin if known else None)
        trust_cache = self._owner is None and not is_successor
        written = core.journal.write(self._key, first_spec, equipped, trust_cache=trust_cache)
        if written and _is_extended(written.state.spec):
            self._recaller.landed(written)
        return written

    def follow_up(self, written: Opened, added: Sequence[Message], model: Model | None) -> None:
        """After an add has landed. Nothing here can fail it."""
        self._update_profile()
        if written.state.summary.waiting:
            # The quoting reader can only quote, which the extractive summary has already done.
            summariser = self._core.summariser or model
            if summariser and summariser is not quoting_reader:
                self._core.folds.start(self._key, summariser)

    def adopt(self, first_spec: str) -> None:
        """Give a stored conversation its owner now. A new one gets it with its first write."""
        head = self._core.journal.head(self._key)
        if head and head.owner != self._owner:
            self.write(first_spec, lambda _, opened: opened is not None and self._adopts)

    def delete(self) -> None:
        core = self._core
        head = core.journal.head(self._key)
        # First, so that a crash leaves no edited line behind; then for a turn that raced this.
        if head:
            check_owner(self._key, head.owner, self._owner)
            core.profiles.forget(head)
        core.journal.delete(self._key)
        core.indexes.drop(self._key)
        if head:
            core.profiles.forget(head)

    def _embed_ahead(self, spec: str, messages: Sequence[Json]) -> bool:
        if not (
            _is_extended(spec) and is_semantic(parse_spec(spec)) and self._core.recalls_in_steps
        ):
            return False
        check_embedder(self._core.embedder, parse_spec(spec))
        texts = [readable_data(data) for data in messages if KINDS[data["role"]] != "system"]
        with suppress(Deleted):
            self._recaller.embed_ahead(self._core.journal.open(self._key), texts)
        return True

    def _note_turn(self, change: Change, opened: Opened | None) -> None:
        base = opened.head if opened else None
        if self._core.profiles.note_turn(self._key.id, change, base, self._adopts):
            self._learner = change.owner

    def _update_profile(self) -> None:
        if self._learner is not None:
            self._core.profiles.catch_up(self._learner)


@lru_cache(maxsize=256)
def _is_extended(spec: str) -> bool:
    """A conversation whose policy is not installed here can still be renamed or cleared."""
    try:
        return isinstance(parse_spec(spec), ExtendedWindow)
    except InvalidInput:
        return False
