"""Apply the user's prices and limits to a trial to make a row of results, and format rows."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from memory_core.analysis.checker import PROBLEMS
from memory_core.analysis.compare.costs import COSTS_MEASURED, Cost, Terms, cost_of
from memory_core.analysis.compare.holdout import kept_interval
from memory_core.analysis.compare.own_facts import OWN
from memory_core.analysis.compare.study import Study, Trial
from memory_core.policies.base import limits_of
from memory_core.policies.budgets import budget_of, with_budget
from memory_core.policies.keep_all import AsObserved, KeepAll
from memory_core.policies.spec import parse_spec, spec_of

OVER_CONTEXT = "over_context"
BY_ACCIDENT = "keeps facts by accident"

_PROBLEM_TITLES = {**PROBLEMS, OVER_CONTEXT: "Over the context limit"}

MEASURES = (
    "A needed fact is a distinctive value (an id, number, date, code, e-mail address, name, path, "
    "identifier or copied line) that a reply or its tool arguments use, and that first came from "
    "an earlier user message or tool result. It counts once a step, and is kept if it stands "
    "anywhere in that step's prompt.",
    "A step has a miss if its prompt lacks any fact that it needs; the share is of the steps that "
    "need one. An agent's run also has a task, the user message that it set out to answer, "
    "which every step needs whole. A chat has none.",
    "This shows whether the model could have seen a value, not whether it would have used it well. "
    "It cannot see instructions, preferences or anything put in other words. The replies are those "
    "of the transcript under every policy, so a value that one reply repeats is there for the "
    "next, even if the first could not have known it.",
    COSTS_MEASURED,
)
"""The paragraphs that tell a reader what the figures measure."""


@dataclass(frozen=True)
class Row:
    """The results of one policy at one budget. A comparison's rows cover all its conversations."""

    policy: str
    """The spec as the user typed it."""
    spec: str
    input_tokens: int
    summariser_tokens: int
    cost: Cost
    relative_cost: float
    """Its cost, where keep-all with caching is 1."""
    facts_needed: int
    """Those that were found. Facts that the user added count in no share."""
    likely_kept: tuple[float, float]
    """The range in which `kept_share` probably lies for conversations like these."""
    missed: list[int]
    """Ascending indexes into the study's `uses`, of found and added facts."""
    own_missed: int
    """How many of those misses are of facts that the user added."""
    by_accident: int
    """How many of the found facts were kept only because newer messages were too large to stay."""
    own_by_accident: int
    clean_share: float | None
    """The share with no miss among the conversations that need a fact. None if none does."""
    steps_with_needs: int
    steps_with_miss: int
    agent_steps: int
    """The steps of agents' runs, which have a task to keep. 0 if there are only chats."""
    steps_without_task: int
    problems: dict[str, int]
    invalid_prompts: int
    too_large: int
    defects: int
    largest_prompt: int

    @property
    def facts_kept(self) -> int:
        return self.facts_needed - len(self.missed) + self.own_missed

    @property
    def kept_share(self) -> float | None:
        return self.facts_kept / self.facts_needed if self.facts_needed else None

    @property
    def miss_share(self) -> float | None:
        """The share with a miss among the steps that need a fact. None if none does."""
        return self.steps_with_miss / self.steps_with_needs if self.steps_with_needs else None

    @property
    def is_valid(self) -> bool:
        return not (self.invalid_prompts or self.too_large)

    @property
    def is_observed(self) -> bool:
        return self.spec == AsObserved.name

    @property
    def is_reference(self) -> bool:
        """Whether it reads ahead, so that no application could run it."""
        return parse_spec(self.spec).needs_future

    @property
    def budget(self) -> int | None:
        return budget_of(self.spec)

    @property
    def has_limit(self) -> bool:
        return any(limits_of(parse_spec(self.spec)))

    @property
    def family(self) -> str:
        """Its spec without the budget."""
        return with_budget(self.spec, None) if self.budget else self.spec

    def keeps(self, share: float) -> bool:
        """Tell whether it keeps this share of the needed facts, all the user's, and any task.

        What it keeps by accident does not count.
        """
        is_enough = self.facts_kept - self.by_accident >= (share - 1e-9) * self.facts_needed
        return is_enough and not (
            self.own_missed or self.own_by_accident or self.steps_without_task
        )

    def rests_on_accident(self, share: float) -> bool:
        """Tell whether its figures meet the goal, but only with what it keeps by accident."""
        at_face_value = replace(self, by_accident=0, own_by_accident=0)
        return at_face_value.keeps(share) and not self.keeps(share)

    def misses(self, use: int) -> bool:
        return self.missed[bisect_left(self.missed, use) :][:1] == [use]


