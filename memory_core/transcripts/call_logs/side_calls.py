"""Calls that an application makes about a conversation, such as for its title or its summary."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from memory_core.json_data import Json
from memory_core.transcripts.call_logs.call import Call
from memory_core.transcripts.call_logs.history import Step
from memory_core.transcripts.call_logs.thread import Thread
from memory_core.transcripts.call_logs.wording import asks_for_summary, is_chore, quotes

# How far from a side call, in threads or in side calls, its conversation is looked for.
_NEARBY = 32


def conversations_in(threads: list[Thread], one_session: bool) -> tuple[list[Thread], list[Call]]:
    """The threads that are conversations, and the side calls."""
    if one_session:
        main = max(threads, key=lambda t: (t.continued, not is_chore(t.calls[0]), len(t.calls)))
        aside = [t is not main and not t.continued and _serves(t, main) for t in threads]
    else:
        aside = [_is_about_a_neighbour(threads, at) for at in range(len(threads))]
    kept = [thread for thread, is_side in zip(threads, aside, strict=True) if not is_side]
    kept = _joined(kept) if one_session else kept
    side_calls = [call for thread in kept for call in thread.side_calls]
    side_calls += [c for t, is_side in zip(threads, aside, strict=True) if is_side for c in t.calls]
    return kept, sorted(side_calls, key=_number)


def _number(call: Call) -> int:
    return call.number


def _serves(thread: Thread, main: Thread) -> bool:
    first, last = thread.calls[0], thread.calls[-1]
    during = first.number < main.calls[-1].number and main.calls[0].number < last.number
    return during or is_chore(first) or _is_about(first, main)


def _is_about(call: Call, thread: Thread) -> bool:
    text = "\n".join(said.text for said in call.prompt)
    earlier = [s for s in thread.steps if s.call.number < call.number][-_NEARBY:]
    told = [entry for step in (thread.steps[0], *earlier) for entry in (*step.added, step.reply)]
    # Until the next turn, a message may still have its context around it.
    asked = call.prompt[-1] if is_chore(call) else None
    return any(quotes(text, entry.said) or quotes(entry.said.text, asked) for entry in told)


def _is_about_a_neighbour(threads: list[Thread], at: int) -> bool:
    thread = threads[at]
    if thread.continued or not is_chore(thread.calls[0]):
        return False
    near = threads[max(0, at - 8 * _NEARBY) : at + _NEARBY][::-1]
    return any(
        (other.continued or not is_chore(other.calls[0])) and _is_about(thread.calls[0], other)
        for other in near
    )


def _joined(threads: list[Thread]) -> list[Thread]:
    """Threads that follow one another are one conversation; those that overlap are several."""
    if len(threads) == 1 or any(
        one.calls[-1].number > other.calls[0].number for one, other in pairwise(threads)
    ):
        return threads
    whole = Thread()
    for thread in threads:
        for call in thread.calls:
            whole.add(call)
    return [whole]


def summariser_usage(
    conversations: Sequence[Thread], side_calls: Sequence[Call]
) -> tuple[dict[Step, Json], int]:
    """What summariser calls used, by the step that came next, and how many they were."""
    waiting = [call for call in side_calls if asks_for_summary(call)]
    steps = sorted((s for t in conversations for s in t.steps), key=lambda s: s.call.number)
    numbers = [step.call.number for step in steps]
    used: dict[Step, Counter[str]] = {}
    found = 0
    for call in waiting:
        start = bisect_left(numbers, call.number)
        later = steps[start : start + 8 * _NEARBY]
        step = next((step for step in later if _carries(step, call)), None)
        # An application may reword a summary, or fold it into a later one.
        if step is None and later and len(conversations) == 1 and not _is_for_a_title(call):
            step = later[0]
        if step:
            found += 1
            for name in ("input_tokens", "output_tokens"):
                used.setdefault(step, Counter())[f"summariser_{name}"] += call.report.get(name, 0)
    return {step: dict(+tokens) for step, tokens in used.items()}, found


def _carries(step: Step, call: Call) -> bool:
    return any(quotes(said.text, call.reply) for said in step.call.prompt[:3])


def _is_for_a_title(call: Call) -> bool:
    """As in "Summarise this chat in five words"."""
    return call.reply is not None and len(call.reply.text) < 60
