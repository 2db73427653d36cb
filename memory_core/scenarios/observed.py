"""Holding a scenario against steps that an application really sent."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from memory_core.analysis.timeline import Moment, Timeline
from memory_core.engine.snapshot import Snapshot
from memory_core.errors import InvalidInput
from memory_core.messages import counted, excerpt, folded, text_of
from memory_core.scenarios.judging import Judge, Verdict
from memory_core.scenarios.scenario import Clear, Filler, Load, Pin, Reopen, Say, Scenario, Wait

# A shorter text, such as "yes", stands by chance inside too many others.
_LEAST_WITHIN = 12
_NOT_ACTED = {Pin: "pin", Clear: "clear", Wait: "wait", Reopen: "reopen"}


class _Line(NamedTuple):
    """A user's text in the scenario, after that many turns of filler."""

    say: Say
    text: str
    gap: int


class _Match(NamedTuple):
    conversation: str
    turns: dict[int, list[int]]
    """From the index of each line that was found to its turn, or turns."""
    short: tuple[int, int] | None
    """The turns that came before a checked line, and the filler, if they are the fewer."""


def timelines_in(pasts: Sequence[tuple[str, Snapshot | None]], source: str) -> dict[str, Timeline]:
    """From a source's titles and pasts. Twins get their number in it."""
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
    def __init__(self, timelines: Mapping[str, Timeline]) -> None:
        self.timelines = timelines
        self._asked = {
            name: {m.turn: _bare(m.text) for m in each.past.messages if m.kind == "user"}
            for name, each in timelines.items()
        }

    def judge(self, scenario: Scenario) -> tuple[list[Verdict], list[str]]:
        """The verdicts and notes. Every conversation that matches as well as any is judged."""
        verdicts, notes, parts = list[Verdict](), list[str](), _lines(scenario)
        best = {part: self._best(lines, parts.values()) for part, lines in parts.items()}
        matched = {x.conversation for matches in best.values() for x in matches if x.turns}
        for part, lines in parts.items():
            for match in best[part] if any(line.say.expect for line in lines) else ():
                verdicts += self._verdicts(match, lines, matched if len(parts) > 1 else set())
            if best[part]:
                notes += _remarks(best[part], lines)
            else:
                verdicts += self._unmatched(lines)
        kinds = (_NOT_ACTED.get(type(move.action)) for move in scenario.moves)
        if ignored := list(dict.fromkeys(filter(None, kinds))):
            notes.append(f"A recording is only read, so these were ignored: {', '.join(ignored)}.")
        return verdicts, notes

    def _best(self, lines: list[_Line], parts: Iterable[list[_Line]]) -> list[_Match]:
        """`parts` are the lines of all the scenario's conversations."""
        matches = [match for name in self.timelines if (match := self._match(name, lines))]
        others = {line.text for part in parts for line in part} - {line.text for line in lines}
        # Two users may ask the same question. What only the other said tells theirs apart.
        ranks = [
            (len(match.turns), not any(self._turns_with(match.conversation, x) for x in others))
            for match in matches
        ]
        highest = max(ranks, default=None)
        return [match for match, rank in zip(matches, ranks, strict=True) if rank == highest]

    def _turns_with(self, name: str, text: str) -> list[int]:
        asked = self._asked[name]
        same = [turn for turn, said in asked.items() if text and said == text]
        if same or len(text.encode("utf-8", "replace")) < _LEAST_WITHIN:
            return same
        return [turn for turn, said in asked.items() if text in said]

    def _match(self, name: str, lines: list[_Line]) -> _Match | None:
        """In order. Lines with expectations must all be found, and the others as far as may be."""
        bounds, places, bound = dict[int, int](), dict[int, list[int]](), 2**62
        for index in reversed(range(len(lines))):
            bounds[index] = bound
            if lines[index].say.expect:
                places[index] = [t for t in self._turns_with(name, lines[index].text) if t < bound]
                if not places[index]:
                    return None
                bound = places[index][-1]
        turns, last, gap, short = dict[int, list[int]](), 0, 0, None
        for index, line in enumerate(lines):
            gap += line.gap
            found = places.get(index) or self._turns_with(name, line.text)
            if not (free := [turn for turn in found if last < turn < bounds[index]]):
                continue
            if gap and line.say.expect and sum(x.text == line.text for x in lines) == 1:
                # Nothing tells which asking is meant, and a retry must not hide a failure.
                turns[index] = [turn for turn in free if turn > last + 1] or free
            else:
                turns[index] = [next((turn for turn in free if turn > last + gap), free[-1])]
            if line.say.expect and (between := turns[index][-1] - last - 1) < gap:
                short = short or (between, gap)
            last, gap = turns[index][0], 0
        return _Match(name, turns, short)

    def _verdicts(self, match: _Match, lines: list[_Line], others: set[str]) -> Iterator[Verdict]:
        name, timeline = match.conversation, self.timelines[match.conversation]
        timelines = {each: self.timelines[each] for each in sorted({name, *others})}
        by_turn: dict[int, list[Moment]] = defaultdict(list)
        for moment in timeline.moments:
            by_turn[moment.step.turn].append(moment)
        for index, turn in ((i, turn) for i, turns in match.turns.items() for turn in turns):
            moments, expect = by_turn[turn], lines[index].say.expect
            if moments and moments[-1].step.observed and not moments[-1].step.damaged:
                really_sent = [moment for moment in moments if moment.step.observed]
                untested = _untested(match, index, turn)
                for verdict in Judge(timelines, name, really_sent).verdicts(expect):
                    is_void = untested and verdict.cause is None
                    yield (
                        verdict._replace(cause="unmatched", explanation=untested)
                        if is_void
                        else verdict
                    )
            else:
                words = f"Turn {turn} has this text, but there is no record of what was sent."
                step = moments[-1].step.label if moments else None
                yield from (Verdict(each, "unmatched", words, name, step) for each in expect)

    def _unmatched(self, lines: list[_Line]) -> Iterator[Verdict]:
        messages = (m for each in self.timelines.values() for m in each.past.messages)
        everything = {m.text[:200] for m in messages if m.kind == "user"}
        for line in (line for line in lines if line.say.expect):
            quoted = f'"{excerpt(line.say.user or "", 60)}"'
            if line.say.user is None:
                words = "This step has no user text to find it by."
            elif any(self._turns_with(name, line.text) for name in self.timelines):
                words = f"{quoted} was said, but no conversation has all that is checked, in order."
            else:
                near = get_close_matches(line.say.user[:200], sorted(everything)[:5000], n=1)
                words = f"No call that was answered has the user text {quoted}."
                words += f' The nearest is "{excerpt(near[0], 60)}".' if near else ""
            yield from (Verdict(each, "unmatched", words) for each in line.say.expect)


