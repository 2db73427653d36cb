"""Check a scenario against the steps that an application really sent.

A failure counts wherever the scenario's question was asked. A pass counts only where the recording
also shows all that the scenario does before the question; otherwise it is "not observed".
"""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from memory_core.analysis.timeline import Timeline
from memory_core.engine import Snapshot
from memory_core.errors import InvalidInput
from memory_core.messages import excerpt
from memory_core.scenarios.matching import Line, Match, Outline, Session, too_soon
from memory_core.scenarios.scenario import Clear, Expectation, Scenario
from memory_core.scenarios.verdicts import Judge, Verdict


class _Occurrence(NamedTuple):
    """One turn of a recording at which a checked line was said."""

    match: Match
    turn: int


def timelines_in(pasts: Sequence[tuple[str, Snapshot | None]], source: str) -> dict[str, Timeline]:
    """Return a source's observed conversations by title. A repeated title gets its number."""
    timelines: dict[str, Timeline] = {}
    for number, (title, past) in enumerate(pasts, 1):
        if past and any(step.observed for step in past.steps):
            timelines[f"{title} ({number})" if title in timelines else title] = Timeline(past)
    if not timelines:
        raise InvalidInput(
            f"{source} has messages but no record of what was sent; use a call log, or a "
            "conversation whose steps were observed."
        )
    return timelines


class Observations:
    """The recorded conversations that scenarios are checked against.

    `empty` names the recordings that were asked for and hold nothing. With one, no check passes.
    """

    def __init__(self, timelines: Mapping[str, Timeline], empty: Sequence[str] = ()) -> None:
        self.timelines = timelines
        self._empty = empty
        self._sessions = [Session(name, timeline) for name, timeline in timelines.items()]

    def judge(self, scenario: Scenario) -> tuple[list[Verdict], list[str]]:
        """Return at least one verdict for each expectation, and notes."""
        if self._empty:
            words = f"The recording {self._empty[0]} has no conversation."
            return [Verdict(each, "unmatched", words) for each in scenario.expectations], []
        verdicts = list(_Check(Outline(scenario), self._sessions).verdicts())
        names = list(dict.fromkeys(x.conversation for x in verdicts if x.conversation is not None))
        if not names:
            return verdicts, []
        more = f" and {len(names) - 1:,} more" if names[1:] else ""
        stop = "." if more or not names[0].endswith((".", "?", "!", "…")) else ""
        return verdicts, [f'Checked in "{names[0]}"{more}{stop}']


