"""Checks a conversation in the full format, and stores it as it was."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from memory_core.counting import FUNCTION, make_counter
from memory_core.engine.arguments import MAX_NAME, checked_name
from memory_core.engine.conversation import Conversation, version_of
from memory_core.engine.log.codec import Records
from memory_core.engine.log.shared_rows import Sharing
from memory_core.engine.log.state import NO_SUMMARY, State, SummaryState, check_state
from memory_core.engine.log.typed_json import Malformed, typed_reader
from memory_core.engine.log.validation import INVALID, RecordValidator, require
from memory_core.engine.memory import Memory
from memory_core.engine.portable.dumping import dump
from memory_core.engine.portable.layout import KINDS, Added, LoneProfile, PortableHead, PortableLog
from memory_core.engine.portable.profiles import Links, unlinked
from memory_core.engine.profiles.sent_lines import places_in
from memory_core.engine.write.change import ENTRY_MESSAGES, ENTRY_TOKENS
from memory_core.engine.write.expiry import LONGEST_SECONDS
from memory_core.engine.write.journal import new_version
from memory_core.engine.write.repair import messages_in
from memory_core.errors import InvalidInput, NewerDataError
from memory_core.json_data import Json
from memory_core.messages import Message, data_of, excerpt
from memory_core.policies.window import Window
from memory_core.records import Record, Started, StepTaken
from memory_core.spans import each_seq
from memory_core.stores import Entry, Head

# The last day of the year 9999, beyond which a time cannot be shown.
_LATEST_MICROS = 253_402_214_400 * 10**6


class Unpacked(NamedTuple):
    log: PortableLog
    records: list[Record]
    history: list[Message]


def unpack(
    messages: Sequence[Json], times: Sequence[int | None], plain: Json
) -> Unpacked | LoneProfile:
    """Read the log of these checked messages. Raise `InvalidInput` unless it holds together."""
    if "profile" in plain and not messages:
        return _lone_profile(plain)
    try:
        log: PortableLog = typed_reader(PortableLog, by_name=True)(plain)
        records = [_record(row, messages, times) for row in log.records]
        if not 0 <= log.updated_at <= _LATEST_MICROS:
            raise Malformed("the time of its last write is out of range")
        ttl = None if log.expires_at is None else log.expires_at - log.updated_at
        if ttl is not None and not 0 < ttl <= LONGEST_SECONDS * 10**6:
            raise Malformed("its time to live is out of range")
        _check_log(log, records, _state(log.head, len(messages), len(list(_entries(records)))))
    except Malformed as misfit:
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
    """Return the id under which the store already has this conversation, or else a free one for it.

    That is its own, unless another conversation has taken it. A profile takes no id, so it gets one
    that is free, to be listed under.
    """
    if isinstance(unpacked, LoneProfile):
        ids = (f"profile-{number}" for number in count(1))
        return next(id for id in ids if version_of(memory.conversation(id)) is None)
    own, digest = unpacked.log.id, _digest(unpacked.log.records, unpacked.history)
    spares = (f"{own[: MAX_NAME - 24]}~{digest[:12]}{f'-{n}' if n > 1 else ''}" for n in count(1))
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
    profiles = chat.handle.services.profiles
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
        chat.handle.key, version, version, len(entries), log.updated_at, body, log.title, log.owner
    )
    if ttl := chat.handle.journal.ttl:
        head = head._replace(updated_at=(now := chat.handle.journal.now()), expires_at=now + ttl)
    elif ttl is None:
        head = head._replace(expires_at=log.expires_at)
    if not chat.handle.journal.store.commit(head, entries, None):
        return False
    links.add(chat, head, log, unpacked.records)
    return True


def is_new(chat: Conversation, unpacked: Unpacked | LoneProfile) -> bool:
    """Say whether the store lacks it. `chat` is the place that `place_for` chose."""
    if not isinstance(unpacked, LoneProfile):
        return version_of(chat) is None
    stored = chat.handle.services.profiles.view(unpacked.profile).stored
    known = {*stored.removed, *(item.id for item in stored.items)}
    return any(passage.id not in known for passage in unpacked.passages)


def has_expired(chat: Conversation, unpacked: Unpacked | LoneProfile) -> bool:
    """Say whether its time ran out after its export. A `Memory` with a `ttl` gives it a new one."""
    if isinstance(unpacked, LoneProfile) or unpacked.log.expires_at is None:
        return False
    return chat.handle.journal.ttl is None and unpacked.log.expires_at <= chat.handle.journal.now()


def _lone_profile(plain: Json) -> LoneProfile:
    try:
        profile: LoneProfile = typed_reader(LoneProfile, by_name=True)(plain)
        if any(each.place or not each.typed for each in profile.passages):
            raise Malformed("a line has no words of its own")
    except Malformed as misfit:
        name = excerpt(str(plain["profile"]), 60)
        raise InvalidInput(f"The profile of {name!r} is damaged: {misfit}.") from None
    checked_name(profile.profile, "An owner")
    return profile


def _record(row: Any, messages: Sequence[Json], times: Sequence[int | None]) -> Record:
    if not isinstance(row, dict) or str(row.get("type")) not in KINDS:
        raise Malformed("a record is of no known type")
    fields = dict(row)
    found = typed_reader(KINDS[fields.pop("type")], by_name=True)(fields)
    if not isinstance(found, Added):
        record: Record = found
        return record
    if not 0 <= found.seq < len(messages) or (micros := times[found.seq]) is None:
        raise Malformed(f"it lacks message {found.seq}")
    seq, turn, step, tokens, metadata, in_place = found
    return Message(seq, turn, step, micros, tokens, messages[seq], metadata, in_place=in_place)


def _starts_as(chat: Conversation, unpacked: Unpacked, digest: str) -> bool:
    """Say whether the stored log begins as this one. It may have gone on since the export."""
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
    """Cut the records into entries that end on a message, so that a reply stays with its step."""
    position = start = seq = tokens = 0
    for stop, record in enumerate(records[:-1], 1):
        if isinstance(record, Message):
            tokens += record.tokens
            if record.seq + 1 - seq >= ENTRY_MESSAGES or tokens >= ENTRY_TOKENS:
                yield Entry(position, seq, Records(records[start:stop]))
                position, start, seq, tokens = position + 1, stop, record.seq + 1, 0
    yield Entry(position, seq, Records(records[start:]))


def _state(head: PortableHead, size: int, entries: int) -> State:
    totals = (size, head.users, head.steps, head.tokens, head.cleared_at, entries)
    state = State(head.spec, head.counter, *totals)
    state.pins, state.texts, state.tools = head.pins, head.texts, head.tools
    state.window = window = Window(head.first_turn)
    window.spans, window.edits, window.notes = head.window, head.edits, head.notes or {}
    state.aside = head.aside
    latest = NO_SUMMARY._replace(ref=head.summary)
    state.summary = SummaryState(latest, head.summary_at, head.summary_notes, head.waiting)
    return state


def _check_log(log: PortableLog, records: Sequence[Record], state: State) -> None:
    """Raise `Malformed` unless the log is whole and in order, and its head fits it."""
    checks, part = RecordValidator(records, state.size), ""
    newest, newest_step, turn = -1, -1, 1
    try:
        for number, record in enumerate(records, 1):
            part = f"record {number} of its log"
            checks.record(record)
            if isinstance(record, Message):
                require(record.seq > newest and record.turn >= turn)
                newest, turn = record.seq, record.turn
            elif isinstance(record, StepTaken):
                require(record.seq > max(newest, newest_step))
                newest_step = record.seq
            elif isinstance(record, Started):
                _check_counter(record.counter)
        part = "a profile in its log"
        for places in places_in(records):
            # Any real place could lead to another conversation's text.
            require(places.text == unlinked(places.text).text)
        part = "its head"
        require(turn <= max(log.head.users, 1))
        check_state(state)
        _check_head(log, checks, state.size)
    except INVALID:
        raise Malformed(f"{part} does not fit the rest") from None


def _check_head(log: PortableLog, checks: RecordValidator, size: int) -> None:
    head = log.head
    _check_counter(head.counter)
    checks.edits(head.edits, head.window)
    for each in log.passages:
        require(min(each.place) >= 0 and each.place[0] < size if each.place else bool(each.typed))
    if head.tools is not None:
        checks.text("tools", head.tools)


def _check_counter(name: str) -> None:
    if name != FUNCTION:
        make_counter(name)
