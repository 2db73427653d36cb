"""Play a lesson at every setting of its control, measure its figures, and verify its claims."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from types import MappingProxyType
from typing import NamedTuple

from memory_core.analysis.checker import PROBLEMS
from memory_core.analysis.timeline import Timeline
from memory_core.blocks import unmarked
from memory_core.messages import excerpt, holds, readable, readable_data
from memory_core.scenarios.checking import verdicts_on
from memory_core.scenarios.lessons.claims import Figure, format_figure
from memory_core.scenarios.lessons.lesson import (
    READER_WORDS,
    LaneScript,
    Lesson,
    Option,
    fill_placeholders,
    placeholders_in,
)
from memory_core.scenarios.lessons.scene import (
    Bill,
    MessageStatus,
    Scene,
    last_reply,
    play_lane,
    scene_of,
    status_of,
)
from memory_core.scenarios.verdicts import Verdict


class Outcome(NamedTuple):
    """The scenes and figures at one setting of the control."""

    scenes: tuple[Scene, ...]
    figures: Mapping[str, Figure]

    def fill(self, text: str) -> str:
        """Replace the text's placeholders with these figures."""
        values = {name: format_figure(self.figures[name]) for name in placeholders_in(text)}
        return fill_placeholders(text, values)


class LessonRun(NamedTuple):
    """A lesson played at every setting. It is immutable, so that a whole class can share it."""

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


def run(lesson: Lesson) -> LessonRun:
    """Play a lesson with the quoting reader, in temporary stores."""
    lane_of = cache(lambda script, watch: _measure_lane(lesson, script, watch))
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
        wrong += [(line, at + why) for line, why in _false_claims(option, lanes, figures, texts)]
    wrong += _vacuous_claims(lesson, "\n".join(sorted(said)))
    watch = lesson.options[lesson.start].watch
    return LessonRun(
        lesson,
        tuple(lane_of(script, watch).scene for script in lesson.opening),
        tuple(outcomes),
        tuple(f"{lesson.file}, line {line}: {why}" for line, why in sorted(set(wrong))),
    )


def _measure_lane(lesson: Lesson, script: LaneScript, watch: tuple[str, ...]) -> _Lane:
    played = play_lane(script)
    scene = scene_of(script, played, watch, with_bars=lesson.picture == "cost")
    figures = _figures_of(
        script, played.timelines[script.moves[-1].conversation], watch, scene.bill
    )
    said = {readable(m) for each in played.timelines.values() for m in each.past.messages}
    return _Lane(scene, figures, verdicts_on(played), said | {str(figures["prompt"])})


def _figures_of(
    script: LaneScript, timeline: Timeline, watch: Sequence[str], bill: Bill
) -> dict[str, Figure]:
    """Measure a lane at its last model call. The keys are `TEXTS` and `NUMBERS`."""
    moment = timeline.moments[-1]
    step, before = moment.step, timeline.past.messages[: moment.step.seq]
    watched = next((m for m in before if watch and holds(readable(m), watch[0])), None)
    summaries = (text for kind, text, _ in timeline.attached(moment) if kind == "summary")
    left = status_of(timeline, moment, watched.seq) if watched else MessageStatus("sent")
    return {
        "reply": last_reply(script, timeline),
        "prompt": "\n".join(map(readable_data, step.prompt.messages)),
        "summary": "".join(map(unmarked, summaries)),
        "history": "\n".join(map(readable, before)),
        "faults": " ".join(problem.code for problem in moment.problems) or "none",
        "tokens": step.prompt.tokens,
        "messages": moment.size,
        "limit": moment.max_messages or moment.max_tokens,
        "turns": step.turn,
        "history_messages": len(before),
        "history_tokens": sum(message.tokens for message in before),
        "left": len(before) - moment.size,
        "said_at": watched.turn if watched else None,
        "left_at": left.turn,
        "left_after": None if left.turn is None else left.turn - (not left.is_after),
        "summary_tokens": moment.tokens_by_kind.get("summary", 0),
        "recalled": len(step.prompt.recalled),
        "total_tokens": bill.tokens,
        "cached_percent": bill.cached_percent,
        "cost": bill.cost,
        "uncached_cost": bill.uncached_cost,
    }


def _false_claims(
    option: Option, lanes: list[_Lane], figures: Mapping[str, Figure], texts: list[str]
) -> Iterator[tuple[int, str]]:
    for claim in option.claims:
        if not claim.is_true(figures):
            yield claim.line, f'"{claim}" is false: {claim.evidence(figures)}.'
    for verdict in (each for lane in lanes for each in lane.verdicts if each.cause):
        if (expected := verdict.expectation).line in option.expect_lines:
            yield expected.line, f'"{expected}" fails. {verdict.sentence}'
    for name in placeholders_in(" ".join(texts)):
        if figures[name] is None:
            yield option.line, f"a text shows {{{name}}}, which has no value there."


def _vacuous_claims(lesson: Lesson, said: str) -> Iterator[tuple[int, str]]:
    """Find "lacks" claims about text that is never said, which would pass under any policy."""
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
