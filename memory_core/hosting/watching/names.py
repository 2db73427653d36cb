"""A watch's name, and the ids of its conversations, which say where they belong."""

import hashlib
import re
import secrets
from typing import NamedTuple

from memory_core.errors import InvalidInput
from memory_core.json_data import to_bytes
from memory_core.messages import excerpt

CONVERSATION_HEADER = "X-Memory-Lab-Conversation"
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"

_ID = re.compile(rf"watch\.({NAME_PATTERN})\.([0-9]{{1,9}})\.[0-9a-f]{{16}}([0-9a-f]{{16}})?")


class Place(NamedTuple):
    name: str
    recording: int
    session: str | None
    """The digest of what the application called the conversation."""


def checked_watch(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise InvalidInput(
            "A watch's name has 1 to 64 of a-z, A-Z, 0-9, dot, dash and underscore, and begins "
            f"with a letter or digit; not {excerpt(name, 80)!r}."
        )
    return name


def session_digest(label: str) -> str:
    return hashlib.sha256(to_bytes(label)).hexdigest()[:16]


def new_id(place: Place) -> str:
    return f"watch.{place.name}.{place.recording}.{secrets.token_hex(8)}{place.session or ''}"


def watch_of(id: str) -> Place | None:
    """None if the proxy did not record this conversation."""
    found = _ID.fullmatch(id)
    return Place(found[1], int(found[2]), found[3]) if found else None
