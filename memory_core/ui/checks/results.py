"""Runs a suite of checks into a grid: a row for each scenario, a column for each policy.

Simulated runs live in a bounded cache that Inspect shares. None is ever stored.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from memory_core.analysis.replay import load_recorded
from memory_core.analysis.timeline import Timeline
from memory_core.engine import Memory, Snapshot, heads_of, snapshot, version_of
from memory_core.errors import InvalidInput
from memory_core.policies.spec import parse_spec, spec_of
from memory_core.scenarios.checking import (
    NEEDS_RECORDING,
    Result,
    check,
    check_observed,
    is_for_an_application,
)
from memory_core.scenarios.observed import Observations, timelines_in
from memory_core.scenarios.playing import PlayOptions
from memory_core.scenarios.reading import require_runnable
from memory_core.scenarios.scenario import Scenario
from memory_core.stores import Head
from memory_core.ui.checks import storage
from memory_core.ui.checks.storage import CheckFile
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.links import RECORDING, recording_of
from memory_core.ui.common.uploads import file_of
from memory_core.ui.common.widgets import Progress

READER = "reader"
OBSERVED = "observed"


class Run(NamedTuple):
    """One scenario under one policy."""

    check_file: CheckFile
    number: int
    """The scenario's place in its file, from 1."""
    policy: str
    batch: str = READER
    """Names one press of the button that runs a real model."""

    def stamp(self) -> tuple[object, ...]:
        """Return all that the result depends on, apart from the settings."""
        file = self.check_file
        return file.name, file.text, file.transcripts_stamp, self.number, self.policy, self.batch

    def cached(self, options: PlayOptions) -> Result | None:
        return _results.get(self._key(options), is_public=self._is_public)

    def result(self, options: PlayOptions, repeat: int, tick: Callable[[], object]) -> Result:
        scenario = self.check_file.scenarios[self.number - 1]
        run = partial(check, scenario, self.policy, options, repeat, tick)
        return _results.get_or_make(self._key(options), run, is_public=self._is_public)

    @property
    def _is_public(self) -> bool:
        return self.check_file.suite == storage.CLASSIC and self.batch == READER

    def _key(self, options: PlayOptions) -> tuple[object, ...]:
        return *self.stamp(), options.counter, options.embedder and options.embedder.name


class RunLink(NamedTuple):
    """One conversation of a run, as Inspect's URL names it."""

    run: Run
    conversation: int
    """Its number, from 1, in the order in which the run's conversations began."""

    def __str__(self) -> str:
        check_file, number, policy, batch = self.run
        path = f"{check_file.suite}/{check_file.name}"
        return f"{path}/{number}/{self.conversation}/{batch}/{policy}"

    @staticmethod
    def read(text: str) -> "RunLink":
        match text.split("/", 5):
            case [suite, name, number, conversation, batch, policy] if _is_count(conversation):
                for check_file in (each for each in storage.read_suite(suite) if each.name == name):
                    if _is_count(number) and int(number) <= len(check_file.scenarios):
                        run = Run(check_file, int(number), require_runnable(policy), batch)
                        return RunLink(run, int(conversation))
        raise InvalidInput("The check of this link is gone, or cannot be read; see Checks.")

    def timeline(self, options: PlayOptions, tick: Callable[[], object]) -> Timeline:
        """Return the conversation's timeline. A link may replay it, but never with a real model."""
        is_free = self.run.batch == READER
        result = self.run.result(options, 1, tick) if is_free else self.run.cached(options)
        timelines = list(result.timelines.values()) if result else []
        if self.conversation > len(timelines):
            raise InvalidInput("Results are not stored, and this one is gone; run the check again.")
        return timelines[self.conversation - 1]


Address = dict[str, str]


class Row(NamedTuple):
    """One scenario of a file, or a whole file that cannot be read."""

    check_file: CheckFile
    number: int
    """The scenario's place in its file, from 1; or 0 if the file cannot be read."""

    @property
    def scenario(self) -> Scenario | None:
        return self.check_file.scenarios[self.number - 1] if self.number else None

    @property
    def title(self) -> str:
        return self.scenario.name if self.scenario else self.check_file.name

    @property
    def is_for_an_application(self) -> bool:
        return self.scenario is not None and is_for_an_application(self.scenario)

    @property
    def key(self) -> str:
        return f"{self.check_file.name}/{self.number}" if self.number > 1 else self.check_file.name


class Cell(NamedTuple):
    result: Result | None
    """None if the work was stopped, or the check has changed since the model was run."""
    address: Callable[[str], Address]
    """Gives the URL parameters that open one of its conversations in Inspect."""


class Grid(NamedTuple):
    """A suite's results, with each cell under the indexes of its row and its column."""

    rows: list[Row]
    columns: list[str]
    """Specs, or `OBSERVED`."""
    cells: dict[tuple[int, int], Cell]


class Batch(NamedTuple):
    """The model for a grid. A real one is called only in the run that follows its button."""

    name: str = READER
    repeat: int = 1
    may_call: bool = True
    may_embed: bool = True
    """False while the embedder awaits its download or the user's consent."""


class _Recording(NamedTuple):
    observations: Observations
    addresses: dict[str, Address]


_recordings = TenantCache[_Recording]("recordings", 3, holds_conversations=True)

