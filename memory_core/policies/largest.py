"""`largest`: free the most room with each eviction."""

from collections.abc import Sequence
from dataclasses import dataclass

from memory_core.policies.decisions import Evict
from memory_core.policies.evicting import Evicting
from memory_core.policies.parts import Part, finest
from memory_core.policies.window import Window


@dataclass(frozen=True)
class Largest(Evicting):
    name = "largest"
    title = "Largest first"
    description = (
        "Evicts the round or turn with the most tokens, so that as many small ones as possible "
        "stay, whatever their age."
    )

    def choose(self, candidates: Sequence[Part], window: Window) -> Evict:
        part = max(finest(candidates), key=lambda part: part.tokens)
        return Evict(part, why=f"at {part.tokens:,} tokens, its {part.kind} was the largest")
