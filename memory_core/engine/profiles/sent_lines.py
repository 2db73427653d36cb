"""Erases the earlier wordings of a profile's lines, except those that a stored step has sent."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress

from memory_core.engine.log.validation import INVALID
from memory_core.engine.profiles.records import Item
from memory_core.engine.write.journal import Deleted, Journal
from memory_core.records import Record, StepTaken, Text
from memory_core.stores import Key

Wording = tuple[str, int]
"""A line's id, and which of its typed wordings, from 1. The quoted passage itself is 0."""


def places_in(records: Sequence[Record]) -> list[Text]:
    """Find the texts in which a conversation's steps list the profile lines that they sent."""
    steps = (record for record in records if isinstance(record, StepTaken))
    refs = {a.ref for step in steps for a in step.attachments if a.kind == "profile"}
    return [record for record in records if isinstance(record, Text) and record.ref in refs]


def wordings_in(places: str) -> list[Wording]:
    return [(str(id), int(edition)) for id, edition, _ in json.loads(places)[1]]


def without_unsent_wordings(
    items: Sequence[Item], journal: Journal, conversations: Key, owner: str
) -> tuple[Item, ...]:
    """Blank each earlier wording that no step needs. The others keep their numbers.

    It reads the owner's conversations, but only if some line has an earlier wording.
    """
    unsent = {(item.id, n) for item in items for n, text in enumerate(item.typed[:-1], 1) if text}
    sent = _sent_wordings(journal, conversations, owner)
    while unsent and (wording := next(sent, None)):
        unsent.discard(wording)

    def blanked(item: Item) -> Item:
        typed = ("" if (item.id, n) in unsent else text for n, text in enumerate(item.typed, 1))
        return item._replace(typed=tuple(typed))

    return tuple(map(blanked, items))


def _sent_wordings(journal: Journal, conversations: Key, owner: str) -> Iterator[Wording]:
    for head in journal.store.heads(conversations.tenant, conversations.kind):
        if head.owner == owner and not journal.is_expired(head):
            with suppress(Deleted):
                for places in places_in(journal.records(head)):
                    with suppress(*INVALID):  # A damaged step shows no profile.
                        yield from wordings_in(places.text)
