"""Keeping a stored call log in step with one that is still being rebuilt.

A later call usually adds to the history. Sometimes it corrects it, and then the log is replaced.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from memory_core.calls import Altered, LoggedCall
from memory_core.engine.arguments import all_times
from memory_core.engine.change import Change
from memory_core.engine.conversation import Conversation
from memory_core.engine.journal import Journal, Opened, new_version
from memory_core.engine.logged import add_logged
from memory_core.engine.memory import Memory
from memory_core.json_data import Json
from memory_core.messages import Message
from memory_core.policies.as_observed import AsObserved
from memory_core.spans import covers, to_spans
from memory_core.stores import Head, Store

# No store can swap one log for another at once, so the new one first lands under this kind.
_SPARE = "spare"


class CallLog(NamedTuple):
    messages: Sequence[Json]
    times: Sequence[int | None]
    calls: Sequence[LoggedCall]

    def goes_on_from(self, old: "CallLog") -> bool:
        size, steps = len(old.messages), len(old.calls)
        is_prefix = self.messages[:size] == old.messages and self.calls[:steps] == old.calls
        return is_prefix and all(call.seq >= size for call in self.calls[steps:])

    def since(self, seq: int) -> "CallLog":
        """Return the part from that message on. An unknown time is that of the message before."""
        known = (self.times[at] for at in range(seq, -1, -1) if self.times[at] is not None)
        times = [next(known, None), *self.times[seq + 1 :]]
        first = bisect_left(self.calls, seq, key=lambda call: call.seq)
        return CallLog(self.messages[seq:], times, self.calls[first:])


def extend_call_log(
    chat: Conversation, version: int | None, log: CallLog, title: str
) -> int | None:
    """Store the part of `log` that is missing. The new version; None if it was not at `version`."""
    journal = chat._journal

    def build(change: Change, opened: Opened | None) -> bool:
        if (opened.head.version if opened else None) != version:
            return False
        new = log.since(change.state.size)
        _add(change, new, _returning(journal, opened, new.calls) if opened else [])
        if opened is None:
            change.rename(title)
        return True

    written = journal.write(chat._key, AsObserved.name, build)
    return written.head.version if written else None


def replace_call_log(chat: Conversation, version: int, log: CallLog, title: str) -> int | None:
    """Like `extend_call_log`, for a log that differs from the stored one."""
    journal, spare = chat._journal, chat._key._replace(kind=_SPARE)

    def build(change: Change, _: Opened | None) -> bool:
        _add(change, log, [])
        change.rename(title)
        return True

    journal.delete(spare)
    written = journal.write(spare, AsObserved.name, build)
    assert written is not None
    entries, head = journal.store.read(written.head), _as_conversation(written.head)
    journal.store.delete(chat._key, version)
    landed = journal.store.commit(head, entries, None)
    journal.delete(spare)
    return head.version if landed else None


def store_of(memory: Memory) -> Store:
    return memory._journal.store


def recover_call_log(store: Store) -> None:
    """Finish each `replace_call_log` that was cut short, so that it loses nothing."""
    for head in store.heads("", _SPARE):
        if entries := store.read(head):
            store.commit(_as_conversation(head), entries, None)
        store.delete(head.key, head.version)


def _as_conversation(spare: Head) -> Head:
    """No two commits may share an id."""
    id = new_version()
    return spare._replace(key=spare.key._replace(kind="conversation"), origin=id, version=id)


def _returning(journal: Journal, opened: Opened, calls: Sequence[LoggedCall]) -> list[Message]:
    """Read the stored messages that the calls send, beyond those in the window."""
    head, state = opened
    sent = {x.seq if isinstance(x, Altered) else x for call in calls for x in call.sent}
    stored = (seq for seq in sent if seq is not None and seq < state.size)
    spans = to_spans(sorted(seq for seq in stored if not covers(state.window.spans, seq)))
    return [message for start, stop in spans for message in journal.messages(head, start, stop)]


def _add(change: Change, log: CallLog, earlier: Sequence[Message]) -> None:
    counted = [(data, change.counter.message(data)) for data in log.messages]
    add_logged(change, counted, all_times(log.times, change.now), log.calls, earlier)
