"""Turn a rebuilt thread into a transcript, with each prompt told in terms of the history."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from memory_core.calls import Altered, LoggedCall
from memory_core.json_data import Json
from memory_core.transcripts.call_logs.call import Said, leading_systems
from memory_core.transcripts.call_logs.forecast import forecast
from memory_core.transcripts.call_logs.history import Entry, Step
from memory_core.transcripts.call_logs.sentences import added_to
from memory_core.transcripts.call_logs.summary_detection import Echoes
from memory_core.transcripts.call_logs.systems import standing_instructions
from memory_core.transcripts.call_logs.thread import UNKNOWN, Thread
from memory_core.transcripts.call_logs.unwrapping import context_by_habit, unwrapped
from memory_core.transcripts.call_logs.wording import Addition, announces, around, marked_as
from memory_core.transcripts.notes import Notes
from memory_core.transcripts.transcript import Transcript

_TEXT_FIELDS = ("role", "content", "tool_calls", "function_call")
# How far back a new step's meaning is looked for: in steps, and in changes of the system message.
_RECENT_STEPS = 32
_RECENT_CHANGES = 16


def told(thread: Thread, title: str, extra: Mapping[Step, Json], notes: Notes) -> Transcript:
    """Return the thread as a transcript. `extra` adds to the reports of steps."""
    telling = Telling(thread, extra, notes)
    steps = [step for step in thread.steps if step.reply.said is not UNKNOWN]
    notes.left_out("replies to calls that were retried or regenerated", thread.repeated)
    unanswered = thread.unanswered + len(thread.steps) - len(steps)
    notes.left_out("calls without a reply", unanswered)
    notes.left_out(
        "fields of replies that were never sent back, such as reasoning", _lost_fields(steps)
    )
    return Transcript(
        title,
        telling.messages,
        next((call.tools for call in reversed(telling.calls) if call.tools), None),
        telling.times if any(time is not None for time in telling.times) else None,
        telling.calls,
    )


class Telling:
    """A thread's messages, times and calls, which `catch_up` extends as the thread grows.

    With `is_live`, more calls are expected, and a long thread's newest messages are forecast.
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
        self._forms: dict[Entry, Said | None] = {}
        """Each entry as it was told; None if it was taken for one turn's context."""
        self._asking = [step for step in thread.steps if step.asks]
        self._changes = _changes_of_system(thread.steps, 0)
        self._corrections = len(thread.history.corrected)
        self._instructions: Said | None = None
        self._system: Entry | None = None
        self._further = {said.key: Entry(said, None, -1) for said in _further_rules(thread.steps)}
        self._guesses = self._guess(thread)
        self._echoes = Echoes(thread.history.entries, thread.steps, self._form_of)
        self._teller = _Teller(self._form_of, self._echoes)
        self._tell(standing_instructions(thread.steps, self._echoes, notes), extra)

    def catch_up(self, extra: Mapping[Step, Json], notes: Notes) -> bool:
        """Add the thread's new steps, at a cost that does not depend on its length.

        Return False, having added nothing, if they correct what was told. Then make a new telling.
        """
        steps, done = self.thread.steps, len(self._steps)
        if steps[done - 1 : done] != self._steps[-1:] or not self._asking:
            return False
        if any(step.reply.said is UNKNOWN for step in steps[done - 1 :]):
            return False
        if not all(self._further.keys() <= _leading_keys(step) for step in steps[done:]):
            return False
        recent = [extra.get(step) for step in self._steps[-_RECENT_STEPS:]]
        if recent != self._extra[-_RECENT_STEPS:] or not self._guess_again(steps[done:]):
            return False
        instructions = self._new_instructions(notes)
        if instructions is not None:
            self._tell(instructions, extra)
        return instructions is not None

    def _form_of(self, entry: Entry) -> Said | None:
        return self._guesses.get(entry, entry.said)

    def _guess(self, thread: Thread) -> dict[Entry, Said | None]:
        """Work out the forms of the entries that no later prompt has shown yet."""
        plain = unwrapped(thread)
        if self._is_live and len(self.thread.steps) > _RECENT_STEPS:
            recent = {*self._asking[-_RECENT_STEPS:], *self.thread.steps[-_RECENT_STEPS:]}
            plain |= forecast(sorted(recent, key=lambda step: step.reply.index), plain)
        return {**plain, **dict.fromkeys(context_by_habit(thread))}

    def _guess_again(self, new: Sequence[Step]) -> bool:
        """Guess anew from the last turn on. Tell whether all that was told still stands."""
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

    def _new_instructions(self, notes: Notes) -> list[Said | None] | None:
        """Return those of the new steps; None if they change the meaning of the step before."""
        steps, done = self.thread.steps, len(self._steps)
        self._changes += _changes_of_system(steps, done)
        # A change is weighed when it comes, and again at the next turns, which show if it lasts.
        since = done - _RECENT_STEPS if any(step.asks for step in steps[done:]) else done
        if not self._changes or self._changes[-1] < since:
            return [self._instructions] * (len(steps) - done)
        earlier = [at for at in self._changes[-_RECENT_CHANGES - len(steps) + done :] if at < done]
        start = earlier[0] - 1 if len(earlier) >= _RECENT_CHANGES else 0
        before, *found = standing_instructions(steps[start:], self._echoes, notes)[
            done - 1 - start :
        ]
        return found if _data(before) == _data(self._instructions) else None

    def _tell(self, instructions: Sequence[Said | None], extra: Mapping[Step, Json]) -> None:
        """Add the steps that are not told yet, given the system message of each."""
        steps = self.thread.steps[len(self._steps) :]
        start = self._steps[-1].reply.index + 1 if self._steps else 0
        openings = self._opening_entries(steps, instructions)
        entries = self._with_systems(self.thread.history.entries[start:], openings)
        if self._further and not self._steps:
            place = int(entries[0] is openings.get(steps[0]))
            entries[place:place] = self._further.values()
        for entry in entries:
            self._forms[entry] = said = self._form_of(entry)
            if said and said is not UNKNOWN:
                self._teller.seqs[entry] = len(self.messages)
                self.messages.append(said.data)
                self.times.append(entry.micros)
        for step in (step for step in steps if step.reply.said is not UNKNOWN):
            sent = self._teller.prompt(step, openings.get(step), self._further)
            report = step.call.report | extra.get(step, {})
            self.calls.append(
                LoggedCall(self._teller.seqs[step.reply], sent, step.call.tools, report)
            )
        self._steps += steps
        self._extra += map(extra.get, steps)

    def _opening_entries(
        self, steps: Sequence[Step], instructions: Sequence[Said | None]
    ) -> dict[Step, Entry]:
        """Find the entry for the system message that opens each step's prompt."""
        found: dict[Step, Entry] = {}
        for step, said in zip(steps, instructions, strict=True):
            self._instructions, current = said, self._system
            if said is None:
                continue
            if (entry := step.entries[0]) and entry.index >= 0:
                current = entry
            elif not current or current.said.key != said.key or current in step.entries:
                current = Entry(said, None, -1)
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


