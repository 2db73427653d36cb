"""From plain JSON to a stored conversation."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from memory_core.engine.arguments import MAX_NAME, checked_name
from memory_core.engine.codec import Records
from memory_core.engine.conversation import Conversation, version_of
from memory_core.engine.journal import new_version
from memory_core.engine.memory import Memory
from memory_core.engine.portable.checks import check
from memory_core.engine.portable.dumping import dump
from memory_core.engine.portable.layout import KINDS, Added, Log, Standing
from memory_core.engine.portable.profiles import Links
from memory_core.engine.repair import messages_in
from memory_core.engine.rolling import NO_SUMMARY, Rolling
from memory_core.engine.shapes import Misfit, reader
from memory_core.engine.state import State
from memory_core.errors import InvalidInput, NewerDataError
from memory_core.json_data import Json
from memory_core.messages import Message, data_of, excerpt
from memory_core.policies.held import Window
from memory_core.records import Record
from memory_core.spans import each_seq
from memory_core.stores import Entry, Head

# As for any large commit, so that opening reads little.
_ENTRY_MESSAGES = 32
_ENTRY_TOKENS = 8000
# The last day of the year 9999, beyond which a time cannot be shown.
_LATEST_MICROS = 253_402_214_400 * 10**6


class Unpacked(NamedTuple):
    log: Log
    records: list[Record]
    history: list[Message]


def unpack(messages: Sequence[Json], times: Sequence[int | None], plain: Json) -> Unpacked:
    """The log of these checked messages. Raises `InvalidInput` unless it holds together."""
    try:
        log: Log = reader(Log, by_name=True)(plain)
        records = [_record(row, messages, times) for row in log.records]
        if not 0 <= log.updated_at <= _LATEST_MICROS:
            raise Misfit("the time of its last write is out of range")
        check(log, records, _state(log.head, len(messages), len(list(_entries(records)))))
    except Misfit as misfit:
        name = excerpt(str(plain.get("id")), 60)
        raise InvalidInput(f"The conversation {name!r} is damaged: {misfit}.") from None
    for text, what in (
        (log.id, "A conversation's id"),
        (log.title, "A title"),
        (log.owner, "An owner"),
    ):
        if text is not None:
            checked_name(text, what)
    return Unpacked(log, records, messages_in(records, 0, len(messages)))


def place_for(memory: Memory, unpacked: Unpacked) -> str:
    """The id under which the store already has this conversation, or else a free one for it.

    That is its own, unless another conversation has taken it.
    """
    own, digest = unpacked.log.id, _digest(unpacked.log.records, unpacked.history)
    spares = (f"{own[: MAX_NAME - 24]}~{digest[:12]}{f'-{n}' * (n > 1)}" for n in count(1))
    free = None
    for id in (own, next(spares)):
        chat = memory.conversation(id)
        if version_of(chat) is None:
            free = free or id
        elif _starts_as(chat, unpacked, digest):
            return id
    while free is None:
        chat = memory.conversation(next(spares))
        if version_of(chat) is None or _starts_as(chat, unpacked, digest):
            free = chat.id
    return free


def restore(chat: Conversation, unpacked: Unpacked, links: Links) -> bool:
    """Store it as this new conversation, in one commit. False if the id is taken."""
    log, entries, version = unpacked.log, list(_entries(unpacked.records)), new_version()
    state = _state(log.head, len(unpacked.history), len(entries))
    state.window.aside = tuple(unpacked.history[seq] for seq in each_seq(state.aside))
    # From bytes, the journal loads the window and the summary as it does for any stored head.
    body = bytes(state)
    head = Head(
        chat._key, version, version, len(entries), log.updated_at, body, log.title, log.owner
    )
    if ttl := chat._journal.ttl:
        head = head._replace(updated_at=(now := chat._journal.now()), expires_at=now + ttl)
    if not chat._journal.store.commit(head, entries, None):
        return False
    links.add(chat, head, log, unpacked.records)
    return True


def _record(row: Any, messages: Sequence[Json], times: Sequence[int | None]) -> Record:
    if not isinstance(row, dict) or str(row.get("type")) not in KINDS:
        raise Misfit("a record is of no known type")
    fields = dict(row)
    found = reader(KINDS[fields.pop("type")], by_name=True)(fields)
    if not isinstance(found, Added):
        record: Record = found
        return record
    if not 0 <= found.seq < len(messages) or (micros := times[found.seq]) is None:
        raise Misfit(f"it lacks message {found.seq}")
    seq, turn, step, tokens, metadata = found
    return Message(seq, turn, step, micros, tokens, messages[seq], metadata)


def _starts_as(chat: Conversation, unpacked: Unpacked, digest: str) -> bool:
    """A log only grows, so one that has gone on since the export is still the same."""
    try:
        stored = dump(chat)
    except NewerDataError:
        return False
    rows, size = len(unpacked.records), len(unpacked.history)
    return stored is not None and digest == _digest(
        stored.log["records"][:rows], stored.past.messages[:size]
    )


def _digest(rows: Sequence[Json], history: Sequence[Message]) -> str:
    content = [rows, [(message.micros, data_of(message)) for message in history]]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _entries(records: Sequence[Record]) -> Iterator[Entry]:
    """Each ends on a message, so that a reply is never parted from its step."""
    position = start = seq = tokens = 0
    for stop, record in enumerate(records[:-1], 1):
        if isinstance(record, Message):
            tokens += record.tokens
            if record.seq + 1 - seq >= _ENTRY_MESSAGES or tokens >= _ENTRY_TOKENS:
                yield Entry(position, seq, Records(records[start:stop]))
                position, start, seq, tokens = position + 1, stop, record.seq + 1, 0
    yield Entry(position, seq, Records(records[start:]))


def _state(head: Standing, size: int, entries: int) -> State:
    totals = (size, head.users, head.steps, head.tokens, head.cleared_at, entries)
    state = State(head.spec, head.counter, *totals)
    state.pins, state.texts, state.tools = head.pins, head.texts, head.tools
    state.window = window = Window(head.first_turn)
    window.spans, window.edits, window.notes = head.window, head.edits, head.notes or {}
    state.aside = head.aside
    latest = NO_SUMMARY._replace(ref=head.summary)
    state.summary = Rolling(latest, head.summary_at, head.summary_notes, head.waiting)
    return state
