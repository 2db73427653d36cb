"""Calls that an application makes about a conversation, such as for its title or its summary."""

from bisect import bisect_left, bisect_right
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from memory_core.json_data import Json
from memory_core.transcripts.call_logs.call import Call
from memory_core.transcripts.call_logs.history import Step
from memory_core.transcripts.call_logs.summarisers import Summarisers
from memory_core.transcripts.call_logs.thread import UNKNOWN, Thread
from memory_core.transcripts.call_logs.wording import is_chore, quotes

SIDE_CALLS = "side calls, such as for a title or a summary"
REPEATED = "calls that were made again"
UNANSWERED = "calls without a reply"

# How far from a side call, in threads or in calls, its conversation is looked for.
_NEARBY = 32


class Sorted(NamedTuple):
    """One session's calls, as far as they may have changed since it was last sorted."""

    conversations: list[Thread]
    dropped: list[Thread]
    """Threads that were conversations, and are now side calls or a part of another."""
    left_out: Counter[str]
    """The change in the number of calls that are no step, by reason."""
    summarisers: int
    """How many of all the side calls wrote a summary."""
    usage: dict[Step, Json]
    """What those used, by the step that came next."""


class _Verdict(NamedTuple):
    is_kept: bool
    is_aside: bool
    left_out: dict[str, int]


_UNSEEN = _Verdict(False, False, {})


class Sorter:
    """Tells one session's conversations from its side calls.

    It keeps its verdicts, so that sorting again after each call costs the same however many came.
    """

    def __init__(self, one_session: bool) -> None:
        self.threads: list[Thread] = []
        self._one_session = one_session
        self._places: dict[Thread, int] = {}
        self._recent: set[Thread] = set()
        self._verdicts: dict[Thread, _Verdict] = {}
        self._kept = 0
        self._parts: list[Thread] = []
        self._whole: Thread | None = None
        """The threads in `_parts`, joined."""
        self._summarisers = Summarisers()

    def add(self, thread: Thread, call: Call) -> None:
        if not thread.calls:
            self._places[thread] = len(self.threads)
            self.threads.append(thread)
        thread.add(call)
        self._recent.add(thread)

    def sorted(self) -> Sorted:
        verdicts = self._judge_session() if self._one_session else self._judge_strangers()
        dropped, left_out = [], Counter[str]()
        for thread, new in verdicts.items():
            old, self._verdicts[thread] = self._verdicts.get(thread, _UNSEEN), new
            if old == new:
                continue
            self._kept += new.is_kept - old.is_kept
            left_out.update(new.left_out)
            left_out.subtract(old.left_out)
            known = old.left_out.get(SIDE_CALLS, 0)
            if old is not _UNSEEN and (old.is_kept, old.is_aside) != (new.is_kept, new.is_aside):
                self._summarisers.forget(thread)
                dropped += [thread] if old.is_kept else []
                known = 0
            if new.is_kept or new.is_aside:
                side_calls = thread.calls if new.is_aside else thread.side_calls
                self._summarisers.add(thread, side_calls[known:])
        kept = [thread for thread, verdict in verdicts.items() if verdict.is_kept]
        self._summarisers.search(kept, is_alone=self._kept == 1)
        return Sorted(kept, dropped, left_out, self._summarisers.count, self._summarisers.usage)

    def _judge_session(self) -> dict[Thread, _Verdict]:
        main = max(self.threads, key=lambda t: (t.continued, not t.opens_with_chore, len(t.calls)))
        aside = {t for t in self.threads if t is not main and not t.continued and _serves(t, main)}
        earlier = [self._whole] if self._whole else []
        kept = dict.fromkeys(self._joined([x for x in self.threads if x not in aside]))
        return {x: _verdict(x, x in kept, x in aside) for x in (*kept, *self.threads, *earlier)}

    def _judge_strangers(self) -> dict[Thread, _Verdict]:
        """Judge the threads with recent calls, since a neighbour's next may show what they are."""
        verdicts = {}
        for at in sorted(self._places[thread] for thread in self._recent):
            thread = self.threads[at]
            is_chore_alone = not thread.continued and thread.opens_with_chore
            is_aside = is_chore_alone and _is_about_a_neighbour(self.threads, at)
            verdicts[thread] = _verdict(thread, not is_aside, is_aside)
        newest = max(thread.calls[-1].number for thread in self._recent)
        self._recent = {x for x in self._recent if x.calls[-1].number > newest - _NEARBY}
        return verdicts

    def _joined(self, threads: list[Thread]) -> list[Thread]:
        """Join threads that follow one another. Those that overlap stay several conversations."""
        if len(threads) == 1 or any(
            one.calls[-1].number > other.calls[0].number for one, other in pairwise(threads)
        ):
            return threads
        if not self._whole or self._parts != threads[: len(self._parts)]:
            self._whole = Thread()
        self._parts = threads
        done = self._whole.calls[-1].number if self._whole.calls else 0
        for thread in threads:
            for call in thread.calls[bisect_right(thread.calls, done, key=_number) :]:
                self._whole.add(call)
        return [self._whole]


def _verdict(thread: Thread, is_kept: bool, is_aside: bool) -> _Verdict:
    if not is_kept:
        return _Verdict(False, is_aside, {SIDE_CALLS: len(thread.calls)} if is_aside else {})
    unanswered = thread.unanswered + (thread.steps[-1].reply.said is UNKNOWN)
    counts = {SIDE_CALLS: len(thread.side_calls), REPEATED: thread.repeated, UNANSWERED: unanswered}
    return _Verdict(True, False, counts)


def _number(call: Call) -> int:
    return call.number


def _serves(thread: Thread, main: Thread) -> bool:
    first, last = thread.calls[0], thread.calls[-1]
    during = first.number < main.calls[-1].number and main.calls[0].number < last.number
    return during or thread.opens_with_chore or _is_about(first, main)


def _is_about(call: Call, thread: Thread) -> bool:
    text = "\n".join(said.text for said in call.prompt)
    stop = bisect_left(thread.steps, call.number, key=lambda step: step.call.number)
    earlier = thread.steps[max(0, stop - _NEARBY) : stop]
    told = [entry for step in (thread.steps[0], *earlier) for entry in (*step.added, step.reply)]
    # Until the next turn, a message may still have its context around it.
    asked = call.prompt[-1] if is_chore(call) else None
    return any(quotes(text, entry.said) or quotes(entry.said.text, asked) for entry in told)


def _is_about_a_neighbour(threads: list[Thread], at: int) -> bool:
    thread = threads[at]
    near = threads[max(0, at - 8 * _NEARBY) : at + _NEARBY][::-1]
    return any(
        (other.continued or not other.opens_with_chore) and _is_about(thread.calls[0], other)
        for other in near
    )
