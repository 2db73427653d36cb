"""What a file holds, in a line a conversation, to pick from."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from memory_core.analysis.transfer.importing import Imported, has_steps, is_stored
from memory_core.engine.memory import Memory
from memory_core.messages import EPOCH, counted, excerpt, readable_data
from memory_core.transcripts import Transcript
from memory_core.transcripts.full import is_lone_profile


class Previewed(NamedTuple):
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


def preview(transcripts: Iterable[Transcript], memory: Memory | None = None) -> Iterator[Previewed]:
    """Describe each transcript, and with `memory`, mark those that it already has."""
    twins = Counter[str]()
    for number, transcript in enumerate(transcripts, 1):
        micros = next((each for each in transcript.times or () if each is not None), None)
        asked = (readable_data(data) for data in transcript.messages if data["role"] == "user")
        yield Previewed(
            number,
            transcript.title,
            len(transcript.messages),
            None if micros is None else EPOCH + timedelta(microseconds=micros),
            excerpt(next(asked, ""), 160),
            has_steps(transcript),
            is_lone_profile(transcript),
            memory is not None and is_stored(memory, transcript, twins),
        )


def count_in_words(found: Sequence[Previewed | Imported]) -> str:
    """Count them, as in "2 conversations and 1 profile"."""
    profiles = sum(each.is_profile for each in found)
    conversations = counted(len(found) - profiles, "conversation")
    if not profiles:
        return conversations
    alone = counted(profiles, "profile")
    return alone if profiles == len(found) else f"{conversations} and {alone}"
