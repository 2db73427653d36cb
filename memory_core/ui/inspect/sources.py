"""What Inspect can show, and the bounded cache that replays live in."""

from functools import lru_cache, partial
from typing import NamedTuple

import plotly.graph_objects as go

from memory_core.analysis.find.remedies import remedy
from memory_core.analysis.find.story import Finding, TextSearch, with_remedy
from memory_core.analysis.replay import play_script, replay, script_of_past, with_tools
from memory_core.analysis.timeline import Timeline
from memory_core.engine import Listed, Memory, profile_version, snapshot, version_of
from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import counted
from memory_core.models.embedders import Embedder
from memory_core.policies.spec import in_words
from memory_core.scenarios import examples
from memory_core.scenarios.playing import PlayOptions
from memory_core.transcripts import Transcript
from memory_core.ui.checks.results import RunLink
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.refresh import read_with_retry
from memory_core.ui.common.uploads import definitions_in_url, file_of
from memory_core.ui.common.widgets import stoppable
from memory_core.ui.inspect.figures import timeline_figure, with_found

KINDS = ("conversation", "upload", "sample", "scenario")

_CACHED_FINDINGS = 8
_QUICKLY_REPLAYED = 500
_FINDING = "Trying what would have kept it"


class Source(NamedTuple):
    """A conversation that Inspect can show, as the URL names it."""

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


class LoadedTimeline:
    """A timeline, with a cache of what is costly to work out from it: searches and figures."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self._search = lru_cache(maxsize=_CACHED_FINDINGS)(partial(TextSearch, timeline))
        self._finding = lru_cache(maxsize=_CACHED_FINDINGS)(TextSearch.finding)
        self._remedies: dict[int, str] = {}
        self.figure = lru_cache(maxsize=_CACHED_FINDINGS)(self._figure)

    def find(self, query: str, as_fact: bool, at: int | None) -> Finding:
        """Answer at once, with a remedy only if that has been worked out. See `TextSearch`."""
        finding = self._finding(self._search(query, as_fact), at)
        if finding.to_remedy in self._remedies:
            return with_remedy(finding, self._remedies[finding.to_remedy])
        return finding

    def work_out_remedy(self, seq: int) -> None:
        is_long = len(self.timeline.past.messages) > _QUICKLY_REPLAYED
        with stoppable((id(self), seq), at_once=is_long) as progress:
            self._remedies[seq] = remedy(
                self.timeline, seq, lambda share: progress(share, _FINDING)
            )

    def _figure(self, found: tuple[int, ...]) -> go.Figure:
        return with_found(timeline_figure(self.timeline), found)


_timelines = TenantCache[LoadedTimeline]("timelines", 12, holds_conversations=True)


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


def load(
    source: Source, policy: str | None, memory: Memory, counter: str, embedder: Embedder
) -> LoadedTimeline:
    """Return a source's timeline as it was recorded, or as `policy` would have had it."""
    version: object = None
    digest, tools = definitions_in_url()
    if source.kind == "conversation":
        chat = memory.conversation(source.name)
        version = (
            read_with_retry(chat.id, lambda: version_of(chat)),
            profile_version(memory, chat.owner),
        )
    elif source.kind == "sample" and source.file_key is not None:
        version = file_of(source.kind, source.file_key).stamp
    elif source.kind == "scenario":
        version = RunLink.read(source.name).run.stamp()
    key = (source, policy, digest, counter, version, embedder.name)
    make = partial(_replayed, source, policy, tools, memory, counter, embedder)
    return _timelines.get_or_make(key, make, is_public=source.kind == "sample" and not tools)


def _replayed(
    source: Source,
    policy: str | None,
    tools: list[Json] | None,
    memory: Memory,
    counter: str,
    embedder: Embedder,
) -> LoadedTimeline:
    with stoppable((source, policy)) as progress:
        done = 0

        def tick(size: int, messages: int) -> None:
            nonlocal done
            done += messages
            progress(done / size, "Working through the steps")

        if transcript := transcript_of(source):
            ticking = partial(tick, len(transcript.messages))
            past = replay(with_tools(transcript, tools), policy, counter, embedder, ticking)
            return LoadedTimeline(Timeline(past))
        if source.kind == "conversation":
            chat = memory.conversation(source.name)
            past = read_with_retry(chat.id, lambda: snapshot(chat), lambda found: found.messages)
        elif source.kind == "scenario":
            means = PlayOptions(counter=counter, embedder=embedder)
            past = RunLink.read(source.name).timeline(means, partial(tick, 1, 0)).past
        elif example := examples.examples().get(source.name):
            past = examples.play_example(example, counter, example.sample_lane)
        else:
            raise InvalidInput(
                f"There is no sample named {source.name!r}; choose one from the list."
            )
        if policy:
            script = script_of_past(past).with_tools(tools)
            past = play_script(script, policy, embedder, partial(tick, len(past.messages)))
        return LoadedTimeline(Timeline(past))
