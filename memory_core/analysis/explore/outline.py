"""Describe a history as it is under every policy: its messages, and what each step needs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memory_core.analysis.agent_runs import command_outputs
from memory_core.analysis.compare.conversations import PreparedConversation
from memory_core.analysis.facts import Need
from memory_core.analysis.lost_text import written_out
from memory_core.engine import step_in_words
from memory_core.messages import Message, calls_of, data_of

COMMANDS = "command"
"""The tool of an agent that writes its commands into its replies."""


class MessageOutline(NamedTuple):
    kind: str
    """As `Message.kind`, except that a command's output is a "tool" result."""
    tokens: int
    tool: str
    """The tool that it calls, or whose result it is. Empty for any other message."""
    text: str
    used_until: int
    """The index of the last step that uses it, or -1.

    A step uses the messages that it answers, and those with a value that it needs. Every step uses
    the instructions and an agent's task.
    """


class StepOutline(NamedTuple):
    seq: int
    label: str
    words: str
    """The label as a phrase: "turn 3", or "step 3.2"."""
    needs: list[Need]


class Outline(NamedTuple):
    messages: list[MessageOutline]
    steps: list[StepOutline]
    task: int | None
    """The seq of an agent's task. None for a chat."""


def outline_of(conversation: PreparedConversation) -> Outline:
    past, task = conversation.keep_all, conversation.task.seq if conversation.task else None
    steps = {s.seq: StepOutline(s.seq, s.label, step_in_words(s), []) for s in past.steps}
    for need in conversation.facts.needed:
        steps[need.step].needs.append(need)
    used = _last_uses(conversation, list(steps.values()))
    outputs = command_outputs(past.messages)
    messages = [
        MessageOutline(
            "tool" if message.seq in outputs else message.kind,
            message.tokens,
            COMMANDS if message.seq in outputs else tool,
            written_out(data_of(message)),
            len(steps) if message.kind == "system" or message.seq == task else used[message.seq],
        )
        for message, tool in zip(past.messages, _tools(past.messages), strict=True)
    ]
    return Outline(messages, list(steps.values()), task)


def _last_uses(conversation: PreparedConversation, steps: Sequence[StepOutline]) -> list[int]:
    used, last_needs, answered = [-1] * len(conversation), dict[str, int](), 0
    for index, step in enumerate(steps):
        used[answered : step.seq] = [index] * (step.seq - answered)
        answered = step.seq
        last_needs |= dict.fromkeys((need.value for need in step.needs), index)
    for value, index in last_needs.items():
        for seq in conversation.facts.holders(value):
            if seq < steps[index].seq:
                used[seq] = max(used[seq], index)
    return used


def _tools(messages: Sequence[Message]) -> Iterator[str]:
    """Yield each message's tool. Call ids may repeat, so a result goes with the nearest call."""
    by_id: dict[object, str] = {}
    for message in messages:
        data = data_of(message)
        names = [name for name, _ in calls_of(data)]
        by_id |= zip((call.get("id") for call in data.get("tool_calls") or ()), names, strict=False)
        if message.kind == "tool":
            yield by_id.get(data.get("tool_call_id")) or str(data.get("name") or "")
        else:
            yield " + ".join(sorted(set(names)))
