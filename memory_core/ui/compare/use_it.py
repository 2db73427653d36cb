"""Compare's Use it tab: the Python lines for a run, with a warning unless it is the advised one."""

import streamlit as st

from memory_core.analysis.compare.comparison import Comparison
from memory_core.analysis.compare.rows import Row, faults, percent
from memory_core.analysis.compare.snippets import FORMS
from memory_core.messages import counted
from memory_core.ui.common.escaping import escape_markdown
from memory_core.ui.common.html import warning_box
from memory_core.ui.compare.controls import run_choice


def draw_use(comparison: Comparison) -> None:
    advice, (choices, lines) = comparison.advice, st.columns((1, 2))
    with choices.container(gap="xsmall"):
        usable = [row for row in comparison.rows if not (row.is_observed or row.is_reference)]
        row = run_choice(comparison, "use", "Run to use", usable, advice.row)
        st.code(row.spec, language=None, wrap_lines=True)
        if row is not advice.advised:
            st.html(warning_box(*_warning(comparison, row)))
        elif advice.limited:
            st.caption("This never trims. The cheapest policy with a limit is next in the list.")
        if row.budget and comparison.study.lacks_tools:
            st.caption("⚠ This budget has no room for your tool definitions. Add them above.")
        forms = {form.title: form for form in FORMS}
        form = forms[st.radio("Python lines for", forms, key="compare_form", horizontal=True)]
        st.caption(form.about)
        if caveat := form.caveat(row.spec):
            st.caption(escape_markdown(f"⚠ {caveat}"))
    lines.container(key="python_lines").code(form.lines(row.spec, comparison.counter))


def _warning(comparison: Comparison, row: Row) -> tuple[str, str]:
    """Return a heading and the reasons why a run is not advised."""
    advice, goal = comparison.advice, comparison.terms.keep
    found = {
        f"Some of its prompts would fail: {faults(row)}.": not row.is_valid,
        f"It loses the task at {counted(row.steps_without_task, 'step')}.": row.steps_without_task,
        f"Misses of the facts that you added: {row.own_missed:,}.": row.own_missed,
        f"It keeps {percent(row.kept_share)} of the facts, and the goal is {goal * 100:g}%.": (
            row.kept_share is not None and row.kept_share < goal - 1e-9
        ),
        "It keeps old facts only because most new messages are too large for it.": (
            row.rests_on_accident(goal)
        ),
    }
    reasons = " ".join(reason for reason, applies in found.items() if applies)
    if advice.advised:
        return "This is not the advised run.", reasons
    if advice.verdict == "none":
        return "No run meets the goal, and neither does this one.", reasons
    return "There is too little evidence to advise this run.", reasons
