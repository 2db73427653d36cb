"""`Evicting`, the base of every policy that keeps a valid prompt within limits."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from memory_core.errors import InvalidInput, PromptTooLarge
from memory_core.messages import Message, makes_calls
from memory_core.policies.agents import is_output, note_observation, rank_output
from memory_core.policies.base import Policy
from memory_core.policies.decisions import (
    Decision,
    Evict,
    Shorten,
    decision_in_words,
    part_for,
    reason_in_words,
)
from memory_core.policies.opening import note_unanswered
from memory_core.policies.parameters import (
    Count,
    Duration,
    Flag,
    Share,
    message_limit,
    parameter,
    token_limit,
)
from memory_core.policies.parts import Candidates, Part, Parts
from memory_core.policies.sections import HAS_EVICTED, MOST_SHARED, Section, total_claim
from memory_core.policies.thinking import (
    drop_plain_reasoning,
    drop_signatures,
    note_signature,
    reasoning_flag,
)
from memory_core.policies.well_formed import admit, awaits_results, drop_unanswered_round
from memory_core.policies.window import Window

_REPLY_LOST = "reply_lost"
# Oversize output leaves up to this much of the room to the rest of the window.
_OVERSIZE_SHARE = 0.5
_LEAST_OUTPUT = 30
_IN_MESSAGES = ("max_messages", "message_batch")
_OVERSIZE = {"max_tokens": "oversize_tokens", "max_messages": "oversize_messages"}

Reason = tuple[str, *tuple[int, ...]]
"""An eviction's code, and its numbers."""
Offer = Callable[[Parts], Iterable[Part]]
"""Gives the parts that are candidates in one phase of making room."""
Pressure = Callable[[int, int], Reason | None]
"""Gives the reason to evict from a prompt of so many tokens and messages, if there is one."""


