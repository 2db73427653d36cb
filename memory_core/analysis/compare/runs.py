"""Run policies on some or all of a study's conversations, and keep their rows."""

from collections.abc import Callable

from memory_core.analysis.compare.costs import Terms
from memory_core.analysis.compare.plugin_policies import is_plugin
from memory_core.analysis.compare.rows import Pricer, Row
from memory_core.analysis.compare.study import Study
from memory_core.errors import InvalidInput, MemoryCoreError
from memory_core.policies.spec import in_words, parse_spec, spec_of

Progress = Callable[[float, str], object]
"""A callback, given the share done and what is running. It may raise to stop; trials are kept."""

Numbers = tuple[int, ...]
"""Some conversations, by their indexes in the study."""


class PluginFailed(InvalidInput):
    """A plugin's policy raised an error in a replay."""


class Runs:
    """Gives a policy's row on any of the conversations, and replays none of them twice."""

    def __init__(self, study: Study, terms: Terms, progress: Progress) -> None:
        self.study, self.terms, self._progress = study, terms, progress
        self.everyone: Numbers = tuple(range(len(study.conversations)))
        self.pricer = Pricer(study, terms)
        self.complete: dict[str, Row] = {}
        """The rows that cover all the conversations, by policy as typed."""
        self._pricers = {self.everyone: self.pricer}
        self._partial: dict[tuple[str, Numbers], Row] = {}
        self._done = self._stage_end = self._per_message = 0.0

    def begin_stage(self, end: float, runs: float) -> None:
        """Let about so many runs move the progress on to the share `end`."""
        self._done, self._stage_end = self._stage_end, end
        self._per_message = (end - self._done) / (runs * self.study.size)

    def row(self, policy: str, numbers: Numbers | None = None) -> Row:
        numbers = tuple(sorted(numbers or self.everyone))
        if numbers == self.everyone:
            if policy not in self.complete:
                self.complete[policy] = self._measure(policy, numbers)
            return self.complete[policy]
        if (policy, numbers) not in self._partial:
            self._partial[policy, numbers] = self._measure(policy, numbers)
        return self._partial[policy, numbers]

    def _measure(self, policy: str, numbers: Numbers) -> Row:
        words, is_replaying = in_words(spec_of(parse_spec(policy))), True

        def tick(messages: int) -> None:
            nonlocal is_replaying
            self._done = min(self._done + messages * self._per_message, self._stage_end)
            is_replaying = False  # What the callback raises is a request to stop.
            self._progress(round(self._done, 6), words)
            is_replaying = True

        if numbers not in self._pricers:
            self._pricers[numbers] = Pricer(self.study, self.terms, numbers)
        try:
            trial = self.study.trial(policy, tick, numbers)
        except Exception as error:
            if not (is_replaying and is_plugin(policy)):
                raise
            is_worded = isinstance(error, MemoryCoreError)
            cause = str(error) if is_worded else f"{type(error).__name__}: {error}."
            raise PluginFailed(cause) from error
        return self._pricers[numbers].row(policy, trial)
