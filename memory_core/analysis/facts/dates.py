"""Match dates and times of day in English and Chinese, and give each one canonical spelling."""

import re

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# "May" and "March" are also verbs, so after a number they need their capital.
_MONTH = (
    r"(?:(?i:jan(?:uary)?|feb(?:ruary)?|apr(?:il)?|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)|M(?i:ay|ar(?:ch)?)|(?:may|march)(?= \d))"
)
_DAY = r"\d\d?+(?:st|nd|rd|th)?+"
_YEAR = r"(?:19|20)\d\d"
_AND_YEAR = rf"(?:,? {_YEAR}(?!\d))?"
_HAN_DIGITS = "一二三四五六七八九"
_SMALL = rf"(?:\d\d?|[{_HAN_DIGITS}两十]{{1,3}})"
_HALF_DAY = "凌晨|早上|上午|中午|下午|傍晚|晚上"
_MERIDIEM = r" ?(?i:[ap]m|[ap]\.m\.?)(?![A-Za-z])"

DATE = (
    rf"{_YEAR}[-/.]\d\d?[-/.]\d\d?(?!\d)|\d\d?[-/.]\d\d?[-/.]{_YEAR}(?!\d)"
    rf"|{_MONTH}\.? (?:the )?{_DAY}(?![A-Za-z\d]|[:.,]\d){_AND_YEAR}"
    rf"|{_DAY} (?:of )?{_MONTH}(?![A-Za-z]){_AND_YEAR}"
    rf"|(?:{_YEAR} ?年 ?)?{_SMALL} ?月 ?"
    rf"(?:{_SMALL} ?[日号]|\d\d?(?![\d.{_HAN_DIGITS}个天次万千元块]))"
)
TIME = (
    rf"(?:(?:{_HALF_DAY}) ?)?\d\d?:[0-5]\d(?::\d\d(?:\.\d{{1,9}})?)?(?!\d)(?:{_MERIDIEM})?"
    rf"|\d\d?(?:\.[0-5]\d)?{_MERIDIEM}"
    rf"|(?:(?:{_HALF_DAY}) ?{_SMALL}|\d\d?) ?点(?:半|{_SMALL}分|[0-5]\d)?"
)
OPENERS = f"{_HAN_DIGITS}十凌早上中下傍晚"
"""The Chinese characters with which a date or a time can begin."""

_NUMBER = re.compile(rf"\d+|[{_HAN_DIGITS}两十]+")
_MONTH_NAME = re.compile("|".join(_MONTHS))
_AFTERNOON = re.compile("p|下午|晚")


def date_key(text: str) -> str | None:
    """Normalise a date to 2024-05-20, or --05-20 without a year. None if there is no such day."""
    numbers = _numbers(text)
    year = next((number for number in numbers if number > 99), None)
    rest = [number for number in numbers if number <= 99]
    if name := _MONTH_NAME.search(text.lower()):
        rest.insert(0, _MONTHS.index(name[0]) + 1)
    elif numbers[-1] == year and rest[0] != rest[1]:
        if max(rest) <= 12:
            # 05/06/2024 is in May or in June, so it matches only itself.
            return f"{rest[0]}/{rest[1]}/{year}"
        rest.sort()
    month, day = rest
    return f"{year or '-'}-{month:02}-{day:02}" if 1 <= month <= 12 and 1 <= day <= 31 else None


def yearless(key: str) -> str | None:
    """Return a whole date's key without its year, or None for any other key."""
    return f"-{key[4:]}" if len(key) == 10 and key[4] == key[7] == "-" else None


def time_key(text: str) -> str | None:
    """Normalise a time to 14:30, on the 24-hour clock. None if there is no such time."""
    text = text.lower()
    hour, minute, *_ = *_numbers(text), 30 if "半" in text else 0
    if hour < 12 and (_AFTERNOON.search(text) or ("中午" in text and hour < 3)):
        hour += 12
    elif hour == 12 and ("a" in text or "凌晨" in text or "晚" in text):
        hour = 0
    return f"{hour:02}:{minute:02}" if hour < 24 else None


def _numbers(text: str) -> list[int]:
    return [int(part) if part.isdecimal() else _han(part) for part in _NUMBER.findall(text)]


def _han(numeral: str) -> int:
    tens, ten, ones = numeral.replace("两", "二").rpartition("十")
    units = _HAN_DIGITS.find(ones) + 1 if ones else 0
    return units + (10 * (_HAN_DIGITS.find(tens) + 1) if ten else 0)
