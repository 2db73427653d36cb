"""A tenant's watches: the queue of calls to record, and the counts of what became of them."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import NamedTuple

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
from memory_core.hosting.watching.names import CONVERSATION_HEADER, checked_watch, watch_of
from memory_core.hosting.watching.recording import Outdated, Recorder
from memory_core.json_data import Json
from memory_core.messages import EPOCH, counted
from memory_core.stores import Store
from memory_core.transcripts.notes import Notes

BEHIND = "calls that came while the recording was too far behind"
NOT_REBUILT = "calls that could not be rebuilt"

_NO_PAST = (
    "No call has carried an earlier reply, so each is a conversation of its own. If these were one "
    f"chat, the application sends no history; send the header {CONVERSATION_HEADER} to see that."
)
_SUSPICIOUS = 3
_MOST_WAITING_BYTES = 128 * 1024 * 1024
_MOST_TAPES = 16
_MOST_WARNINGS = 8
# An agent's next call often follows at once. By then it is waiting for the endpoint.
_FIRST_PAUSE_SECONDS = 0.05
_RETRY_SECONDS = 2
_FLUSH_SECONDS = 10
_LAST_CHANCE_SECONDS = 5

_log = logging.getLogger("memory_core")


class Watch(NamedTuple):
    """The counts are those of the current recording."""

    name: str
    recording: int
    """From 1."""
    started_at: datetime
    calls: int
    unrecorded: dict[str, int]
    """How many of the calls are no step of a conversation, by a reason that is a plural."""
    warnings: list[str]
    conversations: dict[int, list[Listed]]
    """By recording, earlier ones too; the most recently written first."""

    @property
    def recorded(self) -> int:
        return self.calls - sum(self.unrecorded.values())


class _Waiting:
    def __init__(self) -> None:
        self.id = new_version()
        """Goes on the card, so that a write in doubt does not count these calls twice."""
        self.exchanges: list[Exchange] = []
        self.calls = 0
        self.unrecorded = Counter[str]()
        self.notes = Notes()


class Watches:
    def __init__(self, store: Store, memory: Callable[[], Memory]) -> None:
        self._store, self._memory = store, memory
        self._cards = KeyValueStore(store, "watch")
        self._tapes: dict[str, Recorder] = {}
        self._writing = threading.RLock()
        self._queue = threading.Condition()
        self._waiting: dict[str, _Waiting] = {}
        self._waiting_bytes = 0
        self._given = self._done = self._hurried = 0
        self._is_working = False
        self.unstored = 0
        """How many calls are queued, and would be lost if the process ended now."""
        self.trouble = ""
        """Why calls are waiting to be stored, if they are."""

    def take(self, name: str, passed: Exchange | str) -> None:
        """Queue a call, or the reason why it is not recorded. It neither waits nor fails."""
        with self._queue:
            waiting = self._waiting.setdefault(name, _Waiting())
            waiting.calls += 1
            if isinstance(passed, str):
                waiting.unrecorded[passed] += 1
            elif self._waiting_bytes + passed.size > _MOST_WAITING_BYTES:
                waiting.unrecorded[BEHIND] += 1
            else:
                waiting.exchanges.append(passed)
                self._waiting_bytes += passed.size
                self.unstored += 1
            self._given += 1
            if not self._is_working:
                self._is_working = True
                threading.Thread(target=self._work, daemon=True).start()

    def flush(self, seconds: float | None = _FLUSH_SECONDS) -> bool:
        """Wait for the calls so far to be stored. False if that takes too long, or fails."""
        with self._queue:
            given = self._hurried = self._given
            self._queue.notify_all()
            self._queue.wait_for(lambda: self._done >= given or self.trouble, seconds)
            return self._done >= given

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
        """The most recently used first."""
        self.flush()
        with self._writing:
            recover_call_log(self._store)
            cards, stored = self._cards.all(), listing(self._memory())
        found: dict[str, dict[int, list[Listed]]] = {}
        for each in stored:
            if place := watch_of(each.id):
                found.setdefault(place.name, {}).setdefault(place.recording, []).append(each)
        return [_watch(card, found.get(card.id, {})) for card in cards]

    def stamp(self) -> object:
        """Changes with any watch, and costs little."""
        return [card.head.version for card in self._cards.all()], self.trouble

    def start_recording(self, name: str) -> int:
        """Later calls go on from no earlier one. Gives the new recording's number."""
        checked_watch(name)
        self.require_stored()  # Or the calls so far would land in the new recording.
        with self._writing:
            for _ in tries("the watch"):
                card = self._cards.get(name)
                value = _value(card)
                number: int = value["recording"] + bool(value["calls"])
                if self._cards.put(name, _value(None) | {"recording": number}, card):
                    break
        return number

    def delete(self, name: str, erase: Callable[[str], object]) -> bool:
        """Delete a watch and the conversations of all its recordings. Return False if unknown.

        `erase` deletes one conversation, with whatever else the process holds of it. The watch
        goes last, so that a deletion which fails halfway can be tried again.
        """
        checked_watch(name)
        self.require_stored()
        if self._cards.get(name) is None:
            return False
        for id in self._conversation_ids(name):
            erase(id)
        with self._writing:
            recover_call_log(self._store)
            self._tapes.pop(name, None)
            # The application may have gone on calling meanwhile.
            for id in self._conversation_ids(name):
                self._memory().conversation(id).delete()
            if card := self._cards.get(name):
                self._cards.delete(card)
        return True

    @contextmanager
    def forgetting(self, id: str) -> Iterator[None]:
        """Around a conversation's deletion, so that no tape holds it or writes it back."""
        if (place := watch_of(id)) is None:
            yield
            return
        self.require_stored()  # Or a queued call would bring the text back.
        with self._writing:
            recover_call_log(self._store)
            self._tapes.pop(place.name, None)
            yield

    def _conversation_ids(self, name: str) -> list[str]:
        ids = (head.key.id for head in heads_of(self._memory()))
        return [id for id in ids if (place := watch_of(id)) and place.name == name]

    def _work(self) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while True:
            with self._queue:
                self._queue.wait_for(lambda: self._hurried > self._done, pause)
                batch, given, self._waiting = self._waiting, self._given, {}
                if not batch:
                    self._is_working = False
                    return
            started = time.monotonic()
            for name, waiting in batch.items():
                count, size = len(waiting.exchanges), sum(x.size for x in waiting.exchanges)
                self._record_in_the_end(name, waiting)
                with self._queue:
                    self._waiting_bytes -= size
                    self.unstored -= count
            with self._queue:
                self._done = given
                self._queue.notify_all()
            # Rebuilding competes with the calls for the processor, so it rests in between.
            pause = min(4 * (time.monotonic() - started), 2)

    def _record_in_the_end(self, name: str, waiting: _Waiting) -> None:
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

    def _record(self, name: str, waiting: _Waiting) -> None:
        number = _value(self._cards.get(name))["recording"]
        if waiting.exchanges:
            # It is put back only if all goes well.
            tape, memory = self._tapes.pop(name, None), self._memory()
            if not tape or tape.is_full or (tape.number, tape.memory) != (number, memory):
                recover_call_log(self._store)
                tape = Recorder(memory, name, number)
            waiting.unrecorded.update(tape.record(waiting.exchanges, waiting.notes))
            waiting.exchanges, self._tapes[name] = [], tape
            for oldest in list(self._tapes)[:-_MOST_TAPES]:
                del self._tapes[oldest]
        for _ in tries("the watch"):
            card = self._cards.get(name)
            value = _value(card)
            is_moot = value["recording"] != number or value.get("batch") == waiting.id
            if is_moot or self._cards.put(name, _with(value, waiting), card):
                return


