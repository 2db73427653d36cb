"""Stream the records of a JSON or JSON Lines file: its lines, or the items of its outer list.

The standard decoder does the parsing: unlike the streaming libraries built on YAJL, it keeps lone
surrogates and integers of over 64 bits. Only a value that outgrows the buffer is taken apart here.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

from memory_core.errors import InvalidInput
from memory_core.json_data import MAX_DEPTH, Json
from memory_core.transcripts.base import MAX_TEXT, CutLastLine, Record, too_long

IsRecord = Callable[[Any], bool]

_WRAPPERS = {"data", "conversations", "chats", "sessions", "items", "records", "rows", "results"}
_WRAPPERS |= {"logs", "calls", "traces", "observations", "spans"}
_ITEMS_SAMPLED = 5

AHEAD = 1024 * 1024
"""How many characters are buffered at the start of a value, unless the text ends before."""

_TOO_LONG = object()

_SPACE = re.compile("[ \t\n\ufeff]*")
_TWO_LINES = re.compile(r"(.*[^\s\[{])[ \t]*\n(?:[ \t]*\n)*([\[{].*)")
_decode = json.JSONDecoder().raw_decode


class _EndsEarly(InvalidInput):
    """The text ends inside a value."""


def json_records(text: IO[str], name: str, is_record: IsRecord) -> Iterator[Record]:
    """Yield a file's records. `is_record` tells one from a wrapper such as {"data": [...]}."""
    scanner = Scanner(text, name)
    character = scanner.peek()
    line = scanner.line()
    first = scanner.buffered_value()
    if first is _TOO_LONG and character == "[":
        yield from _numbered(name, scanner.items())
    elif first is _TOO_LONG and character == "{":
        yield from _long_object(scanner, name, is_record)
    elif scanner.peek():
        yield from _unwrapped(f"{name}, line {line}", first, is_record)
    elif isinstance(first, list):
        yield from _numbered(name, first)
    else:
        yield from _unwrapped(name, first, is_record)
    while scanner.peek():
        line = scanner.line()
        try:
            value = scanner.value()
        except _EndsEarly as error:
            if scanner.line() != line:
                raise
            raise CutLastLine(f"{error} Deleting this last line lets the rest be read.") from None
        yield from _unwrapped(f"{name}, line {line}", value, is_record)


