"""Find a scenario's turns in a recorded conversation, and say what the recording leaves out."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from memory_core.analysis.find.at_step import named
from memory_core.analysis.timeline import Moment, Timeline
from memory_core.messages import Message, counted, excerpt, folded, holds, readable, text_of
from memory_core.scenarios.scenario import Clear, Filler, Load, Pin, Reopen, Say, Scenario, Wait

# A shorter text, such as "yes", stands by chance inside too many others.
_LEAST_WITHIN = 12
# In characters. A shorter result takes no more room than other talk.
_LONG_RESULT = 1000


@dataclass(frozen=True, eq=False)
class Line:
    """A user message of the scenario, with its position."""

    say: Say
    text: str
    """The message without case and punctuation."""
    conversation: str
    turn: int
    """Its turn within its conversation, filler included."""
    order: int
    """Its position among all the scenario's lines, from 1."""
    clock: int
    """The seconds that the scenario has waited so far."""
    facts: tuple[str, ...] = ()
    """The texts that it states and that some expectation looks for."""

    @property
    def quoted(self) -> str:
        return f'"{excerpt(self.say.user or "", 60)}"'


class Event(NamedTuple):
    """Something other than talk that the scenario does, after `turn` turns of its conversation."""

    kind: type[Clear | Pin | Reopen]
    conversation: str
    turn: int
    order: int


class Outline:
    """A scenario reduced to the lines to look for, and the events that a recording must show."""

    def __init__(self, scenario: Scenario) -> None:
        steps = list(_lines_and_events(scenario))
        self.events = [each for each in steps if isinstance(each, Event)]
        self.lines = _with_facts([each for each in steps if isinstance(each, Line)], scenario)
        self.conversations = defaultdict[str, list[Line]](list)
        for line in self.lines:
            self.conversations[line.conversation].append(line)

    def anchors(self, conversation: str) -> list[Line]:
        """Return the lines that must be found. Any other turn may stand in for the rest."""
        lines = self.conversations[conversation]
        opening = None if any(line.facts for line in lines) else lines[0]
        # What is said after a text that is to be forgotten may be the very reason to forget it.
        unwanted = {x.value for line in lines for x in line.say.expect if x.key == "prompt_lacks"}
        told = min((x.order for x in lines if unwanted.intersection(x.facts)), default=math.inf)
        return [x for x in lines if x.facts or x.say.expect or x is opening or x.order > told]


def _lines_and_events(scenario: Scenario) -> Iterator[Line | Event]:
    turns, order, clock = Counter[str](), 0, 0
    for action, conversation, _ in scenario.moves:
        says = [action] if isinstance(action, Say) else []
        match action:
            case Load(transcript):
                says = [Say(text_of(m)) for m in transcript.messages if m["role"] == "user"]
            case Filler(count):
                turns[conversation] += count
            case Wait(seconds):
                clock += seconds
            case Clear() | Pin() | Reopen():
                yield Event(type(action), conversation, turns[conversation], order)
        for say in (say for say in says if say.user is not None or say.expect):
            turns[conversation] += say.user is not None
            order += 1
            text = _normalised(say.user or "")
            yield Line(say, text, conversation, turns[conversation], order, clock)
            if say.pinned:
                yield Event(Pin, conversation, turns[conversation], order)


def _with_facts(lines: list[Line], scenario: Scenario) -> list[Line]:
    """Give each expected text to the users who say it, or else to the first turn that has it."""
    facts = defaultdict[Line, list[str]](list)
    for text in dict.fromkeys(x.value for x in scenario.expectations if isinstance(x.value, str)):
        stating = [line for line in lines if holds(line.say.user or "", text)]
        for line in stating or [line for line in lines if holds(_answer(line.say), text)][:1]:
            facts[line].append(text)
    return [replace(line, facts=tuple(facts[line])) for line in lines]


def _answer(say: Say) -> str:
    calls = (f"{call.arguments}\n{call.result or ''}" for calls in say.rounds for call in calls)
    return "\n".join([*calls, say.assistant or ""])


def _normalised(text: str) -> str:
    """Drop case and punctuation, which nobody types the same twice."""
    return " ".join(re.findall(r"\w+", folded(text))) or folded(text)


