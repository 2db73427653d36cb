"""One conversation's history, rebuilt a call at a time."""

from collections.abc import Sequence
from functools import cached_property

from memory_core.transcripts.call_logs.alignment import (
    Prompt,
    agreement,
    anchor,
    last_replies,
    matched,
)
from memory_core.transcripts.call_logs.call import Call, Said, leading_systems
from memory_core.transcripts.call_logs.history import Entry, History, Step
from memory_core.transcripts.call_logs.settling import settle
from memory_core.transcripts.call_logs.wording import (
    alike,
    announces,
    instructions_of,
    is_chore,
    quotes,
    same_instructions,
    without_blocks,
)

UNKNOWN = Said({"role": "assistant", "content": None})
"""Holds the place of a reply that the log lacks, until a prompt shows it."""

_SIDE_CALLS_IN_A_ROW = 3


class Thread:
    """The system messages that open a prompt are no entries: `systems` sorts them out later."""

    def __init__(self) -> None:
        self.history = History()
        self.steps: list[Step] = []
        self.calls: list[Call] = []
        """All that it was given."""
        self.side_calls: list[Call] = []
        self.repeated = 0
        """Calls that were made again, so that their replies are not in the history."""
        self.unanswered = 0
        self.continued = False
        """Whether any prompt has held an earlier reply."""

    @cached_property
    def opens_with_chore(self) -> bool:
        return is_chore(self.calls[0])

    def add(self, call: Call) -> None:
        self.calls.append(call)
        lead = leading_systems(call.prompt)
        prompt = call.prompt[lead:]
        rivals = self._take_back_attempt(prompt)
        if not rivals:
            self._prefer_rival(prompt)
        at = self._anchor(prompt)
        if at is None and not rivals:
            at = self._anchor_past_side_calls(call, prompt)
        held = self.steps[-1].held() if self.steps else []
        if at is None:
            old = self._without_anchor(prompt, held)
        else:
            old = matched(prompt, self.history, held, at + 1, anchored=True)
            self.continued = True
        if self.steps:
            settle(self.history, self.steps, prompt, old)
        new = [
            None
            if self._is_addition(prompt, place)
            else self.history.append(prompt[place], call.began if _is_last(prompt, place) else None)
            for place in range(len(old), len(prompt))
        ]
        reply = self.history.append(call.reply or UNKNOWN, call.ended or call.began)
        # A window may slide until a system message from its middle opens it.
        systems = {e.said.key: e for e in held if e.said.kind == "system" and e not in old}
        entries = [*(systems.pop(said.key, None) for said in call.prompt[:lead]), *old, *new]
        self.steps.append(Step(call, entries, len(old) + lead, reply, at is not None, rivals))

    def likeness(self, call: Call) -> int:
        """How many messages speak for the call's going on from here, or repeating the last one."""
        prompt = call.prompt[leading_systems(call.prompt) :]
        step = self.steps[-1]
        if (at := self._anchor(prompt)) is not None:
            return 2 * agreement(prompt, at, step.held())
        if self._rival_in(prompt):
            return 2
        for back, earlier in enumerate(reversed(self.steps[-_SIDE_CALLS_IN_A_ROW - 1 :])):
            if earlier.anchored and _asks_the_same(earlier, prompt):
                return 2 * min(len(prompt), 16) - 3
            if back and (at := anchor(prompt, earlier.held(), self.history)) is not None:
                return 2 * agreement(prompt, at, earlier.held()) - 1
        return 0

    def _anchor(self, prompt: Prompt) -> int | None:
        return anchor(prompt, self.steps[-1].held(), self.history) if self.steps else None

    def _pop(self) -> Step:
        step = self.steps.pop()
        self.history.remove([*step.added, step.reply])
        return step

    def _take_back_attempt(self, prompt: Prompt) -> list[Call]:
        """If the prompt repeats one of this turn, undo the steps since. Gives its attempts."""
        for back, step in enumerate(reversed(self.steps), 1):
            if _asks_the_same(step, prompt) and not self._goes_on(step, prompt):
                for _ in range(back):
                    self._count_repeated(self._pop())
                return [*step.rivals, step.call]
            if step.asks or back == 32:
                break
        return []

    def _count_repeated(self, step: Step) -> None:
        self.repeated += step.call.reply is not None
        self.unanswered += step.call.reply is None

    def _goes_on(self, step: Step, prompt: Prompt) -> bool:
        """Whether a window that slid over repeated messages would also give this prompt."""
        if step.call.reply is None:
            return False
        at = self._anchor(prompt)
        if at is None:
            # An application that sends no past at all asks "yes" twice in the same words.
            return len(self.steps) > 1 and not last_replies(prompt) and self._sends_no_past()
        held = self.steps[-1].held()
        entries = step.entries[len(step.entries) - len(prompt) :]
        start = len(prompt) - 1
        while start and _adjoin(entries[start - 1], entries[start]):
            start -= 1
        pairs = zip(reversed(prompt[min(start, at) : at + 1]), reversed(held), strict=False)
        return all(alike(entry.said, said) for said, entry in pairs)

    def _sends_no_past(self) -> bool:
        return not self.steps[-1].anchored

    def _rival_in(self, prompt: Prompt) -> Call | None:
        newest = [prompt[at].key for at in last_replies(prompt)[:1]]
        rivals = self.steps[-1].rivals if self.steps else []
        return next((call for call in rivals if call.reply and call.reply.key in newest), None)

    def _prefer_rival(self, prompt: Prompt) -> None:
        """The application may have kept an earlier attempt's reply."""
        kept = self._rival_in(prompt)
        if kept and kept.reply and kept.reply.key != self.steps[-1].reply.said.key:
            others = [call for call in self.steps[-1].rivals if call is not kept]
            others.append(self._pop().call)
            self.add(kept)
            self.calls.pop()
            self.steps[-1].rivals = others

    def _anchor_past_side_calls(self, call: Call, prompt: Prompt) -> int | None:
        """Undo the last steps if this prompt shows that they were not part of the conversation."""
        if self.steps and self.steps[-1].reply.said is UNKNOWN:
            self._count_repeated(self._pop())
            return self._anchor(prompt)
        for back in range(1, min(_SIDE_CALLS_IN_A_ROW + 1, len(self.steps))):
            step, before = self.steps[-back], self.steps[-back - 1]
            chore = is_chore(step.call)
            other = not same_instructions(instructions_of(step.call), instructions_of(call))
            if not (chore or other or not step.anchored):
                break
            at = anchor(prompt, before.held(), self.history)
            used = chore and any(quotes(said.text, step.call.reply) for said in call.prompt[:3])
            if used or (at is not None and (chore or other or before.anchored or back == 1)):
                self.side_calls += reversed([self._pop().call for _ in range(back)])
                return self._anchor(prompt)
        return None

    def _without_anchor(self, prompt: Prompt, held: Sequence[Entry]) -> list[Entry | None]:
        """The entries for the start of a prompt that lacks the last reply."""
        if not self.steps:
            return []
        size = len(self.history.entries)
        replies = last_replies(prompt)
        known = [at for at in replies if self.history.equals(prompt[at], size)]
        stop = known[0] + 1 if known else 0
        if not replies or known[:1] == replies[:1]:
            questions = [at for at, said in enumerate(prompt) if said.kind == "user"]
            plain = [at for at in questions if not announces(prompt[at])]
            stop = max([stop, *(plain or questions)[-1:]])
        return matched(prompt, self.history, held, stop, anchored=False)

    @staticmethod
    def _is_addition(prompt: Prompt, place: int) -> bool:
        """Whether a message that no earlier prompt had is, by its own words, the application's."""
        said = prompt[place]
        kind = announces(said)
        if not kind or said.kind == "tool" or (said.kind == "assistant" and place):
            return False
        if said.kind == "user" and without_blocks(said.text) not in ("", said.text):
            return False
        beside = [*prompt[max(0, place - 1) : place], *prompt[place + 1 : place + 2]]
        if said.kind != "user" or any(n.kind == "user" and not announces(n) for n in beside):
            return True
        return kind == "summary" and place == 0 and not _is_last(prompt, place)


def _is_last(prompt: Prompt, place: int) -> bool:
    """Whether no reply follows it."""
    return all(prompt[at].kind != "assistant" for at in range(place, len(prompt)))


def _adjoin(one: Entry | None, other: Entry | None) -> bool:
    return bool(one and other and one.index + 1 == other.index)


def _asks_the_same(step: Step, prompt: Prompt) -> bool:
    """Context may differ between attempts, but not the replies or the last message."""
    before = step.call.prompt[leading_systems(step.call.prompt) :]
    if len(before) != len(prompt) or not prompt:
        return False
    one, other = before[-1], prompt[-1]
    if one.ids != other.ids or not (one.key == other.key or _differ_in_context(one, other)):
        return False
    return all(
        (old.key == new.key and old.ids == new.ids)
        or (old.kind == new.kind != "assistant" and announces(old) and announces(new))
        for old, new in zip(before[:-1], prompt[:-1], strict=True)
    )


def _differ_in_context(one: Said, other: Said) -> bool:
    return bool(announces(one) and announces(other)) and alike(one, other)
