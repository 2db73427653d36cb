"""Turns a watch's calls into stored conversations, whose ids name the watch and the recording."""

import hashlib
import re
import secrets
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from memory_core.engine import (
    CallLog,
    Memory,
    Snapshot,
    extend_call_log,
    heads_of,
    replace_call_log,
    snapshot,
    version_of,
)
from memory_core.errors import InvalidInput
from memory_core.hosting.watching.exchange import Exchange, Unrecorded, call_in
from memory_core.json_data import Json, to_bytes
from memory_core.messages import KINDS, data_of, excerpt, text_of
from memory_core.policies.keep_all import AsObserved
from memory_core.transcripts.base import Notes
from memory_core.transcripts.call_logs import (
    Call,
    MessagePool,
    Recording,
    SessionChanges,
    Thread,
    TranscriptBuilder,
)

# Applies to conversations without a session. The rest are resumed when a call continues one.
_MAX_RESUMED_AT_ONCE = 200
_MAX_CALLS = 5000
_MAX_BYTES = 500 * 1024 * 1024

CONVERSATION_HEADER = "X-Memory-Lab-Conversation"
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"

_ID = re.compile(rf"watch\.({NAME_PATTERN})\.([0-9]{{1,9}})\.[0-9a-f]{{16}}([0-9a-f]{{16}})?")


class Place(NamedTuple):
    """Where a recorded conversation belongs, as its id tells."""

    name: str
    recording: int
    session: str | None
    """The digest of what the application called the conversation."""


def checked_watch(name: str) -> str:
    """Return a watch's name, or raise `InvalidInput` if it is not a valid one."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise InvalidInput(
            "A watch's name has 1 to 64 of a-z, A-Z, 0-9, dot, dash and underscore, and begins "
            f"with a letter or digit; not {excerpt(name, 80)!r}."
        )
    return name


def watch_of(id: str) -> Place | None:
    """Parse a conversation's id. Return None if the proxy did not record the conversation."""
    found = _ID.fullmatch(id)
    return Place(found[1], int(found[2]), found[3]) if found else None


class Outdated(Exception):
    """Another writer changed one of the conversations. A new `Recorder` will read the change."""


class _Stored(NamedTuple):
    """What the recorder last stored for one conversation."""

    id: str
    version: int
    log: CallLog
    calls: int
    """How many calls its thread had then."""
    builder: TranscriptBuilder | None
    """What `log` comes from, and grows with. None until the first write after resuming."""


