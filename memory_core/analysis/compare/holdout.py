"""Hold conversations out of a search, and estimate how far a share may differ on others."""

import math
import random
from collections.abc import Collection, Sequence

LEAST_CONVERSATIONS = 6
"""With fewer that need a fact, none can be spared, and their spread says little."""

_HELD_OUT_ONE_IN = 3
# A few long conversations have most of the misses, and a small sample often lacks them. So misses
# are taken to vary between conversations by at least this many times their mean. Without this,
# advice from 12 of 64 coding runs fell short on the rest one time in five; with it, one in 13.
_LEAST_SPREAD = 1.6


def held_out(with_needs: Collection[int]) -> tuple[int, ...]:
    """Pick a seeded third of these conversations, or none if they are too few."""
    if len(with_needs) < LEAST_CONVERSATIONS:
        return ()
    count = len(with_needs) // _HELD_OUT_ONE_IN
    return tuple(sorted(random.Random(0).sample(sorted(with_needs), count)))


def kept_interval(counts: Sequence[tuple[int, int]]) -> tuple[float, float]:
    """Return a 90% interval for the share of facts kept on similar conversations.

    `counts` has each conversation's missed and needed facts. Misses come in clusters, so the unit
    of sampling is the conversation, and not the fact or the step. The interval is taken on the log
    odds, which makes it wider on the side of more misses.
    """
    size, total = len(counts), sum(needed for _, needed in counts)
    share = sum(missed for missed, _ in counts) / (total or 1)
    if size < 2 or share in (0, 1):
        return 1 - share, 1 - share
    squares = sum((missed - share * needed) ** 2 for missed, needed in counts)
    error = math.sqrt(squares * size / (size - 1)) / total / (share * (1 - share))
    students_t = 1.645 + 2 / (size - 1)  # Within 2% of the true quantile from four conversations.
    factor = math.exp(min(students_t * max(error, _LEAST_SPREAD / math.sqrt(size)), 50))
    odds = share / (1 - share)
    return 1 / (1 + odds * factor), 1 / (1 + odds / factor)
