"""List the stored conversations, reading as little of their logs as possible."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple
from weakref import WeakKeyDictionary

from memory_core.engine.log.state import decode_state
from memory_core.engine.memory import Memory, heads_of
from memory_core.engine.write.journal import Deleted
from memory_core.errors import NewerDataError
from memory_core.messages import EPOCH
from memory_core.stores import Head


@dataclass(frozen=True)
class Listed:
    """What a list shows of a conversation, all of it read from its head."""

    id: str
    title: str | None
    updated_at: datetime
    owner: str | None
    policy: str = ""
    messages: int = 0
    turns: int = 0
    tokens: int = 0
    trouble: str = ""
    """Why the figures are missing, if they are."""
    is_newer: bool = False

    @property
    def name(self) -> str:
        return self.title or self.id


class Dated(NamedTuple):
    conversation: Listed
    talked_at: datetime
    """The time of its last message; or of its last write, if it has none that can be read."""


# By a log's origin and its number of messages, which together name one message for good.
_last_message_times = WeakKeyDictionary[Memory, dict[tuple[int, int], datetime | None]]()


def listing(memory: Memory, limit: int | None = None) -> list[Listed]:
    """List the conversations, the most recently written first."""
    return [listed(head) for head in heads_of(memory, limit)]


def by_last_message(memory: Memory) -> list[Dated]:
    """List the conversations, the most recently talked in first.

    A head only tells when it was written, which a renaming or an import also changes. So the end
    of each log is read once, and again only after it has gained a message.
    """
    known, times, found = _last_message_times.get(memory, {}), {}, []
    for head in heads_of(memory):
        each = listed(head)
        key = head.origin, each.messages
        times[key] = known[key] if key in known else _time_of(memory, head, each.messages - 1)
        found.append(Dated(each, times[key] or each.updated_at))
    _last_message_times[memory] = times
    return sorted(found, key=lambda each: (each.talked_at, each.conversation.id), reverse=True)


def _time_of(memory: Memory, head: Head, seq: int) -> datetime | None:
    if seq < 0:
        return None
    try:
        [message] = memory.services.journal.messages(head, seq, seq + 1)
    except (Deleted, NewerDataError):
        return None
    return None if message.damaged else EPOCH + timedelta(microseconds=message.micros)


def listed(head: Head) -> Listed:
    known = (head.key.id, head.title, EPOCH + timedelta(microseconds=head.updated_at), head.owner)
    try:
        state = decode_state(head.body)
    except NewerDataError:
        return Listed(*known, trouble="Written by a newer release", is_newer=True)
    if state is None:
        return Listed(*known, trouble="Damaged; it is rebuilt from its log when opened")
    return Listed(*known, state.spec, state.size, state.users, state.tokens)
