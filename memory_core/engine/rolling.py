"""A conversation's rolling summary, and keeping it within a number of tokens."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from memory_core.blocks import Line, block, quoted, spoken
from memory_core.counting import Counter, clipped, text_tokens
from memory_core.engine.attachments import as_text
from memory_core.json_data import Json
from memory_core.messages import Message
from memory_core.policies.base import Policy
from memory_core.policies.summary import Summarising, by_model
from memory_core.policies.window import Window
from memory_core.records import Summarised
from memory_core.spans import Spans, covers, difference, to_spans, union
from memory_core.text.extractive import Digest, fold

# The rest is for sentences quoted from messages that the model has not been shown yet.
WRITTEN_SHARE = 0.75
# Beyond this the head would grow with the history, so the gaps are shown to the model too.
_MOST_WAITING_SPANS = 64

NO_SUMMARY = Summarised("", 0, (), 0, ())


class Rolling(NamedTuple):
    """The head stores all of this but the text of `latest`."""

    latest: Summarised = NO_SUMMARY
    at: int = 0
    """The length of the history when `latest` was recorded, which finds it in the log."""
    notes: str = ""
    """The extractive summariser's own."""
    waiting: Spans = ()
    """Evicted messages that the model is yet to fold."""


def summary_body(written: str, lines: Sequence[Line]) -> str:
    return (written and f"{written}\n") + quoted(lines)


def summary_block(written: str, lines: Sequence[Line]) -> str:
    return block("summary", summary_body(written, lines)) if written or lines else ""


def line_cost(counter: Counter) -> Callable[[str, str], int]:
    return partial(_line_cost, counter)


def within(
    latest: Summarised,
    counter: Counter,
    room: int,
    messages: Sequence[Message] = (),
    notes: str = "",
) -> tuple[str, Digest]:
    """The model's text and the quoted lines, with `messages` folded in, as a block of `room`."""
    room -= text_tokens(counter, block("summary", ""))
    written = clipped(counter, latest.written, room - 1)
    room -= text_tokens(counter, f"{written}\n") if written else 0
    again = {message.seq for message in messages}  # A pin may have brought them back.
    lines = tuple(line for line in latest.lines if line.seq not in again)
    return written, fold(Digest(lines, notes), messages, max(room, 0), line_cost(counter))


def cap_of(policy: Policy, window: Window) -> int:
    """One turn's tools and context squeeze that prompt's summary, and never the stored one."""
    return policy.rooms(window, window.priming).summary if isinstance(policy, Summarising) else 0


def with_folded(
    rolling: Rolling, messages: Sequence[Message], policy: Policy, window: Window, counter: Counter
) -> Rolling:
    """With the messages quoted from. Under a model, they also wait to be shown to it."""
    written, digest = within(
        rolling.latest, counter, cap_of(policy, window), messages, rolling.notes
    )
    spans = to_spans(sorted(message.seq for message in messages))
    latest, waiting = rolling.latest, union(rolling.waiting, spans) if by_model(policy) else ()
    if len(waiting) > _MOST_WAITING_SPANS:
        waiting = ((waiting[0][0], waiting[-1][1]),)
    if (written, digest.lines) != (latest.written, latest.lines):
        latest = _version(written, digest.lines, spans, counter)
    return Rolling(latest, rolling.at, digest.notes, waiting)


def with_written(
    rolling: Rolling, written: str, spans: Spans, report: Json | None, counter: Counter, cap: int
) -> Rolling:
    """With the model's new text, which takes the place of what was quoted from `spans`.

    If the text was cut, its end was most likely about those messages, and so the quotes stay.
    """
    waiting = tuple(difference(rolling.waiting, spans))
    replaced = () if report and report.get("cut") else spans
    lines = tuple(line for line in rolling.latest.lines if not covers(replaced, line.seq))
    draft = rolling.latest._replace(written=written, lines=lines)
    written, digest = within(draft, counter, cap, (), rolling.notes)
    latest = _version(written, digest.lines, spans, counter)._replace(report=report)
    return Rolling(latest, rolling.at, digest.notes, waiting)


class Rebuild:
    """Makes the summary again while a new policy is shown the history.

    What a model wrote was paid for, so it stays as long as all of it fits, and the messages behind
    it are not folded twice.
    """

    def __init__(self, old: Rolling, window: Window, policy: Policy, counter: Counter) -> None:
        self._old, self._policy, self._counter = old, policy, counter
        self._folded: list[int] = []
        self._unwritten: Spans | None = None
        self.rolling = Rolling()
        if old.latest.written and by_model(policy):
            cap = cap_of(policy, window)
            kept = with_written(self.rolling, old.latest.written, (), None, counter, cap)
            if kept.latest.written == old.latest.written:
                quoted_from = to_spans(line.seq for line in old.latest.lines)
                self.rolling, self._unwritten = kept, union(window.spans + quoted_from, old.waiting)

    def fold(self, window: Window) -> None:
        """Take what has just left the window."""
        unwritten, departed, window.departed = self._unwritten, window.departed, []
        messages = [m for m in departed if unwritten is None or covers(unwritten, m.seq)]
        if messages and isinstance(self._policy, Summarising):
            self.rolling = with_folded(self.rolling, messages, self._policy, window, self._counter)
            self._folded += (message.seq for message in messages)
            window.summary_tokens = self.rolling.latest.tokens

    def result(self) -> Rolling:
        old, new = self._old.latest, self.rolling.latest
        if (new.written, new.lines) == (old.written, old.lines):
            return self.rolling._replace(latest=old, at=self._old.at)
        if new is NO_SUMMARY:  # Its end is recorded, or the log would show the old one as current.
            new = _version("", (), (), self._counter)
        spans = to_spans(sorted(self._folded))
        return self.rolling._replace(latest=new._replace(spans=spans, rebuilt=True))


def _version(written: str, lines: tuple[Line, ...], spans: Spans, counter: Counter) -> Summarised:
    text = summary_block(written, lines)
    return Summarised(as_text(text).ref, 0, spans, text_tokens(counter, text), lines, written)


@lru_cache(maxsize=4096)
def _line_cost(counter: Counter, kind: str, text: str) -> int:
    return text_tokens(counter, spoken(kind, text))
