"""Read the sheets of an Excel workbook as rows of text, such as a CSV file has.

openpyxl streams a sheet, so a stray cell far from the table costs no memory.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, time
from functools import cache
from itertools import islice
from typing import IO, Any, NamedTuple
from zipfile import ZipFile

from memory_core.errors import InvalidInput
from memory_core.messages import excerpt
from memory_core.transcripts.base import Notes, Record, Row, UnknownFormat, check_size
from memory_core.transcripts.containers.headers import (
    MOST_COLUMNS,
    MOST_LINES_ABOVE,
    columns_named,
    likely_header,
    row_of,
)

_LAST_ROW = 1_048_576
# How the format writes a control character, such as the carriage return of a line break.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F)_")

_Line = tuple[int, list[str]]
"""A row's number and its cells."""


class Sheet(NamedTuple):
    title: str
    records: Iterator[Record]


def is_workbook(archive: ZipFile) -> bool:
    return "xl/workbook.xml" in archive.namelist()


def sheets_to_read(
    file: IO[bytes], name: str, is_record: Callable[[Row], bool], notes: Notes
) -> list[Sheet]:
    """List the visible sheets that some format recognises, or else the likeliest table."""
    book = _Book(file, name)
    notes.left_out("hidden sheets", book.hidden)
    tops = {title: list(islice(book.lines(title), MOST_LINES_ABOVE)) for title in book.titles}
    tops = {title: top for title, top in tops.items() if top}
    headers = {t: at for t, top in tops.items() if (at := _header(top, is_record)) is not None}
    if not headers:
        for title in sorted(tops, key=lambda each: -_length(tops[each])):
            if (at := likely_header([cells for _, cells in tops[title]])) is not None:
                headers = {title: at}
                break
        else:
            raise UnknownFormat(f"{name} has no sheet with a row of headings and rows below it.")
    if others := [title for title in tops if title not in headers]:
        notes.warn(
            "These sheets have no role and content columns, and were not read: "
            f"{excerpt(', '.join(others), 200)}."
        )
    notes.left_out("lines above the header", sum(headers.values()))
    return [Sheet(title, book.records(title, at)) for title, at in headers.items()]


def _header(top: list[_Line], is_record: Callable[[Row], bool]) -> int | None:
    """Find the first row under which the next is some format's record."""
    rows = [cells for _, cells in top]
    for at, (names, below) in enumerate(zip(rows, [*rows[1:], []], strict=True)):
        if is_record(row_of(columns_named([each.strip() for each in names]), below)):
            return at
    return None


def _length(lines: list[_Line]) -> int:
    return sum(len(cell) for _, cells in lines for cell in cells)


class _Book:
    """A workbook's cells as text. A formula gives its saved result, and is never run."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        import openpyxl  # Slow to import, and few files need it.

        # It warns of styles and extensions that it would lose on saving.
        warnings.filterwarnings("ignore", module="openpyxl")
        self._name, self._size = name, 0
        self._load = cache(
            lambda results: openpyxl.load_workbook(
                file, read_only=True, data_only=results, keep_links=False
            )
        )
        with self._refusing_damage():
            sheets = self._load(False).worksheets
        self.titles = [each.title for each in sheets if each.sheet_state == "visible"]
        self.hidden = len(sheets) - len(self.titles)

    def records(self, title: str, lines_above: int) -> Iterator[Record]:
        lines = islice(self.lines(title), lines_above, None)
        names = [cell.strip() for cell in next(lines)[1]]
        columns, sheet = columns_named(names), f"{self._name}, sheet {excerpt(title, 40)}"
        for number, cells in lines:
            if [cell.strip() for cell in cells] != names:  # It comes again on each printed page.
                yield Record(f"{sheet}, row {number}", row_of(columns, cells))

    def lines(self, title: str) -> Iterator[_Line]:
        """Yield the rows that are not blank."""
        # The results are a second reading of the sheet, begun only if it has a formula.
        results = self._rows(title, results=True)
        with self._refusing_damage():
            for number, cells in self._rows(title, results=False):
                if any(cell.data_type == "f" for cell in cells):
                    saved = next(row for at, row in results if at == number)
                    cells = tuple(map(_result_or_formula, cells, saved))
                texts = list(map(_text, cells))
                # A text is stored once, and may fill any number of cells.
                self._size += sum(map(len, texts))
                check_size(self._size, self._name, " once its rows are read")
                if any(map(str.strip, texts)):
                    yield number, texts

    def _rows(self, title: str, *, results: bool) -> Iterator[tuple[int, tuple[Any, ...]]]:
        sheet = self._load(results)[title]
        sheet.reset_dimensions()  # Many programs declare a wrong size.
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if number > _LAST_ROW:
                raise ValueError("No workbook has so many rows.")
            if cells:
                yield number, cells[:MOST_COLUMNS]

    @contextmanager
    def _refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except InvalidInput:
            raise
        except Exception:  # openpyxl has no error of its own, and lets any kind through.
            raise InvalidInput(
                f"{self._name} is a workbook that is damaged; save it again, or as CSV."
            ) from None


def _result_or_formula(cell: Any, saved: Any) -> Any:
    """Keep a message such as "=> next", which was taken for a formula and so has no result."""
    has_no_result = saved.data_type == "e" or (saved.value is None and saved.data_type != "str")
    return cell if has_no_result and isinstance(cell.value, str) else saved


def _text(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case str():
            return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), value).replace("\r\n", "\n")
        case bool():
            return str(value).upper()
        case int() | float():
            return _number(value, cell.number_format or "")
        case datetime() if value.time() == time():
            return str(value.date())
    return str(value)


def _number(value: float, shown_as: str) -> str:
    """Write a number as it was typed: 42 and not 42.0, 15% and not 0.15, 007 and not 7."""
    if shown_as.endswith("0%"):
        return f"{value * 100:.15g}%"
    text = str(value) if isinstance(value, int) else f"{value:.15g}"
    return text.zfill(len(shown_as)) if set(shown_as) == {"0"} else text
