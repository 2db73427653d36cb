"""Explain why the quoting reader found no answer: memory lost it, or no words matched."""

from typing import NamedTuple

from memory_core.engine import Snapshot, Step
from memory_core.errors import InvalidInput
from memory_core.messages import Message, counted, data_of, readable
from memory_core.models.quoting_reader import answering_messages, quoting_reader
from memory_core.policies.spec import parse_spec
from memory_core.spans import covers
from memory_core.text.words import sentences

_ONLY_WORDS = "The reader only matches words: if you did say it here, ask in the same words."
_LONGEST_QUERY = 80


class Explanation(NamedTuple):
    text: str
    query: str = ""
    """Words of the message that held the answer, for Find. Empty if no message did."""


def why_unanswered(past: Snapshot, step: Step) -> Explanation:
    """Put the step's question to the whole history, and tell what became of the answer.

    `past` must start at the first message.
    """
    history = past.messages[: step.seq]
    answering = answering_messages([data_of(message) for message in history])
    if not answering:
        return Explanation(f"{_what_was_lost(history, step)} {_ONLY_WORDS}")
    message = history[answering[-1]]
    story = f"Said at turn {message.turn}, {_what_became_of(message, past, step)}"
    return Explanation(story, _quoted_words(message, history))


def _what_was_lost(history: list[Message], step: Step) -> str:
    record = step.record
    left = sum(m.kind != "system" and not covers(record.spans, m.seq) for m in history)
    if left:
        return f"{counted(left, 'message')} had left, but the reader finds no answer there either."
    if record.edits:
        return "Nothing has left, and the reader finds no answer in what was shortened either."
    return "Nothing has left the prompt."


def _what_became_of(message: Message, past: Snapshot, step: Step) -> str:
    """Finish the sentence "Said at turn 1, …"."""
    record, seq = step.record, message.seq
    for edit in record.edits:
        if edit.seq == seq and edit.kind != "no_reasoning":
            return f"but {'masked' if edit.kind == 'mask' else 'shortened'} in this prompt."
    if covers(record.spans, seq) or any(hit.seq == seq for hit in record.recalled):
        return "and that message was in this prompt, but the reader did not match it."
    evictions = [e for e in past.evictions if e.seq == seq and e.after_seq < step.seq]
    if not evictions:
        return "but it was not in this prompt."
    eviction = evictions[-1]
    if clears := [at for at in past.clears if eviction.after_seq < at <= step.seq]:
        return f"and the memory was cleared after turn {past.messages[clears[0] - 1].turn}."
    return f"and it left at turn {eviction.turn}.{_why_not_in_sections(seq, step)}"


def _why_not_in_sections(seq: int, step: Step) -> str:
    """Say what the step's summary and recall did about a message that had left."""
    try:
        policy = parse_spec(step.policy)
    except InvalidInput:  # A plugin's, which is not installed here.
        return ""
    remarks = ""
    if policy.section("summary"):
        remarks += " The reader does not find it in the summary."
    if any(hit.seq == seq for hit in step.record.missed):
        remarks += " Recall found it, but had no room for it."
    elif policy.section("recalled"):
        remarks += " Recall did not bring it back."
    return remarks


def _quoted_words(message: Message, history: list[Message]) -> str:
    """Return the start of the sentence that the reader would have quoted, or of the message."""
    question = next(each for each in reversed(history) if each.kind == "user")
    text, reply = readable(message), quoting_reader([data_of(message), data_of(question)])
    quoted = next((sentence for sentence in sentences(text) if sentence in reply), text)
    return quoted[:_LONGEST_QUERY].strip()
