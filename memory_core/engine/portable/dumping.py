"""Writes a stored conversation as the plain JSON of the full format."""

from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from memory_core.engine.conversation import Conversation
from memory_core.engine.log.state import State
from memory_core.engine.memory import Memory
from memory_core.engine.portable.layout import KINDS, Added, LoneProfile, PortableHead, PortableLog
from memory_core.engine.portable.profiles import passages_of, unlinked
from memory_core.engine.profiles.sent_lines import places_in
from memory_core.engine.read.snapshot import Snapshot
from memory_core.engine.write.journal import Deleted
from memory_core.json_data import Json
from memory_core.messages import Message
from memory_core.records import Record, StepTaken, Text
from memory_core.spans import to_spans

_TYPES = {kind: name for name, kind in KINDS.items()}


class Dump(NamedTuple):
    past: Snapshot
    log: Json
    sent_profile: bool
    """Whether a step sent a profile, whose lines travel with the conversations that they quote."""


def dump(chat: Conversation) -> Dump | None:
    """Return the conversation's log as plain JSON, or None if it is not stored."""
    while opened := chat.handle.open():
        head, state = opened
        with suppress(Deleted):
            records = chat.handle.journal.records(head)
            sent = places_in(records)
            swaps = {ref: unlinked(text) for ref, text in sent}
            rows = tuple(_rows((*records, *state.unsaved), swaps))
            names = (head.key.id, head.title, head.owner)
            profiles, portable_head = chat.handle.services.profiles, _portable_head(state, swaps)
            passages = passages_of(profiles, head.owner, head.origin) if head.owner else ()
            log = PortableLog(
                *names, head.updated_at, rows, portable_head, passages, head.expires_at
            )
            return Dump(Snapshot(state, records), _plain(log), bool(sent))
    return None


def dump_lone_profiles(memory: Memory, dumped_owners: Container[str | None]) -> Iterator[Json]:
    """Yield the typed lines of each owner who has no conversation to carry them."""
    for owner in sorted(each.owner for each in memory.profiles()):
        if owner in dumped_owners:
            continue
        if passages := passages_of(memory.services.profiles, owner, None):
            yield _plain(LoneProfile(f"Profile of {owner}", owner, passages))


def _rows(records: Sequence[Record], swaps: dict[str, Text]) -> Iterator[Json]:
    """Yield each record as JSON. `swaps` replaces, by ref, each list of a profile's places."""
    waiting = set(swaps.values())
    for record in records:
        kept: Record | Added = record
        if isinstance(record, Message):
            numbers = (record.seq, record.turn, record.step, record.tokens)
            kept = Added(*numbers, record.metadata or None, record.in_place)
        elif isinstance(record, Text) and record.ref in swaps:
            kept = swaps[record.ref]
            if kept not in waiting:  # Such as the linked one that an import added.
                continue
            waiting.remove(swaps[record.ref])
        elif isinstance(record, StepTaken) and swaps:
            attachments = (a._replace(ref=_ref(a.ref, swaps)) for a in record.attachments)
            kept = record._replace(attachments=tuple(attachments))
        yield {"type": _TYPES[type(kept)], **_plain(kept)}


def _ref(ref: str, swaps: dict[str, Text]) -> str:
    return swaps[ref].ref if ref in swaps else ref


def _portable_head(state: State, swaps: dict[str, Text]) -> PortableHead:
    window, summary = state.window, state.summary
    return PortableHead(
        spec=state.spec,
        counter=state.counter,
        users=state.users,
        steps=state.steps,
        tokens=state.tokens,
        window=window.spans,
        first_turn=window.first_turn,
        cleared_at=state.cleared_at,
        pins=state.pins,
        texts=tuple(_ref(ref, swaps) for ref in state.texts),
        tools=state.tools,
        edits=window.edits,
        aside=to_spans(message.seq for message in window.aside),
        notes=dict(window.notes) or None,
        summary=summary.latest.ref,
        summary_at=summary.at,
        summary_notes=summary.notes,
        waiting=summary.waiting,
    )


def _plain(value: Any) -> Any:
    """Turn tuples into JSON. Defaults are left out, so a new field changes no older export."""
    if not isinstance(value, tuple):
        return value
    if not hasattr(value, "_fields"):
        return [_plain(item) for item in value]
    defaults = getattr(value, "_field_defaults", {})
    return {
        name: _plain(item)
        for name, item in zip(value._fields, value, strict=True)
        if name not in defaults or item != defaults[name]
    }
