"""Find one family's cheapest acceptable budget, and give up early on what cannot win.

A family is a policy without its budget. Its budgets come from a fixed ladder, so that a change of
goal alters which rungs are tried and never the rungs. The search ends when each rung has been tried
or ruled out: by a larger budget that keeps too little, or by a smaller one that is plainly dearer
than the leader. Neither cost nor facts move smoothly with the budget, so a close call rules out
less.
"""

import math
from typing import NamedTuple

from memory_core.analysis.compare.choice import Judge
from memory_core.analysis.compare.rows import OVER_CONTEXT, Row
from memory_core.analysis.compare.runs import Numbers
from memory_core.policies.budgets import rounded_up, with_budget

# Round numbers about an eighth apart, which repeat at each power of ten.
_RUNGS = (10, 11, 12, 14, 16, 18, 20, 22, 25, 28, 32, 36, 40, 45, 50, 56, 63, 70, 80, 90)
_MOST_RUNS, _MOST_PROBES = 12, 2
_BATCHES = 4
# From one rung to the next, cost can fall by about this much, and misses by about this factor.
_COST_NOISE, _MISS_NOISE = 1.04, 1.25
# A family that is slow to replay must promise this saving to go on.
_WORTH_PROBING = 0.97
# A run stops once it is so many times over the misses allowed, or over the leader's cost so far.
_HOPELESS, _FAR_DEARER = 1.5, 1.3
# The least budget at which a window that evicts in batches stays above the shortest cached prefix.
_CACHEABLE = 1.5


def ladder(least: int, most: int) -> list[int]:
    """List the budgets that a search may try: both ends, and the rungs between them."""
    rungs = (rung * 10**power for power in range(len(str(most))) for rung in _RUNGS)
    return sorted({least, most, *(rung for rung in rungs if least < rung < most)})


def nearest(budgets: list[int], wanted: float) -> int:
    return min(budgets, key=lambda budget: max(budget / wanted, wanted / budget))


class Outcome(NamedTuple):
    """What a run showed, on the conversations that it got through."""

    row: Row
    numbers: Numbers
    keeps_too_little: bool
    cost_to_leader: float

    @property
    def budget(self) -> int:
        return self.row.budget or 1


