"""The stored form of records.

A record is one line: eight hex digits of CRC-32, then a JSON array of the format version, a tag
and the fields, in UTF-8 with surrogates passed through. Every format keeps that frame, so any
release can tell a newer record from a damaged one, and damage to a line costs only that line.
"""

import base64
import json
import zlib
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, SupportsBytes

from memory_core import records
from memory_core.engine.log.typed_json import Malformed, typed_reader
from memory_core.errors import NewerDataError
from memory_core.json_data import MAX_BYTES, Json, from_bytes, to_bytes, to_json
from memory_core.messages import EPOCH, Message, checked_message, data_of
from memory_core.records import Left, Record, Returned, StepTaken, Summarised

FORMAT = 2

_MOST_UNPACKED = 8
_MOST_INFLATED = 4 * MAX_BYTES

_MESSAGE = "m"
_EVENTS: dict[str, Any] = {
    "left": Left,
    "shortened": records.Shortened,
    "returned": Returned,
    "text": records.Text,
    "step": StepTaken,
    "spans": records.SharedSpans,
    "edits": records.SharedEdits,
    "started": records.Started,
    "policy": records.PolicySet,
    "pinned": records.Pinned,
    "cleared": records.Cleared,
    "renamed": records.Renamed,
    "owned": records.Owned,
    "summary": Summarised,
    "unfolded": records.FoldFailed,
    "vector": records.Embedded,
}
_PACKED_FIELDS = {"step": (1, 3, 7, 9), "summary": (4,)}
_TAGS = {event: tag for tag, event in _EVENTS.items()}


class Records(tuple[Record, ...]):
    """An entry's body. It is encoded only if a store asks for its bytes."""

    __slots__ = ()

    def __bytes__(self) -> bytes:
        return b"\n".join(map(_encode, self))


def frame(tag: str, fields: Sequence[Any]) -> bytes:
    payload = to_bytes(to_json([FORMAT, tag, *fields]))
    return b"%08x%b" % (zlib.crc32(payload), payload)


def unframe(line: bytes) -> tuple[str, list[Any]] | None:
    """Read a line's tag and fields, or return None if the line is damaged."""
    payload = line[8:]
    if not payload or line[:8] != b"%08x" % zlib.crc32(payload):
        return None
    try:
        version, tag, *fields = json.loads(from_bytes(payload))
    except (ValueError, TypeError, RecursionError):
        return None
    if type(version) is not int:
        return None
    if version > FORMAT:
        raise NewerDataError(
            f"a record is in format {version}, from a newer release of Memory Lab, and this "
            f"release reads up to {FORMAT}; it was left untouched, so upgrade to open it."
        )
    return tag, fields


def decode(body: SupportsBytes) -> Sequence[Record]:
    """Read an entry's records. A damaged one is skipped, and shows as a gap among the others."""
    if isinstance(body, Records):
        return body
    found = []
    for line in bytes(body).split(b"\n"):
        if framed := unframe(line):
            try:
                found.append(_decode(*framed))
            except (LookupError, TypeError, ValueError, OverflowError, RecursionError, zlib.error):
                continue
    return found


def decode_messages(body: SupportsBytes) -> list[Message]:
    """Read only an entry's messages, spending nothing on its other records."""
    if not isinstance(body, Records):
        lines = bytes(body).split(b"\n")
        body = b"\n".join(line for line in lines if b',"m",' in line[8:20])
    return [record for record in decode(body) if isinstance(record, Message)]


def _encode(record: Record) -> bytes:
    if isinstance(record, Message):
        numbers = (record.seq, record.turn, record.step, record.micros, record.tokens)
        optional = [record.metadata or None, record.in_place]
        while optional and not optional[-1]:
            optional.pop()
        return frame(_MESSAGE, (*numbers, data_of(record), *optional))
    fields: list[Any] = list(record)
    if isinstance(record, StepTaken):
        fields[1] = _packed([(start, stop - start) for start, stop in record.spans])
        fields[3] = _packed(record.edits) or ()
        fields[7] = _packed(record.recalled) or ()
        fields[9] = _packed(record.altered) or ()
    elif isinstance(record, Summarised):
        fields[4] = _packed(record.lines)
    for default in reversed(record._field_defaults.values()):
        if fields[-1] != default:
            break
        fields.pop()
    return frame(_TAGS[type(record)], fields)


def _decode(tag: str, fields: list[Any]) -> Record:
    if tag == _MESSAGE:
        return _message(*fields)
    for index in _PACKED_FIELDS.get(tag, ()):
        if index < len(fields) and type(fields[index]) is str:
            fields[index] = _unpacked(fields[index])
    if tag == "step":
        fields[1] = [[start, start + length] for start, length in fields[1]]
    record: Record = typed_reader(_EVENTS[tag])(fields)
    return record


def _message(
    seq: Any,
    turn: Any,
    step: Any,
    micros: Any,
    tokens: Any,
    data: Any,
    metadata: Any = None,
    in_place: Any = False,
) -> Message:
    """Make a message of its fields. For speed, they are checked without `typed_reader`."""
    are_whole = type(seq) is type(turn) is type(step) is type(micros) is type(tokens) is int
    if not (are_whole and 0 < turn <= seq + 1 and 0 <= step <= seq + 1 and 0 <= tokens < 2**63):
        raise Malformed("a number is out of range")
    if not 0 <= micros < 2**57:  # Up to there, it is surely a date.
        EPOCH + timedelta(microseconds=micros)
    checked = None if metadata is None else typed_reader(Json)(metadata)
    message = checked_message(data)
    return Message(
        seq, turn, step, micros, tokens, message, checked, None, typed_reader(bool)(in_place)
    )


def _packed(rows: Sequence[Sequence[Any]]) -> Sequence[Sequence[Any]] | str:
    """Pack many rows that start with a seq, as deflated differences in Base85. A few stay."""
    if len(rows) <= _MOST_UNPACKED:
        return rows
    starts = [0, *(row[0] for row in rows)]
    moved = [[row[0] - before, *row[1:]] for before, row in zip(starts, rows, strict=False)]
    return base64.b85encode(zlib.compress(to_bytes(to_json(moved)))).decode()


def _unpacked(stored: str) -> Any:
    """Undo `_packed`. Rows that inflate beyond the limit are cut short, and so fail as JSON."""
    text = zlib.decompressobj().decompress(base64.b85decode(stored), _MOST_INFLATED)
    rows, seq = json.loads(from_bytes(text)), 0
    for row in rows:
        seq = row[0] = seq + row[0]
    return rows
