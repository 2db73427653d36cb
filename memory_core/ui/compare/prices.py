"""Compare's controls for the model: its context limit, cache rules and prices."""

import streamlit as st

from memory_core.analysis.compare.tariffs import TARIFFS
from memory_core.ui.common.layout import error_boundary
from memory_core.ui.common.settings_forms import prices_form
from memory_core.ui.common.workspace import Workspace
from memory_core.ui.compare.question import MOST_TOKENS, Question, bound


def model_inputs(question: Question) -> None:
    limit = bound("limit", question.limit)
    st.number_input("Model's context limit", 1, MOST_TOKENS, step=1000, width=150, **limit)
    names = [tariff.name for tariff in TARIFFS]
    st.selectbox("Cache rules", names, width=125, **bound("prices", question.prices))


def prices_popover(question: Question, space: Workspace, reported: float | None) -> None:
    with (
        st.popover("Prices", icon=":material/payments:"),
        st.container(width=560),
        error_boundary(),
    ):
        st.number_input(
            "The model's tokens for each of ours",
            0.01,
            100.0,
            step=0.05,
            format="%g",
            placeholder=f"{reported:g}, by the usage in the log" if reported else "1",
            help="Other vendors' models count the same text differently.",
            **bound("factor", question.factor),
        )
        prices_form(space)
