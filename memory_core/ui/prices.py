"""The form for prices, in Settings and in Compare."""

from dataclasses import replace

import streamlit as st

from memory_core.analysis.compare.tariffs import EDITABLE, TARIFFS
from memory_core.ui.workspace import Workspace


def prices_form(space: Workspace) -> None:
    tariffs, typed = space.settings.tariffs, list[dict[str, float]]()
    is_fixed = not space.guest.is_operator
    whose = "They start as examples, so enter your model's."
    st.caption(
        f"Compare uses these. {'Only the operator can change them.' if is_fixed else whose} "
        "OpenAI caches any repeated prefix, and Anthropic only up to a breakpoint."
    )
    with st.form(f"prices:{hash(tariffs)}", border=False):
        for tab, tariff in zip(
            st.tabs([f"{t.name}'s rules" for t in tariffs]), tariffs, strict=True
        ):
            grid = tab.grid(2, vertical_alignment="bottom")
            typed.append({})
            for key, label in EDITABLE.items():
                typed[-1][key] = grid.number_input(
                    label,
                    min_value=0.0,
                    value=float(getattr(tariff, key)),
                    format="%g",
                    step=0.05 if key.endswith("price") else 1.0,
                    key=f"price:{hash(tariffs)}:{tariff.name}:{key}",
                    disabled=is_fixed,
                )
        with st.container(horizontal=True):
            saves = st.form_submit_button("Save prices", type="primary", disabled=is_fixed)
            resets = st.form_submit_button("Back to the examples", disabled=is_fixed)
    if saves or resets:
        edited = (
            TARIFFS if resets else tuple(t.edited(v) for t, v in zip(tariffs, typed, strict=True))
        )
        space.change_settings(replace(space.settings, tariffs=edited))
        st.rerun()
