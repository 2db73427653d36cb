"""`fit`: a policy's prompt for a list of messages that another framework owns.

An application calls it with a longer list each time. So the conversations of recent calls are held
in memory, and a list that begins with one of them only adds what is new.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from memory_core.copies import Copier, count_unchanged
from memory_core.counting import DEFAULT_COUNTER, CounterChoice
from memory_core.engine.arguments import checked_messages, new_id
from memory_core.engine.attachments import Context, MessageInputs, Tools, context_text, tools_text
from memory_core.engine.memory import Memory, WindowsOnlyMemory
from memory_core.engine.prompt import Prompt
from memory_core.engine.recent_lists import RecentLists
from memory_core.engine.write.steps import NewMessages
from memory_core.errors import InvalidInput
from memory_core.json_data import Json, to_json
from memory_core.messages import in_place_flags
from memory_core.models.embedders import Embedder
from memory_core.policies.base import Policy
from memory_core.policies.spec import DEFAULT_POLICY, parse_spec
from memory_core.reasoning import has_claudes_signature
from memory_core.records import Text


class _Settings(NamedTuple):
    """All that the earlier steps of a list depend on, besides its messages."""

    policy: Policy
    counter: CounterChoice
    embedder: Embedder | None
    tools: Text | None
    """They weigh on every step, as they would have live, so batches fall in the same places."""


class _Fitted:
    """A list that has been worked through, as a conversation that can go on."""

    def __init__(self, spec: str, settings: _Settings, context: Text | None, is_signed: bool):
        self.settings, self.context, self.is_signed = settings, context, is_signed
        self.messages: list[Json] = []
        self.as_given: list[Any] = []
        """What equals each message as the caller gave it, which may be an SDK's object."""
        self.size = 0
        # A signature holds only beside the context and the recalled text that its own step was
        # sent. The clock stands still, since a list has no times.
        memory = (Memory if is_signed else WindowsOnlyMemory)(
            policy=spec, counter=settings.counter, embedder=settings.embedder, clock=lambda: 0
        )
        self.chat = memory.conversation(new_id())

    def suits(self, settings: _Settings, context: Text | None) -> bool:
        return settings == self.settings and (context == self.context or not self.is_signed)

    def extend(self, messages: list[Json], given: list[Any]) -> None:
        """Add checked messages. `given` is the whole list, which ends with them."""
        start, copier = len(self.messages), Copier()
        self.messages += messages
        has_instruction = any(data["role"] in ("system", "developer") for data in messages)
        flags = (
            in_place_flags(self.messages)[start:] if has_instruction else [False] * len(messages)
        )
        context = self.context if self.is_signed else None
        inputs = [MessageInputs(0, self.settings.tools, context, flag) for flag in flags]
        self.chat.handle.add(NewMessages(messages, inputs=inputs))
        pairs = zip(messages, given[start:], strict=True)
        self.as_given += (data if data == value else copier.copy(value) for data, value in pairs)
        self.size += len(to_json(messages)) + copier.size


_recent = RecentLists[_Fitted]()


def fit(
    messages: Iterable[Any],
    policy: str = DEFAULT_POLICY,
    *,
    tools: Tools | None = None,
    context: Context | None = None,
    counter: CounterChoice = DEFAULT_COUNTER,
    embedder: Embedder | None = None,
) -> Prompt:
    """Return the prompt that `policy` makes of a list of messages. Stores nothing."""
    if isinstance(messages, str | dict) or not isinstance(messages, Iterable):
        raise InvalidInput("fit takes a list of messages.")
    given, listed, documents = list(messages), _listed(tools), _listed(context)
    settings = _Settings(parse_spec(policy), counter, embedder, tools_text(listed))
    block = context_text(documents)

    # Most lists are found as they are, which spares checking the old messages again.
    if fitted := _take(given, settings, block):
        new = _checked_from(given, len(fitted.messages))
    else:
        checked = checked_messages((given,))
        fitted = _take(checked, settings, block, is_checked=True)
        new = checked[len(fitted.messages) :] if fitted else checked
    is_signed = any(map(has_claudes_signature, new))
    if fitted is None or (is_signed and not fitted.is_signed):
        new = [*fitted.messages, *new] if fitted else new
        fitted = _Fitted(policy, settings, block, is_signed)
    if new:
        fitted.extend(new, given)
    try:
        return fitted.chat.prompt(tools=listed, context=documents)
    finally:
        _recent.put(fitted, len(fitted.messages), fitted.size)


def _take(
    given: list[Any], settings: _Settings, context: Text | None, is_checked: bool = False
) -> _Fitted | None:
    """Remove and return the longest held start of a list, so that no other thread adds to it."""
    suitable = [each for each in _recent.values() if each.suits(settings, context)]
    for each in sorted(suitable, key=lambda each: -len(each.messages)):
        copies = each.messages if is_checked else each.as_given
        size = len(copies)
        if count_unchanged(copies, given) == size and _recent.remove(each):
            if len(each.messages) == size:
                return each
            _recent.put(each, len(each.messages), each.size)  # Another thread added to it.
    return None


def _checked_from(given: list[Any], start: int) -> list[Json]:
    try:
        return checked_messages((given[start:],))
    except InvalidInput:  # Again, so that the error numbers the message as in the whole list.
        return checked_messages((given,))[start:]


def _listed(value: Any) -> Any:
    """Read an iterator into a list, since it is needed twice."""
    return list(value) if isinstance(value, Iterator) else value
