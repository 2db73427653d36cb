"""Convert a rebuilt thread to a transcript, with each prompt as references to the history."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from memory_core.calls import Altered, LoggedCall
from memory_core.json_data import Json
from memory_core.transcripts.base import Notes, Transcript
from memory_core.transcripts.call_logs.call import LoggedMessage
from memory_core.transcripts.call_logs.rebuild.heuristics import (
    Addition,
    WordIndex,
    added_to,
    addition_kind,
    labelled_as,
    wrapping_of,
)
from memory_core.transcripts.call_logs.rebuild.history import Entry, Step
from memory_core.transcripts.call_logs.rebuild.prediction import (
    likely_context,
    predict_resent,
    users_own_words,
)
from memory_core.transcripts.call_logs.rebuild.system_messages import instructions_by_step
from memory_core.transcripts.call_logs.rebuild.thread import UNKNOWN_REPLY, Thread

_TEXT_FIELDS = ("role", "content", "tool_calls", "function_call")
# How far back a new step's meaning is looked for: in steps, and in changes of the system message.
_RECENT_STEPS = 32
_RECENT_CHANGES = 16


def to_transcript(
    thread: Thread, title: str, extra: Mapping[Step, Json], notes: Notes
) -> Transcript:
    """Return the thread as a transcript. `extra` adds to the reports of steps."""
    builder = TranscriptBuilder(thread, extra, notes)
    steps = [step for step in thread.steps if step.reply.message is not UNKNOWN_REPLY]
    notes.left_out("replies to calls that were retried or regenerated", thread.repeated)
    unanswered = thread.unanswered + len(thread.steps) - len(steps)
    notes.left_out("calls without a reply", unanswered)
    lost = _lost_fields(steps)
    notes.left_out("fields of replies that were never sent back, such as reasoning", lost)
    return Transcript(
        title,
        builder.messages,
        next((call.tools for call in reversed(builder.calls) if call.tools), None),
        builder.times if any(time is not None for time in builder.times) else None,
        builder.calls,
    )


class TranscriptBuilder:
    """Builds a thread's `messages`, `times` and `calls`, and extends them as the thread grows.

    With `is_live`, more calls are expected, and a long thread's newest messages are predicted.
    """

    def __init__(
        self, thread: Thread, extra: Mapping[Step, Json], notes: Notes, *, is_live: bool = False
    ) -> None:
        self.thread, self._is_live = thread, is_live
        self.messages: list[Json] = []
        self.times: list[int | None] = []
        self.calls: list[LoggedCall] = []
        self._steps: list[Step] = []
        self._extra: list[Json | None] = []
        self._forms: dict[Entry, LoggedMessage | None] = {}
        """Each entry's message as it was output; None if it was taken for one turn's context."""
        self._asking = [step for step in thread.steps if step.asks]
        self._changes = _changes_of_system(thread.steps, 0)
        self._corrections = len(thread.history.corrected)
        self._instructions: LoggedMessage | None = None
        self._system: Entry | None = None
        self._further = {x.key: Entry(x, None, -1) for x in _further_instructions(thread.steps)}
        self._guesses = self._guess(thread)
        self._index = WordIndex(thread.history.entries, thread.steps, self._form_of)
        self._encoder = _PromptEncoder(self._form_of, self._index)
        self._add_steps(instructions_by_step(thread.steps, self._index, notes), extra)

    def catch_up(self, extra: Mapping[Step, Json], notes: Notes) -> bool:
        """Add the thread's new steps, at a cost that does not depend on its length.

        Return False, having added nothing, if they correct earlier output. Then make a new builder.
        """
        steps, done = self.thread.steps, len(self._steps)
        if steps[done - 1 : done] != self._steps[-1:] or not self._asking:
            return False
        if any(step.reply.message is UNKNOWN_REPLY for step in steps[done - 1 :]):
            return False
        if not all(self._further.keys() <= _leading_keys(step) for step in steps[done:]):
            return False
        recent = [extra.get(step) for step in self._steps[-_RECENT_STEPS:]]
        if recent != self._extra[-_RECENT_STEPS:] or not self._guess_again(steps[done:]):
            return False
        instructions = self._new_instructions(notes)
        if instructions is None:
            return False
        self._add_steps(instructions, extra)
        return True

    def _form_of(self, entry: Entry) -> LoggedMessage | None:
        return self._guesses.get(entry, entry.message)

    def _guess(self, thread: Thread) -> dict[Entry, LoggedMessage | None]:
        """Work out the forms of the entries that no later prompt has shown yet."""
        plain = users_own_words(thread)
        if self._is_live and len(self.thread.steps) > _RECENT_STEPS:
            recent = {*self._asking[-_RECENT_STEPS:], *self.thread.steps[-_RECENT_STEPS:]}
            plain |= predict_resent(sorted(recent, key=lambda step: step.reply.index), plain)
        return {**plain, **dict.fromkeys(likely_context(thread))}

    def _guess_again(self, new: Sequence[Step]) -> bool:
        """Guess anew from the last turn on. Tell whether all earlier output still stands."""
        history, last = self.thread.history, self._steps[-1]
        corrected = history.corrected[self._corrections :]
        self._corrections = len(history.corrected)
        doubtful = [*corrected, *self._asking[-1].added, last.reply]
        self._asking += [step for step in new if step.asks]
        tail = Thread()
        tail.steps = self._asking[-_RECENT_STEPS:]
        tail.history.entries = [*doubtful, *history.entries[last.reply.index + 1 :]]
        for entry in doubtful:
            self._guesses.pop(entry, None)
        self._guesses |= self._guess(tail)
        return all(
            _data(self._forms[entry]) == _data(self._form_of(entry) if entry.index >= 0 else None)
            for entry in doubtful
            if entry in self._forms
        )

    def _new_instructions(self, notes: Notes) -> list[LoggedMessage | None] | None:
        """Return the new steps' instructions; None if they change those of the step before."""
        steps, done = self.thread.steps, len(self._steps)
        self._changes += _changes_of_system(steps, done)
        # A change is weighed when it comes, and again at the next turns, which show if it lasts.
        since = done - _RECENT_STEPS if any(step.asks for step in steps[done:]) else done
        if not self._changes or self._changes[-1] < since:
            return [self._instructions] * (len(steps) - done)
        earlier = [at for at in self._changes[-_RECENT_CHANGES - len(steps) + done :] if at < done]
        start = earlier[0] - 1 if len(earlier) >= _RECENT_CHANGES else 0
        instructions = instructions_by_step(steps[start:], self._index, notes)
        before, *found = instructions[done - 1 - start :]
        return found if _data(before) == _data(self._instructions) else None

    def _add_steps(
        self, instructions: Sequence[LoggedMessage | None], extra: Mapping[Step, Json]
    ) -> None:
        """Output the steps that are new, given the system message of each."""
        steps = self.thread.steps[len(self._steps) :]
        start = self._steps[-1].reply.index + 1 if self._steps else 0
        openings = self._opening_entries(steps, instructions)
        entries = self._with_systems(self.thread.history.entries[start:], openings)
        if self._further and not self._steps:
            place = int(entries[0] is openings.get(steps[0]))
            entries[place:place] = self._further.values()
        for entry in entries:
            self._forms[entry] = message = self._form_of(entry)
            if message and message is not UNKNOWN_REPLY:
                self._encoder.seqs[entry] = len(self.messages)
                self.messages.append(message.data)
                self.times.append(entry.micros)
        for step in (step for step in steps if step.reply.message is not UNKNOWN_REPLY):
            sent = self._encoder.prompt(step, openings.get(step), self._further)
            report = step.call.report | extra.get(step, {})
            seq = self._encoder.seqs[step.reply]
            self.calls.append(LoggedCall(seq, sent, step.call.tools, report))
        self._steps += steps
        self._extra += map(extra.get, steps)

    def _opening_entries(
        self, steps: Sequence[Step], instructions: Sequence[LoggedMessage | None]
    ) -> dict[Step, Entry]:
        """Find the entry for the system message that opens each step's prompt."""
        found: dict[Step, Entry] = {}
        for step, message in zip(steps, instructions, strict=True):
            self._instructions, current = message, self._system
            if message is None:
                continue
            if (entry := step.entries[0]) and entry.index >= 0:
                current = entry
            elif not current or current.message.key != message.key or current in step.entries:
                current = Entry(message, None, -1)
            found[step] = self._system = current
        return found

    def _with_systems(
        self, entries: Iterable[Entry], openings: Mapping[Step, Entry]
    ) -> list[Entry]:
        """Put each new system message before the messages that came with it."""
        before: dict[Entry, Entry] = {}
        placed: set[Entry] = set()
        for step, system in openings.items():
            if system.index < 0 and system not in placed and system not in self._forms:
                placed.add(system)
                first = next((e for e in step.added if e.index >= 0), step.reply)
                before[first] = system
                system.micros = first.micros
        return [each for entry in entries for each in (before.get(entry), entry) if each]


