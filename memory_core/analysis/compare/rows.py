"""A trial under the user's prices, limits and choice of facts."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from memory_core.analysis.checker import PROBLEMS
from memory_core.analysis.compare.own_facts import OWN
from memory_core.analysis.compare.study import Study, Trial
from memory_core.analysis.compare.subject import Subject
from memory_core.analysis.compare.tariffs import TARIFFS, CacheRules, Tariff, Usage
from memory_core.counting.vocabularies import encoding_name
from memory_core.errors import InvalidInput
from memory_core.policies.as_observed import AsObserved
from memory_core.policies.keep_all import KeepAll
from memory_core.policies.spec import parse_spec, spec_of

OVER_CONTEXT = "over_context"


@dataclass(frozen=True)
class Terms:
    tariffs: tuple[Tariff, ...] = TARIFFS
    """Costs are ranked under the first."""
    factor: float = 1.0
    """The model's tokens for each of ours."""
    context_limit: int | None = None
    """In the model's tokens."""
    keep: float = 0.95
    """The share of the needed facts to keep."""
    struck: frozenset[str] = frozenset()
    """Values that are no facts."""

    def __post_init__(self) -> None:
        if not 0 <= self.keep <= 1:
            raise InvalidInput(
                f"The share to keep is from 0 to 1, such as 0.95, not {self.keep:g}."
            )
        if not 0.01 <= self.factor <= 100:
            raise InvalidInput(f"The token factor is from 0.01 to 100, not {self.factor:g}.")
        if self.context_limit is not None and self.context_limit < 1:
            raise InvalidInput(f"The context limit is at least 1, not {self.context_limit}.")

    @property
    def rules(self) -> tuple[CacheRules, ...]:
        return tuple(tariff.rules(self.factor) for tariff in self.tariffs)


class Cost(NamedTuple):
    """Of the prompts and any summariser. The replies cost the same under every policy."""

    cached_tokens: int
    dollars: float
    uncached_dollars: float


@dataclass(frozen=True)
class Row:
    policy: str
    """As the user typed it."""
    spec: str
    input_tokens: int
    summariser_tokens: int
    costs: tuple[Cost, ...]
    """Under each tariff."""
    relative_cost: float
    """Keep-all with caching is 1."""
    facts_needed: int
    missed: list[int]
    """Indexes into the study's `uses`, rising."""
    own_missed: int
    clean_share: float | None
    """Of the conversations that need any fact, those with no miss. None if there are none."""
    problems: dict[str, int]
    invalid_prompts: int
    too_large: int
    defects: int
    largest_prompt: int

    @property
    def facts_kept(self) -> int:
        return self.facts_needed - len(self.missed)

    @property
    def kept_share(self) -> float | None:
        return self.facts_kept / self.facts_needed if self.facts_needed else None

    @property
    def is_valid(self) -> bool:
        return not (self.invalid_prompts or self.too_large)

    @property
    def is_observed(self) -> bool:
        return self.spec == AsObserved.name

    @property
    def budget(self) -> int | None:
        budget: int | None = getattr(parse_spec(self.spec), "max_tokens", None)
        return budget

    @property
    def family(self) -> str:
        """Its spec without the budget."""
        return with_budget(self.spec, None) if self.budget else self.spec

    def keeps(self, share: float) -> bool:
        """A fact that the user added counts whatever the share."""
        return self.facts_kept >= (share - 1e-9) * self.facts_needed and not self.own_missed

    def misses(self, use: int) -> bool:
        return self.missed[bisect_left(self.missed, use) :][:1] == [use]


