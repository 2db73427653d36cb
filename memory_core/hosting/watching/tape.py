"""One recording while it is being made. The store has the lasting copy."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from memory_core.engine.conversation import snapshot, version_of
from memory_core.engine.memory import Memory, heads_of
from memory_core.engine.relogging import Log, extend, replace
from memory_core.engine.snapshot import Snapshot
from memory_core.hosting.watching.exchange import Exchange, Unrecorded, call_in
from memory_core.hosting.watching.names import Place, new_id, session_digest, watch_of
from memory_core.messages import data_of, excerpt, text_of
from memory_core.policies.as_observed import AsObserved
from memory_core.transcripts.call_logs import Pool, Recording
from memory_core.transcripts.call_logs.call import Call
from memory_core.transcripts.call_logs.recording import Sorted
from memory_core.transcripts.call_logs.telling import told
from memory_core.transcripts.call_logs.thread import UNKNOWN, Thread
from memory_core.transcripts.notes import Notes

_SIDE_CALLS = "side calls, such as for a title or a summary"
_REPEATED = "calls that were made again"
_UNANSWERED = "calls without a reply"

# A chat that goes on after this many others have begun is recorded as a new one.
_RESUMED = 200
_MOST_CALLS = 5000
_MOST_BYTES = 500 * 1024 * 1024


class Outdated(Exception):
    """Somebody else changed one of its conversations. A new tape will see how."""


class _Stored(NamedTuple):
    id: str
    version: int
    log: Log
    calls: int
    """How many its thread had."""


class Tape:
    """It begins with what the store holds of the recording. After any error, throw it away."""

    def __init__(self, memory: Memory, name: str, number: int) -> None:
        self.memory, self.name, self.number = memory, name, number
        self._pool, self._recording = Pool(), Recording()
        self._stored: dict[str | None, dict[int, _Stored]] = {}
        """By session, and by the number of the thread's first call."""
        self._left_out: dict[str | None, Counter[str]] = {}
        self._ends: set[int | None] = set()
        self._calls = self._bytes = 0
        self._resume()

    @property
    def is_full(self) -> bool:
        return self._calls > _MOST_CALLS or self._bytes > _MOST_BYTES

    def record(self, exchanges: Sequence[Exchange], notes: Notes) -> Counter[str]:
        """Gives the change in the counts of unrecorded calls, which a later call may lower."""
        change = Counter[str]()
        labels: dict[str | None, str | None] = {}
        for exchange in exchanges:
            if exchange.ended in self._ends:  # It landed just before an error.
                continue
            try:
                call = call_in(exchange, self._pool, notes)
            except Unrecorded as reason:
                change[str(reason)] += 1
                continue
            label = call.session
            call = call._replace(session=label and session_digest(label))
            labels[self._recording.session_of(call)] = label
            self._recording.add(call)
            self._calls, self._bytes = self._calls + 1, self._bytes + exchange.size
        for session, label in labels.items():
            found = self._recording.sorted(session, notes)
            self._store(session, label, found, notes)
            change.subtract(self._left_out.get(session, {}))
            self._left_out[session] = _left_out(found)
            change.update(self._left_out[session])
        return change

    def _store(self, session: str | None, label: str | None, found: Sorted, notes: Notes) -> None:
        stored = self._stored.setdefault(session, {})
        threads = {thread.calls[0].number: thread for thread in found.conversations}
        for first, thread in threads.items():
            old = stored.get(first)
            if old and old.calls == len(thread.calls):
                continue
            log = _log(thread, found, notes)
            if not log.calls:
                continue
            id = old.id if old else new_id(Place(self.name, self.number, session))
            chat = self.memory.conversation(id)
            if old is None:
                version = extend(chat, None, log, self._title(label, log))
            elif not log.goes_on_from(old.log):
                is_renamed = chat.title not in (None, self._title(label, old.log))
                title = (is_renamed and chat.title) or self._title(label, log)
                version = replace(chat, old.version, log, title)
            elif len(log.messages) > len(old.log.messages):
                version = extend(chat, old.version, log, "")
            else:
                version = old.version
            if version is None:
                raise Outdated
            stored[first] = _Stored(id, version, log, len(thread.calls))
        # What has turned out to be a side call, or a part of another conversation.
        for gone in [stored.pop(first) for first in list(stored) if first not in threads]:
            chat = self.memory.conversation(gone.id)
            if version_of(chat) == gone.version:
                chat.delete()

    def _title(self, label: str | None, log: Log) -> str:
        opening = next((text_of(data) for data in log.messages if data["role"] == "user"), "")
        named = f" ({excerpt(label, 24)})" if label else ""
        return f"{self.name} {self.number}: {excerpt(opening, 40)}{named}".strip()

    def _resume(self) -> None:
        places = ((head, watch_of(head.key.id)) for head in heads_of(self.memory))
        ours = [(h, p) for h, p in places if p and p[:2] == (self.name, self.number)]
        pending: list[tuple[Call, Thread]] = []
        resumed = []
        for head, place in ours[:_RESUMED]:
            past = snapshot(self.memory.conversation(head.key.id))
            calls = self._calls_in(past, place.session)
            self._ends.update(call.ended for call in calls)
            if log := _if_rebuilt_whole(past, calls):
                thread = Thread()
                pending += [(call, thread) for call in calls]
                resumed.append((thread, place, _Stored(head.key.id, head.version, log, len(calls))))
        for call, thread in sorted(pending, key=lambda pair: pair[0].ended or 0):
            self._recording.add(call, thread)
        for thread, place, stored in resumed:
            self._stored.setdefault(place.session, {})[thread.calls[0].number] = stored
        for session in self._stored:
            self._left_out[session] = _left_out(self._recording.sorted(session, Notes()))

    def _calls_in(self, past: Snapshot, session: str | None) -> list[Call]:
        pool, messages = self._pool, past.messages
        return [
            Call(
                session,
                began=messages[step.seq - 1].micros,
                ended=messages[step.seq].micros,
                prompt=pool.prompt(step.prompt._contents()),
                reply=pool.message(data_of(messages[step.seq])),
                tools=pool.tools(step.prompt.tools),
                report=step.report,
                id=step.report.get("response_id"),
            )
            for step in past.steps
            if step.observed and not step.damaged
        ]


def _if_rebuilt_whole(past: Snapshot, calls: Sequence[Call]) -> Log | None:
    """None for one that holds more than its calls tell, which the tape must then leave alone."""
    if past.state.spec != AsObserved.name or past.clears or past.owner or not calls:
        return None
    thread = Thread()
    for call in calls:
        thread.add(call)
    log = _log(thread, Sorted([thread], 0, 0, {}), Notes())
    is_whole = log.messages == [data_of(message) for message in past.messages]
    return log if is_whole and not any(message.metadata for message in past.messages) else None


def _log(thread: Thread, found: Sorted, notes: Notes) -> Log:
    transcript = told(thread, "", found.usage, notes)
    return Log(transcript.messages, transcript.times, transcript.calls or [])


def _left_out(found: Sorted) -> Counter[str]:
    threads = found.conversations
    waiting = sum(thread.steps[-1].reply.said is UNKNOWN for thread in threads)
    return Counter(
        {
            _SIDE_CALLS: found.side_calls,
            _REPEATED: sum(thread.repeated for thread in threads),
            _UNANSWERED: sum(thread.unanswered for thread in threads) + waiting,
        }
    )
