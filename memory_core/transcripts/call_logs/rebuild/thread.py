"""Rebuild one conversation's history, a call at a time."""

from collections.abc import Sequence
from functools import cached_property

from memory_core.transcripts.call_logs.call import Call, LoggedMessage
from memory_core.transcripts.call_logs.rebuild.alignment import (
    Prompt,
    correct_history,
    count_agreeing,
    find_anchor,
    last_replies,
    match_entries,
)
from memory_core.transcripts.call_logs.rebuild.heuristics import (
    addition_kind,
    instructions_of,
    is_side_task,
    may_be_same,
    quotes,
    same_instructions,
    without_blocks,
)
from memory_core.transcripts.call_logs.rebuild.history import Entry, History, Step
from memory_core.transcripts.call_logs.rebuild.originals import with_originals

UNKNOWN_REPLY = LoggedMessage({"role": "assistant", "content": None})
"""Holds the place of a reply that the log lacks, until a prompt shows it."""

_SIDE_CALLS_IN_A_ROW = 3


class Thread:
    """A run of calls that continue one another, with the history and steps inferred from them.

    A call may undo earlier steps, by showing that they were retried or were side calls. The system
    messages that open a prompt get no entries here; `system_messages` deals with them later.
    """

    def __init__(self) -> None:
        self.history = History()
        self.steps: list[Step] = []
        self.calls: list[Call] = []
        """Every call that was added, whether it is a step or not."""
        self.side_calls: list[Call] = []
        self.repeated = 0
        """How many calls were made again, so that their replies are not in the history."""
        self.unanswered = 0
        self.continued = False
        """Whether any prompt has held an earlier reply."""

    @cached_property
    def opens_with_side_task(self) -> bool:
        return is_side_task(self.calls[0])

    def add(self, call: Call) -> None:
        """Align a call's prompt with the history, and append its new messages and its reply."""
        self.calls.append(call)
        lead = call.system_count
        prompt: Prompt = call.prompt[lead:]
        attempts = self._undo_retried_steps(prompt)
        if not attempts:
            self._restore_kept_attempt(prompt)
        prompt = self._with_originals(prompt)
        at = self._anchor(prompt)
        if at is None and not attempts:
            at = self._anchor_past_side_calls(call, prompt)
        held = self.steps[-1].held() if self.steps else []
        if at is None:
            old = self._without_anchor(prompt, held)
        else:
            old = match_entries(prompt, self.history, held, at + 1, anchored=True)
            self.continued = True
        if self.steps:
            correct_history(self.history, self.steps, prompt, old)
        new = [
            None
            if self._is_addition(prompt, place)
            else self.history.append(prompt[place], call.began if _is_last(prompt, place) else None)
            for place in range(len(old), len(prompt))
        ]
        reply = self.history.append(call.reply or UNKNOWN_REPLY, call.ended or call.began)
        # A window may slide until a system message from its middle opens it.
        systems = {e.message.key: e for e in held if e.message.kind == "system" and e not in old}
        entries = [*(systems.pop(message.key, None) for message in call.prompt[:lead]), *old, *new]
        self.steps.append(Step(call, entries, len(old) + lead, reply, at is not None, attempts))

    def continuation_score(self, call: Call) -> int:
        """Score how well a call continues this thread or retries its last step; 0 if not at all."""
        prompt = self._with_originals(call.dialogue)
        step = self.steps[-1]
        if (at := self._anchor(prompt)) is not None:
            return 2 * count_agreeing(prompt, at, step.held())
        if self._attempt_kept_in(prompt):
            return 2
        for back, earlier in enumerate(reversed(self.steps[-_SIDE_CALLS_IN_A_ROW - 1 :])):
            if earlier.anchored and _asks_the_same(earlier, call.dialogue):
                return 2 * min(len(prompt), 16) - 3
            if back and (at := find_anchor(prompt, earlier.held(), self.history)) is not None:
                return 2 * count_agreeing(prompt, at, earlier.held()) - 1
        return 0

    def _with_originals(self, prompt: Prompt) -> Prompt:
        return with_originals(prompt, self.steps[-1], self.history) if self.steps else prompt

    def _anchor(self, prompt: Prompt) -> int | None:
        return find_anchor(prompt, self.steps[-1].held(), self.history) if self.steps else None

    def _pop(self) -> Step:
        step = self.steps.pop()
        self.history.remove([*step.added, step.reply])
        return step

    def _undo_retried_steps(self, prompt: Prompt) -> list[Call]:
        """If the prompt repeats one of this turn, undo the steps since, and return its attempts."""
        for back, step in enumerate(reversed(self.steps), 1):
            if _asks_the_same(step, prompt) and not self._is_sliding_window(step, prompt):
                for _ in range(back):
                    self._count_repeated(self._pop())
                return [*step.attempts, step.call]
            if step.asks or back == 32:
                break
        return []

    def _count_repeated(self, step: Step) -> None:
        self.repeated += step.call.reply is not None
        self.unanswered += step.call.reply is None

    def _is_sliding_window(self, step: Step, prompt: Prompt) -> bool:
        """Tell whether a window that slid over repeated messages would also give this prompt."""
        if step.call.reply is None:
            return False
        at = self._anchor(prompt)
        if at is None:
            # An application that sends no past at all asks "yes" twice in the same words.
            return len(self.steps) > 1 and not last_replies(prompt) and not self.steps[-1].anchored
        held = self.steps[-1].held()
        entries = step.entries[len(step.entries) - len(prompt) :]
        start = len(prompt) - 1
        while start and _adjoin(entries[start - 1], entries[start]):
            start -= 1
        pairs = zip(reversed(prompt[min(start, at) : at + 1]), reversed(held), strict=False)
        return all(may_be_same(entry.message, message) for message, entry in pairs)

    def _attempt_kept_in(self, prompt: Prompt) -> Call | None:
        newest = [prompt[at].key for at in last_replies(prompt)[:1]]
        attempts = self.steps[-1].attempts if self.steps else []
        return next((call for call in attempts if call.reply and call.reply.key in newest), None)

    def _restore_kept_attempt(self, prompt: Prompt) -> None:
        """Redo the last step with an earlier attempt, if that is the reply which the prompt has."""
        kept = self._attempt_kept_in(prompt)
        if kept and kept.reply and kept.reply.key != self.steps[-1].reply.message.key:
            others = [call for call in self.steps[-1].attempts if call is not kept]
            others.append(self._pop().call)
            self.add(kept)
            self.calls.pop()
            self.steps[-1].attempts = others

    def _anchor_past_side_calls(self, call: Call, prompt: Prompt) -> int | None:
        """Undo the last steps if this prompt shows that they were not part of the conversation."""
        if self.steps and self.steps[-1].reply.message is UNKNOWN_REPLY:
            self._count_repeated(self._pop())
            return self._anchor(prompt)
        for back in range(1, min(_SIDE_CALLS_IN_A_ROW + 1, len(self.steps))):
            step, before = self.steps[-back], self.steps[-back - 1]
            side_task = is_side_task(step.call)
            other = not same_instructions(instructions_of(step.call), instructions_of(call))
            if not (side_task or other or not step.anchored):
                break
            at = find_anchor(prompt, before.held(), self.history)
            used = side_task and any(quotes(x.text, step.call.reply) for x in call.prompt[:3])
            if used or (at is not None and (side_task or other or before.anchored or back == 1)):
                self.side_calls += reversed([self._pop().call for _ in range(back)])
                return self._anchor(prompt)
        return None

    def _without_anchor(self, prompt: Prompt, held: Sequence[Entry]) -> list[Entry | None]:
        """Return the entries for the start of a prompt that lacks the last reply."""
        if not self.steps:
            return []
        size = len(self.history.entries)
        replies = last_replies(prompt)
        known = [at for at in replies if self.history.equal_entries(prompt[at], size)]
        stop = known[0] + 1 if known else 0
        if not replies or known[:1] == replies[:1]:
            questions = [at for at, message in enumerate(prompt) if message.kind == "user"]
            plain = [at for at in questions if not addition_kind(prompt[at])]
            stop = max([stop, *(plain or questions)[-1:]])
        return match_entries(prompt, self.history, held, stop, anchored=False)

    @staticmethod
    def _is_addition(prompt: Prompt, place: int) -> bool:
        """Tell whether a new message is, by its own words, the application's summary or context."""
        message = prompt[place]
        kind = addition_kind(message)
        if not kind or message.kind == "tool" or (message.kind == "assistant" and place):
            return False
        if message.kind == "user" and without_blocks(message.text) not in ("", message.text):
            return False
        neighbours = [*prompt[max(0, place - 1) : place], *prompt[place + 1 : place + 2]]
        adjoins_question = any(x.kind == "user" and not addition_kind(x) for x in neighbours)
        if message.kind != "user" or adjoins_question:
            return True
        return kind == "summary" and place == 0 and not _is_last(prompt, place)


def _is_last(prompt: Prompt, place: int) -> bool:
    """Tell whether no reply follows this position."""
    return all(prompt[at].kind != "assistant" for at in range(place, len(prompt)))


def _adjoin(one: Entry | None, other: Entry | None) -> bool:
    return bool(one and other and one.index + 1 == other.index)


def _asks_the_same(step: Step, prompt: Prompt) -> bool:
    """Tell whether a prompt retries a step. Context may differ, but no reply or question."""
    before = step.call.dialogue
    if len(before) != len(prompt) or not prompt:
        return False
    one, other = before[-1], prompt[-1]
    if one.ids != other.ids or not (one.key == other.key or _differ_in_context(one, other)):
        return False
    return all(
        (old.key == new.key and old.ids == new.ids)
        or (old.kind == new.kind != "assistant" and addition_kind(old) and addition_kind(new))
        for old, new in zip(before[:-1], prompt[:-1], strict=True)
    )


def _differ_in_context(one: LoggedMessage, other: LoggedMessage) -> bool:
    return bool(addition_kind(one) and addition_kind(other)) and may_be_same(one, other)
