"""A conversation step by step: what each prompt held, what had left, and what was wrong."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, chain, pairwise

from memory_core.analysis.checker import Problem
from memory_core.analysis.prefixes import CacheMiss, cache_misses
from memory_core.analysis.problems import problems_by_step, truncation
from memory_core.engine import Eviction, Snapshot, Step
from memory_core.messages import Message, readable, readable_data
from memory_core.records import Alteration, StepTaken, Summarised
from memory_core.spans import Spans, covers, difference, each_seq, extension, length

MESSAGE_KINDS = ("system", "user", "assistant", "tool")


@dataclass(frozen=True)
class Moment:
    """One step of a timeline, with its token breakdown, evictions, faults and limits."""

    index: int
    step: Step
    tokens_by_kind: dict[str, int]
    """Tokens by kind of message or attachment, plus "framing". They sum to the prompt's size."""
    evicted: list[Eviction]
    """The evictions since the previous step, except of messages that this prompt has again."""
    problems: list[Problem]
    max_tokens: int | None
    max_messages: int | None

    @property
    def spans(self) -> Spans:
        """The history's messages in the prompt, in its order."""
        return self.step.spans

    @property
    def size(self) -> int:
        """The number of messages sent, including a summary's and any that an application added."""
        record = self.step.stored
        size = length(self.spans) + sum(each.seq is None for each in record.altered)
        return size if record.summary_position is None else size + 1


class Timeline:
    """A whole conversation, analysed step by step for Inspect, checks, lessons and exports.

    `past` must start at the first message. Only the log is read, and no policy is run. `moments`
    has one entry for each step, in order; the costlier indexes are built on first use.
    """

    def __init__(self, past: Snapshot) -> None:
        self.past = past
        tally = _Tally(past.messages)
        waiting = deque(sorted(past.evictions, key=lambda eviction: eviction.after_seq))
        self.moments: list[Moment] = []
        for index, (step, problems) in enumerate(
            zip(past.steps, problems_by_step(past), strict=True)
        ):
            record, evicted = step.record, {}
            while waiting and waiting[0].after_seq < step.seq:
                eviction = waiting.popleft()
                never_entered = eviction.after_seq == eviction.seq and not eviction.returned_at
                if never_entered or not covers(record.spans, eviction.seq):
                    evicted[eviction.seq] = eviction
            self.moments.append(
                Moment(
                    index,
                    step,
                    self._tokens_by_kind(record, tally.of(record)),
                    [evicted[seq] for seq in sorted(evicted)],
                    problems,
                    step.limits.max_tokens,
                    step.limits.max_messages,
                )
            )

    @cached_property
    def lifetimes(self) -> dict[int, list[tuple[int, int]]]:
        """For each seq that was ever sent, the half-open runs of steps whose prompts held it."""
        runs: dict[int, list[tuple[int, int]]] = {}
        entered: dict[int, int] = {}
        prompts: Iterable[Spans] = chain([()], (moment.spans for moment in self.moments), [()])
        for index, (before, now) in enumerate(pairwise(prompts)):
            added = extension(before, now)
            if added is None:
                added = tuple(difference(now, before))
                for seq in each_seq(tuple(difference(before, now))):
                    runs.setdefault(seq, []).append((entered.pop(seq, index), index))
            entered.update(dict.fromkeys(each_seq(added), index))
        return runs

    @cached_property
    def cache_misses(self) -> dict[int, CacheMiss]:
        """A logged application's cache misses, by the seq of the step's reply."""
        return cache_misses(self.past)

    @cached_property
    def truncated(self) -> dict[int, str]:
        """An explanation for each step whose prompt the endpoint cut short, by the step's index."""
        found = (
            (m.index, truncation(self.past, m.step, partial(self.sent, m))) for m in self.moments
        )
        return {index: explanation for index, explanation in found if explanation}

    @cached_property
    def recalls(self) -> dict[int, list[int]]:
        """For each seq that was ever recalled, the steps that recalled it."""
        steps: dict[int, list[int]] = {}
        for moment in self.moments:
            for hit in moment.step.stored.recalled:
                steps.setdefault(hit.seq, []).append(moment.index)
        return steps

    def quoted(self, moment: Moment) -> set[int]:
        """Return the seqs that a prompt's summary quotes. It may be a shortened stored summary."""
        refs = (a.ref for a in moment.step.stored.attachments if a.kind == "summary")
        text = "".join(self.past.texts.get(ref, "") for ref in refs)
        made = bisect_left(self._versions, moment.step.seq, key=lambda pair: pair[0])
        lines = self._versions[made - 1][1].lines if made else ()
        return {line.seq for line in lines if line.text in text}

    @cached_property
    def _versions(self) -> list[tuple[int, Summarised]]:
        return [(seq, each) for seq, each in self.past.after_seqs() if isinstance(each, Summarised)]

    @cached_property
    def input_tokens(self) -> int:
        """The total tokens of all prompts, except those that could not fit."""
        return sum(m.step.prompt.tokens for m in self.moments if not m.step.too_large)

    @cached_property
    def summariser_tokens(self) -> int:
        """The tokens that a model read and wrote to make the summaries."""
        return sum(summariser_usage(self.past))

    def sent(self, moment: Moment) -> list[Message]:
        """Return the history's messages in a prompt, masked or cut as they were sent."""
        return self.past.sent_in(moment.step.record)

    def attached(self, moment: Moment) -> list[tuple[str, str, int]]:
        """Return the kind, text and tokens of each attachment: sections, context and tools."""
        record, sources = moment.step.record, self.past.sources
        return [(a.kind, sources.text_of(record, a), a.tokens) for a in record.attachments]

    def read_profiles(self) -> None:
        """Load the profiles now. They load lazily otherwise, when the store may be closed."""
        for moment in self.moments if self.past.owner is not None else ():
            self.attached(moment)

    def edited_seqs(self, moment: Moment) -> set[int]:
        """Return the messages that a prompt sent with other text than the history has."""
        record = moment.step.record
        altered = {x.seq for x in record.altered if x.seq is not None and self.changes_text(x)}
        return altered.union(edit.seq for edit in record.edits if edit.kind != "no_reasoning")

    def changes_text(self, alteration: Alteration) -> bool:
        """Tell other text from a copy that differs only in its reasoning or other fields."""
        seq, ref = alteration.seq, alteration.ref
        if seq is None:
            return True
        if (seq, ref) not in self._text_changes:
            sent = readable_data(self.past.sources.message(ref))
            self._text_changes[seq, ref] = sent.strip() != readable(self.past.messages[seq]).strip()
        return self._text_changes[seq, ref]

    @cached_property
    def _text_changes(self) -> dict[tuple[int, str], bool]:
        return {}

    def _tokens_by_kind(self, record: StepTaken, tokens: dict[str, int]) -> dict[str, int]:
        """Add to the `tokens` of a step's messages all else that it sent."""
        messages = self.past.messages
        for each in record.altered:
            kind, more = each.kind, each.tokens
            if each.seq is not None and not messages[each.seq].damaged:
                more -= messages[each.seq].tokens
                kind = messages[each.seq].kind if kind == "rewritten" or more < 0 else kind
            kind = "context" if kind == "rewritten" else kind
            tokens[kind] = tokens.get(kind, 0) + more
        for attachment in record.attachments:
            kind = "user" if attachment.kind == "message" else attachment.kind
            tokens[kind] = tokens.get(kind, 0) + attachment.tokens
        tokens["framing"] = record.tokens - sum(tokens.values())
        return tokens


