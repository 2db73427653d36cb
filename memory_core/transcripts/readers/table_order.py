"""Notice an unread column by which a table's rows are out of order, and ask about it."""

import re
from collections import Counter

from memory_core.messages import excerpt
from memory_core.transcripts.options import IGNORE, OpenQuestions, Question, ReadOptions, flag
from memory_core.transcripts.readers.table_groups import with_examples
from memory_core.transcripts.times import micros

# The start of a written date, or a Unix time of these decades.
_DATE = re.compile(r"\d{1,4}([/.-])\d\d?\1\d{2,4}(?![\d-])|1\d{9}(?:\d{3}){0,3}(?:\.\d+)?$")
_WHOLE_NUMBER = re.compile(r"[0-9]{1,18}")
_MOST_ROWS = 2000
# Fewer numbers may fall by chance.
_LEAST_FALLS = 3


class Orderings:
    """Sees the spare cells of a table that has no column for the time."""

    def __init__(self) -> None:
        self._rows, self._conversation = 0, ""
        self._above: dict[tuple[str, str], str] = {}
        """The last value of each column in each conversation."""
        self._dates: dict[str, str] = {}
        """Each column of dates, with its first."""
        self._unsorted: dict[str, None] = {}
        """Those by which some row is older than the one above it."""
        self._falls = Counter[str]()
        self._not_counting_down: set[str] = set()

    def see(self, spare: dict[str, str], conversation: str, is_numbered: bool) -> None:
        """Take in a row. One that `is_numbered` is sorted by its number, whatever else it has."""
        self._rows += 1
        if self._rows > _MOST_ROWS:
            return
        self._conversation = conversation or self._conversation
        for name, value in spare.items():
            if is_date := bool(_DATE.match(value)):
                self._dates.setdefault(name, value)
            if is_numbered or not value:
                continue
            above = self._above.get((name, self._conversation))
            self._above[name, self._conversation] = value
            if above is None:
                continue
            if is_date:
                if _is_surely_before(value, above):
                    self._unsorted[name] = None
            elif all(map(_WHOLE_NUMBER.fullmatch, (value, above))) and int(value) < int(above):
                self._falls[name] += 1
            else:
                self._not_counting_down.add(name)

    def question(self, table: str) -> OpenQuestions | None:
        """Ask, if the answer would put the rows in another order."""
        if name := next(iter(self._unsorted), None):
            return OpenQuestions(_sentence(table, name, "time"), self.about_dates())
        for name, falls in self._falls.items():
            if falls >= _LEAST_FALLS and name not in self._not_counting_down:
                text = f"“{excerpt(name, 40)}” counts down. Is the newest message first?"
                choices = {
                    "Yes: sort by it": ReadOptions(columns={name: "order"}),
                    "No: keep the rows' order": ReadOptions(columns={name: IGNORE}),
                }
                return OpenQuestions(_sentence(table, name, "order"), [Question(text, choices)])
        return None

    def about_dates(self) -> list[Question]:
        """Offer the columns of dates as the time, if there are any."""
        choices = {
            with_examples(name, [date]): ReadOptions(columns={name: "time"})
            for name, date in self._dates.items()
        }
        none = ReadOptions(columns=dict.fromkeys(self._unsorted, IGNORE))
        text = "Which column says when a message was written?"
        return [Question(text, choices | {"None": none})] if choices else []


def _sentence(table: str, name: str, meaning: str) -> str:
    return (
        f"{table} is not in the order of its column {excerpt(name, 40)!r}; give "
        f"{flag('column', name, meaning)} to sort by it, or {flag('column', name, IGNORE)}."
    )


def _is_surely_before(one: str, other: str) -> bool:
    """Compare two dates, whether they have the day or the month first."""
    readings = ([micros(x, day_first=order) for x in (one, other)] for order in (True, False))
    known = [first < second for first, second in readings if first and second]
    return bool(known) and all(known)
