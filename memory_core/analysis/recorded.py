"""The past that a transcript brings with it."""

from memory_core.engine.conversation import create, snapshot
from memory_core.engine.memory import Memory
from memory_core.engine.portable import Links, restore, unpack
from memory_core.engine.snapshot import Snapshot
from memory_core.transcripts import Transcript


def recorded(transcript: Transcript, counter: str) -> Snapshot | None:
    """The steps of a call log or of our own full format. None if it has only messages."""
    if transcript.log is None and not transcript.calls:
        return None
    chat = Memory(counter=counter, ttl="never").conversation("recorded")
    if transcript.log is None:
        create(chat, transcript.messages, None, "recorded", transcript.times, transcript.calls)
    else:
        links = Links()
        restore(chat, unpack(transcript.messages, transcript.times or (), transcript.log), links)
        links.finish()
    return snapshot(chat)
