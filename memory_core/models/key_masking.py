"""Hide API keys in what an endpoint sends back, which may repeat them whole or in pieces."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from memory_core.json_data import Json
from memory_core.models.chunks import LABELS

# A local server's key, such as "ollama", is no secret and may well stand in a reply.
_SHORTEST_SECRET = 12
# So much of a key, such as "sk-p", gives nothing away.
_PUBLIC_START = 4
# Below these, a field's text goes on from one event to the next.
_STREAMED = frozenset({"delta", "text", "token"})

_Path = tuple[str, ...]
_Place = tuple[Json | list[Any], Any]
"""An object and a key, or a list and a position."""


class KeyMask:
    """Replaces keys with asterisks, also where they are JSON-escaped, URL-encoded or in UTF-16."""

    def __init__(self, keys: Iterable[str]) -> None:
        secret = {key for key in keys if len(key) >= _SHORTEST_SECRET}
        self.keys = sorted(secret, key=len, reverse=True)
        spelled = (r"\x00{0,3}".join(map(_spellings, key)) for key in self.keys)
        self._pattern = re.compile("|".join(spelled) or "(?!)")

    def __bool__(self) -> bool:
        return bool(self.keys)

    def text(self, text: str) -> str:
        """Return `text` without the keys, and as long as it was."""
        return self._pattern.sub(lambda found: re.sub(r"[^\x00]", "*", found[0]), text)

    def data(self, data: bytes) -> bytes:
        """Return `data` without the keys, and as long as it was."""
        return self.text(data.decode("latin-1")).encode("latin-1") if self else data


def _spellings(character: str) -> str:
    code = ord(character)
    forms = [re.escape(character), rf"\\\\{{0,3}}u(?i:{code:04x})", f"%(?i:{code:02x})"]
    if character in '/"\\':
        forms.append(rf"\\\\{{0,6}}{re.escape(character)}")
    return f"(?:{'|'.join(forms)})"


class StreamMask:
    """Masks keys in a stream of JSON events, even one that comes a few characters at a time.

    Events are changed in place. While `is_waiting`, a key may have begun, and the caller must
    hold on to the events, since a later one can still change them. That depends only on a key's
    first four characters, so the pace of a stream does not betray the rest.
    """

    def __init__(self, mask: KeyMask) -> None:
        self._mask = mask
        self._longest = max(map(len, mask.keys), default=1)
        starts = "|".join(re.escape(key[:_PUBLIC_START]) for key in mask.keys)
        self._begun = re.compile(rf"(?:{starts or '(?!)'})\S*\Z")
        self._tails: dict[_Path, str] = {}
        self._held: dict[_Path, list[_Place]] = {}
        self.has_masked = False

    @property
    def is_waiting(self) -> bool:
        return bool(self._held)

    def add(self, event: Json) -> None:
        for path, (holder, key) in _strings(event, ()):
            if _STREAMED.isdisjoint(path) or key in LABELS:
                self._overwrite([(holder, key)], holder[key])
                continue
            places = [*self._held.pop(path, ()), (holder, key)]
            text = self._overwrite(places, self._tails.get(path, "") + holder[key])
            self._tails[path] = tail = text[-self._longest :]
            if self._begun.search(tail):
                self._held[path] = places[-self._longest :]

    def _overwrite(self, places: list[_Place], text: str) -> str:
        """Mask `text`, and write the result back to the places that its end was joined from."""
        masked = self._mask.text(text)
        if masked != text:
            self.has_masked, end = True, len(masked)
            for holder, key in reversed(places):
                piece = masked[max(end - len(holder[key]), 0) : end]
                holder[key] = holder[key][: len(holder[key]) - len(piece)] + piece
                end -= len(piece)
        return masked


def _strings(holder: Json | list[Any], path: _Path) -> Iterator[tuple[_Path, _Place]]:
    """Find each string, with a path that is the same for the next piece of the same text."""
    if isinstance(holder, dict) and holder.get("index"):
        path = (*path, str(holder["index"]))
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        inner = (*path, key) if isinstance(key, str) else path
        if isinstance(value, dict | list):
            yield from _strings(value, inner)
        elif isinstance(value, str) and value:
            yield inner, (holder, key)


def masked_events(events: Iterable[Json], mask: KeyMask) -> Iterator[Json]:
    """Yield each event as soon as it is known to hold no piece of a key."""
    stream, held = StreamMask(mask), []
    for event in events:
        stream.add(event)
        held.append(event)
        if not stream.is_waiting:
            yield from held
            held = []
    yield from held
