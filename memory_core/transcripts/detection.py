"""Detect a file's container and format from its content. `FORMATS` lists the formats."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from memory_core.errors import InvalidInput
from memory_core.messages import describe_type, excerpt
from memory_core.transcripts import bodies, call_logs, full, unsupported
from memory_core.transcripts.base import CutLastLine, Format, Notes, Record, Row, UnknownFormat
from memory_core.transcripts.containers import archive, gzip_file, sqlite_records
from memory_core.transcripts.containers.csv_records import csv_records, find_header, unknown_header
from memory_core.transcripts.containers.json_records import json_records
from memory_core.transcripts.containers.log_lines import first_objects, readable_lines
from memory_core.transcripts.containers.text import (
    CutCharacter,
    checked_encoding,
    detect_encoding,
    note_guess,
    open_damaged_text,
    open_text,
)
from memory_core.transcripts.readers import chat_apps, message_lists, pasted, sessions, table
from memory_core.transcripts.readers.table_columns import missing_columns

_NOT_READ: dict[bytes | tuple[bytes, ...], str] = {
    archive.SIGNATURES: "a ZIP archive inside another; unzip the outer one first",
    gzip_file.SIGNATURE: "a gzip file inside another; unpack the outer one first",
    b"%PDF": "a PDF; paste its text instead",
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF"): "an image or a recording, not text",
    b"PAR1": "a Parquet file; save it as JSON Lines",
    b"\xd0\xcf\x11\xe0": archive.OTHER_DOCUMENT,
}
_TAR_MARK = slice(257, 263)
_OPENS_AS_JSON = re.compile(r'[\s\ufeff]*(?:\{|\[\s*[\[\]{"])')
_OPENS_AS_LIST = re.compile(r'[\s\ufeff]*(?:\[|\{\s*"\w+":\s*\[\s*\n)')
_MOST_LINES_BEFORE_JSON = 5
_START = 256 * 1024

# The more particular first: a logged call holds a request, and a row may look like a message.
FORMATS = (
    full.FORMAT,
    *sessions.FORMATS,
    *call_logs.FORMATS,
    *chat_apps.FORMATS,
    *table.FORMATS,
    *message_lists.FORMATS,
)

_MOST_LOOKED_AT = 200


class Detected(NamedTuple):
    """A file's format and its records."""

    format: Format
    records: Iterator[Record]
    """Not yet read, so that those of several files can be joined."""


def detect(
    file: IO[bytes], name: str, notes: Notes, on_read: Callable[[int], None], path: Path | None
) -> Detected:
    """Identify a file other than a ZIP archive. `on_read` is told how many bytes were read."""
    file.seek(0)
    signature = file.read(_TAR_MARK.stop)
    if signature.startswith(sqlite_records.SIGNATURE):
        rows = sqlite_records.sqlite_records(file, path, name, is_record, notes)
        return identify(rows, name)
    if signature[_TAR_MARK] in (b"ustar\0", b"ustar ") and b"\0" in signature[:100]:
        raise UnknownFormat(f"{name} is a tar archive; unpack it first, or make a ZIP.")
    for known, what in _NOT_READ.items():
        if signature.startswith(known):
            raise UnknownFormat(f"{name} is {what}.")
    # Agents write UTF-8, and a few damaged bytes could pass for any other encoding.
    if session := _as_session(file, "utf-8", name, notes, on_read):
        return session
    detected = detect_encoding(file)
    is_wide = detected and detected.startswith(("utf-16", "utf-32"))  # As PowerShell's ">" saves.
    if detected and is_wide and (session := _as_session(file, detected, name, notes, on_read)):
        return session
    try:
        encoding = checked_encoding(file, detected, name)
    except CutCharacter as cut:
        return _before_cut(open_text(file, cut.encoding, on_read, cut.size), name, cut)
    start = open_text(file, encoding, lambda _: None).read(_START)
    found = _from_text(open_text(file, encoding, on_read), start, name, notes)
    note_guess(encoding, notes)
    return found


def is_record(value: Any) -> bool:
    """Tell whether any format recognises a value as one of its records."""
    return any(each.recognises(value) for each in FORMATS)


