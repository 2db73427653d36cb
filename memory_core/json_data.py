"""Checking, copying and writing plain JSON values."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from memory_core.errors import InvalidInput

Json = dict[str, Any]

MAX_DEPTH = 100
MAX_BYTES = 8 * 1024 * 1024

to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

_SURROGATE = re.compile("[\ud800-\udfff]")
# JSON inside JSON doubles each backslash.
_ESCAPE = re.compile(r'(?:\\{1,4}u[0-9a-fA-F]{4})+|\\["\\/nrt]')


def checked_copy(value: Any, what: str) -> Any:
    """A private copy of `value`, refused unless it would load again equal to what was saved."""
    copied = _checked(value, what, MAX_DEPTH)
    size = len(to_bytes(to_json(copied)))
    if size > MAX_BYTES:
        raise InvalidInput(f"{what} is {size:,} bytes, over the limit of 8 MB.")
    return copied


def _checked(value: Any, what: str, depth_left: int) -> Any:
    if isinstance(value, str):
        return str.__str__(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        if value.bit_length() > 4096:
            raise InvalidInput(f"{what} holds a number too long to store.")
        return int(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise InvalidInput(f"{what} holds {value}, which JSON cannot store.")
        return float(value)
    if depth_left == 0:
        raise InvalidInput(f"{what} is nested more than {MAX_DEPTH} levels deep.")
    if isinstance(value, Mapping):
        for key in value:
            if not isinstance(key, str):
                raise InvalidInput(f"{what} has the key {key!r}, but JSON keys must be text.")
        return {key: _checked(item, what, depth_left - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_checked(item, what, depth_left - 1) for item in value]
    if hasattr(value, "model_dump"):
        return _checked(from_sdk(value), what, depth_left)
    raise InvalidInput(f"{what} holds a {type(value).__name__}, which JSON cannot store.")


def from_sdk(value: Any) -> Any:
    """An SDK object as the dict that the openai client would send; anything else unchanged."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_unset=True, warnings=False)
    return value


def clone(value: Any) -> Any:
    """A deep copy of a value that is already known to be plain JSON."""
    if type(value) is dict:
        return {key: clone(item) for key, item in value.items()}
    if type(value) is list:
        return [clone(item) for item in value]
    return value


def encodable(value: Any) -> Any:
    """A deep copy with lone surrogates, which UTF-8 cannot carry, replaced by U+FFFD."""
    if type(value) is str:
        if value.isascii() or not _SURROGATE.search(value):
            return value
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if type(value) is dict:
        return {encodable(key): encodable(item) for key, item in value.items()}
    if type(value) is list:
        return [encodable(item) for item in value]
    return value


def to_portable_json(value: Any) -> str:
    """Readable JSON for a UTF-8 file: only lone surrogates and line separators are escaped."""
    return re.sub(
        "[\ud800-\udfff\x85\u2028\u2029]",
        lambda found: f"\\u{ord(found[0]):04x}",
        json.dumps(value, ensure_ascii=False),
    )


def unescaped(text: str) -> str:
    """Replace JSON's escapes, such as \\u00e9, by their characters. The text need not be JSON."""
    return _ESCAPE.sub(_characters, text)


def _characters(escapes: re.Match[str]) -> str:
    single = re.sub(r"\\+u", r"\\u", escapes[0])
    return str(json.loads(f'"{single}"'))


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def from_bytes(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")
