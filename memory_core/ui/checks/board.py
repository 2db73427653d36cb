"""The results of a suite: a row for each scenario, and a column for each policy or recording."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from memory_core.analysis.replay import recorded
from memory_core.engine import Memory, Snapshot, snapshot, version_of
from memory_core.errors import InvalidInput
from memory_core.policies.recall import is_semantic
from memory_core.policies.spec import parse_spec, spec_of
from memory_core.scenarios.checking import (
    NEEDS_RECORDING,
    Result,
    check_observed,
    is_for_an_application,
)
from memory_core.scenarios.observed import Observations, timelines_in
from memory_core.scenarios.playing import Means
from memory_core.ui.checks.runs import READER, Run, Spot
from memory_core.ui.checks.shelf import Sheet
from memory_core.ui.kept import Kept
from memory_core.ui.progress import Progress
from memory_core.ui.uploads import file_of
from memory_core.ui.watch.recordings import RECORDING, heads_in

OBSERVED = "observed"

Address = dict[str, str]


class Row(NamedTuple):
    sheet: Sheet
    number: int
    """Of the scenario in its file, from 1; or 0 if the file cannot be read."""

    @property
    def title(self) -> str:
        return self.sheet.scenarios[self.number - 1].name if self.number else self.sheet.name

    @property
    def is_for_an_application(self) -> bool:
        return bool(self.number) and is_for_an_application(self.sheet.scenarios[self.number - 1])

    @property
    def key(self) -> str:
        return self.sheet.name + f"/{self.number}" * (self.number > 1)


class Cell(NamedTuple):
    result: Result | None
    """None if the work was stopped, or the check has changed since the model was run."""
    address: Callable[[str], Address]
    """Inspect's, for one of its conversations."""


class Board(NamedTuple):
    rows: list[Row]
    columns: list[str]
    """Specs, or `OBSERVED`."""
    cells: dict[tuple[int, int], Cell]


class Batch(NamedTuple):
    """Who replies. A real model is called only in the page's run that follows its button."""

    name: str = READER
    repeat: int = 1
    may_call: bool = True
    may_embed: bool = True
    """False while the embedder awaits its download or the user's consent."""


class _Recording(NamedTuple):
    observations: Observations
    addresses: dict[str, Address]


_recordings = Kept[_Recording]("recordings", 3, of_conversations=True)


def rows_of(sheets: Sequence[Sheet]) -> list[Row]:
    return [Row(s, n) for s in sheets for n in range(1, len(s.scenarios) + 1) or [0]]


def runs_of(rows: Sequence[Row], policies: Sequence[str]) -> Iterator[tuple[int, Run]]:
    """Each after its row's index. Without `policies`, a scenario runs under its own."""
    for index, (sheet, number) in enumerate(rows):
        specs = (policies or sheet.scenarios[number - 1].policies) if number else ()
        for spec in dict.fromkeys(spec_of(parse_spec(each)) for each in specs):
            yield index, Run(sheet, number, spec)


def simulated(
    rows: list[Row], policies: Sequence[str], means: Means, batch: Batch, progress: Progress
) -> Board:
    runs = [(index, run._replace(batch=batch.name)) for index, run in runs_of(rows, policies)]
    columns, cells = list(dict.fromkeys(run.policy for _, run in runs)), {}
    may_call = batch.may_call
    for done, (index, run) in enumerate(runs):
        tell = partial(progress, done / len(runs), rows[index].title)
        tell()
        # Telling is where a click ends the work, and a paid reply must not be thrown away.
        tick = tell if batch.name == READER else int
        may_run = may_call and (batch.may_embed or not is_semantic(parse_spec(run.policy)))
        result = run.result(means, batch.repeat, tick) if may_run else run.known(means)
        # One failure of the endpoint is enough to wait for.
        may_call = may_call and not (result and result.error not in (None, NEEDS_RECORDING))
        cells[index, columns.index(run.policy)] = Cell(result, partial(_in_inspect, run, result))
    return Board(rows, columns, cells)


def so_far(rows: list[Row], policies: Sequence[str], means: Means, batch: Batch) -> Board:
    """With only the results that are known."""
    return simulated(rows, policies, means, batch._replace(may_call=False), lambda *_: None)


def unobserved(rows: list[Row]) -> Board:
    cells = {(index, 0): Cell(None, lambda _: {}) for index, row in enumerate(rows) if row.number}
    return Board(rows, [OBSERVED], cells)


def observed(
    rows: list[Row], kind: str, name: str, memory: Memory, counter: str, progress: Progress
) -> Board:
    """`kind` and `name` are a stored conversation, an upload or a sample, as in Inspect.

    Or they are one recording of a watch, with all its conversations.
    """
    version: object
    if kind == RECORDING:
        version = tuple(head.version for head in heads_in(memory, name))
    elif kind == "conversation":
        version = version_of(memory.conversation(name))
    else:
        version = file_of(kind, name).stamp if kind == "sample" else None
    key = kind, name, version, counter
    recording = _recordings.made(key, lambda: _recording(kind, name, memory, counter, progress))
    cells = {}
    for index, (sheet, number) in enumerate(rows):
        progress(index / len(rows), rows[index].title)
        if number:
            result = check_observed(sheet.scenarios[number - 1], recording.observations)
            cells[index, 0] = Cell(result, recording.addresses.__getitem__)
    return Board(rows, [OBSERVED], cells)


def _in_inspect(run: Run, result: Result | None, conversation: str) -> Address:
    assert result is not None
    return {"scenario": str(Spot(run, list(result.timelines).index(conversation) + 1))}


def _recording(
    kind: str, name: str, memory: Memory, counter: str, progress: Progress
) -> _Recording:
    pasts: list[tuple[str, Snapshot]]
    if kind == RECORDING:
        if not (heads := heads_in(memory, name)):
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
            if past := recorded(transcript, counter):
                pasts.append((transcript.title, past))
                names.append(f"{digest}.{number}")
        title = file.title
    timelines = timelines_in(pasts, title)
    places = {id(past): place for (_, past), place in zip(pasts, names, strict=True)}
    addresses = {each: {kind: places[id(line.past)]} for each, line in timelines.items()}
    return _Recording(Observations(timelines), addresses)
