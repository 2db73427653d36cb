"""Replay policies over a set of conversations, and measure their tokens, faults and misses."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from memory_core.analysis.compare.accidents import Accidents
from memory_core.analysis.compare.conversations import PreparedConversation
from memory_core.analysis.compare.costs import Traffic, traffic_of
from memory_core.analysis.compare.own_facts import OWN, OwnFact, OwnFacts, check_applied
from memory_core.analysis.compare.room import Room, room_for
from memory_core.analysis.compare.tariffs import CacheRules
from memory_core.analysis.facts import Need
from memory_core.analysis.facts.presence import Presence
from memory_core.analysis.misses import task_by_step
from memory_core.analysis.problems import problems_by_step
from memory_core.analysis.replay import Tick, no_tick, play_script
from memory_core.engine import Snapshot
from memory_core.errors import InvalidInput
from memory_core.models.embedders import Embedder
from memory_core.policies.keep_all import AsObserved, KeepAll
from memory_core.policies.spec import parse_spec, spec_of


class Use(NamedTuple):
    """One need of a fact, with the index of its conversation in the study."""

    conversation: int
    need: Need


@dataclass
class Trial:
    """The raw measurements of one policy over all the conversations, before prices and limits."""

    traffic: list[Traffic] = field(default_factory=list)
    """What was sent, for each conversation."""
    missed: "array[int]" = field(default_factory=lambda: array("q"))
    """Ascending indexes into the study's `uses`."""
    by_accident: "array[int]" = field(default_factory=lambda: array("q"))
    """The same, of facts that were kept only because newer messages were too large to stay."""
    agent_steps: int = 0
    """The steps of agents' runs, which have a task to keep."""
    steps_without_task: int = 0
    """How many of those have a prompt that lacks it."""
    problems: Counter[str] = field(default_factory=Counter)
    too_large: int = 0
    defects: int = 0
    """How many messages were left out as defects of the transcript."""
    valid_sizes: "array[int]" = field(default_factory=lambda: array("q"))
    """The tokens of each prompt in which the checker found no fault."""
    faulty_sizes: "array[int]" = field(default_factory=lambda: array("q"))

    def extend(self, later: "Trial") -> None:
        """Add the measurements of conversations that come later in the study."""
        for each in fields(self):
            total = getattr(self, each.name)
            total += getattr(later, each.name)
            setattr(self, each.name, total)


class Study:
    """A set of conversations and their needed facts, on which policies are tried.

    Every policy gets the same conversations. Each is replayed once under a spec, and only its
    `Trial` is kept, so that prices and limits can change without another replay.
    """

    def __init__(
        self,
        conversations: Sequence[PreparedConversation],
        rules: CacheRules,
        own: Sequence[OwnFact] = (),
        embedder: Embedder | None = None,
    ) -> None:
        self.conversations, self.own = conversations, own
        self.size = sum(map(len, conversations))
        self.steps = sum(len(conversation.keep_all.steps) for conversation in conversations)
        if not self.steps:
            raise InvalidInput("There is no assistant message here, and so no step to compare.")
        self._rules, self._embedder = rules, embedder
        self._own = [OwnFacts(conversation.keep_all, own) for conversation in conversations]
        check_applied(own, self._own)
        self.uses: list[Use] = []
        self._ranges: list[range] = []
        for number, (conversation, added) in enumerate(zip(conversations, self._own, strict=True)):
            start = len(self.uses)
            needs = sorted(conversation.facts.needed + added.needed, key=lambda need: need.step)
            self.uses += (Use(number, need) for need in needs)
            self._ranges.append(range(start, len(self.uses)))
        self._trials: dict[tuple[str, int], Trial] = {}

    @property
    def is_observed(self) -> bool:
        return all(
            conversation.observed or not conversation.keep_all.steps
            for conversation in self.conversations
        )

    @property
    def lacks_tools(self) -> bool:
        return any(conversation.lacks_tools for conversation in self.conversations)

    @cached_property
    def largest_prompt(self) -> int:
        return max(
            step.prompt.tokens
            for conversation in self.conversations
            for step in conversation.keep_all.steps
        )

    @cached_property
    def room(self) -> Room:
        return room_for(self.conversations)

    def uses_in(self, number: int) -> range:
        """Return the indexes into `uses` of one conversation."""
        return self._ranges[number]

    def trial(self, spec: str, tick: Tick = no_tick, numbers: Iterable[int] | None = None) -> Trial:
        """Measure a policy on the conversations at these indexes, by default all."""
        spec, total = spec_of(parse_spec(spec)), Trial()
        for number in range(len(self.conversations)) if numbers is None else sorted(numbers):
            if (spec, number) not in self._trials:
                self._measure(trial := Trial(), number, self.past(number, spec, tick), spec)
                self._trials[spec, number] = trial
            total.extend(self._trials[spec, number])
        return total

    def measure(self, spec: str, pasts: Iterable[Snapshot]) -> Trial:
        """Measure a policy's replays, one for each conversation."""
        trial = Trial()
        for number, past in enumerate(pasts):
            self._measure(trial, number, past, spec)
        return trial

    def past(self, number: int, spec: str, tick: Tick = no_tick) -> Snapshot:
        """Return the conversation at index `number` as it runs under a policy."""
        conversation = self.conversations[number]
        if spec == AsObserved.name:
            return conversation.observed or conversation.keep_all
        if spec == KeepAll.name:
            return conversation.keep_all
        return play_script(conversation.script, spec, self._embedder, tick)

    def presences(self, number: int, past: Snapshot) -> dict[bool, Presence]:
        """Return a `Presence` for the detected facts (False) and one for the user's (True)."""
        found, added = self.conversations[number].facts, self._own[number]
        return {False: Presence(past, found), True: Presence(past, added)}

    def _measure(self, trial: Trial, number: int, past: Snapshot, spec: str) -> None:
        conversation = self.conversations[number]
        trial.traffic.append(traffic_of(conversation, past, spec, self._rules))
        trial.defects += past.defects
        has_task = Counter(task_by_step(past, conversation.task))
        trial.agent_steps += has_task[True] + has_task[False]
        trial.steps_without_task += has_task[False]
        for step, problems in zip(past.steps, problems_by_step(past), strict=True):
            if step.too_large:
                trial.too_large += 1
            elif problems:
                trial.problems.update(problem.code for problem in problems)
                trial.faulty_sizes.append(step.prompt.tokens)
            else:
                trial.valid_sizes.append(step.prompt.tokens)

        steps, presences = {step.seq: step for step in past.steps}, self.presences(number, past)
        accidents = Accidents(past, spec)
        for seq, indexes in groupby(self._ranges[number], lambda index: self.uses[index].need.step):
            record = steps[seq].record
            for index in indexes:
                need = self.uses[index].need
                finder = self._own[number] if need.kind == OWN else conversation.facts
                if not presences[need.kind == OWN].has(record, need.value):
                    trial.missed.append(index)
                elif accidents.includes(record, seq, finder, need.value):
                    trial.by_accident.append(index)
