"""Conversations in a store: opening them, reading their logs, and committing changes."""

import os
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from memory_core.counting import FUNCTION, Counter, make_counter
from memory_core.edits import edited
from memory_core.engine.change import Change
from memory_core.engine.codec import Records, decode, decode_messages
from memory_core.engine.repair import messages_in, repaired, state_from_log
from memory_core.engine.rolling import Rolling
from memory_core.engine.soundness import FAILURES, most_messages, sound
from memory_core.engine.state import State, decode_state
from memory_core.errors import InvalidInput, NewerDataError, StoreError
from memory_core.json_data import Json
from memory_core.messages import Message
from memory_core.policies.spec import parse_spec
from memory_core.policies.thinking import note_held_signatures
from memory_core.records import Record, Summarised
from memory_core.spans import each_seq, to_spans
from memory_core.stores import Entry, Head, Key, Store

_OPEN_CONVERSATIONS = 128
_LOCKS = 64
_RACE_SECONDS = 60
_SWEPT = 100
# Gaps in a window up to this many messages cost less to read through than to ask around.
_SMALL_GAP = 16
_PAST_THE_END = 2**61

# Private, so that a caller's `random.seed` cannot make two commits share an id.
_ids = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_ids.seed)


class Opened(NamedTuple):
    head: Head
    state: State
    """With its window's messages loaded."""


class Deleted(Exception):
    """The log was deleted between reading its head and reading its entries."""


