"""`random`: the baseline that a policy must beat."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

from memory_core.policies.decisions import Evict
from memory_core.policies.evicting import Evicting
from memory_core.policies.parameters import Count, parameter
from memory_core.policies.parts import Part
from memory_core.policies.window import Window


@dataclass(frozen=True)
class RandomChoice(Evicting):
    name = "random"
    title = "Random"
    description = "Evicts any turn or round, by a seed. It is the baseline that a policy must beat."

    seed: int = parameter(
        Count(least=0), "Seed", "The same seed makes the same choices.", default=0, phrase="seed {}"
    )

    def choose(self, candidates: Sequence[Part], window: Window) -> Evict:
        # A generator would be state to store. A hash of the occasion needs none.
        occasion = b"%d %d %d" % (self.seed, window.held[-1].seq, len(window.held))
        drawn = int.from_bytes(blake2b(occasion, digest_size=8).digest()) % len(candidates)
        why = f"it was drawn at random, out of {len(candidates):,}"
        return Evict(candidates[drawn], why=why if candidates[1:] else "nothing else could go")
