"""Read a record's fields leniently: under any spelling of their names, and from JSON text."""

import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from memory_core.json_data import Json

_BLANKS: tuple[Any, ...] = (None, "", "null", "None", "\\N", {}, [])


def fields_of(value: Any) -> Json:
    """Return the fields of an object or its JSON text, under normalised keys.

    "Session ID", "sessionId" and "session_id" all become "sessionid". Any other value has none.
    """
    found = parse_if_json(value)
    if not isinstance(found, dict):
        return {}
    return {_normalised_key(str(key)): item for key, item in found.items()}


def first_field(fields: Json, *names: str) -> Any:
    """Return the first of these fields that is not blank."""
    for name in names:
        if (value := fields.get(name)) not in _BLANKS:
            return value
    return None


def as_id(value: Any) -> str | None:
    """Return an id as text; None if the value is empty or no scalar."""
    return str(value) if isinstance(value, str | int | float) and value != "" else None


def parse_if_json(value: Any) -> Any:
    """Parse a string that holds JSON, as a table's cell may. Return anything else as it is."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def decode_nested(value: Any) -> Any:
    """Decode JSON text, even if it was encoded twice. Return any other value as it is."""
    found = value
    for _ in range(2):
        if isinstance(found, str) and found.lstrip()[:1] in ("{", "[", '"'):
            found = parse_if_json(found)
    return found


def as_count(value: Any) -> int | None:
    """Return a count from a number or from a cell's text; None if it is no count."""
    if isinstance(value, str) and len(value) < 16:
        digits = value.strip().removesuffix(".0").replace(",", "")
        return int(digits) if digits.isdecimal() else None
    return int(value) if type(value) in (int, float) and 0 <= value < 10**15 else None


def as_name(value: Any) -> str | None:
    return value[:200] if isinstance(value, str) and value else None


def without_none(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


@lru_cache(maxsize=1024)
def _normalised_key(key: str) -> str:
    return re.sub(r"[\W_]", "", key).lower()
