"""Shows Compare's best answer so far while the search goes on, and after it is stopped."""

import streamlit as st

from memory_core.analysis.compare.comparison import Comparison, compare
from memory_core.analysis.compare.costs import Terms
from memory_core.analysis.compare.search import Plan
from memory_core.analysis.compare.study import Study
from memory_core.engine import new_id
from memory_core.ui.common.html import render
from memory_core.ui.common.widgets import Stopped, stoppable
from memory_core.ui.compare.report import answer_html

_STATE = "compare_first_answer"


def search(work: object, study: Study, terms: Terms, plan: Plan, available: int) -> Comparison:
    """Run a comparison under a bar that can stop it. `work` is any value that names it."""
    try:
        with stoppable(work) as progress:
            slot = st.empty()

            def show(early: Comparison) -> None:
                answer = answer_html(early, available)
                st.session_state[_STATE] = work, answer
                state = "The search goes on, and may find a better one."
                # The stylesheet shows this only beside the bar, so a quick search does not flash.
                with slot.container(key=f"first_answer_{new_id()}"):
                    st.html(render("compare.first_answer", state, answer))

            comparison = compare(study, terms, plan, progress, show)
    except Stopped:
        stopped, answer = st.session_state.get(_STATE, (None, None))
        if stopped == work:
            st.html(render("compare.first_answer", "A full search may find a better one.", answer))
        raise
    slot.empty()
    st.session_state.pop(_STATE, None)
    return comparison
