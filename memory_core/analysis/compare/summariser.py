"""What a model would read and write to keep a policy's summary."""

from memory_core.counting import make_counter, text_tokens
from memory_core.engine import Snapshot
from memory_core.policies.summary import Summarising
from memory_core.records import Left, StepTaken, Summarised
from memory_core.spans import each_seq

# The framing of a call's two messages, and the few words around the summary and the new messages.
_TASK_TOKENS = 32


def estimated_usage(past: Snapshot, policy: Summarising) -> tuple[int, int]:
    """A call for each step that evicts, with a summary as long as the extractive one in `past`."""
    instruction = text_tokens(make_counter(past.state.counter), policy.instruction)
    read = written = evicted = before = summary = 0
    for _, record in past.after_seqs():
        if isinstance(record, Left) and record.numbers and not record.occasion:
            evicted += sum(past.messages[seq].tokens for seq in each_seq(record.spans))
        elif isinstance(record, Summarised):
            summary = record.tokens
        elif isinstance(record, StepTaken) and evicted:
            read += instruction + _TASK_TOKENS + before + evicted
            written += summary
            evicted, before = 0, summary
    return read, written
