"""Print a comparison: as JSON Lines, or for people, with the answer first."""

import json
import shutil
import textwrap
from collections.abc import Sequence
from itertools import islice

from memory_core.analysis.compare.advice import WARNING, sliding_note
from memory_core.analysis.compare.comparison import Comparison, explain_misses
from memory_core.analysis.compare.rows import (
    Row,
    cached_share,
    dollars,
    facts_kept,
    flaws,
    steps_with_miss,
    steps_without_task,
)
from memory_core.analysis.compare.search import Plan
from memory_core.analysis.compare.snippets import OPENAI
from memory_core.cli.shared import (
    print_table,
    printable,
)
from memory_core.messages import counted

_MISSES_SHOWN = 5


def print_json(comparison: Comparison) -> None:
    for row in comparison.rows:
        line = {
            "policy": row.policy,
            "input_tokens": row.input_tokens,
            "cached_tokens": row.cost.cached_tokens,
            "relative_cost": round(row.relative_cost, 6),
            "facts_needed": row.facts_needed,
            "facts_kept": row.facts_kept,
            "kept_by_accident": row.by_accident + row.own_by_accident,
            "steps_with_needs": row.steps_with_needs,
            "steps_with_miss": row.steps_with_miss,
            "miss_share": row.miss_share and round(row.miss_share, 6),
            "steps_without_task": row.steps_without_task if row.agent_steps else None,
            "invalid_prompts": row.invalid_prompts,
            "too_large": row.too_large,
            "defects": row.defects,
            "problems": row.problems,
            "summariser_tokens": row.summariser_tokens,
            "dollars": round(row.cost.dollars, 8),
            "uncached_dollars": round(row.cost.uncached_dollars, 8),
            "share_without_miss": row.clean_share and round(row.clean_share, 6),
            "observed": row.is_observed,
            "advised": row is comparison.advice.advised,
        }
        print(json.dumps(line))


def print_for_people(comparison: Comparison, plan: Plan, available: int, show_all: bool) -> None:
    """Print the answer, the runs that matter, what they miss, and then how to use the advice.

    Runs that the user named all matter. `show_all` adds every run of a search.
    """
    advice, is_short = comparison.advice, plan.search and not show_all
    scope = "" if plan.search else " Only these were tried; --keep 0.95 searches for a budget."
    print(_wrapped(advice.headline))
    if advice.advised and advice.advised.spec not in advice.detail:
        print(f"\n    {printable(advice.advised.spec)}")
    print_paragraph(f"{advice.detail}{scope}")
    print_paragraph(advice.otherwise)
    print_paragraph(" ".join(advice.notes))

    _print_runs(comparison, comparison.highlights if is_short else comparison.rows)
    print_paragraph("" if is_short else " ".join(comparison.skipped))
    for row in filter(None, (advice.row, advice.limited)) if plan.search else comparison.rows:
        _print_misses(comparison, row)

    print_paragraph(f"{comparison.sample_sentence(available)} {WARNING}")
    print_paragraph("" if is_short else sliding_note(comparison.rows, comparison.terms))
    hints = {
        "Give the tool definitions with --tools.": comparison.study.lacks_tools,
        "No prompt was checked against the model's limit; give it with --context-limit.": (
            comparison.terms.context_limit is None
        ),
    }
    print_paragraph(" ".join([*comparison.assumptions, *(x for x in hints if hints[x])]))
    if advice.advised and not show_all:
        print_paragraph("--all also prints the Python lines that put it to use.")
    elif advice.advised:
        spec = advice.advised.spec
        print(f"\n{textwrap.indent(OPENAI.lines(spec, comparison.counter), '    ')}")
        print_paragraph(OPENAI.caveat(spec))
        print_paragraph("A report (--html) also has the lines for frameworks and for our store.")


def _print_runs(comparison: Comparison, rows: Sequence[Row]) -> None:
    advised, hidden = comparison.advice.advised, len(comparison.rows) - len(rows)
    header = ["Policy", "Facts kept", "Steps with a miss"]
    header += ["Without the task"] if rows[0].agent_steps else []
    header += ["Input", "Cached", "Relative", "Cost", "Uncached", "Problems"]
    print()
    cells = (_cells(row, row is advised, comparison.terms.keep) for row in rows)
    print_table([header, *cells], f"<{'>' * (len(header) - 2)}<")
    sentences = [
        f"{'All but as-observed' if comparison.rows[-1].is_observed else 'All'} are simulated.",
        "Relative cost takes keep-all as 1.",
        "* is the advice." if advised else "",
        f"--all lists {counted(hidden, 'more run')}." if hidden else "",
    ]
    print_paragraph(" ".join(filter(None, sentences)))


def _cells(row: Row, is_advised: bool, keep: float) -> tuple[str, ...]:
    return (
        printable(row.policy) + (" *" if is_advised else ""),
        facts_kept(row),
        steps_with_miss(row),
        *([steps_without_task(row)] if row.agent_steps else []),
        f"{row.input_tokens:,}",
        cached_share(row),
        f"{row.relative_cost:.2f}",
        dollars(row.cost.dollars),
        dollars(row.cost.uncached_dollars),
        flaws(row, keep),
    )


def _print_misses(comparison: Comparison, row: Row) -> None:
    if not row.missed:
        return
    study, count = comparison.study, len(row.missed)
    some = f", the first {_MISSES_SHOWN} of {count:,}" if count > _MISSES_SHOWN else ""
    print(f"\nMisses under {printable(row.policy)}{some}:")
    for miss in islice(explain_misses(study, row.spec, row.missed), _MISSES_SHOWN):
        name = study.conversations[miss.conversation].name
        print(f"  Conversation {printable(name)}: {printable(miss.sentence)}")


def print_paragraph(text: str) -> None:
    if text:
        print(f"\n{_wrapped(text)}")


def _wrapped(text: str) -> str:
    width = min(shutil.get_terminal_size((100, 24)).columns, 100)
    return textwrap.fill(text, width, break_on_hyphens=False)
