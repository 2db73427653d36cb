"""Policies as a plugin's author would write them, chosen to strain the base class."""

import zlib
from dataclasses import dataclass

from memory_core.policies import (
    Evict,
    Evicting,
    ProfileSection,
    RecallSection,
    Shorten,
    SummarySection,
)


@dataclass(frozen=True)
class Smallest(Evicting):
    name = "test-smallest"
    title = "Smallest first"
    description = "Evicts the part with the fewest tokens."

    def choose(self, candidates, window):
        return min(candidates, key=lambda part: part.tokens)


class Oldest(Smallest):
    name = "test-oldest"

    def choose(self, candidates, window):
        return candidates[0]


class Newest(Smallest):
    name = "test-newest"

    def choose(self, candidates, window):
        part = candidates[-1]
        return Evict(part, why=f"it was the newest of {len(candidates)}", score=part.tokens / 7)


class Halving(Smallest):
    name = "test-halving"

    def choose(self, candidates, window):
        longest = max((m for part in candidates for m in part.messages), key=lambda m: m.tokens)
        return Shorten(longest, longest.tokens // 2, why="it was the longest")


class Erratic(Smallest):
    """Makes every kind of decision, by a checksum of the window."""

    name = "test-erratic"

    def choose(self, candidates, window):
        number = zlib.crc32(b"%d" % window.tokens)
        part = candidates[number % len(candidates)]
        message = part.messages[number % len(part.messages)]
        return [part, *part.rounds, Shorten(message, number % 200, rank=len)][
            number // 7 % (len(part.rounds) + 2)
        ]


class Remembering(Halving):
    name = "test-remembering"
    sections = (RecallSection(0.2), SummarySection(0.3), ProfileSection())


POLICIES = [Smallest, Oldest, Newest, Halving, Erratic, Remembering]
