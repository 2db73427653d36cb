"""The page's simulated runs, in a bounded cache that Inspect shares. None is ever stored."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from memory_core.analysis.timeline import Timeline
from memory_core.errors import InvalidInput
from memory_core.scenarios.checking import Result, check
from memory_core.scenarios.playing import Means
from memory_core.scenarios.reading import runnable
from memory_core.ui.checks import shelf
from memory_core.ui.checks.shelf import Sheet
from memory_core.ui.kept import Kept

READER = "reader"


def _weight(result: Result) -> int:
    return 20 + sum(len(each.past.messages) for each in result.timelines.values())


_results = Kept[Result]("checks", 150_000, _weight)


class Run(NamedTuple):
    sheet: Sheet
    number: int
    """Of the scenario in its file, from 1."""
    policy: str
    batch: str = READER
    """Names one press of the button that runs a real model."""

    def stamp(self) -> tuple[object, ...]:
        """All that its result depends on, but for the settings."""
        return self.sheet.name, self.sheet.text, self.sheet.beside, *self[1:]

    def known(self, means: Means) -> Result | None:
        return _results.get(self._key(means), is_public=self._is_public)

    def result(self, means: Means, repeat: int, tick: Callable[[], object]) -> Result:
        scenario = self.sheet.scenarios[self.number - 1]
        run = partial(check, scenario, self.policy, means, repeat, tick)
        return _results.made(self._key(means), run, is_public=self._is_public)

    @property
    def _is_public(self) -> bool:
        return self.sheet.suite == shelf.CLASSIC and self.batch == READER

    def _key(self, means: Means) -> tuple[object, ...]:
        return *self.stamp(), means.counter, means.embedder and means.embedder.name


class Spot(NamedTuple):
    """One conversation of a run, as Inspect's address names it."""

    run: Run
    conversation: int
    """From 1, in the order in which they began."""

    def __str__(self) -> str:
        sheet, number, policy, batch = self.run
        return f"{sheet.suite}/{sheet.name}/{number}/{self.conversation}/{batch}/{policy}"

    @staticmethod
    def read(text: str) -> "Spot":
        match text.split("/", 5):
            case [suite, name, number, conversation, batch, policy] if _is_count(conversation):
                for sheet in (each for each in shelf.sheets(suite) if each.name == name):
                    if _is_count(number) and int(number) <= len(sheet.scenarios):
                        run = Run(sheet, int(number), runnable(policy), batch)
                        return Spot(run, int(conversation))
        raise InvalidInput("The check of this link is gone, or cannot be read; see Checks.")

    def timeline(self, means: Means, tick: Callable[[], object]) -> Timeline:
        """A link can have the quoting reader play it again, but never a real model."""
        is_free = self.run.batch == READER
        result = self.run.result(means, 1, tick) if is_free else self.run.known(means)
        timelines = list(result.timelines.values()) if result else []
        if self.conversation > len(timelines):
            raise InvalidInput("Results are not stored, and this one is gone; run the check again.")
        return timelines[self.conversation - 1]


def forget_results() -> None:
    _results.clear()


def _is_count(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 9 and int(text) > 0
