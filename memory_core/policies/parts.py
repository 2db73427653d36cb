"""Divides a window into the parts that can be evicted, and says which of them may go now."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, groupby, islice
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from memory_core.messages import Message, makes_calls
from memory_core.policies.opening import is_preamble, unanswered_turns
from memory_core.policies.window import Window

_TURN = attrgetter("turn")


class Part(NamedTuple):
    """Messages that leave together. What stays without them is still a valid prompt."""

    kind: Literal["turn", "round", "reply"]
    """A "reply" is the current turn's final one, which goes only when nothing else can."""
    messages: Sequence[Message]
    needs: Sequence[Message] = ()
    """The messages beside which it must fit, or else it is of no use to make room for it."""

    @property
    def tokens(self) -> int:
        return sum([message.tokens for message in self.messages])

    @property
    def turn(self) -> int:
        return self.messages[0].turn

    @property
    def rounds(self) -> list["Part"]:
        """List the rounds within a turn. Any of them may be evicted in its place."""
        return _split(self.messages, ())[0] if self.kind == "turn" else []

    def __repr__(self) -> str:
        first, last = self.messages[0].seq, self.messages[-1].seq
        return f"Part({self.kind}, seq {first} to {last}, {self.tokens} tokens)"


class Candidates(Sequence[Part]):
    """A list of parts that finds each one only when it is asked for.

    So a policy that takes the oldest costs no more on a long window than on a short one.
    """

    def __init__(self, parts: Iterable[Part]) -> None:
        self._rest = iter(parts)
        self._found = list(islice(self._rest, 1))

    def __bool__(self) -> bool:
        return bool(self._found)

    def __len__(self) -> int:
        return len(self._all())

    def __iter__(self) -> Iterator[Part]:
        for index in count():
            if index == len(self._found):
                self._found += islice(self._rest, 1)
                if index == len(self._found):
                    return
            yield self._found[index]

    def __getitem__(self, index: Any) -> Any:
        return (self._found if index == 0 else self._all())[index]

    def __repr__(self) -> str:
        return repr(self._all())

    def holding(self, message: Message) -> Part | None:
        """Return the part that has this message, or None if the message may not go."""
        for part in self:
            if part.messages[-1].seq >= message.seq:
                return part if any(each.seq == message.seq for each in part.messages) else None
        return None

    def find(self, message: Message, narrowest: bool) -> Part | None:
        """Return the part, or round within one, that starts with the message or else has it."""
        part = self.holding(message)
        if part is None or part.messages[0].seq == message.seq:
            return part
        inner = Candidates(part.rounds).holding(message)
        if narrowest:
            return inner or part
        return inner if inner and inner.messages[0].seq == message.seq else None

    def _all(self) -> list[Part]:
        self._found += self._rest
        return self._found