def _further_rules(steps: Sequence[Step]) -> list[Said]:
    """Find the instructions that follow the first in every prompt. One that varies is context."""
    if not steps:
        return []
    prompt = steps[0].call.prompt
    found = [said for said in prompt[1 : leading_systems(prompt)] if not announces(said)]
    return [said for said in found if all(said.key in _leading_keys(step) for step in steps)]


def _leading_keys(step: Step) -> set[int]:
    prompt = step.call.prompt
    return {said.key for said in prompt[1 : leading_systems(prompt)]}


def _changes_of_system(steps: Sequence[Step], start: int) -> list[int]:
    """Return the places, from `start` on, of the steps that open unlike the one before."""
    pairs = (
        (at, steps[at - 1].call.prompt[0], steps[at].call.prompt[0])
        for at in range(max(start, 1), len(steps))
    )
    return [at for at, old, new in pairs if old is not new and "system" in (old.kind, new.kind)]


def _data(said: Said | None) -> Json | None:
    return said.data if said else None


def _lost_fields(steps: list[Step]) -> int:
    return sum(
        1
        for step in steps
        if step.call.reply
        for name, value in step.call.reply.data.items()
        if value and name not in _TEXT_FIELDS and name not in step.reply.said.data
    )


class _Teller:
    """Tells prompts as the history's messages, and what the application did to them."""

    def __init__(self, form_of: Callable[[Entry], Said | None], echoes: Echoes) -> None:
        self._form_of, self._echoes = form_of, echoes
        self.seqs: dict[Entry, int] = {}
        self._altered: dict[tuple[Said, int | None], Altered] = {}
        self._adds_regardless = False
        """Whether unmarked text was added before anything had been left out."""

    def prompt(
        self, step: Step, opening: Entry | None, further: Mapping[int, Entry]
    ) -> tuple[int | Altered, ...]:
        """`opening` and `further` are the entries for the instructions that lead the prompt."""
        entries = [opening or step.entries[0], *step.entries[1:]]
        unplaced = dict(further)
        for at in range(1, leading_systems(step.call.prompt)):
            entries[at] = entries[at] or unplaced.pop(step.call.prompt[at].key, None)
        sent: list[int | Altered] = []
        for at, (entry, said) in enumerate(zip(entries, step.call.prompt, strict=True)):
            seq = self.seqs.get(entry) if entry else None
            held = self._form_of(entry) if entry and seq is not None else None
            if seq is not None and held is said:
                sent.append(seq)
                continue
            if (said, seq) not in self._altered:
                self._altered[said, seq] = self._alteration(step, at, held, seq)
            sent.append(self._altered[said, seq])
        return tuple(sent)

    def _alteration(self, step: Step, at: int, held: Said | None, seq: int | None) -> Altered:
        said = step.call.prompt[at]
        if held is None:
            return Altered(said.data, self._kind(said.text, step, at))
        is_system = held.kind == "system" and held.text != said.text
        if is_system and (added := added_to(held.text, said.text)):
            return Altered(said.data, self._kind_in_system(added, step), seq)
        if held.kind == "user" and (wrapping := around(said.text, held.text)):
            return Altered(said.data, self._kind("\n".join(wrapping), step, at), seq)
        return Altered(said.data, "rewritten", seq)

    def _kind_in_system(self, added: str, step: Step) -> Addition:
        """Unmarked text is a summary if it retells messages that are no longer sent."""
        if marked := marked_as(added):
            return marked
        self._notice_addition(step)
        # Text that came only once messages had left needs less proof.
        retells = self._echoes.fill if self._adds_regardless else self._echoes.any_in
        return "summary" if retells(added, step) else "context"

    def _notice_addition(self, step: Step) -> None:
        sent = sum(bool(entry and entry.index >= 0) for entry in step.entries)
        self._adds_regardless |= sent == step.reply.index

    def _kind(self, added: str, step: Step, at: int) -> Addition:
        """Unmarked text is a summary if it leads the prompt, and only since messages have left."""
        if marked := marked_as(added):
            return marked
        prompt = step.call.prompt
        self._notice_addition(step)
        leads = not any(entry and entry.index >= 0 for entry in step.entries[:at])
        is_summary = leads and at < len(prompt) - 1 and not self._adds_regardless
        return "summary" if is_summary else "context"
