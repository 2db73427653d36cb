"""Follow each message through the prompts of one timeline: what became of it, when, and why."""

from collections import deque
from collections.abc import Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

from memory_core.analysis.lost_text import Range, lost_between, lost_to_edit
from memory_core.analysis.timeline import Moment, Timeline
from memory_core.edits import Edit
from memory_core.engine import Eviction, Shortening
from memory_core.messages import Message, data_of
from memory_core.policies.reasons import explain_edit
from memory_core.records import Alteration
from memory_core.spans import Spans, covers, difference, each_seq

State = Literal["held", "shortened", "summarised", "recalled", "evicted"]

_RECALLED = "Recalled for this step, as a match for the newest user message."
_SUMMARISED = "The summary draws on it."
_REWRITTEN = "The application sent it with less text."
_NO_REASONING = "Its reasoning is no longer sent."


class Fate(NamedTuple):
    """How a message stands in the prompts from one step on, until its next fate."""

    step: int
    """An index into the timeline's moments."""
    state: State
    tokens: int
    """What it costs in the prompt. 0 if it is evicted or summarised."""
    reason: str = ""
    lost: Sequence[Range] = ()
    """What a shortened one lacks, as ranges of `written_out`."""


class _Prompt(NamedTuple):
    """What one step's prompt has of the history."""

    spans: Spans
    copies: dict[int, Edit | Alteration]
    """The held messages that are not sent as the history has them."""
    recalled: dict[int, int]
    """The tokens of each recalled message."""
    summarised: set[int]

    def changes_since(self, before: "_Prompt") -> set[int]:
        """Return the seqs whose fate may differ. Most steps change only a few."""
        moved = (*difference(self.spans, before.spans), *difference(before.spans, self.spans))
        seqs = {*each_seq(moved), *(self.summarised ^ before.summarised)}
        seqs.update(seq for seq, _ in self.recalled.items() ^ before.recalled.items())
        if self.copies != before.copies:
            either = self.copies.keys() | before.copies.keys()
            seqs.update(seq for seq in either if self.copies.get(seq) != before.copies.get(seq))
        return seqs


def fates_of(timeline: Timeline) -> list[list[Fate]]:
    """List each message's fates in order. One that no step comes after has none."""
    past = timeline.past
    fates: list[list[Fate]] = [[] for _ in past.messages]
    evictions, shortenings = _Reasons(past.evictions), _Reasons(past.shortenings)
    before, known = _Prompt((), {}, {}, set()), 0
    for moment in timeline.moments:
        now, reply = _prompt_at(timeline, moment), moment.step.seq
        why_out, why_short = evictions.before(reply), shortenings.before(reply)
        for seq in now.changes_since(before).union(range(known, reply)):
            if covers(now.spans, seq):
                fate = _held(timeline, moment, past.messages[seq], now.copies.get(seq))
                if fate.state == "shortened" and not fate.reason:
                    fate = fate._replace(reason=why_short.get(seq, ""))
            else:
                fate = _out(moment.index, seq, now, why_out.get(seq, ""))
            if not fates[seq] or fates[seq][-1][1:] != fate[1:]:
                fates[seq].append(fate)
        before, known = now, reply
    return fates


class _Reasons:
    """Gives each message's latest explanation, as the conversation moves on."""

    def __init__(self, events: Sequence[Eviction] | Sequence[Shortening]) -> None:
        self._waiting = deque[Eviction | Shortening](sorted(events, key=attrgetter("after_seq")))
        self._latest: dict[int, str] = {}

    def before(self, seq: int) -> dict[int, str]:
        while self._waiting and self._waiting[0].after_seq < seq:
            event = self._waiting.popleft()
            self._latest[event.seq] = event.explanation
        return self._latest


def _prompt_at(timeline: Timeline, moment: Moment) -> _Prompt:
    record = moment.step.record
    copies: dict[int, Edit | Alteration] = {edit.seq: edit for edit in record.edits}
    copies |= {each.seq: each for each in record.altered if each.seq is not None}
    recalled = {hit.seq: hit.tokens for hit in record.recalled}
    return _Prompt(record.spans, copies, recalled, _summarised(timeline, moment))


def _summarised(timeline: Timeline, moment: Moment) -> set[int]:
    """Return the messages that a step's summary quotes, or that were given to its writer."""
    if not moment.tokens_by_kind.get("summary"):
        return set()
    past, step = timeline.past, moment.step
    start = max((seq for seq in past.clears if seq <= step.seq), default=0)
    if any(each.kind == "summary" for each in step.stored.altered):
        return set(range(start, step.seq))  # An application's summary stands for all that left.
    written = (s for s in past.summaries if s.summariser == "model" and not s.failure)
    given = (s.seqs for s in written if start <= s.after_seq < step.seq)
    return timeline.quoted(moment).union(*given)


def _held(
    timeline: Timeline, moment: Moment, message: Message, copy: Edit | Alteration | None
) -> Fate:
    step = moment.index
    if isinstance(copy, Edit):
        if copy.kind == "no_reasoning":
            return Fate(step, "held", copy.tokens, _NO_REASONING)
        why = explain_edit(copy, moment.step.policy)
        return Fate(step, "shortened", copy.tokens, why, lost_to_edit(data_of(message), copy))
    if copy and copy.tokens < message.tokens:
        lost = lost_between(data_of(message), timeline.past.sources.message(copy.ref))
        return Fate(step, "shortened", copy.tokens, _REWRITTEN, lost)
    return Fate(step, "held", message.tokens)


def _out(step: int, seq: int, prompt: _Prompt, why: str) -> Fate:
    if seq in prompt.recalled:
        return Fate(step, "recalled", prompt.recalled[seq], f"{why} {_RECALLED}".strip())
    if seq in prompt.summarised:
        return Fate(step, "summarised", 0, f"{why} {_SUMMARISED}".strip())
    return Fate(step, "evicted", 0, why)
