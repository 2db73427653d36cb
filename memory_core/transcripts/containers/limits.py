"""The size limits for a file and for one text in it."""

from memory_core.errors import InvalidInput
from memory_core.json_data import MAX_BYTES

MAX_FILE_BYTES = 500 * 1024 * 1024

MAX_TEXT = 6 * MAX_BYTES
"""Characters in one string or cell. Escapes make a message up to six times as long in JSON."""


def check_size(size: int, name: str, when: str = "") -> None:
    if size > MAX_FILE_BYTES:
        raise InvalidInput(f"{name} is over the limit of 500 MB for a file{when}; split it.")


def too_long(place: str) -> InvalidInput:
    return InvalidInput(f"{place} holds a text that is over the limit of 8 MB for a message.")
