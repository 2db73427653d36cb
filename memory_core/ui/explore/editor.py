"""The panel beside the rows in which one row's policy is changed. Each change applies at once."""

from typing import NamedTuple

import streamlit as st

from memory_core.engine import new_id
from memory_core.ui.common.policy_form import policy_fields
from memory_core.ui.explore.address import Choice, write_choice

_STATE = "explore_editor"


class _Editing(NamedTuple):
    number: int
    """An index into the choice's policies."""
    key: str
    opened_with: str
    """The form is always drawn from this, so that its fields keep their focus."""
    latest: str


def open_editor(choice: Choice, number: int) -> None:
    policy = choice.policies[number]
    st.session_state[_STATE] = _Editing(number, new_id(), policy, policy)


def edited_row(choice: Choice) -> int | None:
    """Return the index of the policy that is being changed. Back or a link may have taken it."""
    editing: _Editing | None = st.session_state.get(_STATE)
    if editing and choice.policies[editing.number : editing.number + 1] == (editing.latest,):
        return editing.number
    return None


def draw_editor(choice: Choice) -> Choice:
    """Draw the panel if it is open, and return the choice as it leaves it."""
    if edited_row(choice) is None:
        return choice
    editing: _Editing = st.session_state[_STATE]
    with st.container(border=True, key="explore_editor", gap="xsmall"):
        with st.container(horizontal=True, horizontal_alignment="distribute"):
            st.button(
                "Remove this row",
                icon=":material/delete:",
                disabled=len(choice.policies) == 1,
                on_click=_close,
                args=(choice.with_row(editing.number, None),),
            )
            st.button("Done", type="primary", on_click=_close)
        policy = policy_fields(editing.key, editing.opened_with, is_replay=True, has_budget=True)
    if policy and policy != editing.latest:
        choice = choice.with_row(editing.number, policy)
        write_choice(choice)
        st.session_state[_STATE] = editing._replace(latest=policy)
    return choice


def _close(choice: Choice | None = None) -> None:
    st.session_state.pop(_STATE, None)
    if choice:
        write_choice(choice)
