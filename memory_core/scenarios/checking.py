"""Run a scenario as a check: simulated under a policy, or against what was observed."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from memory_core.analysis.timeline import Timeline
from memory_core.errors import ModelError
from memory_core.policies.spec import parse_spec
from memory_core.scenarios.observed import Observations
from memory_core.scenarios.playing import Playback, PlayOptions, play
from memory_core.scenarios.scenario import Scenario
from memory_core.scenarios.verdicts import INCONCLUSIVE, Judge, Verdict

SIMULATED = "Simulated: this tests our policy, and proves nothing about another application."
NEEDS_RECORDING = (
    "This scenario tests an application, not a policy: hold it against a call log (--observed), "
    "or choose a policy to simulate (--policy)."
)


@dataclass(frozen=True)
class Result:
    """The outcome of checking one scenario, over one or more runs."""

    scenario: Scenario
    policy: str | None
    """None if the scenario was checked against observed steps."""
    verdicts: list[Verdict]
    """The verdicts of the first run that failed, or else of the last run."""
    timelines: Mapping[str, Timeline] = field(repr=False)
    """The timelines of that same run, by conversation."""
    notes: list[str]
    runs: int = 1
    passes: int = 0
    error: str | None = None
    """Why it could not run, such as a model that gave no reply. `runs` counts those before."""
    seconds: float = 0

    @property
    def passed(self) -> bool:
        return self.error is None and self.passes == self.runs

    @property
    def word(self) -> str:
        return "ERROR" if self.error is not None else "PASS" if self.passed else "FAIL"

    @property
    def rate(self) -> str:
        return f"{self.passes:,} of {self.runs:,} runs passed ({self.passes / self.runs:.0%})"

    @property
    def basis(self) -> str:
        return "observed" if self.policy is None else "simulated"

    @property
    def failures(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.cause]

    @property
    def is_inconclusive(self) -> bool:
        """Whether it did not pass only because something was not observed, or not tested."""
        return bool(self.failures) and all(each.cause in INCONCLUSIVE for each in self.failures)

    def without_timelines(self) -> "Result":
        """Return a copy that is small enough to keep by the thousand."""
        return replace(self, timelines={})

    def place(self, verdict: Verdict) -> str:
        """Locate a verdict, as in "line 12, turn 22", with the conversation if it is unclear."""
        parts = [f"line {verdict.expectation.line}"]
        is_one_of_several = len({move.conversation for move in self.scenario.moves}) > 1
        if verdict.conversation is not None and (is_one_of_several or self.policy is None):
            parts.append(f'conversation "{verdict.conversation}"')
        if verdict.step is not None:
            parts.append(f"{'step' if '.' in verdict.step else 'turn'} {verdict.step}")
        return ", ".join(parts)

    def explanation(self) -> list[str]:
        """Return the lines to print: any error, two lines for each failure, and the notes."""
        lines = [] if self.error is None else [self.error]
        for each, sentence in self.failure_sentences():
            expectation = " ".join(str(each.expectation).split())
            lines += [f"{expectation} ({self.scenario.file}, {self.place(each)})", f"  {sentence}"]
        return [*lines, *self.notes]

    def failure_sentences(self) -> Iterator[tuple[Verdict, str]]:
        """Yield each failure and its sentence, with "As above." in place of a repeated start."""
        before = None
        for each in self.failures:
            is_alike = before and each.sentence.startswith(before)
            rest = each.sentence.removeprefix(before or "")
            yield each, f"As above.{rest}" if is_alike else each.sentence
            before = before if is_alike else each.sentence


def needs_recording(policy: str) -> bool:
    return not parse_spec(policy).can_simulate


def is_for_an_application(scenario: Scenario) -> bool:
    """Say whether it was written to be held against recordings, and not to test a policy."""
    return any(map(needs_recording, scenario.policies))


def check(
    scenario: Scenario,
    policy: str,
    options: PlayOptions | None = None,
    repeat: int = 1,
    tick: Callable[[], object] = lambda: None,
) -> Result:
    """Play a scenario `repeat` times under a policy, and judge its expectations each time."""
    started, passes, runs, error = time.perf_counter(), 0, 0, None
    if needs_recording(policy):
        return Result(scenario, policy, [], {}, [], 0, 0, NEEDS_RECORDING)
    shown, verdicts = Playback({}, []), list[Verdict]()
    try:
        while runs < repeat:
            played = play(scenario, policy, options, tick)
            found = verdicts_on(played)
            if passes == runs:
                shown, verdicts = played, found
            runs, passes = runs + 1, passes + all(each.cause is None for each in found)
    except ModelError as failure:
        error = str(failure)
    notes = [*shown.notes, *_notes(shown), *_doubts(verdicts)]
    seconds = time.perf_counter() - started
    return Result(scenario, policy, verdicts, shown.timelines, notes, runs, passes, error, seconds)


def check_observed(scenario: Scenario, observations: Observations) -> Result:
    """Judge a scenario's expectations against the prompts that an application really sent."""
    started = time.perf_counter()
    verdicts, notes = observations.judge(scenario)
    notes += _doubts(verdicts)
    passes = int(all(each.cause is None for each in verdicts))
    timelines, seconds = observations.timelines, time.perf_counter() - started
    return Result(scenario, None, verdicts, timelines, notes, 1, passes, None, seconds)


def verdicts_on(played: Playback) -> list[Verdict]:
    """Judge every expectation of a played scenario."""
    verdicts: list[Verdict] = []
    for say, conversation, seqs, sizes in (turn for turn in played.turns if turn.say.expect):
        timeline = played.timelines[conversation]
        moments = [moment for moment in timeline.moments if moment.step.seq in seqs]
        elsewhere = {id: played.timelines[id].past.messages[:size] for id, size in sizes.items()}
        judge = Judge(timeline, conversation, moments, elsewhere, say.assistant is not None)
        verdicts += judge.verdicts(say.expect)
    return verdicts


def _doubts(verdicts: list[Verdict]) -> list[str]:
    doubts = (f"Line {each.expectation.line}: {each.doubt}" for each in verdicts if each.doubt)
    return list(dict.fromkeys(doubts))


def _notes(played: Playback) -> list[str]:
    notes = []
    for say, conversation, seqs, _ in played.turns:
        if not say.expect and (past := played.timelines[conversation].past):
            unfit = (step for step in past.steps if step.too_large and step.seq in seqs)
            notes += [f"The prompt of turn {step.turn} could not fit." for step in unfit][:1]
    return notes[:5]
