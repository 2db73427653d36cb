"""The protocol that the summary, recall and the profile implement."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from memory_core.json_data import Json
from memory_core.messages import Message

if TYPE_CHECKING:
    from memory_core.engine.write.change import Change
    from memory_core.engine.write.composer import PromptComposer
    from memory_core.engine.write.journal import Opened


class SectionSource(ABC):
    """Makes one section's text during one write, or one `prompt()`.

    The methods are listed in the order in which they are called. A write that loses a race begins
    a new `Change` with the same source, so that slow work is not repeated.
    """

    def before_write(self, messages: Sequence[Json]) -> None:
        """Do the slow work for messages that are about to be added, while no lock is held."""
        return None

    def on_begin(self, change: Change) -> None:
        """Put what the section's text takes now into the window's `section_tokens`."""
        return None

    def on_added(self, change: Change, message: Message) -> None:
        """Store whatever goes with a new message."""
        return None

    def on_evicted(self, change: Change, messages: Sequence[Message]) -> None:
        """Take in messages that the policy has evicted for a limit."""
        return None

    @abstractmethod
    def render(self, change: Change, composer: PromptComposer) -> None:
        """Give the section's text to the prompt that is being made, as far as it has room."""

    def after_commit(self, change: Change, written: Opened) -> None:
        """Follow up on a stored change. This must not fail."""
        return None
