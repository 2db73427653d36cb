"""Has the prompt checker read every step of a conversation."""

from collections.abc import Collection, Iterator

from memory_core.analysis.checker import Checker, Expected, Numbered, Problem
from memory_core.engine.snapshot import Snapshot, Step
from memory_core.messages import Message, data_of, instruction_key
from memory_core.policies.as_observed import AsObserved
from memory_core.records import UNSAVED
from memory_core.spans import Spans, each_seq, extension


class Instructions:
    """Follows a history, to tell which system and developer messages a prompt should have."""

    def __init__(self) -> None:
        self._in_force: dict[tuple[str, str], Numbered] = {}
        self._replaceable: dict[str, tuple[str, str]] = {}
        self._newest: list[Numbered] = []

    def read(self, message: Message) -> None:
        data = data_of(message)
        self._newest, key = [(message.seq, data)], instruction_key(message)
        if key in self._in_force:
            return
        self._in_force[key] = (message.seq, data)
        if not message.in_place:
            self._in_force.pop(self._replaceable.get(message.role, ("", "")), None)
            self._replaceable[message.role] = key

    def due_at(self, step: Step) -> Collection[Numbered]:
        """An application may withdraw a notice, so its own prompts are held only to the newest."""
        return self._newest if step.policy == AsObserved.name else self._in_force.values()


def problems_by_step(past: Snapshot) -> Iterator[list[Problem]]:
    """`past` must be the whole conversation."""
    messages, clears = past.messages, set(past.clears)
    numbered = [(message.seq, data_of(message)) for message in messages]
    instructions = Instructions()
    newest_user: int | None = None
    checker, seen = Checker(), 0
    read: Spans = ()
    for step in past.steps:
        for message in messages[seen : step.seq + 1]:
            if message.seq in clears:
                instructions, newest_user = Instructions(), None
            if message.kind == "system":
                instructions.read(message)
            elif message.kind == "user":
                newest_user = message.seq
        seen, record, spans = step.seq + 1, step._stored, step._spans
        added = extension(read, spans)
        if added is None:
            checker, added = Checker(), spans
        for start, stop in added:
            checker.read(numbered[start:stop])
        read = spans
        if step.too_large:
            yield [Problem("too_large", str(step.too_large))]
        elif step.damaged:
            yield []  # What cannot be read cannot be judged.
        else:
            carries_own = any(a.kind == "message" for a in record.attachments)
            limits = step._limits.max_tokens, step._limits.max_messages
            question = None if carries_own else newest_user
            expected = Expected(instructions.due_at(step), question, *limits)
            judge = Checker().read(_as_logged(step)) if record.altered else checker
            yield judge.problems(record.tokens, expected)


def _as_logged(step: Step) -> Iterator[Numbered]:
    """An extra user message counts only as the opening: it is not the question to be answered."""
    extras = {each.position for each in step._stored.altered if each.seq is None}
    seqs, has_opened = each_seq(step._spans), False
    for position, data in enumerate(step.prompt._contents()):
        if position not in extras:
            yield next(seqs), data
        elif not (has_opened and data["role"] == "user"):
            yield UNSAVED, data
        has_opened = has_opened or data["role"] == "user"