class BudgetSearch:
    """Tries budgets of a family against the leader, the cheapest acceptable run so far.

    With `probes`, a family that is slow to replay must match the leader on the first conversations.
    """

    def __init__(self, judge: Judge, family: str, leader: Row | None, probes: bool) -> None:
        self._judge, self._runs, self._family = judge, judge.runs, family
        self._leader, self._probes = leader, probes
        self.outcomes: list[Outcome] = []
        self.least = judge.least_budget(family)
        self.most = max(
            int(min(rounded_up(self._runs.study.largest_prompt), judge.limit)), self.least
        )
        self.budgets = ladder(self.least, self.most)
        cacheable = self._runs.terms.rules.least * _CACHEABLE
        self._cacheable = next((each for each in self.budgets if each >= cacheable), 0)

    @property
    def finished(self) -> list[str]:
        """The runs that were not stopped early."""
        return [each.row.policy for each in self.outcomes if each.numbers == self._judge.numbers]

    def run(self) -> None:
        start = self._leader and self._leader.budget
        budget: int | None = nearest(self.budgets, start or math.sqrt(self.least * self.most))
        while budget and len(self.outcomes) < _MOST_RUNS:
            self._try(budget)
            stopped = len(self.outcomes) - len(self.finished)
            if self.outcomes[-1].row.steps_without_task or (
                self._probes and stopped >= _MOST_PROBES
            ):
                return
            budget = self._next_budget()

    def _try(self, budget: int) -> None:
        outcome = self._race(with_budget(self._family, budget))
        self.outcomes.append(outcome)
        is_finished = outcome.numbers == self._judge.numbers
        if is_finished and outcome.cost_to_leader < 1 and self._judge.accepts(outcome.row.policy):
            self._leader = outcome.row

    def _race(self, policy: str) -> Outcome:
        """Run a few conversations at a time, and stop once the policy has plainly lost."""
        runs, everyone = self._runs, self._judge.numbers
        needed = sum(runs.pricer.needs[number] for number in everyone)
        allowed, batch = (1 - runs.terms.keep) * needed, math.ceil(len(everyone) / _BATCHES)
        for size in range(batch, len(everyone), batch):
            row = runs.row(policy, numbers := everyone[:size])
            cost = self._cost_to_leader(row, numbers)
            lost = row.facts_needed - row.facts_kept
            if row.steps_without_task or row.too_large or lost > _HOPELESS * allowed:
                return Outcome(row, numbers, True, cost if size > batch or self._probes else 0)
            if self._leader and cost >= (_WORTH_PROBING if self._probes else _FAR_DEARER):
                fewer = row.facts_kept < runs.row(self._leader.policy, numbers).facts_kept
                return Outcome(row, numbers, fewer and not row.keeps(runs.terms.keep), cost)
        row = runs.row(policy, everyone)
        too_little = not (self._judge.accepts(policy) or OVER_CONTEXT in row.problems)
        return Outcome(row, everyone, too_little, self._cost_to_leader(row, everyone))

    def _cost_to_leader(self, row: Row, numbers: Numbers) -> float:
        if not self._leader or row.too_large:  # A step that cannot fit is charged as keep-all's.
            return 0
        return row.relative_cost / (self._runs.row(self._leader.policy, numbers).relative_cost or 1)

    def _next_budget(self) -> int | None:
        """Choose among the rungs that are still open, beginning with the lowest gap."""
        tried = sorted(self.outcomes, key=lambda each: each.budget)
        for low, high in zip([None, *tried], [*tried, None], strict=True):
            start, stop = low.budget if low else 0, high.budget if high else math.inf
            gap = [budget for budget in self.budgets if start < budget < stop]
            if gap and (wanted := self._wanted(low, high, gap)):
                return nearest(gap, wanted)
        return None

    def _wanted(self, low: Outcome | None, high: Outcome | None, gap: list[int]) -> float | None:
        """Guess the best budget in the gap between two runs, or return None if none can win."""
        if high and high.keeps_too_little:
            return gap[-1] if self._is_near_miss(high) and not self._is_dear(high) else None
        if not low:
            return self._below(high) if high else None
        if self._is_dear(low):
            if high and not self._is_dear(high):
                return gap[-1]
            # A prompt too short to be cached can cost more than a longer one.
            cached = self._cacheable * self._runs.terms.tariff.cached_price
            could_gain = low.keeps_too_little or cached < low.budget
            return self._cacheable if self._cacheable in gap and could_gain else None
        if not low.keeps_too_little:
            return None if OVER_CONTEXT in low.row.problems else gap[0]
        if high:
            return self._between(low, high)
        sent = [each.row.input_tokens for each in self.outcomes if not each.row.too_large]
        is_stuck = len(set(sent)) < len(sent)  # It is not for lack of room that it fails.
        return None if is_stuck else self._above(low)

    def _is_dear(self, outcome: Outcome) -> bool:
        cost = outcome.cost_to_leader
        if outcome.numbers == self._judge.numbers:  # The leader may have changed since.
            cost = self._cost_to_leader(outcome.row, outcome.numbers)
        leads = self._leader and self._leader.family == outcome.row.family
        return cost >= (_WORTH_PROBING if self._probes and not leads else _COST_NOISE)

    def _is_near_miss(self, outcome: Outcome) -> bool:
        allowed, lost = 1 - self._runs.terms.keep, self._judge.lost_share(outcome.row)
        return outcome.numbers == self._judge.numbers and allowed < lost <= allowed * _MISS_NOISE

    def _between(self, low: Outcome, high: Outcome) -> float:
        worse, better = (self._judge.lost_share(each.row) for each in (low, high))
        allowed = 1 - self._runs.terms.keep
        way = (worse - allowed) / (worse - better) if worse > allowed > better > 0 else 0.5
        return float(low.budget * (high.budget / low.budget) ** min(max(way, 0.3), 0.7))

    def _scale(self, outcome: Outcome) -> float:
        """Guess the factor to the budget that just meets the goal: misses fall as its square."""
        allowed = max(1 - self._runs.terms.keep, 1e-9)
        return math.sqrt(self._judge.lost_share(outcome.row) / allowed)

    def _below(self, high: Outcome) -> float:
        halfway = math.sqrt(self.least / high.budget) if high.budget > 2 * self.least else 0
        scale = min(max(self._scale(high), halfway), 0.88)
        return high.budget * min(scale, 0.9 / max(high.cost_to_leader, 0.9))

    def _above(self, low: Outcome) -> float:
        halfway = max(math.sqrt(self.most / low.budget), 2)
        scale = self._scale(low)
        is_for_share = scale > 1 and not low.row.own_missed
        return low.budget * (min(max(scale, 1.15), halfway) if is_for_share else halfway**0.7)
