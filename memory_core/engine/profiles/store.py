"""Reads and writes the profiles of one store."""

import json
import logging
import math
import secrets
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from cachetools import LRUCache

from memory_core.blocks import ERASED, Line, profile_block
from memory_core.counting import DEFAULT_COUNTER, make_counter
from memory_core.engine.profiles.records import (
    PENDING,
    Item,
    PendingTurn,
    PendingTurns,
    Source,
    StoredProfile,
    checksum_of,
    decode_profile,
    replace_head,
)
from memory_core.engine.profiles.sent_lines import without_unsent_wordings
from memory_core.engine.profiles.view import ProfileView
from memory_core.engine.sections.summary import line_cost
from memory_core.engine.write.change import Change
from memory_core.engine.write.journal import Deleted, Journal, tries
from memory_core.errors import MemoryCoreError
from memory_core.messages import Message, readable
from memory_core.stores import Head, Key
from memory_core.text.extractive import Digest, fold
from memory_core.text.revisions import revises

_KIND = "profile"
_TOKENS_A_CONVERSATION = 400
_MOST_QUOTED = 60
_KEPT_VIEWS = 128
_ABANDONED_MICROS = 3600 * 10**6

_log = logging.getLogger("memory_core")


class ProfileStore:
    """Keeps each owner's profile in step with their conversations, through races and crashes."""

    def __init__(self, journal: Journal, conversations: Key) -> None:
        """`conversations` is the key of any conversation of the tenant."""
        self._journal, self._conversations = journal, conversations
        self._views = LRUCache[str, ProfileView](_KEPT_VIEWS)
        self._views_lock = threading.Lock()

    def owners(self) -> list[str]:
        store, tenant = self._journal.store, self._conversations.tenant
        for head in store.heads(tenant, PENDING):
            self.catch_up(head.key.id)
        return [head.key.id for head in store.heads(tenant, _KIND)]

    def version(self, owner: str) -> int | None:
        head = self._journal.store.head(self._key(owner))
        return head.version if head else None

    def view(self, owner: str) -> ProfileView:
        self.catch_up(owner)
        return self._stored_view(owner)

    def change(self, owner: str, build: Callable[[ProfileView], StoredProfile | None]) -> None:
        """Commit what `build` makes of the profile, building it again after a race."""
        # A turn that stayed pending could later bring back a line that this change removes.
        self._learn_pending(owner)
        self._commit(owner, build)

    def revise(self, owner: str, build: Callable[[ProfileView], StoredProfile | None]) -> None:
        """Make a change that may take typed words away, and erase those from the disk too."""
        outdated: Head | None = None

        def pruned(view: ProfileView) -> StoredProfile | None:
            nonlocal outdated
            if (stored := build(view)) is None:
                return None
            items = without_unsent_wordings(stored.items, self._journal, self._conversations, owner)
            outdated = view.head if _typed(view.stored.items) - _typed(items) else None
            return stored._replace(items=items)

        self.change(owner, pruned)
        if outdated:
            self._journal.store.delete(outdated.key, outdated.version)

    def erase(self, owner: str) -> None:
        self._pending(owner).clear()
        self._journal.store.delete(self._key(owner))
        self._drop_view(owner)

    def note_turn(self, id: str, change: Change) -> bool:
        """Note a change that is about to be committed, if its owner's profile can learn from it.

        One that only now gets its owner gives its whole history. Return whether it was noted.
        """
        if change.owner is None:
            return False
        added, base, stop = change.added, change.base, change.state.size
        start = 0 if base is None or base.owner is None else stop - len(added)
        has_history = start + len(added) < stop
        # Most turns tell nothing lasting, and then cost the store nothing more.
        if not (has_history or _may_teach(added)):
            return False
        checksum = None if has_history else checksum_of(added)
        turn = PendingTurn(id, base.version if base else None, start, stop, checksum, change.now)
        self._pending(change.owner).add(turn)
        return True

    def catch_up(self, owner: str) -> None:
        """Learn from the pending turns. If that fails, they wait for the next reader."""
        try:
            self._learn_pending(owner)
        except MemoryCoreError as error:
            _log.warning("A profile waits to learn from a turn. %s", error)

    def forget(self, conversation: Head) -> None:
        """Remove what the conversation gave. The version moves even so, for those who cache it."""

        def build(view: ProfileView) -> StoredProfile | None:
            items = view.stored.items
            kept = (i for i in items if not i.source or i.source.origin != conversation.origin)
            return view.stored._replace(items=tuple(kept)) if view.head else None

        if (owner := conversation.owner) is None:
            return
        self.revise(owner, build)
        view = self._stored_view(owner)
        if view.head and not view.stored.items:  # An empty profile would still name its owner.
            self._journal.store.delete(view.head.key, view.head.version)
        self._drop_view(owner)

    def past_blocks(self, owner: str | None) -> Callable[[str], str]:
        """Return a function from a step's stored places to its block, less what is now erased."""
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

    def _stored_view(self, owner: str) -> ProfileView:
        head = self._journal.store.head(self._key(owner))
        with self._views_lock:
            known = self._views.get(owner)
        is_same = head and known and known.head and known.head.version == head.version
        if known and is_same and self._journal.now() < known.good_until:
            return known
        stored = (decode_profile(head.body) if head else None) or StoredProfile()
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
        with self._views_lock:
            view = self._views[owner] = ProfileView(head, stored, texts, good_until)
        return view

    def _drop_view(self, owner: str) -> None:
        with self._views_lock:
            self._views.pop(owner, None)

    def _commit(self, owner: str, build: Callable[[ProfileView], StoredProfile | None]) -> None:
        for _ in tries("the profile"):
            view = self._stored_view(owner)
            if (stored := build(view)) is None:
                return
            if replace_head(self._journal, self._key(owner), view.head, bytes(stored)):
                return

    def _learn_pending(self, owner: str) -> None:
        pending = self._pending(owner)
        for turn in pending.read():
            head = self._journal.head(self._conversations._replace(id=turn.conversation))
            has_moved = (head.version if head else None) != turn.base
            if has_moved and head and head.owner == owner:
                with suppress(Deleted):
                    self._learn(owner, head, turn)
            # Until its conversation moves, the turn's commit may still be on its way.
            if has_moved or self._journal.now() - turn.noted_at > _ABANDONED_MICROS:
                pending.remove(turn)

    def _learn(self, owner: str, conversation: Head, turn: PendingTurn) -> None:
        messages = self._journal.messages(conversation, turn.start, turn.stop)
        if turn.checksum not in (None, checksum_of(messages)):
            return  # Its commit lost a race.

        def build(view: ProfileView) -> StoredProfile | None:
            # Another reader may have learnt it by now, and a person removed its line.
            is_pending = turn in self._pending(owner).read()
            return _with_lessons(view, conversation, messages) if is_pending else None

        self._commit(owner, build)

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

    def _pending(self, owner: str) -> PendingTurns:
        return PendingTurns(self._journal, self._conversations.tenant, owner)

    def _key(self, owner: str) -> Key:
        return Key(self._conversations.tenant, _KIND, owner)


