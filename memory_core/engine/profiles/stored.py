"""The stored form of a profile: all of it is in its log's head, which each commit replaces."""

from typing import NamedTuple, SupportsBytes

from memory_core.engine.codec import frame, unframe
from memory_core.engine.shapes import Misfit, reader

_TAG = "profile"


class Source(NamedTuple):
    """A passage of a message."""

    conversation: str
    origin: int
    seq: int
    turn: int
    start: int
    length: int


class Item(NamedTuple):
    id: str
    source: Source | None
    typed: tuple[str, ...] = ()
    """Each wording that a person gave it. Past steps may have sent the earlier ones."""
    notes: tuple[int, ...] = ()
    """The summariser's, as on a `Line`."""


class Stored(NamedTuple):
    items: tuple[Item, ...] = ()
    """Oldest first."""
    removed: tuple[str, ...] = ()
    """The ids that a person erased, whose messages may well live on."""

    def __bytes__(self) -> bytes:
        return frame(_TAG, self)


def decode_profile(body: SupportsBytes) -> Stored | None:
    """None if it is damaged."""
    framed = unframe(bytes(body))
    if framed is None or framed[0] != _TAG:
        return None
    try:
        stored: Stored = reader(Stored)(framed[1][:2])
    except Misfit:
        return None
    return stored
