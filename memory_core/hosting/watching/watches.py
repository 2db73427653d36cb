"""A tenant's watches: the queue of calls to record, and the counts of what became of them."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import NamedTuple

from cachetools import LRUCache

from memory_core.engine import (
    Listed,
    Memory,
    heads_of,
    listing,
    new_version,
    recover_call_log,
    store_of,
    tries,
)
from memory_core.errors import StoreError
from memory_core.hosting.key_value import Item, KeyValueStore, now
from memory_core.hosting.watching.exchange import Exchange
from memory_core.hosting.watching.recording import (
    CONVERSATION_HEADER,
    Outdated,
    Recorder,
    checked_watch,
    watch_of,
)
from memory_core.json_data import Json
from memory_core.messages import EPOCH, counted
from memory_core.stores import Store
from memory_core.transcripts.base import Notes

BEHIND = "calls that came while the recording was too far behind"
NOT_REBUILT = "calls that could not be rebuilt"

_NO_HISTORY = (
    "No call has carried an earlier reply, so each is a conversation of its own. If these were one "
    f"chat, the application sends no history; send the header {CONVERSATION_HEADER} to see that."
)
_MIN_CHATS_TO_WARN = 3
_MAX_WAITING_BYTES = 128 * 1024 * 1024
_MAX_RECORDERS = 16
_MAX_WARNINGS = 8
# An agent's next call often follows at once. By then it is waiting for the endpoint.
_FIRST_PAUSE_SECONDS = 0.05
_RETRY_SECONDS = 2
_FLUSH_SECONDS = 10
_LAST_CHANCE_SECONDS = 5

_log = logging.getLogger("memory_core")


class Watch(NamedTuple):
    """A watch's state. The counts are those of its current recording."""

    name: str
    recording: int
    """The number of the current recording, from 1."""
    started_at: datetime
    calls: int
    unrecorded: dict[str, int]
    """For each reason, how many calls did not become a step of a conversation."""
    warnings: list[str]
    conversations: dict[int, list[Listed]]
    """By recording, earlier ones too; the most recently written first."""

    @property
    def recorded(self) -> int:
        return self.calls - sum(self.unrecorded.values())


class _Batch:
    """One watch's calls that are waiting to be stored."""

    def __init__(self) -> None:
        self.id = new_version()
        """Stored with the counts, so that a retried write does not count these calls twice."""
        self.exchanges: list[Exchange] = []
        self.calls = 0
        self.unrecorded = Counter[str]()
        self.notes = Notes()


