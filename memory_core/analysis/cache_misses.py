"""Where a logged application's prompt stops beginning as the one before, and why.

A provider's cache serves only such a common beginning.
"""

from itertools import pairwise
from typing import NamedTuple

from memory_core.analysis.compare.prefixes import part_at, shared_messages
from memory_core.analysis.compare.shapes import Shape, Shapes
from memory_core.engine import Snapshot
from memory_core.policies.as_observed import AsObserved
from memory_core.spans import covers


class CacheMiss(NamedTuple):
    reusable: int
    """The tokens of the whole messages with which both prompts begin."""
    before: int
    """Those of all the messages of the prompt before."""
    cause: str

    @property
    def explanation(self) -> str:
        share = f"only the first {self.reusable:,}" if self.reusable else "none"
        return (
            f"Cache miss: {self.cause}, so a provider can reuse {share} of the {self.before:,} "
            "tokens of the prompt before"
        )


def cache_misses(past: Snapshot) -> dict[int, CacheMiss]:
    """By the seq of the step's reply. Compare weighs the cache under our own policies."""
    steps = [step for step in past.steps if step.observed and step.policy == AsObserved.name]
    misses: dict[int, CacheMiss] = {}
    shapes = Shapes(past.messages if steps else ())
    for before, now in pairwise(map(shapes.of, steps)):
        size, tokens = shared_messages(shapes, before, now)
        whole_size, whole_tokens = before.breakpoints[-1]
        if size < whole_size:
            misses[now.step.seq] = CacheMiss(
                tokens, whole_tokens, _cause(shapes, before, now, size)
            )
    return misses


def _cause(shapes: Shapes, before: Shape, now: Shape, position: int) -> str:
    if position == 0 and (before.has_tools or now.has_tools):
        return "the tool definitions changed"
    old, new = part_at(shapes, before, position), part_at(shapes, now, position)
    if old is None or old.start < 0:
        return "text that the application had put in changed"
    if shapes.messages[old.start].kind == "system":
        is_there = new and new.start >= 0 and shapes.messages[new.start].kind == "system"
        return f"the system message {'changed' if is_there else 'is no longer in its place'}"
    if not covers(now.step.spans, old.start):
        return f"message #{old.start} is no longer sent"
    if new and new.start == old.start:
        return f"message #{old.start} is sent in other words"
    return f"something was put before message #{old.start}"
