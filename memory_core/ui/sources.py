"""The conversations that Inspect and Explore can show: how a URL names, and a page reads, each."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import streamlit as st

from memory_core.analysis.replay import (
    ReplayScript,
    load_recorded,
    script_of_past,
    script_of_transcript,
    with_tools,
)
from memory_core.engine import (
    Listed,
    Memory,
    Snapshot,
    listing,
    profile_version,
    snapshot,
    version_of,
)
from memory_core.errors import InvalidInput
from memory_core.messages import counted
from memory_core.policies.spec import in_words
from memory_core.scenarios.examples import examples, play_example
from memory_core.scenarios.playing import PlayOptions
from memory_core.scenarios.transcripts import TITLES
from memory_core.transcripts import Transcript
from memory_core.ui.checks.results import RunLink
from memory_core.ui.common.escaping import by_label, printable
from memory_core.ui.common.html import render
from memory_core.ui.common.links import follow_source
from memory_core.ui.common.refresh import read_with_retry
from memory_core.ui.common.uploads import (
    TranscriptFile,
    definitions_in_url,
    file_of,
    file_or_none,
    sample_labels,
    session_uploads,
)
from memory_core.ui.common.workspace import Workspace

KINDS = ("conversation", "upload", "sample", "scenario")

_MOST_LISTED = 200
_MOST_OF_A_FILE = 2000


class Source(NamedTuple):
    """A conversation that a page can show, as the URL names it."""

    kind: str
    """One of `KINDS`, and its parameter in the URL."""
    name: str
    """An id; an example's name; or a file's digest or name and a number, as "9f2c.1".

    For a scenario, a `RunLink` as text.
    """

    @property
    def file_key(self) -> str | None:
        """The upload's digest or the sample's key, if the source is in a file."""
        is_of_file = self.kind == "upload" or (self.kind == "sample" and "." in self.name)
        return self.name.partition(".")[0] if is_of_file else None

    @property
    def own_policy(self) -> str | None:
        """The policy that a scenario is played under, or None for any other source."""
        return RunLink.read(self.name).run.policy if self.kind == "scenario" else None


_FIRST_SAMPLE = Source("sample", "agent")


class History:
    """Reads a source's messages, with the tool definitions that the URL adds to them.

    Making one is cheap. `key` names this version of the source, for caching what is made of it.
    """

    def __init__(self, source: Source, space: Workspace) -> None:
        self.source, self.embedder = source, space.settings.embedder
        self._memory, self._counter = space.memory, space.settings.counter
        digest, self._tools = definitions_in_url()
        self.key = source, digest, self._counter, self._version(), self.embedder.name
        self.is_public = source.kind == "sample" and not self._tools

    def recorded(self, tick: Callable[[], object]) -> Snapshot | None:
        """Return the source with its own steps, or None if it is a transcript that has none."""
        source, counter = self.source, self._counter
        if transcript := transcript_of(source):
            return load_recorded(with_tools(transcript, self._tools), counter)
        if source.kind == "conversation":
            chat = self._memory.conversation(source.name)
            return read_with_retry(chat.id, lambda: snapshot(chat), lambda found: found.messages)
        if source.kind == "scenario":
            options = PlayOptions(counter=counter, embedder=self.embedder)
            return RunLink.read(source.name).timeline(options, tick).past
        if example := examples().get(source.name):
            return play_example(example, counter, example.sample_lane)
        raise InvalidInput(f"There is no sample named {source.name!r}; choose one from the list.")

    def script(self, recorded: Snapshot | None) -> ReplayScript:
        """Prepare the source for replays, given what `recorded` returned."""
        if recorded is not None:
            return script_of_past(recorded).with_tools(self._tools)
        transcript = transcript_of(self.source)
        assert transcript is not None
        return script_of_transcript(with_tools(transcript, self._tools), self._counter)

    def _version(self) -> object:
        source = self.source
        if source.kind == "conversation":
            chat = self._memory.conversation(source.name)
            version = read_with_retry(chat.id, lambda: version_of(chat))
            return version, profile_version(self._memory, chat.owner)
        if source.kind == "sample" and source.file_key is not None:
            return file_of(source.kind, source.file_key).stamp
        return RunLink.read(source.name).run.stamp() if source.kind == "scenario" else None


def stored_label(stored: Listed) -> str:
    about = stored.trouble or f"{in_words(stored.policy)} · {counted(stored.turns, 'turn')}"
    return f"{stored.name} · {about}"


def transcript_of(source: Source) -> Transcript | None:
    """Return a source's transcript, or None if the source is not in a file."""
    if source.file_key is None:
        return None
    file, number = file_of(source.kind, source.file_key), source.name.partition(".")[2]
    numbered = {str(place): each for place, each in enumerate(file.transcripts, 1)}
    if number not in numbered:
        raise InvalidInput(
            f"{file.title} has no conversation {number!r}; choose one from the list."
        )
    return numbered[number]


