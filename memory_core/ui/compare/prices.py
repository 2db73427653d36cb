"""Compare's controls for the model: its name, context limit, calibration and prices."""

from collections.abc import Sequence

import streamlit as st

from memory_core.analysis.compare.bills import cost_sentences
from memory_core.analysis.compare.catalogue import model_names
from memory_core.analysis.compare.conversations import PreparedConversation
from memory_core.analysis.compare.costs import Terms
from memory_core.analysis.compare.terms import USUAL_MISS_RATE
from memory_core.ui.common.html import note
from memory_core.ui.common.settings_forms import prices_form
from memory_core.ui.common.workspace import Workspace
from memory_core.ui.compare.question import MOST_TOKENS, Question, bound


def model_inputs(question: Question, terms: Terms) -> None:
    """Draw the model and its limit. While one is empty, it shows what is used instead."""
    st.selectbox(
        "Model",
        list(dict.fromkeys(filter(None, [question.prices, *model_names()]))),
        index=None,
        placeholder=terms.tariff.name,
        accept_new_options=True,
        width=190,
        **bound("prices", question.prices),
    )
    limit = f"{terms.context_limit:,}" if terms.context_limit else "Not known"
    if terms.context_limit and terms.context_limit != terms.tariff.context_window:
        limit += ", assumed"
    st.number_input(
        "Context limit",
        1,
        MOST_TOKENS,
        value=None,
        step=1000,
        placeholder=limit,
        width=140,
        **bound("limit", question.limit),
    )


def draw_prices(
    question: Question,
    space: Workspace,
    conversations: Sequence[PreparedConversation],
    terms: Terms,
) -> None:
    _, factor, missed = terms.measured
    for sentence in cost_sentences(conversations, terms):
        st.html(note(sentence))
    grid = st.grid(2, vertical_alignment="bottom")
    grid.number_input(
        "The model's tokens for each of ours",
        0.01,
        100.0,
        value=None,
        step=0.05,
        format="%g",
        placeholder=f"{factor:g}, as reported" if factor else "1",
        **bound("factor", question.factor),
    )
    grid.number_input(
        "Cache misses, %",
        0.0,
        100.0,
        value=None,
        step=1.0,
        format="%g",
        placeholder=f"{USUAL_MISS_RATE * 100:g}, assumed"
        if missed is None
        else f"{missed * 100:g}, as reported",
        help="The share of what the cache's rules allow that it fails to serve.",
        **bound("misses", question.misses),
    )
    prices_form(space, terms.tariff.name)
