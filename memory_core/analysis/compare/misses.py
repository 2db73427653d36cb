"""Explain each fact that a policy missed, by the last step whose prompt had it."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from memory_core.analysis.compare.own_facts import OWN
from memory_core.analysis.compare.study import Study
from memory_core.engine import Step
from memory_core.messages import excerpt


class Miss(NamedTuple):
    """A needed fact that a step's prompt lacked."""

    subject: int
    """The index of its conversation in the study."""
    step: str
    """The step's label."""
    value: str
    sentence: str


def explained(study: Study, spec: str, missed: Sequence[int]) -> Iterator[Miss]:
    """Explain the `missed` uses. A trial keeps no prompts, so their conversations are replayed."""
    for number, uses in groupby((study.uses[index] for index in missed), lambda use: use.subject):
        past = study.past(number, spec)
        steps, presences = past.steps, study.presences(number, past)
        places = {step.seq: index for index, step in enumerate(steps)}
        for _, need in uses:
            index, has = places[need.step], presences[need.kind == OWN].has
            earlier = (step for step in reversed(steps[:index]) if step.seq > need.source)
            seen = next((step for step in earlier if has(step.record, need.value)), None)
            value = excerpt(need.value, 80)
            used = f"needed “{value}”" if need.kind == OWN else f"used {value}"
            sentence = f"Step {steps[index].label} {used}, {_last_seen_clause(steps[index], seen)}."
            yield Miss(number, steps[index].label, need.value, sentence)


def _last_seen_clause(step: Step, seen: Step | None) -> str:
    if step.too_large:
        return "but its prompt could not fit"
    return f"last seen at step {seen.label}" if seen else "which no prompt had held"
