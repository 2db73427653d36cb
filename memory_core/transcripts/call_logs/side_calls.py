"""Calls that an application makes about a conversation, such as for its title or its summary."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from memory_core.json_data import Json
from memory_core.transcripts.call_logs.call import Call
from memory_core.transcripts.call_logs.history import Step
from memory_core.transcripts.call_logs.thread import Thread
from memory_core.transcripts.call_logs.wording import asks_for_summary, is_chore, quotes

# How far from a side call, in threads or in side calls, its conversation is looked for.
_NEARBY = 32


class Sorted(NamedTuple):
    """The calls of one session."""

    conversations: list[Thread]
    side_calls: int
    summarisers: int
    """How many of the side calls wrote a summary."""
    usage: dict[Step, Json]
    """What those used, by the step that came next."""


class _Search(NamedTuple):
    """How far the step that carries a summariser's reply has been looked for."""

    tokens: Json
    number: int = 0
    """Of the last call that was looked at."""
    step: Step | None = None
    is_over: bool = False


class Sorter:
    """Tells one session's conversations from its side calls.

    It remembers what it has worked out, so that sorting again after each call costs little.
    """

    def __init__(self, one_session: bool) -> None:
        self.threads: list[Thread] = []
        self._one_session = one_session
        self._is_aside: dict[Thread, bool] = {}
        self._sorted_until = 0
        """The number of the newest call at the last sorting."""
        self._kept: list[Thread] = []
        self._parts: list[Thread] = []
        self._whole = Thread()
        self._searches: dict[int, _Search | None] = {}
        """By the number of a side call. None if it asks for no summary."""

    def sorted(self) -> Sorted:
        aside = self._aside_in_session() if self._one_session else self._aside_among_strangers()
        kept = [thread for thread in self.threads if thread not in aside]
        kept = self._joined(kept) if self._one_session else kept
        side_calls = [call for thread in kept for call in thread.side_calls]
        side_calls += [call for thread in aside for call in thread.calls]
        if not set(self._kept) <= set(kept):
            self._searches.clear()
        self._kept = kept
        usage, summarisers = self._usage(kept, side_calls)
        return Sorted(kept, len(side_calls), summarisers, usage)

    def _aside_in_session(self) -> set[Thread]:
        main = max(self.threads, key=lambda t: (t.continued, not t.opens_with_chore, len(t.calls)))
        return {t for t in self.threads if t is not main and not t.continued and _serves(t, main)}

    def _aside_among_strangers(self) -> set[Thread]:
        aside = set()
        for at, thread in enumerate(self.threads):
            if thread.continued or not thread.opens_with_chore:
                continue
            if thread.calls[-1].number > self._sorted_until - _NEARBY:
                self._is_aside[thread] = _is_about_a_neighbour(self.threads, at)
            if self._is_aside[thread]:
                aside.add(thread)
        self._sorted_until = max((thread.calls[-1].number for thread in self.threads), default=0)
        return aside

    def _joined(self, threads: list[Thread]) -> list[Thread]:
        """Join threads that follow one another. Those that overlap stay several conversations."""
        if len(threads) == 1 or any(
            one.calls[-1].number > other.calls[0].number for one, other in pairwise(threads)
        ):
            return threads
        if self._parts != threads[: len(self._parts)]:
            self._whole = Thread()
        self._parts = threads
        done = self._whole.calls[-1].number if self._whole.calls else 0
        for thread in threads:
            for call in thread.calls[bisect_right(thread.calls, done, key=_number) :]:
                self._whole.add(call)
        return [self._whole]

    def _usage(
        self, conversations: Sequence[Thread], side_calls: Sequence[Call]
    ) -> tuple[dict[Step, Json], int]:
        """Return what summariser calls used, by the step that came next, and how many they were."""
        steps: list[Step] = []
        used: dict[Step, Json] = {}
        found = 0
        for call in side_calls:
            if call.number not in self._searches:
                is_summariser = asks_for_summary(call)
                self._searches[call.number] = _Search(_tokens(call)) if is_summariser else None
            if not (search := self._searches[call.number]):
                continue
            if search.step and search.step.reply.index < 0:  # A retry took the step back.
                search = _Search(search.tokens)
            if not search.is_over:
                steps = steps or sorted((s for t in conversations for s in t.steps), key=_place)
                search = _searched(search, call, steps, len(conversations) == 1)
                self._searches[call.number] = search
            if step := search.step:
                found += 1
                used[step] = _added(used[step], search.tokens) if step in used else search.tokens
        return used, found


def _searched(search: _Search, call: Call, steps: list[Step], is_alone: bool) -> _Search:
    """Look on for the step whose prompt has the summary."""
    start = bisect_left(steps, call.number, key=_place)
    later = steps[start : start + 8 * _NEARBY]
    unseen = later[bisect_right(later, search.number, key=_place) :]
    if carrier := next((step for step in unseen if _carries(step, call)), None):
        return search._replace(step=carrier, is_over=True)
    if not later:
        return search
    # An application may reword a summary, or fold it into a later one.
    step = later[0] if is_alone and not _is_for_a_title(call) else None
    return _Search(search.tokens, _place(later[-1]), step, len(later) == 8 * _NEARBY)


def _tokens(call: Call) -> Json:
    names = (name for name in ("input_tokens", "output_tokens") if call.report.get(name, 0) > 0)
    return {f"summariser_{name}": call.report[name] for name in names}


def _added(one: Json, other: Json) -> Json:
    return {name: one.get(name, 0) + other.get(name, 0) for name in one | other}


def _place(step: Step) -> int:
    return step.call.number


def _number(call: Call) -> int:
    return call.number


def _serves(thread: Thread, main: Thread) -> bool:
    first, last = thread.calls[0], thread.calls[-1]
    during = first.number < main.calls[-1].number and main.calls[0].number < last.number
    return during or thread.opens_with_chore or _is_about(first, main)


def _is_about(call: Call, thread: Thread) -> bool:
    text = "\n".join(said.text for said in call.prompt)
    stop = bisect_left(thread.steps, call.number, key=_place)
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


def _carries(step: Step, call: Call) -> bool:
    return any(quotes(said.text, call.reply) for said in step.call.prompt[:3])


def _is_for_a_title(call: Call) -> bool:
    """As in "Summarise this chat in five words"."""
    return call.reply is not None and len(call.reply.text) < 60
