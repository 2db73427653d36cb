"""One recording of a watch, as an address names it."""

from memory_core.engine import Memory, heads_of
from memory_core.hosting.watching import watch_of
from memory_core.stores import Head

RECORDING = "watch"
"""Its parameter in the URL."""


def recording_key(name: str, number: int) -> str:
    return f"{name}.{number}"


def recording_title(name: str, number: int) -> str:
    return f"{name}, recording {number}"


def recording_of(id: str) -> str | None:
    """The key of the recording that has this conversation."""
    place = watch_of(id)
    return place and recording_key(place.name, place.recording)


def heads_in(memory: Memory, key: str) -> list[Head]:
    """Those of its conversations, the most recently written first."""
    return [head for head in heads_of(memory) if recording_of(head.key.id) == key]
