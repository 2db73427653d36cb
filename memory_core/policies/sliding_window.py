"""The sliding window: the newest whole turns that fit."""

from collections.abc import Sequence
from dataclasses import dataclass

from memory_core.errors import PromptTooLarge
from memory_core.policies.decisions import Decision
from memory_core.policies.evicting import Evicting
from memory_core.policies.parts import Part
from memory_core.policies.thinking import drop_signatures
from memory_core.policies.window import Window


@dataclass(frozen=True)
class SlidingWindow(Evicting):
    name = "window"
    title = "Sliding window"
    description = (
        "Holds the newest whole turns within its limits, whichever binds first. Instructions "
        "and pinned turns stay, and a tool call is never parted from its results."
    )

    def choose(self, candidates: Sequence[Part], window: Window) -> Decision:
        return candidates[0]

    def _make_room(self, window: Window) -> PromptTooLarge | None:
        return None if self._slide(window) else super()._make_room(window)

    def _slide(self, window: Window) -> bool:
        """Evict the oldest turn, if it is a question and a reply and that is all it takes.

        This is only a short cut. `choose` would do the same, but a chat comes here at every turn.
        """
        held, start = window.held, window.opening_instructions()
        if self.evict_to < 1 or self.keep_first or window.pinned_turns or len(held) < start + 3:
            return False
        question, reply, following = held[start : start + 3]
        tokens = window.tokens + window.reserved
        excess = self._excess(tokens, len(held))
        if not (excess and reply.kind == "assistant" and following.kind == "user"):
            return False
        if self._excess(tokens - question.tokens - reply.tokens, len(held) - 2):
            return False
        window.evict(start, start + 2, *excess)
        if window.notes:
            drop_signatures(window)
        return True
