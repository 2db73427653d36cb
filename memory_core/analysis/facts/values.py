"""Find values that are known by their form: ids, numbers, dates, times and addresses."""

import re
from typing import NamedTuple

from memory_core.analysis.facts import dates
from memory_core.analysis.facts.normalise import HAN, MONEY, NUMBERED, unmarked
from memory_core.text.caches import text_cache


class Mention(NamedTuple):
    """One occurrence of a value in a line."""

    written: str
    kind: str
    key: str | None
    """The canonical form that all its spellings share. None if it is too plain to be a fact."""
    inner: tuple["Mention", ...] = ()
    """Other values that stand in it, as 48213 does in ORD-48213."""
    is_weak: bool = False
    """True if it may well be chance: the value occurs there, but that is not a use of it."""


# After a bracket or a comma, commas part the items of a list: [101,102,103].
_AMOUNT = r"(?:(?<!\[)(?<!\d,)\d{1,3}(?:,\d{3}){1,6}(?!\d)|\d{1,40}+)(?:\.\d{1,12}+)?+"
# Much of the world writes 1.250.000 and 7.500,50. A lone 7.500 can be read either way.
_CONTINENTAL = (
    r"(?<![\d\[][.,])[1-9]\d{0,2}(?:(?:\.\d{3}){1,2},\d\d?|(?:\.\d{3}){2}"
    r"|\d{0,4},\d\d(?= ?(?:€|E[Uu][Rr])))"
    r"(?![.,]?\d)"
)
_ONE_GROUP = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_SCALES = {"k": 3, "K": 3, "千": 3, "万": 4, " million": 6}
_SCALE = "|".join(_SCALES)
_HAN_UNIT = f"公[斤里]|[毫厘千][克米升]|小时|分钟|个月|平米|[{HAN}]"
_ENDS = r"(?![A-Za-z\d]|[-_.]\d|_[A-Za-z]|-[A-Z]{1,8}+(?![a-z]))"
_MEASURE = (
    "st|nd|rd|th|s|x|k?g|mg|lbs?|oz|[kcm]?m|mi|ft|in|ml|h|hrs?|mins?|ms|mph|kcal|[KMGTkmgt][Bb]"
    "|k?W|kWh|mAh|k?Hz"
)
# Every repetition is bounded or cannot restart inside itself, so time is linear in the text.
_VALUE = re.compile(
    rf"(?<![A-Za-z\d])(?=[A-Za-z\d$€£¥#+({MONEY}{NUMBERED}{dates.OPENERS}])"
    # Most words are followed by no digit and no sign, and are passed over at once.
    r"(?![A-Za-z]++(?:[^-_.+@:\d ]|[.:]? [^\dt]|$))(?:"
    r"(?P<url>(?:https?://|www\.)[!#-&*-;=?-Z_a-z~]{1,2000}+)"
    r"|(?P<email>(?<![.+_-])[A-Za-z\d][A-Za-z\d.+_-]{0,63}+@[A-Za-z\d-]{1,63}+"
    r"(?:\.[A-Za-z\d-]{1,63}+){1,5})"
    rf"|(?P<date>{dates.DATE})(?:T(?P<stamp>\d\d:\d\d)[\d:.+Z-]{{0,20}})?"
    rf"|(?P<time>{dates.TIME})"
    r"|(?P<phone>(?:\+\d{1,3}(?:[ -]\d{2,5}){2,5}|\(\d{3}\) ?\d{3}[ -]\d{4}"
    r"|\d{3,5} \d{3,4} \d{3,4}(?: \d{4})?)(?!\d))"
    rf"|(?P<continental>€?{_CONTINENTAL})"
    rf"|(?P<number>(?P<sign>[$€£¥#{MONEY}{NUMBERED}])?{_AMOUNT}"
    rf"(?:(?:{_SCALE})(?![A-Za-z\d克米瓦])|{_ENDS}|(?=(?:{_MEASURE})(?![A-Za-z\d]))))"
    rf"(?=(?:[ -]?(?P<unit>[A-Za-z]{{1,12}}|[%€]|{_HAN_UNIT}))?)"
    r"|(?P<id>#?(?<![A-Za-z\d][-_])(?=[A-Za-z_-]{0,48}+\d)[A-Za-z\d]++"
    r"(?:(?:[-_]|(?<=\d)\.(?=\d))[A-Za-z\d]++)*+))"
)
_WORTH_READING = re.compile(r"[\d@月点]|://|www\.")
_LABEL = re.compile(
    r"(?i)(\b(?:number|no\.|id|code|pin|order|room|gate|seat|locker|flat|apartment|platform"
    r"|table|size|ticket|ending in|aged?)|[编单房尾工学卡]号|号码|密码)(?: is|:|是|为)? ?\**$"
)
_CURRENCIES = re.compile(r"(?i)dollars?|euros?|pounds|bucks|usd|eur|gbp|cny|rmb|yuan|[€元块]")
_NO_UNIT = re.compile(
    r"(?i)and|or|but|to|of|in|on|at|by|for|from|with|about|is|was|the|an?|[的是和到至了]"
)
_NUMERIC = re.compile(rf"({_AMOUNT})({_SCALE})?")
_ROUND_RANGE = re.compile(
    r"\d{1,3}-\d{1,3}|\d+0-\d+0|(?:19|20)\d\d-(?:19|20)?\d\d|\d+(?:\.\d+)?-\d+\.\d+"
)
_WORDED = re.compile(r"[A-Z]?[a-z]{2,}-[1-9]\d?|[\d.-]+(?:-[a-z]{2,})+|[\d.]+-[\d.]+[a-z]+")
_LONG_NUMBER = re.compile(r"(?:^|[-_])[A-Za-z]*+(\d{5,}+)(?![^-_])")
_URL_PART = re.compile(r"(?<=[/=#])(?=[A-Za-z_-]{0,48}+\d)[\w-]{3,200}+")
_LONGEST_ID = 200
_SMALL_COUNT = 12