class _Check:
    """One scenario, matched against every recorded conversation."""

    def __init__(self, outline: Outline, sessions: list[Session]) -> None:
        self._outline, self._sessions = outline, sessions
        self._matches = {
            part: [match for each in sessions if (match := Match(outline, part, each)).turns]
            for part in outline.conversations
        }

    def verdicts(self) -> Iterator[Verdict]:
        for line in (line for line in self._outline.lines if line.say.expect):
            if not (occurrences := self._occurrences(line)):
                words = self._why_unmatched(line)
                yield from (Verdict(each, "unmatched", words) for each in line.say.expect)
                continue
            by_occurrence = [list(self._judge_at(line, occurrence)) for occurrence in occurrences]
            for found in zip(*by_occurrence, strict=True):
                # An occurrence that shows nothing is worth reporting only if no other shows more.
                informative = [each for each in found if each.cause not in ("unmatched", "unsaid")]
                unrecorded = [
                    each
                    for each, occurrence in zip(found, occurrences, strict=True)
                    if not _is_recorded(occurrence)
                ]
                yield from [*informative, *unrecorded] or found[-1:]

    def _occurrences(self, line: Line) -> list[_Occurrence]:
        """Return each time that the line was said, leaving out other users' conversations."""
        matches = self._matches[line.conversation]
        asked = [match for match in matches if line in match.turns]
        asked = [match for match in asked if not self._is_another_users(match, line)] or asked
        # An application that sends no history puts the fact and the question in two conversations.
        is_split = any(
            line not in match.turns
            and len(match.session.questions) == 1
            and any(each.facts for each in match.turns)
            for match in matches
        )
        if not is_split:
            asked = [match for match in asked if not match.lacks_facts(line)] or asked
        return [_Occurrence(match, turn) for match in asked for turn in match.turns[line]]

    def _is_another_users(self, match: Match, question: Line) -> bool:
        """Tell whether the match is with another user's conversation, by what only that user says.

        Two users may ask the same question. A line that was not asked there, and only appears in
        its prompts, has leaked into it.
        """
        own = {line.text for line in self._outline.conversations[question.conversation]}
        if any(line.facts and line.order < question.order for line in match.turns):
            return False
        return any(
            line.text not in own and _is_recorded(_Occurrence(other, other.turns[line][0]))
            for part, matches in self._matches.items()
            if part != question.conversation
            for other in matches
            if other.session is match.session
            for line in other.turns
        )

    def _judge_at(self, line: Line, occurrence: _Occurrence) -> Iterator[Verdict]:
        """Judge each of the line's expectations at one occurrence."""
        match, turn = occurrence
        name, moments = match.session.name, match.session.moments[turn]
        if not _is_recorded(occurrence):
            words = f"Turn {turn} has this text, but there is no record of what was sent."
            step = moments[-1].step.label if moments else None
            yield from (Verdict(each, "unmatched", words, name, step) for each in line.say.expect)
            return
        omission = next(self._omissions(line, occurrence), "")
        asked_at = match.session.questions[turn].micros
        others = {x.session.name: x.session for matches in self._matches.values() for x in matches}
        elsewhere = {
            other: [each for each in session.past.messages if each.micros <= asked_at]
            for other, session in others.items()
            if other != name and (len(self._matches) > 1 or match.lacks_facts(line))
        }
        observed = [moment for moment in moments if moment.step.observed]
        judge = Judge(match.session.timeline, name, observed, elsewhere, is_recording=True)
        for verdict in judge.verdicts(line.say.expect):
            key, value, _ = verdict.expectation
            words = omission
            if verdict.cause is None and key.endswith("contains"):
                words = words or match.late_mention(line, turn, str(value))
            if verdict.cause == "untested":
                yield verdict._replace(cause="unmatched", explanation=words or verdict.explanation)
            elif words and (verdict.cause is None or self._is_early(line, verdict.expectation)):
                yield verdict._replace(cause="unmatched", explanation=words, doubt="")
            else:
                yield verdict

    def _is_early(self, question: Line, expectation: Expectation) -> bool:
        """Tell whether the text is one to forget, in which case a shorter talk may well keep it."""
        earlier = self._outline.conversations[question.conversation]
        is_own = any(expectation.value in x.facts for x in earlier if x.order < question.order)
        events = (each for each in self._outline.events if each.order < question.order)
        was_cleared = any(event.kind is Clear for event in events)
        return is_own and expectation.key.endswith("lacks") and not was_cleared

    def _omissions(self, question: Line, occurrence: _Occurrence) -> Iterator[str]:
        """Describe all that the scenario does before the question, and the recording does not."""
        match, turn = occurrence
        yield from match.omissions(question, turn)
        asked = match.session.questions[turn]
        for line in self._outline.lines[: question.order - 1]:
            if line.conversation == question.conversation or not line.facts:
                continue
            others = [
                other
                for other in self._matches[line.conversation]
                if other.session is not match.session
                and line in other.turns
                and other.message(line).micros <= asked.micros
            ]
            if not others:
                yield (
                    f"The scenario first says {line.quoted} in another conversation, and no other "
                    "is recorded to have said it by then."
                )
                continue
            first = min(others, key=lambda other: other.message(line).micros)
            yield from too_soon(line, first.message(line), question, asked)
            yield from first.unseen_events(question, len(first.session.questions))

    def _why_unmatched(self, line: Line) -> str:
        if line.say.user is None:
            return "This step has no user text to find it by."
        if any(session.turns_with(line) for session in self._sessions):
            return f"{line.quoted} was said, but not in the scenario's order."
        said = {m.text[:200] for session in self._sessions for m in session.questions.values()}
        near = get_close_matches(line.say.user[:200], sorted(said)[:5000], n=1)
        words = f"No call that was answered has the user text {line.quoted}."
        return f'{words} The nearest is "{excerpt(near[0], 60)}".' if near else words


def _is_recorded(occurrence: _Occurrence) -> bool:
    moments = occurrence.match.session.moments[occurrence.turn]
    return bool(moments) and moments[-1].step.observed and not moments[-1].step.damaged
