"""Opens a conversation whose head, or some of whose records, are damaged."""

from collections.abc import Iterable, Sequence

from memory_core.counting import DEFAULT_COUNTER, Counter
from memory_core.engine.log.shared_rows import Sharing
from memory_core.engine.log.state import State
from memory_core.engine.sections.summary import SummarySource, summary_section
from memory_core.engine.write.change import Change
from memory_core.messages import DamagedMessage, Message
from memory_core.policies.base import Policy
from memory_core.policies.spec import DEFAULT_POLICY
from memory_core.policies.well_formed import quotable
from memory_core.policies.window import Window
from memory_core.records import (
    Cleared,
    Left,
    Pinned,
    PolicySet,
    Record,
    Returned,
    Started,
    StepTaken,
)
from memory_core.spans import each_seq, to_spans
from memory_core.stores import Head


def messages_in(records: Iterable[Record], start: int, stop: int) -> list[Message]:
    """List the messages from `start` up to `stop`, with a placeholder for each that is missing."""
    found = {r.seq: r for r in records if isinstance(r, Message)}
    messages: list[Message] = []
    for seq in range(start, stop):
        messages.append(found.get(seq) or DamagedMessage(seq, messages[-1].turn if messages else 1))
    return messages


def repaired(state: State, head: Head, history: Sequence[Message], counter: Counter) -> State:
    """Return the state with a window of the held messages that can still be read.

    No evicted message comes back. A lost summary is made again from those.
    """
    held = set(each_seq(state.window.spans + state.aside))
    change = Change(state, head, counter, 0, _summary_only)
    change.rework([message for message in history if message.seq in held], "damage")
    if not state.summary.latest.ref:
        since_clear = quotable(history[state.cleared_at :])
        change.state.window.just_evicted = [each for each in since_clear if each.seq not in held]
        change.pass_on_evicted()
    change.state.unsaved = tuple(change.records)
    return change.state


def _summary_only(policy: Policy) -> list[SummarySource]:
    """Give a repair the one section that is part of the state."""
    section = summary_section(policy)
    return [SummarySource(section)] if section else []


def state_from_log(records: Sequence[Record], least_size: int) -> State:
    """Rebuild a damaged head from the log, but for the window's messages and the summary."""
    state = State(DEFAULT_POLICY, DEFAULT_COUNTER, size=least_size, sharing=Sharing.after(records))
    first_turn, turns = 1, {}
    pins: set[int] = set()
    held: set[int] = set()
    for record in records:
        match record:
            case Message():
                state.size = max(state.size, record.seq + 1)
                # A later turn tells of its user message, even if that one is damaged.
                if record.kind == "user" or record.turn > 1:
                    state.users = max(state.users, record.turn)
                state.steps = record.step
                state.tokens += record.tokens
                turns[record.seq] = 0 if record.kind == "system" else record.turn
                held.add(record.seq)
            case Left():
                held.difference_update(each_seq(record.spans))
            case Returned():
                held.update(each_seq(record.spans))
            case Started():
                state.counter = record.counter
            case PolicySet():
                state.spec = record.spec
            case Pinned():
                pins = pins | {record.seq} if record.pinned else pins - {record.seq}
            case Cleared():
                state.cleared_at, first_turn, pins = record.seq, state.users + 1, set()
            case StepTaken():
                refs = [a.ref for a in record.attachments if a.kind == "tools"]
                state.tools = refs[0] if refs else state.tools
    state.cleared_at = min(state.cleared_at, state.size)
    state.pins = tuple((seq, turns[seq]) for seq in sorted(pins) if seq in turns)
    state.window = Window(first_turn, state.pinned_turns)
    state.window.spans = to_spans(sorted(seq for seq in held if seq < state.size))
    return state
