"""The formats, and which of them a file's records are in."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from memory_core.messages import describe_type, excerpt
from memory_core.transcripts import bodies, call_logs, full, unsupported
from memory_core.transcripts.format import CutLastLine, Format, Placed, UnknownFormat
from memory_core.transcripts.readers import chatgpt, claude_ai, requests, spring_ai, table

# The more particular first: a logged call holds a request, and a row may look like a message.
FORMATS = (
    full.FORMAT,
    *call_logs.FORMATS,
    chatgpt.FORMAT,
    claude_ai.FORMAT,
    spring_ai.FORMAT,
    table.FORMAT,
    *requests.FORMATS,
)

_MOST_LOOKED_AT = 200


def is_record(value: Any) -> bool:
    return any(each.recognises(value) for each in FORMATS)


def identify(records: Iterator[Placed], name: str) -> tuple[Format, Iterator[Placed]]:
    """The format, and all the records again."""
    start = []
    try:
        for record in islice(records, _MOST_LOOKED_AT):
            if not full.FORMAT.recognises(record.value):  # Ours keeps messages of any shape.
                unsupported.check_record(record.value, record.place)
            start.append(record)
            if _settles_format(record.value):
                break
    except CutLastLine as error:
        # Whether it is a fault depends on the format.
        records = _raising(error)
    for each in FORMATS:
        if any(each.recognises(value) for _, value in start):
            return each, chain(start, records)
    if not start:
        raise UnknownFormat(f"{name} holds an empty list or table, and so no conversation.")
    place, value = start[0]
    if not isinstance(value, dict):
        raise UnknownFormat(f"{place} holds {describe_type(value)}, not a conversation.")
    raise UnknownFormat(
        f'{place} has no "messages" list (its keys: {excerpt(", ".join(value), 80) or "none"}), '
        "and is in no other format that can be read."
    )


def _raising(error: Exception) -> Iterator[Placed]:
    yield from ()
    raise error


def _settles_format(value: Any) -> bool:
    """A plain message fits several dialects, and a call log has an "input" in other rows too."""
    is_vague = isinstance(value, dict) and ("input" in value or bodies.dialect_of(value))
    return not is_vague and is_record(value)
