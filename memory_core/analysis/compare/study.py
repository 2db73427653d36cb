"""Runs policies over a set of conversations, each once, and keeps only the figures."""

from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from memory_core.analysis.compare.cache import cache_usage
from memory_core.analysis.compare.own_facts import OWN, OwnFact, OwnFacts, check_applied
from memory_core.analysis.compare.presence import Presence
from memory_core.analysis.compare.subject import Subject
from memory_core.analysis.compare.summariser import estimated_usage
from memory_core.analysis.compare.tariffs import CacheRules, Usage
from memory_core.analysis.facts import Need
from memory_core.analysis.problems import problems_by_step
from memory_core.analysis.replay import Tick, played
from memory_core.analysis.timeline import summariser_usage
from memory_core.counting import make_counter
from memory_core.engine import Snapshot
from memory_core.errors import InvalidInput
from memory_core.models.embedders import Embedder
from memory_core.policies.as_observed import AsObserved
from memory_core.policies.keep_all import KeepAll
from memory_core.policies.spec import parse_spec, spec_of
from memory_core.policies.summary import Summarising, by_model


class Use(NamedTuple):
    """A need, in one of the study's conversations."""

    subject: int
    need: Need


@dataclass
class Trial:
    """One policy over all the conversations. No price or limit has been applied to it."""

    usage: dict[CacheRules, Usage]
    input_tokens: int = 0
    """A step that could not fit counts as much as under keep-all, and none of that as cached."""
    summariser: tuple[int, int] = (0, 0)
    """The tokens that a model read and wrote."""
    missed: "array[int]" = field(default_factory=lambda: array("q"))
    """Indexes into the study's `uses`, rising."""
    problems: Counter[str] = field(default_factory=Counter)
    too_large: int = 0
    defects: int = 0
    """The messages that were left out as defects of the transcript."""
    sound: "array[int]" = field(default_factory=lambda: array("q"))
    """The tokens of each prompt in which the checker found no fault."""
    faulty: "array[int]" = field(default_factory=lambda: array("q"))


class Study:
    def __init__(
        self,
        subjects: Sequence[Subject],
        rules: Sequence[CacheRules],
        own: Sequence[OwnFact] = (),
        embedder: Embedder | None = None,
    ) -> None:
        self.subjects, self.own = subjects, own
        self.size = sum(map(len, subjects))
        self.steps = sum(len(subject.bound.steps) for subject in subjects)
        if not self.steps:
            raise InvalidInput("There is no assistant message here, and so no step to compare.")
        self._rules, self._embedder = list(dict.fromkeys(rules)), embedder
        self._own = [OwnFacts(subject.bound, own) for subject in subjects]
        check_applied(own, self._own)
        self.uses: list[Use] = []
        self._ranges: list[range] = []
        for number, (subject, added) in enumerate(zip(subjects, self._own, strict=True)):
            same = {(need.step, need.value.casefold()) for need in added.needed}
            found = [n for n in subject.facts.needed if (n.step, n.value.casefold()) not in same]
            start, needs = len(self.uses), sorted(found + added.needed, key=lambda n: n.step)
            self.uses += (Use(number, need) for need in needs)
            self._ranges.append(range(start, len(self.uses)))
        self._trials: dict[str, Trial] = {}

    @property
    def is_observed(self) -> bool:
        return all(subject.observed or not subject.bound.steps for subject in self.subjects)

    @property
    def lacks_tools(self) -> bool:
        return any(subject.lacks_tools for subject in self.subjects)

    @cached_property
    def largest_prompt(self) -> int:
        return max(step.prompt.tokens for subject in self.subjects for step in subject.bound.steps)

    @cached_property
    def least_budget(self) -> int:
        """Below it, some step does not fit."""
        pasts = (played(subject.script, "window:max_tokens=1") for subject in self.subjects)
        steps = (step for past in pasts for step in past.steps)
        return max((step.too_large.needed for step in steps if step.too_large), default=1)

    def trial(self, spec: str, tick: Tick = int) -> Trial:
        spec = spec_of(parse_spec(spec))
        if spec not in self._trials:
            trial = Trial(dict.fromkeys(self._rules, Usage()))
            for number in range(len(self.subjects)):
                self._measure(trial, number, self.past(number, spec, tick), spec)
            self._trials[spec] = trial
        return self._trials[spec]

    def past(self, number: int, spec: str, tick: Tick = int) -> Snapshot:
        """One conversation under a policy."""
        subject = self.subjects[number]
        if spec == AsObserved.name:
            return subject.observed or subject.bound
        if spec == KeepAll.name:
            return subject.bound
        return played(subject.script, spec, self._embedder, tick)

    def presences(self, number: int, past: Snapshot) -> dict[bool, Presence]:
        """By whether a need is one that the user added."""
        found, added = self.subjects[number].facts, self._own[number]
        return {False: Presence(past, found), True: Presence(past, added)}

    def _measure(self, trial: Trial, number: int, past: Snapshot, spec: str) -> None:
        subject, policy = self.subjects[number], parse_spec(spec)
        trial.defects += past.defects
        for step, bound, problems in zip(
            past.steps, subject.bound.steps, problems_by_step(past), strict=True
        ):
            trial.input_tokens += (bound if step.too_large else step).prompt.tokens
            if step.too_large:
                trial.too_large += 1
            elif problems:
                trial.problems.update(problem.code for problem in problems)
                trial.faulty.append(step.prompt.tokens)
            else:
                trial.sound.append(step.prompt.tokens)

        sent = (step for step in past.steps if not step.too_large)
        usages = cache_usage(subject.shapes, sent, self._rules, make_counter(past.state.counter))
        for rules, (cached, written) in zip(self._rules, usages, strict=True):
            before = trial.usage[rules]
            trial.usage[rules] = Usage(before.cached + cached, before.written + written)

        read = written = 0
        if isinstance(policy, Summarising) and by_model(policy):
            read, written = estimated_usage(past, policy)
        elif isinstance(policy, AsObserved):
            read, written = summariser_usage(past)
        trial.summariser = (trial.summariser[0] + read, trial.summariser[1] + written)

        steps, presences = {step.seq: step for step in past.steps}, self.presences(number, past)
        for seq, indexes in groupby(self._ranges[number], lambda index: self.uses[index].need.step):
            record = steps[seq].record
            for index in indexes:
                need = self.uses[index].need
                if not presences[need.kind == OWN].has(record, need.value):
                    trial.missed.append(index)
