"""Fills the rooms that an extended window leaves: with the summary, the profile and recall."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from memory_core.blocks import block
from memory_core.counting import FUNCTION, Counter
from memory_core.engine.attachments import as_text
from memory_core.engine.carrier import (
    NO_SYSTEM_MESSAGE,
    through_template,
    with_blocks,
)
from memory_core.engine.rolling import summary_block, within
from memory_core.json_data import Json
from memory_core.messages import Message, data_of
from memory_core.policies.extended import ExtendedWindow
from memory_core.policies.recall import Recalling
from memory_core.policies.window import Window
from memory_core.records import Attachment, Embedded, Recalled, Summarised

Found = tuple[Recalled, ...]
Search = Callable[[int], tuple[Found, Found, str]]
"""From a room in tokens to what fits in it, the best that do not, and the former's lines."""


class Outside(Protocol):
    """What a change needs that is not in its conversation's head."""

    def profile(self, room: int | None) -> tuple[str, int, str]:
        """The block, its tokens, and what a step stores in its place. Empty if there is none."""

    def search(
        self, question: Message, held: Sequence[Message], new: Sequence[Message], semantic: bool
    ) -> AbstractContextManager[Search | None]:
        """Among the evicted messages before the question. `new` are this change's own."""

    def vectors(self, messages: Iterable[Message]) -> list[Embedded]:
        """Those that are at hand."""


class Extras(NamedTuple):
    attachments: list[Attachment]
    texts: dict[str, str]
    """What to store for each attachment's ref."""
    profile: str
    recalled: Found
    missed: Found
    block: str
    """Of the recalled messages."""


NO_EXTRAS = Extras([], {}, "", (), (), "")


class Filler:
    """Works out one prompt's extras. Each is counted in its message, so the total is exact."""

    def __init__(
        self, policy: ExtendedWindow, window: Window, counter: Counter, context: tuple[str, int]
    ) -> None:
        """The window is ready to send and holds a user message. `context` is text and tokens."""
        self._policy, self._window, self._counter = policy, window, counter
        self._rooms = policy.rooms(window, window.reserved)
        limit = policy.max_tokens
        self._left = limit - window.tokens - window.reserved if limit else sum(self._rooms)
        self._first = next(m for m in window.held if m.kind == "user")
        self._newest = next(m for m in reversed(window.held) if m.kind == "user")
        self._blocks: dict[int, dict[str, str]] = {self._first.seq: {}}
        self._blocks[self._newest.seq] = {"context": context[0]}
        self._tokens = {self._first.seq: self._first.tokens}
        self._tokens[self._newest.seq] = self._newest.tokens + context[1]
        self._extras = Extras([], {}, "", (), (), "")

    def fill(self, summary: Summarised, outside: Outside, new: Sequence[Message]) -> Extras:
        policy = self._policy

        def summary_in(room: int) -> tuple[str, str]:
            written, lines = summary.written, summary.lines
            if summary.tokens > room:
                written, (lines, _) = within(summary, self._counter, room)
            return (summary_block(written, lines),) * 2

        if summary.tokens:
            self._lead("summary", self._rooms.summary, summary_in)
        if policy.profile:
            text = self._lead("profile", self._rooms.profile, lambda n: outside.profile(n)[::2])
            self._extras = self._extras._replace(profile=text)
        if isinstance(policy, Recalling):
            semantic = policy.retriever == "semantic"
            with outside.search(self._newest, self._window.held, new, semantic) as search:
                if search:
                    self._recall(policy, search)
        return self._extras

    def _lead(self, kind: str, cap: int, within_room: Callable[[int], tuple[str, str]]) -> str:
        """Start the first user message with a block, if any fits. Returns the block."""
        room = cap = min(cap, self._left)
        while room > 0:
            text, stored = within_room(room)
            if not text:
                break
            cost = self._cost_in(self._first, kind, text)
            if cost <= cap:
                self._blocks[self._first.seq][kind] = text
                self._tokens[self._first.seq] += cost
                self._attach(kind, stored, cost, self._first.seq)
                return text
            room -= cost - cap
        return ""

    def _recall(self, policy: Recalling, search: Search) -> None:
        held = self._window.held
        system = held[0] if held[0].kind == "system" else None
        # A system message made for the purpose would count toward the limit in messages.
        has_place = system is not None or len(held) != policy.max_messages
        template = policy.template if policy.placement == "system" and has_place else ""
        carrier = system if template else self._newest

        def cost_of(lines: str) -> int:
            if not template:
                return self._cost_in(self._newest, "recalled", block("recalled", lines))
            data: Json = data_of(system) if system else NO_SYSTEM_MESSAGE
            whole = through_template(data, template, block("recalled", lines))
            return self._counter.message(whole) - (system.tokens if system else 0)

        cap = self._left if policy.max_tokens else self._rooms.recall
        marks = cost_of("")
        room = cap - marks
        while True:
            recalled, missed, lines = search(max(room, 0))
            self._extras = self._extras._replace(missed=missed)
            if not recalled or room <= 0:
                return
            # An encoding's lines add up, which spares tokenising all of them again.
            adds_up = not template and self._counter.name != FUNCTION
            summed = sum([hit.tokens for hit in recalled])
            cost = marks + summed if adds_up else cost_of(lines)
            if cost <= cap:
                self._extras = self._extras._replace(
                    recalled=recalled, block=block("recalled", lines)
                )
                self._attach("recalled", template, cost, carrier.seq if carrier else None)
                return
            room = min(summed - 1, summed * (cap - marks) // (cost - marks))

    def _cost_in(self, message: Message, kind: str, text: str) -> int:
        blocks = {**self._blocks[message.seq], kind: text}
        whole = self._counter.message(with_blocks(data_of(message), blocks))
        return max(whole - self._tokens[message.seq], 0)

    def _attach(self, kind: str, stored: str, cost: int, seq: int | None) -> None:
        ref = as_text(stored).ref if stored else ""
        self._extras.texts[ref] = stored
        self._extras.attachments.append(Attachment(kind, ref, cost, seq))
        self._left -= cost