class Recorder:
    """Rebuilds one recording's conversations, and keeps them stored.

    A stored conversation is resumed when a call may belong to it. After any error, throw it away.
    """

    def __init__(self, memory: Memory, name: str, number: int) -> None:
        self.memory, self.name, self.number = memory, name, number
        self._pool, self._recording = MessagePool(), Recording()
        self._stored: dict[str | None, dict[int, _Stored]] = {}
        """By session, and by the number of the thread's first call."""
        self._ends: set[int | None] = set()
        self._calls = self._bytes = 0
        self._dormant: dict[str | None, list[str]] = {}
        """The ids that are not resumed yet, by session, the most recently written first."""
        for head in heads_of(memory):
            if (place := watch_of(head.key.id)) and place[:2] == (name, number):
                self._dormant.setdefault(place.session, []).append(head.key.id)

    @property
    def is_full(self) -> bool:
        """Whether to discard it to free memory: only once resuming costs less than its calls."""
        return self._calls > max(_MAX_CALLS, len(self._ends)) or self._bytes > _MAX_BYTES

    def record(self, exchanges: Sequence[Exchange], notes: Notes) -> Counter[str]:
        """Store these calls. Return the change in the counts of unrecorded ones, by reason.

        A count may fall, since a later call can show that an earlier one was a step after all.
        """
        change = Counter[str]()
        labels: dict[str | None, str | None] = {}
        for exchange in exchanges:
            try:
                call = call_in(exchange, self._pool, notes)
            except Unrecorded as reason:
                change[str(reason)] += 1
                continue
            label = call.session
            call = call._replace(session=label and _session_digest(label))
            if call.session not in self._stored:
                self._resume(call.session, _MAX_RESUMED_AT_ONCE if call.session is None else None)
            if sessions := self._sessions_to_search(call):
                change.update(self._store_sessions(labels, notes))
                labels = {}
                for session in sessions:
                    if self._recording.lacks_past_of(call):
                        self._resume(session)
            if exchange.ended in self._ends:  # It landed just before an error.
                continue
            labels[self._recording.session_of(call)] = label
            self._recording.add(call)
            self._calls, self._bytes = self._calls + 1, self._bytes + exchange.size
        change.update(self._store_sessions(labels, notes))
        return change

    def _store_sessions(self, labels: dict[str | None, str | None], notes: Notes) -> Counter[str]:
        change = Counter[str]()
        for session, label in labels.items():
            found = self._recording.classify(session, notes)
            self._store(session, label, found, notes)
            change.update(found.left_out)
        return change

    def _store(
        self, session: str | None, label: str | None, found: SessionChanges, notes: Notes
    ) -> None:
        stored = self._stored.setdefault(session, {})
        threads = {thread.calls[0].number: thread for thread in found.conversations}
        for first, thread in threads.items():
            old = stored.get(first)
            if old and old.calls == len(thread.calls):
                continue
            size = len(old.log.messages) if old else 0
            builder = old.builder if old else None
            goes_on = builder and builder.thread is thread and builder.catch_up(found.usage, notes)
            if not (builder and goes_on):
                builder = TranscriptBuilder(thread, found.usage, notes, is_live=True)
            log = _call_log(builder)
            if not log.calls:
                continue
            id = old.id if old else _new_id(Place(self.name, self.number, session))
            chat = self.memory.conversation(id)
            if old is None:
                version = extend_call_log(chat, None, log, self._title(label, log))
            elif not (goes_on or log.goes_on_from(old.log)):
                is_renamed = chat.title not in (None, self._title(label, old.log))
                title = (is_renamed and chat.title) or self._title(label, log)
                version = replace_call_log(chat, old.version, log, title)
            elif len(log.messages) > size:
                version = extend_call_log(chat, old.version, log, "")
            else:
                version = old.version
            if version is None:
                raise Outdated
            stored[first] = _Stored(id, version, log, len(thread.calls), builder)
        # What has turned out to be a side call, or a part of another conversation.
        candidates = stored if session else [thread.calls[0].number for thread in found.dropped]
        for gone in [stored.pop(x) for x in list(candidates) if x in stored and x not in threads]:
            chat = self.memory.conversation(gone.id)
            if version_of(chat) == gone.version:
                chat.delete()

    def _title(self, label: str | None, log: CallLog) -> str:
        opening = next((text_of(data) for data in log.messages if data["role"] == "user"), "")
        named = f" ({excerpt(label, 24)})" if label else ""
        return f"{self.name} {self.number}: {excerpt(opening, 40)}{named}".strip()

    def _sessions_to_search(self, call: Call) -> list[str | None]:
        """Return the dormant sessions in which to look for the call that this one goes on from."""
        is_possible = self._dormant if call.follows else None in self._dormant
        if not (is_possible and self._recording.lacks_past_of(call)):
            return []
        # A previous_response_id may name a call of any session.
        return list(self._dormant) if call.follows else [None]

    def _resume(self, session: str | None, most: int | None = None) -> None:
        """Load a session's stored conversations, or the `most` recent, so that calls can go on."""
        stored, ids = self._stored.setdefault(session, {}), self._dormant.pop(session, [])
        if most and ids[most:]:
            self._dormant[session] = ids[most:]
        pending: list[tuple[Call, Thread]] = []
        resumed: dict[Thread, _Stored] = {}
        for id in ids[:most]:
            chat = self.memory.conversation(id)
            version, past = version_of(chat), snapshot(chat)
            calls = self._calls_in(past, session)
            self._ends.update(call.ended for call in calls)
            if version is not None and (log := _rebuilt_log(past, calls)):
                thread = Thread()
                pending += [(call, thread) for call in calls]
                resumed[thread] = _Stored(id, version, log, len(calls), None)
        if not resumed:
            return
        for call, thread in sorted(pending, key=lambda pair: pair[0].ended or 0):
            self._recording.add(call, thread)
        stored |= {thread.calls[0].number: each for thread, each in resumed.items()}
        self._recording.classify(session, Notes())  # What these calls leave out is counted already.

    def _calls_in(self, past: Snapshot, session: str | None) -> list[Call]:
        pool, messages = self._pool, past.messages
        return [
            Call(
                session,
                began=messages[step.seq - 1].micros,
                ended=messages[step.seq].micros,
                prompt=pool.prompt(step.prompt.contents()),
                reply=pool.message(data_of(messages[step.seq])),
                tools=pool.tools(step.prompt.tools),
                report=step.report,
                id=step.report.get("response_id"),
            )
            for step in past.steps
            if step.observed and not step.damaged
        ]


def _session_digest(label: str) -> str:
    return hashlib.sha256(to_bytes(label)).hexdigest()[:16]


def _new_id(place: Place) -> str:
    return f"watch.{place.name}.{place.recording}.{secrets.token_hex(8)}{place.session or ''}"


def _rebuilt_log(past: Snapshot, calls: Sequence[Call]) -> CallLog | None:
    """Return the stored log. None if it holds more than its calls tell, and must be left alone."""
    if past.state.spec != AsObserved.name or past.clears or past.owner or not calls:
        return None
    thread = Thread()
    for call in calls:
        thread.add(call)
    log = _call_log(TranscriptBuilder(thread, {}, Notes()))
    stored = [data_of(message) for message in past.messages]
    # The words may differ, since some were guessed from fewer calls. The next write mends them.
    is_whole = _roles(log.messages) == _roles(stored) and stored[-1]["role"] == "assistant"
    has_metadata = any(message.metadata for message in past.messages)
    return log._replace(messages=stored) if is_whole and not has_metadata else None


def _roles(messages: Sequence[Json]) -> list[str]:
    return [data["role"] for data in messages if KINDS[data["role"]] != "system"]


def _call_log(builder: TranscriptBuilder) -> CallLog:
    return CallLog(builder.messages, builder.times, builder.calls)
