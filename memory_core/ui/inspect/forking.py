"""Inspect's fork: one step's prompt under two policies, side by side."""

import re
from collections.abc import Sequence

import streamlit as st

from memory_core.analysis.fork import Fork, only_in
from memory_core.analysis.timeline import Moment, Timeline
from memory_core.ui.bubbles import note, scrolling
from memory_core.ui.frame import plain_errors
from memory_core.ui.inspect.controls import show_step
from memory_core.ui.inspect.panel import answer_html, heading_html, page_count, prompt_html
from memory_core.ui.paging import page_choice
from memory_core.ui.policy_form import policy_form


def fork_choice(spec: str, fork: str | None) -> None:
    """`spec` is the policy of what is shown, and `fork` the one beside it."""
    label = "Change the fork" if fork else "Fork here"
    with (
        st.popover(label, icon=":material/call_split:", key=f"fork:{fork}"),
        st.container(width=560),
        plain_errors(),
    ):
        st.markdown("**Fork here with another policy**")
        if chosen := policy_form("fork", fork or _another(spec), "Show both"):
            st.query_params["fork"] = chosen
            st.query_params.pop("step", None)
            st.rerun()


def _another(spec: str) -> str:
    """With the same budget, if it has one."""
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
    """For a fork that was stopped, or cannot be made."""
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


def sides_html(fork: Fork, moment: Moment, found: Sequence[int]) -> str:
    sides = (
        f"<div>{heading_html(each, own)}{prompt_html(each, own, set(found), None, only)}</div>"
        for each, own, only in _sides(fork, moment)
    )
    return f'{note(fork.sentence(moment))}<div class="ml-pair">{"".join(sides)}</div>'


def _sides(fork: Fork, moment: Moment) -> list[tuple[Timeline, Moment, set[int]]]:
    other = fork.beside(moment)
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
