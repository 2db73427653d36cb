"""Price a lane's prompts, with Compare's arithmetic and its example prices."""

from itertools import pairwise
from typing import NamedTuple

from memory_core.analysis.compare.cache import cache_usage
from memory_core.analysis.compare.tariffs import TARIFFS, Usage
from memory_core.analysis.prefixes import Layouts
from memory_core.analysis.timeline import Timeline
from memory_core.counting import make_counter

# Never the dashboard's own prices: a lesson's claim must be true on every machine.
TARIFF = TARIFFS[0]

_CONVERSATIONS = 1000


class Bar(NamedTuple):
    """One step's tokens in the cost chart."""

    turn: int
    tokens: int
    cached: int


class Bill(NamedTuple):
    """The total tokens and cost of a lane's prompts."""

    tokens: int
    cached: int
    cost: float
    """In dollars, for a thousand such conversations, since one costs a fraction of a cent."""
    uncached_cost: float
    bars: tuple[Bar, ...]

    @property
    def cached_percent(self) -> int:
        return round(100 * self.cached / max(self.tokens, 1))


def bill_of(timeline: Timeline, with_bars: bool) -> Bill:
    layouts, counter = Layouts(timeline.past.messages), make_counter(timeline.past.state.counter)
    steps = [step for step in timeline.past.steps if not step.too_large]

    def usage(count: int) -> Usage:
        return cache_usage(layouts, steps[:count], [TARIFF.rules(1)], counter)[0]

    # Compare gives only sums, so a step's share is what it adds to the sum before it.
    sums = [usage(count).cached for count in range(len(steps) + 1)] if with_bars else []
    bars = (
        Bar(step.turn, step.prompt.tokens, after - before)
        for step, (before, after) in zip(steps, pairwise(sums), strict=False)
    )
    tokens, whole = timeline.input_tokens, usage(len(steps))
    cost, uncached = (_CONVERSATIONS * TARIFF.dollars(tokens, each) for each in (whole, Usage()))
    return Bill(tokens, whole.cached, cost, uncached, tuple(bars))
