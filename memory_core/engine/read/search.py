"""Searches messages. It reads the logs, so every store gives the same results."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from memory_core.engine.arguments import checked_time
from memory_core.engine.log.codec import decode_messages
from memory_core.engine.log.state import decode_state
from memory_core.engine.log.validation import most_messages
from memory_core.errors import InvalidInput, NewerDataError
from memory_core.json_data import checked_copy, unescaped
from memory_core.messages import KINDS, Message, folded, makes_calls, readable
from memory_core.stores import Head, Store

Time = datetime | str | float
Range = tuple[float | None, float | None]
Test = Callable[[Message], bool]

_MESSAGES_A_READ = 2000
_MISSING = object()

_log = logging.getLogger("memory_core")


class Hit(NamedTuple):
    """A message that a search found."""

    conversation: str
    """Its id."""
    message: Message


class Query(NamedTuple):
    """The arguments of `Memory.search` that choose messages."""

    text: str | None = None
    role: str | Sequence[str] | None = None
    since: Time | None = None
    until: Time | None = None
    metadata: Mapping[str, Any] | None = None
    metadata_text: Mapping[str, str] | None = None
    metadata_range: Mapping[str, Range] | None = None

    def tests(self) -> list[Test]:
        """List the tests that a message must pass, cheapest first. Refuse any wrong type."""
        tests = [] if self.role is None else [_role_test(self.role)]
        if self.since is not None or self.until is not None:
            since = -math.inf if self.since is None else checked_time(self.since)
            until = math.inf if self.until is None else checked_time(self.until)
            tests.append(lambda message: since <= message.micros < until)
        makers = {"metadata": _equal, "metadata_text": _holding, "metadata_range": _within}
        for name, make in makers.items():
            wanted = {} if getattr(self, name) is None else getattr(self, name)
            if not (isinstance(wanted, Mapping) and all(isinstance(key, str) for key in wanted)):
                raise InvalidInput(f"{name} takes a dict whose keys are text, not {wanted!r}.")
            tests += [_of_metadata(key, make(value)) for key, value in wanted.items()]
        if self.text is not None:
            tests.append(_text_test(self.text))
        return tests


def hits(store: Store, heads: Iterable[Head], tests: Sequence[Test]) -> Iterator[Hit]:
    for head in heads:
        try:
            for message in _messages(store, head):
                if all(test(message) for test in tests):
                    yield Hit(head.key.id, message)
        except NewerDataError as error:
            _log.warning("The search passes over %r, where %s", head.key.id, error)


def _messages(store: Store, head: Head) -> Iterator[Message]:
    """Read a stretch at a time, so that neither a long history nor an early hit costs much."""
    state = decode_state(head.body)
    size = min(state.size, most_messages(head.length)) if state else 1
    starts = list(range(0, size, _MESSAGES_A_READ))
    for start, stop in zip(starts, [*starts[1:], None], strict=False):
        for entry in store.read(head, start, stop):
            found = decode_messages(entry.body)
            yield from (m for m in found if m.seq >= start and (stop is None or m.seq < stop))


def _role_test(role: object) -> Test:
    roles: list[Any] = list(role) if isinstance(role, list | tuple | set | frozenset) else [role]
    for each in roles:
        if not isinstance(each, str) or each not in KINDS:
            raise InvalidInput(f"There is no role {each!r}; use one of {', '.join(KINDS)}.")
    kinds = {KINDS[each] for each in roles}
    return lambda message: message.kind in kinds


def _text_test(wanted: str) -> Test:
    """Match the text as it is stored, and in tool calls and results also with escapes decoded."""
    holds = _holding(wanted)

    def test(message: Message) -> bool:
        text = readable(message)
        has_escapes = "\\" in text and (message.kind == "tool" or makes_calls(message))
        return holds(text) or (has_escapes and holds(unescaped(text)))

    return test


def _of_metadata(key: str, holds: Callable[[Any], bool]) -> Test:
    def test(message: Message) -> bool:
        value: Any = message.metadata
        for part in [key] if key in value else key.split("."):
            value = value.get(part, _MISSING) if isinstance(value, dict) else _MISSING
        return value is not _MISSING and holds(value)

    return test


def _equal(wanted: Any) -> Callable[[Any], bool]:
    plain = checked_copy(wanted, "The metadata to search for")
    return lambda value: value == plain and isinstance(value, bool) == isinstance(plain, bool)


def _holding(text: Any) -> Callable[[Any], bool]:
    if not isinstance(text, str):
        raise InvalidInput(f"The text to search for must be text, not {text!r}.")
    needle = folded(text)
    return lambda value: isinstance(value, str) and needle in folded(value)


def _within(bounds: Any) -> Callable[[Any], bool]:
    is_pair = isinstance(bounds, tuple | list) and len(bounds) == 2
    if not (is_pair and all(each is None or _is_number(each) for each in bounds)):
        raise InvalidInput(f"A range is (least, most), with None for an open end; not {bounds!r}.")
    least, most = bounds
    return lambda x: _is_number(x) and (least is None or least <= x) and (most is None or x <= most)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
