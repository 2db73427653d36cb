"""Conversations in a store: opening them, reading their logs, and committing changes."""

import os
import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from cachetools import FIFOCache

from memory_core.counting import FUNCTION, Counter, make_counter
from memory_core.edits import edited
from memory_core.engine.log.codec import Records, decode, decode_messages
from memory_core.engine.log.state import State, SummaryState, decode_state
from memory_core.engine.log.validation import INVALID, most_messages, valid_records
from memory_core.engine.sections.base import SectionSource
from memory_core.engine.write.change import Change
from memory_core.engine.write.repair import messages_in, repaired, state_from_log
from memory_core.errors import InvalidInput, NewerDataError, StoreError
from memory_core.json_data import Json
from memory_core.messages import Message
from memory_core.policies.base import Policy
from memory_core.policies.spec import policy_if_known
from memory_core.policies.thinking import note_held_signatures
from memory_core.records import Record, Summarised
from memory_core.spans import each_seq, to_spans
from memory_core.stores import Entry, Head, Key, Store
from memory_core.text.caches import forget_texts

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
    """A stored conversation, ready to be continued."""

    head: Head
    state: State
    """With its window's messages loaded."""


class Deleted(Exception):
    """The log was deleted between reading its head and reading its entries."""


class Journal:
    """The only way to the conversations in a store. It loads their heads and commits changes.

    It erases what has expired, repairs what is damaged, and caches the latest heads. A cached head
    is only trusted once the store has confirmed its version, by a read or by a commit.
    """

    def __init__(
        self,
        store: Store,
        counter: Counter,
        clock: Callable[[], float],
        ttl: int | None,
        after_expiry: Callable[["Journal", Head], None],
    ) -> None:
        """`ttl` is in microseconds; 0 is for ever, and None leaves each conversation its own.

        `after_expiry` erases what derives from a conversation.
        """
        self.store = store
        self.ttl = ttl
        self._after_expiry = after_expiry
        self._counter = counter
        self._clock = clock
        self._cache = FIFOCache[Key, Opened](_OPEN_CONVERSATIONS)
        """The most recently loaded or written."""
        self._cache_lock = threading.Lock()
        self._write_locks = [threading.RLock() for _ in range(_LOCKS)]

    def now(self) -> int:
        return round(self._clock() * 1_000_000)

    def is_expired(self, head: Head) -> bool:
        return head.expires_at is not None and head.expires_at <= self.now()

    def head(self, key: Key) -> Head | None:
        """Read a head, or return None if there is none. One that has expired is erased."""
        while (head := self.store.head(key)) and self.is_expired(head):
            if self._expire(head):
                return None
        return head

    def sweep(self, like: Key) -> bool:
        """Erase some expired logs of this key's tenant and kind. Say if there may be more."""
        found = self.store.expired(like.tenant, like.kind, self.now(), _SWEPT)
        return sum(map(self._expire, found)) == _SWEPT

    def open(self, key: Key) -> Opened | None:
        """Load the conversation as it stands, or return None if it is not stored."""
        while head := self.head(key):
            known = self._cached(key)
            if known and known.head.version == head.version:
                return known
            try:
                return self._remember(self._load(head))
            except Deleted:
                continue
        self._forget(key)
        return None

    def peek(self, key: Key) -> Opened | None:
        """Return the conversation as this process last saw it, which may be out of date."""
        known = self._cached(key)
        return known if known and not self.is_expired(known.head) else self.open(key)

    def records(self, head: Head, start: int = 0, stop: int | None = None) -> list[Record]:
        """Read the records around the messages from `start` to `stop`. Raises `Deleted`."""
        entries = self._entries(head, start, stop)
        with _naming(head):
            records = [record for entry in entries for record in decode(entry.body)]
        if all(isinstance(entry.body, Records) for entry in entries):
            return records  # They never left this process.
        return list(valid_records(records, most_messages(head.length)))

    def messages(self, head: Head, start: int, stop: int) -> list[Message]:
        entries = self._entries(head, start, stop) if start < stop else ()
        with _naming(head):
            found = [message for entry in entries for message in decode_messages(entry.body)]
        return messages_in(found, start, stop)

    def begin(
        self,
        opened: Opened | None,
        initial_spec: str,
        sources_of: Callable[[Policy], Sequence[SectionSource]] = lambda _: (),
    ) -> Change:
        """Begin a change on what is stored, or on a new conversation under `initial_spec`."""
        head, state = opened or (None, State(initial_spec, self._counter.name))
        return Change(state, head, self._counter_of(state), self.now(), sources_of)

    def write_lock(self, key: Key) -> threading.RLock:
        """Return the lock at which this process's writers queue. Others race at the store."""
        return self._write_locks[hash(key) % _LOCKS]

    def commit(self, key: Key, change: Change) -> Opened | None:
        """Store a change whole. Return None, with nothing stored, if another writer came first."""
        version, base, state = new_version(), change.base, change.state
        entries = change.entries()
        state.window.records = []  # They belong to the entries now.
        state.window.future = None
        state.entries = entries[-1].position + 1
        ttl = self.ttl
        if ttl is None and base and base.expires_at:
            ttl = base.expires_at - base.updated_at
        head = Head(
            key,
            base.origin if base else version,
            version,
            state.entries,
            change.now,
            state,
            change.title,
            change.owner,
            change.now + ttl if ttl else None,
        )
        if not self.store.commit(head, entries, base.version if base else None):
            return None
        return self._remember(Opened(head, state))

    def write(self, key: Key, initial_spec: str, fill: Callable[[Change], bool]) -> Opened | None:
        """Commit a change that involves neither the policy's sections nor an owner.

        `fill` makes it, again after each lost race, and returns False if there is nothing to do.
        """
        with self.write_lock(key):
            for _ in tries("the conversation"):
                with suppress(Deleted):
                    change = self.begin(self.open(key), initial_spec)
                    if not fill(change):
                        break
                    if written := self.commit(key, change):
                        return written
        return None

    def delete(self, key: Key) -> None:
        with self.write_lock(key):
            self.store.delete(key)
            self._forget(key)
        forget_texts()

    def _expire(self, head: Head) -> bool:
        """Erase an expired conversation. Return False if a writer renewed it first."""
        self.store.delete(head.key, head.version)
        if (latest := self.store.head(head.key)) and latest.origin == head.origin:
            return False
        self._forget(head.key)
        self._after_expiry(self, head)
        forget_texts()
        return True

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
        return Opened(head, repaired(state, head, history, self._counter_of(state)))

    def _miscounts(self, head: Head, state: State) -> bool:
        """Say whether the state is wrong about the log's length, by asking the log."""
        if state.entries == head.length:
            return False
        longest = head._replace(length=max(state.entries, head.length))
        last = self.store.read(longest, _PAST_THE_END)
        return bool(last) and last[-1].position + 1 == head.length

    def _load_summary(self, head: Head, state: State) -> bool:
        """Fill in the summary's latest version. Return False if its record is damaged."""
        summary = state.summary
        if not summary.latest.ref:
            return True
        for record in reversed(self.records(head, max(summary.at - 1, 0), summary.at + 1)):
            if isinstance(record, Summarised):
                state.summary = summary._replace(latest=record)
                if record.ref == summary.latest.ref:
                    return True
                break
        state.summary = SummaryState()
        return False

    def _load_window(self, head: Head, state: State) -> bool:
        """Fill the window with its messages. Return False if one is damaged, or its edit is."""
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
        except INVALID:
            return False
        window.hold([found[seq] for seq in each_seq(window.spans)], window.spans)
        if (policy := policy_if_known(state.spec)) and policy.checks_signatures:
            note_held_signatures(window)
        window.aside = tuple(found[seq] for seq in each_seq(state.aside))
        return True

    def _counter_of(self, state: State) -> Counter:
        """Return the conversation's first counter, which it keeps so that its numbers add up."""
        if state.counter == self._counter.name:
            return self._counter
        if state.counter == FUNCTION:
            return Counter(FUNCTION, _missing_function, 0)
        return make_counter(state.counter)

    def _cached(self, key: Key) -> Opened | None:
        try:
            return self._cache[key]  # Reading reorders nothing, and so needs no lock.
        except KeyError:
            return None

    def _remember(self, opened: Opened) -> Opened:
        with self._cache_lock:
            self._cache[opened.head.key] = opened
        return opened

    def _forget(self, key: Key) -> None:
        with self._cache_lock:
            self._cache.pop(key, None)


def new_version() -> int:
    return _ids.getrandbits(63)


def tries(what: str) -> Iterator[bool]:
    """Pace a write that loses races. Yield whether each try is a retry, and at last raise."""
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
