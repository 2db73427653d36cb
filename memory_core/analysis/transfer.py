"""Moving transcripts into a store, and conversations out of one."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from memory_core.engine.conversation import Conversation, create, snapshot, version_of
from memory_core.engine.memory import Memory, starting_with
from memory_core.errors import InvalidInput, MemoryCoreError, NewerDataError
from memory_core.messages import data_of
from memory_core.transcripts import Transcript, to_line


class Imported(NamedTuple):
    id: str
    transcript: Transcript
    is_new: bool
    """False if an earlier import had stored it."""


def import_all(
    memory: Memory,
    transcripts: Sequence[Transcript],
    policy: str | None = None,
    progress: Callable[[float], object] = lambda _: None,
) -> list[Imported]:
    """Store each transcript as a conversation: all of them, or on any failure none."""
    done: list[Imported] = []
    try:
        for id, transcript in zip(_ids(transcripts), transcripts, strict=True):
            chat = starting_with(memory, id, policy) if policy else memory.conversation(id)
            # Listed first, so that an interruption during the commit takes this one back too.
            done.append(Imported(id, transcript, is_new=version_of(chat) is None))
            if done[-1].is_new and not create(
                chat, transcript.messages, transcript.tools, transcript.title
            ):
                done[-1] = Imported(id, transcript, is_new=False)
            progress(len(done) / len(transcripts))
    except BaseException:
        for imported in done:
            if imported.is_new:
                with suppress(MemoryCoreError):
                    memory.conversation(imported.id).delete()
        raise
    return done


def export(chat: Conversation, warn: Callable[[str], object] = lambda _: None) -> Transcript:
    """The whole history, evicted messages included, with the latest tool definitions."""
    if version_of(chat) is None:
        raise InvalidInput(f"The store has no conversation with the id {chat.id!r}.")
    past = snapshot(chat)
    if damaged := sum(message.damaged for message in past.messages):
        warn(f"In {chat.id!r}, placeholders stand for damaged messages ({damaged:,}).")
    if past.state.tools and past.tools is None:
        warn(f"In {chat.id!r}, the tool definitions are damaged, and are left out.")
    return Transcript(chat.title or chat.id, [data_of(m) for m in past.messages], past.tools)


def export_lines(memory: Memory, warn: Callable[[str], object] = lambda _: None) -> Iterator[str]:
    """A line for each conversation that can be read, the least recently written first."""
    for chat in reversed(memory.conversations()):
        try:
            transcript = export(chat, warn)
        except InvalidInput:
            continue  # Deleted since it was listed.
        except NewerDataError as error:
            warn(str(error))
            continue
        if transcript.messages:
            yield to_line(transcript)


def _ids(transcripts: Sequence[Transcript]) -> Iterator[str]:
    """Made from the content, so that importing twice stores once. Twins in a file both count."""
    seen = Counter[str]()
    for transcript in transcripts:
        content = json.dumps([transcript.messages, transcript.tools], sort_keys=True)
        digest = hashlib.sha256(content.encode()).hexdigest()[:24]
        seen[digest] += 1
        yield digest if seen[digest] == 1 else f"{digest}-{seen[digest]}"
