"""Count what a summariser's call used in the step that is sent its summary."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from memory_core.json_data import Json
from memory_core.transcripts.call_logs.call import Call
from memory_core.transcripts.call_logs.history import Step
from memory_core.transcripts.call_logs.thread import Thread
from memory_core.transcripts.call_logs.wording import asks_for_summary, quotes

# How many steps after a summariser's call its summary is looked for.
_REACH = 256
# For how many steps more a retry may take back the step that was found.
_RETRY_REACH = 32


@dataclass(eq=False)
class _Search:
    """The search for the step that was sent one call's summary."""

    call: Call
    number: int
    """Of the last call that was looked at."""
    seen: int = 0
    step: Step | None = None
    is_carried: bool = False
    """Whether `step` has the summary word for word, and is not merely the next."""


class Summarisers:
    """One session's summariser calls. Each search goes on from where it was."""

    def __init__(self) -> None:
        self.usage: dict[Step, Json] = {}
        self.count = 0
        """How many of the calls belong to a step."""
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
        steps = sorted((s for t in conversations for s in _after(t.steps, since)), key=_number)
        for search in list(self._open):
            self._look(search, _after(steps, search.number, _REACH - search.seen), is_alone)
            if search.seen >= _REACH:
                del self._open[search]

    def _look(self, search: _Search, steps: Sequence[Step], is_alone: bool) -> None:
        if not steps:
            return
        search.number, search.seen = _number(steps[-1]), search.seen + len(steps)
        if search.is_carried:
            return
        if carrier := next((step for step in steps if _carries(step, search.call)), None):
            search.is_carried, search.seen = True, max(search.seen, _REACH - _RETRY_REACH)
            self._assign(search, carrier)
        # An application may reword a summary, or fold it into a later one.
        elif is_alone and not search.step and not _is_for_a_title(search.call):
            self._assign(search, steps[0])

    def _restart(self, search: _Search) -> None:
        self._assign(search, None)
        search.number, search.seen, search.is_carried = search.call.number, 0, False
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


def _after(steps: Sequence[Step], number: int, most: int | None = None) -> Sequence[Step]:
    start = bisect_right(steps, number, key=_number)
    return steps[start : None if most is None else start + most]


def _number(step: Step) -> int:
    return step.call.number


def _tokens(calls: Iterable[Call]) -> Json:
    used = Counter[str]()
    for call in calls:
        for name in ("input_tokens", "output_tokens"):
            used[f"summariser_{name}"] += call.report.get(name, 0)
    return dict(+used)


def _carries(step: Step, call: Call) -> bool:
    return any(quotes(said.text, call.reply) for said in step.call.prompt[:3])


def _is_for_a_title(call: Call) -> bool:
    """As in "Summarise this chat in five words"."""
    return call.reply is not None and len(call.reply.text) < 60
