"""Run policies on one conversation, and report each as a row that can be drawn step by step."""

from functools import cached_property
from typing import NamedTuple

from memory_core.analysis.checker import PROBLEMS
from memory_core.analysis.compare.conversations import PreparedConversation
from memory_core.analysis.compare.rows import Pricer
from memory_core.analysis.compare.study import Study
from memory_core.analysis.compare.terms import terms_for
from memory_core.analysis.explore.fates import Fate, fates_of
from memory_core.analysis.explore.outline import Outline, outline_of
from memory_core.analysis.facts.presence import Presence
from memory_core.analysis.misses import task_by_step
from memory_core.analysis.replay import Tick, no_tick
from memory_core.analysis.timeline import MESSAGE_KINDS, Timeline
from memory_core.engine import Snapshot
from memory_core.models.embedders import Embedder
from memory_core.policies.budgets import budget_of, rounded_up
from memory_core.policies.spec import policy_if_known

_CURVE_POINTS = 10
# A curve's smallest budget, as a share of its largest.
_CURVE_SPAN = 1 / 30
# From this many tokens, a quarter of them still holds enough messages to choose among.
_LONG = 8000


class RowStep(NamedTuple):
    """One step's prompt under one policy."""

    tokens: int
    is_sent: bool
    """False if it could not fit. The rest then describes the window as it stood."""
    added: dict[str, int]
    """The tokens of what is no message of the window, by kind: tools, a summary and so on."""
    places: list[int | None]
    """Where it has each value that the step needs, as `Presence.place` gives. None is a miss."""
    has_task: bool | None
    problems: list[tuple[str, str]]
    """The title and the explanation of each fault of the prompt."""


class Row(NamedTuple):
    """All that one policy does with a conversation."""

    misses: int
    """How many steps lack something that they need."""
    cost: float
    """As Compare gives it under its default terms: keep-all is 1."""
    defects: int
    steps: list[RowStep]
    fates: list[list[Fate]]
    """By seq."""


class Exploration:
    """One conversation, prepared once for any number of policies and budgets.

    A policy is a spec, or "as-observed" for the conversation's own record. No replay is kept.
    """

    def __init__(self, conversation: PreparedConversation, embedder: Embedder | None = None):
        self.conversation, terms = conversation, terms_for([conversation])
        self._study = Study([conversation], terms.rules, embedder=embedder)
        self._pricer = Pricer(self._study, terms)
        self.outline: Outline = outline_of(conversation)
        self.largest_prompt = self._study.largest_prompt
        """The budget from which nothing has to leave."""

    def past(self, spec: str, tick: Tick = no_tick) -> Snapshot:
        return self._study.past(0, spec, tick)

    def row(self, spec: str, tick: Tick = no_tick) -> Row:
        past = self.past(spec, tick)
        timeline, places = Timeline(past), self._places(past)
        tasks = task_by_step(past, self.conversation.task)
        steps = [
            RowStep(
                moment.step.prompt.tokens,
                moment.step.too_large is None,
                {k: n for k, n in moment.tokens_by_kind.items() if n and k not in MESSAGE_KINDS},
                found,
                has_task,
                [(PROBLEMS[problem.code], problem.explanation) for problem in moment.problems],
            )
            for moment, found, has_task in zip(timeline.moments, places, tasks, strict=True)
        ]
        priced = self._pricer.row(spec, self._study.measure(spec, [past]))
        misses = sum(None in found for found in places)
        return Row(misses, priced.relative_cost, past.defects, steps, fates_of(timeline))

    def misses(self, spec: str, tick: Tick = no_tick) -> int:
        """Return only a row's `misses`, which is quicker."""
        return sum(None in found for found in self._places(self.past(spec, tick)))

    @cached_property
    def usual_budget(self) -> int:
        """A budget at which policies have to choose: the record's own, if it made them."""
        observed, largest = self.conversation.observed, self.largest_prompt
        if observed and policy_if_known(spec := observed.state.spec):
            own = budget_of(spec)
            if own and own < largest:
                return own
        first = min(self.conversation.keep_all.steps[0].prompt.tokens, largest)
        if largest >= _LONG:
            return rounded_up(first + (largest - first) / 4)
        # In a short conversation, what the last step cannot do without may be most of it.
        essentials = self._study.past(0, "window:max_tokens=1", no_tick).steps[-1].too_large
        return rounded_up(max((first + largest) / 2, essentials.needed if essentials else 0))

    @cached_property
    def curve_budgets(self) -> list[int]:
        """Budgets in equal ratios, from one that the first step fits to one that all do.

        The ends and the middle come first, so that a curve takes its shape early.
        """
        high = self.largest_prompt
        low = max(self.conversation.keep_all.steps[0].prompt.tokens, high * _CURVE_SPAN, 1)
        last = _CURVE_POINTS - 1
        order = sorted(range(_CURVE_POINTS), key=lambda n: (n % last > 0, n % 3 > 0, n))
        return list(dict.fromkeys(rounded_up(low * (high / low) ** (n / last)) for n in order))

    def _places(self, past: Snapshot) -> list[list[int | None]]:
        presence, found = Presence(past, self.conversation.facts), []
        for step, outline in zip(past.steps, self.outline.steps, strict=True):
            record = step.record
            found.append(
                [
                    None if record.overflow else presence.place(record, n.value)
                    for n in outline.needs
                ]
            )
        return found
