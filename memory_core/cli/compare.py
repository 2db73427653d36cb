import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from memory_core.analysis.compare import comparison as comparing
from memory_core.analysis.compare.own_facts import parse_fact
from memory_core.analysis.compare.rows import Terms, reported_factor
from memory_core.analysis.compare.search import Plan
from memory_core.analysis.compare.study import Study
from memory_core.analysis.compare.subject import SAMPLE_MESSAGES, sampled, subject_of
from memory_core.analysis.compare.tariffs import TARIFFS, first_of
from memory_core.analysis.replay import read_definitions
from memory_core.cli.compare_output import print_for_people, print_json
from memory_core.cli.output_file import FileKind, OutputFile
from memory_core.cli.shared import AsJson, CounterName, File, progress_bar
from memory_core.counting import DEFAULT_COUNTER
from memory_core.errors import InvalidInput
from memory_core.json_data import MAX_BYTES, Json
from memory_core.transcripts import open_file

_REPORT = FileKind("a report of this command", "<!doctype html>.*<title>policies compared on ")


def _option(name: str, metavar: str, help: str) -> object:
    return typer.Option(f"--{name}", metavar=metavar, help=help)


def compare(
    file: File,
    policies: Annotated[
        list[str] | None,
        _option("policy", "SPEC", "Repeat for each. Without any, the usual ones are searched."),
    ] = None,
    budgets: Annotated[
        list[int] | None,
        _option("budget", "TOKENS", "Repeat for each. Each policy without a limit runs at each."),
    ] = None,
    keep: Annotated[
        float | None,
        _option("keep", "SHARE", "Search for the budget that keeps this share of facts [0.95]."),
    ] = None,
    facts: Annotated[
        list[str] | None,
        _option("fact", "TEXT[@TURN]", "Must be in the prompt at that turn, or once it is said."),
    ] = None,
    struck: Annotated[list[str] | None, _option("strike", "VALUE", "Is no needed fact.")] = None,
    context_limit: Annotated[
        int | None, _option("context-limit", "TOKENS", "The most that the model takes.")
    ] = None,
    tools: Annotated[
        Path | None, _option("tools", "FILE", "Tool definitions, for a file that lacks them.")
    ] = None,
    prices: Annotated[
        str, _option("prices", "VENDOR", "Whose cache rules rank the costs: openai or anthropic.")
    ] = "openai",
    input_price: Annotated[
        float | None, _option("input-price", "DOLLARS", "For a million input tokens.")
    ] = None,
    output_price: Annotated[
        float | None, _option("output-price", "DOLLARS", "For a million tokens of summaries.")
    ] = None,
    cached_price: Annotated[
        float | None, _option("cached-price", "SHARE", "Of the input price [0.1].")
    ] = None,
    factor: Annotated[
        float | None,
        _option("factor", "N", "The model's tokens for each of ours [by reported usage, or 1]."),
    ] = None,
    sample: Annotated[
        int | None,
        _option(
            "sample",
            "MESSAGES",
            f"Take random conversations up to this size; 0 for all [{SAMPLE_MESSAGES} in a "
            "search, else 0].",
        ),
    ] = None,
    counter: CounterName = DEFAULT_COUNTER,
    html: Annotated[
        Path | None, _option("html", "FILE", "Also write a report that opens offline.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a file's conversations under many policies, and say which to use. Stores nothing."""
    report = OutputFile(html, "--html", _REPORT, filter(None, [file, tools])) if html else None
    searches = not (policies or budgets) or keep is not None
    plan = Plan(tuple(policies or ()), tuple(budgets or ()), searches)
    edits = {"input_price": input_price, "output_price": output_price, "cached_price": cached_price}
    first, *others = first_of(TARIFFS, prices)
    terms = Terms(
        (first.edited(edits), *others),
        1.0 if factor is None else factor,
        context_limit,
        Terms.keep if keep is None else keep,
        frozenset(struck or ()),
    )
    own, definitions = [parse_fact(fact) for fact in facts or ()], _definitions(tools)
    if sample is not None and sample < 0:
        raise InvalidInput(f"--sample takes a number of messages from 0 up, not {sample}.")

    reading, most = open_file(file), SAMPLE_MESSAGES * plan.search if sample is None else sample
    chosen, available = sampled(enumerate(reading, 1), lambda pair: len(pair[1].messages), most)
    subjects = [subject_of(str(n), each.title, each, counter, definitions) for n, each in chosen]
    terms = replace(terms, factor=factor or reported_factor(subjects) or 1.0)
    study = Study(subjects, terms.rules, own)
    with progress_bar("Comparing") as progress:
        comparison = comparing.compare(study, terms, plan, lambda done, _: progress(done))

    notes = reading.notes.sentences()
    if report:
        from memory_core.ui.compare.report import report_html

        report.write([report_html(file.name, comparison, available, notes).encode()])
    if as_json:
        print_json(comparison)
        notes += [comparison.sample_sentence(available)] * (len(subjects) < available)
    else:
        print_for_people(comparison, plan, available)
    values = {use.need.value.casefold() for use in study.uses}
    notes += [
        f"{x!r} is no needed fact to strike." for x in struck or () if x.casefold() not in values
    ]
    for sentence in notes:
        print(sentence, file=sys.stderr)


def _definitions(path: Path | None) -> list[Json] | None:
    if path is None:
        return None
    try:
        with path.open("rb") as file:
            return read_definitions(file.read(MAX_BYTES), str(path))
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
