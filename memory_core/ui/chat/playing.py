"""Starts an example in new lanes."""

from memory_core.engine import new_id
from memory_core.scenarios.examples import examples, tell_earlier
from memory_core.ui.chat.lanes import Lane
from memory_core.ui.workspace import Workspace


def play(name: str, space: Workspace) -> list[Lane]:
    example = examples()[name]
    tell_earlier(example, space.memory, new_id())
    lanes = [Lane(new_id(), policy, example.owner) for policy in example.policies]
    for lane in lanes:
        chat = lane.chat(space.memory)
        space.send(chat, example.moves, example.title)
    return lanes
