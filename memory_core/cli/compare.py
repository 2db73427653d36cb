"""`memory-lab compare`: its options, and its table and advice."""

import json
import shutil
import textwrap
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

from memory_core.analysis.compare import comparison as comparing
from memory_core.analysis.compare.advice import WARNING, sliding_note
from memory_core.analysis.compare.comparison import Comparison, explain_misses
from memory_core.analysis.compare.conversations import (
    SAMPLE_MESSAGES,
    prepare_conversation,
    sample_by_size,
)
from memory_core.analysis.compare.costs import Terms
from memory_core.analysis.compare.own_facts import parse_fact
from memory_core.analysis.compare.rows import (
    Row,
    cached_share,
    dollars,
    facts_kept,
    faults,
    steps_with_miss,
    steps_without_task,
)
from memory_core.analysis.compare.search import Plan
from memory_core.analysis.compare.snippets import OPENAI
from memory_core.analysis.compare.study import Study
from memory_core.analysis.compare.terms import terms_for
from memory_core.analysis.replay import read_definitions
from memory_core.cli.output_file import FileKind, OutputFile
from memory_core.cli.shared import (
    AsJson,
    CounterName,
    File,
    Plugins,
    option,
    print_table,
    printable,
    progress_bar,
    warn,
)
from memory_core.counting import DEFAULT_COUNTER
from memory_core.errors import InvalidInput
from memory_core.json_data import MAX_BYTES, Json
from memory_core.transcripts import open_file

_REPORT = FileKind("a report of this command", "<!doctype html>.*<title>policies compared on ")

_MISSES_SHOWN = 5


def compare(
    file: File,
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
    as_json: AsJson = False,
    plugins: Plugins = None,
) -> None:
    """Run a file's conversations under many policies, and say which to use. Stores nothing."""
    report = OutputFile(html, "--html", _REPORT, filter(None, [file, tools])) if html else None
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
    reading = open_file(file)
    chosen, available = sample_by_size(
        enumerate(reading, 1), lambda pair: len(pair[1].messages), sample
    )
    conversations = [
        prepare_conversation(str(n), each.title, each, counter, definitions) for n, each in chosen
    ]
    terms = terms_of(conversations)
    study = Study(conversations, terms.rules, own)
    with progress_bar("Comparing") as progress:
        comparison = comparing.compare(study, terms, plan, lambda done, _: progress(done))

    notes = reading.notes.sentences()
    if report:
        from memory_core.ui.compare.report import report_html

        report.write([report_html(file.name, comparison, available, notes).encode()])
    if as_json:
        print_json(comparison)
        if len(conversations) < available:
            notes.append(comparison.sample_sentence(available))
    else:
        print_for_people(comparison, plan, available)
    values = {use.need.value.casefold() for use in study.uses}
    notes += [
        f"{x!r} is no needed fact to strike." for x in struck or () if x.casefold() not in values
    ]
    warn(*notes)


def _definitions(path: Path | None) -> list[Json] | None:
    if path is None:
        return None
    try:
        with path.open("rb") as file:
            return read_definitions(file.read(MAX_BYTES), str(path))
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None


def print_json(comparison: Comparison) -> None:
    for row in comparison.rows:
        line = {
            "policy": row.policy,
            "input_tokens": row.input_tokens,
            "cached_tokens": row.costs[0].cached_tokens,
            "relative_cost": round(row.relative_cost, 6),
            "facts_needed": row.facts_needed,
            "facts_kept": row.facts_kept,
            "steps_with_needs": row.steps_with_needs,
            "steps_with_miss": row.steps_with_miss,
            "miss_share": row.miss_share and round(row.miss_share, 6),
            "steps_without_task": row.steps_without_task if row.agent_steps else None,
            "invalid_prompts": row.invalid_prompts,
            "too_large": row.too_large,
            "defects": row.defects,
            "problems": row.problems,
            "summariser_tokens": row.summariser_tokens,
            "dollars": round(row.costs[0].dollars, 8),
            "uncached_dollars": round(row.costs[0].uncached_dollars, 8),
            "share_without_miss": row.clean_share and round(row.clean_share, 6),
            "observed": row.is_observed,
            "advised": row is comparison.advice.advised,
        }
        print(json.dumps(line))


def print_for_people(comparison: Comparison, plan: Plan, available: int) -> None:
    """Print the table, the misses and then the advice, which a terminal so leaves in view."""
    advice, rows = comparison.advice, comparison.rows
    model = comparison.terms.tariffs[0].name
    header = ["Policy", "Facts kept", "Steps with a miss"]
    header += ["Without the task"] if rows[0].agent_steps else []
    header += ["Input", "Cached", "Relative", "Cost", "Uncached"]
    cells = (_cells(row, row is advice.advised) for row in rows)
    print_table([(*header, "Problems"), *cells], f"<{'>' * (len(header) - 1)}<")
    which = "All but as-observed" if rows[-1].is_observed else "All"
    unit = f"Relative cost is at {model}'s prices, with keep-all as 1."
    _print_paragraph(
        f"{which} are simulated. {unit}{' * is the advice.' if advice.advised else ''}"
    )
    for row in filter(None, (advice.row, advice.limited)) if plan.search else rows:
        _print_misses(comparison, row)
    for sentence in (sliding_note(rows, comparison.terms), *comparison.assumptions):
        _print_paragraph(sentence)
    if comparison.study.lacks_tools:
        _print_paragraph("Give the tool definitions with --tools.")
    if comparison.terms.context_limit is None:
        _print_paragraph(
            "No prompt was checked against the model's limit; give it with --context-limit."
        )
    scope = "" if plan.search else " Only these were tried; --keep 0.95 searches for a budget."
    _print_paragraph(f"{advice.headline} {advice.detail}{scope}")
    _print_paragraph(advice.otherwise)
    _print_paragraph(f"{comparison.sample_sentence(available)} {WARNING}")
    if advice.advised:
        spec = advice.advised.spec
        print(f"\n{textwrap.indent(OPENAI.lines(spec, comparison.counter), '    ')}")
        _print_paragraph(OPENAI.caveat(spec))
        _print_paragraph(
            "A report (--html) also has the lines for a LangChain agent and Memory Lab's store."
        )


def _cells(row: Row, is_advised: bool) -> tuple[str, ...]:
    return (
        printable(row.policy) + (" *" if is_advised else ""),
        facts_kept(row),
        steps_with_miss(row),
        *([steps_without_task(row)] if row.agent_steps else []),
        f"{row.input_tokens:,}",
        cached_share(row),
        f"{row.relative_cost:.2f}",
        dollars(row.costs[0].dollars),
        dollars(row.costs[0].uncached_dollars),
        faults(row),
    )


def _print_misses(comparison: Comparison, row: Row) -> None:
    if not row.missed:
        return
    study, count = comparison.study, len(row.missed)
    some = f", the first {_MISSES_SHOWN} of {count:,}" if count > _MISSES_SHOWN else ""
    print(f"\nMisses under {printable(row.policy)}{some}:")
    for miss in islice(explain_misses(study, row.spec, row.missed), _MISSES_SHOWN):
        name = study.conversations[miss.conversation].name
        print(f"  Conversation {name}: {printable(miss.sentence)}")


def _print_paragraph(text: str) -> None:
    if text:
        print(f"\n{textwrap.fill(text, min(shutil.get_terminal_size((100, 24)).columns, 100))}")
