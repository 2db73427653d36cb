"""The way in: a store, a default policy and a counter."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from memory_core.counting import DEFAULT_COUNTER, CounterChoice, make_counter
from memory_core.engine.arguments import checked_name, new_id
from memory_core.engine.attachments import Context, Tools
from memory_core.engine.conversation import Conversation
from memory_core.engine.journal import Journal
from memory_core.engine.prompt import Prompt
from memory_core.errors import InvalidInput
from memory_core.policies.spec import DEFAULT_POLICY, parse_spec, spec_of
from memory_core.stores import Head, InMemoryStore, Key, Store, open_store

_TENANT, _KIND = "", "conversation"


class Memory:
    """Any number of conversations in one store. Safe to share between threads.

    `store` is a URL such as "sqlite:///chat.db" or a store object; without one, nothing outlives
    the process. `policy` and `counter` apply to new conversations: a stored one keeps its own.
    `counter` is an encoding's or a model's name, or a function from one OpenAI-shaped dict to its
    whole cost. `clock` gives the time in seconds since 1970.
    """

    def __init__(
        self,
        store: str | Store | None = None,
        policy: str = DEFAULT_POLICY,
        *,
        counter: CounterChoice = DEFAULT_COUNTER,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._spec = spec_of(parse_spec(policy))
        chosen_counter = make_counter(counter)
        self._owns_store = isinstance(store, str)
        if store is None:
            store = InMemoryStore()
        elif isinstance(store, str):
            store = open_store(store)
        elif not isinstance(store, Store):
            raise InvalidInput(
                f'The store must be a URL such as "sqlite:///chat.db" or a store, not {store!r}.'
            )
        self._journal = Journal(store, chosen_counter, clock)

    def conversation(self, id: str, policy: str | None = None) -> Conversation:
        """The conversation with exactly this id. `policy` sets its policy from now on."""
        key = Key(_TENANT, _KIND, checked_name(id, "A conversation's id"))
        chat = Conversation(self._journal, key, self._spec)
        if policy is not None:
            chat.set_policy(policy)
        return chat

    def conversations(self, limit: int | None = None, offset: int = 0) -> list[Conversation]:
        """The stored conversations, the most recently written first."""
        return [self.conversation(head.key.id) for head in heads_of(self, limit, offset)]

    def close(self) -> None:
        """Close the store, unless it was handed in as an object."""
        if self._owns_store:
            self._journal.store.close()

    def __enter__(self) -> "Memory":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def starting_with(memory: Memory, id: str, policy: str) -> Conversation:
    """A conversation that takes `policy` if it is new, and keeps its own if it is stored."""
    chat = memory.conversation(id)
    chat._first_spec = spec_of(parse_spec(policy))
    return chat


def heads_of(memory: Memory, limit: int | None = None, offset: int = 0) -> list[Head]:
    for name, value in (("limit", 0 if limit is None else limit), ("offset", offset)):
        if type(value) is not int or not 0 <= value < 2**62:
            raise InvalidInput(f"{name} takes a whole number from 0 up, not {value!r}.")
    return memory._journal.store.heads(_TENANT, _KIND, limit, offset)


def fit(
    messages: Iterable[Any],
    policy: str = DEFAULT_POLICY,
    *,
    tools: Tools | None = None,
    context: Context | None = None,
    counter: CounterChoice = DEFAULT_COUNTER,
) -> Prompt:
    """The prompt that `policy` makes of a list that another framework owns. Stores nothing."""
    if isinstance(messages, str | dict) or not isinstance(messages, Iterable):
        raise InvalidInput("fit takes a list of messages.")
    chat = Memory(policy=policy, counter=counter).conversation(new_id())
    # Tools weigh on every step, as they would have live, so that batches fall in the same places.
    listed = list(tools) if isinstance(tools, Iterable) and not isinstance(tools, dict) else tools
    chat.add(list(messages), tools=listed)
    return chat.prompt(tools=listed, context=context)
