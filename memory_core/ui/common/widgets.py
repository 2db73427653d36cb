"""Small controls that several pages use: buttons inside HTML, tabs, paging and a progress bar."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import streamlit as st
from markupsafe import Markup

from memory_core.engine import new_id
from memory_core.ui.common.escaping import escape_markdown
from memory_core.ui.common.html import render

_CLICK_LISTENER = """
export default function ({ setTriggerValue }) {
  document.removeEventListener("click", window.memoryLabListener)
  window.memoryLabListener = (event) => {
    const button = event.target.closest("button[data-ml-click]")
    if (button) setTriggerValue("click", button.dataset.mlClick)
  }
  document.addEventListener("click", window.memoryLabListener)
  document.documentElement.dataset.mlListening = ""
  return () => delete document.documentElement.dataset.mlListening
}
"""
_T = TypeVar("_T")
_PAUSE_SECONDS = 0.4
_MOST_STOPPED = 8


class Click(NamedTuple):
    """A press of an `html_button`: where it is, what it does, and to which number."""

    place: int
    """Such as the number of a lane, or of a row."""
    action: str
    number: int


Progress = Callable[[float, str], object]


class Stopped(Exception):
    """The user has stopped this work, and has been offered to go on. It is no error."""


def html_button(label: str, hint: str, click: Click, classes: str = "ml-link") -> Markup:
    """Render a button for use inside HTML. `listen_for_click` reports when it is pressed."""
    return render("common.button", label, hint, click, classes)


def listen_for_click() -> Click | None:
    """Draw the hidden listener of all `html_button`s, and return any click that caused this run."""
    listener = st.components.v2.component("memory_lab_clicks", js=_CLICK_LISTENER)
    match str(listener(key="clicks", on_click_change=lambda: None).get("click")).split(":"):
        case [place, action, number] if place.isdecimal() and number.isdecimal():
            return Click(int(place), action, int(number))
    return None


def url_tabs(
    parameter: str,
    options: Sequence[str],
    chosen: str,
    key: str,
    label_of: Callable[[str], str] = str,
) -> None:
    """Draw a row of choices, and write the one that is pressed to the URL, in lower case."""
    st.session_state[key] = chosen
    st.segmented_control(
        parameter.capitalize(),
        options,
        format_func=label_of,
        key=key,
        required=True,
        on_change=lambda: st.query_params.update({parameter: st.session_state[key].lower()}),
        label_visibility="collapsed",
    )


def page_choice(pages: int, key: str) -> int:
    """Draw a pager if there are several pages, and return the chosen one, from 1.

    It goes back to the first whenever the number of pages changes.
    """
    return st.pagination(pages, key=f"{key}:{pages}") if pages > 1 else 1


def paged_in_place(items: Sequence[_T], size: int, key: str) -> Sequence[_T]:
    """Page a list that grows and shrinks while it is read, and stay on the page if it is left."""
    pages = max(-(-len(items) // size), 1)
    st.session_state[key] = page = min(st.session_state.get(key, 1), pages)
    if pages > 1:
        st.pagination(pages, key=key)
    return items[(page - 1) * size : page * size]


def paged(items: Sequence[_T], size: int, key: str) -> Sequence[_T]:
    """Draw a pager, and return the items of the chosen page."""
    page = page_choice(-(-len(items) // size), key)
    return items[(page - 1) * size : page * size]


def is_stopped(work: object) -> bool:
    return work in st.session_state.get("stopped", ())


def resume(work: object = None) -> None:
    """Let `work` run again after it was stopped, or by default all that was stopped."""
    stopped = st.session_state.get("stopped", ())
    st.session_state["stopped"] = [each for each in stopped if work is not None and each != work]


@contextmanager
def stoppable(work: object, *, at_once: bool = False) -> Iterator[Progress]:
    """Yield a progress callback, which draws a bar and a Stop button once the work is slow.

    Streamlit ends a run at the first drawing after a click. Once Stop is pressed, this raises
    `Stopped` for the same `work`, which is any value that names it, until the user goes on.
    `at_once` shows the bar without delay, for work that is known to be long and seldom reports.
    """
    if is_stopped(work):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.info("Stopped. Choose something smaller, or go on.")
            st.button(
                "Go on", f"go_on:{hash(repr(work))}", type="primary", on_click=resume, args=(work,)
            )
        raise Stopped
    slot, bar, drawn = st.empty(), None, time.monotonic() - (_PAUSE_SECONDS if at_once else 0)

    def report(share: float, words: str) -> None:
        nonlocal bar, drawn
        if time.monotonic() - drawn < _PAUSE_SECONDS:
            return
        if bar is None:
            key = f"working_{new_id()}"  # One run may have several slow stages.
            row = slot.container(horizontal=True, vertical_alignment="bottom", key=key)
            bar = row.container().empty()
            row.button("Stop", f"stop_{key}", on_click=stop, args=(work,))
        bar.progress(min(max(share, 0.0), 1.0), escape_markdown(words))
        drawn = time.monotonic()

    try:
        yield report
    except Exception:
        slot.empty()
        raise
    slot.empty()


def counting_up(progress: Progress, total: int, words: str) -> Callable[[int], object]:
    """Return a callback that is told how many more of `total` are done, and reports the share."""
    done = 0

    def tick(more: int) -> None:
        nonlocal done
        done += more
        progress(done / max(total, 1), words)

    return tick


def stop(work: object) -> None:
    st.session_state["stopped"] = [*st.session_state.get("stopped", ()), work][-_MOST_STOPPED:]
