"""Measure each step of a conversation: what its reply needed, and what its prompt lacked."""

from collections.abc import Sequence
from typing import NamedTuple

from memory_core.analysis.agent_runs import task_of
from memory_core.analysis.facts import Facts, Need
from memory_core.analysis.facts.presence import Presence
from memory_core.analysis.timeline import Timeline
from memory_core.engine import Snapshot
from memory_core.messages import Message, readable


class StepNeeds(NamedTuple):
    """What one step's reply took from earlier messages, and what its prompt had of it."""

    needed: list[Need]
    missed: list[Need]
    """Those that the prompt lacked. All of them, if the prompt could not fit."""
    has_task: bool | None
    """Whether the prompt has the whole task. None in a chat, before the task, or after a clear."""


def needs_by_step(timeline: Timeline, facts: Facts | None = None) -> list[StepNeeds]:
    """Measure a timeline, with one entry for each of its `moments`.

    Finding the facts takes most of the time, and they are the same under every policy. To measure
    several replays of one history, find them once with `facts_of`.
    """
    past = timeline.past
    facts = facts or facts_of(past)
    needed: dict[int, list[Need]] = {}
    for need in facts.needed:
        needed.setdefault(need.step, []).append(need)
    presence, found = Presence(past, facts), []
    for step, has_task in zip(past.steps, task_by_step(past, task_of(past.messages)), strict=True):
        needs, record = needed.get(step.seq, []), step.record
        missed = [need for need in needs if not presence.has(record, need.value)]
        found.append(StepNeeds(needs, missed, has_task))
    return found


def facts_of(past: Snapshot) -> Facts:
    """Find a conversation's needed facts, given the tool definitions that its steps were sent."""
    refs = {a.ref for step in past.steps for a in step.stored.attachments if a.kind == "tools"}
    return Facts(past.messages, "\n".join(sorted(past.texts.get(ref, "") for ref in refs)))


def task_by_step(past: Snapshot, task: Message | None) -> list[bool | None]:
    """Give `StepNeeds.has_task` for each step. A shortened or summarised task is not whole."""
    if task is None:
        return [None] * len(past.steps)
    finder = _TaskFinder(past.messages, task)
    presence = Presence(past, finder)
    end = min((seq for seq in past.clears if seq > task.seq), default=len(past.messages))
    return [
        presence.holds(step.record, finder.text) if task.seq < step.seq < end else None
        for step in past.steps
    ]


class _TaskFinder:
    """Finds the task's whole text, which an application may repeat in a later message."""

    def __init__(self, messages: Sequence[Message], task: Message) -> None:
        self.text = " ".join(readable(task).split())
        repeats = (m for m in messages if m.kind in ("user", "system") and m.seq != task.seq)
        self._holders = sorted(
            [task.seq, *(m.seq for m in repeats if self.standing_in(readable(m)))]
        )

    def holders(self, value: str) -> list[int]:
        return self._holders

    def standing_in(self, text: str) -> set[str]:
        is_there = 0 < len(self.text) <= len(text) and self.text in " ".join(text.split())
        return {self.text} if is_there else set()
