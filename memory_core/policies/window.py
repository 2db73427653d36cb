"""`Window`: the messages that a policy holds, and the only ways to change them."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from numbers import Integral, Real
from operator import attrgetter
from typing import Any, TypeVar

from memory_core.edits import Edit, EditKind, Gap, edited, edited_data, texts_of, with_edit
from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import Message, data_of, instruction_key
from memory_core.policies.shortening import Line, Rank, gaps_around, gaps_to_fit, lines_of
from memory_core.records import Left, Record, Returned, Shortened
from memory_core.spans import Spans, split_out, to_spans, union

_LARGEST_NUMBER = 2**63
_SEQ, _TURN = attrgetter("seq"), attrgetter("turn")

T = TypeVar("T")


class Future:
    """A finished transcript, for the one policy that may read ahead."""

    def __init__(self, messages: Sequence[Json]) -> None:
        self.messages = messages
        """Each at its seq."""
        self.index: Any = None
        """What that policy has made of them, so that it reads them only once."""


class Window:
    """The messages that a policy holds now, and what it may know when it decides.

    Read any attribute, but change the messages only through the methods: they keep the totals
    right and give every eviction its record.
    """

    __slots__ = (
        "_derived",
        "_instructions",
        "_spare",
        "aside",
        "count",
        "edits",
        "excess",
        "first_turn",
        "future",
        "held",
        "just_evicted",
        "notes",
        "now",
        "pinned_turns",
        "plan",
        "priming",
        "records",
        "reserved",
        "section_tokens",
        "spans",
        "tokens",
        "turn",
    )

    count: Callable[[Json], int]
    """The conversation's counter."""
    priming: int
    """What any prompt costs beyond its messages."""
    reserved: int
    """What this prompt costs beyond its messages: priming, tool definitions and context."""
    now: int
    """In microseconds, like `Message.micros`."""
    turn: int
    records: list[Record]
    """Where evictions are recorded."""
    excess: int
    """While `choose` runs: the tokens that have yet to go, to the end of the batch."""
    plan: list[Any]
    """The decisions that `choose` has given and that are still to be carried out, last first."""
    future: Future | None
    """The whole transcript, if it is finished and is being replayed."""
    just_evicted: list[Message]
    """What a policy with sections has evicted for a limit, until the sections have been told."""
    section_tokens: dict[str, int]
    """What each section's text would take, by its kind."""

    def __init__(self, first_turn: int = 1, pinned_turns: frozenset[int] = frozenset()) -> None:
        self.held: list[Message] = []
        """In the order in which they are sent."""
        self.spans: Spans = ()
        self.tokens = 0
        """The sum over `held`."""
        self.edits: tuple[Edit, ...] = ()
        self.aside: tuple[Message, ...] = ()
        self.notes: dict[str, float] = {}
        """A few numbers of the policy's own, stored with the window."""
        self.first_turn = first_turn
        """The first turn since the last clear."""
        self.pinned_turns = pinned_turns
        self._instructions: dict[tuple[str, str], Message] | None = None
        self._derived: dict[int, tuple[Message, Any]] = {}
        self._spare: deque[Any] = deque(maxlen=1)

    @property
    def instructions(self) -> dict[tuple[str, str], Message]:
        """The different system and developer messages that are held, by `instruction_key`."""
        if self._instructions is None:
            self._instructions = {instruction_key(m): m for m in self.held if m.kind == "system"}
        return self._instructions

    def opening_instructions(self) -> int:
        """Count the instructions that stand before any other message."""
        for index, message in enumerate(self.held):
            if message.kind != "system":
                return index
        return len(self.held)

    def instruction_tokens(self) -> int:
        return sum([message.tokens for message in self.instructions.values()])

    def index_of(self, message: Message) -> int:
        """Find a message's place in `held`."""
        held = self.held
        index = bisect_left(held, message.seq, key=_SEQ)  # Only instructions are out of order.
        if index < len(held) and held[index].seq == message.seq:
            return index
        return next(index for index, each in enumerate(held) if each.seq == message.seq)

    def edit_of(self, message: Message) -> Edit | None:
        """Return how a held message differs from the history's, if it does."""
        if not message.whole:
            return None
        return next(edit for edit in reversed(self.edits) if edit.seq == message.seq)

    def when(self, message: Message) -> str:
        """Name a held message's time as the pages do: "turn 3", or "step 3.2" in a long turn."""
        turn = self._turn(message.turn)
        first_step = next(each.step for each in turn if each.kind != "system")
        number = message.step - first_step
        if number > 1 or (number and any(each.kind == "tool" for each in turn)):
            return f"step {message.turn}.{number}"
        return f"turn {message.turn}"

    def lines(self, message: Message) -> tuple[list[Line], str]:
        """Return the lines that shortening could take from a held message, and its other text."""
        edit = self.edit_of(message)
        if edit and edit.kind == "mask":
            return [], ""
        return lines_of(texts_of(data_of(message.whole or message)), edit.gaps if edit else ())

    def derived(self, messages: Iterable[Message], make: Callable[[Message], T]) -> dict[int, T]:
        """Return what `make` gives for each message, by seq, without making any of them twice.

        This is a cache for one function of the message alone. It keeps only the latest results.
        """
        known, made = self._derived, {}
        for message in messages:
            old = known.get(message.seq)
            made[message.seq] = old if old and old[0] is message else (message, make(message))
        self._derived = made
        return {seq: value for seq, (_, value) in made.items()}

    @contextmanager
    def borrowed(self, kind: type[T]) -> Iterator[T]:
        """Lend the index of this kind that the window or a copy of it used last, or a new one.

        One borrower has it at a time, and must first bring it up to date with the window.
        """
        try:
            spare = self._spare.pop()
        except IndexError:
            spare = None
        index = spare if isinstance(spare, kind) else kind()
        yield index
        self._spare.append(index)

    def newest(self) -> Message | None:
        """Return the last held message that is no instruction."""
        for message in reversed(self.held):
            if message.kind != "system":
                return message
        return None

    def question(self) -> Message | None:
        """Return the newest held user message, without reading through a long turn."""
        if (newest := self.newest()) is None:
            return None
        first = next(self._turn(newest.turn), None)
        if first and first.kind == "user":
            return first
        return next((message for message in reversed(self.held) if message.kind == "user"), None)

    def working_copy(
        self, count: Callable[[Json], int], priming: int, turn: int, records: list[Record]
    ) -> "Window":
        """Return a copy for a policy to work on, which writes its evictions to `records`."""
        twin = Window.__new__(Window)
        twin.first_turn = self.first_turn
        twin.pinned_turns = self.pinned_turns
        twin.held = self.held.copy()
        twin.spans = self.spans
        twin.tokens = self.tokens
        twin.edits = self.edits
        twin.aside = self.aside
        twin.notes = self.notes.copy()
        twin._instructions = self._instructions  # noqa: SLF001
        twin._derived = self._derived  # noqa: SLF001
        twin._spare = self._spare  # noqa: SLF001
        twin.future = None
        twin.count, twin.turn, twin.records = count, turn, records
        twin.priming = twin.reserved = priming
        twin.just_evicted, twin.section_tokens = [], {}
        return twin

    def hold(self, messages: list[Message], spans: Spans) -> None:
        """Hold just these messages, which are `spans`. The caller records what left."""
        self.held, self.spans, self._instructions = messages, spans, None
        self.tokens = sum(message.tokens for message in messages)

    def append(self, message: Message) -> None:
        seq, spans = message.seq, self.spans
        if spans and spans[-1][1] == seq:
            self.spans = (*spans[:-1], (spans[-1][0], seq + 1))
        else:
            self.spans = (*spans, (seq, seq + 1))
        self.held.append(message)
        self.tokens += message.tokens
        if message.kind == "system":
            self._instructions = self._instructions_with(message)

    def prepend(self, message: Message) -> None:
        self.insert(0, message)

    def insert(self, index: int, message: Message) -> None:
        if index == len(self.held):
            self.append(message)
            return
        after, before = split_out(self.spans, 0, index)
        self.spans = (*before, (message.seq, message.seq + 1), *after)
        self.held.insert(index, message)
        self.tokens += message.tokens
        if message.kind == "system":
            self._instructions = self._instructions_with(message)

    def evict(self, start: int, stop: int, reason: str, *numbers: float, why: str = "") -> None:
        """Evict `held[start:stop]`: the first for `reason`, and the others with it."""
        self._record_left(self._remove(start, stop), reason, numbers, "", why)

    def evict_around_instructions(
        self, start: int, stop: int, reason: str, *numbers: float, why: str = ""
    ) -> None:
        """Like `evict`, but any instruction among the messages stays."""
        taken: Spans = ()
        for index in range(stop - 1, start - 1, -1):
            if self.held[index].kind == "system":
                taken, stop = self._remove(index + 1, stop) + taken, index
        self._record_left(self._remove(start, stop) + taken, reason, numbers, "", why)

    def join_evictions(self, count: int) -> None:
        """Record the last `count` evictions as one, with the reason of the first."""
        joined = [record for record in self.records[-count:] if isinstance(record, Left)]
        spans = union(tuple(span for left in joined for span in left.spans), ())
        self.records[-count:] = [joined[0]._replace(spans=spans)]
        self.just_evicted.sort(key=_SEQ)

    def refuse(self, message: Message, reason: str, *numbers: float) -> None:
        """Record that the new message never enters."""
        self._record_left(((message.seq, message.seq + 1),), reason, numbers, "refused")

    def set_aside(self, message: Message, reason: str) -> None:
        """Refuse the new message for now, and keep it at hand for `take_back`."""
        self.refuse(message, reason)
        self.aside += (message,)

    def take_back(self) -> None:
        """Append all that was set aside."""
        if self.aside:
            for message in self.aside:
                self.append(message)
            self.records.append(Returned(to_spans(m.seq for m in self.aside), self.turn))
            self.aside = ()

    def edit(self, index: int, kind: EditKind, keep: int = 0) -> None:
        """Hold a masked or cut copy in place of `held[index]`. History keeps the original."""
        old = self.edit_of(self.held[index]) if kind == "no_reasoning" else None
        if old and old.gaps:
            self._apply(index, self._new_edit(index, "shortened_no_reasoning", 0, old.gaps))
        else:
            self._apply(index, self._new_edit(index, kind, keep))

    def gaps_to_fit(self, message: Message, tokens: int, rank: Rank | None) -> tuple[Gap, ...]:
        """Work out the gaps that bring a held message down to `tokens`."""
        old, data = self.edit_of(message), data_of(message.whole or message)
        data = edited_data(data, _shortened_kind(old))
        return gaps_to_fit(data, old.gaps if old else (), message.tokens, tokens, self.count, rank)

    def gaps_around(self, message: Message, kept: Iterable[Line]) -> tuple[Gap, ...]:
        """Work out the gaps that leave only these lines of a held message."""
        return gaps_around(sorted(kept), texts_of(data_of(message.whole or message)))

    def shorten(
        self, message: Message, gaps: tuple[Gap, ...], reason: str, *numbers: int, why: str = ""
    ) -> bool:
        """Hold the message with these gaps. Return False if that would not make it shorter."""
        old, index = self.edit_of(message), self.index_of(message)
        if old and old.kind == "mask":
            return False
        edit = self._new_edit(index, _shortened_kind(old), 0, gaps)
        if edit.tokens >= message.tokens:
            return False
        self._apply(index, edit)
        sizes = message.tokens, edit.tokens
        self.records.append(Shortened(message.seq, self.turn, *sizes, reason, numbers, why=why))
        return True

    def clear_result(
        self, index: int, placeholder: str, reason: str, *numbers: int, why: str = ""
    ) -> None:
        """Hold a placeholder in place of a tool result, even if that makes it longer."""
        edit = Edit(self.held[index].seq, "mask", 0, 0, placeholder=placeholder)
        self._clear(index, edit, reason, numbers, why)

    def clear_arguments(self, index: int, calls: Iterable[int], reason: str, *numbers: int) -> None:
        """Empty the arguments of a message's tool calls at these positions, beside any before."""
        old = self.edit_of(self.held[index])
        positions = tuple(sorted({*calls, *(old.calls if old else ())}))
        edit = Edit(self.held[index].seq, "no_arguments", 0, 0, calls=positions)
        self._clear(index, edit, reason, numbers, "")

    def restore(self, index: int) -> None:
        """Undo any edit of `held[index]`."""
        if whole := self.held[index].whole:
            self._forget_edits([whole.seq])
            self._swap(index, whole)

    def _turn(self, number: int) -> Iterator[Message]:
        """Yield a turn's held messages, without reading those before it."""
        held = self.held
        index = bisect_left(held, number, self.opening_instructions(), key=_TURN)
        while index < len(held) and held[index].turn == number:
            yield held[index]
            index += 1

    def _record_left(
        self,
        spans: Spans,
        reason: str,
        numbers: tuple[float, ...],
        occasion: str = "",
        why: str = "",
    ) -> None:
        for number in numbers:
            if type(number) is not int or abs(number) >= _LARGEST_NUMBER:
                numbers = tuple(storable_number(each, "An eviction's numbers") for each in numbers)
                break
        if not isinstance(reason, str):
            raise InvalidInput(f"An eviction's reason must be a code in text, not {reason!r}.")
        if spans:
            self.records.append(Left(spans, self.turn, reason, numbers, occasion, why))

    def _new_edit(self, index: int, kind: EditKind, keep: int, gaps: tuple[Gap, ...] = ()) -> Edit:
        message = self.held[index]
        data = edited_data(data_of(message.whole or message), kind, keep, gaps)
        return Edit(message.seq, kind, keep, self.count(data), gaps)

    def _clear(
        self, index: int, edit: Edit, reason: str, numbers: tuple[int, ...], why: str
    ) -> None:
        """Count an edit, apply it and record why, unless it would change nothing."""
        message = self.held[index]
        data = with_edit(data_of(message.whole or message), edit)
        if data != data_of(message):
            self._apply(index, edit._replace(tokens=self.count(data)))
            sizes = message.tokens, self.held[index].tokens
            self.records.append(Shortened(message.seq, self.turn, *sizes, reason, numbers, why=why))

    def _apply(self, index: int, edit: Edit) -> None:
        self.restore(index)
        self.edits += (edit,)
        self._swap(index, edited(self.held[index], edit))

    def _swap(self, index: int, message: Message) -> None:
        self.tokens += message.tokens - self.held[index].tokens
        self.held[index] = message
        if message.kind == "system":
            self._instructions = None

    def _instructions_with(self, message: Message) -> dict[tuple[str, str], Message]:
        """Copies of a window share the dict, so it is replaced and never changed."""
        return self.instructions | {instruction_key(message): message}

    def _remove(self, start: int, stop: int) -> Spans:
        gone = self.held[start:stop]
        if not gone:
            return ()
        del self.held[start:stop]
        for message in gone:
            self.tokens -= message.tokens
            if message.kind == "system":
                self._instructions = {
                    k: m for k, m in self.instructions.items() if m is not message
                }
        if self.edits and (seqs := {message.seq for message in gone if message.whole}):
            self._forget_edits(seqs)
        if start < len(self.held) - start:
            self.spans, taken = split_out(self.spans, start, stop)
            return taken
        # Nearer the end, only the last few of what may be very many spans are concerned.
        first, position = len(self.spans), len(self.held) + len(gone)
        while position > start:
            first -= 1
            position -= self.spans[first][1] - self.spans[first][0]
        kept, taken = split_out(self.spans[first:], start - position, stop - position)
        self.spans = self.spans[:first] + kept
        return taken

    def _forget_edits(self, seqs: Collection[int]) -> None:
        """Each of these messages has one edit. They are most often the oldest, so stop early."""
        edits = list(self.edits)
        places = (place for place, edit in enumerate(edits) if edit.seq in seqs)
        for place in reversed(list(islice(places, len(seqs)))):
            del edits[place]
        self.edits = tuple(edits)


def _shortened_kind(old: Edit | None) -> EditKind:
    return "shortened_no_reasoning" if old and old.kind.endswith("no_reasoning") else "shortened"


def storable_number(value: object, what: str) -> float:
    """Return a policy's number as a plain int or float, and refuse one that would not read back."""
    if not (isinstance(value, Real) and math.fabs(value) < _LARGEST_NUMBER):
        raise InvalidInput(f"{what} must be finite numbers below 2**63, and {value!r} is not.")
    return int(value) if isinstance(value, Integral) else float(value)
