"""The load test's form and results."""

from functools import partial

import streamlit as st

from memory_core.load_test import CLOCKS, Load, Stressed, stress
from memory_core.ui.bubbles import note, warning_box
from memory_core.ui.conversations.load_figures import pace_figure, time_figure
from memory_core.ui.literal import in_html
from memory_core.ui.progress import go_on, is_stopped, stoppable
from memory_core.ui.workspace import Workspace

_KEY = "load_test"
_HEIGHT = 290


def draw_load_test(space: Workspace) -> None:
    st.html(
        '<div class="ml-title">Load test</div>'
        + note(
            "It talks in conversations of its own, which nobody else sees, reads them back and "
            f"erases them. It stops after {Load.seconds:g} seconds at most."
        )
    )
    is_fixed = not space.guest.is_operator
    if is_fixed:
        st.html(
            note(
                "It would slow the store for everybody here, so only the operator can run it, "
                "with memory-lab stress."
            )
        )
    form = st.form("load", border=False)
    with form.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        number = partial(st.number_input, width=150, disabled=is_fixed)
        conversations = number("Conversations", 1, 10_000, Load.conversations)
        turns = number("Turns in each", 1, 10_000, Load.turns)
        threads = number("Threads", 1, 200, Load.threads)
        is_asked = st.form_submit_button("Run the load test", type="primary", disabled=is_fixed)
    if is_stopped(_KEY):
        go_on(_KEY)
        st.info("The load test was stopped. Its conversations are erased in the background.")
    if is_asked:
        space.require_operator()
        st.session_state.pop(_KEY, None)
        with stoppable(_KEY) as progress:
            load = Load(conversations, turns, threads)
            st.session_state[_KEY] = stress(space.store, load, lambda x: progress(x, "Talking"))
    if found := st.session_state.get(_KEY):
        _draw_results(found)


def _draw_results(found: Stressed) -> None:
    look = "ml-assistant" if found.is_sound else "ml-damaged"
    errors = (warning_box(f"{n:,} failed.", text) for text, n in found.errors.most_common(3))
    st.html(
        f'<div class="ml-answer {look}" role="status"><b>{in_html(found.sentence)}</b><br>'
        f"{in_html(found.verdict)}</div>{''.join(errors)}"
    )
    if found.timings:
        for column, figure in zip(
            st.columns(2), (pace_figure(found), time_figure(found)), strict=True
        ):
            column.plotly_chart(figure, height=_HEIGHT, config={"displayModeBar": False})
        st.html(note(CLOCKS))
