"""Draws Compare's tabs: its charts, its tables and the Python lines to use."""

from functools import partial

import streamlit as st

from memory_core.analysis.compare.comparison import Comparison, explain_misses
from memory_core.messages import counted
from memory_core.ui.common.html import note, render
from memory_core.ui.common.widgets import paged, paged_in_place
from memory_core.ui.compare import answers
from memory_core.ui.compare.addresses import Addresses
from memory_core.ui.compare.controls import run_choice
from memory_core.ui.compare.facts import mark_button
from memory_core.ui.compare.figures import figures
from memory_core.ui.compare.question import set_param
from memory_core.ui.compare.report import (
    NO_FACTS,
    best_of_each,
    grid_html,
    legend_html,
    method_html,
    missed_facts,
    misses_html,
    sliding_warning_html,
)
from memory_core.ui.compare.runs import SORT, runs_html
from memory_core.ui.compare.use_it import draw_use

_TABS = (
    "Charts",
    "Facts by policy",
    "Misses",
    "Every run",
    "Use it",
    answers.TITLE,
    "What this measures",
)
_PAGE = 30
_CHART_HEIGHT = 250
_BEST = "Each at its best budget"


def draw_tabs(comparison: Comparison, addresses: Addresses) -> None:
    charts, grid, misses, runs, use, asking, method = st.tabs(
        _TABS, key="compare_tab", on_change="rerun"
    )
    with charts.container(gap="xsmall"):
        _draw_charts(comparison)
    if comparison.counted:
        with grid:
            _draw_grid(comparison, addresses)
        if misses.open:  # It runs the policy again.
            with misses:
                _draw_misses(comparison, addresses)
    else:
        grid.html(note(NO_FACTS))
        misses.html(note(NO_FACTS))
    runs.html(runs_html(comparison, st.query_params.get(SORT, ""), addresses.of_run))
    with use:
        draw_use(comparison)
    method.html(method_html(comparison))
    if asking.open:
        with asking:
            answers.draw_answer_check(comparison)


def _draw_charts(comparison: Comparison) -> None:
    def choose(key: str) -> None:
        for point in st.session_state[key]["selection"]["points"]:
            if isinstance(index := point.get("customdata"), int):
                set_param("run", comparison.rows[index].spec)
                st.session_state["compare_tab"] = "Misses"

    charts, card = figures(comparison), st.container(border=True, key="compare_charts", gap=None)
    row = card.container(horizontal=True, key="compare_pair")
    for number, figure in enumerate(charts):
        row.plotly_chart(
            figure,
            height=_CHART_HEIGHT,
            key=f"compare_chart_{number}",
            on_select=partial(choose, f"compare_chart_{number}"),
            selection_mode="points",
            config={"displayModeBar": False},
        )
    card.html(legend_html(comparison))
    if warning := sliding_warning_html(comparison):
        st.html(warning)


def _draw_grid(comparison: Comparison, addresses: Addresses) -> None:
    rows = comparison.rows
    families = {row.family for row in rows if row.budget}
    budgets = sorted({row.budget for row in rows if row.budget})
    common = [n for n in budgets if {row.family for row in rows if row.budget == n} == families]
    options = {_BEST: 0} | {f"All at {counted(n, 'token')}": n for n in common}
    with st.container(horizontal=True, vertical_alignment="center"):
        label = st.selectbox("Budget", options, label_visibility="collapsed", width=240)
        st.caption("The facts that any of these misses. Click a miss to open it in Inspect.")
    budget = options[label]
    columns = (
        [r for r in rows if r.budget in (None, budget)] if budget else best_of_each(comparison)
    )
    facts, slot = missed_facts(comparison, columns), st.empty()
    shown = paged(list(facts.items()), _PAGE, "facts_page")
    slot.html(grid_html(comparison, columns, shown, addresses.of_miss, mark_button))


def _draw_misses(comparison: Comparison, addresses: Addresses) -> None:
    advice = comparison.advice
    with st.container(horizontal=True, vertical_alignment="center"):
        row = run_choice(comparison, "run", "Run", comparison.rows, advice.limited or advice.row)
        st.html(render("compare.explore_link", addresses.of_run(row)), width="content")
        st.caption("Click a miss to see that step's prompt in Inspect.")
    # Marking a value shortens the list, and the reader stays on their page of it.
    slot, shown = st.empty(), paged_in_place(row.missed, _PAGE, f"misses_page:{row.spec}")
    misses = explain_misses(comparison.study, row.spec, shown)
    slot.html(misses_html(comparison, row, misses, addresses.of_miss, mark_button))
