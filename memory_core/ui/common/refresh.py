"""Runs a page again when what it shows has changed elsewhere, such as over HTTP.

The browser asks once a second, rather than Streamlit's own timer, since only it knows that the
tab is hidden, that the page is still working, or that somebody is in a dialog or a menu. It
also keeps quiet just after a click or a key: a question carries every widget's value, and one that
crossed the click's answer would put the old values back.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from importlib.resources import files
from typing import TypeVar

import streamlit as st

from memory_core.engine import heads_of, version_of
from memory_core.errors import StoreError
from memory_core.hosting.watching import watch_of
from memory_core.ui.common.session import is_admitted
from memory_core.ui.common.streamlit_internals import Container
from memory_core.ui.common.workspace import Workspace

_T = TypeVar("_T")

_NEWEST = 50
_TRIES, _PAUSE_SECONDS = 4, 0.05
_TIMER = (files(__package__) / "timer.js").read_text(encoding="utf-8")

_timer_place: ContextVar[Container] = ContextVar("timer_place")


def reserve_timer_place() -> None:
    """Give the timer the same place on every page. Call it before anything else is drawn.

    A tick can reach the server just after a click has changed the page. If the new page ended
    with `st.stop()`, Streamlit still runs the old page's fragment, and draws it where it used to
    be. Were anything but a container there, the browser would crash to a white page.
    """
    _timer_place.set(st.container(key="live"))


def refresh_on_change(stamp: Callable[[], object]) -> Callable[[], bool]:
    """Run the page again whenever `stamp()` changes, and return a test of whether it has.

    Call this before reading the data that the stamp stands for. `stamp` must be cheap, and must not
    call `workspace`, which would keep a visitor's space alive.
    """
    drawn, is_first = stamp(), True

    def has_changed() -> bool:
        if not is_admitted():
            return True
        with suppress(StoreError):  # What is on the screen is of more use than an error.
            return stamp() != drawn
        return False

    @st.fragment
    def ask() -> None:
        nonlocal is_first
        timer = st.components.v2.component("memory_lab_timer", js=_TIMER)
        asked = timer(key="timer", on_tick_change=lambda: None, on_crossed_change=lambda: None)
        # A question that crossed another widget's value took the place of that widget's run.
        if not is_first and (asked.get("crossed") or has_changed()):
            st.rerun()
        is_first = False

    with _timer_place.get():
        ask()
    return has_changed


def conversation_stamp(space: Workspace, id: str) -> int | None:
    return read_with_retry(id, lambda: version_of(space.memory.conversation(id)))


def list_stamp(space: Workspace) -> object:
    """Return what changes with any conversation, since a write puts it among the newest."""
    return [head.version for head in heads_of(space.memory, _NEWEST)], space.deletions


def profiles_stamp(space: Workspace) -> object:
    return [head.version for head in space.store.heads("", "profile", _NEWEST)], space.deletions


def read_with_retry(id: str, read: Callable[[], _T], is_there: Callable[[_T], object] = bool) -> _T:
    """Call `read`, and try again briefly if `id` is a watched conversation that seems missing.

    A watched conversation is missing for an instant while a corrected one takes its place.
    """
    for _ in range(_TRIES if watch_of(id) else 0):
        if is_there(found := read()):
            return found
        time.sleep(_PAUSE_SECONDS)
    return read()