_results = TenantCache[Result](
    "checks",
    150_000,
    lambda result: 20 + sum(len(x.past.messages) for x in result.timelines.values()),
)


def forget_results() -> None:
    _results.clear()


def rows_of(check_files: Sequence[CheckFile]) -> list[Row]:
    return [Row(s, n) for s in check_files for n in range(1, len(s.scenarios) + 1) or [0]]


def runs_of(rows: Sequence[Row], policies: Sequence[str]) -> Iterator[tuple[int, Run]]:
    """Yield each run with its row's index. Without `policies`, a scenario runs under its own."""
    for index, row in enumerate(rows):
        specs = (policies or row.scenario.policies) if row.scenario else ()
        for spec in dict.fromkeys(spec_of(parse_spec(each)) for each in specs):
            yield index, Run(row.check_file, row.number, spec)


def simulated(
    rows: list[Row], policies: Sequence[str], options: PlayOptions, batch: Batch, progress: Progress
) -> Grid:
    """Run each row under each policy, or take the result from the cache."""
    runs = [(index, run._replace(batch=batch.name)) for index, run in runs_of(rows, policies)]
    columns, cells = list(dict.fromkeys(run.policy for _, run in runs)), {}
    may_call = batch.may_call
    for done, (index, run) in enumerate(runs):
        report = partial(progress, done / len(runs), rows[index].title)
        report()
        # A click ends the work at the next report, and a paid reply must not be thrown away.
        tick = report if batch.name == READER else lambda: None
        may_run = may_call and (batch.may_embed or not parse_spec(run.policy).needs_embedder)
        result = run.result(options, batch.repeat, tick) if may_run else run.cached(options)
        # One failure of the endpoint is enough to wait for.
        may_call = may_call and not (result and result.error not in (None, NEEDS_RECORDING))
        cells[index, columns.index(run.policy)] = Cell(result, partial(_in_inspect, run, result))
    return Grid(rows, columns, cells)


def cached_only(
    rows: list[Row], policies: Sequence[str], options: PlayOptions, batch: Batch
) -> Grid:
    """Return the grid of only those results that are cached, and run nothing."""
    return simulated(rows, policies, options, batch._replace(may_call=False), lambda *_: None)


def unobserved(rows: list[Row]) -> Grid:
    """Return the grid of a recording that has not been read."""
    cells = {(index, 0): Cell(None, lambda _: {}) for index, row in enumerate(rows) if row.number}
    return Grid(rows, [OBSERVED], cells)


def observed(
    rows: list[Row], kind: str, name: str, memory: Memory, counter: str, progress: Progress
) -> Grid:
    """Hold each row against prompts that were really sent.

    `kind` and `name` are a stored conversation, an upload or a sample, as in Inspect; or one
    recording of a watch, with all its conversations.
    """
    version: object
    if kind == RECORDING:
        version = tuple(head.version for head in _heads_in(memory, name))
    elif kind == "conversation":
        version = version_of(memory.conversation(name))
    else:
        version = file_of(kind, name).stamp if kind == "sample" else None
    read = partial(_recording, kind, name, memory, counter, progress)
    recording, cells = _recordings.get_or_make((kind, name, version, counter), read), {}
    for index, row in enumerate(rows):
        progress(index / len(rows), row.title)
        if row.scenario:
            result = check_observed(row.scenario, recording.observations)
            cells[index, 0] = Cell(result, recording.addresses.__getitem__)
    return Grid(rows, [OBSERVED], cells)


def _is_count(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 9 and int(text) > 0


def _in_inspect(run: Run, result: Result | None, conversation: str) -> Address:
    assert result is not None
    return {"scenario": str(RunLink(run, list(result.timelines).index(conversation) + 1))}


def _recording(
    kind: str, name: str, memory: Memory, counter: str, progress: Progress
) -> _Recording:
    pasts: list[tuple[str, Snapshot]]
    if kind == RECORDING:
        if not (heads := _heads_in(memory, name)):
            return _Recording(Observations({}, empty=[name]), {})
        kind, title, names, pasts = "conversation", name, [head.key.id for head in heads], []
        for head in heads:
            progress(len(pasts) / len(heads), "Reading the recording")
            pasts.append((head.title or head.key.id, snapshot(memory.conversation(head.key.id))))
    elif kind == "conversation":
        chat = memory.conversation(name)
        if version_of(chat) is None:
            raise InvalidInput(f"The store has no conversation with the id {name!r}.")
        title = chat.title or name
        pasts, names = [(title, snapshot(chat))], [name]
    else:
        digest = name.partition(".")[0]
        file, pasts, names = file_of(kind, digest), [], []
        for number, transcript in enumerate(file.transcripts, 1):
            progress(number / len(file.transcripts), f"Reading {file.title}")
            if past := load_recorded(transcript, counter):
                pasts.append((transcript.title, past))
                names.append(f"{digest}.{number}")
        title = file.title
    timelines = timelines_in(pasts, title)
    places = {id(past): place for (_, past), place in zip(pasts, names, strict=True)}
    addresses = {each: {kind: places[id(line.past)]} for each, line in timelines.items()}
    return _Recording(Observations(timelines), addresses)


def _heads_in(memory: Memory, key: str) -> list[Head]:
    """Return the heads of a recording's conversations, the most recently written first."""
    return [head for head in heads_of(memory) if recording_of(head.key.id) == key]