def current_recordings(memory: Memory) -> dict[str, int]:
    """Return the number of each watch's current recording, which may have no conversation yet."""
    cards = KeyValueStore(store_of(memory), "watch").all()
    return {card.id: _value(card)["recording"] for card in cards}


def _value(card: Item | None) -> Json:
    fresh = {"recording": 1, "started_at": now(), "calls": 0, "unrecorded": {}, "warnings": []}
    return fresh | (card.value if card else {})


def _with(value: Json, waiting: _Waiting) -> Json:
    unrecorded = Counter[str](value["unrecorded"])
    unrecorded.update(waiting.unrecorded)
    warnings: Sequence[str] = list(dict.fromkeys([*value["warnings"], *waiting.notes.warnings]))
    return value | {
        "batch": waiting.id,
        "calls": value["calls"] + waiting.calls,
        "unrecorded": dict(+unrecorded),
        "warnings": warnings[-_MOST_WARNINGS:],
    }


def _watch(card: Item, conversations: dict[int, list[Listed]]) -> Watch:
    value = _value(card)
    started_at = EPOCH + timedelta(microseconds=value["started_at"])
    current = conversations.get(value["recording"], [])
    is_forgetful = len(current) >= _SUSPICIOUS and all(each.turns == 1 for each in current)
    counts = value["calls"], value["unrecorded"], value["warnings"] + [_NO_PAST] * is_forgetful
    return Watch(card.id, value["recording"], started_at, *counts, conversations)
