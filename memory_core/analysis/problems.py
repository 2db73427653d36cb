"""Find what went wrong in recorded steps: faults of a prompt, and truncation by the endpoint."""

from collections.abc import Callable, Collection, Iterable, Iterator

from memory_core.analysis.checker import Checker, Expected, Numbered, Problem
from memory_core.counting import FUNCTION
from memory_core.engine import Conversation, Snapshot, Step
from memory_core.messages import Message, data_of, instruction_key
from memory_core.policies.keep_all import AsObserved
from memory_core.reasoning import thoughts_of
from memory_core.records import UNSAVED, StepTaken
from memory_core.spans import Spans, each_seq, extension, length

# Reading a longer prompt again on every click would make a long conversation feel slow.
_MOST_MESSAGES = 500

# Other vocabularies seldom need fewer tokens than ours, and never by this much.
_LEAST_SHARE = 0.8
_LEAST_GAP = 200


class Instructions:
    """Tracks which system and developer messages are in force as a history is read in order."""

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
        """Return the instructions that the step's prompt must hold.

        An application may withdraw a notice, so its own prompts are held only to the newest.
        """
        return self._newest if step.policy == AsObserved.name else self._in_force.values()


def problems_by_step(past: Snapshot) -> Iterator[list[Problem]]:
    """Yield the faults of each step's prompt. `past` must be the whole conversation."""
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
        seen, record, spans = step.seq + 1, step.stored, step.spans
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
            limits = step.limits.max_tokens, step.limits.max_messages
            question = None if carries_own else newest_user
            expected = Expected(instructions.due_at(step), question, *limits)
            reader = Checker().read(_as_logged(step)) if record.altered else checker
            yield _allowing_for_summary(record, reader.problems(record.tokens, expected))


def last_prompt_problems(chat: Conversation, recent: Snapshot) -> list[Problem]:
    """Check the last prompt from only the `recent` part of the log. Limits are not checked."""
    if not recent.steps or recent.steps[-1].damaged:
        return []
    step = recent.steps[-1]
    if step.too_large:
        return [Problem("too_large", str(step.too_large))]
    spans = step.spans
    if length(spans) > _MOST_MESSAGES or recent.shared.lacks_spans(step.stored):
        return []
    known = {m.seq: m for m in (*recent.state.window.held, *recent.messages)}
    for start, stop in spans:
        if any(seq not in known for seq in range(start, stop)):
            known.update((message.seq, message) for message in chat.history(start, stop))
    sent = [known[seq] for start, stop in spans for seq in range(start, stop) if seq in known]
    if any(message.damaged for message in sent):
        return []
    cleared_at = max((seq for seq in recent.clears if seq <= step.seq), default=0)
    instructions, user = Instructions(), None
    for message in (m for m in recent.messages if cleared_at <= m.seq < step.seq):
        if message.kind == "system":
            instructions.read(message)
        user = message if message.kind == "user" else user
    carries_own = any(attachment.kind == "message" for attachment in step.stored.attachments)
    expected = Expected(instructions.due_at(step), user.seq if user and not carries_own else None)
    if step.stored.altered:
        return []  # Its texts may lie before the part that was read.
    checker = Checker().read((message.seq, data_of(message)) for message in sent)
    return _allowing_for_summary(step.stored, checker.problems(step.prompt.tokens, expected))


def truncation(past: Snapshot, step: Step, sent: Callable[[], Iterable[Message]]) -> str:
    """Explain that the endpoint read only part of a step's prompt; "" if nothing shows that."""
    reported, ours = step.report.get("input_tokens", 0), step.prompt.tokens
    is_explained = "provider_edits" in step.report
    if past.state.counter == FUNCTION or is_explained or not _is_far_fewer(reported, ours):
        return ""
    if not _is_far_fewer(reported, ours - sum(m.tokens for m in sent() if _may_cost_less(m))):
        return ""
    return (
        f"It reports reading {reported:,} of the {ours:,} tokens that were sent, so the model "
        "probably never saw the oldest messages. Ollama drops them when its context is full: start "
        f"it with OLLAMA_CONTEXT_LENGTH={1 << ours.bit_length()} or more, set num_ctx in the "
        "model's Modelfile, or lower the policy's token limit."
    )


def _allowing_for_summary(record: StepTaken, problems: list[Problem]) -> list[Problem]:
    """Drop the faults that a summary's own user message mends, by opening the prompt."""
    if record.summary_position is None:
        return problems
    return [each for each in problems if each.code not in ("opens_on_assistant", "empty")]


def _as_logged(step: Step) -> Iterator[Numbered]:
    """Yield a logged prompt's messages for the checker.

    A user message that the application added counts only as the opening, since it is not the
    question to be answered.
    """
    extras = {each.position for each in step.stored.altered if each.seq is None}
    seqs, has_opened = each_seq(step.spans), False
    for position, data in enumerate(step.prompt.contents()):
        if position not in extras:
            yield next(seqs), data
        elif not (has_opened and data["role"] == "user"):
            yield UNSAVED, data
        has_opened = has_opened or data["role"] == "user"


def _is_far_fewer(reported: int, ours: int) -> bool:
    return 0 < reported < min(_LEAST_SHARE * ours, ours - _LEAST_GAP)


def _may_cost_less(message: Message) -> bool:
    """Tell whether we may overcount it: media are estimated, and templates often drop reasoning."""
    data = data_of(message)
    content = data.get("content")
    has_media = isinstance(content, list) and any(part["type"] != "text" for part in content)
    return has_media or bool(thoughts_of(data))
