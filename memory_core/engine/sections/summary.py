"""The rolling summary: folds evicted messages into it, and keeps it within its budget.

Its latest version is in the conversation's state, as `State.summary`, and each version is a
`Summarised` record in the log.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from memory_core.blocks import (
    Line,
    block,
    passages_by_message,
    spoken,
    summary_block,
    summary_message,
)
from memory_core.counting import Counter, clipped, text_tokens
from memory_core.engine.attachments import as_text
from memory_core.engine.log.state import NO_SUMMARY, SummaryState
from memory_core.engine.sections.base import SectionSource
from memory_core.engine.write.composer import Block, PromptComposer
from memory_core.json_data import Json
from memory_core.messages import Message
from memory_core.policies.base import Policy, limits_of
from memory_core.policies.sections import (
    HAS_EVICTED,
    SUMMARY_POSITION,
    SummaryMessageSection,
    SummarySection,
    shared_tokens,
)
from memory_core.policies.spec import parse_spec
from memory_core.policies.window import Window
from memory_core.records import Summarised
from memory_core.spans import Spans, covers, difference, to_spans, union
from memory_core.text.caches import text_cache
from memory_core.text.extractive import Digest, fold

if TYPE_CHECKING:
    from memory_core.engine.write.change import Change

# Beyond this the head would grow with the history, so the gaps are shown to the model too.
_MOST_WAITING_SPANS = 64


class SummarySource(SectionSource):
    """Quotes from each evicted message at once, with the extractive summariser."""

    def __init__(self, section: SummarySection) -> None:
        self._section = section
        self._last_sent: tuple[Summarised, int, Block] | None = None
        """A version, its room, and its block. Most steps send the same as the step before."""

    def on_begin(self, change: Change) -> None:
        window, latest = change.state.window, change.state.summary.latest
        _note_tokens(window, self._section, latest, change.counter)
        if latest.tokens and isinstance(self._section, SummaryMessageSection):
            window.notes[HAS_EVICTED] = 1  # A repair after damage begins the notes anew.

    def on_evicted(self, change: Change, messages: Sequence[Message]) -> None:
        budget = summary_budget(parse_spec(change.state.spec), change.state.window)
        summary = change.state.summary
        _store(change, _with_quoted(summary, messages, self._section, budget, change.counter))

    def render(self, change: Change, composer: PromptComposer) -> None:
        window, latest = change.state.window, change.state.summary.latest
        if isinstance(self._section, SummaryMessageSection):
            if HAS_EVICTED in window.notes:
                tokens = window.section_tokens[self._section.kind]
                position = int(window.notes.get(SUMMARY_POSITION, 0))
                composer.add_summary_message(self._section, _marked(latest), tokens, position)
        elif latest.tokens:
            composer.open_with(self._section, partial(self._within, latest, change.counter))

    def _within(self, latest: Summarised, counter: Counter, room: int) -> Block:
        room, last = min(room, latest.tokens), self._last_sent
        if not (last and last[0] is latest and last[1] == room):
            last = self._last_sent = latest, room, _block_within(latest, counter, room)
        return last[2]


class SummaryRebuild:
    """Makes the summary again while a new policy is shown the history, or ends it if that has none.

    What a model wrote was paid for, so it stays as long as all of it fits, and the messages behind
    it are not folded twice.
    """

    def __init__(self, change: Change, policy: Policy) -> None:
        self._change, self._policy, self._section = change, policy, summary_section(policy)
        self._new = SummaryState()
        self._folded: list[int] = []
        self._unwritten: Spans | None = None
        """The messages that the model's text does not cover, if that text stays."""
        old, window = change.state.summary, change.state.window
        if old.latest.written and policy.needs_model:
            budget = summary_budget(policy, window)
            kept = _with_written(self._new, old.latest.written, (), None, budget, change.counter)
            if kept.latest.written == old.latest.written:
                quoted_from = to_spans(line.seq for line in old.latest.lines)
                self._new, self._unwritten = kept, union(window.spans + quoted_from, old.waiting)
        _note_tokens(window, self._section, self._new.latest, change.counter)

    def take_evicted(self, window: Window) -> None:
        """Fold in what has just left the new window."""
        unwritten, evicted, window.just_evicted = self._unwritten, window.just_evicted, []
        messages = [m for m in evicted if unwritten is None or covers(unwritten, m.seq)]
        if messages and self._section:
            budget, counter = summary_budget(self._policy, window), self._change.counter
            self._new = _with_quoted(self._new, messages, self._section, budget, counter)
            self._folded += (message.seq for message in messages)
            _note_tokens(window, self._section, self._new.latest, counter)

    def finish(self) -> None:
        old, new = self._change.state.summary, self._new.latest
        if (new.written, new.lines) == (old.latest.written, old.latest.lines):
            _store(self._change, self._new._replace(latest=old.latest, at=old.at))
            return
        if new is NO_SUMMARY:  # Its end is recorded, or the log would show the old one as current.
            new = _version("", (), (), self._change.counter)
        new = new._replace(spans=to_spans(sorted(self._folded)), rebuilt=True)
        _store(self._change, self._new._replace(latest=new))


def summary_section(policy: Policy) -> SummarySection | None:
    return next((each for each in policy.sections if isinstance(each, SummarySection)), None)


