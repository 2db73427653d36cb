"""Long work in a page's own run: a bar once it takes a while, and a button that stops it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import streamlit as st

from memory_core.engine import new_id
from memory_core.ui.literal import in_markdown

Progress = Callable[[float, str], object]

_PAUSE_SECONDS = 0.4
_MOST_STOPPED = 8


class Stopped(Exception):
    """The user has stopped this work, and has been offered to go on. It is no error."""


def is_stopped(work: object) -> bool:
    return work in st.session_state.get("stopped", ())


def go_on(work: object = None) -> None:
    """With `work`, or by default with all that was stopped."""
    stopped = st.session_state.get("stopped", ())
    st.session_state["stopped"] = [each for each in stopped if work is not None and each != work]


def _stop(work: object) -> None:
    st.session_state["stopped"] = [*st.session_state.get("stopped", ()), work][-_MOST_STOPPED:]


@contextmanager
def stoppable(work: object, *, at_once: bool = False) -> Iterator[Progress]:
    """Streamlit ends a run at the first drawing after a click. `work` says what was stopped.

    From then on this raises `Stopped` for the same `work`, until the user goes on.
    `at_once` is for work that is known to be long, and seldom tells its progress.
    """
    if is_stopped(work):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.info("Stopped. Choose something smaller, or go on.")
            st.button(
                "Go on", f"go_on:{hash(repr(work))}", type="primary", on_click=go_on, args=(work,)
            )
        raise Stopped
    slot, bar, drawn = st.empty(), None, time.monotonic() - _PAUSE_SECONDS * at_once

    def tell(share: float, words: str) -> None:
        nonlocal bar, drawn
        if time.monotonic() - drawn < _PAUSE_SECONDS:
            return
        if bar is None:
            key = f"working_{new_id()}"  # One run may have several slow stages.
            row = slot.container(horizontal=True, vertical_alignment="bottom", key=key)
            bar = row.container().empty()
            row.button("Stop", f"stop_{key}", on_click=_stop, args=(work,))
        bar.progress(min(max(share, 0.0), 1.0), in_markdown(words))
        drawn = time.monotonic()

    try:
        yield tell
    except Exception:
        slot.empty()
        raise
    slot.empty()
