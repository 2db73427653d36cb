"""Parse times as logs and spreadsheets write them."""

import re
from calendar import month_name
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from dateutil import parser

from memory_core.messages import EPOCH, excerpt
from memory_core.transcripts.options import OpenQuestions, Question, ReadOptions, current_options

_MICROSECOND = timedelta(microseconds=1)
_DAYS_TO_1970 = 25_569
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_GROUPED = re.compile(r"\d{1,3}([,.'’\s])\d{3}(?:\1\d{3})+(?:[.,]\d+)?")
_COMPACT_DATE = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d(?:\d{6})?")
_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?)\2(?:\d{4}|\d\d)(?!\d)")
_CHINESE_DATE = re.compile(r"(\d{4})\s*年\s*(\d+)\s*月\s*(\d+)\s*日")
# dateutil reads "GMT+8" as POSIX does, eight hours behind; people mean ahead.
_ZONE_BEFORE_OFFSET = re.compile(r"(?:GMT|UTC)(?=[+-]\d)")
_HOURS_AHEAD = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "JST": 9}
_HOURS_AHEAD |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}


def micros(value: Any, place: str = "A time", day_first: bool | None = None) -> int | None:
    """Parse a time into microseconds since 1970; None if it is no time. No zone means UTC.

    A number is in seconds, milliseconds, microseconds or nanoseconds, by its size. A date such as
    01/02/2024 raises `OpenQuestions` unless `day_first` or the reading's options settle it.
    """
    if type(value) in (int, float):
        return _from_epoch(Decimal(str(value)))
    if not isinstance(value, str) or len(value) > 100:
        return None
    text = value.strip()
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    if _NUMBER.fullmatch(text) and not _COMPACT_DATE.fullmatch(text):
        return _from_epoch(Decimal(text.replace(",", ".")))
    try:
        moment: datetime | None = datetime.fromisoformat(text)
    except ValueError:
        moment = _parse_written_date(text, place, day_first)
    if moment is None or not 1970 <= moment.year < 9000:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // _MICROSECOND


def spreadsheet_micros(value: Any) -> int | None:
    """Parse a spreadsheet's serial date, in days since 1900, to the second."""
    text = str(value).strip().replace(",", ".")
    if re.fullmatch(r"[4-6]\d{4}(?:\.\d+)?", text):
        return round((float(text) - _DAYS_TO_1970) * 86_400) * 1_000_000
    return None


class DateOrder:
    """Learns from a file's dates whether the day or the month is first."""

    def __init__(self) -> None:
        self._shown: set[bool] = set()
        self._ambiguous: tuple[str, str] | None = None

    def see(self, value: Any, place: str = "A time") -> None:
        found = _DAY_AND_MONTH.search(value[:100]) if isinstance(value, str) else None
        if found and (int(found[1]) > 12 or int(found[3]) > 12):
            self._shown.add(int(found[1]) > 12)
        elif found and not self._ambiguous and _is_ambiguous(found):
            self._ambiguous = value.strip(), place

    @property
    def day_first(self) -> bool | None:
        """True after 13/02/2024, False after 02/13/2024, and None after neither or both."""
        return next(iter(self._shown)) if len(self._shown) == 1 else None

    def question(self) -> OpenQuestions | None:
        if self._ambiguous and self.day_first is None and not current_options().dates:
            return _ask_order(*self._ambiguous)
        return None


def is_day_first(values: Iterable[Any]) -> bool | None:
    """Tell the order that a file's dates show, as `DateOrder.day_first` does."""
    order = DateOrder()
    for value in values:
        order.see(value)
    return order.day_first


def _is_ambiguous(date: re.Match[str]) -> bool:
    one, other = int(date[1]), int(date[3])
    return date[2] != "." and one != other and 1 <= one <= 12 and 1 <= other <= 12


def _ask_order(text: str, place: str) -> OpenQuestions:
    one, other = map(int, next(_DAY_AND_MONTH.finditer(text)).group(1, 3))
    choices = {
        f"{one} {month_name[other]}: the day is first": ReadOptions("day-first"),
        f"{month_name[one]} {other}: the month is first": ReadOptions("month-first"),
    }
    return OpenQuestions(
        f'{place} has the date "{excerpt(text, 40)}", which is ambiguous: the day or the month '
        "may be first; give --dates day-first or --dates month-first.",
        [Question(f"Which day is {excerpt(text, 40)}?", choices)],
    )


def _from_epoch(number: Decimal) -> int | None:
    # Anything smaller, before 1973, is a counter or a duration.
    if not number.is_finite() or not 10**8 <= number < 10**20:
        return None
    unit = (number.adjusted() - 8) // 3
    return round(number.scaleb(6 - 3 * unit))


def _parse_written_date(text: str, place: str, day_first: bool | None) -> datetime | None:
    found = _DAY_AND_MONTH.search(text)
    if day_first is None and (said := current_options().dates):
        day_first = said == "day-first"
    if found and day_first is None and _is_ambiguous(found):
        raise _ask_order(text, place)
    # Nobody who writes dots puts the month first.
    day_first = found is not None and (found[2] == "." if day_first is None else day_first)
    text = _ZONE_BEFORE_OFFSET.sub("", _CHINESE_DATE.sub(r"\1-\2-\3 ", text))
    try:
        # What the text lacks is taken from the default, so two defaults reveal half a date.
        one, other = (
            parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone)
            for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
        )
        return one if one == other and one.utcoffset() is not None else None
    except (ValueError, ArithmeticError, KeyError):
        return None


def _zone(name: str | None, offset: int | None) -> int:
    return offset if offset is not None else _HOURS_AHEAD[name or "UTC"] * 3600
