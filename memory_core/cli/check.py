"""`memory-lab check`: run scenarios under policies, or against what `--observed` names."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from memory_core.analysis.replay import load_recorded
from memory_core.analysis.timeline import Timeline
from memory_core.cli.check_output import junit_xml, print_json, print_result, print_totals
from memory_core.cli.output_file import FileKind, OutputFile
from memory_core.cli.reading_flags import Columns, Dates, Speakers, read_options
from memory_core.cli.shared import (
    AsJson,
    CounterName,
    Plugins,
    StoreUrl,
    option,
    store_files,
    store_url,
    warn,
)
from memory_core.counting import DEFAULT_COUNTER, make_counter
from memory_core.engine import Memory, heads_of, snapshot
from memory_core.errors import InvalidInput
from memory_core.hosting.watching import current_recordings, watch_of
from memory_core.scenarios import checking, reading
from memory_core.scenarios.observed import Observations, timelines_in
from memory_core.scenarios.playing import PlayOptions, model_named
from memory_core.scenarios.scenario import Scenario
from memory_core.transcripts import open_file
from memory_core.transcripts.options import NO_OPTIONS, ReadOptions

_FAILED, _COULD_NOT_RUN = 1, 2
_MODEL_HELP = "Replies, at OPENAI_BASE_URL with OPENAI_API_KEY. By default, the quoting reader."
_OBSERVED_HELP = (
    "Check what was really sent: a call log, a watch or a stored conversation. Repeat for each."
)
_JUNIT = FileKind("a JUnit report", r"(<\?xml[^>]*>)?\s*<testsuites?\b")


def check(
    context: typer.Context,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE_OR_FOLDER...",
            help="Scenarios, in YAML.",
            readable=False,
            show_default=False,
        ),
    ] = None,
    policies: Annotated[
        list[str] | None, option("--policy", "SPEC", "In place of their own. Repeat for each.")
    ] = None,
    model: Annotated[str | None, option("--model", "NAME", _MODEL_HELP)] = None,
    repeat: Annotated[
        int, option("--repeat", "N", "Run each N times, for a pass rate.", min=1)
    ] = 1,
    junit: Annotated[
        Path | None, option("--junit", "FILE", "Also write a JUnit XML report.")
    ] = None,
    observed: Annotated[list[str] | None, option("--observed", "SOURCE", _OBSERVED_HELP)] = None,
    classic: Annotated[
        bool, typer.Option("--classic", help="Also run the suite of classic behaviours.")
    ] = False,
    counter: CounterName = DEFAULT_COUNTER,
    store: StoreUrl = None,
    dates: Dates = None,
    speakers: Speakers = None,
    columns: Columns = None,
    as_json: AsJson = False,
    plugins: Plugins = None,
) -> None:
    """Run scenario files. Exits 1 if a check fails. Stores nothing."""
    if observed and (policies or model or repeat > 1):
        raise InvalidInput(
            "--observed reads what was already sent, so it takes no --policy, --model or --repeat."
        )
    if not observed and (dates or speakers or columns):
        raise InvalidInput("--dates, --speaker and --column are for a file given to --observed.")
    file_options = read_options(dates, speakers, columns)
    for policy in policies or ():
        reading.require_runnable(policy)
    make_counter(counter)
    options = PlayOptions(model_named(model), counter)
    scenarios = _read_scenarios(paths or [], classic)
    report = None
    if junit:
        inputs = [Path(scenario.file) for scenario in scenarios]
        if observed:
            inputs += [*map(Path, observed), *store_files(store_url(context, store))]
        report = _empty_report(junit, inputs)
    if observed:
        seen = read_observations(observed, counter, store_url(context, store), file_options)
        runs = (checking.check_observed(scenario, seen) for scenario in scenarios)
    else:
        runs = (
            checking.check(scenario, policy, options, repeat)
            for scenario in scenarios
            for policy in dict.fromkeys(policies or scenario.policies)
        )
    results = []
    for result in runs:
        (print_json if as_json else print_result)(result)
        results.append(result.without_timelines())
    if not as_json:
        print_totals(results)
    if report:
        report.write([junit_xml(results)])
    if error := next((result.error for result in results if result.error), None):
        warn(error)
        raise typer.Exit(_COULD_NOT_RUN)
    raise typer.Exit(0 if all(result.passed for result in results) else _FAILED)


def _empty_report(path: Path, inputs: list[Path]) -> OutputFile:
    """Start the report empty, so that a run which breaks off leaves no earlier run's passes."""
    with suppress(OSError):  # The next line says why it cannot be written.
        path.parent.mkdir(parents=True, exist_ok=True)
    report = OutputFile(path, "--junit", _JUNIT, inputs)
    report.write([])
    return report


def _read_scenarios(paths: list[Path], classic: bool) -> list[Scenario]:
    """Read every scenario first, so that a bad file is refused before any runs."""
    if not (paths or classic):
        raise InvalidInput("Name a scenario file or a folder of them, or try --classic.")
    files: dict[Path, Path] = {}
    for path in paths:
        found = dict(reading.files_in(path)) if path.is_dir() else {path: True}
        if not any(found.values()):
            raise InvalidInput(f"{path} holds no scenario; name each one *{reading.SUFFIX}.")
        for file, is_scenario in found.items():
            if is_scenario:
                files.setdefault(file.resolve(), file)
            else:
                warn(f"{file} was passed over, since it is no scenario.")
    shipped = reading.classic_files().items() if classic else ()
    return [
        *(each for name, text in shipped for each in reading.read_scenarios(text, name)),
        *(each for file in files.values() for each in reading.read_path(file)),
    ]


def read_observations(
    sources: list[str], counter: str, store_url: str, options: ReadOptions = NO_OPTIONS
) -> Observations:
    """Read what `--observed` names: call logs, stored conversations and watches."""
    timelines, empty = dict[str, Timeline](), list[str]()
    for source in dict.fromkeys(sources):
        if Path(source).exists():
            prefix = f"{source}: " if sources[1:] else ""
            in_file = _timelines_in_file(source, counter, options)
            timelines |= {prefix + name: each for name, each in in_file.items()}
            continue
        with Memory(store_url) as memory:
            name, ids = _stored_ids(source, memory)
            if not ids:
                empty.append(name)
                continue
            found = timelines_in([(id, snapshot(memory.conversation(id))) for id in ids], source)
            for timeline in found.values():
                timeline.read_profiles()
        timelines |= found
    return Observations(timelines, empty)


def _timelines_in_file(source: str, counter: str, options: ReadOptions) -> dict[str, Timeline]:
    file = open_file(Path(source), options)
    found = timelines_in([(each.title, load_recorded(each, counter)) for each in file], source)
    warn(*file.notes.sentences())
    return found


def _stored_ids(source: str, memory: Memory) -> tuple[str, list[str]]:
    """Return the source's full name and its conversations. A watch means its current recording."""
    ids = [head.key.id for head in heads_of(memory)]
    if source in ids:
        return source, [source]
    places = {id: place for id in ids if (place := watch_of(id))}
    # An import brings a watch's conversations without the watch.
    newest = {each.name: each.recording for each in sorted(places.values(), key=lambda x: x[:2])}
    current = newest | current_recordings(memory)
    name = f"{source}.{current[source]}" if source in current else source
    found = [id for id, each in places.items() if f"{each.name}.{each.recording}" == name]
    if not found and name not in (f"{watch}.{number}" for watch, number in current.items()):
        raise InvalidInput(
            f"{source!r} is neither a file nor a stored conversation's id nor a watch."
        )
    return name, found
