"""A conversation's past, read from its log and never recomputed."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from memory_core.blocks import block, summary_block, summary_body
from memory_core.counting import FUNCTION, make_counter
from memory_core.edits import edited, standing_for
from memory_core.engine.log.shared_rows import SharedRows
from memory_core.engine.log.state import State
from memory_core.engine.log.validation import INVALID, check_text
from memory_core.engine.prompt import Prompt, StepTexts, recalled_line
from memory_core.engine.write.repair import messages_in
from memory_core.errors import PromptTooLarge
from memory_core.json_data import Json
from memory_core.messages import Message
from memory_core.policies.reasons import DEFECTS, explain, explain_shortening
from memory_core.records import (
    Alteration,
    Cleared,
    FoldFailed,
    Left,
    PolicySet,
    Record,
    Returned,
    Shortened,
    StepTaken,
    Summarised,
    Text,
)
from memory_core.spans import Spans, covers, each_seq, union


@dataclass(frozen=True)
class Summary:
    """A version of the summary, or a model's failed attempt at one."""

    turn: int
    text: str
    """After a failure, that of the version which stayed."""
    tokens: int
    seqs: list[int]
    """The messages that were folded into `before`."""
    before: str
    """The text that it was made from. Empty at the start, after a clear, and when it is rebuilt."""
    summariser: str
    """"model" or "extractive"."""
    report: Json
    """Of a model: calls, input_tokens, output_tokens, its name as model; cut, if it was."""
    failure: str | None
    after_seq: int
    """The newest message of the history when it was made."""


def summaries_in(records: Iterable[tuple[int, Record]]) -> Iterator[Summary]:
    """List the versions among records, each of which comes with the newest seq before it."""
    text, tokens = "", 0
    for newest, record in records:
        if isinstance(record, Cleared):
            text, tokens = "", 0
        elif isinstance(record, FoldFailed):
            seqs, report = _seqs(record.spans), dict(record.report)
            yield Summary(
                record.turn, text, tokens, seqs, text, "model", report, record.reason, newest
            )
        elif isinstance(record, Summarised):
            before = "" if record.rebuilt else text
            text, tokens = summary_body(record.written, record.lines).strip(), record.tokens
            # A record may differ from the last only in what the summariser noted about its lines.
            if text != before or record.report is not None:
                by = "extractive" if record.report is None else "model"
                seqs, report = _seqs(record.spans), dict(record.report or {})
                yield Summary(record.turn, text, tokens, seqs, before, by, report, None, newest)


def _seqs(spans: Spans) -> list[int]:
    return list(each_seq(union(spans, ())))


@dataclass(frozen=True)
class Eviction:
    """A message leaving the window, or never entering it."""

    seq: int
    turn: int
    reason: str
    """A short code, such as "max_tokens"."""
    explanation: str
    """The reason as a sentence, with its numbers."""
    after_seq: int
    """The newest message of the history when it happened."""
    returned_at: int | None = None
    """The turn at which the message came back, if it has."""


@dataclass(frozen=True)
class Shortening:
    """A policy cutting down a message that it goes on holding."""

    seq: int
    turn: int
    tokens_before: int
    tokens: int
    explanation: str
    after_seq: int
    """The newest message of the history when it happened."""


@dataclass(frozen=True)
class Step:
    """One model call, with the prompt that it was sent or would have been."""

    seq: int
    """The assistant message that it gave."""
    turn: int
    label: str
    """The turn, as "3"; or "3.1", "3.2" where a turn has several steps."""
    prompt: Prompt = field(compare=False)
    policy: str
    observed: bool
    """True if the prompt was really sent; False if it was worked out under the policy."""
    too_large: PromptTooLarge | None = field(compare=False)
    """Set if the prompt could not fit. `prompt` is then the window as it stood."""
    report: Json
    """What the call told: any of model, input_tokens, output_tokens, cached_tokens,
    first_token_seconds and finish_reason."""
    damaged: bool
    """True if its record or any part of its prompt could not be read."""
    stored: StepTaken = field(repr=False)
    """Its record as the log has it. For a long window, that lacks the shared rows."""
    limits: PolicySet = field(repr=False)
    _shared: SharedRows = field(repr=False, compare=False)

    @property
    def record(self) -> StepTaken:
        """Its record with every span and edit, put together only when they are asked for."""
        return self._shared.whole(self.stored)

    @property
    def spans(self) -> Spans:
        return self._shared.spans_of(self.stored)


