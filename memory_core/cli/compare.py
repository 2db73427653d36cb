"""`memory-lab compare`: its options, and the files that it reads."""

import os
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from memory_core.analysis.compare import comparison as comparing
from memory_core.analysis.compare.answer_check import USUAL_DOLLARS, USUAL_STEPS, Limits
from memory_core.analysis.compare.comparison import Comparison
from memory_core.analysis.compare.conversations import (
    SAMPLE_MESSAGES,
    prepare_conversation,
)
from memory_core.analysis.compare.costs import Terms
from memory_core.analysis.compare.own_facts import parse_fact
from memory_core.analysis.compare.sampling import sample_with_facts
from memory_core.analysis.compare.search import Plan
from memory_core.analysis.compare.study import Study
from memory_core.analysis.compare.terms import terms_for
from memory_core.analysis.replay import read_definitions
from memory_core.cli.answer_check import check_answers
from memory_core.cli.compare_output import print_for_people, print_json
from memory_core.cli.output_file import FileKind, OutputFile
from memory_core.cli.reading_flags import Columns, Dates, Speakers, read_options
from memory_core.cli.shared import (
    AsJson,
    CounterName,
    Plugins,
    option,
    printable,
    progress_bar,
    warn,
)
from memory_core.counting import DEFAULT_COUNTER
from memory_core.errors import InvalidInput
from memory_core.json_data import MAX_BYTES, Json
from memory_core.messages import counted
from memory_core.transcripts import ReadOptions, Transcript, open_file

_REPORT = FileKind("a report of this command", "<!doctype html>.*<title>policies compared on ")
_NAMED_IN_TITLE = 3


def compare(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="Transcripts or call logs in any known format, or folders of them.",
            readable=False,
        ),
    ],
    policies: Annotated[
        list[str] | None,
        option("--policy", "SPEC", "Repeat for each. Without any, the usual ones are searched."),
    ] = None,
    budgets: Annotated[
        list[int] | None,
        option("--budget", "TOKENS", "Repeat for each. Each policy without a limit runs at each."),
    ] = None,
    keep: Annotated[
        float | None,
        option("--keep", "SHARE", "Search for the budget that keeps this share of facts [0.95]."),
    ] = None,
    facts: Annotated[
        list[str] | None,
        option("--fact", "TEXT[@TURN]", "Must be in the prompt at that turn, or once it is said."),
    ] = None,
    struck: Annotated[
        list[str] | None, option("--strike", "VALUE", "Do not count this value as a needed fact.")
    ] = None,
    context_limit: Annotated[
        int | None,
        option("--context-limit", "TOKENS", "The most that the model takes [its window]."),
    ] = None,
    tools: Annotated[
        Path | None, option("--tools", "FILE", "Tool definitions, for a file that lacks them.")
    ] = None,
    prices: Annotated[
        str | None,
        option(
            "--prices", "MODEL", "A model's name, openai or anthropic [the file's model, or gpt-5]."
        ),
    ] = None,
    input_price: Annotated[
        float | None, option("--input-price", "DOLLARS", "For a million input tokens.")
    ] = None,
    output_price: Annotated[
        float | None, option("--output-price", "DOLLARS", "For a million tokens of summaries.")
    ] = None,
    cached_price: Annotated[
        float | None, option("--cached-price", "SHARE", "Of the input price.")
    ] = None,
    factor: Annotated[
        float | None,
        option("--factor", "N", "The model's tokens for each of ours [by reported usage, or 1]."),
    ] = None,
    miss_rate: Annotated[
        float | None,
        option(
            "--miss-rate", "SHARE", "Of what the cache could serve [by reported usage, or 0.1]."
        ),
    ] = None,
    sample: Annotated[
        int | None,
        option(
            "--sample",
            "MESSAGES",
            f"Take random conversations up to this size; 0 for all [{SAMPLE_MESSAGES} in a "
            "search, else 0].",
        ),
    ] = None,
    counter: CounterName = DEFAULT_COUNTER,
    html: Annotated[
        Path | None, option("--html", "FILE", "Also write a report that opens offline.")
    ] = None,
    show_all: Annotated[
        bool, typer.Option("--all", help="Print every run of a search, and the Python lines.")
    ] = False,
    model: Annotated[
        str | None,
        option(
            "--model", "NAME", "See if its answers change, at OPENAI_BASE_URL. This is paid for."
        ),
    ] = None,
    max_steps: Annotated[
        int, option("--max-steps", "N", "The most steps that --model is asked about.")
    ] = USUAL_STEPS,
    max_dollars: Annotated[
        float, option("--max-dollars", "DOLLARS", "The most that --model should cost.")
    ] = USUAL_DOLLARS,
    dates: Dates = None,
    speakers: Speakers = None,
    columns: Columns = None,
    as_json: AsJson = False,
    plugins: Plugins = None,
) -> None:
    """Run conversations under many policies, and say which to use. Stores no conversation."""
    options = read_options(dates, speakers, columns)
    inputs = _Inputs(paths, options, leave_out=[each for each in (html, tools) if each])
    report = OutputFile(html, "--html", _REPORT, filter(None, [*paths, tools])) if html else None
    limits = Limits(max_steps, max_dollars)
    searches = not (policies or budgets) or keep is not None
    plan = Plan(tuple(policies or ()), tuple(budgets or ()), searches)
    edits = {"input_price": input_price, "output_price": output_price, "cached_price": cached_price}
    terms_of = partial(
        terms_for,
        model=prices,
        prices=edits,
        factor=factor,
        miss_rate=miss_rate,
        context_limit=context_limit,
        keep=Terms.keep if keep is None else keep,
        struck=struck or (),
    )
    terms_of([])  # Refuse a bad value before the file is read.
    own, definitions = [parse_fact(fact) for fact in facts or ()], _definitions(tools)
    if sample is not None and sample < 0:
        raise InvalidInput(f"--sample takes a number of messages from 0 up, not {sample}.")

    if sample is None:
        sample = SAMPLE_MESSAGES if plan.search else 0
    chosen, available = sample_with_facts(
        inputs, lambda pair: len(pair[1].messages), sample, own, lambda pair: pair[1].messages
    )
    conversations = [
        prepare_conversation(name, each.title, each, counter, definitions) for name, each in chosen
    ]
    terms = terms_of(conversations)
    study = Study(conversations, terms.rules, own)
    with progress_bar("Comparing") as progress:
        comparison = comparing.compare(
            study, terms, plan, lambda done, _: progress(done), _tell_early
        )

    notes = inputs.notes
    if report:
        from memory_core.ui.compare.report import report_html

        report.write([report_html(inputs.title, comparison, available, notes).encode()])
    if as_json:
        print_json(comparison)
        if len(conversations) < available:
            notes.append(comparison.sample_sentence(available))
    else:
        print_for_people(comparison, plan, available, show_all)
    notes += comparison.left_out
    values = {use.need.value.casefold() for use in study.uses}
    notes += [
        f"{x!r} is no needed fact to strike." for x in struck or () if x.casefold() not in values
    ]
    warn(*notes)
    if model:
        check_answers(comparison, model, limits, as_json)


