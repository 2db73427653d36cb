"""The sliding window: the newest whole turns that fit."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import inf

from memory_core.errors import PromptTooLarge
from memory_core.messages import Message, makes_calls
from memory_core.policies.base import Policy
from memory_core.policies.parameters import (
    Count,
    Duration,
    Share,
    message_limit,
    parameter,
    token_limit,
)
from memory_core.policies.parts import Part, Parts
from memory_core.policies.thinking import (
    drop_plain_reasoning,
    drop_signatures,
    note_signature,
    reasoning_flag,
)
from memory_core.policies.well_formed import admit, awaits_results, drop_unanswered_round
from memory_core.policies.window import Window

_REPLY_LOST = "reply_lost"
_OVERSIZE = {"max_tokens": "oversize_tokens", "max_messages": "oversize_messages"}

Excess = tuple[str, int, int]
"""A limit that is exceeded, as an eviction's code, the size and the limit."""
IsOver = Callable[[int, int], object]
"""Says whether a prompt of so many tokens and so many messages is too large."""


@dataclass(frozen=True)
class SlidingWindow(Policy):
    name = "window"
    title = "Sliding window"
    description = (
        "Holds the newest whole turns within its limits, whichever binds first. Instructions "
        "and pinned turns stay, and a tool call is never parted from its results."
    )
    honours_pins = True
    checks_signatures = True

    max_messages: int | None = message_limit()
    max_tokens: int | None = token_limit(
        "The most tokens in a prompt, counting framing, tool definitions and context."
    )
    max_age: int | None = parameter(
        Duration(), "Age limit", "A turn leaves this long after it began.", phrase="{} old at most"
    )
    evict_to: float = parameter(
        Share(),
        "Evict down to (a share)",
        "Once over a limit, evict down to this share of it. Evicting in batches keeps the start "
        "of the prompt the same for longer, and so keeps prompt caches warm.",
        default=1.0,
        phrase="evicts to {}",
    )
    keep_first: int = parameter(
        Count(least=0),
        "First turns to keep",
        "The opening turns stay, unless the current turn needs their room.",
        default=0,
        phrase="keeps first {}",
    )
    mask_tools_after: int | None = parameter(
        Count(),
        "Mask tool results after",
        "A tool result is sent whole for this many steps, and as a short placeholder after.",
        phrase="masks tools after {}",
    )
    keep_reasoning: bool = reasoning_flag()

    def add(self, window: Window, message: Message) -> None:
        admit(window, message, self.keep_reasoning)
        if message.kind == "assistant":
            if not message.is_bare:
                note_signature(window, message)
            if self.mask_tools_after:
                _mask_results(window, message, self.mask_tools_after)
        elif message.kind == "user" and _REPLY_LOST in window.notes:
            self._drop_unanswered_question(window)
        # Room is made for a round only once all of it is there, since it may never fit.
        if message.kind == "user" or not awaits_results(window):
            self._trim(window)

    def prepare(self, window: Window) -> PromptTooLarge | None:
        drop_unanswered_round(window)
        excess = self._trim(window)
        if excess is None:
            return None
        reason, needed, limit = excess
        return PromptTooLarge(needed, limit, reason.removeprefix("max_"))

    def _trim(self, window: Window) -> Excess | None:
        """Evict until the window fits. If its essentials cannot, evict nothing and say why."""
        if self.max_age:
            self._drop_expired(window, self.max_age)
        if not self._is_full(window):
            return None
        if not self.keep_reasoning and window.held and not window.held[-1].is_bare:
            drop_plain_reasoning(window)  # The next turn would drop it anyway.
        if self._slide(window):
            return None
        parts = Parts(window, self.keep_first)
        if too_large := self._excess_of(window, parts.fixed(), parts.essentials):
            return too_large
        self._drop_oversize(window, parts)
        self._make_room(window)
        return None

    def _is_full(self, window: Window) -> bool:
        tokens, messages = self.max_tokens or inf, self.max_messages or inf
        return window.tokens + window.reserved > tokens or len(window.held) > messages

    def _slide(self, window: Window) -> bool:
        """Evict the oldest turn, if it is a question and a reply and that is all it takes.

        The general rule would do the same, but a chat comes here at nearly every turn.
        """
        held, start = window.held, window.opening_instructions()
        if self.evict_to < 1 or self.keep_first or window.pinned_turns or len(held) < start + 3:
            return False
        question, reply, following = held[start : start + 3]
        tokens = window.tokens + window.reserved
        excess = self._excess(tokens, len(held))
        if not (excess and reply.kind == "assistant" and following.kind == "user"):
            return False
        if self._excess(tokens - question.tokens - reply.tokens, len(held) - 2):
            return False
        window.evict(start, start + 2, *excess)
        if window.notes:
            drop_signatures(window)
        return True

    def _drop_oversize(self, window: Window, parts: Parts) -> None:
        """Evict first the parts for which evicting the older ones could not make room."""
        victims, fixed = _victims(window, parts.in_order(), self._excess), parts.fixed()
        for part in victims:
            if oversize := self._excess_of(window, fixed, part.needs, part.messages):
                reason, *numbers = oversize
                if part is victims[0]:  # It is next in any case.
                    reason, *numbers = self._excess_of(window, window.held) or oversize
                else:
                    reason = _OVERSIZE[reason]
                self._evict(window, part, reason, *numbers)

    def _make_room(self, window: Window) -> None:
        """Evict in order down to the limits, and then down to `evict_to`."""
        tokens, messages = window.tokens + window.reserved, len(window.held)
        if not self._excess(tokens, messages):
            return
        for part in _victims(window, Parts(window, self.keep_first).in_order(), self._excess):
            if excess := self._excess(window.tokens + window.reserved, len(window.held)):
                self._evict(window, part, *excess)
        if self.evict_to < 1:
            for over in filter(None, (self._excess(tokens, 0), self._excess(0, messages))):
                self._finish_batch(window, *over)

    def _finish_batch(self, window: Window, reason: str, size: int, limit: int) -> None:
        target = int(limit * self.evict_to)
        by_tokens = reason == "max_tokens"
        self._evict_while(
            window,
            Parts(window, self.keep_first).earlier(),
            lambda tokens, messages: (tokens if by_tokens else messages) > target,
            "token_batch" if by_tokens else "message_batch",
            (size, limit, target),
        )

    def _drop_expired(self, window: Window, max_age: int) -> None:
        while turn := next(Parts(window, self.keep_first).whole_turns(), None):
            age = window.now - turn[0].micros
            if age <= max_age * 1_000_000:
                return
            self._evict(window, Part("turn", turn), "max_age", -(-age // 1_000_000), max_age)

    def _drop_unanswered_question(self, window: Window) -> None:
        """Evict a question whose reply did not fit, since it would read as still open.

        One that still has rounds stays: it is a task, and they show what was done about it.
        """
        number = window.notes.pop(_REPLY_LOST)
        turns = Parts(window, self.keep_first).whole_turns()
        turn = next((turn for turn in turns if turn[0].turn == number), None)
        if turn and not any(map(makes_calls, turn)):
            self._evict(window, Part("turn", turn), "reply_too_large")

    def _evict_while(
        self,
        window: Window,
        parts: Iterable[Part],
        is_over: IsOver,
        reason: str,
        numbers: Sequence[int],
    ) -> None:
        for part in _victims(window, parts, is_over):
            if is_over(window.tokens + window.reserved, len(window.held)):
                self._evict(window, part, reason, *numbers)

    def _evict(self, window: Window, part: Part, reason: str, *numbers: int) -> list[Message]:
        """Evict a part for a limit, and return its messages. Defects do not pass here."""
        start, stop = _place_of(part, window.held)
        gone = [message for message in window.held[start:stop] if message.kind != "system"]
        if part.kind == "reply":
            window.notes[_REPLY_LOST] = part.turn
        window.evict_around_instructions(start, stop, reason, *numbers)
        drop_signatures(window)
        return gone

    def _excess(self, tokens: int, messages: int) -> Excess | None:
        if self.max_tokens and tokens > self.max_tokens:
            return "max_tokens", tokens, self.max_tokens
        if self.max_messages and messages > self.max_messages:
            return "max_messages", messages, self.max_messages
        return None

    def _excess_of(self, window: Window, *groups: Sequence[Message]) -> Excess | None:
        """Return the limit that a prompt of only these messages would exceed."""
        messages = [message for group in groups for message in group]
        return self._excess(window.reserved + sum([m.tokens for m in messages]), len(messages))


def _victims(window: Window, parts: Iterable[Part], is_over: IsOver) -> list[Part]:
    """List the first of `parts` that must go. A turn that goes takes its own rounds along."""
    tokens, messages = window.tokens + window.reserved, len(window.held)
    victims: list[Part] = []
    for part in parts if is_over(tokens, messages) else ():
        victims.append(part)
        tokens -= sum([message.tokens for message in part.messages])
        messages -= len(part.messages)
        if not is_over(tokens, messages):
            break
    if len(victims) < 2:
        return victims
    whole = {part.turn for part in victims if part.kind == "turn"}
    return [part for part in victims if part.kind == "turn" or part.turn not in whole]


def _place_of(part: Part, held: list[Message]) -> tuple[int, int]:
    """Find where a part starts and stops. A turn reaches over all that is left of it."""
    first = part.messages[0].seq
    start = next(index for index, message in enumerate(held) if message.seq == first)
    if part.kind != "turn":
        return start, start + len(part.messages)
    stop = start + 1
    while stop < len(held) and held[stop].kind != "user":
        stop += 1
    return start, stop


def _mask_results(window: Window, reply: Message, after: int) -> None:
    """Mask the results that `reply` makes old. Those before were masked at the reply before."""
    held, due = window.held, []
    masked_up_to = None
    for index in range(len(held) - 1, -1, -1):
        message = held[index]
        if message.kind == "assistant" and message is not reply:
            masked_up_to = message.step - after if masked_up_to is None else masked_up_to
            if message.step <= masked_up_to:
                break
        elif message.kind == "tool" and message.step <= reply.step - after:
            due.append(index)
    for index in reversed(due):
        if not held[index].whole and held[index].turn not in window.pinned_turns:
            window.edit(index, "mask")
