"""Reads and writes the profiles of one store."""

import json
import logging
import math
import secrets
from collections.abc import Callable, Sequence

from memory_core.blocks import ERASED, Line, profile_block
from memory_core.counting import DEFAULT_COUNTER, make_counter
from memory_core.engine.journal import Deleted, Journal, new_version, tries
from memory_core.engine.profiles.stored import Item, Source, Stored, decode_profile
from memory_core.engine.profiles.view import ProfileView
from memory_core.engine.rolling import line_cost
from memory_core.errors import MemoryCoreError
from memory_core.messages import Message, readable
from memory_core.models.extractive import Digest, fold
from memory_core.models.revisions import revises
from memory_core.stores import Entry, Head, Key

_KIND = "profile"
_TOKENS_A_CONVERSATION = 400
_MOST_QUOTED = 60
_KEPT_VIEWS = 128

_log = logging.getLogger("memory_core")


class Profiles:
    def __init__(self, journal: Journal, conversations: Key) -> None:
        """`conversations` is the key of any conversation of the tenant."""
        self._journal, self._conversations = journal, conversations
        self._views: dict[str, ProfileView] = {}

    def owners(self) -> list[str]:
        return [
            head.key.id for head in self._journal.store.heads(self._conversations.tenant, _KIND)
        ]

    def version(self, owner: str) -> int | None:
        head = self._journal.store.head(self._key(owner))
        return head.version if head else None

    def view(self, owner: str) -> ProfileView:
        head, known = self._journal.store.head(self._key(owner)), self._views.get(owner)
        is_same = head and known and known.head and known.head.version == head.version
        if known and is_same and self._journal.now() < known.good_until:
            return known
        stored = (decode_profile(head.body) if head else None) or Stored()
        ids = {item.source.conversation for item in stored.items if item.source}
        # Asking for one that has expired erases it, and takes its lines out of the stored profile.
        found = (self._journal.head(self._conversations._replace(id=id)) for id in ids)
        ends = {each.origin: each.expires_at or math.inf for each in found if each}
        texts = {}
        for item in stored.items:
            if item.source and item.source.origin not in ends:
                continue
            if item.typed:
                texts[item.id] = item.typed[-1]
            elif text := (known and known.texts.get(item.id)) or self._read(item.source):
                texts[item.id] = text
        good_until = min(ends.values(), default=math.inf)
        if len(self._views) >= _KEPT_VIEWS:
            self._views = {}
        view = self._views[owner] = ProfileView(head, stored, texts, good_until)
        return view

    def change(self, owner: str, build: Callable[[ProfileView], Stored | None]) -> None:
        """Commit what `build` makes of the profile, building it again after a race."""
        for _ in tries("the profile"):
            view = self.view(owner)
            stored = build(view)
            if stored is None:
                return
            old, version = view.head, new_version()
            origin, length = (old.origin, old.length) if old else (version, 0)
            now, body = self._journal.now(), bytes(stored)
            head = Head(self._key(owner), origin, version, length + 1, now, body, owner=owner)
            # What is in an entry could never be erased alone, so it has only the commit's id, by
            # which a copy can tell two profiles that have gone separate ways.
            entry = Entry(length, length, b"%x" % version)
            if self._journal.store.commit(head, [entry], old and old.version):
                return

    def erase(self, owner: str) -> None:
        self._journal.store.delete(self._key(owner))
        self._views.pop(owner, None)

    def learn(self, conversation: Head, messages: Sequence[Message]) -> None:
        """Take what lasts from a commit's messages. They are stored, so this never fails."""
        said = {message.seq: message for message in messages if message.kind == "user"}
        if conversation.owner is None or not said:
            return
        cost = line_cost(make_counter(DEFAULT_COUNTER))

        def folded(lines: Sequence[Line]) -> tuple[Line, ...]:
            digest, room = Digest(tuple(lines)), _TOKENS_A_CONVERSATION
            return fold(digest, list(said.values()), room, cost, lasting=True).lines

        def build(view: ProfileView) -> Stored | None:
            own = {
                Line(
                    item.source.seq, "user", item.source.start, view.texts[item.id], item.notes
                ): item
                for item in view.readable
                if item.source and item.source.origin == conversation.origin and not item.typed
            }
            lines, known = folded(sorted(own)), {line[:4]: item for line, item in own.items()}
            if set(lines) == own.keys():
                return None
            now = [
                known[line[:4]]._replace(notes=line.notes)
                if line[:4] in known
                else _item(conversation, said[line.seq], line)
                for line in lines
            ]
            return _with_quoted(view, list(own.values()), now)

        try:
            # Most turns tell nothing lasting, and then the profile is not even read.
            if folded(()) or any(revises(readable(message)) for message in said.values()):
                self.change(conversation.owner, build)
        except MemoryCoreError as error:
            _log.warning("The profile misses a turn of %r. %s", conversation.key.id, error)

    def forget(self, conversation: Head) -> None:
        """Remove what the conversation gave. The version moves even so, for those who cache it."""

        def build(view: ProfileView) -> Stored | None:
            items = view.stored.items
            kept = (i for i in items if not i.source or i.source.origin != conversation.origin)
            return view.stored._replace(items=tuple(kept)) if view.head else None

        if conversation.owner is not None:
            self.change(conversation.owner, build)
            # An empty profile would still name its owner.
            view = self.view(conversation.owner)
            if view.head and not view.stored.items:
                self.erase(conversation.owner)
            self._views.pop(conversation.owner, None)

    def past_blocks(self, owner: str | None) -> Callable[[str], str]:
        """From a step's stored places to its block, as far as that has not been erased since."""
        views: list[ProfileView] = []
        read: dict[Source, str | None] = {}

        def wording(origin: int, id: str, edition: int, source: Source | None) -> str | None:
            view = views[0]
            if view.head is None or view.head.origin != origin or id in view.stored.removed:
                return None
            if edition or source is None:
                typed = next((item.typed for item in view.stored.items if item.id == id), ())
                return "".join(typed[edition - 1 : edition])
            if source not in read:
                read[source] = self._read(source)
            return read[source]

        def block(places: str) -> str:
            views[:] = views or [self.view(owner or "")]
            origin, rows = json.loads(places)
            lines = (wording(origin, id, n, at and Source(*at)) for id, n, at in rows)
            return profile_block([line or ERASED for line in lines])

        return block

    def _read(self, source: Source | None) -> str | None:
        if source is None or source.seq < 0:
            return None
        head = self._journal.head(self._conversations._replace(id=source.conversation))
        if head is None or head.origin != source.origin:
            return None
        try:
            [message] = self._journal.messages(head, source.seq, source.seq + 1)
        except Deleted:
            return None
        return None if message.damaged else readable(message)[source.start :][: source.length]

    def _key(self, owner: str) -> Key:
        return Key(self._conversations.tenant, _KIND, owner)


def new_item_id() -> str:
    return secrets.token_hex(6)


def _item(conversation: Head, message: Message, line: Line) -> Item:
    place = (message.seq, message.turn, line.start, len(line.text))
    return Item(
        new_item_id(), Source(conversation.key.id, conversation.origin, *place), (), line.notes
    )


def _with_quoted(view: ProfileView, before: list[Item], now: list[Item]) -> Stored:
    """With one conversation's lines replaced. The others keep their places."""
    replaced, fresh = {item.id for item in before}, {item.id: item for item in now}
    items = [fresh.pop(i.id, i) for i in view.readable if i.id in fresh or i.id not in replaced]
    if (extra := sum(not item.typed for item in items) + len(fresh) - _MOST_QUOTED) > 0:
        dropped = {item.id for item in view.least_needed(extra)}
        items = [item for item in items if item.id not in dropped]
    return view.stored._replace(items=(*items, *fresh.values()))