class _Inputs:
    """Iterates the transcripts of files and folders, each with a name that says where it is.

    A file that was named must be readable. One found in a folder costs only itself, and a note.
    """

    def __init__(
        self, paths: Sequence[Path], options: ReadOptions, leave_out: Sequence[Path]
    ) -> None:
        self.notes: list[str] = []
        self.title = ", ".join(path.name or str(path) for path in paths[:_NAMED_IN_TITLE])
        self.title += " and more" if paths[_NAMED_IN_TITLE:] else ""
        self._paths, self._options = paths, options
        found = [each for path in paths for each in (_files_in(path) if path.is_dir() else [path])]
        others = {os.path.realpath(path) for path in leave_out if path not in paths}
        once = {os.path.realpath(path): path for path in found}
        self._files = [path for real, path in once.items() if real not in others]

    def __iter__(self) -> Iterator[tuple[str, Transcript]]:
        is_alone, count = self._files == list(self._paths[:1]), 0
        files_by_note: dict[str, list[Path]] = {}
        for path in self._files:
            before = count
            try:
                reading = open_file(path, self._options)
                for number, transcript in enumerate(reading, 1):
                    count += 1
                    yield str(number) if is_alone else f"{number} of {path}", transcript
            except InvalidInput as error:
                if path in self._paths:
                    raise
                what = "Left out" if count == before else "Not read to its end"
                self.notes.append(f"{what}: {path}. {error}")
            else:
                for note in reading.notes.sentences():
                    files_by_note.setdefault(note, []).append(path)
        for note, (first, *others) in files_by_note.items():
            more = f" and {counted(len(others), 'other file')}" if others else ""
            self.notes.append(note if is_alone else f"{first}{more}: {note}")
        if not count:
            raise InvalidInput(" ".join([f"{self.title} holds no transcript.", *self.notes[:1]]))


def _files_in(folder: Path) -> list[Path]:
    """List a folder's files at any depth, without hidden ones."""
    found = (path for path in folder.rglob("*") if path.is_file())
    return sorted(x for x in found if not any(p[0] == "." for p in x.relative_to(folder).parts))


def _tell_early(comparison: Comparison) -> None:
    """Show a provisional answer on a terminal, over the progress bar, while the search goes on."""
    if sys.stderr.isatty() and (row := comparison.advice.advised):
        print(f"\r\x1b[KSo far: {printable(row.spec)}", file=sys.stderr)


def _definitions(path: Path | None) -> list[Json] | None:
    if path is None:
        return None
    try:
        with path.open("rb") as file:
            return read_definitions(file.read(MAX_BYTES), str(path))
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
