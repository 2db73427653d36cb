"""From plain JSON to a stored conversation."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from memory_core.engine.arguments import MAX_NAME, checked_name
from memory_core.engine.codec import Records
from memory_core.engine.conversation import Conversation, version_of
from memory_core.engine.expiry import LONGEST_SECONDS
from memory_core.engine.journal import new_version
from memory_core.engine.memory import Memory
from memory_core.engine.portable.checks import check
from memory_core.engine.portable.dumping import dump
from memory_core.engine.portable.layout import KINDS, Added, Log, LoneProfile, Standing
from memory_core.engine.portable.profiles import Links
from memory_core.engine.repair import messages_in
from memory_core.engine.rolling import NO_SUMMARY, Rolling
from memory_core.engine.shapes import Misfit, reader
from memory_core.engine.shared_rows import Sharing
from memory_core.engine.state import State
from memory_core.errors import InvalidInput, NewerDataError
from memory_core.json_data import Json
from memory_core.messages import Message, data_of, excerpt
from memory_core.policies.window import Window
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


def unpack(
    messages: Sequence[Json], times: Sequence[int | None], plain: Json
) -> Unpacked | LoneProfile:
    """The log of these checked messages. Raises `InvalidInput` unless it holds together."""
    if "profile" in plain and not messages:
        return _lone_profile(plain)
    try:
        log: Log = reader(Log, by_name=True)(plain)
        records = [_record(row, messages, times) for row in log.records]
        if not 0 <= log.updated_at <= _LATEST_MICROS:
            raise Misfit("the time of its last write is out of range")
        ttl = None if log.expires_at is None else log.expires_at - log.updated_at
        if ttl is not None and not 0 < ttl <= LONGEST_SECONDS * 10**6:
            raise Misfit("its time to live is out of range")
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


def place_for(memory: Memory, unpacked: Unpacked | LoneProfile) -> str:
    """The id under which the store already has this conversation, or else a free one for it.

    That is its own, unless another conversation has taken it. A profile takes no id, so it gets one
    that is free, to be listed under.
    """
    if isinstance(unpacked, LoneProfile):
        ids = (f"profile-{number}" for number in count(1))
        return next(id for id in ids if version_of(memory.conversation(id)) is None)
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


def restore(chat: Conversation, unpacked: Unpacked | LoneProfile, links: Links) -> bool:
    """Store it as this new conversation, in one commit.

    Return False if there is nothing to store: the id is taken, the conversation has expired, or
    the profile already has its lines.
    """
    profiles = chat._core.profiles
    if isinstance(unpacked, LoneProfile):
        links.add_by_hand(profiles, unpacked.profile, unpacked.passages)
        return is_new(chat, unpacked)
    if has_expired(chat, unpacked):
        if unpacked.log.owner is not None:  # What was typed outlives the conversation.
            links.add_by_hand(profiles, unpacked.log.owner, unpacked.log.passages)
        return False
    log, entries, version = unpacked.log, list(_entries(unpacked.records)), new_version()
    state = _state(log.head, len(unpacked.history), len(entries))
    state.sharing = Sharing.after(unpacked.records)
    state.window.aside = tuple(unpacked.history[seq] for seq in each_seq(state.aside))
    # From bytes, the journal loads the window and the summary as it does for any stored head.
    body = bytes(state)
    head = Head(
        chat._key, version, version, len(entries), log.updated_at, body, log.title, log.owner
    )
    if ttl := chat._journal.ttl:
        head = head._replace(updated_at=(now := chat._journal.now()), expires_at=now + ttl)
    elif ttl is None:
        head = head._replace(expires_at=log.expires_at)
    if not chat._journal.store.commit(head, entries, None):
        return False
    links.add(chat, head, log, unpacked.records)
    return True


def is_new(chat: Conversation, unpacked: Unpacked | LoneProfile) -> bool:
    """Say whether the store lacks it. `chat` is the place that `place_for` chose."""
    if not isinstance(unpacked, LoneProfile):
        return version_of(chat) is None
    stored = chat._core.profiles.view(unpacked.profile).stored
    known = {*stored.removed, *(item.id for item in stored.items)}
    return any(passage.id not in known for passage in unpacked.passages)


def has_expired(chat: Conversation, unpacked: Unpacked | LoneProfile) -> bool:
    """Say whether its time ran out after its export. A `Memory` with a `ttl` gives it a new one."""
    if isinstance(unpacked, LoneProfile) or unpacked.log.expires_at is None:
        return False
    return chat._journal.ttl is None and unpacked.log.expires_at <= chat._journal.now()


def _lone_profile(plain: Json) -> LoneProfile:
    try:
        profile: LoneProfile = reader(LoneProfile, by_name=True)(plain)
        if any(each.place or not each.typed for each in profile.passages):
            raise Misfit("a line has no words of its own")
    except Misfit as misfit:
        name = excerpt(str(plain["profile"]), 60)
        raise InvalidInput(f"The profile of {name!r} is damaged: {misfit}.") from None
    checked_name(profile.profile, "An owner")
    return profile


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
    seq, turn, step, tokens, metadata, in_place = found
    return Message(seq, turn, step, micros, tokens, messages[seq], metadata, in_place=in_place)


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
