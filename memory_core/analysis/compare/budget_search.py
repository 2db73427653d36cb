"""Find one family's cheapest acceptable budget, and give up early on what cannot win.

A family is a policy without its budget. The search takes a larger budget to keep more and to cost
more. So a run that keeps too little, and already costs as much as the leader, ends its family.
"""

import math
from typing import NamedTuple

from memory_core.analysis.compare.choice import Judge
from memory_core.analysis.compare.rows import OVER_CONTEXT, Row
from memory_core.analysis.compare.runs import Numbers
from memory_core.policies.budgets import rounded_up, with_budget

_MOST_RUNS, _MOST_PROBES = 10, 2
_BATCHES = 4
# Budgets or costs that are closer than these are not told apart.
_NEAR_BUDGET, _NEAR_COST = 1.08, 0.97
# A run stops once it is so many times over the misses allowed, or over the leader's cost so far.
_HOPELESS, _FAR_DEARER = 1.5, 1.3
# The least budget at which a window that evicts in batches stays above the shortest cached prefix.
_CACHEABLE = 1.5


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
        self._cacheable = rounded_up(self._runs.terms.rules.least * _CACHEABLE)

    @property
    def finished(self) -> list[str]:
        """The runs that were not stopped early."""
        return [each.row.policy for each in self.outcomes if each.numbers == self._judge.numbers]

    def run(self) -> None:
        start = self._leader and self._leader.budget
        budget: float | None = start or math.sqrt(self.least * self.most)
        while budget and len(self.outcomes) < _MOST_RUNS and self._try(budget):
            stopped = len(self.outcomes) - len(self.finished)
            if self.outcomes[-1].row.steps_without_task or (
                self._probes and stopped >= _MOST_PROBES
            ):
                return
            budget = self._next_budget()
        # A prompt too short to be cached can cost more than a longer one.
        if self._leads() and (best := self._leader):
            tariff = self._runs.terms.tariff
            could_gain = self._cacheable * tariff.cached_price < (best.budget or 0)
            if could_gain and (best.budget or 0) < self._cacheable < self.most:
                self._try(self._cacheable)

    def _leads(self) -> bool:
        return any(self._leader and self._leader.policy == x.row.policy for x in self.outcomes)

    def _try(self, wanted: float) -> bool:
        """Run a round budget near this one. Return False if it has been tried."""
        budget = min(max(int(float(f"{wanted:.2g}")), self.least), self.most)
        if any(each.budget == budget for each in self.outcomes):
            return False
        outcome = self._race(with_budget(self._family, budget))
        self.outcomes.append(outcome)
        is_finished = outcome.numbers == self._judge.numbers
        if is_finished and outcome.cost_to_leader < 1 and self._judge.accepts(outcome.row.policy):
            self._leader = outcome.row
        return True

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
            if self._leader and cost >= (_NEAR_COST if self._probes else _FAR_DEARER):
                fewer = row.facts_kept < runs.row(self._leader.policy, numbers).facts_kept
                return Outcome(row, numbers, fewer and not row.keeps(runs.terms.keep), cost)
        row = runs.row(policy, everyone)
        too_little = not (self._judge.accepts(policy) or OVER_CONTEXT in row.problems)
        return Outcome(row, everyone, too_little, self._cost_to_leader(row, everyone))

    def _cost_to_leader(self, row: Row, numbers: Numbers) -> float:
        if not self._leader or row.too_large:  # A step that cannot fit is charged as keep-all's.
            return 0
        return row.relative_cost / (self._runs.row(self._leader.policy, numbers).relative_cost or 1)

    def _next_budget(self) -> float | None:
        enough = [each for each in self.outcomes if not each.keeps_too_little]
        high = min(enough, key=lambda each: each.budget, default=None)
        below = [each for each in self.outcomes if not high or each.budget < high.budget]
        if not (low := max(below, key=lambda each: each.budget, default=None)):
            return self._below(high) if high else None
        cost = low.cost_to_leader
        if low.numbers == self._judge.numbers:  # The leader may have changed since.
            cost = self._cost_to_leader(low.row, low.numbers)
        if cost >= _NEAR_COST:
            return self._cacheable if not high and low.budget < self._cacheable else None
        if not high:
            sent = [each.row.input_tokens for each in below if not each.row.too_large]
            is_stuck = len(set(sent)) < len(sent)  # It is not for lack of room that it fails.
            return None if is_stuck else self._above(low)
        if high.budget <= low.budget * _NEAR_BUDGET:
            return None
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
