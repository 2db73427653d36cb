"""Choose which policies and budgets to run, searching for the cheapest that keeps the facts."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from memory_core.analysis.compare.costs import Terms
from memory_core.analysis.compare.rows import Pricer, Row
from memory_core.analysis.compare.study import Study
from memory_core.errors import InvalidInput
from memory_core.messages import makes_calls
from memory_core.policies.budgets import rounded_up, takes_budget, with_budget
from memory_core.policies.keep_all import AsObserved, KeepAll
from memory_core.policies.spec import in_words, parse_spec, spec_of

Progress = Callable[[float, str], object]
"""A callback, given the share done and what is running. It may raise to stop; trials are kept."""

USUAL = ("window", "window:evict_to=0.75", "summary", "recall", "hybrid")
MASKING = "window:evict_to=0.75,mask_tools_after=4"

_RUNGS = 5
_HALVINGS = 4
_LARGER, _GROWTH = 3, 1.25
# The least budget at which a window that evicts in batches stays above the shortest cached prefix.
_CACHEABLE = 1.5


@dataclass(frozen=True)
class Plan:
    """The policies and budgets that the user asks for, and whether to search beyond them."""

    policies: tuple[str, ...] = ()
    """By default the usual ones. One without a limit runs at each budget, if there are any."""
    budgets: tuple[int, ...] = ()
    """By default, in a search, five from the least that fits towards the largest prompt."""
    search: bool = True

    def __post_init__(self) -> None:
        for policy in self.policies:
            if not parse_spec(policy).can_simulate:
                raise InvalidInput(
                    "as-observed is no policy to run; it is shown for any log that has it."
                )
        if min(self.budgets, default=1) < 1:
            raise InvalidInput(f"A budget is at least 1 token, not {min(self.budgets)}.")
        if self.budgets and self.policies and not any(map(takes_budget, self.policies)):
            raise InvalidInput(
                "No policy here can take a budget; name one without limits, such as window."
            )


class Search:
    """Runs a plan: each policy at each budget, and then further budgets that may be cheaper.

    A family is a policy without its budget. A row is acceptable if its prompts are valid and it
    keeps enough facts, and an agent's task.
    """

    def __init__(self, study: Study, terms: Terms, plan: Plan, progress: Progress) -> None:
        self._study, self._terms, self._plan, self._progress = study, terms, plan, progress
        self.pricer = Pricer(study, terms)
        self._rows: dict[str, Row] = {}
        self._done = self._expected = 0

    def rows(self) -> list[Row]:
        """Run the plan. Return keep-all, each policy by rising budget, then any observed run."""
        plan, policies = self._plan, self._plan.policies or _usual_policies(self._study)
        sweeps = plan.search or bool(plan.budgets)
        families = [policy for policy in policies if sweeps and takes_budget(policy)]
        budgets = (plan.budgets or self._default_budgets()) if families else ()
        halvings, larger = (_HALVINGS, _LARGER) if plan.search else (0, 0)
        self._expected = len(policies) + len(families) * (len(budgets) + halvings - 1) + larger
        typed = [policy for policy in policies if _keeps_all(policy)]
        keep_all = self._run(typed[0] if typed else KeepAll.name)
        found: dict[str, list[Row]] = {}
        for policy in (policy for policy in policies if policy not in typed):
            specs = [with_budget(policy, n) for n in budgets] if policy in families else [policy]
            found[policy] = [self._run(spec) for spec in specs]
        for number, family in enumerate(families if plan.search else ()):
            self._expected = self._done + _HALVINGS * (len(families) - number) + _LARGER
            found[family] += self._bisect(family, found[family])
        searched = [(row, f) for f in families for row in found[f]] if plan.search else []
        if acceptable := [pair for pair in searched if self._is_acceptable(pair[0])]:
            best, family = min(acceptable, key=lambda pair: pair[0].relative_cost)
            found[family] += self._try_larger(family, best, found[family])
        rows = {keep_all.policy: keep_all}
        for group in found.values():
            rows |= {row.policy: row for row in sorted(group, key=lambda row: row.budget or 0)}
        return [*rows.values(), *([self._run(AsObserved.name)] if self._study.is_observed else [])]

    @cached_property
    def _ceiling(self) -> int:
        """The budget beyond which nothing changes, or the model's context limit if that is less."""
        return int(min(self._study.largest_prompt, self._terms.our_limit))

    def _default_budgets(self) -> list[int]:
        """Space budgets geometrically from the least that fits towards the ceiling."""
        least = min(rounded_up(self._study.least_budget), max(self._ceiling, 1))
        ratio = max(self._ceiling / least, 1)
        rungs = {rounded_up(least * ratio ** (rung / _RUNGS)) for rung in range(1, _RUNGS)}
        return sorted({least, *(rung for rung in rungs if rung < self._ceiling)})

    def _bisect(self, family: str, tried: Sequence[Row]) -> Iterable[Row]:
        """Bisect below the family's least acceptable budget, while that could be the cheapest."""
        good = [row.budget or 0 for row in tried if self._is_acceptable(row)]
        high = min(good, default=self._ceiling)
        below = [row for row in tried if (row.budget or 0) < high]
        failing = max(below, key=lambda row: row.budget or 0, default=None)
        low = (failing.budget or 1) if failing else max(self._study.least_budget - 1, 1)
        if not good and self._ceiling < self._study.largest_prompt and self._may_win(failing):
            yield (at_limit := self._run(with_budget(family, max(self._ceiling, 1))))
            if not self._is_acceptable(at_limit):
                return
        for _ in range(_HALVINGS):
            middle = int(float(f"{math.sqrt(low * high):.2g}"))
            if not (low < middle < high and self._may_win(failing)):
                break
            yield (row := self._run(with_budget(family, middle)))
            if failing and not good and row.input_tokens == failing.input_tokens:
                return  # It is not for lack of room that it fails.
            if self._is_acceptable(row):
                high = middle
            else:
                low, failing = middle, row
        # A prompt too short to be cached can cost more than a longer one.
        cacheable = rounded_up(self._terms.rules[0].least * _CACHEABLE)
        if good and high < cacheable < self._ceiling and self._may_win(failing):
            yield self._run(with_budget(family, cacheable))

    def _try_larger(self, family: str, best: Row, tried: Sequence[Row]) -> Iterable[Row]:
        """Try budgets above the best: evicting less often can save more in cache than it costs."""
        budgets, low = {row.budget or 0 for row in tried}, best.budget or 1
        for step in range(1, _LARGER + 1):
            budget = rounded_up(low * _GROWTH**step)
            if budget < self._ceiling and budget not in budgets and self._may_win(best):
                yield self._run(with_budget(family, budget))

    def _is_acceptable(self, row: Row) -> bool:
        return row.is_valid and row.keeps(self._terms.keep)

    def _may_win(self, smaller: Row | None) -> bool:
        """Tell whether a budget above `smaller`'s could cost less than every acceptable row.

        A larger budget sends no less, and no cache serves a token for less than its price.
        """
        if smaller is None or smaller.too_large:
            return True
        tariff = self._terms.tariffs[0]
        share = min(tariff.cached_price, tariff.write_price, 1)
        floor = smaller.costs[0].uncached_dollars * share
        acceptable = filter(self._is_acceptable, self._rows.values())
        return all(floor < row.costs[0].dollars for row in acceptable)

    def _run(self, policy: str) -> Row:
        if policy not in self._rows:
            played, words = 0, in_words(spec_of(parse_spec(policy)))

            def tick(messages: int) -> None:
                nonlocal played
                played += messages
                done = self._done + played / self._study.size
                self._progress(min(done / max(self._expected, 1), 1), words)

            self._rows[policy] = self.pricer.row(policy, self._study.trial(policy, tick))
            self._done += not _keeps_all(policy)
        return self._rows[policy]


def _usual_policies(study: Study) -> tuple[str, ...]:
    """Add to the usual policies one that masks tool results, and one that keeps an agent's task."""
    policies = list(USUAL)
    if any(any(map(makes_calls, each.keep_all.messages)) for each in study.conversations):
        policies.append(MASKING)
    if turns := [each.task.turn for each in study.conversations if each.task]:
        policies.append(f"window:evict_to=0.75,keep_first={max(turns)}")
    return tuple(policies)


def _keeps_all(spec: str) -> bool:
    return parse_spec(spec).name == KeepAll.name
