"""Draws Compare's tabs: its charts, its tables and the Python lines to use."""

from functools import partial
from urllib.parse import urlencode

import streamlit as st

from memory_core.analysis.compare.comparison import Comparison, explain_misses
from memory_core.analysis.compare.rows import Row
from memory_core.analysis.compare.snippets import FORMS
from memory_core.messages import counted
from memory_core.policies.spec import in_words
from memory_core.ui.common.escaping import by_label, escape_markdown, printable
from memory_core.ui.common.html import note
from memory_core.ui.common.styles import page_stylesheet
from memory_core.ui.common.widgets import paged
from memory_core.ui.compare.figures import figures
from memory_core.ui.compare.question import set_param
from memory_core.ui.compare.report import (
    NO_FACTS,
    Link,
    best_of_each,
    grid_html,
    legend_html,
    method_html,
    missed_facts,
    misses_html,
    runs_html,
    sliding_warning_html,
)
from memory_core.ui.compare.sources import Source

_TABS = ("Charts", "Facts by policy", "Misses", "Every run", "Use it", "What this measures")
_PAGE = 30
_CHART_HEIGHT = 300
_BEST = "Each at its best budget"


def draw_tabs(comparison: Comparison, source: Source) -> None:
    def link(row: Row, number: int, step: str, value: str) -> str:
        address = source.address_of(comparison.study.conversations[number])
        address |= {} if row.is_observed else {"policy": row.spec}
        address |= {"tools": st.query_params["tools"]} if "tools" in st.query_params else {}
        address |= {"step": step, "find": value, "as": "fact"}
        return f"inspect?{urlencode({key: printable(text) for key, text in address.items()})}"

    st.html(page_stylesheet("compare"))
    charts, grid, misses, runs, use, method = st.tabs(_TABS, key="compare_tab", on_change="rerun")
    with charts.container(gap="xsmall"):
        _draw_charts(comparison)
    if comparison.counted:
        with grid:
            _draw_grid(comparison, link)
        if misses.open:  # It runs the policy again.
            with misses:
                _draw_misses(comparison, link)
    else:
        grid.html(note(NO_FACTS))
        misses.html(note(NO_FACTS))
    runs.html(runs_html(comparison))
    with use:
        _draw_use(comparison)
    method.html(method_html(comparison))


def _draw_charts(comparison: Comparison) -> None:
    def choose(key: str) -> None:
        for point in st.session_state[key]["selection"]["points"]:
            if isinstance(index := point.get("customdata"), int):
                set_param("run", comparison.rows[index].spec)
                st.session_state["compare_tab"] = "Misses"

    charts = figures(comparison)
    for number, (column, figure) in enumerate(zip(st.columns(len(charts)), charts, strict=True)):
        column.plotly_chart(
            figure,
            height=_CHART_HEIGHT,
            key=f"compare_chart_{number}",
            on_select=partial(choose, f"compare_chart_{number}"),
            selection_mode="points",
            config={"displayModeBar": False},
        )
    st.html(legend_html(comparison))
    if warning := sliding_warning_html(comparison):
        st.html(warning)


def _draw_grid(comparison: Comparison, link: Link) -> None:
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
    slot.html(grid_html(comparison, columns, paged(list(facts.items()), _PAGE, "facts_page"), link))


def _draw_misses(comparison: Comparison, link: Link) -> None:
    advice = comparison.advice
    with st.container(horizontal=True, vertical_alignment="center"):
        row = _run_choice(comparison, "misses", comparison.rows, advice.limited or advice.row)
        st.caption("Click a miss to see that step's prompt in Inspect.")
    slot = st.empty()
    misses = explain_misses(comparison.study, row.spec, paged(row.missed, _PAGE, "misses_page"))
    slot.html(misses_html(comparison, row, misses, link))


def _draw_use(comparison: Comparison) -> None:
    advice, (choices, lines) = comparison.advice, st.columns((1, 2))
    with choices.container(gap="xsmall"):
        runnable = [row for row in comparison.rows if not row.is_observed]
        row = _run_choice(comparison, "use", runnable, advice.row)
        st.code(row.spec, language=None, wrap_lines=True)
        if advice.limited and row is advice.row:
            st.caption("This never trims. The cheapest policy with a limit is next in the list.")
        if row.budget and comparison.study.lacks_tools:
            st.caption("⚠ This budget has no room for your tool definitions. Add them above.")
        forms = {form.title: form for form in FORMS}
        abouts = [form.about for form in FORMS]
        form = forms[st.radio("Python lines for", forms, captions=abouts, key="compare_form")]
        if caveat := form.caveat(row.spec):
            st.caption(escape_markdown(f"⚠ {caveat}"))
    lines.container(key="python_lines").code(form.lines(row.spec, comparison.counter))


def _run_choice(comparison: Comparison, name: str, rows: list[Row], default: Row | None) -> Row:
    """Draw the list of runs, with those that the advice names first, and return the chosen."""
    advice = comparison.advice

    def label(row: Row) -> str:
        applies = {
            "advised": row is advice.advised,
            "cheapest with a limit": row is advice.limited,
            f"{len(row.missed):,} missed": row.facts_needed,
            "loses the task": row.steps_without_task,
        }
        remarks = ", ".join(remark for remark, does in applies.items() if does)
        return f"{in_words(row.spec)} ({remarks})" if remarks else in_words(row.spec)

    rows = sorted(rows, key=lambda row: (row is not advice.row, row is not advice.limited))
    options, key = by_label(map(label, rows), rows), f"run:{name}"
    asked = next((row for row in rows if row.spec == st.query_params.get("run")), None)
    chosen = asked or default or rows[0]

    def choose() -> None:
        set_param("run", options.get(st.session_state[key], chosen).spec)

    st.session_state[key] = next(text for text, row in options.items() if row is chosen)
    st.selectbox("Run", options, key=key, on_change=choose, label_visibility="collapsed", width=560)
    return chosen
