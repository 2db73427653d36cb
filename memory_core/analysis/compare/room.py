"""Work out the least budget under which conversations like these will still fit."""

from collections.abc import Sequence
from typing import NamedTuple

from memory_core.analysis.agent_runs import command_outputs
from memory_core.analysis.compare.conversations import PreparedConversation
from memory_core.analysis.replay import play_script
from memory_core.policies.spec import parse_spec

# Instructions and tools are the same in other conversations. The rest may be this much larger.
_GROWTH = 2
# What is left of an output that had to be shortened.
_SHORTENED_OUTPUT = 200


class Room(NamedTuple):
    """Budgets that hold each step's essentials, even with a task and messages twice as long."""

    whole: int
    shortened: int
    """For a policy that may shorten oversize output."""

    def under(self, spec: str) -> int:
        shortens = getattr(parse_spec(spec), "shorten_oversize", False)
        return self.shortened if shortens else self.whole


def room_for(conversations: Sequence[PreparedConversation]) -> Room:
    rooms = [_room_of(each) for each in conversations if each.keep_all.steps]
    return Room(max(room.whole for room in rooms), max(room.shortened for room in rooms))


def _room_of(conversation: PreparedConversation) -> Room:
    messages, task = conversation.keep_all.messages, conversation.task
    first = conversation.keep_all.steps[0]
    talk = sum(message.tokens for message in messages[: first.seq] if message.kind != "system")
    fixed = max(first.prompt.tokens - talk, 0)

    def task_beside(turn: int) -> int:
        return task.tokens if task and task.turn < turn else 0

    outputs = command_outputs(messages)
    said = {m.turn: m.tokens for m in messages if m.kind == "user" and m.seq not in outputs}
    whole = shortened = 1
    # Under a limit that nothing meets, each step reports the size of its essentials.
    for step in play_script(conversation.script, "window:max_tokens=1").steps:
        if step.too_large:
            varying = step.too_large.needed - fixed
            least = min(varying, said.get(step.turn, 0) + _SHORTENED_OUTPUT)
            whole = max(whole, varying + task_beside(step.turn))
            shortened = max(shortened, least + task_beside(step.turn))
    return Room(fixed + _GROWTH * whole, fixed + _GROWTH * shortened)