class Watches:
    """One tenant's watches. It records their calls on a background thread, in order.

    Queuing never blocks a call. While the store is down, calls stay queued and are retried.
    """

    def __init__(self, store: Store, memory: Callable[[], Memory]) -> None:
        self._store, self._memory = store, memory
        self._records = KeyValueStore(store, "watch")
        self._recorders = LRUCache[str, Recorder](_MAX_RECORDERS)
        self._writing = threading.RLock()
        self._queue = threading.Condition()
        self._waiting: dict[str, _Batch] = {}
        self._waiting_bytes = 0
        self._queued_count = self._stored_count = self._flush_count = 0
        self._is_working = False
        self.unstored = 0
        """How many calls are queued, and would be lost if the process ended now."""
        self.trouble = ""
        """Why calls are waiting to be stored, if they are."""

    def take(self, name: str, call: Exchange | str) -> None:
        """Queue a call, or the reason why it is not recorded. It neither waits nor fails."""
        with self._queue:
            waiting = self._waiting.setdefault(name, _Batch())
            waiting.calls += 1
            if isinstance(call, str):
                waiting.unrecorded[call] += 1
            elif self._waiting_bytes + call.size > _MAX_WAITING_BYTES:
                waiting.unrecorded[BEHIND] += 1
            else:
                waiting.exchanges.append(call)
                self._waiting_bytes += call.size
                self.unstored += 1
            self._queued_count += 1
            if not self._is_working:
                self._is_working = True
                threading.Thread(target=self._work, daemon=True).start()

    def flush(self, seconds: float | None = _FLUSH_SECONDS) -> bool:
        """Wait for the calls so far to be stored. Return False on a timeout or a failure."""
        with self._queue:
            queued = self._flush_count = self._queued_count
            self._queue.notify_all()
            self._queue.wait_for(lambda: self._stored_count >= queued or self.trouble, seconds)
            return self._stored_count >= queued

    def drain(self) -> None:
        """Wait for the calls so far for as long as the store works, and a little if it fails."""
        if not self.flush(None):
            with self._queue:
                self._queue.wait_for(lambda: not self.unstored, _LAST_CHANCE_SECONDS)

    def require_stored(self) -> None:
        """Wait for the calls so far to be stored, or else raise `StoreError`."""
        if not self.flush():
            waiting = counted(self.unstored, "watched call")
            raise StoreError(
                f"{waiting} could not be stored yet; try again. {self.trouble}".strip()
            )

    def all(self) -> list[Watch]:
        """List the watches, the most recently used first, once the calls so far are stored."""
        self.flush()
        with self._writing:
            recover_call_log(self._store)
            items, stored = self._records.all(), listing(self._memory())
        found: dict[str, dict[int, list[Listed]]] = {}
        for each in stored:
            if place := watch_of(each.id):
                found.setdefault(place.name, {}).setdefault(place.recording, []).append(each)
        return [_watch(item, found.get(item.id, {})) for item in items]

    def stamp(self) -> object:
        """Return a cheap value that changes whenever any watch does."""
        return [item.head.version for item in self._records.all()], self.trouble

    def start_recording(self, name: str) -> int:
        """Start a recording, whose calls continue no earlier one's, and return its number."""
        checked_watch(name)
        self.require_stored()  # Or the calls so far would land in the new recording.
        with self._writing:
            for _ in tries("the watch"):
                item = self._records.get(name)
                value = _fields(item)
                number: int = value["recording"] + 1 if value["calls"] else value["recording"]
                if self._records.put(name, _fields(None) | {"recording": number}, item):
                    break
        return number

    def delete(self, name: str, erase: Callable[[str], object]) -> bool:
        """Delete a watch and the conversations of all its recordings. Return False if unknown.

        `erase` deletes one conversation, with whatever else the process holds of it. The watch
        goes last, so that a deletion which fails halfway can be tried again.
        """
        checked_watch(name)
        self.require_stored()
        if self._records.get(name) is None:
            return False
        for id in self._conversation_ids(name):
            erase(id)
        with self._writing:
            recover_call_log(self._store)
            self._recorders.pop(name, None)
            # The application may have gone on calling meanwhile.
            for id in self._conversation_ids(name):
                self._memory().conversation(id).delete()
            if item := self._records.get(name):
                self._records.delete(item)
        return True

    @contextmanager
    def forgetting(self, id: str) -> Iterator[None]:
        """Surround a conversation's deletion, so that no recorder holds it or writes it back."""
        if (place := watch_of(id)) is None:
            yield
            return
        self.require_stored()  # Or a queued call would bring the text back.
        with self._writing:
            recover_call_log(self._store)
            self._recorders.pop(place.name, None)
            yield

    def _conversation_ids(self, name: str) -> list[str]:
        ids = (head.key.id for head in heads_of(self._memory()))
        return [id for id in ids if (place := watch_of(id)) and place.name == name]

    def _work(self) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while True:
            with self._queue:
                self._queue.wait_for(lambda: self._flush_count > self._stored_count, pause)
                batch, queued, self._waiting = self._waiting, self._queued_count, {}
                if not batch:
                    self._is_working = False
                    return
            started = time.monotonic()
            for name, waiting in batch.items():
                count, size = len(waiting.exchanges), sum(x.size for x in waiting.exchanges)
                self._record_with_retries(name, waiting)
                with self._queue:
                    self._waiting_bytes -= size
                    self.unstored -= count
            with self._queue:
                self._stored_count = queued
                self._queue.notify_all()
            # Rebuilding competes with the calls for the processor, so it rests in between.
            pause = min(4 * (time.monotonic() - started), 2)

    def _record_with_retries(self, name: str, waiting: _Batch) -> None:
        while True:
            try:
                with self._writing:
                    self._record(name, waiting)
            except Outdated:
                continue
            except StoreError as error:
                if not self.trouble:
                    _log.warning("Watched calls wait to be stored. %s", error)
                with self._queue:
                    self.trouble = str(error)
                    self._queue.notify_all()
                time.sleep(_RETRY_SECONDS)
                continue
            except Exception:
                _log.exception("Watched calls could not be rebuilt")
                if waiting.exchanges:
                    waiting.unrecorded[NOT_REBUILT] += len(waiting.exchanges)
                    waiting.exchanges = []
                    continue
            self.trouble = ""
            return

    def _record(self, name: str, waiting: _Batch) -> None:
        number = _fields(self._records.get(name))["recording"]
        if waiting.exchanges:
            # It is put back only if all goes well.
            recorder, memory = self._recorders.pop(name, None), self._memory()
            is_current = recorder and (recorder.number, recorder.memory) == (number, memory)
            if not (recorder and is_current) or recorder.is_full:
                recover_call_log(self._store)
                recorder = Recorder(memory, name, number)
            waiting.unrecorded.update(recorder.record(waiting.exchanges, waiting.notes))
            waiting.exchanges, self._recorders[name] = [], recorder
        for _ in tries("the watch"):
            item = self._records.get(name)
            value = _fields(item)
            is_moot = value["recording"] != number or value.get("batch") == waiting.id
            if is_moot or self._records.put(name, _with_batch(value, waiting), item):
                return


def current_recordings(memory: Memory) -> dict[str, int]:
    """Return the number of each watch's current recording, which may have no conversation yet."""
    items = KeyValueStore(store_of(memory), "watch").all()
    return {item.id: _fields(item)["recording"] for item in items}


def _fields(item: Item | None) -> Json:
    """Return a watch's stored fields, with defaults for those that are missing."""
    fresh = {"recording": 1, "started_at": now(), "calls": 0, "unrecorded": {}, "warnings": []}
    return fresh | (item.value if item else {})


def _with_batch(value: Json, waiting: _Batch) -> Json:
    unrecorded = Counter[str](value["unrecorded"])
    unrecorded.update(waiting.unrecorded)
    warnings: Sequence[str] = list(dict.fromkeys([*value["warnings"], *waiting.notes.warnings]))
    return value | {
        "batch": waiting.id,
        "calls": value["calls"] + waiting.calls,
        "unrecorded": dict(+unrecorded),
        "warnings": warnings[-_MAX_WARNINGS:],
    }


def _watch(item: Item, conversations: dict[int, list[Listed]]) -> Watch:
    value = _fields(item)
    started_at = EPOCH + timedelta(microseconds=value["started_at"])
    current = conversations.get(value["recording"], [])
    warnings = list(value["warnings"])
    if len(current) >= _MIN_CHATS_TO_WARN and all(each.turns == 1 for each in current):
        warnings.append(_NO_HISTORY)
    counts = value["calls"], value["unrecorded"], warnings
    return Watch(item.id, value["recording"], started_at, *counts, conversations)
