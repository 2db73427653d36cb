"""Storing transcripts one at a time, so that a file need not fit in memory."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from memory_core.engine.conversation import Conversation, create, version_of
from memory_core.engine.memory import Memory, starting_with
from memory_core.engine.portable import Links, place_for, restore, unpack
from memory_core.errors import MemoryCoreError, StoreError
from memory_core.messages import counted
from memory_core.transcripts import Transcript


class Imported(NamedTuple):
    id: str
    title: str
    messages: int
    has_steps: bool
    """True if it brought its own steps, so that no policy was applied."""
    is_new: bool
    """False if the store already had it."""


def import_all(
    memory: Memory,
    transcripts: Iterable[Transcript],
    policy: str | None = None,
    tick: Callable[[int], object] = lambda _: None,
    picked: Container[int] | None = None,
) -> list[Imported]:
    """Store each transcript as a conversation: all of them, or on any failure none.

    `picked` holds the numbers of those wanted, from 1. After each transcript, wanted or not,
    `tick` is told how many are in the store so far; it may raise, to take the import back.
    """
    done: list[Imported] = []
    twins, links = Counter[str](), Links()
    try:
        for number, transcript in enumerate(transcripts, 1):
            # Even for one that is not wanted, so that what is picked never changes a twin's id.
            id = _content_id(transcript, twins)
            if picked is None or number in picked:
                chat, store = _prepared(memory, transcript, id, policy, links)
                about = (chat.id, transcript.title, len(transcript.messages), has_steps(transcript))
                # Listed first, so that an interruption during the commit takes this one back too.
                done.append(Imported(*about, is_new=version_of(chat) is None))
                if done[-1].is_new and not store():
                    done[-1] = Imported(*about, is_new=False)
            tick(len(done))
        links.finish()
    except BaseException as error:
        if left := _take_back(memory, [each.id for each in done if each.is_new]):
            cause = f"{error} " * isinstance(error, MemoryCoreError)
            raise StoreError(
                f"{cause}Up to {counted(left, 'conversation')} could not be taken back, and each "
                "is whole; importing the file again adds only the rest."
            ) from error
        raise
    return done


def _take_back(memory: Memory, ids: list[str]) -> int:
    """How many are left. Even deleting needs room on a full disk, and Ctrl-C may come again."""
    with suppress(MemoryCoreError, KeyboardInterrupt):
        while ids:
            memory.conversation(ids[-1]).delete()
            ids.pop()
    return len(ids)


def has_steps(transcript: Transcript) -> bool:
    return transcript.log is not None or bool(transcript.calls)


def _prepared(
    memory: Memory, transcript: Transcript, id: str, policy: str | None, links: Links
) -> tuple[Conversation, Callable[[], bool]]:
    """Where it belongs, and what stores it there unless a rival has been first."""
    messages, times = transcript.messages, transcript.times
    if transcript.log is not None:
        unpacked = unpack(messages, times or (), transcript.log)
        chat = memory.conversation(place_for(memory, unpacked))
        return chat, partial(restore, chat, unpacked, links)
    chat = starting_with(memory, id, policy) if policy else memory.conversation(id)
    title = transcript.title or "Untitled"
    return chat, partial(create, chat, messages, transcript.tools, title, times, transcript.calls)


def _content_id(transcript: Transcript, twins: Counter[str]) -> str:
    """The same at every import. Twins in a file both count.

    Titles and times stay out of it: a title may be the file's name, and saving a table again can
    round its times.
    """
    prompts = [(call.seq, call.sent) for call in transcript.calls or ()]
    content = json.dumps([transcript.messages, transcript.tools, *prompts], sort_keys=True)
    digest = hashlib.sha256(content.encode()).hexdigest()[:24]
    twins[digest] += 1
    return digest if twins[digest] == 1 else f"{digest}-{twins[digest]}"
