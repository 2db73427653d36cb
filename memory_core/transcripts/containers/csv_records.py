"""Read the rows of a CSV file, finding its header and delimiter by what the formats recognise."""

import csv
import io
from collections.abc import Callable, Iterator
from itertools import islice
from typing import IO, NamedTuple

from memory_core.errors import InvalidInput
from memory_core.transcripts.base import MAX_TEXT, Notes, Record, Row, too_long
from memory_core.transcripts.containers.headers import (
    MOST_COLUMNS,
    MOST_LINES_ABOVE,
    columns_named,
    likely_header,
    row_of,
)

_DELIMITERS = ",;\t|"


class Header(NamedTuple):
    lines_above: int
    delimiter: str
    padded: bool
    names: list[str]


def find_header(start: str, is_record: Callable[[Row], bool]) -> Header | None:
    """Find the first line and delimiter under which the next row is some format's record."""
    # The limit is the process's, and at 128 KB less than a message may be.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT))
    lines = start.split("\n", MOST_LINES_ABOVE)
    for number, line in enumerate(lines[:MOST_LINES_ABOVE]):
        if '": ' in line:  # A line of JSON below a comment or a code fence.
            continue
        for delimiter in (each for each in _DELIMITERS if each in line):
            padded = f"{delimiter} " in line
            below = io.StringIO("\n".join(lines[number:]))
            rows = csv.reader(below, delimiter=delimiter, skipinitialspace=padded)
            names = [name.strip() for name in next(rows)]
            first = next(filter(any, rows), [])
            if is_record(row_of(columns_named(names), first)):
                return Header(number, delimiter, padded, names)
    return None


def unknown_header(start: str) -> Header | None:
    """Find the header of a table whose columns no format knows. Its rows must be as wide as it."""
    found = []
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(start), delimiter=delimiter, skipinitialspace=True)
        rows, lines_above, done = [], [], 0
        for cells in islice(reader, MOST_LINES_ABOVE):
            if any(cells):
                rows.append(cells)
                lines_above.append(done)
            done = reader.line_num
        if (at := likely_header(rows)) is None:
            continue
        # Of a long file, the last row here may be cut.
        if all(len(cells) == len(rows[at]) for cells in rows[at + 1 : -1] or rows[-1:]):
            line = start.split("\n", lines_above[at] + 1)[lines_above[at]]
            names = [name.strip() for name in rows[at]]
            found.append(Header(lines_above[at], delimiter, f"{delimiter} " in line, names))
    return max(found, key=lambda header: len(header.names), default=None)


def csv_records(text: IO[str], header: Header, name: str, notes: Notes) -> Iterator[Record]:
    if len(columns := columns_named(header.names)) > MOST_COLUMNS:
        raise InvalidInput(f"{name} has over {MOST_COLUMNS:,} columns; remove those not needed.")
    above = [line.strip(f'{_DELIMITERS} "\n') for line in islice(text, header.lines_above)]
    notes.left_out("lines above the header", sum(line not in ("", "sep=") for line in above))
    text.readline()
    rows = csv.reader(text, delimiter=header.delimiter, skipinitialspace=header.padded, strict=True)
    while True:
        place = f"{name}, line {header.lines_above + rows.line_num + 2}"
        try:
            cells = next(rows, None)
        except csv.Error as error:
            if "field limit" in str(error):
                raise too_long(place) from None
            raise InvalidInput(
                f"{place} has a quotation mark that is not closed or not doubled."
            ) from None
        if cells is None:
            return
        stripped = [cell.strip() for cell in cells]
        if any(stripped[len(header.names) :]):
            raise InvalidInput(
                f"{place} has {len(cells)} cells and the header {len(header.names)}; put text "
                f"that holds {header.delimiter!r} in double quotes."
            )
        # The header comes again where files were joined, and a fence ends a table from a chat.
        if any(stripped) and stripped not in (header.names, ["```"]):
            yield Record(place, row_of(columns, cells))
