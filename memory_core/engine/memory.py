"""`Memory`, the library's entry point: a store, a default policy and a counter."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from memory_core.counting import DEFAULT_COUNTER, CounterChoice, make_counter
from memory_core.engine.arguments import checked_name
from memory_core.engine.conversation import Conversation
from memory_core.engine.profiles import Profile, ProfileStore
from memory_core.engine.read.search import Hit, Query, Range, Time, hits
from memory_core.engine.sections.recall_index import RecallIndexes
from memory_core.engine.sections.summary_worker import SummaryWorkers
from memory_core.engine.write.expiry import Sweeper, Ttl, checked_ttl
from memory_core.engine.write.handle import ConversationHandle, Services, check_embedder
from memory_core.engine.write.journal import Journal
from memory_core.errors import InvalidInput
from memory_core.models.embedders import Embedder, LocalEmbedder
from memory_core.models.reply import Model
from memory_core.policies.spec import DEFAULT_POLICY, parse_spec, spec_of
from memory_core.stores import Head, InMemoryStore, Key, Store, open_store

_TENANT, _KIND = "", "conversation"
_ANY = Key(_TENANT, _KIND, "")


class Memory:
    """Any number of conversations in one store. Safe to share between threads.

    `store` is a URL such as "sqlite:///chat.db" or a store object; without one, nothing outlives
    the process. `policy` and `counter` apply to new conversations: a stored one keeps its own.
    `counter` is an encoding's or a model's name, or a function from one OpenAI-shaped dict to its
    whole cost. `clock` gives the time in seconds since 1970.

    `summariser` is the model for `summariser=model`; by default, the one given to `send`.
    `embedder` serves `retriever=semantic`; by default, a `LocalEmbedder`.

    With `ttl`, such as "30d", a conversation that this writes expires after that long without a
    write. It keeps that time to live until a `Memory` with another, or with "never", writes it.
    """

    _recalls_in_steps = True

    def __init__(
        self,
        store: str | Store | None = None,
        policy: str = DEFAULT_POLICY,
        *,
        counter: CounterChoice = DEFAULT_COUNTER,
        clock: Callable[[], float] = time.time,
        summariser: Model | None = None,
        embedder: Embedder | None = None,
        ttl: Ttl | None = None,
    ) -> None:
        self._spec, life = spec_of(parse_spec(policy)), checked_ttl(ttl)
        chosen_counter = make_counter(counter)
        if summariser is not None and not callable(summariser):
            raise InvalidInput(
                f"The summariser must be an OpenAIModel or a function, not {summariser!r}."
            )
        embedder = LocalEmbedder() if embedder is None else embedder
        if not (callable(embedder) and isinstance(getattr(embedder, "name", None), str)):
            raise InvalidInput(
                "The embedder must be a LocalEmbedder, an OpenAIEmbedder or a callable with a "
                f"name, not {embedder!r}."
            )
        check_embedder(embedder, parse_spec(policy))
        self._owns_store = isinstance(store, str)
        if store is None:
            store = InMemoryStore()
        elif isinstance(store, str):
            store = open_store(store)
        elif not isinstance(store, Store):
            raise InvalidInput(
                f'The store must be a URL such as "sqlite:///chat.db" or a store, not {store!r}.'
            )
        indexes = RecallIndexes()
        journal = Journal(store, chosen_counter, clock, life, partial(_forget, indexes))
        self.services = Services(
            journal,
            ProfileStore(journal, _ANY),
            indexes,
            SummaryWorkers(journal),
            summariser,
            embedder,
            self._recalls_in_steps,
        )
        """For the engine and its neighbours. Programs use the methods below."""
        self._sweeper = Sweeper(journal, _ANY, life) if life else None

    def conversation(
        self, id: str, policy: str | None = None, *, owner: str | None = None
    ) -> Conversation:
        """Return the conversation with exactly this id. `policy` sets its policy from now on.

        `owner` gives it to that owner for good, and is refused if it is another's.
        """
        key = Key(_TENANT, _KIND, checked_name(id, "A conversation's id"))
        chat = Conversation(ConversationHandle(self.services, key, self._spec, owner))
        if policy is not None:
            parse_spec(policy)
        if owner is not None:
            checked_name(owner, "An owner")
            chat.handle.adopt()
        if policy is not None:
            chat.set_policy(policy)
        return chat

    def conversations(self, limit: int | None = None, offset: int = 0) -> list[Conversation]:
        """List the stored conversations, the most recently written first."""
        return [self.conversation(head.key.id) for head in heads_of(self, limit, offset)]

    def search(
        self,
        text: str | None = None,
        *,
        conversation: str | None = None,
        owner: str | None = None,
        role: str | Sequence[str] | None = None,
        since: Time | None = None,
        until: Time | None = None,
        metadata: Mapping[str, Any] | None = None,
        metadata_text: Mapping[str, str] | None = None,
        metadata_range: Mapping[str, Range] | None = None,
        limit: int | None = 50,
        offset: int = 0,
    ) -> list[Hit]:
        """Find the messages that meet all that is given, evicted ones too.

        They come by conversation, the most recently written first, and then by `seq`. A text may
        be any part, whatever its case. `until` is excluded; a range's two ends are included.
        """
        _check_page(limit, offset)
        tests = Query(text, role, since, until, metadata, metadata_text, metadata_range).tests()
        if conversation is None:
            heads = heads_of(self)
        else:
            heads = list(filter(None, [self.conversation(conversation).handle.head()]))
        if owner is not None:
            checked_name(owner, "An owner")
            heads = [head for head in heads if head.owner == owner]
        found = hits(self.services.journal.store, heads, tests)
        return list(islice(found, offset, None if limit is None else offset + limit))

    def profile(self, owner: str) -> Profile:
        """Return what this owner's conversations have told. It is empty until one has."""
        return Profile(self.services.profiles, checked_name(owner, "An owner"))

    def profiles(self) -> list[Profile]:
        """List the stored profiles, the most recently changed first."""
        _sweep(self)
        return [self.profile(owner) for owner in self.services.profiles.owners()]

    def close(self) -> None:
        """Wait for summaries under way, and close the store unless it came as an object."""
        self.services.summaries.close()
        if self._sweeper:
            self._sweeper.stop()
        if self._owns_store:
            self.services.journal.store.close()

    def __enter__(self) -> "Memory":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class WindowsOnlyMemory(Memory):
    """Spares simulated steps their recall, on which no later window or prompt depends."""

    _recalls_in_steps = False


