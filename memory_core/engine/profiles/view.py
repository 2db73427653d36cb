"""A profile as it stands, and the part of it that a prompt has room for."""

from collections.abc import Sequence
from typing import NamedTuple

from memory_core.blocks import listed, profile_block
from memory_core.counting import Counter, text_tokens
from memory_core.engine.profiles.records import Item, StoredProfile
from memory_core.json_data import to_json
from memory_core.messages import Message
from memory_core.stores import Head
from memory_core.text.extractive import Digest, fold
from memory_core.text.revisions import bearing, revises

_ANY_ROOM = 10**9
_KEPT_CHOICES = 32


class ProfileBlock(NamedTuple):
    """The part of a profile that one prompt is sent."""

    text: str
    tokens: int
    places: str
    """What a step stores in place of the block: JSON of where to read each line."""


class ProfileView:
    """One version of a profile, with the present wording of each line. It never changes."""

    def __init__(
        self, head: Head | None, stored: StoredProfile, texts: dict[str, str], good_until: float
    ) -> None:
        """`texts` has the present wording of each item that can still be read.

        At `good_until` the first of the conversations that it quotes may expire.
        """
        self.good_until = good_until
        self.head, self.stored, self.texts = head, stored, texts
        self.readable = [item for item in stored.items if item.id in texts]
        self._blocks: dict[object, ProfileBlock] = {}

    def standing(self) -> list[Item]:
        """List the lines, but for those that a later conversation repeats or replaces."""
        return self._best(self.readable, _ANY_ROOM, None)

    def least_needed(self, count: int) -> list[Item]:
        """Pick quoted lines to drop: replaced ones first, then those that less room would lose."""
        quoted = [item for item in self.readable if not item.typed]
        size = sum(len(self.texts[item.id]) for item in quoted)
        room = size * max(len(quoted) - count, 0) // max(len(quoted), 1)
        standing, best = self.standing(), self._best(quoted, room, None)
        return sorted(quoted, key=lambda item: (item in standing, item in best))[:count]

    def block(
        self, origin: int | None, cleared_at: int, counter: Counter, room: int | None
    ) -> ProfileBlock:
        """Choose the lines for a conversation, within `room`. Its own are its policy's concern."""
        key = (origin, cleared_at, counter, room)
        if (found := self._blocks.get(key)) is None:
            if len(self._blocks) >= _KEPT_CHOICES:
                self._blocks = {}
            found = self._blocks[key] = self._fitted(
                self._lines_for(origin, cleared_at), counter, room
            )
        return found

    def _lines_for(self, origin: int | None, cleared_at: int) -> list[Item]:
        items: list[Item] = []
        for item in self.readable:
            source, text = item.source, self.texts[item.id]
            if source is None or source.origin != origin:
                items.append(item)
            # What another conversation said must not stand without this one's correction.
            elif any(fits := [bearing(text, self.texts[other.id]) for other in items]):
                if source.seq >= cleared_at:
                    items.append(item)
                elif revises(text):
                    items = [
                        other for other, fit in zip(items, fits, strict=True) if fit < max(fits)
                    ]
        return items

    def _fitted(self, items: list[Item], counter: Counter, room: int | None) -> ProfileBlock:
        room = _ANY_ROOM if room is None else room
        chosen = self._best(items, room - text_tokens(counter, profile_block([])), counter)
        while chosen:
            text = profile_block([self.texts[item.id] for item in chosen])
            if (tokens := text_tokens(counter, text)) <= room:
                places = [(item.id, len(item.typed), item.source) for item in chosen]
                return ProfileBlock(text, tokens, to_json([self.head and self.head.origin, places]))
            del chosen[0]  # The oldest, so that no fact outlasts its correction.
        return ProfileBlock("", 0, "")

    def _best(self, items: Sequence[Item], room: int, counter: Counter | None) -> list[Item]:
        """Choose the lines that fit: the typed ones, then the summariser's pick of the rest."""

        def cost(_: str, text: str) -> int:
            return text_tokens(counter, listed(text)) if counter else len(text)

        kept, said = set(), []
        for number, item in enumerate(items):
            text = self.texts[item.id]
            if not item.typed:
                said.append(Message(number, number + 1, 0, 0, 0, {"role": "user", "content": text}))
            elif cost("user", text) <= room:
                room -= cost("user", text)
                kept.add(number)
        kept.update(line.seq for line in fold(Digest(), said, max(room, 0), cost).lines)
        return [items[number] for number in sorted(kept)]
