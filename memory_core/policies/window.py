"""The window that a policy works on."""

from collections.abc import Callable, Collection

from memory_core.edits import Edit, EditKind, edited, edited_data
from memory_core.json_data import Json
from memory_core.messages import Message, data_of, instruction_key
from memory_core.records import Left, Record, Returned
from memory_core.spans import Spans, split_out, to_spans


class Window:
    """The held messages, and the circumstances of the decision at hand.

    Read any attribute, but change the messages only through the methods: they keep the totals
    right and give every eviction its record.
    """

    __slots__ = (
        "_instructions",
        "aside",
        "count",
        "departed",
        "edits",
        "first_turn",
        "held",
        "notes",
        "now",
        "pinned_turns",
        "priming",
        "profile_tokens",
        "records",
        "reserved",
        "spans",
        "summary_tokens",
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
    departed: list[Message]
    """What an extended window has evicted for a limit, until the engine has folded it."""
    summary_tokens: int
    profile_tokens: int

    def __init__(self, first_turn: int = 1, pinned_turns: frozenset[int] = frozenset()) -> None:
        self.held: list[Message] = []
        """In the order in which they are sent."""
        self.spans: Spans = ()
        self.tokens = 0
        """The sum over `held`."""
        self.edits: tuple[Edit, ...] = ()
        self.aside: tuple[Message, ...] = ()
        self.notes: dict[str, int] = {}
        """A few numbers of the policy's own, stored with the window."""
        self.first_turn = first_turn
        """The first turn since the last clear."""
        self.pinned_turns = pinned_turns
        self._instructions: dict[tuple[str, str], Message] | None = None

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

    def newest(self) -> Message | None:
        """Return the last held message that is no instruction."""
        for message in reversed(self.held):
            if message.kind != "system":
                return message
        return None

    def copy(self) -> "Window":
        twin = Window.__new__(Window)
        twin.first_turn = self.first_turn
        twin.pinned_turns = self.pinned_turns
        twin.held = self.held.copy()
        twin.spans = self.spans
        twin.tokens = self.tokens
        twin.edits = self.edits
        twin.aside = self.aside
        twin.notes = self.notes.copy()
        twin._instructions = self._instructions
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

    def evict(self, start: int, stop: int, reason: str, *numbers: int) -> None:
        """Evict `held[start:stop]`: the first for `reason`, and the others with it."""
        self.records.append(Left(self._remove(start, stop), self.turn, reason, numbers))

    def evict_around_instructions(self, start: int, stop: int, reason: str, *numbers: int) -> None:
        """Like `evict`, but any instruction among the messages stays."""
        taken: Spans = ()
        for index in range(stop - 1, start - 1, -1):
            if self.held[index].kind == "system":
                taken, stop = self._remove(index + 1, stop) + taken, index
        self.records.append(Left(self._remove(start, stop) + taken, self.turn, reason, numbers))

    def refuse(self, message: Message, reason: str, *numbers: int) -> None:
        """Record that the new message never enters."""
        spans = ((message.seq, message.seq + 1),)
        self.records.append(Left(spans, self.turn, reason, numbers, "refused"))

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
        self.restore(index)
        message = self.held[index]
        edit = Edit(message.seq, kind, keep, self.count(edited_data(data_of(message), kind, keep)))
        self.edits += (edit,)
        self._swap(index, edited(message, edit))

    def restore(self, index: int) -> None:
        """Undo any edit of `held[index]`."""
        if whole := self.held[index].whole:
            self._forget_edits([whole.seq])
            self._swap(index, whole)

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
        self.edits = tuple(edit for edit in self.edits if edit.seq not in seqs)
