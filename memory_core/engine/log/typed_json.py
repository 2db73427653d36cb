"""Turns plain JSON into the types that annotations declare, and refuses any other value."""

from collections.abc import Callable
from functools import cache
from operator import call
from types import NoneType, UnionType
from typing import Any, Literal, NoReturn, get_args, get_origin, get_type_hints

from memory_core.errors import InvalidInput
from memory_core.json_data import checked_copy

Reader = Callable[[Any], Any]

_LARGEST = 2**63


class Malformed(ValueError):
    """Says what is wrong with a value, as a clause."""


@cache
def typed_reader(kind: Any, by_name: bool = False) -> Reader:
    """Return a function that reads a value of this type, or raises `Malformed`.

    A named tuple is read from a list, or with `by_name` from an object.
    """
    origin, inner = get_origin(kind), get_args(kind)
    if hasattr(kind, "_fields"):
        fields = {name: typed_reader(each, by_name) for name, each in get_type_hints(kind).items()}
        return _by_name(kind, fields) if by_name else _by_position(kind, list(fields.values()))
    if origin is tuple:
        readers = [typed_reader(each, by_name) for each in inner if each is not Ellipsis]
        return _any_number(*readers) if inner[-1] is Ellipsis else _exactly(readers)
    if origin is UnionType:
        [read] = [typed_reader(each, by_name) for each in inner if each is not NoneType]
        return lambda value: None if value is None else read(value)
    if origin is dict:
        return _dict_of(typed_reader(inner[1], by_name))
    if origin is Literal:
        return lambda value: value if value in inner else _refuse()
    if kind is int:
        return lambda value: value if type(value) is int and abs(value) < _LARGEST else _refuse()
    if kind is float:
        return lambda x: x if type(x) in (int, float) and abs(x) < _LARGEST else _refuse()
    return lambda value: value if type(value) is kind or kind is Any else _refuse()


def _by_name(kind: Any, readers: dict[str, Reader]) -> Reader:
    needed = readers.keys() - kind._field_defaults.keys()

    def read(value: Any) -> Any:
        if type(value) is not dict:
            _refuse()
        if odd := needed - value.keys() or value.keys() - readers.keys():
            raise Malformed(f"the field {min(odd)[:40]!r} is missing or out of place")
        return kind(**{name: readers[name](item) for name, item in value.items()})

    return read


def _by_position(kind: Any, readers: list[Reader]) -> Reader:
    lengths = range(len(readers) - len(kind._field_defaults), len(readers) + 1)

    def read(value: Any) -> Any:
        if type(value) is not list or len(value) not in lengths:
            _refuse()
        return kind(*map(call, readers, value))

    return read


def _any_number(read: Reader) -> Reader:
    return lambda value: tuple(map(read, value)) if type(value) is list else _refuse()


def _exactly(readers: list[Reader]) -> Reader:
    def read(value: Any) -> Any:
        if type(value) is not list or len(value) != len(readers):
            _refuse()
        return tuple(map(call, readers, value))

    return read


def _dict_of(read_item: Reader) -> Reader:
    def read(value: Any) -> Any:
        if type(value) is not dict:
            _refuse()
        try:
            copied = checked_copy(value, "") if value else {}
        except InvalidInput:
            raise Malformed("an object is too large or too deep to store") from None
        return {key: read_item(item) for key, item in copied.items()}

    return read


def _refuse() -> NoReturn:
    raise Malformed("a value has the wrong type")
