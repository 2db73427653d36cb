"""The timelines that Inspect shows, and the bounded cache that they live in."""

from functools import lru_cache, partial

import plotly.graph_objects as go

from memory_core.analysis.find.remedies import remedy
from memory_core.analysis.find.story import Finding, TextSearch, with_remedy
from memory_core.analysis.replay import play_script
from memory_core.analysis.timeline import Timeline
from memory_core.policies.spec import DEFAULT_POLICY
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.widgets import counting_up, stoppable
from memory_core.ui.common.workspace import Workspace
from memory_core.ui.inspect.figures import timeline_figure, with_found
from memory_core.ui.sources import History, Source

_CACHED_FINDINGS = 8
_QUICKLY_REPLAYED = 500
_FINDING = "Trying what would have kept it"
_REPLAYING = "Working through the steps"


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


def load(source: Source, policy: str | None, space: Workspace) -> LoadedTimeline:
    """Return a source's timeline as it was recorded, or as `policy` would have had it."""
    history = History(source, space)
    make = partial(_replayed, history, policy)
    return _timelines.get_or_make((history.key, policy), make, is_public=history.is_public)


def _replayed(history: History, policy: str | None) -> LoadedTimeline:
    with stoppable((history.source, policy)) as progress:
        past = history.recorded(lambda: progress(0, _REPLAYING))
        if policy or past is None:
            script = history.script(past)
            tick = counting_up(progress, len(script.counted), _REPLAYING)
            past = play_script(script, policy or DEFAULT_POLICY, history.embedder, tick)
        return LoadedTimeline(Timeline(past))