def starting_with(memory: Memory, id: str, policy: str, owner: str | None = None) -> Conversation:
    """Return a conversation that takes `policy` and `owner` only if it is new."""
    handle = memory.conversation(id).handle.with_initial_spec(spec_of(parse_spec(policy)))
    if owner is not None and handle.head() is None:
        handle = replace(handle, owner=checked_name(owner, "An owner"))
    return Conversation(handle)


def store_of(memory: Memory) -> Store:
    return memory.services.journal.store


def finish_summaries(memory: Memory) -> None:
    """Wait for a model's summaries, so that a script's next prompt does not race them."""
    memory.services.summaries.close()


def profile_version(memory: Memory, owner: str | None) -> int | None:
    """Return a number that changes whenever a past step of this owner's might read otherwise."""
    return None if owner is None else memory.services.profiles.version(owner)


def heads_of(memory: Memory, limit: int | None = None, offset: int = 0) -> list[Head]:
    """List the stored conversations' heads, the most recently written first."""
    _check_page(limit, offset)
    _sweep(memory)
    heads = memory.services.journal.store.heads(_TENANT, _KIND, limit, offset)
    return [head for head in heads if not memory.services.journal.is_expired(head)]


def _forget(indexes: RecallIndexes, journal: Journal, conversation: Head) -> None:
    """Erase what derives from an expired conversation.

    It is given the journal, and does not hold it, so that a dropped `Memory` is freed at once.
    """
    indexes.drop(conversation.key)
    ProfileStore(journal, conversation.key).forget(conversation)


def _sweep(memory: Memory) -> None:
    while memory.services.journal.sweep(_ANY):
        pass


def _check_page(limit: int | None, offset: int) -> None:
    for name, value in (("limit", 0 if limit is None else limit), ("offset", offset)):
        if type(value) is not int or not 0 <= value < 2**62:
            raise InvalidInput(f"{name} takes a whole number from 0 up, not {value!r}.")