def values_in(line: str) -> tuple[list[Mention], str]:
    """Return a normalised line's values in order, and the line with a bar in place of each."""
    mentions: dict[Mention, None] = {}

    def take(found: re.Match[str]) -> str:
        for mention in _mentions(found):
            mentions[mention] = None
        return "|"

    rest = _VALUE.sub(take, line) if _WORTH_READING.search(line) else line
    return list(mentions), rest


def _mentions(found: re.Match[str]) -> list[Mention]:
    if date := found["date"]:
        stamps = [Mention(stamp, "time", stamp) for stamp in [found["stamp"]] if stamp]
        return [_date(date), *stamps]
    return [_mention(found)]


def _mention(found: re.Match[str]) -> Mention:
    text = found[0]
    if found["continental"]:
        return _continental(text)
    if found["number"]:
        number = _number_in_place(found)
        is_ambiguous = _ONE_GROUP.fullmatch(text.removeprefix("€"))
        return number._replace(inner=(_continental(text),)) if is_ambiguous else number
    if found["id"]:
        return _id(text) if len(text) <= _LONGEST_ID else Mention("", "id", None)
    if found["time"]:
        return Mention(text, "time", dates.time_key(text))
    if found["phone"]:
        return Mention(text, "phone", re.sub(r"\D", "", text))
    if found["email"]:
        return Mention(text, "email", text.lower())
    text = text.rstrip(".,;:!?*")
    key = re.sub(r"^(?:https?://)?(?:www\.)?", "", text.lower()).rstrip("/")
    ids = [_id(part) for part in _URL_PART.findall(text)]
    return Mention(text, "url", key, tuple(m for one in ids for m in (one, *one.inner)))


@text_cache(maxsize=4096)
def _date(text: str) -> Mention:
    years = (Mention(year, "number", year, is_weak=True) for year in re.findall(r"\d{4}", text))
    return Mention(text, "date", dates.date_key(text), tuple(years))


def _continental(text: str) -> Mention:
    """Read an amount in which points group the digits, and a comma begins the fraction."""
    number = _number(text.replace(".", "").replace(",", "."), "€", "")
    return number._replace(written=text)


def _number_in_place(found: re.Match[str]) -> Mention:
    text, sign, unit = found[0], found["sign"] or "", found["unit"] or ""
    if sign or len(text) > 4:
        return _number(text, sign, unit)
    line, (start, end) = found.string, found.span()
    if start < 4 and line[end : end + 2] in (". ", ") ") and not line[:start].strip():
        return _number(text, "", "")._replace(is_weak=True)  # An item of a list.
    label = _LABEL.search(line[max(start - 20, 0) : start])
    if not label:
        return _number(text, "", unit)
    number = _number(text, "#", unit)
    return number._replace(written=f"{label[1]} {text}") if len(text) < 3 else number


@text_cache(maxsize=4096)
def _number(text: str, sign: str, unit: str) -> Mention:
    written = unmarked(text)
    digits, scale = _NUMERIC.findall(text)[0]
    if digits.isdecimal() and not scale and (len(digits) > 4 or (digits[0] == "0" and digits[2:])):
        money = sign not in ("", "#", NUMBERED) or _CURRENCIES.fullmatch(unit)
        return Mention(written, "number" if money else "id", digits)
    whole, _, fraction = digits.replace(",", "").partition(".")
    shift = _SCALES.get(scale, 0)
    whole = (whole + fraction[:shift].ljust(shift, "0")).lstrip("0") or "0"
    fraction = fraction[shift:].rstrip("0")
    key = f"{whole}.{fraction}" if fraction else whole
    if sign in ("#", NUMBERED):
        sense = "#"
    elif sign or _CURRENCIES.fullmatch(unit):
        sense = "$"
    else:
        sense = "" if _NO_UNIT.fullmatch(unit) else unit.lower().removesuffix("s")
    kind = "id" if sense == "#" else "number"
    if len(whole.lstrip("0") + fraction) > 2 and key != "100":
        return Mention(written, kind, key)
    # Two digits meet by chance, so they must also count the same thing: 45 dollars, 45 guests.
    small = not fraction and int(whole) <= (_SMALL_COUNT if sense not in ("#", "$") else 9)
    if small or not sense or (key, sense) == ("100", "%"):
        return Mention(written, kind, None)
    if sign == NUMBERED:
        written = f"#{written}"
    elif sense not in ("#", "$") or (not sign and sense == "$"):
        written += f" {unit}" if unit.isascii() and unit != "%" else unit
    return Mention(written, kind, f"{key} {sense}")


@text_cache(maxsize=4096)
def _id(text: str) -> Mention:
    bare = text.removeprefix("#")
    key = bare.lower().replace("-", "")
    if _ROUND_RANGE.fullmatch(bare):
        ends = (_number(end, "", "")._replace(is_weak=True) for end in bare.split("-"))
        return Mention(text, "id", None, tuple(ends))
    short = len(key) < 3 or (len(key) == 3 and sum(map(str.isdigit, key)) < 2)
    if short or _WORDED.fullmatch(bare):
        return Mention(text, "id", None)
    inner = tuple(Mention(part, "id", part) for part in _LONG_NUMBER.findall(bare) if part != key)
    return Mention(text, "id", key, inner, is_weak=len(key) < 5 and key.isdecimal())
