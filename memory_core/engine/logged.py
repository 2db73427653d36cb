"""Storing a call log: each window is what the application sent, and no policy decides."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, groupby
from operator import attrgetter

from memory_core.calls import Altered, LoggedCall
from memory_core.engine.attachments import as_text, tools_attachment, tools_text
from memory_core.engine.change import Change
from memory_core.json_data import Json, to_json
from memory_core.messages import KINDS, Message, data_of, in_place_flags
from memory_core.records import Alteration, Attachment, Left, Returned, StepTaken
from memory_core.spans import Spans, difference, each_seq, to_spans


def add_logged(
    change: Change,
    counted: Sequence[tuple[Json, int]],
    times: Sequence[int],
    calls: Sequence[LoggedCall],
    earlier: Iterable[Message] = (),
) -> None:
    """Add messages with their calls. A reply from before the log began has a simulated step.

    `earlier` has the stored messages that the calls send and the window does not hold.
    """
    window, by_reply = change.state.window, {call.seq: call for call in calls}
    history = {message.seq: message for message in (*window.held, *earlier)}
    in_place = _further_instructions(counted, change.state.size, calls, history)
    costs: dict[str, int] = {}
    for (data, tokens), micros in zip(counted, times, strict=True):
        change.cut_entry_if_large()
        window.now = micros
        seq = change.state.size
        if call := by_reply.get(seq):
            step = _step(change, call, history, costs)
            _follow(change, step, history)
            change.records.append(step)
        elif data["role"] == "assistant":
            change.records.append(StepTaken(seq, window.spans, window.tokens + window.priming))
        history[seq] = message = change.next_message(data, tokens, None, seq in in_place)
        change.records.append(message)
        window.append(message)


def _further_instructions(
    counted: Sequence[tuple[Json, int]],
    first: int,
    calls: Sequence[LoggedCall],
    history: Mapping[int, Message],
) -> set[int]:
    """Find the new instructions that were sent beside the system prompt, and not in its place."""
    new = {seq: data for seq, (data, _) in enumerate(counted, first)}
    further = set()
    for seq in (seq for seq, data in new.items() if KINDS[data["role"]] == "system"):
        following = bisect_left(calls, seq, key=attrgetter("seq"))
        for call in calls[following : following + 1]:
            seqs = (each.seq if isinstance(each, Altered) else each for each in call.sent)
            sent = {at: new.get(at) or data_of(history[at]) for at in seqs if at is not None}
            if seq in compress(sent, in_place_flags(sent.values())):
                further.add(seq)
    return further


def _step(
    change: Change, call: LoggedCall, history: Mapping[int, Message], costs: dict[str, int]
) -> StepTaken:
    """`costs` holds the tokens of the texts that are already stored."""
    seqs, altered, tokens = [], [], change.counter.priming
    for position, sent in enumerate(call.sent):
        if not isinstance(sent, Altered):
            seqs.append(sent)
            tokens += history[sent].tokens
            continue
        text = as_text(to_json(sent.message))
        if text.ref not in costs:
            costs[text.ref] = change.counter.message(sent.message)
            change.records.append(text)
        altered.append(Alteration(position, sent.kind, text.ref, costs[text.ref], sent.seq))
        seqs += [] if sent.seq is None else [sent.seq]
        tokens += costs[text.ref]
    attachments: tuple[Attachment, ...] = ()
    if tools := tools_text(call.tools):
        attachments = (tools_attachment(tools, change.counter),)
        change.keep(attachments[0], tools.text)
        tokens += attachments[0].tokens
    report = dict(call.report)
    return StepTaken(
        call.seq, to_spans(seqs), tokens, (), attachments, None, report, altered=tuple(altered)
    )


def _follow(change: Change, step: StepTaken, history: Mapping[int, Message]) -> None:
    """Make the window the step's, and record how it differs from the one before."""
    window, turn = change.state.window, change.state.turn
    if window.spans == step.spans:
        return
    held = [history[seq] for seq in each_seq(step.spans)]
    newest_system = max((message.seq for message in held if message.kind == "system"), default=-1)
    has_summary = any(each.kind == "summary" for each in step.altered)

    def reason_for(seq: int) -> str:
        if history[seq].kind == "system":
            return "replaced_system" if seq < newest_system else "not_sent"
        return "sent_as_summary" if has_summary else "not_sent"

    size = len(held) + sum(each.seq is None for each in step.altered)
    gone = each_seq(tuple(difference(window.spans, step.spans)))
    for reason, seqs in groupby(gone, reason_for):
        numbers = () if reason == "replaced_system" else (size, step.tokens)
        change.records.append(Left(to_spans(seqs), turn, reason, numbers))
    back: Spans = tuple(difference(step.spans, window.spans))
    if back:
        change.records.append(Returned(back, turn))
    window.hold(held, step.spans)