@dataclass(frozen=True)
class Evicting(Policy):
    """A policy that only has to `choose` what goes when the prompt is too large.

    This class does the rest, and promises a prompt that providers accept: instructions first and
    never evicted, then a user message, each tool call with all its results, the newest user
    message present, and everything within the limits. It honours pins, leaves room for
    `sections`, and evicts nothing for a step that cannot fit anyway.
    """

    honours_pins = True
    checks_signatures = True
    offers_kept_rounds: ClassVar[bool] = False
    """Whether the rounds of the turns that `keep_first` keeps are candidates like any other."""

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
        "The opening turns stay, at least up to the first reply, unless the current turn needs "
        "their room.",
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
    shorten_oversize: bool = parameter(
        Flag(),
        "Shorten oversize output",
        "Shorten the newest round, reply or agent's observation if no prompt could hold it.",
        default=False,
    )

    def __post_init__(self) -> None:
        if not (
            isinstance(self.sections, tuple | list)
            and all(isinstance(each, Section) for each in self.sections)
        ):
            raise InvalidInput(
                f"The sections of the policy {self.name} must be a tuple of sections, as in "
                "sections = (SummarySection(),) with its comma."
            )
        kinds = [section.kind for section in self.sections]
        if len(set(kinds)) < len(kinds):
            raise InvalidInput(f"The policy {self.name} has two sections of one kind.")
        if (shared := round(sum(section.share for section in self.sections), 6)) > MOST_SHARED:
            raise InvalidInput(
                f"In the policy {self.name}, {self._shares_in_words()} would take {shared:.0%} of "
                f"the budget; keep to {MOST_SHARED:.0%}, so that the window has some."
            )

    @abstractmethod
    def choose(self, candidates: Sequence[Part], window: Window) -> Decision | list[Any]:
        """Pick what gives way. This is called again and again until the prompt fits.

        `candidates` are the turns and rounds that may go, oldest first; there is at least one.
        Return one of them, an `Evict` that also says why, or a `Shorten` for one of their messages.
        A list of those is carried out in order, but only for as long as something has to go.
        """

    @cached_property
    def tells_observations(self) -> bool:
        """Whether it needs to tell an agent's observations from what a person says."""
        return self.shorten_oversize

    def add(self, window: Window, message: Message) -> None:
        if message.kind == "user" and self.tells_observations:
            note_observation(window, message)
        if message.kind == "user" and self.keep_first:
            note_unanswered(window, message)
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
        return self._trim(window)

    def _trim(self, window: Window) -> PromptTooLarge | None:
        """Evict until the window fits. If its essentials cannot, evict nothing and say why."""
        if self.max_age:
            self._drop_expired(window, self.max_age)
        tokens, limit = window.tokens + window.reserved, self.max_tokens
        if limit and self.sections:
            claim = total_claim(self.sections, window, limit)
            tokens += claim.sent + claim.kept_free
        most_messages = self.max_messages
        if not ((limit and tokens > limit) or (most_messages and len(window.held) > most_messages)):
            return None
        if not self.keep_reasoning and window.held and not window.held[-1].is_bare:
            drop_plain_reasoning(window)  # The next turn would drop it anyway.
        return self._make_room(window)

    def _make_room(self, window: Window) -> PromptTooLarge | None:
        window.plan = []
        if self.shorten_oversize and self.max_tokens:
            self._shorten_essentials(window, self.max_tokens)
        parts = self._parts(window)
        if excess := self._excess_of(window, parts.fixed(), parts.essentials):
            code, needed, limit = excess
            return PromptTooLarge(needed, limit, code.removeprefix("max_"))
        self._drop_oversize(window, parts)
        if self.max_tokens and self.sections:
            self._make_room_for_sections(window, self.max_tokens)
        self._evict_to_limits(window)
        return None

    def _parts(self, window: Window) -> Parts:
        return Parts(window, self.keep_first, self.offers_kept_rounds)

    def _shorten_essentials(self, window: Window, limit: int) -> None:
        """Shorten the newest output, if it cannot fit beside what must stay and the kept turns."""
        parts, newest = self._parts(window), window.newest()
        latest = parts.essentials
        if latest and newest and newest.kind == "assistant" and newest not in latest:
            latest = [*latest, newest]
        output = [each for each in latest if each.kind != "user" or is_output(window, each)]
        fixed = window.reserved + _tokens_of(parts.fixed()) + _tokens_of(latest)
        for needed in (fixed + _tokens_of(parts.kept_without_rounds()), fixed):
            room = limit - needed + _tokens_of(output)
            if needed > limit and output and room >= _LEAST_OUTPUT * len(output):
                others = window.tokens + window.reserved - needed
                room = max(int(room * _OVERSIZE_SHARE), room - others, _LEAST_OUTPUT * len(output))
                for number, message in enumerate(sorted(output, key=lambda each: each.tokens)):
                    share = room // (len(output) - number)
                    if message.tokens > share:
                        reason = ("oversize_tokens", needed, limit)
                        cut = Shorten(message, share, rank=rank_output(window, message))
                        self._shorten(window, cut, reason, "")
                    room -= window.held[window.index_of(message)].tokens
                return

    def _evicts_batch(self, window: Window) -> bool:
        """Say whether to go on down to `evict_to` now, and not only to the limit."""
        return True

    def _drop_oversize(self, window: Window, parts: Parts) -> None:
        """Deal first with each part that evicting everything older could not make room for."""
        victims, fixed = _oldest_over(window, parts.in_order(), self._excess), parts.fixed()
        for victim in victims:
            part = victim
            while part.messages and (
                excess := self._excess_of(window, fixed, part.needs, part.messages)
            ):
                if victim is victims[0]:  # It is the oldest, so the plain reason is the true one.
                    reason: Reason = self._excess_of(window, window.held) or excess
                else:
                    reason = _OVERSIZE[excess[0]], excess[1], excess[2]
                over = 0 if excess[0] in _IN_MESSAGES else excess[1] - excess[2]
                window.excess, window.plan = over, []
                self._give_way(window, Candidates([part]), reason)
                window.plan = []
                seqs = {message.seq for message in part.messages}
                part = part._replace(messages=[m for m in window.held if m.seq in seqs])

    def _make_room_for_sections(self, window: Window, limit: int) -> None:
        """Evict older turns down to the window's own share.

        The turn before the current one and the current rounds matter more than the sections do, so
        they go only when they have borrowed all the room that the sections can spare.
        """
        claim = total_claim(self.sections, window, limit)
        needed = window.tokens + window.reserved + claim.sent + claim.kept_free
        if needed <= limit:
            return
        fixed = window.reserved + window.instruction_tokens()
        target = fixed + int(max(limit - fixed - claim.planned, 0) * self.evict_to)
        reason: Reason = ("make_room", needed, limit, target)
        if claim.kept_free:
            reason = ("recall_room", needed, limit, claim.kept_free)

        self._evict_down(window, Parts.before_previous_turn, target, reason)
        most = max(target, limit - claim.least)
        last = self._evict_down(window, Parts.unkept, most, reason)
        if last and last.turn == window.turn and self.evict_to < 1:
            batch = max(target, fixed + (most - fixed) * self.evict_to)
            self._evict_down(window, Parts.unkept, batch, reason)

    def _evict_to_limits(self, window: Window) -> None:
        """Evict down to the limits, and then down to `evict_to` of each one that was passed."""
        tokens, messages = window.tokens + window.reserved, len(window.held)
        if not self._excess(tokens, messages):
            return
        # A batch takes the rounds of a kept turn only where the limit itself has reached them.
        spares_kept = self.keep_first and any(self._parts(window).whole_turns())
        share = self.evict_to if self._evicts_batch(window) else 1
        self._evict_while(
            window, Parts.evictable, self._excess, (self.max_tokens or tokens) * share
        )
        if share == 1:
            return
        offer = Parts.unkept if spares_kept else Parts.unkept_or_kept_rounds
        if self.max_tokens and tokens > self.max_tokens:
            target = int(self.max_tokens * self.evict_to)
            reason = ("token_batch", tokens, self.max_tokens, target)
            self._evict_down(window, offer, target, reason)
        if self.max_messages and messages > self.max_messages:
            target = int(self.max_messages * self.evict_to)
            reason = ("message_batch", messages, self.max_messages, target)
            self._evict_while(
                window, offer, lambda _, held: reason if held > target else None, tokens * share
            )

    def _evict_down(self, window: Window, offer: Offer, most: float, reason: Reason) -> Part | None:
        return self._evict_while(
            window, offer, lambda size, _: reason if size > most else None, most
        )

    def _evict_while(
        self, window: Window, offer: Offer, pressure: Pressure, target: float
    ) -> Part | None:
        """Have `choose` pick among the offered parts while there is a reason. Return the last."""
        part, rounds_gone = None, 0
        while reason := pressure(window.tokens + window.reserved, len(window.held)):
            candidates = Candidates(offer(self._parts(window)))
            if not candidates:
                break
            over = max(window.tokens + window.reserved - int(target), 1)
            before, window.excess = part, 0 if reason[0] in _IN_MESSAGES else over
            part, is_plain = self._give_way(window, candidates, reason)
            rounds_gone = rounds_gone if before and before.turn == part.turn else 0
            if is_plain and part.kind == "turn" and rounds_gone:
                window.join_evictions(rounds_gone + 1)  # In the end the whole turn left.
            rounds_gone = rounds_gone + 1 if is_plain and part.kind == "round" else 0
        return part

    def _give_way(
        self, window: Window, candidates: Candidates, reason: Reason
    ) -> tuple[Part, bool]:
        """Carry out one decision. Return its part, and whether that left with no word of why."""
        decision, part = None, None
        while window.plan and part is None:  # What has gone since the plan was made is skipped.
            decision = window.plan.pop()
            part = part_for(decision, candidates)
        if part is None:
            decision = self.choose(candidates, window)
            if isinstance(decision, list) and decision:
                decision, window.plan = decision[0], decision[:0:-1]
            part = part_for(decision, candidates)
        if part is None:
            raise InvalidInput(
                f"The policy {self.name} chose {decision_in_words(decision)}. Its choose() "
                "must return one of the candidates, an Evict of one, or a Shorten of one of their "
                "messages."
            )
        why = reason_in_words(decision) if isinstance(decision, Evict | Shorten) else ""
        code, *numbers = reason
        if isinstance(decision, Shorten):
            if window.excess and self._shorten(window, decision, reason, why):
                return part, False
            why = "it could not be shortened" if window.excess else "shortening frees no message"
        elif code in _OVERSIZE.values():
            why = ""  # There was no choice.
        self._evict(window, part, code, *numbers, why=why)
        return part, not why

    def _shorten(self, window: Window, decision: Shorten, reason: Reason, why: str) -> bool:
        message = window.held[window.index_of(decision.message)]
        if decision.keep is not None:
            gaps = window.gaps_around(message, decision.keep)
        elif decision.tokens < message.tokens:
            gaps = window.gaps_to_fit(message, int(decision.tokens), decision.rank)
        else:
            return False
        if is_shorter := window.shorten(message, gaps, *reason, why=why):
            drop_signatures(window)
        return is_shorter

    def _evict(self, window: Window, part: Part, code: str, *numbers: int, why: str = "") -> None:
        """Evict a part for a limit. Defects of the transcript do not pass through here."""
        held = window.held
        start = window.index_of(part.messages[0])
        stop = start + len(part.messages)
        if part.kind == "turn":  # It takes along any rounds that it still has.
            stop = start + 1
            while stop < len(held) and held[stop].kind != "user":
                stop += 1
        elif part.kind == "reply":
            window.notes[_REPLY_LOST] = part.turn
        if self.sections:
            window.just_evicted += [m.whole or m for m in held[start:stop] if m.kind != "system"]
            window.notes[HAS_EVICTED] = 1
        window.evict_around_instructions(start, stop, code, *numbers, why=why)
        drop_signatures(window)

    def _drop_expired(self, window: Window, max_age: int) -> None:
        while turn := next(self._parts(window).whole_turns(), None):
            age = window.now - turn[0].micros
            if age <= max_age * 1_000_000:
                return
            self._evict(window, Part("turn", turn), "max_age", -(-age // 1_000_000), max_age)

    def _drop_unanswered_question(self, window: Window) -> None:
        """Evict a question whose reply did not fit, since it would read as still open.

        One that still has rounds stays: it is a task, and they show what was done about it.
        """
        number = window.notes.pop(_REPLY_LOST)
        turns = self._parts(window).whole_turns()
        turn = next((turn for turn in turns if turn[0].turn == number), None)
        if turn and not any(map(makes_calls, turn)):
            self._evict(window, Part("turn", turn), "reply_too_large")

    def _excess(self, tokens: int, messages: int) -> tuple[str, int, int] | None:
        """Return the limit that a prompt of this size exceeds: its code, the size and the limit."""
        if self.max_tokens and tokens > self.max_tokens:
            return "max_tokens", tokens, self.max_tokens
        if self.max_messages and messages > self.max_messages:
            return "max_messages", messages, self.max_messages
        return None

    def _excess_of(self, window: Window, *groups: Sequence[Message]) -> tuple[str, int, int] | None:
        """Return the limit that a prompt of only these messages would exceed."""
        messages = [message for group in groups for message in group]
        return self._excess(window.reserved + sum([m.tokens for m in messages]), len(messages))

    def _shares_in_words(self) -> str:
        return "the sections"


def _tokens_of(messages: Iterable[Message]) -> int:
    return sum([message.tokens for message in messages])


def _oldest_over(window: Window, parts: Iterable[Part], pressure: Pressure) -> list[Part]:
    """List the first of `parts` that would have to go. A turn stands for its own rounds too."""
    tokens, messages = window.tokens + window.reserved, len(window.held)
    victims: list[Part] = []
    for part in parts if pressure(tokens, messages) else ():
        victims.append(part)
        tokens -= part.tokens
        messages -= len(part.messages)
        if not pressure(tokens, messages):
            break
    whole = {part.turn for part in victims if part.kind == "turn"}
    return [part for part in victims if part.kind == "turn" or part.turn not in whole]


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
        edit = window.edit_of(held[index])
        if not (edit and edit.kind == "mask") and held[index].turn not in window.pinned_turns:
            window.edit(index, "mask")
