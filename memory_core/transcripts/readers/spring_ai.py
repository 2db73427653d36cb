"""Spring AI's JDBC table, SPRING_AI_CHAT_MEMORY."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from memory_core.transcripts.base import Format, Record, Transcript
from memory_core.transcripts.fields import fields_of
from memory_core.transcripts.notes import Notes
from memory_core.transcripts.readers import table

_COLUMNS = {"conversationid", "content", "type", "timestamp"}
_COUNTER_STEPS = ({1_000}, {1_000_000})


def _recognises(value: Any) -> bool:
    row = fields_of(value) if isinstance(value, dict) else {}
    return (
        row.keys() >= _COLUMNS
        and "role" not in row
        and str(row["type"]).strip().upper() in ("USER", "ASSISTANT", "SYSTEM", "TOOL")
        and not isinstance(row["content"], dict | list)
    )


def _read(records: Iterable[Record], notes: Notes) -> Iterator[Transcript]:
    for title, entries in table.conversations(records, notes):
        if _has_counter_for_times(entries):
            notes.warn(
                "Spring AI 1 rewrites its timestamps at each save, so they gave only the order."
            )
            entries = [entry._replace(micros=None) for entry in entries]
        kept = [entry for entry in entries if entry.role != "tool" or entry.cells["content"]]
        notes.left_out("TOOL rows, which Spring AI saves empty", len(entries) - len(kept))
        yield table.transcript(title, kept, notes)


def _has_counter_for_times(entries: list[table.Entry]) -> bool:
    """Tell whether the timestamps go up in equal steps, and so are only a counter."""
    times = [entry.micros or 0 for entry in entries if "order" not in entry.cells]
    return {later - earlier for earlier, later in pairwise(times)} in _COUNTER_STEPS


FORMAT = Format("Spring AI table", _recognises, _read)
