"""From a lesson to Chat: its conversation in four lanes, for a question from the room."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import streamlit as st

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import readable
from memory_core.policies.base import limits_of
from memory_core.policies.spec import parse_spec, spec_of
from memory_core.scenarios.lessons.lesson import Lesson, Script
from memory_core.scenarios.playing import play
from memory_core.scenarios.scenario import Filler, Say, Scenario, System
from memory_core.ui import links
from memory_core.ui.chat.lane import INPUT, TARGET
from memory_core.ui.chat.lanes import LETTERS, FromLesson, new_lanes
from memory_core.ui.literal import plain
from memory_core.ui.workspace import workspace


def fits_a_lane(script: Script) -> bool:
    """Whether it is all messages of one conversation, with a question to ask again."""
    actions = [move.action for move in script.moves]
    says = [each for each in actions if isinstance(each, Say)]
    return (
        len({move.conversation for move in script.moves}) == 1
        and all(isinstance(each, Say | Filler | System) for each in actions)
        and all(say.user is not None and not say.pinned for say in says)
    )


def open_in_lanes(lesson: Lesson, setting: int) -> None:
    """The last question waits in the input, so that the class can predict before it is sent."""
    scripts, memory = lesson.options[setting].scripts, workspace().memory
    earlier, question = _conversation(scripts[0])
    lanes = new_lanes(list(dict.fromkeys(_policies(scripts)))[: len(LETTERS)])
    for lane in lanes if earlier else ():
        chat = lane.chat(memory)
        chat.add(earlier)
        chat.rename(lesson.title)
    names = dict(zip(_policies(scripts), lesson.lanes, strict=False))
    ids, address = {lane.id for lane in lanes}, st.query_params.to_dict()
    origin = FromLesson(lesson.title, address, ids, names if len(names) > 1 else {})
    st.session_state.update(lanes=lanes, from_lesson=origin)
    st.session_state.update({INPUT: plain(question), TARGET: "All"})
    st.switch_page(links.CHAT)


def _conversation(script: Script) -> tuple[list[Json], str]:
    """All that comes before the last user message, and its text."""
    scenario = Scenario("", (script.policy,), script.moves, script.system)
    [timeline] = play(scenario, script.policy).timelines.values()
    messages = timeline.past.messages
    last = next(message for message in reversed(messages) if message.kind == "user")
    return [message.to_openai() for message in messages[: last.seq]], readable(last)


def _policies(scripts: tuple[Script, ...]) -> Iterator[str]:
    """The lesson's own; then the last of those with half its limit, with a summary, with recall."""
    own = [parse_spec(script.policy) for script in scripts]
    yield from map(spec_of, own)
    named = zip(("max_tokens", "max_messages"), limits_of(own[-1]), strict=True)
    if limits := {name: limit for name, limit in named if limit}:
        with suppress(InvalidInput):  # Half may be less than the policy allows.
            yield spec_of(replace(own[-1], **{k: -(-n // 2) for k, n in limits.items()}))
        settings = ",".join(f"{name}={limit}" for name, limit in limits.items())
        for name in ("summary", "recall", "window"):
            yield spec_of(parse_spec(f"{name}:{settings}"))
    yield "keep-all"
