"""The board as HTML, and the choice of one of its cells."""

import re
from collections import Counter

import streamlit as st

from memory_core.messages import counted
from memory_core.policies.spec import in_words
from memory_core.scenarios.checking import Result
from memory_core.scenarios.judging import CAUSES
from memory_core.ui.bubbles import scrolling
from memory_core.ui.checks.board import OBSERVED, Board
from memory_core.ui.clicks import Click, button
from memory_core.ui.literal import in_html, plain

_MARKS = {"PASS": "✓", "FAIL": "✗", "ERROR": "⚠"}


def chosen_cell(board: Board, click: Click | None) -> tuple[int, int]:
    """That of the click, else of the URL; by default the first that failed."""
    params = st.query_params
    if click and click.action in ("cell", "row") and click.place < len(board.rows):
        params["check"] = plain(board.rows[click.place].key)
        params.pop("under", None)
        if click.action == "cell" and click.number < len(board.columns):
            params["under"] = board.columns[click.number]
    failed = [at for at, cell in board.cells.items() if cell.result and not cell.result.passed]
    keys = [row.key for row in board.rows]
    asked = params.get("check")
    row = keys.index(asked) if asked in keys else failed[0][0] if failed else 0
    columns = [column for at, column in [*failed, *board.cells] if at == row]
    named = [column for column in columns if board.columns[column] == params.get("under")]
    return row, (named or columns or [0])[0]


def grid_html(board: Board, chosen: tuple[int, int]) -> str:
    heads = "".join(
        f'<th scope="col" title="{in_html(spec)}">{words}</th>'
        for spec, words in zip(board.columns, _headings(board.columns), strict=True)
    )
    body, titles = [], Counter(row.title for row in board.rows)
    for index, row in enumerate(board.rows):
        title = in_html(row.title) + f" <small>{in_html(row.key)}</small>" * (titles[row.title] > 1)
        name = button(title, row.sheet.name, Click(index, "row", 0), "ml-row-name")
        cells = [_cell(board, (index, column), chosen) for column in range(len(board.columns))]
        if row.sheet.error:
            cells = [f'<td colspan="{max(len(cells), 1)}" class="ml-over">⚠ cannot be read</td>']
        look = "ml-chosen" * (index == chosen[0])
        body.append(f'<tr class="{look}"><th scope="row">{name}</th>{"".join(cells)}</tr>')
    totals = "".join(f"<td>{_total(board, column)}</td>" for column in range(len(board.columns)))
    # Under a single check, the word would read as its verdict.
    foot = f'<tfoot><tr><th scope="row">Passed</th>{totals}</tr></tfoot>' * (len(board.rows) > 1)
    return scrolling(
        '<table class="ml-checks">'
        f"<thead><tr><th></th>{heads}</tr></thead><tbody>{''.join(body)}</tbody>{foot}</table>"
    )


def tally(board: Board) -> str:
    outcomes = Counter(_outcome(cell.result) for cell in board.cells.values())
    rarer = [word for word in ("inconclusive", "could not run", "not run") if outcomes[word]]
    counts = ", ".join(f"{outcomes[word]:,} {word}" for word in ("passed", "failed", *rarer))
    return f"{counted(len(board.cells), 'check')}: {counts}."


def _outcome(result: Result | None) -> str:
    if result is None:
        return "not run"
    if result.error is not None:
        return "could not run"
    return "passed" if result.passed else "inconclusive" if result.is_inconclusive else "failed"


def _headings(columns: list[str]) -> list[str]:
    """Among many, a long list of settings is cut short, unless it tells two columns apart."""
    parts = [["Observed"] if spec == OBSERVED else in_words(spec).split(" · ") for spec in columns]
    openings, headings = Counter(tuple(each[:2]) for each in parts), []
    for title, *rest in parts:
        if len(parts) > 5 and len(rest) > 2 and openings[title, rest[0]] == 1:
            rest = [f"{rest[0]}…"]
        name = re.sub(r" (?=\d)", "&nbsp;", in_html(title)).replace("_", "_<wbr>")
        headings.append(name + "".join(f"<small>{in_html(each)}</small>" for each in rest))
    return headings


def _cell(board: Board, at: tuple[int, int], chosen: tuple[int, int]) -> str:
    if at not in board.cells:
        return '<td title="This scenario does not name this policy."></td>'
    result = board.cells[at].result
    label, look = (_MARKS[result.word], f"ml-{result.word.lower()}") if result else ("…", "")
    if result and result.is_inconclusive:
        label, look = "?", "ml-error"
    label += f" <small>{result.passes}/{result.runs}</small>" if result and result.runs > 1 else ""
    look = f"ml-cell {look}{' ml-found' * (at == chosen)}"
    return f"<td>{button(label, _hint(result), Click(at[0], 'cell', at[1]), look)}</td>"


def _hint(result: Result | None) -> str:
    if result is None:
        return "Not run"
    causes = dict.fromkeys(CAUSES[str(each.cause)] for each in result.failures)
    return result.error or "; ".join(causes) or "Passed"


def _total(board: Board, column: int) -> str:
    results = [cell.result for (_, at), cell in board.cells.items() if at == column]
    return f"{sum(bool(each and each.passed) for each in results)} of {len(results)}"
