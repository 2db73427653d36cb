"""The table of runs: its columns, its order and its HTML."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from memory_core.analysis.compare.comparison import Comparison
from memory_core.analysis.compare.rows import (
    Row,
    cached_share,
    dollars,
    facts_kept,
    faults,
    percent,
    steps_with_miss,
    steps_without_task,
)
from memory_core.policies.spec import in_words
from memory_core.ui.common.html import render
from memory_core.ui.common.widgets import Click, html_button

SORT = "sort"
"""The action of a click on a column's heading, and the URL parameter that holds the order."""


class _Column(NamedTuple):
    name: str
    """Its name in the URL, where a minus before it puts the largest first."""
    title: str
    text: Callable[[Row], str]
    value: Callable[[Row], Any]
    is_shown: Callable[[Row], object] = lambda _: True
    """The column is shown if this holds for any row."""
    more_is_better: bool = False


_COLUMNS = (
    _Column(
        "policy",
        "Policy",
        lambda row: in_words(row.spec),
        lambda row: (in_words(row.family), row.budget or 0),
    ),
    _Column("kept", "Facts kept", facts_kept, lambda row: row.facts_kept, more_is_better=True),
    _Column("misses", "Steps with a miss", steps_with_miss, lambda row: row.steps_with_miss),
    _Column(
        "task",
        "Steps without the task",
        steps_without_task,
        lambda row: row.steps_without_task,
        lambda row: row.agent_steps,
    ),
    _Column(
        "clean",
        "Conversations with no miss",
        lambda row: percent(row.clean_share),
        lambda row: row.clean_share or 0,
        more_is_better=True,
    ),
    _Column("input", "Input tokens", lambda r: f"{r.input_tokens:,}", lambda r: r.input_tokens),
    _Column(
        "summariser",
        "Summariser's tokens",
        lambda row: f"{row.summariser_tokens:,}",
        lambda row: row.summariser_tokens,
        lambda row: row.summariser_tokens,
    ),
    _Column(
        "relative", "Relative cost", lambda r: f"{r.relative_cost:.2f}", lambda r: r.relative_cost
    ),
    _Column(
        "cached",
        "Cached",
        cached_share,
        lambda row: row.cost.cached_tokens / (row.input_tokens or 1),
        more_is_better=True,
    ),
    _Column("cost", "Cost", lambda r: dollars(r.cost.dollars), lambda r: r.cost.dollars),
    _Column(
        "uncached",
        "Without a cache",
        lambda r: dollars(r.cost.uncached_dollars),
        lambda r: r.cost.uncached_dollars,
    ),
    _Column(
        "faults",
        "Prompts",
        lambda row: f"⚠ {faults(row)}" if faults(row) else "valid",
        lambda row: row.invalid_prompts + row.too_large,
    ),
)


def order_after(click: Click, order: str) -> str:
    """Return the order after a click on a heading: the best first, or else the reverse."""
    column = _COLUMNS[click.number % len(_COLUMNS)]
    best, worst = column.name, f"-{column.name}"
    if column.more_is_better:
        best, worst = worst, best
    return worst if order == best else best


def runs_html(
    comparison: Comparison, order: str | None = None, link: Callable[[Row], str] | None = None
) -> Markup:
    """Render the table of every run. Given an `order`, even "", its headings sort it."""
    rows: Sequence[Row] = comparison.rows
    columns = [each for each in _COLUMNS if any(map(each.is_shown, rows))]
    heads = []
    for column in columns:
        direction = {column.name: "ascending", f"-{column.name}": "descending"}.get(order or "")
        if direction:
            rows = sorted(rows, key=column.value, reverse=direction == "descending")
        click = Click(0, SORT, _COLUMNS.index(column))
        button = html_button(column.title, "Sort by this", click, "ml-sort")
        heads.append((column.title if order is None else button, direction))
    advised = comparison.advice.advised

    def cell(column: _Column, row: Row) -> str:
        is_lucky = column.name == "kept" and row.rests_on_accident(comparison.terms.keep)
        return f"{column.text(row)} ⚠ by accident" if is_lucky else column.text(row)

    lines = [
        (row, [cell(each, row) for each in columns], link and link(row), row is advised)
        for row in rows
    ]
    titles = [column.title for column in columns]
    return render("compare.runs", titles, heads, lines, comparison.skipped)
