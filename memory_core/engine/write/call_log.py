"""Stores call logs, in which each window is what an application sent and no policy decides.

A watched log keeps growing. A later call usually adds to its history; sometimes it corrects that
history, and then the stored log is replaced.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, groupby
from operator import attrgetter
from typing import NamedTuple

from memory_core.calls import Altered, LoggedCall
from memory_core.engine.arguments import all_times
from memory_core.engine.attachments import as_text, tools_attachment, tools_text
from memory_core.engine.conversation import Conversation
from memory_core.engine.write.change import Change
from memory_core.engine.write.journal import Journal, new_version
from memory_core.json_data import Json, to_json
from memory_core.messages import KINDS, Message, data_of, in_place_flags
from memory_core.policies.keep_all import AsObserved
from memory_core.records import Alteration, Attachment, Left, Returned, StepTaken
from memory_core.spans import Spans, covers, difference, each_seq, to_spans
from memory_core.stores import Head, Store

# No store can swap one log for another at once, so the new one first lands under this kind.
_SPARE = "spare"


class CallLog(NamedTuple):
    """A history that was rebuilt from an application's calls, and what each call sent of it."""

    messages: Sequence[Json]
    times: Sequence[int | None]
    calls: Sequence[LoggedCall]

    def goes_on_from(self, old: "CallLog") -> bool:
        size, steps = len(old.messages), len(old.calls)
        is_prefix = self.messages[:size] == old.messages and self.calls[:steps] == old.calls
        return is_prefix and all(call.seq >= size for call in self.calls[steps:])

    def since(self, seq: int) -> "CallLog":
        """Return the part from that message on. An unknown time is that of the message before."""
        known = (self.times[at] for at in range(seq, -1, -1) if self.times[at] is not None)
        times = [next(known, None), *self.times[seq + 1 :]]
        first = bisect_left(self.calls, seq, key=lambda call: call.seq)
        return CallLog(self.messages[seq:], times, self.calls[first:])


def extend_call_log(
    chat: Conversation, version: int | None, log: CallLog, title: str
) -> int | None:
    """Store what is missing of `log`. Return the new version, or None if `version` is stale."""
    journal = chat.handle.journal

    def fill(change: Change) -> bool:
        if (change.base.version if change.base else None) != version:
            return False
        new = log.since(change.state.size)
        add_call_log(change, new, _returning(journal, change, new.calls))
        if change.base is None:
            change.rename(title)
        return True

    written = journal.write(chat.handle.key, AsObserved.name, fill)
    return written.head.version if written else None


def replace_call_log(chat: Conversation, version: int, log: CallLog, title: str) -> int | None:
    """Like `extend_call_log`, for a log that differs from the stored one."""
    journal, spare = chat.handle.journal, chat.handle.key._replace(kind=_SPARE)

    def fill(change: Change) -> bool:
        add_call_log(change, log)
        change.rename(title)
        return True

    journal.delete(spare)
    written = journal.write(spare, AsObserved.name, fill)
    assert written is not None
    entries, head = journal.store.read(written.head), _as_conversation(written.head)
    journal.store.delete(chat.handle.key, version)
    landed = journal.store.commit(head, entries, None)
    journal.delete(spare)
    return head.version if landed else None


def recover_call_log(store: Store) -> None:
    """Finish each `replace_call_log` that was cut short, so that it loses nothing."""
    for head in store.heads("", _SPARE):
        if entries := store.read(head):
            store.commit(_as_conversation(head), entries, None)
        store.delete(head.key, head.version)


def _as_conversation(spare: Head) -> Head:
    """Make a spare's head a conversation's, under a new version, since no two may share one."""
    id = new_version()
    return spare._replace(key=spare.key._replace(kind="conversation"), origin=id, version=id)


def _returning(journal: Journal, change: Change, calls: Sequence[LoggedCall]) -> list[Message]:
    """Read the stored messages that the calls send, beyond those in the window."""
    head, state = change.base, change.state
    if head is None:
        return []
    sent = {x.seq if isinstance(x, Altered) else x for call in calls for x in call.sent}
    stored = (seq for seq in sent if seq is not None and seq < state.size)
    spans = to_spans(sorted(seq for seq in stored if not covers(state.window.spans, seq)))
    return [message for start, stop in spans for message in journal.messages(head, start, stop)]


def add_call_log(change: Change, log: CallLog, earlier: Iterable[Message] = ()) -> None:
    """Add messages with their calls. A reply from before the log began has a simulated step.

    `earlier` has the stored messages that the calls send and the window does not hold.
    """
    window, by_reply = change.state.window, {call.seq: call for call in log.calls}
    history = {message.seq: message for message in (*window.held, *earlier)}
    in_place = _further_instructions(log, change.state.size, history)
    costs: dict[str, int] = {}
    for data, micros in zip(log.messages, all_times(log.times, change.now), strict=True):
        change.cut_entry_if_large()
        window.now = micros
        seq = change.state.size
        if call := by_reply.get(seq):
            step = _step(change, call, history, costs)
            _follow(change, step, history)
            change.records.append(step)
        elif data["role"] == "assistant":
            change.records.append(StepTaken(seq, window.spans, window.tokens + window.priming))
        history[seq] = change.new_message(data, change.counter.message(data), None, seq in in_place)
        window.append(history[seq])


def _further_instructions(log: CallLog, first: int, history: Mapping[int, Message]) -> set[int]:
    """Find the new instructions that were sent beside the system prompt, and not in its place."""
    new, calls = dict(enumerate(log.messages, first)), log.calls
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
    """Make a call's step. `costs` has the tokens of the texts that are already stored."""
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
        change.store_text(attachments[0], tools.text)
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
