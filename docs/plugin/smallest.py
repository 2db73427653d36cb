from dataclasses import dataclass

from memory_core.policies import Evicting


@dataclass(frozen=True)
class Smallest(Evicting):
    name = "smallest"
    title = "Smallest first"
    description = "Evicts the part with the fewest tokens."

    def choose(self, candidates, window):
        return min(candidates, key=lambda part: part.tokens)