def _lines(scenario: Scenario) -> dict[str, list[_Line]]:
    lines, gaps = defaultdict[str, list[_Line]](list), defaultdict[str, int](int)
    for action, conversation, _ in scenario.moves:
        says = [action] if isinstance(action, Say) else []
        if isinstance(action, Load):
            said = (each for each in action.transcript.messages if each["role"] == "user")
            says = [Say(text_of(each)) for each in said]
        elif isinstance(action, Filler):
            gaps[conversation] += action.turns
        for say in (say for say in says if say.user is not None or say.expect):
            line = _Line(say, _bare(say.user or ""), gaps.pop(conversation, 0))
            lines[conversation].append(line)
    return lines


def _untested(match: _Match, index: int, turn: int) -> str:
    """Why a pass would prove nothing: the scenario's own turns before this line were skipped."""
    earlier = max((each for each in match.turns if each < index), default=index - 1)
    skipped = index - earlier - 1
    if skipped and (between := turn - match.turns[earlier][0] - 1) < skipped:
        return (
            f"The scenario has {counted(skipped, 'turn')} of other talk before this one, and the "
            f"recording only {between:,}, so nothing had to be remembered for as long. Say the "
            "same messages again."
        )
    return ""


def _bare(text: str) -> str:
    """Nobody types the same punctuation twice."""
    return " ".join(re.findall(r"\w+", folded(text))) or folded(text)


def _remarks(matches: list[_Match], lines: list[_Line]) -> Iterator[str]:
    first = matches[0]
    if any(line.say.expect for line in lines):
        more = f" and {len(matches) - 1:,} more that match as well" if matches[1:] else ""
        stop = "." * bool(more or not first.conversation.endswith((".", "?", "!", "…")))
        yield f'Checked in "{first.conversation}"{more}{stop}'
    if missing := [line for index, line in enumerate(lines) if index not in first.turns]:
        yield (
            f"{counted(len(missing), 'user message')} of the scenario "
            f"{'were' if missing[1:] else 'was'} not found, such as "
            f'"{excerpt(missing[0].say.user or "", 60)}".'
        )
    if all(match.short for match in matches):
        between, filler = max(match.short for match in matches if match.short)
        yield (
            f"Only {counted(between, 'turn')} of other talk came before the question, where the "
            f"scenario has {filler:,}; a longer conversation may fare worse."
        )
