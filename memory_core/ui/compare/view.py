"""Compare's picture: tabs of charts, tables and Python lines."""

from functools import partial
from itertools import islice
from urllib.parse import urlencode

import streamlit as st

from memory_core.analysis.compare.comparison import Comparison
from memory_core.analysis.compare.misses import explained
from memory_core.analysis.compare.rows import Row
from memory_core.analysis.compare.snippets import FORMS
from memory_core.messages import counted
from memory_core.policies.spec import in_words
from memory_core.ui.compare import tables
from memory_core.ui.compare.address import set_param
from memory_core.ui.compare.answer import legend_html, method_html, surprise_html
from memory_core.ui.compare.figures import figures
from memory_core.ui.compare.sources import Source
from memory_core.ui.frame import own_stylesheet
from memory_core.ui.literal import distinct, in_markdown, plain

_TABS = ("Charts", "Facts by policy", "Misses", "Every run", "Use it", "What this measures")
_PAGE = 30
_CHART_HEIGHT = 300
_BEST = "Each at its best budget"


def draw_tabs(comparison: Comparison, source: Source) -> None:
    def link(row: Row, number: int, step: str, value: str) -> str:
        address = source.address_of(comparison.study.subjects[number])
        address |= {} if row.is_observed else {"policy": row.spec}
        address |= {"tools": st.query_params["tools"]} if "tools" in st.query_params else {}
        address |= {"step": step, "find": value, "as": "fact"}
        return f"inspect?{urlencode({key: plain(text) for key, text in address.items()})}"

    st.html(own_stylesheet("compare"))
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
        grid.html(tables.NO_FACTS)
        misses.html(tables.NO_FACTS)
    runs.html(tables.runs_html(comparison))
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
    if surprise := surprise_html(comparison):
        st.html(surprise)


def _draw_grid(comparison: Comparison, link: tables.Link) -> None:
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
        [r for r in rows if r.budget in (None, budget)]
        if budget
        else tables.best_of_each(comparison)
    )
    facts, slot = tables.missed_facts(comparison, columns), st.empty()
    start = _page_start("facts", len(facts))
    slot.html(
        tables.grid_html(comparison, columns, islice(facts.items(), start, start + _PAGE), link)
    )


def _draw_misses(comparison: Comparison, link: tables.Link) -> None:
    advice = comparison.advice
    with st.container(horizontal=True, vertical_alignment="center"):
        row = _run_choice(comparison, "misses", comparison.rows, advice.limited or advice.row)
        st.caption("Click a miss to see that step's prompt in Inspect.")
    slot = st.empty()
    start = _page_start("misses", len(row.missed))
    misses = explained(comparison.study, row.spec, row.missed[start : start + _PAGE])
    slot.html(tables.misses_html(comparison, row, misses, link))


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
            st.caption(in_markdown(f"⚠ {caveat}"))
    lines.container(key="python_lines").code(form.lines(row.spec, comparison.counter))


def _run_choice(comparison: Comparison, name: str, rows: list[Row], default: Row | None) -> Row:
    """The one in the URL, if any. Those that the advice names are listed first."""
    advice = comparison.advice

    def label(row: Row) -> str:
        remarks = ["advised"] * (row is advice.advised)
        remarks += ["cheapest with a limit"] * (row is advice.limited)
        remarks += [f"{len(row.missed):,} missed"] * bool(row.facts_needed)
        return in_words(row.spec) + f" ({', '.join(remarks)})" * bool(remarks)

    rows = sorted(rows, key=lambda row: (row is not advice.row, row is not advice.limited))
    options, key = dict(zip(distinct(list(map(label, rows))), rows, strict=True)), f"run:{name}"
    asked = next((row for row in rows if row.spec == st.query_params.get("run")), None)
    chosen = asked or default or rows[0]

    def choose() -> None:
        set_param("run", options.get(st.session_state[key], chosen).spec)

    st.session_state[key] = next(text for text, row in options.items() if row is chosen)
    st.selectbox("Run", options, key=key, on_change=choose, label_visibility="collapsed", width=560)
    return chosen


def _page_start(name: str, count: int) -> int:
    pages = -(-count // _PAGE)
    return (st.pagination(pages, key=f"{name}_page:{pages}") - 1) * _PAGE if pages > 1 else 0