class Pricer:
    """Makes the rows of one study under one set of terms."""

    def __init__(self, study: Study, terms: Terms) -> None:
        self._study, self._terms = study, terms
        struck = {value.casefold() for value in terms.struck}
        self.counted = {
            index
            for index, (_, need) in enumerate(study.uses)
            if need.kind == OWN or need.value.casefold() not in struck
        }
        """Indexes into the study's `uses`."""
        self.needy = len({study.uses[index].subject for index in self.counted})
        """How many conversations need any fact."""
        self._unit = self._costs(study.trial(KeepAll.name))[0].dollars

    def row(self, policy: str, trial: Trial) -> Row:
        terms, uses, costs = self._terms, self._study.uses, self._costs(trial)
        missed = [index for index in trial.missed if index in self.counted]
        limit = (terms.context_limit or float("inf")) / terms.factor
        sound, faulty = (sum(n > limit for n in sizes) for sizes in (trial.sound, trial.faulty))
        problems = {**trial.problems, **({OVER_CONTEXT: sound + faulty} if sound + faulty else {})}
        troubled = len({uses[index].subject for index in missed})
        return Row(
            policy=policy,
            spec=spec_of(parse_spec(policy)),
            input_tokens=trial.input_tokens,
            summariser_tokens=sum(trial.summariser),
            costs=costs,
            relative_cost=costs[0].dollars / self._unit if self._unit else 1.0,
            facts_needed=len(self.counted),
            missed=missed,
            own_missed=sum(uses[index].need.kind == OWN for index in missed),
            clean_share=1 - troubled / self.needy if self.needy else None,
            problems=problems,
            invalid_prompts=len(trial.faulty) + sound,
            too_large=trial.too_large,
            defects=trial.defects,
            largest_prompt=max(trial.sound + trial.faulty, default=0),
        )

    def _costs(self, trial: Trial) -> tuple[Cost, ...]:
        terms, (read, written) = self._terms, trial.summariser
        return tuple(
            Cost(
                trial.usage[rules].cached,
                *(
                    terms.factor * tariff.dollars(trial.input_tokens + read, usage, written)
                    for usage in (trial.usage[rules], Usage())
                ),
            )
            for tariff, rules in zip(terms.tariffs, terms.rules, strict=True)
        )


def with_budget(spec: str, budget: int | None) -> str:
    return spec_of(replace(parse_spec(spec), max_tokens=budget))  # type: ignore[call-arg]


def reported_factor(subjects: Sequence[Subject]) -> float | None:
    """Reported tokens for each of ours, over the calls to models that are not OpenAI's."""
    ours = theirs = 0
    for subject in subjects:
        for step in subject.observed.steps if subject.observed else ():
            if step.report.get("input_tokens") and not _is_openai(str(step.report.get("model"))):
                ours += step.prompt.tokens
                theirs += step.report["input_tokens"]
    return min(max(round(theirs / ours, 2), 0.01), 100) if ours else None


def _is_openai(model: str) -> bool:
    try:
        return bool(encoding_name(model.rpartition("/")[2]))
    except InvalidInput:
        return False


MEASURES = (
    "A needed fact is a distinctive value (an id, number, date, code, e-mail address or name) that "
    "a reply or its tool arguments use, and that first came from an earlier user message or tool "
    "result. It counts once a step, and is kept if it stands anywhere in that step's prompt.",
    "This shows whether the model could have seen a value, not whether it would have used it well. "
    "It cannot see instructions, preferences or anything put in other words. The replies are those "
    "of the transcript under every policy, so a value that one reply repeats is there for the "
    "next, even if the first could not have known it.",
    "Costs are of the prompts and of any summariser's calls. Replies cost the same under every "
    "policy, and are left out. Each conversation starts with an empty cache, which is taken to hit "
    "whenever the provider's rules allow.",
)

_KINDS = {**PROBLEMS, OVER_CONTEXT: "Over the context limit"}


def percent(share: float | None) -> str:
    """Never 100% of less than all, nor 0% of more than none. A share of nothing is a dash."""
    if share is None:
        return "–"
    if 0.9 <= share < 1:
        return f"{math.floor(share * 1000 + 1e-9) / 10:g}%"
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def facts_kept(row: Row) -> str:
    if not row.facts_needed:
        return percent(None)
    return f"{row.facts_kept:,} of {row.facts_needed:,} ({percent(row.kept_share)})"


def dollars(amount: float) -> str:
    """To three figures, or to the cent."""
    amount = float(f"{amount:.3g}") if amount < 1 else amount  # It may round up to a new digit.
    places = 2 - math.floor(math.log10(amount)) if 0 < amount < 1 else 2
    return f"${amount:,.{min(places, 8)}f}"


def cached_share(row: Row, tariff: int = 0) -> str:
    return f"{row.costs[tariff].cached_tokens / (row.input_tokens or 1):.0%}"


def faults(row: Row) -> str:
    """Empty for a valid row. One prompt may have several."""
    counts = {**row.problems, **({"too_large": row.too_large} if row.too_large else {})}
    return ", ".join(f"{_KINDS[code].lower()} ({count:,})" for code, count in counts.items())
