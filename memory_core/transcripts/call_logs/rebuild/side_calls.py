"""Tell a session's conversations from its side calls, which write a title or a summary.

Side calls are not steps. The tokens of a summariser's call count in the step that is sent its
summary.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from memory_core.json_data import Json
from memory_core.transcripts.call_logs.call import Call
from memory_core.transcripts.call_logs.rebuild.heuristics import (
    asks_for_summary,
    is_side_task,
    quotes,
)
from memory_core.transcripts.call_logs.rebuild.history import Step
from memory_core.transcripts.call_logs.rebuild.thread import UNKNOWN_REPLY, Thread

SIDE_CALLS = "side calls, such as for a title or a summary"
REPEATED = "calls that were made again"
UNANSWERED = "calls without a reply"

# How far from a side call, in threads or in calls, its conversation is looked for.
_NEARBY = 32

# How many steps after a summariser's call its summary is looked for.
_REACH = 256
# For how many steps more a retry may take back the step that was found.
_RETRY_REACH = 32


class SessionChanges(NamedTuple):
    """What may have changed in a session since its calls were last classified."""

    conversations: list[Thread]
    """The threads that are conversations. Without a session, only those with recent calls."""
    dropped: list[Thread]
    """Threads that were conversations, and are now side calls or a part of another."""
    left_out: Counter[str]
    """The change in the number of calls that are not steps, by reason."""
    summarisers: int
    """How many of all the side calls wrote a summary."""
    usage: dict[Step, Json]
    """The tokens that those used, by the step in which they count."""


class _Verdict(NamedTuple):
    is_kept: bool
    is_side: bool
    left_out: dict[str, int]


_UNSEEN = _Verdict(False, False, {})


@dataclass(eq=False)
class _Search:
    """The search for the step that was sent one call's summary."""

    call: Call
    number: int
    """The number of the last call that was looked at."""
    seen: int = 0
    step: Step | None = None
    is_verbatim: bool = False
    """Whether `step` has the summary word for word, and is not merely the next."""


class SessionClassifier:
    """Classifies each of a session's threads as a conversation or as side calls.

    It keeps its verdicts, so classifying again after each call costs the same however many came.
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
        self._summarisers = _SummariserUsage()

    def add(self, thread: Thread, call: Call) -> None:
        if not thread.calls:
            self._places[thread] = len(self.threads)
            self.threads.append(thread)
        thread.add(call)
        self._recent.add(thread)

    def classify(self) -> SessionChanges:
        verdicts = self._judge_session() if self._one_session else self._judge_sessionless()
        dropped, left_out = [], Counter[str]()
        for thread, new in verdicts.items():
            old, self._verdicts[thread] = self._verdicts.get(thread, _UNSEEN), new
            if old == new:
                continue
            self._kept += new.is_kept - old.is_kept
            left_out.update(new.left_out)
            left_out.subtract(old.left_out)
            known = old.left_out.get(SIDE_CALLS, 0)
            if old is not _UNSEEN and (old.is_kept, old.is_side) != (new.is_kept, new.is_side):
                self._summarisers.forget(thread)
                dropped += [thread] if old.is_kept else []
                known = 0
            if new.is_kept or new.is_side:
                side_calls = thread.calls if new.is_side else thread.side_calls
                self._summarisers.add(thread, side_calls[known:])
        kept = [thread for thread, verdict in verdicts.items() if verdict.is_kept]
        self._summarisers.search(kept, is_alone=self._kept == 1)
        credited = self._summarisers
        return SessionChanges(kept, dropped, left_out, credited.count, credited.usage)

    def _judge_session(self) -> dict[Thread, _Verdict]:
        main = max(
            self.threads, key=lambda t: (t.continued, not t.opens_with_side_task, len(t.calls))
        )
        uncontinued = (t for t in self.threads if t is not main and not t.continued)
        side = {t for t in uncontinued if _is_side_thread(t, main)}
        earlier = [self._whole] if self._whole else []
        kept = dict.fromkeys(self._joined([x for x in self.threads if x not in side]))
        return {x: _verdict(x, x in kept, x in side) for x in (*kept, *self.threads, *earlier)}

    def _judge_sessionless(self) -> dict[Thread, _Verdict]:
        """Judge the threads with recent calls, since a neighbour's next may show what they are."""
        verdicts = {}
        for at in sorted(self._places[thread] for thread in self._recent):
            thread = self.threads[at]
            is_lone_task = not thread.continued and thread.opens_with_side_task
            is_side = is_lone_task and _is_about_a_neighbour(self.threads, at)
            verdicts[thread] = _verdict(thread, not is_side, is_side)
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


