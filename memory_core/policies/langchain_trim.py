"""LangChain's `trim_messages`, as if called on the whole history after each message.

The function has no memory, but its cut only ever moves forward, so the result for one more
message follows from the result before.
"""

from dataclasses import dataclass

from memory_core.edits import EditKind, edited_data, lines_to_cut
from memory_core.errors import InvalidInput
from memory_core.messages import Message, data_of
from memory_core.policies.base import Policy
from memory_core.policies.parameters import Choice, Flag, parameter, token_limit
from memory_core.policies.window import Window

_TYPES = Choice(("human", "ai", "tool", "system", "function"), several=True)
_TYPE_OF_ROLE = {"user": "human", "assistant": "ai", "developer": "system"}


@dataclass(frozen=True)
class LangChainTrim(Policy):
    name = "langchain-trim"
    title = "LangChain trim_messages"
    description = (
        "Emulates trim_messages, with its own defaults: unless told otherwise it drops the "
        "system message, and cuts between a tool call and its results."
    )

    max_tokens: int | None = token_limit(
        "The most tokens kept. Tool definitions and context are not counted."
    )
    strategy: str = parameter(
        Choice(("last", "first")), "Strategy", "Which end of the history is kept.", default="last"
    )
    include_system: bool = parameter(
        Flag(), "Include system", "Keep a system message that opens the history.", default=False
    )
    start_on: tuple[str, ...] = parameter(
        _TYPES, "Start on", "Drop messages until one of these types comes first.", default=()
    )
    end_on: tuple[str, ...] = parameter(
        _TYPES, "End on", "Drop messages until one of these types comes last.", default=()
    )
    allow_partial: bool = parameter(
        Flag(), "Allow partial", "Keep the lines that fit of a message that won't.", default=False
    )

    def __post_init__(self) -> None:
        for name in ("start_on", "include_system"):
            if self.strategy == "first" and getattr(self, name):
                raise InvalidInput(f"In langchain-trim, {name} works only with strategy=last.")

    def add(self, window: Window, message: Message) -> None:
        window.notes.setdefault("opening_seq", message.seq)
        limit = self.max_tokens
        if limit and self.strategy == "first" and self._closes_start(window, message, limit):
            return
        if not self._may_end_on(message):
            window.set_aside(message, "end_on")
            return
        window.take_back()
        window.append(message)
        if self.strategy == "last":
            self._trim_start(window)

    def _may_end_on(self, message: Message) -> bool:
        return not self.end_on or _type_of(message) in self.end_on

    def _closes_start(self, window: Window, message: Message, limit: int) -> bool:
        """Under `strategy=first`, deal with the first message that overflows and all after it."""
        if "overflow" not in window.notes:
            used = window.priming + window.tokens + sum(other.tokens for other in window.aside)
            if used + message.tokens <= limit:
                return False
            window.notes["overflow"] = used + message.tokens
            cut = self._cut(window, message, limit - used)
            if cut and self._may_end_on(message):
                window.take_back()
                window.append(message)
                window.edit(-1, *cut)
                return True
        window.refuse(message, "start_is_full", limit)
        return True

    def _trim_start(self, window: Window) -> None:
        held = window.held
        opens_on_system = held[0].kind == "system" and held[0].seq == window.notes["opening_seq"]
        start = 1 if self.include_system and opens_on_system else 0
        if self.max_tokens and start < len(held):
            window.restore(start)
            # LangChain counts the system message as a list of its own, and so primes twice.
            priming = window.priming * (1 + start)
            while start < len(held) and window.tokens + priming > self.max_tokens:
                size = window.tokens + priming
                cut = self._cut(window, held[start], self.max_tokens - size + held[start].tokens)
                if cut:
                    window.edit(start, *cut)
                    break
                window.evict(start, start + 1, "max_tokens", size, self.max_tokens)
        while self.start_on and start < len(held) and _type_of(held[start]) not in self.start_on:
            window.evict(start, start + 1, "start_on")

    def _cut(self, window: Window, message: Message, room: int) -> tuple[EditKind, int] | None:
        """The most parts, or else lines, of `message` that fit in `room` tokens."""
        if not self.allow_partial or room < 0:
            return None
        data, from_end = data_of(message), self.strategy == "last"
        if isinstance(data.get("content"), list):
            parts: EditKind = "last_parts" if from_end else "first_parts"
            for keep in range(len(data["content"]) - 1, 0, -1):
                if window.count(edited_data(data, parts, keep)) <= room:
                    return parts, keep
        # LangChain measures the last lines in reverse order, and again as a list of their own.
        lines = lines_to_cut(data, from_end)[:: -1 if from_end else 1]
        low, high = 0, len(lines)
        while low < high:
            middle = (low + high + 1) // 2
            cost = window.priming + window.count({**data, "content": "".join(lines[:middle])})
            low, high = (middle, high) if cost <= room else (low, middle - 1)
        return ("last_lines" if from_end else "first_lines", low) if low else None


def _type_of(message: Message) -> str:
    return _TYPE_OF_ROLE.get(message.role, message.role)
