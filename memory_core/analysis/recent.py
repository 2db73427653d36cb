"""Checks a conversation's last prompt without reading its whole log."""

from memory_core.analysis.checker import Checker, Expected, Problem
from memory_core.analysis.problems import Instructions
from memory_core.engine.conversation import Conversation
from memory_core.engine.snapshot import Snapshot
from memory_core.messages import data_of
from memory_core.spans import length

# Reading a longer prompt again on every click would make a long conversation feel slow.
_MOST_MESSAGES = 500


def last_prompt_problems(chat: Conversation, recent: Snapshot) -> list[Problem]:
    """The faults that the recent part of the log can show, which does not hold the limits."""
    if not recent.steps or recent.steps[-1].damaged:
        return []
    step = recent.steps[-1]
    if step.too_large:
        return [Problem("too_large", str(step.too_large))]
    spans = step._spans
    if length(spans) > _MOST_MESSAGES or recent.shared.lacks_spans(step._stored):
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
    carries_own = any(attachment.kind == "message" for attachment in step._stored.attachments)
    expected = Expected(instructions.due_at(step), user.seq if user and not carries_own else None)
    if step._stored.altered:
        return []  # Its texts may lie before the part that was read.
    checker = Checker().read((message.seq, data_of(message)) for message in sent)
    return checker.problems(step.prompt.tokens, expected)
