"""Find the facts that a run keeps only because its budget is too small for newer messages.

A turn that cannot fit even alone is evicted ahead of older ones. If that happens to most turns, the
window stands still, and keeps an old fact that a larger budget would lose.
"""

from bisect import bisect_left
from itertools import accumulate

from memory_core.analysis.facts.presence import Finder
from memory_core.engine import Snapshot
from memory_core.policies.spec import parse_spec
from memory_core.records import Left, StepTaken

_TOO_LARGE = ("oversize_tokens", "oversize_messages", "reply_too_large")
# Passing over a single turn or round is what a policy should do with one huge message.
_LEAST_MESSAGES = 4


class Accidents:
    """Tells which of the facts that one replay kept were kept by accident."""

    def __init__(self, past: Snapshot, spec: str) -> None:
        drops = [
            (newest, sum(stop - start for start, stop in record.spans))
            for newest, record in past.after_seqs()
            if isinstance(record, Left) and record.reason in _TOO_LARGE
        ]
        self._times = [newest for newest, _ in drops]
        self._totals = [0, *accumulate(count for _, count in drops)]
        self._messages = past.messages
        kept: int = getattr(parse_spec(spec), "keep_first", 0) or 0
        # `keep_first` reaches at least to the first reply.
        self._kept_turns = max(kept, past.steps[0].turn) if kept and past.steps else kept

    def includes(self, record: StepTaken, seq: int, finder: Finder, value: str) -> bool:
        """Tell whether most messages between the value and the step at `seq` were too large."""
        if self._dropped(0, seq) < _LEAST_MESSAGES:
            return False
        holders = finder.holders(value)
        held = [
            self._messages[holder]
            for start, stop in record.spans
            for holder in holders[bisect_left(holders, start) : bisect_left(holders, stop)]
        ]
        if not held or any(m.kind == "system" or m.turn <= self._kept_turns for m in held):
            return False  # The policy means to keep it.
        said = max(message.seq for message in held)
        dropped = self._dropped(said, seq)
        return dropped >= _LEAST_MESSAGES and 2 * dropped > seq - said - 1

    def _dropped(self, start: int, stop: int) -> int:
        first, last = (bisect_left(self._times, seq) for seq in (start, stop))
        return self._totals[last] - self._totals[first]
