"""`fit`: a policy's prompt for a list of messages that another framework owns.

An application calls it with a longer list each time. So the conversations of recent calls are held
in memory, and a list that begins with one of them only adds what is new.
"""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from memory_core.copies import Copier, count_unchanged
from memory_core.counting import DEFAULT_COUNTER, CounterChoice
from memory_core.engine.arguments import checked_messages, new_id
from memory_core.engine.attachments import Context, MessageInputs, Tools, context_text, tools_text
from memory_core.engine.memory import Memory, WindowsOnlyMemory
from memory_core.engine.prompt import Prompt
from memory_core.engine.recent_lists import RecentLists
from memory_core.engine.write.steps import NewMessages
from memory_core.errors import InvalidInput, PromptTooLarge
from memory_core.json_data import Json, to_json
from memory_core.messages import in_place_flags
from memory_core.models.embedders import Embedder
from memory_core.policies.base import Policy
from memory_core.policies.spec import DEFAULT_POLICY, parse_spec, spec_of
from memory_core.reasoning import has_claudes_signature
from memory_core.records import Text

TooLarge = Literal["raise", "send"]

_log = logging.getLogger("memory_core.fit")


class _Settings(NamedTuple):
    """All that the earlier steps of a list depend on, besides its messages."""

    policy: Policy
    counter: CounterChoice
    embedder: Embedder | None
    tools: Text | None
    """They weigh on every step, as they would have live, so batches fall in the same places."""


class _Contexts(NamedTuple):
    """What the steps of a list are taken to have been sent as context."""

    earlier: Text | None
    """In earlier turns. Its words are unknown, but any will do to void what was signed then."""
    latest: Text | None


_NO_CONTEXTS = _Contexts(None, None)
_UNKNOWN_CONTEXT = context_text("(unknown)")


class _Fitted:
    """A list that has been worked through, as a conversation that can go on."""

    def __init__(self, settings: _Settings, is_signed: bool) -> None:
        self.settings, self.is_signed = settings, is_signed
        self.messages: list[Json] = []
        self.as_given: list[Any] = []
        """What equals each message as the caller gave it, which may be an SDK's object."""
        self.size = 0
        self._contexts = _NO_CONTEXTS
        # A signature holds only beside the context and the recalled text that its own step was
        # sent. The clock stands still, since a list has no times.
        memory = (Memory if is_signed else WindowsOnlyMemory)(
            policy=spec_of(settings.policy),
            counter=settings.counter,
            embedder=settings.embedder,
            clock=lambda: 0,
        )
        self.chat = memory.conversation(new_id())

    def can_add(self, messages: list[Json], contexts: _Contexts) -> bool:
        """Tell whether its steps are those that a fresh call would take, on the longer list."""
        if not self.is_signed:
            return not any(map(has_claudes_signature, messages))
        if contexts.earlier != self._contexts.earlier:
            return False
        if contexts.earlier is None:
            return True
        has_replied = any(m["role"] == "assistant" for m in self.messages[_turn(self.messages) :])
        is_same_turn = all(data["role"] != "user" for data in messages)
        return not has_replied or (is_same_turn and contexts == self._contexts)

    def extend(self, messages: list[Json], given: list[Any], contexts: _Contexts) -> None:
        """Add checked messages. `given` is the whole list, which ends with them."""
        start, copier = len(self.messages), Copier()
        self.messages += messages
        has_instruction = any(data["role"] in ("system", "developer") for data in messages)
        flags = (
            in_place_flags(self.messages)[start:] if has_instruction else [False] * len(messages)
        )
        self._contexts = earlier, latest = contexts if self.is_signed else _NO_CONTEXTS
        turn = _turn(messages)
        inputs = [
            MessageInputs(0, self.settings.tools, earlier if index < turn else latest, flag)
            for index, flag in enumerate(flags)
        ]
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
    too_large: TooLarge = "raise",
) -> Prompt:
    """Return the prompt that `policy` makes of a list of messages. Stores nothing."""
    if isinstance(messages, str | dict) or not isinstance(messages, Iterable):
        raise InvalidInput("fit takes a list of messages.")
    check_too_large(too_large)
    given, listed, documents = list(messages), _listed(tools), _listed(context)
    settings = _Settings(parse_spec(policy), counter, embedder, tools_text(listed))
    contexts = _Contexts(None if context is None else _UNKNOWN_CONTEXT, context_text(documents))
    while True:
        fitted = _worked_through(given, settings, contexts)
        try:
            return fitted.chat.prompt(tools=listed, context=documents)
        except PromptTooLarge as error:
            limit = f"max_{error.unit}"
            if too_large == "raise" or getattr(settings.policy, limit, None) != error.limit:
                raise
            _log.warning("Over the limit, and sent all the same. %s", error)
            wider: dict[str, Any] = {limit: error.needed}
            settings = settings._replace(policy=replace(settings.policy, **wider))
            # Earlier steps were not made under this limit, so nothing signed at them may be sent.
            contexts = _Contexts(_UNKNOWN_CONTEXT, _UNKNOWN_CONTEXT)
        finally:
            _recent.put(fitted, len(fitted.messages), fitted.size)


def check_too_large(value: object) -> None:
    if value not in ("raise", "send"):
        raise InvalidInput(f'too_large takes "raise" or "send", not {value!r}.')


def _worked_through(given: list[Any], settings: _Settings, contexts: _Contexts) -> _Fitted:
    # Most lists are found as they are, which spares checking the old messages again.
    if fitted := _take(given, settings):
        new = _checked_from(given, len(fitted.messages))
    else:
        checked = checked_messages((given,))
        fitted = _take(checked, settings, is_checked=True)
        new = checked[len(fitted.messages) :] if fitted else checked
    if fitted is None or not fitted.can_add(new, contexts):
        new = [*fitted.messages, *new] if fitted else new
        fitted = _Fitted(settings, any(map(has_claudes_signature, new)))
    if new:
        fitted.extend(new, given, contexts)
    return fitted


def _take(given: list[Any], settings: _Settings, is_checked: bool = False) -> _Fitted | None:
    """Remove and return the longest held start of a list, so that no other thread adds to it."""
    suitable = [each for each in _recent.values() if each.settings == settings]
    for each in sorted(suitable, key=lambda each: -len(each.messages)):
        copies = each.messages if is_checked else each.as_given
        size = len(copies)
        if count_unchanged(copies, given) == size and _recent.remove(each):
            if len(each.messages) == size:
                return each
            _recent.put(each, len(each.messages), each.size)  # Another thread added to it.
    return None


def _turn(messages: list[Json]) -> int:
    """Find the newest user message, or else the start."""
    return next((at for at in reversed(range(len(messages))) if messages[at]["role"] == "user"), 0)


def _checked_from(given: list[Any], start: int) -> list[Json]:
    try:
        return checked_messages((given[start:],))
    except InvalidInput:  # Again, so that the error numbers the message as in the whole list.
        return checked_messages((given,))[start:]


def _listed(value: Any) -> Any:
    """Read an iterator into a list, since it is needed twice."""
    return list(value) if isinstance(value, Iterator) else value