class Session:
    """A recorded conversation, indexed by turn."""

    def __init__(self, name: str, timeline: Timeline) -> None:
        self.name, self.timeline, self.past = name, timeline, timeline.past
        self.questions = {m.turn: m for m in self.past.messages if m.kind == "user"}
        self.moments = defaultdict[int, list[Moment]](list)
        for moment in timeline.moments:
            self.moments[moment.step.turn].append(moment)
        self._normalised = {turn: _normalised(m.text) for turn, m in self.questions.items()}

    def turns_with(self, line: Line) -> list[int]:
        """Return the turns whose user message is the line, or else those that include it."""
        same = [turn for turn, said in self._normalised.items() if line.text and said == line.text]
        if same or len(line.text.encode("utf-8", "replace")) < _LEAST_WITHIN:
            return same
        return [turn for turn, said in self._normalised.items() if line.text in said]

    def turns_like(self, line: Line) -> list[int]:
        """Like `turns_with`, but a line that only tells facts may be in other words."""
        if (same := self.turns_with(line)) or line.say.expect or not line.facts:
            return same
        is_typed = any(holds(line.say.user or "", fact) for fact in line.facts)
        kinds = ("user",) if is_typed else ("assistant", "tool")
        return sorted(set.intersection(*(self.turns_saying(fact, kinds) for fact in line.facts)))

    def turns_saying(self, text: str, kinds: Sequence[str]) -> set[int]:
        return {m.turn for m in self.past.messages if m.kind in kinds and holds(readable(m), text)}

    def was_cleared(self, after: int, until: int) -> bool:
        """Tell whether a prompt between those turns held nothing of the turns before it."""
        for turn in range(after + 1, until + 1):
            if turn in self.questions and (moments := self.moments[turn]):
                question, step = self.questions[turn], moments[0].step
                said = [each for each in step.prompt.messages if each["role"] == "assistant"]
                if question.seq in self.past.clears or (step.observed and not said):
                    return True
        return False


