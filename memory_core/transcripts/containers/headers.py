"""A table's row of headings, in a CSV file or a sheet."""

import re
from collections.abc import Sequence

from memory_core.transcripts.base import Row
from memory_core.transcripts.draft import ROLES

MOST_LINES_ABOVE = 50
# Every row is filled out to all of them, however short it is.
MOST_COLUMNS = 1000

_HEADING = re.compile(r"#|[^\W\d][\w #/().'?:-]{0,39}")
_MOST_WORDS = 4


def columns_named(names: Sequence[str]) -> dict[str, int]:
    """Map each name to the first column that has it."""
    columns: dict[str, int] = {}
    for index, name in enumerate(names):
        if name:
            columns.setdefault(name, index)
    return columns


def row_of(columns: dict[str, int], cells: Sequence[str]) -> Row:
    return Row({name: cells[at] if at < len(cells) else "" for name, at in columns.items()})


def likely_header(rows: Sequence[Sequence[str]]) -> int | None:
    """Find the headings of a table that no format recognises: its first full row, if of names."""
    widths = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    if max(widths, default=0) < 2:
        return None
    # A column of row numbers may have no heading.
    for at, width in enumerate(widths[:-1]):
        is_full = width == max(widths) or (width == max(widths) - 1 and not rows[at][0].strip())
        if is_full and width > 1:
            return at if _are_headings(rows[at], rows[at + 1]) else None
    return None


def _are_headings(cells: Sequence[str], below: Sequence[str]) -> bool:
    names = [cell.strip() for cell in cells]
    is_a_message = any(
        name.lower() in ROLES and cell.strip().lower() in ROLES
        for name, cell in zip(names, below, strict=False)
    )
    return not is_a_message and all(
        _HEADING.fullmatch(name) and len(name.split()) <= _MOST_WORDS for name in names if name
    )