def step_in_words(step: Step) -> str:
    """Name a step: "turn 3", or "step 3.2" where the turn has several."""
    return f"step {step.label}" if "." in step.label else f"turn {step.label}"


class _Texts(Mapping[str, str]):
    """The stored texts by ref. A summary's is put together when it is asked for."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._records = {r.ref: r for r in records if isinstance(r, Text | Summarised)}

    def __getitem__(self, ref: str) -> str:
        found = self._records[ref]
        return found.text if isinstance(found, Text) else summary_block(found.written, found.lines)

    def __contains__(self, ref: object) -> bool:
        return ref in self._records

    def __iter__(self) -> Iterator[str]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)


class Snapshot:
    """A conversation's past as of one moment: its messages, steps, evictions and summaries.

    It covers the log from the message `start` to its end, and recomputes nothing.
    Prompts and policies are whole only when `start` is 0.
    """

    def __init__(
        self,
        state: State,
        records: Sequence[Record],
        start: int = 0,
        owner: str | None = None,
        profile: Callable[[str], str] = str,
        origin: int | None = None,
    ) -> None:
        """`profile` gives the block for a step's stored profile, as it reads today."""
        self.state = state
        self.owner = owner
        self.origin = origin
        """Tells this log from any other that had its id. None if it is not stored."""
        self.start = start
        self._records = [*records, *state.unsaved]
        self.messages = messages_in(records, start, state.size)
        self.texts = _Texts(self._records)
        # Of a stretch that has a change of policy, the policy before it is not known.
        has_change = any(isinstance(record, PolicySet) for record in records)
        self._first_spec = "" if has_change else state.spec
        self.shared = SharedRows(records)
        self.sources = StepTexts(self.texts, partial(_recalled, self.messages), profile)

    @property
    def tools(self) -> list[Any] | None:
        """The latest tool definitions. None if there are none, or they are damaged."""
        text = self.texts.get(self.state.tools or "", "")
        try:
            check_text("tools", text)
        except INVALID:
            return None
        tools: list[Any] = json.loads(text)
        return tools

    @property
    def window_tokens(self) -> int:
        """What the window would cost as a prompt."""
        window, counter = self.state.window, self.state.counter
        priming = make_counter(counter).priming if counter != FUNCTION and window.held else 0
        return window.tokens + priming

    @property
    def clears(self) -> list[int]:
        """The first seq after each clear."""
        return [record.seq for record in self._records if isinstance(record, Cleared)]

    @property
    def policy_changes(self) -> list[tuple[int, PolicySet]]:
        """Each policy that was set, after the first seq that came under it."""
        found = self.after_seqs()
        return [(newest + 1, record) for newest, record in found if isinstance(record, PolicySet)]

    @property
    def evictions_per_turn(self) -> Counter[int]:
        """How many messages left at each turn, including those from before `start`."""
        counts = Counter[int]()
        for record in self._records:
            if isinstance(record, Left):
                counts[record.turn] += sum(stop - start for start, stop in record.spans)
        return counts

    @cached_property
    def evictions(self) -> list[Eviction]:
        found: list[Eviction] = []
        out: dict[int, int] = {}
        for newest, record, spec in self._under_policies():
            if isinstance(record, Left):
                for seq in each_seq(record.spans):
                    if self.start <= seq < self.state.size:
                        out[seq] = len(found)
                        found.append(self._eviction(record, seq, max(newest, seq), spec))
            elif isinstance(record, Returned):
                for seq in each_seq(record.spans):
                    if (index := out.pop(seq, None)) is not None:
                        found[index] = replace(found[index], returned_at=record.turn)
        # A message that is neither held nor accounted for has lost its eviction's record.
        held = set(each_seq(self.state.window.spans))
        for message in self.messages:
            if message.seq not in held and message.seq not in out:
                lost = Left(((message.seq, message.seq + 1),), message.turn, "damaged")
                found.append(self._eviction(lost, message.seq, message.seq, ""))
        return found

    @cached_property
    def shortenings(self) -> list[Shortening]:
        return [
            Shortening(*record[:4], explain_shortening(record, spec), newest)
            for newest, record, spec in self._under_policies()
            if isinstance(record, Shortened)
        ]

    @cached_property
    def defects(self) -> int:
        """How many messages are left out because providers would reject them."""
        out: set[int] = set()
        for record in self._records:
            if isinstance(record, Left) and record.reason in DEFECTS:
                out.update(each_seq(record.spans))
            elif isinstance(record, Returned):
                out.difference_update(each_seq(record.spans))
        return len(out)

    @cached_property
    def summaries(self) -> list[Summary]:
        return list(summaries_in(self.after_seqs()))

    @cached_property
    def steps(self) -> list[Step]:
        policy = PolicySet(self.state.spec, None, None)
        taken: dict[int, tuple[StepTaken, PolicySet]] = {}
        for record in self._records:
            if isinstance(record, PolicySet):
                policy = record
            elif isinstance(record, StepTaken):
                taken[record.seq] = record, record.policy or policy
        replies = [m for m in self.messages if m.kind == "assistant" or m.seq in taken]
        per_turn, so_far = Counter(m.turn for m in replies), Counter[int]()
        steps = []
        for reply in replies:
            turn = reply.turn
            so_far[turn] += 1
            record, policy = taken.get(reply.seq, (StepTaken(reply.seq, (), 0), policy))
            steps.append(
                Step(
                    seq=reply.seq,
                    turn=turn,
                    label=f"{turn}.{so_far[turn]}" if per_turn[turn] > 1 else str(turn),
                    prompt=Prompt(record, partial(self.sent_in, record), self.sources),
                    policy=policy.spec,
                    observed=record.report is not None,
                    too_large=PromptTooLarge(*record.overflow) if record.overflow else None,
                    report=dict(record.report or {}),
                    damaged=reply.seq not in taken or self._has_lost_part(record),
                    stored=record,
                    limits=policy,
                    _shared=self.shared,
                )
            )
        return steps

    def sent_in(self, step: StepTaken) -> list[Message]:
        """List the history's messages in a step's prompt, in the form in which they were sent."""
        step = self.shared.whole(step)
        sent = [message for start, stop in step.spans for message in self.messages[start:stop]]
        if altered := {each.seq: each for each in step.altered}:
            return [self._as_altered(m, altered[m.seq]) if m.seq in altered else m for m in sent]
        edits = {edit.seq: edit for edit in step.edits}
        return [edited(m, edits[m.seq]) if m.seq in edits else m for m in sent] if edits else sent

    def _as_altered(self, message: Message, alteration: Alteration) -> Message:
        return standing_for(message, self.sources.message(alteration.ref), alteration.tokens)

    @cached_property
    def _damaged_seqs(self) -> list[int]:
        return [message.seq for message in self.messages if message.damaged]

    def _has_lost_part(self, step: StepTaken) -> bool:
        refs = [*(a.ref for a in step.attachments), *(each.ref for each in step.altered)]
        lost_text = any(ref and ref not in self.texts for ref in refs)
        lost_rows = self.shared.lacks_spans(step) or self.shared.lacks_edits(step)
        if (lost_text or lost_rows) and self.start == 0:
            return True
        spans = self.shared.spans_of(step) if self._damaged_seqs else ()
        return any(
            covers(spans, seq) or any(hit.seq == seq for hit in step.recalled)
            for seq in self._damaged_seqs
        )

    def after_seqs(self) -> Iterator[tuple[int, Record]]:
        """Yield each record, after the seq of the newest message up to it."""
        newest = self.start - 1
        for record in self._records:
            newest = record.seq if isinstance(record, Message) else newest
            yield newest, record

    def _under_policies(self) -> Iterator[tuple[int, Record, str]]:
        """Yield the same, with the spec of the policy that was in force."""
        spec = self._first_spec
        for newest, record in self.after_seqs():
            spec = record.spec if isinstance(record, PolicySet) else spec
            yield newest, record, spec

    def _eviction(self, left: Left, seq: int, newest: int, spec: str) -> Eviction:
        sentence = explain(left, seq, self.messages[seq - self.start].kind, spec)
        return Eviction(seq, left.turn, left.reason, sentence, newest)


def _recalled(messages: Sequence[Message], step: StepTaken) -> str:
    return block("recalled", "".join(recalled_line(messages[hit.seq]) for hit in step.recalled))