class Match:
    """Where the lines of one of the scenario's conversations stand in a recorded one."""

    def __init__(self, outline: Outline, conversation: str, session: Session) -> None:
        self.session, self._outline, self._conversation = session, outline, conversation
        self._anchors = outline.anchors(conversation)
        self.turns = _place_anchors(self._anchors, outline.conversations[conversation], session)
        """The turn of each anchor that was found. A question may have been asked at several."""

    def message(self, line: Line) -> Message:
        return self.session.questions[self.turns[line][0]]

    def lacks_facts(self, question: Line) -> bool:
        """Tell whether none of the facts that the scenario tells before the question was told."""
        stating = [each for each in self._before(question) if each.facts]
        return bool(stating) and not any(each in self.turns for each in stating)

    def omissions(self, question: Line, turn: int) -> Iterator[str]:
        """Describe what the scenario does before the question, and this recording does not."""
        asked = self.session.questions[turn]
        for line in reversed(self._before(question)):
            if line not in self.turns:
                yield f"The scenario first says {line.quoted}, and this conversation does not."
                continue
            wanted, found = question.turn - line.turn - 1, turn - self.turns[line][0] - 1
            if found < wanted:
                yield _too_short(wanted, found, f"between {line.quoted} and this one")
            yield from too_soon(line, self.message(line), question, asked)
        if turn < question.turn:
            yield _too_short(question.turn - 1, turn - 1, "before this one")
        yield from self.unseen_events(question, turn)
        yield from self._unseen_bulk(question, turn)

    def unseen_events(self, question: Line, turn: int) -> Iterator[str]:
        """Describe each event before the question that this conversation does not show by then."""
        for event in (each for each in self._outline.events if each.order < question.order):
            if event.kind is Reopen:
                yield (
                    "A recording cannot show a restart. Restart the application yourself, and "
                    "remove the reopen step."
                )
            elif event.conversation != self._conversation:
                continue
            elif event.kind is Pin and not self.session.past.state.pins:
                yield "The scenario pins a message, and the recording shows no pin."
            elif event.kind is Clear and not self._shows_clear(event, turn):
                yield (
                    "The scenario clears the conversation, but every prompt at that point of the "
                    "recording still has earlier turns."
                )

    def late_mention(self, question: Line, turn: int, text: str) -> str:
        """Say so if the user told the text more recently than the scenario does."""
        stating = [x for x in self._outline.lines if x.order <= question.order and text in x.facts]
        told = [each for each in self.session.turns_saying(text, ("user",)) if each <= turn]
        own = [line for line in stating if line.conversation == self._conversation]
        if not (stating and told) or (own and turn - max(told) >= question.turn - own[-1].turn):
            return ""
        return (
            f"The user said {named(text)} at turn {max(told)}, later than the scenario does, so "
            "it did not have to be remembered for as long."
        )

    def _before(self, question: Line) -> list[Line]:
        return [line for line in self._anchors if line.order < question.order]

    def _shows_clear(self, event: Event, turn: int) -> bool:
        earlier = (at[0] for line, at in self.turns.items() if line.order <= event.order)
        later = (at[-1] for line, at in self.turns.items() if line.order > event.order)
        after = max(earlier, default=0)
        is_last = max(self.session.past.clears, default=-1) == len(self.session.past.messages)
        return is_last or self.session.was_cleared(after, min([turn, *later]))

    def _unseen_bulk(self, question: Line, turn: int) -> Iterator[str]:
        """Describe the long messages and the tool calls that the recording lacks."""
        lines = self._outline.conversations[self._conversation]
        says = [line.say for line in lines if line.order <= question.order]
        # Where the scenario begins: bulk from before then displaced none of its facts.
        start = min([turn, *(at[0] - line.turn + 1 for line, at in self.turns.items())])
        messages = [each for each in self.session.past.messages if start <= each.turn <= turn]
        padding = max(say.padding for say in says)
        # Padding is only roughly as long as it is said to be.
        if 0.8 * padding > max(each.tokens for each in messages if each.kind == "user"):
            yield (
                f"The scenario has a message of about {counted(padding, 'token')}, and the "
                "recording has none that long."
            )
        tests_pairs = any(each.key == "valid" for each in question.say.expect)
        recorded = [len(each.text) for each in messages if each.kind == "tool"]
        calls = [call for say in says for calls in say.rounds for call in calls]
        scripted = [len(call.result) for call in calls if call.result is not None]
        if tests_pairs and scripted and not recorded:
            yield "The scenario has tool calls, and the recording has none."
        if 0.8 * max(scripted, default=0) > max([_LONG_RESULT, *recorded]):
            yield (
                f"The scenario has a tool result of {max(scripted):,} characters, and the "
                "recording has none that long."
            )


def too_soon(line: Line, told: Message, question: Line, asked: Message) -> Iterator[str]:
    """Describe a wait of the scenario's, between two lines, that the recording does not show."""
    wanted, found = question.clock - line.clock, (asked.micros - told.micros) // 10**6
    if wanted and found < wanted:
        yield (
            f"The scenario waits {counted(wanted, 'second')} after {line.quoted}, and the "
            f"recording shows only {max(found, 0):,}."
        )


def _too_short(wanted: int, found: int, where: str) -> str:
    return (
        f"The scenario has {counted(wanted, 'turn')} of other talk {where}, and the recording "
        f"only {found:,}, so nothing had to be remembered for as long."
    )


def _place_anchors(
    anchors: list[Line], lines: list[Line], session: Session
) -> dict[Line, list[int]]:
    """Place the anchors in order, each as early as the scenario's distances allow."""
    candidates, bound = dict[Line, list[int]](), len(session.questions) + 1
    for line in reversed(anchors):
        candidates[line] = [turn for turn in session.turns_like(line) if turn < bound]
        bound = max(candidates[line], default=bound)
    repeats = Counter(line.text for line in lines)
    placed, last, last_line = dict[Line, list[int]](), 0, 0
    for line in anchors:
        if not (free := [turn for turn in candidates[line] if turn > last]):
            continue
        due = last + line.turn - last_line
        if line.say.expect and repeats[line.text] == 1:
            # Nothing tells which asking is meant, and a retry must not hide a failure.
            placed[line] = free
        elif line.say.expect:
            placed[line] = [next((turn for turn in free if turn >= due), free[-1])]
        else:
            placed[line] = [next((turn for turn in free if turn >= due), free[0])]
        last, last_line = placed[line][0], line.turn
    return placed
