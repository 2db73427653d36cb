"""Replaying: adding messages to a conversation on the in-memory store."""

from collections.abc import Iterable

from memory_core.counting import DEFAULT_COUNTER, FUNCTION
from memory_core.engine.conversation import snapshot
from memory_core.engine.memory import Memory
from memory_core.engine.snapshot import Snapshot
from memory_core.messages import data_of
from memory_core.policies.spec import parse_spec
from memory_core.transcripts import Transcript


def replay(transcript: Transcript, policy: str, counter: str = DEFAULT_COUNTER) -> Snapshot:
    chat = Memory(policy=policy, counter=counter).conversation("replay")
    chat.add(transcript.messages, tools=transcript.tools)
    return snapshot(chat)


def simulate(past: Snapshot, policy: str, more_pins: Iterable[int] = ()) -> Snapshot:
    """The same history under another policy, with its times, tool definitions and clears.

    A pin holds from its message on. One-turn context and damaged records are left out.
    """
    counter = DEFAULT_COUNTER if past.state.counter == FUNCTION else past.state.counter
    chat = Memory(policy=policy, counter=counter).conversation("simulation")
    pins = {*dict(past.state.pins), *more_pins} if parse_spec(policy).honours_pins else set()
    clears, steps = set(past.clears), {step.seq: step for step in past.steps}
    for message in past.messages:
        if message.seq in clears:
            chat.clear()
        if message.damaged:
            continue
        tools = steps[message.seq].prompt.tools if message.seq in steps else None
        [added] = chat.add(data_of(message), tools=tools, created_at=message.created_at)
        if message.seq in pins:
            chat.pin(added.seq)
    if past.state.size in clears:
        chat.clear()
    return snapshot(chat)
