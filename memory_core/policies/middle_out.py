"""`middle-out`: keep both ends of the conversation."""

from collections.abc import Sequence
from dataclasses import dataclass

from memory_core.policies.decisions import Evict
from memory_core.policies.evicting import Evicting
from memory_core.policies.parts import Part
from memory_core.policies.window import Window


@dataclass(frozen=True)
class MiddleOut(Evicting):
    name = "middle-out"
    title = "Middle out"
    description = (
        "Evicts from the middle, and keeps both ends: the opening, which often sets the task, and "
        "the newest turns. Models attend least to the middle of a long prompt."
    )

    def choose(self, candidates: Sequence[Part], window: Window) -> Evict:
        """Pick the part in which the middle token of the talk lies, or else the nearest."""
        talk = [message for message in window.held if message.kind != "system"]
        remaining = sum(message.tokens for message in talk) / 2
        middle = next(each for each in talk if (remaining := remaining - each.tokens) <= 0)
        reaching = (part for part in candidates if part.messages[-1].seq >= middle.seq)
        part = next(reaching, candidates[-1])
        if part is candidates[0] and part.messages[0] is talk[0] and len(candidates) > 1:
            part = candidates[1]  # A long opening may reach the middle, but is still an end.
        return Evict(part, why="it was nearest to the middle of the window")
