"""The panel beside the results, in which one group of settings is open at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from memory_core.ui.common.layout import error_boundary
from memory_core.ui.common.streamlit_internals import Container

_STATE = "compare_open_panel"


def is_open(name: str) -> bool:
    return st.session_state.get(_STATE) == name


def panel_button(name: str, icon: str | None = None, label: str | None = None) -> None:
    """Draw the button that opens and closes a panel."""
    st.button(
        label or name,
        f"panel:{name}",
        icon=icon,
        type="primary" if is_open(name) else "secondary" if icon else "tertiary",
        on_click=_show,
        args=(None if is_open(name) else name,),
    )


def close_panel() -> None:
    _show(None)


@contextmanager
def panel(stage: Container, name: str) -> Iterator[None]:
    """Draw the block in a panel at the end of `stage`. An error ends only the panel."""
    with stage.container(border=True, key="compare_panel", gap="xsmall"), error_boundary():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{name}**", width="stretch")
            st.button("Done", on_click=close_panel)
        yield


def _show(name: str | None) -> None:
    st.session_state[_STATE] = name
