"""Reading all that a conversation has, since much of it is put together only when asked for."""

from memory_core import Memory
from memory_core.engine.log.codec import decode
from memory_core.engine.log.state import decode_state
from memory_core.engine.log.validation import valid_records


def letters(texts):
    return [[text.count(letter) + 1 for letter in "aeiou"] for text in texts]


letters.name = "letters"


def offline_memory(store=None, **options):
    return Memory(store, embedder=letters, clock=lambda: 1_750_000_000, **options)


def read_past(past):
    return (
        [(message.text, message.created_at, message.metadata) for message in past.messages],
        [(step.prompt.messages, step.prompt.tools, str(step.too_large)) for step in past.steps],
        (past.evictions, past.summaries, past.tools),
    )


def assert_reads_back(store):
    """What we write ourselves must never be taken for damage once it has been through bytes."""
    for head in store.heads("", "conversation"):
        state, entries = decode_state(bytes(head.body)), store.read(head)
        assert state is not None
        records = [record for entry in entries for record in decode(bytes(entry.body))]
        assert len(list(valid_records(records, state.size))) == sum(
            len(each.body) for each in entries
        )
