"""What Compare can run on, and the bounded caches that its runs live in."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

from memory_core.analysis.compare.conversations import (
    PreparedConversation,
    prepare_conversation,
    sample_by_size,
)
from memory_core.analysis.compare.own_facts import OwnFact, applies_in
from memory_core.analysis.compare.study import Study
from memory_core.analysis.compare.tariffs import CacheRules
from memory_core.engine import Memory, Snapshot, listing, snapshot, version_of
from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import counted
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


class _Entry(NamedTuple):
    """One conversation of a source, before it is prepared."""

    name: str
    title: str
    size: int
    transcript: Transcript | None
    """None if it is stored."""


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


_sayers = TenantCache[str]("sayers", 1000, holds_conversations=True)


def load(
    source: Source,
    most: int,
    own: Sequence[OwnFact],
    tools: tuple[str | None, list[Json] | None],
    memory: Memory,
    counter: str,
    progress: Progress,
) -> LoadedSource:
    """Load a sample of about `most` messages. `tools` is a digest and its definitions.

    For each fact in `own` that the sample does not say, a conversation that does is added.
    """
    is_public = source.kind == "sample" and not tools[1]
    found, notes, stamp = _list(source, memory)
    chosen, available = sample_by_size(found, lambda each: each.size, most)
    sampled = {each.name for each in chosen}
    if own and len(chosen) < available:
        sample_first = sorted(found, key=lambda each: each.name not in sampled)
        added = {_first_to_say(fact, sample_first, stamp, memory) for fact in own} - {"", *sampled}
        chosen = [each for each in found if each.name in sampled or each.name in added]
        if added:
            notes = [
                *notes,
                f"Added to the sample for your facts: {counted(len(added), 'conversation')}.",
            ]
            is_public = False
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

    key_of_all = (source, stamp, versions, len(sampled), available, tools[0], counter)
    return _loaded.get_or_make(key_of_all, make, is_public=is_public)


def is_said(source: Source, memory: Memory, fact: OwnFact) -> bool:
    """Tell whether any conversation of a source says a fact, and then has its step."""
    found, _, stamp = _list(source, memory)
    return bool(_first_to_say(fact, found, stamp, memory))


def study_of(
    loaded: LoadedSource, rules: CacheRules, own: Sequence[OwnFact], embedder: Embedder
) -> Study:
    key = (loaded.key, rules, tuple(own), embedder.name)
    make = partial(Study, loaded.conversations, rules, own, embedder)
    return _studies.get_or_make(key, make, is_public=loaded.is_public and not own)


def _list(source: Source, memory: Memory) -> tuple[list[_Entry], list[str], object]:
    """Return a source's conversations, the notes on reading them, and a file's version."""
    if source.kind in ("upload", "sample"):
        key, _, only = source.name.partition(".")
        file = file_of(source.kind, key)
        found = [
            _Entry(f"{key}.{number}", each.title, len(each.messages), each)
            for number, each in enumerate(file.transcripts, 1)
            if only in ("", str(number))
        ]
        return found, file.notes, file.stamp
    listed, notes = [each for each in listing(memory) if source.has(each.id)], []
    if not listed:
        raise InvalidInput("No such conversation is stored; choose another from the list.")
    if source.kind == "stored" and (newer := sum(each.is_newer for each in listed)):
        notes.append(f"Left out: conversations written by a newer release ({newer:,}).")
        listed = [each for each in listed if not each.is_newer]
    found = [_Entry(x.id, x.name, x.messages, None) for x in sorted(listed, key=lambda x: x.id)]
    return found, notes, None


def _first_to_say(fact: OwnFact, entries: Sequence[_Entry], stamp: object, memory: Memory) -> str:
    """Return the name of the first conversation in which a fact applies, or ""."""

    def messages(entry: _Entry) -> list[Json]:
        if entry.transcript:
            return entry.transcript.messages
        history = snapshot(memory.conversation(entry.name)).messages
        return [message.to_openai() for message in history if not message.damaged]

    def find() -> str:
        return next((each.name for each in entries if applies_in(fact, messages(each))), "")

    contents = hash(tuple((each.name, each.size) for each in entries))
    return _sayers.get_or_make((fact, stamp, contents), find)
