"""Copies of a caller's values, which tell quickly whether those have changed since."""

from contextlib import suppress
from dataclasses import is_dataclass
from datetime import date, time, timedelta
from enum import Enum
from itertools import compress, count
from numbers import Number
from operator import ne
from typing import Any
from uuid import UUID

_IMMUTABLE = (type(None), Number, date, time, timedelta, Enum, UUID, type)
_BYTES_A_VALUE = 64


class Copier:
    """Makes copies that equal a value for as long as it is as it was. They share its texts."""

    def __init__(self) -> None:
        self.size = 0
        """About how many bytes its copies keep alive."""

    def copy(self, value: Any) -> Any:
        """Copy JSON, pydantic's models and dataclasses. A copy of anything else equals nothing."""
        with suppress(RecursionError):
            return self._copy(value)
        return object()

    def _copy(self, value: Any) -> Any:
        self.size += _BYTES_A_VALUE
        if isinstance(value, (str, bytes)):
            self.size += len(value)
            return value
        if isinstance(value, dict):
            return {key: self._copy(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._copy(item) for item in value]
        if isinstance(value, _IMMUTABLE):
            return value
        if isinstance(value, tuple):
            return tuple(map(self._copy, value))
        if hasattr(value, "__pydantic_extra__"):
            return _Model(
                type(value), self._copy(vars(value)), self._copy(value.__pydantic_extra__)
            )
        if is_dataclass(value) and hasattr(value, "__dict__"):
            return _Dataclass(type(value), self._copy(vars(value)))
        return object()


def count_unchanged(copies: list[Any], values: list[Any]) -> int:
    """Count the values, from the first on, that equal their copies."""
    try:
        return next(compress(count(), map(ne, copies, values)), min(len(copies), len(values)))
    except (TypeError, ValueError):  # An array's comparison is neither true nor false.
        return 0


class _Dataclass:
    """The fields of an object. Comparing them is several times as quick as its own `__eq__`."""

    __slots__ = ("fields", "kind")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, kind: type, fields: dict[str, Any]) -> None:
        self.kind, self.fields = kind, fields

    def __eq__(self, other: object) -> bool:
        return type(other) is self.kind and self.fields == other.__dict__


class _Model:
    """The same for a model of pydantic's, which keeps its unknown fields apart."""

    __slots__ = ("extra", "fields", "kind")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, kind: type, fields: dict[str, Any], extra: dict[str, Any] | None) -> None:
        self.kind, self.fields, self.extra = kind, fields, extra

    def __eq__(self, other: Any) -> bool:
        is_kind: bool = type(other) is self.kind
        return is_kind and self.fields == other.__dict__ and self.extra == other.__pydantic_extra__