class Scanner:
    """Reads JSON values from a text of any length, with only a part of it in memory."""

    def __init__(self, text: IO[str], name: str) -> None:
        self._source = text
        self._name = name
        self._text = ""
        self._at = 0
        self._ended = False
        self._depth = 0
        self._counted = 0  # Lines are counted up to here.
        self._line = 1
        self._line_start = 0

    def peek(self) -> str:
        """Skip white space and return the next character; "" at the end."""
        while True:
            if len(self._text) - self._at < AHEAD and not self._ended:
                self._read(2 * AHEAD)
            space = _SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._ended or len(self._text) - self._at >= AHEAD:
                return self._text[self._at : self._at + 1]

    def line(self) -> int:
        """Return the current line's number, or after an error that of the fault."""
        self._count_to(max(self._at, self._counted))
        return self._line

    def buffered_value(self) -> Any:
        """Read the next value if it is all buffered; else read nothing and return `_TOO_LONG`."""
        self.peek()
        try:
            value, self._at = _decode(self._text, self._at)
        except json.JSONDecodeError as error:
            ran_out = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 16
            if ran_out and not self._ended:
                return _TOO_LONG
            raise self._invalid(error) from None
        except RecursionError:
            raise self._too_deep() from None
        except ValueError:
            raise self._refusal("it holds a number too long to read") from None
        return value

    def value(self) -> Any:
        while (value := self.buffered_value()) is _TOO_LONG:
            if self.peek() == "[":
                return list(self.items())
            if self.peek() == "{":
                return {key: self.value() for key in self.keys()}
            if len(self._text) - self._at > MAX_TEXT:
                raise too_long(f"{self._name}, line {self.line()}")
            self._read(len(self._text) - self._at)
        return value

    def items(self) -> Iterator[Any]:
        """Yield the items of the list that comes next."""
        for _ in self._members("]"):
            yield self.value()

    def keys(self) -> Iterator[str]:
        """Yield the keys of the next object. The caller reads each one's value before the next."""
        for _ in self._members("}"):
            if self.peek() != '"':
                raise self._expected("property name enclosed in double quotes")
            key = self.value()
            self._take(":")
            yield key

    def _members(self, closing: str) -> Iterator[None]:
        self._at += 1
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._too_deep()
        if self.peek() != closing:
            yield
            while self.peek() != closing:
                self._take(",")
                yield
        self._at += 1
        self._depth -= 1

    def _take(self, character: str) -> None:
        if self.peek() != character:
            raise self._expected(f"'{character}' delimiter")
        self._at += 1

    def _read(self, size: int) -> None:
        self._count_to(self._at)
        more = self._source.read(size)
        self._ended = len(more) < size
        self._text = self._text[self._at :] + more
        self._line_start -= self._at
        self._at = self._counted = 0

    def _count_to(self, position: int) -> None:
        if breaks := self._text.count("\n", self._counted, position):
            self._line += breaks
            self._line_start = self._text.rfind("\n", self._counted, position) + 1
        self._counted = position

    def _expected(self, what: str) -> InvalidInput:
        return self._invalid(json.JSONDecodeError(f"Expecting {what}", self._text, self._at))

    def _invalid(self, error: json.JSONDecodeError) -> InvalidInput:
        position, end = error.pos, len(self._text.rstrip())
        lines = None if self._depth else _TWO_LINES.match(self._text, self._at)
        if lines and position >= lines.end(1) and _is_whole(lines[2]):
            position = end = lines.end(1)  # In JSON Lines, the decoder ran on into the next line.
        cause = f"the JSON is not valid ({error.msg.removesuffix(' at').lower()})"
        in_last_word = self._ended and re.fullmatch(r"[\w\\.+-]*", self._text[position:end])
        is_cut = position >= end or in_last_word or error.msg.startswith("Unterminated")
        if is_cut:
            cause = "the JSON is cut short"
        position = max(self._counted, min(position, end))
        is_last_line = self._ended and "\n" not in self._text[position:].rstrip()
        fault = _EndsEarly if is_cut and is_last_line else InvalidInput
        self._count_to(position)
        column = position - self._line_start + 1
        return fault(f"{self._name}, line {self._line}, column {column}: {cause}.")

    def _too_deep(self) -> InvalidInput:
        return self._refusal(f"it is nested more than {MAX_DEPTH} levels deep")

    def _refusal(self, cause: str) -> InvalidInput:
        return InvalidInput(f"{self._name}, from line {self.line()}: {cause}.")


def _unwrapped(place: str, value: Any, is_record: IsRecord) -> Iterator[Record]:
    lists = [value]
    if isinstance(value, dict):
        lists = [item for key, item in value.items() if key in _WRAPPERS]
    lists = [each for each in lists if each and isinstance(each, list)]
    if lists and not is_record(value):
        yield from _numbered(place, chain(*lists))
    else:
        yield Record(place, value)


def _long_object(scanner: Scanner, name: str, is_record: IsRecord) -> Iterator[Record]:
    fields: Json = {}
    is_wrapper = False
    for key in scanner.keys():  # noqa: SIM118
        if key not in _WRAPPERS or scanner.peek() != "[":
            fields[key] = scanner.value()
            continue
        items = scanner.items()
        start = list(islice(items, _ITEMS_SAMPLED))
        if start and not is_record({**fields, key: start}):
            is_wrapper = True
            yield from _numbered(name, chain(start, items))
        else:
            fields[key] = [*start, *items]
    if not is_wrapper:
        yield Record(name, fields)


def _numbered(place: str, items: Iterable[Any]) -> Iterator[Record]:
    return (Record(f"{place}, item {number}", item) for number, item in enumerate(items, 1))


def _is_whole(line: str) -> bool:
    try:
        return isinstance(json.loads(line), dict | list)
    except (ValueError, RecursionError):
        return False
