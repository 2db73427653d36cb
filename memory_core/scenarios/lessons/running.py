"""Playing a lesson at every setting of its control, and holding it to what it claims."""

from collections.abc import Iterator, Mapping
from functools import cache
from types import MappingProxyType
from typing import NamedTuple

from memory_core.analysis.checker import PROBLEMS
from memory_core.messages import excerpt, holds, readable
from memory_core.scenarios.checking import verdicts_on
from memory_core.scenarios.judging import Verdict
from memory_core.scenarios.lessons.claims import Figure, shown
from memory_core.scenarios.lessons.costs import bill_of
from memory_core.scenarios.lessons.figures import figures_of
from memory_core.scenarios.lessons.lesson import Lesson, Option, Script, filled, names_in
from memory_core.scenarios.lessons.scene import Scene, scene_of
from memory_core.scenarios.lessons.words import READER_WORDS
from memory_core.scenarios.playing import play
from memory_core.scenarios.scenario import Scenario


class Outcome(NamedTuple):
    """Of one setting."""

    scenes: tuple[Scene, ...]
    figures: Mapping[str, Figure]

    def fill(self, text: str) -> str:
        return filled(text, {name: shown(self.figures[name]) for name in names_in(text)})


class Run(NamedTuple):
    """Immutable, so that a whole class can share it."""

    lesson: Lesson
    opening: tuple[Scene, ...]
    outcomes: tuple[Outcome, ...]
    """One for each option."""
    falsehoods: tuple[str, ...]
    """A sentence, with its file and line, for each thing that the engine does not bear out."""


class _Lane(NamedTuple):
    scene: Scene
    figures: dict[str, Figure]
    verdicts: list[Verdict]
    said: set[str]


def run(lesson: Lesson) -> Run:
    """With the quoting reader, in stores that last only as long as the play."""
    lane_of = cache(lambda script, watch: _lane(lesson, script, watch))
    said = set(READER_WORDS.values())
    outcomes, wrong = [], list[tuple[int, str]]()
    for index, option in enumerate(lesson.options):
        lanes: list[_Lane] = [lane_of(script, option.watch) for script in option.scripts]
        said.update(*(lane.said for lane in lanes))
        figures: dict[str, Figure] = {"setting": option.value}
        for key, lane in zip("ab", lanes, strict=False):
            figures |= {f"{key}.{name}": figure for name, figure in lane.figures.items()}
        outcomes.append(Outcome(tuple(lane.scene for lane in lanes), MappingProxyType(figures)))
        texts, at = [option.label, option.note], f'at "{outcomes[-1].fill(option.label)}", '
        if index == lesson.start:
            wrong += _wrong_choices(lesson, figures)
            texts += [*lesson.idea, lesson.question, lesson.reveal, lesson.takeaway, lesson.control]
            texts += [*lesson.lanes, *(choice.text for choice in lesson.choices)]
        wrong += [(line, at + why) for line, why in _untrue(option, lanes, figures, texts)]
    wrong += _idle_claims(lesson, "\n".join(sorted(said)))
    watch = lesson.options[lesson.start].watch
    return Run(
        lesson,
        tuple(lane_of(script, watch).scene for script in lesson.opening),
        tuple(outcomes),
        tuple(f"{lesson.file}, line {line}: {why}" for line, why in sorted(set(wrong))),
    )


def _lane(lesson: Lesson, script: Script, watch: tuple[str, ...]) -> _Lane:
    scenario = Scenario(lesson.title, (script.policy,), script.moves, script.system)
    played = play(scenario, script.policy)
    timeline = played.timelines[script.moves[-1].conversation]
    bill = bill_of(timeline, with_bars=lesson.picture == "cost")
    scene = scene_of(script, played, watch, bill)
    figures = figures_of(timeline, watch, bill)
    said = {readable(m) for each in played.timelines.values() for m in each.past.messages}
    return _Lane(scene, figures, verdicts_on(played), said | {str(figures["prompt"])})


def _untrue(
    option: Option, lanes: list[_Lane], figures: Mapping[str, Figure], texts: list[str]
) -> Iterator[tuple[int, str]]:
    for claim in option.claims:
        if not claim.is_true(figures):
            yield claim.line, f'"{claim}" is false: {claim.evidence(figures)}.'
    for verdict in (each for lane in lanes for each in lane.verdicts if each.cause):
        if (expected := verdict.expectation).line in option.expect_lines:
            yield expected.line, f'"{expected}" fails. {verdict.sentence}'
    for name in names_in(" ".join(texts)):
        if figures[name] is None:
            yield option.line, f"a text shows {{{name}}}, which has no value there."


def _idle_claims(lesson: Lesson, said: str) -> Iterator[tuple[int, str]]:
    """Everything lacks a misspelt word, so such a claim would pass whatever the engine did."""
    groups = [*(each.true_if for each in lesson.choices), *(each.claims for each in lesson.options)]
    for claim in (claim for group in groups for claim in group if claim.sign == "lacks"):
        is_fault = claim.figure.endswith(".faults")
        if holds(" ".join((*PROBLEMS, "too_large", "none")) if is_fault else said, claim.other):
            continue
        why = "is no problem code" if is_fault else "is said nowhere in the steps"
        is_joined = any(comma in claim.other for comma in "\uff0c\u3001")
        advice = 'set claims apart with ","' if is_joined else "check its spelling"
        sought = excerpt(claim.other, 60)
        yield claim.line, f'"lacks" proves nothing here, since "{sought}" {why}; {advice}.'


def _wrong_choices(lesson: Lesson, figures: Mapping[str, Figure]) -> Iterator[tuple[int, str]]:
    for index, choice in enumerate(lesson.choices):
        false = [claim for claim in choice.true_if if not claim.is_true(figures)]
        if index == lesson.answer:
            for claim in false:
                why = f'the right choice needs "{claim}", but {claim.evidence(figures)}.'
                yield claim.line, why
        elif choice.true_if and not false:
            yield choice.line, "this choice is true, but is not marked as the right one."