def new_item_id() -> str:
    return secrets.token_hex(6)


def _typed(items: Sequence[Item]) -> set[str]:
    return {text for item in items for text in item.typed}


def _may_teach(messages: Sequence[Message]) -> bool:
    """Say whether the user tells something lasting in these, or may be correcting such a thing."""
    said = [message for message in messages if message.kind == "user"]
    return bool(said and _lasting_lines((), said)) or any(revises(readable(m)) for m in said)


def _lasting_lines(earlier: Sequence[Line], said: Sequence[Message]) -> tuple[Line, ...]:
    cost = line_cost(make_counter(DEFAULT_COUNTER))
    return fold(Digest(tuple(earlier)), said, _TOKENS_A_CONVERSATION, cost, lasting=True).lines


def _with_lessons(
    view: ProfileView, conversation: Head, messages: Sequence[Message]
) -> StoredProfile | None:
    """Fold the user's messages into their conversation's lines. Return None if nothing changes."""
    said = {each.seq: each for each in messages if each.kind == "user" and not each.damaged}
    own = {
        Line(item.source.seq, "user", item.source.start, view.texts[item.id], item.notes): item
        for item in view.readable
        if item.source and item.source.origin == conversation.origin and not item.typed
    }
    lines = _lasting_lines(sorted(own), list(said.values()))
    if set(lines) == own.keys():
        return None
    known = {line[:4]: item for line, item in own.items()}
    now = [
        known[line[:4]]._replace(notes=line.notes)
        if line[:4] in known
        else _item(conversation, said[line.seq], line)
        for line in lines
    ]
    return _with_quoted(view, list(own.values()), now)


def _item(conversation: Head, message: Message, line: Line) -> Item:
    place = (message.seq, message.turn, line.start, len(line.text))
    return Item(
        new_item_id(), Source(conversation.key.id, conversation.origin, *place), (), line.notes
    )


def _with_quoted(view: ProfileView, before: list[Item], now: list[Item]) -> StoredProfile:
    """Replace one conversation's lines. The others keep their places."""
    replaced, fresh = {item.id for item in before}, {item.id: item for item in now}
    items = [fresh.pop(i.id, i) for i in view.readable if i.id in fresh or i.id not in replaced]
    if (extra := sum(not item.typed for item in items) + len(fresh) - _MOST_QUOTED) > 0:
        dropped = {item.id for item in view.least_needed(extra)}
        items = [item for item in items if item.id not in dropped]
    return view.stored._replace(items=(*items, *fresh.values()))