def summary_budget(policy: Policy, window: Window) -> int:
    """Return the tokens that the stored summary may have.

    One turn's tools and context squeeze that prompt's summary, and never the stored one.
    """
    section = summary_section(policy)
    if isinstance(section, SummaryMessageSection):
        return section.tokens
    shared = shared_tokens(window, limits_of(policy)[0], window.priming)
    return int(section.share * shared) if section else 0


def store_written(change: Change, written: str, spans: Spans, report: Json) -> None:
    """Store a model's summary of the version before and of the messages in `spans`."""
    state = change.state
    budget = summary_budget(parse_spec(state.spec), state.window)
    _store(change, _with_written(state.summary, written, spans, report, budget, change.counter))


def line_cost(counter: Counter) -> Callable[[str, str], int]:
    """Return the function by which the extractive summariser counts a speaker's line."""
    return partial(_line_cost, counter)


def _store(change: Change, summary: SummaryState) -> None:
    """Put the summary into the state, and a new version of it into the log."""
    state = change.state
    if summary.latest is not state.summary.latest:
        summary = summary._replace(latest=summary.latest._replace(turn=state.turn), at=state.size)
        change.records.append(summary.latest)
    state.summary = summary
    section = summary_section(parse_spec(state.spec))
    _note_tokens(state.window, section, summary.latest, change.counter)


def _note_tokens(
    window: Window, section: SummarySection | None, latest: Summarised, counter: Counter
) -> None:
    """Tell the policy what the summary costs in the form in which its section is sent."""
    tokens = latest.tokens
    if isinstance(section, SummaryMessageSection):
        tokens = counter.message(summary_message(_marked(latest)))
    window.section_tokens[SummarySection.kind] = tokens


def _marked(latest: Summarised) -> str:
    """Return a version's block, which has its marks even if it is empty."""
    return summary_block(latest.written, latest.lines) or block("summary", "")


def _with_quoted(
    summary: SummaryState,
    messages: Sequence[Message],
    section: SummarySection,
    budget: int,
    counter: Counter,
) -> SummaryState:
    """Quote from the messages. Under a model, they also wait to be shown to it."""
    written, digest = _fitted(summary.latest, counter, budget, messages, summary.notes)
    spans = to_spans(sorted(message.seq for message in messages))
    latest, waiting = summary.latest, union(summary.waiting, spans) if section.by_model else ()
    if len(waiting) > _MOST_WAITING_SPANS:
        waiting = ((waiting[0][0], waiting[-1][1]),)
    if (written, digest.lines) != (latest.written, latest.lines):
        latest = _version(written, digest.lines, spans, counter)
    return SummaryState(latest, summary.at, digest.notes, waiting)


def _with_written(
    summary: SummaryState,
    written: str,
    spans: Spans,
    report: Json | None,
    budget: int,
    counter: Counter,
) -> SummaryState:
    """Put the model's new text in place of what was quoted from `spans`.

    If the text was cut, its end was most likely about those messages, and so the quotes stay.
    """
    waiting = tuple(difference(summary.waiting, spans))
    replaced = () if report and report.get("cut") else spans
    lines = tuple(line for line in summary.latest.lines if not covers(replaced, line.seq))
    draft = summary.latest._replace(written=written, lines=lines)
    written, digest = _fitted(draft, counter, budget, (), summary.notes)
    latest = _version(written, digest.lines, spans, counter)._replace(report=report)
    return SummaryState(latest, summary.at, digest.notes, waiting)


def _fitted(
    latest: Summarised,
    counter: Counter,
    room: int,
    messages: Sequence[Message] = (),
    notes: str = "",
) -> tuple[str, Digest]:
    """Fit the model's text and the quoted lines, with `messages` folded in, into `room` tokens."""
    room -= text_tokens(counter, block("summary", ""))
    written = clipped(counter, latest.written, room - 1)
    room -= text_tokens(counter, f"{written}\n") if written else 0
    again = {message.seq for message in messages}  # A pin may have brought them back.
    lines = tuple(line for line in latest.lines if line.seq not in again)
    return written, fold(Digest(lines, notes), messages, max(room, 0), line_cost(counter))


def _block_within(latest: Summarised, counter: Counter, room: int) -> Block:
    written, lines = latest.written, latest.lines
    if latest.tokens > room:
        written, (lines, _) = _fitted(latest, counter, room)
    text = summary_block(written, lines)
    return Block(text, as_text(text), _body_tokens(written, lines, counter))


def _version(written: str, lines: tuple[Line, ...], spans: Spans, counter: Counter) -> Summarised:
    text, body = summary_block(written, lines), _body_tokens(written, lines, counter)
    tokens = text_tokens(counter, block("summary", "") if body else text) + (body or 0)
    return Summarised(as_text(text).ref, 0, spans, tokens, lines, written)


def _body_tokens(written: str, lines: Sequence[Line], counter: Counter) -> int | None:
    """Add up the known costs of quoted lines. Return None for a text that must be counted whole."""
    if written or not counter.adds_up:
        return None
    return sum([_line_cost(counter, kind, text) for kind, text in passages_by_message(lines)])


@text_cache(maxsize=4096)
def _line_cost(counter: Counter, kind: str, text: str) -> int:
    return text_tokens(counter, spoken(kind, text))
