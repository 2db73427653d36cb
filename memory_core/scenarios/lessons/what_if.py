"""Play a lesson's conversation under four policies, with a question that the class may choose."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import readable
from memory_core.models.quoting_reader import found_nothing
from memory_core.policies.base import Policy, limits_of
from memory_core.policies.spec import in_words, parse_spec, spec_of
from memory_core.scenarios.lessons.lesson import LaneScript
from memory_core.scenarios.lessons.running import LessonRun
from memory_core.scenarios.lessons.scene import Scene, play_lane, scene_of
from memory_core.scenarios.scenario import Say

_LANES = 4
_EXTREMES = ("keep-all", "window:max_messages=1")


class Lane(NamedTuple):
    """One of the policies compared, and what came of the question under it."""

    name: str
    script: LaneScript
    scene: Scene
    always_fitted: bool
    """False if some prompt was too large to send, so that the cost leaves it out."""


def own_question(script: LaneScript) -> str:
    """Return the question that ends the script, or "" if it ends with something else."""
    last = script.moves[-1].action
    return (last.user or "") if isinstance(last, Say) else ""


def choose_lanes(run: LessonRun, setting: int) -> tuple[Lane, ...]:
    """Play the lesson's own question under its policies and their most telling alternatives.

    If the first four all end alike, the fourth gives way to a policy that ends otherwise.
    """
    option, outcome = run.lesson.options[setting], run.outcomes[setting]
    lanes = [
        _lane_of(outcome.fill(name) or in_words(script.policy), _unscripted(script), option.watch)
        for name, script in zip(run.lesson.lanes, option.scripts, strict=True)
    ]
    script = lanes[-1].script
    taken = {spec_of(parse_spec(lane.script.policy)) for lane in lanes}
    played = (
        _lane_of(in_words(spec), script._replace(policy=spec), option.watch)
        for spec in dict.fromkeys(map(spec_of, _alternatives(run, parse_spec(script.policy))))
        if spec not in taken
    )
    others = (lane for lane in played if lane.always_fitted)
    lanes += islice(others, _LANES - len(lanes))
    if len(endings := {_ending(lane) for lane in lanes}) == 1:
        lanes[-1] = next((lane for lane in others if _ending(lane) not in endings), lanes[-1])
    return tuple(lanes)


def ask(lane: Lane, question: str) -> Lane:
    """Play the lane again with `question` in place of the lesson's own, or after its last step."""
    *earlier, last = lane.script.moves
    if not own_question(lane.script):
        earlier.append(last)
    # Filler avoids the words that a step expects, so without them it would be other talk.
    expect = last.action.expect if isinstance(last.action, Say) else ()
    moves = (*earlier, last._replace(action=Say(question, expect=expect)))
    return _lane_of(lane.name, lane.script._replace(moves=moves), watch=())


def is_unanswerable(lanes: tuple[Lane, ...]) -> bool:
    """Tell whether the reader finds no answer in any lane, nor with the whole conversation sent."""
    if not all(found_nothing(lane.scene.reply) for lane in lanes):
        return False
    everything = _lane_of("", lanes[0].script._replace(policy="keep-all"), watch=())
    return found_nothing(everything.scene.reply)


def split_at_question(script: LaneScript) -> tuple[list[Json], str]:
    """Return a plain chat's messages before its last user message, and that message's text."""
    [timeline] = play_lane(script).timelines.values()
    messages = timeline.past.messages
    last = next(message for message in reversed(messages) if message.kind == "user")
    return [message.to_openai() for message in messages[: last.seq]], readable(last)


def whole_conversation(script: LaneScript) -> list[Json]:
    """Return a plain chat's messages, with the replies that it gets when nothing is forgotten."""
    [timeline] = play_lane(script._replace(policy="keep-all")).timelines.values()
    return [message.to_openai() for message in timeline.past.messages]


def _alternatives(run: LessonRun, own: Policy) -> Iterator[Policy]:
    """Yield the policies to set beside `own`, the most closely related first."""
    of_options = [parse_spec(x.policy) for option in run.lesson.options for x in option.scripts]
    if run.lesson.ends_in_explore:  # Such a lesson is about how its own policies differ.
        yield from of_options
    named = zip(("max_tokens", "max_messages"), limits_of(own), strict=True)
    if limits := {name: limit for name, limit in named if limit}:
        with suppress(InvalidInput):  # Half may be less than the policy allows.
            yield replace(own, **{name: (limit + 1) // 2 for name, limit in limits.items()})
        settings = ",".join(f"{name}={limit}" for name, limit in limits.items())
        for name in ("summary", "recall", "window"):
            with suppress(InvalidInput):
                yield parse_spec(f"{name}:{settings}")
    yield from of_options
    yield from map(parse_spec, (*_EXTREMES, "summary:max_messages=1", "recall:max_messages=1"))


def _unscripted(script: LaneScript) -> LaneScript:
    """Leave the last reply to the reader, since a scripted one would be the same in every lane."""
    *earlier, last = script.moves
    if isinstance(last.action, Say):
        last = last._replace(action=replace(last.action, assistant=None))
    return script._replace(moves=(*earlier, last))


def _ending(lane: Lane) -> str | None:
    """Return the reply, or None if a provider would give none."""
    return None if lane.scene.rejections else lane.scene.reply


def _lane_of(name: str, script: LaneScript, watch: tuple[str, ...]) -> Lane:
    played = play_lane(script)
    timeline = played.timelines[script.moves[-1].conversation]
    scene = scene_of(script, played, watch, with_bars=False)
    return Lane(name, script, scene, not any(step.too_large for step in timeline.past.steps))