class Pricer:
    """Turns trials into rows under one set of terms, for the conversations at `numbers` or all."""

    def __init__(self, study: Study, terms: Terms, numbers: Sequence[int] | None = None) -> None:
        self._study, self._terms = study, terms
        struck, uses = {value.casefold() for value in terms.struck}, study.uses
        self.counted = {
            index
            for number in (range(len(study.conversations)) if numbers is None else numbers)
            for index in study.uses_in(number)
            if uses[index].need.kind == OWN or uses[index].need.value.casefold() not in struck
        }
        """The indexes into the study's `uses` of the facts that were not struck."""
        found = [index for index in self.counted if uses[index].need.kind != OWN]
        self.needs = Counter(uses[index].conversation for index in found)
        """How many found facts each conversation needs, if it needs any."""
        self._steps_with_needs = self._count_steps(found)
        self._unit = cost_of(study.trial(KeepAll.name, numbers=numbers).traffic, terms).dollars

    def row(self, policy: str, trial: Trial) -> Row:
        terms, uses, cost = self._terms, self._study.uses, cost_of(trial.traffic, self._terms)
        missed = [index for index in trial.missed if index in self.counted]
        limit = terms.our_limit
        valid, faulty = (
            sum(n > limit for n in sizes) for sizes in (trial.valid_sizes, trial.faulty_sizes)
        )
        problems = {**trial.problems, **({OVER_CONTEXT: valid + faulty} if valid + faulty else {})}
        found = [index for index in missed if uses[index].need.kind != OWN]
        misses = Counter(uses[index].conversation for index in found)
        lucky = [uses[index] for index in trial.by_accident if index in self.counted]
        accidents = Counter(use.conversation for use in lucky if use.need.kind != OWN)
        counts = [(misses[n] + accidents[n], self.needs[n]) for n in sorted(self.needs)]
        return Row(
            policy=policy,
            spec=spec_of(parse_spec(policy)),
            input_tokens=sum(each.input_tokens for each in trial.traffic),
            summariser_tokens=sum(sum(each.summariser) for each in trial.traffic),
            cost=cost,
            relative_cost=cost.dollars / self._unit if self._unit else 1.0,
            facts_needed=self.needs.total(),
            likely_kept=kept_interval(counts),
            missed=missed,
            own_missed=len(missed) - len(found),
            by_accident=accidents.total(),
            own_by_accident=len(lucky) - accidents.total(),
            clean_share=1 - len(misses) / len(self.needs) if self.needs else None,
            steps_with_needs=self._steps_with_needs,
            steps_with_miss=self._count_steps(found),
            agent_steps=trial.agent_steps,
            steps_without_task=trial.steps_without_task,
            problems=problems,
            invalid_prompts=len(trial.faulty_sizes) + valid,
            too_large=trial.too_large,
            defects=trial.defects,
            largest_prompt=max(trial.valid_sizes + trial.faulty_sizes, default=0),
        )

    def _count_steps(self, indexes: Iterable[int]) -> int:
        uses = (self._study.uses[index] for index in indexes)
        return len({(number, need.step) for number, need in uses})


def percent(share: float | None) -> str:
    """Format a share, never rounding up to 100% or down to 0%. None becomes a dash."""
    if share is None:
        return "–"
    if 0.9 <= share < 1:
        return f"{math.floor(share * 1000 + 1e-9) / 10:g}%"
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def part_of(part: int, whole: int) -> str:
    """Format a count as "3 of 12 (25%)", or as a dash if there is nothing to count."""
    return f"{part:,} of {whole:,} ({percent(part / whole)})" if whole else percent(None)


def facts_kept(row: Row) -> str:
    return part_of(row.facts_kept, row.facts_needed)


def steps_with_miss(row: Row) -> str:
    return part_of(row.steps_with_miss, row.steps_with_needs)


def steps_without_task(row: Row) -> str:
    return part_of(row.steps_without_task, row.agent_steps)


def dollars(amount: float) -> str:
    """Format an amount to three significant figures below a dollar, and else to the cent."""
    amount = float(f"{amount:.3g}") if amount < 1 else amount  # It may round up to a new digit.
    places = 2 - math.floor(math.log10(amount)) if 0 < amount < 1 else 2
    return f"${amount:,.{min(places, 8)}f}"


def cached_share(row: Row) -> str:
    return f"{row.cost.cached_tokens / (row.input_tokens or 1):.0%}"


def flaws(row: Row, keep: float) -> str:
    """List the row's faults, and say if it meets the goal only by accident."""
    accident = BY_ACCIDENT if row.rests_on_accident(keep) else ""
    return ", ".join(filter(None, [faults(row), accident]))


def faults(row: Row) -> str:
    """List the row's faults with their counts; "" if it is valid. One prompt may have several."""
    counts = {**row.problems, **({"too_large": row.too_large} if row.too_large else {})}
    return ", ".join(
        f"{_PROBLEM_TITLES[code].lower()} ({count:,})" for code, count in counts.items()
    )