class _Tally:
    """Adds up the tokens of each kind of message, step after step.

    Where a prompt only adds to the one before, only the addition is read.
    """

    def __init__(self, messages: Sequence[Message]) -> None:
        self._messages = messages
        self._sums = {
            kind: [0, *accumulate(m.tokens if m.kind == kind else 0 for m in messages)]
            for kind in MESSAGE_KINDS
        }
        self._last = StepTaken(0, (), 0)
        self._tokens = dict.fromkeys(MESSAGE_KINDS, 0)

    def of(self, step: StepTaken) -> dict[str, int]:
        known = len(self._last.edits)
        spans, edits = extension(self._last.spans, step.spans), step.edits[known:]
        if spans is None or step.edits[:known] != self._last.edits:
            spans, edits, self._tokens = step.spans, step.edits, dict.fromkeys(MESSAGE_KINDS, 0)
        for kind, sums in self._sums.items():
            self._tokens[kind] += sum([sums[stop] - sums[start] for start, stop in spans])
        for edit in edits:
            if not (message := self._messages[edit.seq]).damaged:
                self._tokens[message.kind] += edit.tokens - message.tokens
        self._last = step
        return self._tokens.copy()


def summariser_usage(past: Snapshot) -> tuple[int, int]:
    """Return the tokens that a model read and wrote to summarise, for us or an application."""
    read, written = (
        sum(summary.report.get(key, 0) for summary in past.summaries)
        + sum(step.report.get(f"summariser_{key}", 0) for step in past.steps)
        for key in ("input_tokens", "output_tokens")
    )
    return read, written
