"""A conversation's past, read from its log and never recomputed."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from memory_core.blocks import block
from memory_core.counting import FUNCTION, make_counter
from memory_core.edits import edited, standing_for
from memory_core.engine.carrier import Sources, recalled_line
from memory_core.engine.prompt import Prompt
from memory_core.engine.repair import messages_in
from memory_core.engine.rolling import summary_block
from memory_core.engine.shared_rows import SharedRows
from memory_core.engine.soundness import FAILURES, check_text
from memory_core.engine.state import State
from memory_core.engine.summaries import Summary, summaries_in
from memory_core.errors import PromptTooLarge
from memory_core.json_data import Json
from memory_core.messages import Message
from memory_core.policies.reasons import DEFECTS, explain
from memory_core.records import (
    Alteration,
    Cleared,
    Left,
    PolicySet,
    Record,
    Returned,
    StepTaken,
    Summarised,
    Text,
)
from memory_core.spans import Spans, covers, each_seq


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
class Step:
    """One model call."""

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
    """Such as "turn 3", or "step 3.2" where the turn has several."""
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
    """One consistent reading of a log, from the message `start` to its end.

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
        self.shared = SharedRows(records)
        self.sources = Sources(self.texts, partial(_recalled, self.messages), profile)

    @property
    def tools(self) -> list[Any] | None:
        """The latest tool definitions. None if there are none, or they are damaged."""
        text = self.texts.get(self.state.tools or "", "")
        try:
            check_text("tools", text)
        except FAILURES:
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
        """Unlike `evictions`, this also counts messages from before `start`."""
        counts = Counter[int]()
        for record in self._records:
            if isinstance(record, Left):
                counts[record.turn] += sum(stop - start for start, stop in record.spans)
        return counts

    @cached_property
    def evictions(self) -> list[Eviction]:
        found: list[Eviction] = []
        out: dict[int, int] = {}
        for newest, record in self.after_seqs():
            if isinstance(record, Left):
                for seq in each_seq(record.spans):
                    if self.start <= seq < self.state.size:
                        out[seq] = len(found)
                        found.append(self._eviction(record, seq, max(newest, seq)))
            elif isinstance(record, Returned):
                for seq in each_seq(record.spans):
                    if (index := out.pop(seq, None)) is not None:
                        found[index] = replace(found[index], returned_at=record.turn)
        # A message that is neither held nor accounted for has lost its eviction's record.
        held = set(each_seq(self.state.window.spans))
        for message in self.messages:
            if message.seq not in held and message.seq not in out:
                lost = Left(((message.seq, message.seq + 1),), message.turn, "damaged")
                found.append(self._eviction(lost, message.seq, message.seq))
        return found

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
        """The history's messages in a step's prompt, in the form in which they were sent."""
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
        """Each record, after the seq of the newest message up to it."""
        newest = self.start - 1
        for record in self._records:
            newest = record.seq if isinstance(record, Message) else newest
            yield newest, record

    def _eviction(self, left: Left, seq: int, newest: int) -> Eviction:
        sentence = explain(left, seq, self.messages[seq - self.start].kind)
        return Eviction(seq, left.turn, left.reason, sentence, newest)


def _recalled(messages: Sequence[Message], step: StepTaken) -> str:
    return block("recalled", "".join(recalled_line(messages[hit.seq]) for hit in step.recalled))
