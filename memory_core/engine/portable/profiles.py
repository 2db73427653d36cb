"""How the full format carries profiles.

A step stores where to read each profile line, never its words, so that deleting the conversation
that a line quotes erases it everywhere. The format keeps that: a line travels with the
conversation that it quotes, and a step names it by its id alone. A line that was added by hand
travels with each of its owner's conversations, or alone if there is none.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from memory_core.engine.attachments import as_text
from memory_core.engine.conversation import Conversation
from memory_core.engine.portable.layout import Passage, PortableLog
from memory_core.engine.profiles import ProfileStore, ProfileView
from memory_core.engine.profiles.records import Item, Source, StoredProfile
from memory_core.engine.profiles.sent_lines import places_in, wordings_in
from memory_core.engine.profiles.store import new_item_id
from memory_core.engine.write.change import Change
from memory_core.json_data import to_json
from memory_core.records import Record, Text
from memory_core.stores import Head


def unlinked(places: str) -> Text:
    """Strip a step's places of what only one store knows. Until linked, each line reads "erased".

    It has its own ref, so that it is never taken for the places that a later step sends.
    """
    return as_text(to_json([None, [[id, edition, None] for id, edition in wordings_in(places)]]))


def passages_of(profiles: ProfileStore, owner: str, origin: int | None) -> tuple[Passage, ...]:
    """List the lines that were added by hand, and those that quote the conversation of `origin`.

    Learning those again on import would bring back the lines that a person has removed.
    """
    return tuple(
        Passage(item.id, rank, item.source and item.source[2:], item.typed, item.notes)
        for rank, item in enumerate(profiles.view(owner).readable)
        if item.source is None or item.source.origin == origin
    )


@dataclass
class Links:
    """Links an import's steps to profile lines at its end, since they may quote a later one."""

    _ranks: dict[str, int] = field(default_factory=dict)
    _by_hand: dict[str, dict[str, Item]] = field(default_factory=dict)
    _profiles: dict[str, ProfileStore] = field(default_factory=dict)
    _chats: list[tuple[Conversation, str, list[Text]]] = field(default_factory=list)

    def add(
        self, chat: Conversation, head: Head, log: PortableLog, records: Sequence[Record]
    ) -> None:
        """Give the profile the lines that quote a conversation which has just been stored."""
        if log.owner is None:
            return
        self._chats.append((chat, log.owner, places_in(records)))
        self.add_by_hand(chat.handle.services.profiles, log.owner, log.passages)
        quoted = [
            Item(id, Source(head.key.id, head.origin, *place), typed, notes)
            for id, _, place, typed, notes in log.passages
            if place
        ]
        if quoted:
            chat.handle.services.profiles.change(
                log.owner, lambda view: _with_quoted(view.stored, quoted)
            )

    def add_by_hand(self, profiles: ProfileStore, owner: str, passages: Sequence[Passage]) -> None:
        """Keep the lines added by hand for `finish`: a failed import could not take them back."""
        self._profiles[owner] = profiles
        by_hand = self._by_hand.setdefault(owner, {})
        for id, rank, place, typed, notes in passages:
            self._ranks[id] = rank
            if place is None:
                by_hand[id] = Item(id, None, typed, notes)

    def finish(self) -> None:
        for owner, by_hand in self._by_hand.items():
            self._settle(owner, by_hand)
        for chat, owner, places in self._chats:
            if places:
                _link(chat, chat.handle.services.profiles.view(owner), places)

    def _settle(self, owner: str, by_hand: dict[str, Item]) -> None:
        """Add the typed lines, and restore the order, which tells which line is a correction."""

        def build(view: ProfileView) -> StoredProfile | None:
            stored = view.stored
            known = {*stored.removed, *(item.id for item in stored.items)}
            items = [*stored.items, *(item for id, item in by_hand.items() if id not in known)]
            ordered = tuple(sorted(items, key=lambda item: self._ranks.get(item.id, -1)))
            return None if ordered == stored.items else stored._replace(items=ordered)

        self._profiles[owner].change(owner, build)


def _with_quoted(stored: StoredProfile, quoted: list[Item]) -> StoredProfile:
    """Add quoted lines. An id is taken if the store has another version of their conversation."""
    taken = {item.id for item in stored.items}
    kept = (item for item in quoted if item.id not in stored.removed)
    fresh = (item._replace(id=new_item_id()) if item.id in taken else item for item in kept)
    return stored._replace(items=(*stored.items, *fresh))


def _link(chat: Conversation, view: ProfileView, places: list[Text]) -> None:
    """Store each list of places again, linked. A log only grows, and the later text counts."""
    if view.head is None:
        return
    origin, sources = view.head.origin, {item.id: item.source for item in view.stored.items}

    def fill(change: Change) -> bool:
        if change.base is None:
            return False
        change.now = change.base.updated_at
        for ref, text in places:
            rows = [(id, edition, sources.get(id)) for id, edition in wordings_in(text)]
            change.records.append(Text(ref, to_json([origin, rows])))
        return True

    chat.handle.journal.write(chat.handle.key, chat.handle.initial_spec, fill)
