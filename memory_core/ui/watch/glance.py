"""What a tester wants to know of a watched conversation before opening it."""

from typing import NamedTuple

from memory_core.analysis.timeline import Timeline
from memory_core.engine import Conversation, snapshot, version_of
from memory_core.ui.kept import Kept
from memory_core.ui.live import patiently


class Flaw(NamedTuple):
    """One kind of problem that the prompt checker found in a conversation."""

    code: str
    prompts: int
    first_turn: int


class Glance(NamedTuple):
    dropped: int
    """The messages that the application has stopped sending, but for replaced system prompts."""
    first_turn: int | None
    """At which the first of them left."""
    flaws: list[Flaw]


_glances = Kept[Glance]("glances", 2000, of_conversations=True)


def glance_at(chat: Conversation) -> Glance:
    return _glances.made((chat.id, version_of(chat)), lambda: _glance(chat))


def _glance(chat: Conversation) -> Glance:
    past = patiently(chat.id, lambda: snapshot(chat), lambda found: found.messages)
    gone = [each for each in past.evictions if each.reason != "replaced_system"]
    return Glance(
        len({each.seq for each in gone}),
        min((each.turn for each in gone), default=None),
        _flaws(Timeline(past)),
    )


def _flaws(timeline: Timeline) -> list[Flaw]:
    turns: dict[str, list[int]] = {}
    for moment in timeline.moments:
        for problem in moment.problems:
            turns.setdefault(problem.code, []).append(moment.step.turn)
    return [Flaw(code, len(found), found[0]) for code, found in turns.items()]