class Journal:
    def __init__(
        self, store: Store, counter: Counter, clock: Callable[[], float], ttl: int | None = None
    ) -> None:
        """`ttl` is in microseconds; 0 is for ever, and None leaves each conversation its own."""
        self.store = store
        self.ttl = ttl
        self.after_expiry: Callable[[Journal, Head], object] = lambda *_: None
        """Erases what derives from a conversation."""
        self._counter = counter
        self._clock = clock
        self._open: dict[Key, Opened] = {}
        # Writers in this process queue here; those in other processes race at the store.
        self._write_locks = [threading.RLock() for _ in range(_LOCKS)]

    def now(self) -> int:
        return round(self._clock() * 1_000_000)

    def is_expired(self, head: Head) -> bool:
        return head.expires_at is not None and head.expires_at <= self.now()

    def head(self, key: Key) -> Head | None:
        """None if it is not stored. One that has expired is erased on being asked for."""
        while (head := self.store.head(key)) and self.is_expired(head):
            if self._expire(head):
                return None
        return head

    def sweep(self, like: Key) -> bool:
        """Erase some expired logs of this key's tenant and kind. True if there may be more."""
        found = self.store.expired(like.tenant, like.kind, self.now(), _SWEPT)
        return sum(map(self._expire, found)) == _SWEPT

    def open(self, key: Key) -> Opened | None:
        """The conversation as it stands, or None if it is not stored."""
        while head := self.head(key):
            known = self._open.get(key)
            if known and known.head.version == head.version:
                return known
            try:
                return self._remember(self._load(head))
            except Deleted:
                continue
        self._open.pop(key, None)
        return None

    def peek(self, key: Key) -> Opened | None:
        """The conversation as this process last saw it, which may be out of date."""
        known = self._open.get(key)
        return known if known and not self.is_expired(known.head) else self.open(key)

    def records(self, head: Head, start: int = 0, stop: int | None = None) -> list[Record]:
        """The records around those messages. Raises `Deleted`."""
        entries = self._entries(head, start, stop)
        with _naming(head):
            records = [record for entry in entries for record in decode(entry.body)]
        if all(isinstance(entry.body, Records) for entry in entries):
            return records  # They never left this process.
        return list(sound(records, most_messages(head.length)))

    def messages(self, head: Head, start: int, stop: int) -> list[Message]:
        entries = self._entries(head, start, stop) if start < stop else ()
        with _naming(head):
            found = [message for entry in entries for message in decode_messages(entry.body)]
        return messages_in(found, start, stop)

    def begin(self, opened: Opened | None, new_spec: str) -> Change:
        if opened is None:
            state = State(new_spec, self._counter.name)
            return Change(state, self._counter, self.now(), None)
        head, state = opened
        return Change(state, self._counter_of(state), self.now(), head)

    def write(
        self,
        key: Key,
        new_spec: str,
        build: Callable[[Change, Opened | None], bool],
        *,
        trust_cache: bool = False,
    ) -> Opened | None:
        """Commit what `build` does to a change, building it again if another writer got in first.

        `build` returns False if there is nothing to do. With `trust_cache` the first try skips
        reading the head, which suits a `build` that neither declines nor judges by the state.
        """
        with self._write_locks[hash(key) % _LOCKS]:
            for is_retry in tries("the conversation"):
                opened = self.peek(key) if trust_cache and not is_retry else self.open(key)
                change = self.begin(opened, new_spec)
                try:
                    if not build(change, opened):
                        return None
                    if written := self._commit(key, change, opened):
                        return written
                except Deleted:
                    pass
        return None

    def delete(self, key: Key) -> None:
        with self._write_locks[hash(key) % _LOCKS]:
            self.store.delete(key)
            self._open.pop(key, None)

    def _expire(self, head: Head) -> bool:
        """False if a writer renewed it first."""
        self.store.delete(head.key, head.version)
        if (latest := self.store.head(head.key)) and latest.origin == head.origin:
            return False
        self._open.pop(head.key, None)
        self.after_expiry(self, head)
        return True

    def _commit(self, key: Key, change: Change, opened: Opened | None) -> Opened | None:
        version = new_version()
        old = opened.head if opened else Head(key, version, 0, 0, 0, b"")
        entries = change.entries(old.length)
        state = change.state
        state.window.records = []  # They belong to the entries now.
        state.entries = old.length + len(entries)
        own_ttl = old.expires_at and old.expires_at - old.updated_at
        ttl = own_ttl if self.ttl is None else self.ttl
        head = Head(
            key,
            old.origin,
            version,
            state.entries,
            change.now,
            state,
            change.title,
            change.owner,
            change.now + ttl if ttl else None,
        )
        if not self.store.commit(head, entries, old.version if opened else None):
            return None
        return self._remember(Opened(head, state))

    def _entries(self, head: Head, start: int, stop: int | None) -> list[Entry]:
        entries = self.store.read(head, start, stop)
        if not entries:
            latest = self.store.head(head.key)
            if latest is None or latest.origin != head.origin:
                raise Deleted
        return entries

    def _load(self, head: Head) -> Opened:
        with _naming(head):
            state = decode_state(head.body)
        if state is head.body and state is not None:
            return Opened(head, state)
        if state is None or self._miscounts(head, state):
            last = self.store.read(head, _PAST_THE_END)
            least_size = min(last[-1].seq if last else 0, most_messages(head.length))
            state = state_from_log(self.records(head), least_size)
        else:
            head = head._replace(length=state.entries)
            has_summary = self._load_summary(head, state)
            if self._load_window(head, state) and has_summary:
                return Opened(head, state)
        history = self.messages(head, 0, state.size)
        return Opened(head, repaired(state, history, self._counter_of(state)))

    def _miscounts(self, head: Head, state: State) -> bool:
        """Whether the body is wrong about the log's length. If the two differ, the log decides."""
        if state.entries == head.length:
            return False
        longest = head._replace(length=max(state.entries, head.length))
        last = self.store.read(longest, _PAST_THE_END)
        return bool(last) and last[-1].position + 1 == head.length

    def _load_summary(self, head: Head, state: State) -> bool:
        """False if its record is damaged."""
        rolling = state.summary
        if not rolling.latest.ref:
            return True
        for record in reversed(self.records(head, max(rolling.at - 1, 0), rolling.at + 1)):
            if isinstance(record, Summarised):
                state.summary = rolling._replace(latest=record)
                if record.ref == rolling.latest.ref:
                    return True
                break
        state.summary = Rolling()
        return False

    def _load_window(self, head: Head, state: State) -> bool:
        """Fill the window with its messages. False if one is damaged, or its edit is."""
        window = state.window
        wanted = sorted(each_seq(window.spans + state.aside))
        runs: list[list[int]] = []
        for start, stop in to_spans(wanted):
            if runs and start - runs[-1][1] <= _SMALL_GAP:
                runs[-1][1] = stop
            else:
                runs.append([start, stop])
        found = {m.seq: m for start, stop in runs for m in self.messages(head, start, stop)}
        if any(found[seq].damaged for seq in wanted):
            return False
        try:
            for edit in window.edits:
                found[edit.seq] = edited(found[edit.seq], edit)
        except FAILURES:
            return False
        window.hold([found[seq] for seq in each_seq(window.spans)], window.spans)
        with suppress(InvalidInput):  # Its policy may not be installed here.
            if parse_spec(state.spec).checks_signatures:
                note_held_signatures(window)
        window.aside = tuple(found[seq] for seq in each_seq(state.aside))
        return True

    def _counter_of(self, state: State) -> Counter:
        """A conversation keeps its first counter, so that its numbers can be added up."""
        if state.counter == self._counter.name:
            return self._counter
        if state.counter == FUNCTION:
            return Counter(FUNCTION, _missing_function, 0)
        return make_counter(state.counter)

    def _remember(self, opened: Opened) -> Opened:
        """No lock is needed: an entry is only ever used after its version has been checked."""
        self._open[opened.head.key] = opened
        if len(self._open) > _OPEN_CONVERSATIONS:
            for oldest in list(self._open)[:-_OPEN_CONVERSATIONS]:
                self._open.pop(oldest, None)
        return opened


def new_version() -> int:
    return _ids.getrandbits(63)


def tries(what: str) -> Iterator[bool]:
    """Paces a write that loses races: says whether each try is a retry, and gives up at last."""
    yield False
    deadline, pause = time.monotonic() + _RACE_SECONDS, 0.001
    while time.monotonic() < deadline:
        yield True
        time.sleep(_ids.uniform(0, pause))
        pause = min(pause * 2, 0.02)
    raise StoreError(f"Other writers kept {what} busy; try again.")


@contextmanager
def _naming(head: Head) -> Iterator[None]:
    try:
        yield
    except NewerDataError as error:
        raise NewerDataError(f"In the conversation {head.key.id!r}, {error}") from None


def _missing_function(_: Json) -> int:
    raise InvalidInput(
        "This conversation's tokens were counted by a program's own function, so it can be read "
        "here but not continued; pass that function as Memory(counter=...)."
    )