def has_record(source: Source) -> bool:
    """Tell whether a source has steps of its own, besides any that are simulated here."""
    transcript = transcript_of(source)
    return transcript is None or bool(transcript.calls or transcript.log)


def source_choice(
    memory: Memory,
    carried: Sequence[str],
    default: Source | None = None,
    always: Sequence[str] = (),
) -> tuple[Source, str]:
    """Draw the list of sources, and return the chosen one and its label.

    Without a `default`, that is the newest stored conversation, or else a sample. The URL
    parameters in `carried` stay when the user turns to another conversation of the same file, and
    those in `always` when they turn to any other.
    """
    stored = listing(memory, _MOST_LISTED)
    params = st.query_params
    source = next((Source(kind, params[kind]) for kind in KINDS if kind in params), None)
    if source is None:
        newest = next((each for each in stored if each.turns), None)
        source = default or (Source("conversation", newest.id) if newest else _FIRST_SAMPLE)
        params[source.kind] = printable(source.name)

    uploads = session_uploads(source.file_key if source.kind == "upload" else None)
    labels: dict[Source, str] = {}
    for digest, file in uploads.items():
        labels |= _file_labels("upload", digest, file, source)
    labels |= {Source("conversation", each.id): stored_label(each) for each in stored}
    played = {Source("sample", name): f"Sample: {x.title}" for name, x in examples().items()}
    for name, label in sample_labels().items():
        labels |= played if name in TITLES else {}  # After the teacher's files.
        is_open = (source.kind, source.file_key) == ("sample", name)
        if is_open and (file_held := file_or_none("sample", name)):
            labels |= _file_labels("sample", name, file_held, source)
        else:
            labels[Source("sample", f"{name}.1")] = label
    if source not in labels:
        title = memory.conversation(source.name).title if source.kind == "conversation" else None
        if source.kind == "scenario":
            title = f"Check: {' '.join(source.name.split('/')[1:2])}"
        labels = {source: title or "Not stored", **labels}
    options = by_label(labels.values(), labels)

    def choose() -> None:
        if chosen := options.get(st.session_state["source"]):
            is_alike = chosen.kind == source.kind and chosen.file_key and source.file_key
            go_to(chosen, (*always, *carried) if is_alike else always)

    label = list(options)[list(labels).index(source)]
    st.session_state["source"] = label
    st.selectbox(
        "Conversation", options, key="source", on_change=choose, label_visibility="collapsed"
    )
    return source, label


def draw_file_notes(source: Source) -> None:
    """Say what the reader left out of a file's conversation, or warned of, folded to one line."""
    file = file_or_none(source.kind, source.file_key) if source.file_key else None
    if file and (notes := file.notes_about(source.name.partition(".")[2])):
        st.html(render("common.folded_note", f"Format: {file.format}. {' '.join(notes)}"))


def address_of(source: Source) -> dict[str, str]:
    """Return the URL parameters that open a source, with its added tool definitions."""
    tools = st.query_params.get("tools")
    return {source.kind: source.name} | ({"tools": tools} if tools else {})


def go_to(source: Source, carried: Sequence[str] = ()) -> None:
    """Put a source in the URL, and keep only the parameters in `carried`."""
    if source.kind == "conversation" or source.file_key:  # Compare reads no example or check.
        follow_source(*source)
    kept = {name: st.query_params.get_all(name) for name in carried if name in st.query_params}
    st.query_params.from_dict({source.kind: printable(source.name), **kept})


def _file_labels(kind: str, key: str, file: TranscriptFile, current: Source) -> dict[Source, str]:
    """Label a file's conversations; in a large file, only those around the current one."""
    at = current.name.removeprefix(f"{key}.")
    start = max(int(at) - _MOST_OF_A_FILE // 2, 0) if at.isdecimal() and len(at) < 10 else 0
    what = "Upload" if kind == "upload" else "Sample" if key in TITLES else "Class"
    return {
        Source(kind, f"{key}.{number}"): (
            f"{what}: {each.title} · {counted(len(each.messages), 'message')}"
        )
        for number, each in enumerate(file.transcripts[start : start + _MOST_OF_A_FILE], start + 1)
    }