def _further_instructions(steps: Sequence[Step]) -> list[LoggedMessage]:
    """Find the instructions that follow the first in every prompt. One that varies is context."""
    if not steps:
        return []
    call = steps[0].call
    found = [each for each in call.prompt[1 : call.system_count] if not addition_kind(each)]
    return [each for each in found if all(each.key in _leading_keys(step) for step in steps)]


def _leading_keys(step: Step) -> set[int]:
    return {message.key for message in step.call.prompt[1 : step.call.system_count]}


def _changes_of_system(steps: Sequence[Step], start: int) -> list[int]:
    """Return the places, from `start` on, of the steps that open unlike the one before."""
    pairs = (
        (at, steps[at - 1].call.prompt[0], steps[at].call.prompt[0])
        for at in range(max(start, 1), len(steps))
    )
    return [at for at, old, new in pairs if old is not new and "system" in (old.kind, new.kind)]


def _data(message: LoggedMessage | None) -> Json | None:
    return message.data if message else None


def _lost_fields(steps: list[Step]) -> int:
    return sum(
        1
        for step in steps
        if step.call.reply
        for name, value in step.call.reply.data.items()
        if value and name not in _TEXT_FIELDS and name not in step.reply.message.data
    )


class _PromptEncoder:
    """Encodes each message of a prompt as a seq of the history, or as an `Altered` message."""

    def __init__(self, form_of: Callable[[Entry], LoggedMessage | None], index: WordIndex) -> None:
        self._form_of, self._index = form_of, index
        self.seqs: dict[Entry, int] = {}
        self._altered: dict[tuple[LoggedMessage, int | None], Altered] = {}
        self._adds_regardless = False
        """Whether unmarked text was added before anything had been left out."""

    def prompt(
        self, step: Step, opening: Entry | None, further: Mapping[int, Entry]
    ) -> tuple[int | Altered, ...]:
        """Encode a step's prompt. `opening` and `further` are the entries for its instructions."""
        entries = [opening or step.entries[0], *step.entries[1:]]
        unplaced = dict(further)
        for at in range(1, step.call.system_count):
            entries[at] = entries[at] or unplaced.pop(step.call.prompt[at].key, None)
        sent: list[int | Altered] = []
        for at, (entry, message) in enumerate(zip(entries, step.call.prompt, strict=True)):
            seq = self.seqs.get(entry) if entry else None
            held = self._form_of(entry) if entry and seq is not None else None
            if seq is not None and held is message:
                sent.append(seq)
                continue
            if (message, seq) not in self._altered:
                self._altered[message, seq] = self._alteration(step, at, held, seq)
            sent.append(self._altered[message, seq])
        return tuple(sent)

    def _alteration(
        self, step: Step, at: int, held: LoggedMessage | None, seq: int | None
    ) -> Altered:
        message = step.call.prompt[at]
        if held is None:
            return Altered(message.data, self._kind(message.text, step, at))
        is_system = held.kind == "system" and held.text != message.text
        if is_system and (added := added_to(held.text, message.text)):
            return Altered(message.data, self._kind_in_system(added, step), seq)
        if held.kind == "user" and (wrapping := wrapping_of(message.text, held.text)):
            return Altered(message.data, self._kind("\n".join(wrapping), step, at), seq)
        return Altered(message.data, "rewritten", seq)

    def _kind_in_system(self, added: str, step: Step) -> Addition:
        """Classify text added to the system message: a summary, if it retells unsent messages."""
        if marked := labelled_as(added):
            return marked
        self._notice_addition(step)
        # Text that came only once messages had left needs less proof.
        index = self._index
        retells = index.retells_unsent if self._adds_regardless else index.mentions_unsent
        return "summary" if retells(added, step) else "context"

    def _notice_addition(self, step: Step) -> None:
        sent = sum(bool(entry and entry.index >= 0) for entry in step.entries)
        self._adds_regardless |= sent == step.reply.index

    def _kind(self, added: str, step: Step, at: int) -> Addition:
        """Classify added text: a summary, if it leads the prompt, and only after an eviction."""
        if marked := labelled_as(added):
            return marked
        prompt = step.call.prompt
        self._notice_addition(step)
        leads = not any(entry and entry.index >= 0 for entry in step.entries[:at])
        is_summary = leads and at < len(prompt) - 1 and not self._adds_regardless
        return "summary" if is_summary else "context"
