"""The list of stored conversations, from their heads alone."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from memory_core.engine.memory import Memory, heads_of
from memory_core.engine.state import decode_state
from memory_core.errors import NewerDataError
from memory_core.messages import EPOCH
from memory_core.stores import Head


@dataclass(frozen=True)
class Listed:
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


def listing(memory: Memory, limit: int | None = None) -> list[Listed]:
    """The most recently written first."""
    return [listed(head) for head in heads_of(memory, limit)]


def listed(head: Head) -> Listed:
    known = (head.key.id, head.title, EPOCH + timedelta(microseconds=head.updated_at), head.owner)
    try:
        state = decode_state(head.body)
    except NewerDataError:
        return Listed(*known, trouble="Written by a newer release", is_newer=True)
    if state is None:
        return Listed(*known, trouble="Damaged; it is rebuilt from its log when opened")
    return Listed(*known, state.spec, state.size, state.users, state.tokens)
