"""What Compare can run on, and the bounded caches that its runs live in."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

from memory_core.analysis.compare.conversations import (
    PreparedConversation,
    prepare_conversation,
    sample_by_size,
)
from memory_core.analysis.compare.own_facts import OwnFact
from memory_core.analysis.compare.study import Study
from memory_core.analysis.compare.tariffs import CacheRules
from memory_core.engine import Memory, Snapshot, listing, snapshot, version_of
from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.models.embedders import Embedder
from memory_core.transcripts import Transcript
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.links import RECORDING, recording_of
from memory_core.ui.common.uploads import file_of
from memory_core.ui.common.widgets import Progress

KINDS = ("conversation", "stored", RECORDING, "upload", "sample")


class Source(NamedTuple):
    """The conversations that Compare runs on, as the URL names them."""

    kind: str
    """One of `KINDS`, and its parameter in the URL."""
    name: str
    """An id; "all"; a recording; a digest or a sample's name, with ".3" for its third alone."""

    def address_of(self, conversation: PreparedConversation) -> dict[str, str]:
        """Return the URL parameters that open one of its conversations in Inspect."""
        return {
            self.kind if self.kind in ("upload", "sample") else "conversation": conversation.name
        }

    def has(self, id: str) -> bool:
        if self.kind == RECORDING:
            return recording_of(id) == self.name
        return self.kind == "stored" or id == self.name


class LoadedSource(NamedTuple):
    """A sample of a source's conversations, with their tokens counted and their facts found."""

    key: Hashable
    conversations: list[PreparedConversation]
    available: int
    notes: list[str]
    is_public: bool


_MOST_MESSAGES = 50_000
_loaded = TenantCache[LoadedSource](
    "subjects",
    _MOST_MESSAGES,
    lambda each: sum(map(len, each.conversations)) + 2000,
    holds_conversations=True,
)
_studies = TenantCache[Study](
    "studies", _MOST_MESSAGES, lambda study: study.size + 2000, holds_conversations=True
)


def load(
    source: Source,
    most: int,
    tools: tuple[str | None, list[Json] | None],
    memory: Memory,
    counter: str,
    progress: Progress,
) -> LoadedSource:
    """Load a sample of about `most` messages. `tools` is a digest and its definitions."""
    notes: list[str] = []
    stamp, is_public = None, source.kind == "sample" and not tools[1]
    found: list[tuple[str, str, int, Transcript | None]]
    if source.kind not in ("upload", "sample"):
        listed = [each for each in listing(memory) if source.has(each.id)]
        if not listed:
            raise InvalidInput("No such conversation is stored; choose another from the list.")
        if source.kind == "stored" and (newer := sum(each.is_newer for each in listed)):
            notes.append(f"Left out: conversations written by a newer release ({newer:,}).")
            listed = [each for each in listed if not each.is_newer]
        found = [(x.id, x.name, x.messages, None) for x in sorted(listed, key=lambda x: x.id)]
    else:
        key, _, only = source.name.partition(".")
        file = file_of(source.kind, key)
        notes, stamp, numbered = file.notes, file.stamp, enumerate(file.transcripts, 1)
        found = [
            (f"{key}.{number}", each.title, len(each.messages), each)
            for number, each in numbered
            if only in ("", str(number))
        ]
    chosen, available = sample_by_size(found, lambda each: each[2], most)
    versions = tuple(
        (name, transcript is None and version_of(memory.conversation(name)))
        for name, _, _, transcript in chosen
    )

    def make() -> LoadedSource:
        conversations: list[PreparedConversation] = []
        for name, title, _, transcript in chosen:
            progress(
                len(conversations) / len(chosen), "Counting tokens and finding the needed facts"
            )
            held: Transcript | Snapshot = transcript or snapshot(memory.conversation(name))
            conversations.append(prepare_conversation(name, title, held, counter, tools[1]))
        return LoadedSource(key_of_all, conversations, available, notes, is_public)

    key_of_all = (source, stamp, versions, available, tools[0], counter)
    return _loaded.get_or_make(key_of_all, make, is_public=is_public)


def study_of(
    loaded: LoadedSource, rules: Sequence[CacheRules], own: Sequence[OwnFact], embedder: Embedder
) -> Study:
    key = (loaded.key, frozenset(rules), tuple(own), embedder.name)
    make = partial(Study, loaded.conversations, rules, own, embedder)
    return _studies.get_or_make(key, make, is_public=loaded.is_public and not own)