def _as_session(
    file: IO[bytes], encoding: str, name: str, notes: Notes, on_read: Callable[[int], None]
) -> Detected | None:
    """Identify an agent's session by its first lines, since any may be broken or new."""
    start = open_damaged_text(file, encoding, lambda _: None).read(_START)
    if "\n" not in start and _OPENS_AS_LIST.match(start):
        return None
    values = first_objects(open_damaged_text(file, encoding, lambda _: None))
    counts = {x: sum(map(x.recognises, values)) for x in FORMATS if x.skips_broken_lines}
    found, own = max(counts.items(), key=lambda each: each[1])
    # A list's last item is a whole line too.
    if own < (2 if _OPENS_AS_LIST.match(start) else 1) or pasted.opens_with_label(start):
        return None
    # A stray line does not make a session of a file whose records are mostly another's.
    if not found.recognises(values[0]) and 2 * own < sum(map(is_record, values)):
        return None
    return Detected(found, readable_lines(open_damaged_text(file, encoding, on_read), name, notes))


def _before_cut(text: IO[str], name: str, cut: CutCharacter) -> Detected:
    """Read JSON Lines up to a character that is cut, as for any last line that is cut short."""
    try:
        return identify(json_records(text, name, is_record), name)
    except InvalidInput:
        raise cut from None


def _from_text(text: IO[str], start: str, name: str, notes: Notes) -> Detected:
    if not start.strip() and len(start) < _START:
        raise UnknownFormat(f"{name} is empty.")
    if not _OPENS_AS_JSON.match(start):
        if not pasted.opens_with_label(start) and (header := find_header(start, is_record)):
            return identify(csv_records(text, header, name, notes), name)
        header = unknown_header(start)
        if header and not pasted.opens_with_speaker(start, header.lines_above):
            return identify(csv_records(text, header, name, notes), name)
        if pasted.has_label(start):
            lines = Format(pasted.NAME, is_record, lambda _, notes: pasted.read(text, name, notes))
            return Detected(lines, iter(()))
        pasted.ask_if_dialogue(start, name)
        if start.lstrip()[:1] not in ("[", ""):
            raise _unknown_text(start, name)
    return identify(json_records(text, name, is_record), name)


def _unknown_text(start: str, name: str) -> UnknownFormat:
    lines = start.split("\n", _MOST_LINES_BEFORE_JSON)
    for number, line in enumerate(lines[:_MOST_LINES_BEFORE_JSON], 1):
        if _OPENS_AS_JSON.match(line) or line.strip() == "[":
            return UnknownFormat(
                f"{name}, line {number}: the JSON starts after other text, such as a comment or "
                "a code fence; remove all but the JSON."
            )
    first = excerpt(start.lstrip().partition("\n")[0], 60)
    return UnknownFormat(
        f'{name} is not JSON, a table with the columns "role" and "content", a call log with '
        'the columns "session_id", "request" and "response", or text with lines that start with '
        f'"User:" and "Assistant:" (it starts {first!r}).'
    )


def identify(records: Iterator[Record], name: str) -> Detected:
    """Pick the format from the first few records, without using them up."""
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
        records = _raise_when_read(error)
    for each in FORMATS:
        if any(each.recognises(value) for _, value in start):
            return Detected(each, chain(start, records))
    if not start:
        raise UnknownFormat(f"{name} holds an empty list or table, and so no conversation.")
    place, value = start[0]
    if not isinstance(value, dict):
        raise UnknownFormat(f"{place} holds {describe_type(value)}, not a conversation.")
    if isinstance(value, Row) and (questions := missing_columns(start, name)):
        raise questions
    if table.is_flat_row(value):
        return Detected(table.FORMAT, chain(start, records))
    raise UnknownFormat(
        f'{place} has no "messages" list (its keys: {excerpt(", ".join(value), 80) or "none"}), '
        "and is in no other format that can be read."
    )


def _raise_when_read(error: Exception) -> Iterator[Record]:
    yield from ()
    raise error


def _settles_format(value: Any) -> bool:
    """Tell whether a record is enough to pick the format by.

    A plain message fits several dialects, and a call log has an "input" in other rows too.
    """
    is_vague = isinstance(value, dict) and ("input" in value or bodies.dialect_of(value))
    return not is_vague and is_record(value)
