"""Preview and import transcripts one at a time, so that a file need not fit in memory.

An imported conversation's id is derived from its content, so a second import adds nothing.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from memory_core.engine import (
    Conversation,
    Links,
    Memory,
    create,
    has_expired,
    is_new,
    place_for,
    restore,
    starting_with,
    unpack,
    version_of,
)
from memory_core.errors import InvalidInput, MemoryCoreError, StoreError
from memory_core.messages import EPOCH, counted, excerpt, readable_data
from memory_core.transcripts import Transcript
from memory_core.transcripts.full import is_lone_profile

_MINUTE = 60_000_000


class ImportResult(NamedTuple):
    """The outcome of importing one transcript."""

    id: str
    title: str
    messages: int
    has_steps: bool
    """True if it brought its own steps, so that no policy was applied."""
    is_new: bool
    """False if the store already had it, or if it has expired."""
    has_expired: bool = False
    """True if its time to live ran out after its export, so that it was left out."""
    is_profile: bool = False
    """True for a profile that was exported without a conversation. Its `id` names nothing."""


class Preview(NamedTuple):
    """A description of one transcript of a file, for choosing what to import."""

    number: int
    """Its place in the file, from 1."""
    title: str
    messages: int
    started: datetime | None
    opening: str
    """The start of its first user message."""
    has_steps: bool
    is_profile: bool
    """True for a profile that was exported without a conversation."""
    is_stored: bool


def import_all(
    memory: Memory,
    transcripts: Iterable[Transcript],
    policy: str | None = None,
    tick: Callable[[int], object] = lambda _: None,
    picked: Container[int] | None = None,
) -> list[ImportResult]:
    """Store each transcript as a conversation: all of them, or on any failure none.

    `picked` holds the numbers of those wanted, from 1. After each transcript, wanted or not,
    `tick` is told how many are in the store so far; it may raise, to take the import back.
    """
    done: list[ImportResult] = []
    seen, links = Counter[str](), Links()
    try:
        for number, transcript in enumerate(transcripts, 1):
            # Even if it is not wanted, so that what is picked never changes a duplicate's id.
            id = _id_of(transcript, seen)
            if picked is None or number in picked:
                chat, store, expired = _prepare(memory, transcript, id, policy, links)
                about = chat.id, transcript.title, len(transcript.messages), _has_steps(transcript)
                # Listed first, so that an interruption during the commit takes this one back too.
                is_free = version_of(chat) is None
                done.append(ImportResult(*about, is_free, is_profile=is_lone_profile(transcript)))
                if done[-1].is_new and not store():
                    done[-1] = done[-1]._replace(is_new=False, has_expired=expired)
            tick(len(done))
        links.finish()
    except BaseException as error:
        if left := _roll_back(memory, [x.id for x in done if x.is_new and not x.is_profile]):
            cause = f"{error} " if isinstance(error, MemoryCoreError) else ""
            raise StoreError(
                f"{cause}Up to {counted(left, 'conversation')} could not be taken back, and each "
                "is whole; importing the file again adds only the rest."
            ) from error
        raise
    return done


def preview(transcripts: Iterable[Transcript], memory: Memory | None = None) -> Iterator[Preview]:
    """Describe each transcript, and with `memory`, mark those that it already has."""
    seen = Counter[str]()
    for number, transcript in enumerate(transcripts, 1):
        micros = _first_time(transcript)
        asked = (readable_data(data) for data in transcript.messages if data["role"] == "user")
        yield Preview(
            number,
            transcript.title,
            len(transcript.messages),
            None if micros is None else EPOCH + timedelta(microseconds=micros),
            excerpt(next(asked, ""), 160),
            _has_steps(transcript),
            is_lone_profile(transcript),
            memory is not None and _is_stored(memory, transcript, seen),
        )


def count_in_words(found: Sequence[Preview | ImportResult]) -> str:
    """Count what was found, as in "2 conversations and 1 profile"."""
    profiles = sum(each.is_profile for each in found)
    conversations = counted(len(found) - profiles, "conversation")
    if not profiles:
        return conversations
    alone = counted(profiles, "profile")
    return alone if profiles == len(found) else f"{conversations} and {alone}"


def _is_stored(memory: Memory, transcript: Transcript, seen: Counter[str]) -> bool:
    """Say whether an import would skip it. Go through a file in order, with one `seen`."""
    id = _id_of(transcript, seen)
    if transcript.log is None:
        return version_of(memory.conversation(id)) is not None
    try:
        unpacked = unpack(transcript.messages, transcript.times or (), transcript.log)
    except InvalidInput:
        return False  # The import says what is damaged, and the others can still be picked.
    return not is_new(memory.conversation(place_for(memory, unpacked)), unpacked)


def _roll_back(memory: Memory, ids: list[str]) -> int:
    """Delete these conversations, and return how many could not be deleted.

    Even deleting needs room on a full disk, and Ctrl-C may come again.
    """
    with suppress(MemoryCoreError, KeyboardInterrupt):
        while ids:
            memory.conversation(ids[-1]).delete()
            ids.pop()
    return len(ids)


def _has_steps(transcript: Transcript) -> bool:
    return transcript.log is not None or bool(transcript.calls)


def _prepare(
    memory: Memory, transcript: Transcript, id: str, policy: str | None, links: Links
) -> tuple[Conversation, Callable[[], bool], bool]:
    """Return its conversation, a function that stores it there, and whether it has expired."""
    messages, times = transcript.messages, transcript.times
    if transcript.log is not None:
        unpacked = unpack(messages, times or (), transcript.log)
        chat = memory.conversation(place_for(memory, unpacked))
        return chat, partial(restore, chat, unpacked, links), has_expired(chat, unpacked)
    chat = starting_with(memory, id, policy) if policy else memory.conversation(id)
    title = transcript.title or "Untitled"
    store = partial(create, chat, messages, transcript.tools, title, times, transcript.calls)
    return chat, store, False


def _id_of(transcript: Transcript, seen: Counter[str]) -> str:
    """Derive an id that is the same at every import. Duplicates in a file are numbered.

    Equal words do not make two customers' conversations one, so the file's id for a conversation
    and the minute when it began count as well. A spreadsheet drops the seconds when it saves.
    """

    def numbered(digest: str) -> str:
        seen[digest] += 1
        return digest if seen[digest] == 1 else f"{digest}-{seen[digest]}"

    prompts = [(call.seq, call.sent) for call in transcript.calls or ()]
    content = json.dumps([transcript.messages, transcript.tools, *prompts], sort_keys=True)
    digest = _digest(content)
    by_content = numbered(digest)
    source_id = transcript.title if transcript.source_id is None else transcript.source_id
    minute = None if (micros := _first_time(transcript)) is None else micros // _MINUTE
    if source_id or minute is not None:
        return numbered(_digest(json.dumps([digest, source_id, minute])))
    return by_content


def _first_time(transcript: Transcript) -> int | None:
    return next((each for each in transcript.times or () if each is not None), None)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]
