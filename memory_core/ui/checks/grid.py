"""Renders the grid of results and single verdicts, and finds the chosen cell."""

import re
from collections import Counter
from collections.abc import Iterator

import streamlit as st
from markupsafe import Markup

from memory_core.messages import counted, excerpt
from memory_core.policies.spec import in_words
from memory_core.scenarios.checking import NEEDS_RECORDING, Result
from memory_core.scenarios.verdicts import CAUSES, Verdict
from memory_core.ui.checks.results import OBSERVED, Grid
from memory_core.ui.common.escaping import printable
from memory_core.ui.common.html import render, scrolling
from memory_core.ui.common.widgets import Click, html_button

_MARKS = {"PASS": "✓", "FAIL": "✗", "ERROR": "⚠"}
_TROUBLES = ("failed", "could not run", "inconclusive")
_WAITING = "waiting for a recording"


def chosen_cell(grid: Grid, click: Click | None) -> tuple[int, int]:
    """Return the row and column that were clicked, else the URL's, else the worst result's."""
    params = st.query_params
    if click and click.action in ("cell", "row") and click.place < len(grid.rows):
        params["check"] = printable(grid.rows[click.place].key)
        params.pop("under", None)
        if click.action == "cell" and click.number < len(grid.columns):
            params["under"] = grid.columns[click.number]
    outcomes = {at: _outcome(cell.result) for at, cell in grid.cells.items()}
    failed = [at for worst in _TROUBLES for at, outcome in outcomes.items() if outcome == worst]
    keys = [row.key for row in grid.rows]
    asked = params.get("check")
    row = keys.index(asked) if asked in keys else failed[0][0] if failed else 0
    columns = [column for at, column in [*failed, *grid.cells] if at == row]
    named = [column for column in columns if grid.columns[column] == params.get("under")]
    return row, (named or columns or [0])[0]


def grid_html(grid: Grid, chosen: tuple[int, int]) -> Markup:
    titles, columns = Counter(row.title for row in grid.rows), range(len(grid.columns))
    rows = []
    for index, row in enumerate(grid.rows):
        title = render("checks.label", row.title, row.key if titles[row.title] > 1 else "")
        name = html_button(title, row.check_file.name, Click(index, "row", 0), "ml-row-name")
        cells = [_cell(grid, (index, column), chosen) for column in columns]
        rows.append((name, cells, bool(row.check_file.error), index == chosen[0]))
    totals = [_total(grid, column) for column in columns]
    return scrolling(render("checks.grid", _headings(grid.columns), rows, totals))


def tally(grid: Grid) -> str:
    outcomes = Counter(_outcome(cell.result) for cell in grid.cells.values())
    words = ("inconclusive", "could not run", _WAITING, "not run")
    rarer = [word for word in words if outcomes[word]]
    counts = ", ".join(f"{outcomes[word]:,} {word}" for word in ("passed", "failed", *rarer))
    return f"{counted(len(grid.cells), 'check')}: {counts}."


def verdict_html(verdict: Verdict, sentence: str, place: str = "") -> Markup:
    expectation = excerpt(str(verdict.expectation), 120)
    return render("checks.verdict", bool(verdict.cause), expectation, place, sentence)


def _outcome(result: Result | None) -> str:
    if result is None:
        return "not run"
    if result.error is not None:
        return _WAITING if result.error == NEEDS_RECORDING else "could not run"
    return "passed" if result.passed else "inconclusive" if result.is_inconclusive else "failed"


def _headings(columns: list[str]) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each column's spec, its policy's name, and its settings in words.

    Among many columns a long list of settings is cut short, unless it tells two of them apart.
    """
    parts = [["Observed"] if spec == OBSERVED else in_words(spec).split(" · ") for spec in columns]
    openings = Counter(tuple(each[:2]) for each in parts)
    for spec, (name, *settings) in zip(columns, parts, strict=True):
        if len(parts) > 5 and len(settings) > 2 and openings[name, settings[0]] == 1:
            settings = [f"{settings[0]}…"]
        yield spec, re.sub(r" (?=\d)", "\N{NO-BREAK SPACE}", name), settings


def _cell(grid: Grid, at: tuple[int, int], chosen: tuple[int, int]) -> Markup | None:
    """Render a cell's button, or return None if its scenario does not name its policy."""
    if at not in grid.cells:
        return None
    result = grid.cells[at].result
    mark, style = (_MARKS[result.word], f"ml-{result.word.lower()}") if result else ("…", "")
    if result and result.is_inconclusive:
        mark, style = "?", "ml-error"
    elif _outcome(result) == _WAITING:
        mark, style = "–", "ml-waiting"
    rate = f"{result.passes}/{result.runs}" if result and result.runs > 1 else ""
    classes = f"ml-cell {style}{' ml-found' if at == chosen else ''}"
    label = render("checks.label", mark, rate)
    return html_button(label, _hint(result), Click(at[0], "cell", at[1]), classes)


def _hint(result: Result | None) -> str:
    if result is None:
        return "Not run"
    causes = dict.fromkeys(CAUSES[str(each.cause)] for each in result.failures)
    return result.error or "; ".join(causes) or "Passed"


def _total(grid: Grid, column: int) -> str:
    results = [cell.result for (_, at), cell in grid.cells.items() if at == column]
    outcomes = [outcome for outcome in map(_outcome, results) if outcome != _WAITING]
    return f"{outcomes.count('passed')} of {len(outcomes)}" if outcomes else ""
