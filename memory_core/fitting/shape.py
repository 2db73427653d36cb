"""What `fit` must know of an API's or a framework's messages to convert them, and back."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from memory_core.json_data import Json

STANDING = "standing"
"""The role of what is no instruction but must never be evicted, such as a provider's compaction."""
UNSEEN = "unseen"
"""The role of a framework's bookkeeping, which always stays and which no model reads."""


class Piece(NamedTuple):
    """A message, or as much of one as has a single role, with what a policy sees of it."""

    source: Any
    """The caller's own value, which only its shape reads."""
    role: str
    """A role of OpenAI's chat messages, `STANDING` or `UNSEEN`."""
    parts: Sequence[Json] = ()
    """Its content, as parts of a chat message."""
    calls: Sequence[Json] = ()
    """Its tool calls, as those of a chat message."""
    answers: str | None = None
    """The id of the call whose result it is."""
    is_fixed: bool = False
    """True for a result that has no valid masked or shortened form, such as a screenshot."""
    opens: Sequence[str] = ()
    """The ids by which a later reply may refer to it."""
    continues: Sequence[str] = ()
    """The ids in an earlier reply without which it is invalid."""
    name: str | None = None
    """The speaker's, if it is sent."""
    needs_reply: bool = False
    """True for reasoning that is valid only if the rest of its reply follows it."""


Parts = Sequence[Json | None]
"""What a policy left of each of a piece's parts. None stands for one that it removed."""


class Shape(ABC):
    """Reads one kind of message, and writes a policy's changes into copies of it."""

    joins_replies = True
    """Whether consecutive assistant messages are one reply, to be kept or evicted whole."""
    has_system_messages = True
    """Whether an instruction that a policy adds may go in the list."""

    @abstractmethod
    def pieces(self, position: int, message: Any) -> Iterator[Piece]:
        """Take a message apart, in the order of sending. What has no piece is never sent."""

    @abstractmethod
    def edited(self, piece: Piece, parts: Parts, calls: Sequence[Json]) -> Any:
        """Return a copy of the piece's source, with these parts and these calls' arguments."""

    @abstractmethod
    def with_block(self, source: Any, text: str) -> Any:
        """Return a copy of a user piece's source, with a text before its own content."""

    def read_fields(self, messages: Sequence[Any]) -> list[Any]:
        """Give, for each message, all that its pieces depend on. By default that is the whole."""
        return list(messages)

    def rebuilt(self, message: Any, sources: list[Any]) -> Any:
        """Make a copy of a message from its pieces' sources. By default it is its only piece."""
        return sources[0]

    def message(self, role: str, text: str) -> Any:
        """Make a user or system message that a policy adds."""
        return {"role": role, "content": text}

    def arranged(self, sent: list[tuple[int, Any]], given: Sequence[Any]) -> list[tuple[int, Any]]:
        """Move what an eviction has left in a place that is not valid. Each has its position."""
        return sent