class Parts:
    """The parts of a window as it stands. Make it anew after evicting any.

    Instructions, pinned turns and the essentials are in none of them. The turn before the current
    one, and those that `keep_first` keeps, give up their rounds before their user message goes.
    """

    def __init__(self, window: Window, keep_first: int, offers_kept_rounds: bool = False) -> None:
        self._window, self._offers_kept_rounds = window, offers_kept_rounds
        kept = keep_first and max(keep_first, unanswered_turns(window) + 1)
        self._first_unkept = window.first_turn + kept if kept else 0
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

    def kept_without_rounds(self) -> list[Message]:
        """List the user messages and final replies of the earlier turns that `keep_first` keeps."""
        return [message for _, rest in self._kept() for message in rest]

    def whole_turns(self) -> Iterator[list[Message]]:
        """Yield the earlier turns that `keep_first` does not keep, oldest first."""
        return (turn for turn in self._earlier_turns() if turn[0].turn >= self._first_unkept)

    def before_previous_turn(self) -> Iterator[Part]:
        """Yield those turns as parts, but for the one before the current turn."""
        previous = self._previous_turn()
        return (Part("turn", turn) for turn in self.whole_turns() if turn[0].turn != previous)

    def unkept(self) -> Iterator[Part]:
        """Yield what may go without touching a turn that `keep_first` keeps, oldest first."""
        if self._offers_kept_rounds:
            yield from (part for rounds, _ in self._kept()[::-1] for part in rounds)
        for rounds, rest in self._earlier():
            yield from rounds or [rest]
        yield from self._current_rounds()

    def unkept_or_kept_rounds(self) -> Iterator[Part]:
        """Yield the same, and once no other earlier turn is left, a kept turn's rounds too."""
        if self._first_unkept and not (self._offers_kept_rounds or any(self.whole_turns())):
            yield from next((rounds for rounds, _ in self._kept() if rounds), ())
        yield from self.unkept()

    def evictable(self) -> Iterator[Part]:
        """Yield all that may go now. When nothing else is left, that is one last resort."""
        parts = self.unkept_or_kept_rounds()
        if first := next(parts, None):
            return chain([first], parts)
        return islice(self._last_resorts(self._kept()), 1)

    def in_order(self) -> Iterator[Part]:
        """Yield every part, as it would go if the oldest were always chosen.

        A turn that comes after its own rounds has only the messages that remain without them.
        """
        for rounds, rest in self._earlier():
            yield from (*rounds, rest)
        kept = self._kept()
        for rounds, _ in kept:
            yield from rounds
        yield from self._current_rounds()
        yield from self._last_resorts(kept)

    def _earlier(self) -> Iterator[tuple[list[Part], Part]]:
        """Yield each turn that is not kept: the rounds that must go first, and the rest."""
        previous = self._previous_turn()
        for turn in self.whole_turns():
            rounds, rest = _split(turn, self.essentials) if turn[0].turn == previous else ([], turn)
            yield rounds, Part("turn", rest)

    def _kept(self) -> list[tuple[list[Part], list[Message]]]:
        """List the rounds and the rest of each turn that `keep_first` keeps, latest first."""
        if not self._first_unkept:
            return []
        turns = (turn for turn in self._earlier_turns() if turn[0].turn < self._first_unkept)
        return [_split(turn, self.essentials) for turn in turns][::-1]

    def _current_rounds(self) -> Iterator[Part]:
        """Yield the current turn's rounds, but for its newest round or its reply."""
        if self.essentials:
            rounds = _rounds(islice(self._window.held, self._current + 1, None))
            earlier = next(rounds, [])
            for later in rounds:
                yield Part("round", earlier, self.essentials)
                earlier = later

    def _last_resorts(self, kept: list[tuple[list[Part], list[Message]]]) -> Iterator[Part]:
        # What a harness put before the task goes before the task does.
        for _, rest in sorted(kept, key=lambda turn: not is_preamble(self._window, turn[1])):
            yield Part("turn", rest, self.essentials)
        reply = self._window.newest()
        if self.essentials and reply and reply.kind == "assistant" and not makes_calls(reply):
            yield Part("reply", [reply], self.essentials)

    def _previous_turn(self) -> int | None:
        held = self._window.held
        for index in range(self._current - 1, -1, -1):
            if held[index].kind != "system":
                return held[index].turn
        return None

    def _earlier_turns(self) -> Iterator[list[Message]]:
        window = self._window
        for number, messages in groupby(islice(window.held, self._start, self._current), _TURN):
            turn = [message for message in messages if message.kind != "system"]
            if turn and number not in window.pinned_turns:
                yield turn


def finest(candidates: Iterable[Part]) -> list[Part]:
    """List the candidates, with a turn that still has rounds replaced by those."""
    return [each for part in candidates for each in part.rounds or [part]]


def _split(
    turn: Sequence[Message], essentials: Sequence[Message]
) -> tuple[list[Part], list[Message]]:
    """Part an earlier turn's rounds from the rest: its user message and its final reply."""
    end = len(turn)
    while end > 1 and turn[end - 1].kind != "tool":
        end -= 1
    rest = [turn[0], *turn[end:]]
    needs = [*rest, *essentials]
    return [Part("round", messages, needs) for messages in _rounds(turn[1:end])], rest


def _rounds(messages: Iterable[Message]) -> Iterator[list[Message]]:
    """Group each assistant message with its results."""
    group: list[Message] = []
    for message in messages:
        if message.kind == "tool" and group:
            group.append(message)
        elif message.kind != "system":
            if group:
                yield group
            group = [message]
    if group:
        yield group


def _newest_round(held: list[Message]) -> list[Message]:
    """Return the round that ends the window. There is none after a reply or a user message."""
    results = []
    for message in reversed(held):
        if message.kind == "tool":
            results.append(message)
        elif message.kind != "system":
            return [message, *results] if results else []
    return []
