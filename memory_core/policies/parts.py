"""Divides a window into the parts that can leave it, in the order in which they do."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import attrgetter
from typing import Literal, NamedTuple

from memory_core.messages import Message, makes_calls
from memory_core.policies.window import Window

_TURN = attrgetter("turn")


class Part(NamedTuple):
    """Messages that leave together. What stays without them is still a valid prompt."""

    kind: Literal["turn", "round", "reply"]
    messages: Sequence[Message]
    """Of a turn that gives up its rounds first, only those that remain after the rounds."""
    needs: Sequence[Message] = ()
    """The messages beside which it must fit, or else it is of no use to make room for it."""

    @property
    def turn(self) -> int:
        return self.messages[0].turn


class Parts:
    """The parts of a window as it stands. Instructions and pinned turns are in none of them.

    Parts are found only as far as they are asked for, so a long window costs no more than a short
    one. Ask anew after evicting any.
    """

    def __init__(self, window: Window, keep_first: int) -> None:
        self._window = window
        self._first_unkept = window.first_turn + keep_first if keep_first else 0
        self._start = self._current = window.opening_instructions()
        self.essentials: list[Message] = []
        """The newest user message and the newest round, unless their turn is pinned."""
        if newest := window.newest():
            self._current = bisect_left(window.held, newest.turn, self._start, key=_TURN)
            if newest.turn not in window.pinned_turns:
                self.essentials = [window.held[self._current], *_newest_round(window.held)]

    def fixed(self) -> list[Message]:
        """List the instructions and the pinned turns."""
        window = self._window
        if not window.pinned_turns:
            return list(window.instructions.values())
        return [m for m in window.held if m.kind == "system" or m.turn in window.pinned_turns]

    def whole_turns(self) -> Iterator[list[Message]]:
        """Yield the earlier turns that `keep_first` does not keep, oldest first."""
        return (turn for turn in self._earlier_turns() if turn[0].turn >= self._first_unkept)

    def earlier(self) -> Iterator[Part]:
        """Yield the same turns as parts. The one before the current gives up its rounds first."""
        previous = self.previous_turn()
        for turn in self.whole_turns():
            if turn[0].turn == previous:
                rounds, rest = self._split(turn)
                yield from rounds
                yield Part("turn", rest)
            else:
                yield Part("turn", turn)

    def in_order(self) -> Iterator[Part]:
        """Yield every part: earlier turns, the remaining rounds, the kept turns, and the reply."""
        yield from self.earlier()
        if self._first_unkept:
            turns = (turn for turn in self._earlier_turns() if turn[0].turn < self._first_unkept)
            kept = [self._split(turn) for turn in turns][::-1]
        else:
            kept = []
        for rounds, _ in kept:
            yield from rounds
        current = _rounds(self._window.held[self._current + 1 :]) if self.essentials else []
        yield from (Part("round", messages, self.essentials) for messages in current[:-1])
        yield from (Part("turn", rest, self.essentials) for _, rest in kept)
        if current and not makes_calls(current[-1][0]):
            yield Part("reply", current[-1], self.essentials)

    def previous_turn(self) -> int | None:
        """Return the number of the held turn before the current one."""
        held = self._window.held
        before = (held[index] for index in range(self._current - 1, -1, -1))
        return next((message.turn for message in before if message.kind != "system"), None)

    def _earlier_turns(self) -> Iterator[list[Message]]:
        window = self._window
        for number, messages in groupby(islice(window.held, self._start, self._current), _TURN):
            turn = [message for message in messages if message.kind != "system"]
            if turn and number not in window.pinned_turns:
                yield turn

    def _split(self, turn: list[Message]) -> tuple[list[Part], list[Message]]:
        """Part an earlier turn's rounds from the rest: its user message and its final reply."""
        end = len(turn)
        while end > 1 and turn[end - 1].kind != "tool":
            end -= 1
        rest = [turn[0], *turn[end:]]
        needs = [*rest, *self.essentials]
        return [Part("round", messages, needs) for messages in _rounds(turn[1:end])], rest


def _rounds(messages: Iterable[Message]) -> list[list[Message]]:
    """Group each assistant message with its results."""
    rounds: list[list[Message]] = []
    for message in messages:
        if message.kind == "tool" and rounds:
            rounds[-1].append(message)
        elif message.kind != "system":
            rounds.append([message])
    return rounds


def _newest_round(held: list[Message]) -> list[Message]:
    """Return the round that ends the window. There is none after a reply or a user message."""
    results = []
    for message in reversed(held):
        if message.kind == "tool":
            results.append(message)
        elif message.kind != "system":
            return [message, *results] if results else []
    return []