class _SummariserUsage:
    """Credits the tokens of each summariser call to the step that was sent its summary.

    Each search for that step resumes where it stopped, so no step is looked at twice.
    """

    def __init__(self) -> None:
        self.usage: dict[Step, Json] = {}
        self.count = 0
        """How many of the calls are credited to a step."""
        self._by_thread: dict[Thread, list[_Search]] = {}
        self._by_step: dict[Step, list[_Search]] = {}
        self._open: dict[_Search, None] = {}

    def add(self, thread: Thread, side_calls: Iterable[Call]) -> None:
        searches = [_Search(call, call.number) for call in side_calls if asks_for_summary(call)]
        self._by_thread.setdefault(thread, []).extend(searches)
        self._open |= dict.fromkeys(searches)

    def forget(self, thread: Thread) -> None:
        """Drop the thread's side calls, and look anew for those that counted in its steps."""
        for search in [each for step in thread.steps for each in self._by_step.get(step, ())]:
            self._restart(search)
        for search in self._by_thread.pop(thread, ()):
            self._assign(search, None)
            self._open.pop(search, None)

    def search(self, conversations: Sequence[Thread], is_alone: bool) -> None:
        """Look through the new steps of these conversations. `is_alone` if there is no other."""
        for search in self._open:
            if search.step and search.step.reply.index < 0:  # A retry took the step back.
                self._restart(search)
        since = min((search.number for search in self._open), default=None)
        if since is None:
            return
        steps = [step for thread in conversations for step in _steps_after(thread.steps, since)]
        steps.sort(key=_step_number)
        for search in list(self._open):
            self._look(search, _steps_after(steps, search.number, _REACH - search.seen), is_alone)
            if search.seen >= _REACH:
                del self._open[search]

    def _look(self, search: _Search, steps: Sequence[Step], is_alone: bool) -> None:
        if not steps:
            return
        search.number, search.seen = _step_number(steps[-1]), search.seen + len(steps)
        if search.is_verbatim:
            return
        if step_with_it := next(
            (step for step in steps if _has_summary_of(step, search.call)), None
        ):
            search.is_verbatim, search.seen = True, max(search.seen, _REACH - _RETRY_REACH)
            self._assign(search, step_with_it)
        # An application may reword a summary, or fold it into a later one.
        elif is_alone and not search.step and not _is_for_a_title(search.call):
            self._assign(search, steps[0])

    def _restart(self, search: _Search) -> None:
        self._assign(search, None)
        search.number, search.seen, search.is_verbatim = search.call.number, 0, False
        self._open[search] = None

    def _assign(self, search: _Search, step: Step | None) -> None:
        old, search.step = search.step, step
        self.count += bool(step) - bool(old)
        if old:
            self._by_step[old].remove(search)
        if step:
            self._by_step.setdefault(step, []).append(search)
        for each in filter(None, (old, step)):
            self.usage[each] = _tokens(x.call for x in self._by_step[each])


def _verdict(thread: Thread, is_kept: bool, is_side: bool) -> _Verdict:
    if not is_kept:
        return _Verdict(False, is_side, {SIDE_CALLS: len(thread.calls)} if is_side else {})
    unanswered = thread.unanswered + (thread.steps[-1].reply.message is UNKNOWN_REPLY)
    counts = {SIDE_CALLS: len(thread.side_calls), REPEATED: thread.repeated, UNANSWERED: unanswered}
    return _Verdict(True, False, counts)


def _number(call: Call) -> int:
    return call.number


def _is_side_thread(thread: Thread, main: Thread) -> bool:
    first, last = thread.calls[0], thread.calls[-1]
    during = first.number < main.calls[-1].number and main.calls[0].number < last.number
    return during or thread.opens_with_side_task or _is_about(first, main)


def _is_about(call: Call, thread: Thread) -> bool:
    """Tell whether a call quotes a thread's first or recent messages, or they quote it."""
    text = "\n".join(message.text for message in call.prompt)
    stop = bisect_left(thread.steps, call.number, key=_step_number)
    earlier = thread.steps[max(0, stop - _NEARBY) : stop]
    entries = [entry for step in (thread.steps[0], *earlier) for entry in (*step.added, step.reply)]
    # Until the next turn, a message may still have its context around it.
    asked = call.prompt[-1] if is_side_task(call) else None
    return any(quotes(text, x.message) or quotes(x.message.text, asked) for x in entries)


def _is_about_a_neighbour(threads: list[Thread], at: int) -> bool:
    thread = threads[at]
    near = threads[max(0, at - 8 * _NEARBY) : at + _NEARBY][::-1]
    return any(
        (other.continued or not other.opens_with_side_task) and _is_about(thread.calls[0], other)
        for other in near
    )


def _steps_after(steps: Sequence[Step], number: int, most: int | None = None) -> Sequence[Step]:
    start = bisect_right(steps, number, key=_step_number)
    return steps[start : None if most is None else start + most]


def _step_number(step: Step) -> int:
    return step.call.number


def _tokens(calls: Iterable[Call]) -> Json:
    used = Counter[str]()
    for call in calls:
        for name in ("input_tokens", "output_tokens"):
            used[f"summariser_{name}"] += call.report.get(name, 0)
    return dict(+used)


def _has_summary_of(step: Step, call: Call) -> bool:
    return any(quotes(message.text, call.reply) for message in step.call.prompt[:3])


def _is_for_a_title(call: Call) -> bool:
    """Tell a reply too short for a summary, as to "Summarise this chat in five words"."""
    return call.reply is not None and len(call.reply.text) < 60
