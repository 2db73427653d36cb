"""Read JSON Lines that a program appends to as it runs, so that any line may be broken."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import IO, Any

from memory_core.json_data import MAX_BYTES
from memory_core.transcripts.base import Notes, Record
from memory_core.transcripts.containers.text import DAMAGE
from memory_core.transcripts.fields import parse_if_json

UNREADABLE = "lines that cannot be read"

_NOT_UNICODE = "bytes that are damaged or not UTF-8, each of which is shown as \ufffd"
_PADDING = re.compile("\0+")
# An object inside another follows a colon, a comma or a bracket, and perhaps a space.
_NOT_NESTED = re.compile(r'(?<![:,\[])(?<![:,\[] )\{"\w')
_MOST_TRIES = 5
_FEWEST_LINES, _MOST_LINES = 8, 200
_ENOUGH_TEXT = 256 * 1024


def readable_lines(text: IO[str], name: str, notes: Notes) -> Iterator[Record]:
    """Yield each line's value, and leave out with a note each line that is not JSON."""
    for number, line in enumerate(text, 1):
        notes.left_out("runs of NUL bytes, which a crash leaves", "\0" in line)
        for entry in _entries(line):
            mended = entry.replace(DAMAGE, "\ufffd")
            try:
                value = json.loads(mended)
            except (ValueError, RecursionError):
                notes.left_out(UNREADABLE)
                if (value := _after_cut(mended)) is None:
                    continue
            notes.left_out(_NOT_UNICODE, entry.count(DAMAGE))
            yield Record(f"{name}, line {number}", value)


def first_objects(text: IO[str]) -> list[Any]:
    """Return the objects on the first lines, without reading all of a file that is one line."""
    found, size = [], 0
    lines = iter(partial(text.readline, MAX_BYTES), "")
    for number, line in enumerate(islice(lines, _MOST_LINES), 1):
        # An indented line is a part of some larger value.
        if len(line) < MAX_BYTES and line[0] not in " \t":
            entries = (each.replace(DAMAGE, "\ufffd") for each in _entries(line))
            found += [parse_if_json(each) for each in entries if each.startswith("{")]
        size += len(line)
        if number >= _FEWEST_LINES and size >= _ENOUGH_TEXT:
            break
    return found


def _after_cut(line: str) -> Any:
    """Return the whole object that a restarted program wrote straight after a cut one, or None."""
    for start in islice(_NOT_NESTED.finditer(line, 1), _MOST_TRIES):
        with suppress(ValueError, RecursionError):
            return json.loads(line[start.start() :])
    return None


def _entries(line: str) -> list[str]:
    """Split a line at NUL padding, straight after which a program goes on writing."""
    pieces = _PADDING.split(line) if "\0" in line else [line]
    return list(filter(None, (piece.lstrip("\ufeff").strip() for piece in pieces)))
