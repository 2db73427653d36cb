"""Inspect's fork: one step's prompt under two policies, side by side."""

import re
from collections.abc import Sequence

import streamlit as st
from markupsafe import Markup

from memory_core.analysis.fork import Fork, only_in
from memory_core.analysis.timeline import Moment, Timeline
from memory_core.ui.common.html import note, render, scrolling
from memory_core.ui.common.layout import error_boundary
from memory_core.ui.common.policy_form import policy_form
from memory_core.ui.common.widgets import page_choice
from memory_core.ui.inspect.controls import show_step
from memory_core.ui.inspect.prompt_panel import answer_html, heading_html, page_count, prompt_html


def fork_choice(spec: str, fork: str | None) -> None:
    """Draw the popover that sets the fork. `spec` is the policy shown, and `fork` the other."""
    label = "Change the fork" if fork else "Fork here"
    with (
        st.popover(label, icon=":material/call_split:", key=f"fork:{fork}"),
        st.container(width=560),
        error_boundary(),
    ):
        st.markdown("**Fork here with another policy**")
        if chosen := policy_form("fork", fork or _another(spec), "Show both", is_replay=True):
            st.query_params["fork"] = chosen
            st.query_params.pop("step", None)
            st.rerun()


def _another(spec: str) -> str:
    """Suggest a policy to fork to, with the same token budget if `spec` has one."""
    name = "window" if spec.startswith("hybrid") else "hybrid"
    budget = re.search(r"[:,]max_tokens=(\d+)", spec)
    return f"{name}:max_tokens={budget[1] if budget else 1000}"


def draw_remark(fork: Fork, moment: Moment) -> None:
    later = fork.next_difference(moment.index)
    with st.container(
        key="fork_remark", horizontal=True, wrap=False, vertical_alignment="center", gap="xsmall"
    ):
        st.html(answer_html(fork.sentence(moment)))
        st.button(
            "Next difference", on_click=show_step, args=(later and later.step,), disabled=not later
        )
        st.button("Close the fork", on_click=_close, args=(moment,))


def offer_closing() -> None:
    """Draw only the button that closes a fork, for one that was stopped or cannot be made."""
    st.button("Close the fork", on_click=_close)


def draw_sides(fork: Fork, moment: Moment, found: Sequence[int]) -> None:
    for number, (timeline, own, only) in enumerate(_sides(fork, moment)):
        key = f"inspect_prompt_{number}"
        with st.container(border=True, key=key, height="stretch", gap="xsmall"):
            st.html(heading_html(timeline, own))
            slot = st.empty()
            page = page_choice(page_count(own), key)
            inside = prompt_html(timeline, own, set(found), page, only)
            slot.html(scrolling(inside))


def sides_html(fork: Fork, moment: Moment, found: Sequence[int]) -> Markup:
    """Render both prompts whole, for the offline report."""
    panels = (
        heading_html(each, own) + prompt_html(each, own, set(found), None, only)
        for each, own, only in _sides(fork, moment)
    )
    return note(fork.sentence(moment)) + render("inspect.sides", panels)


def _sides(fork: Fork, moment: Moment) -> list[tuple[Timeline, Moment, set[int]]]:
    """Return each side's timeline, its step, and the seqs that only it sends."""
    other = fork.counterpart(moment)
    if other is None:
        return [(fork.first, moment, set())]
    return [
        (fork.first, moment, only_in(moment, other)),
        (fork.second, other, only_in(other, moment)),
    ]


def _close(moment: Moment | None = None) -> None:
    st.query_params.pop("fork", None)
    if moment:
        show_step(moment.step)
