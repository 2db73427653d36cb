"""Whose browser session this is. A session serves one guest, and ends if the door would not."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from memory_core.hosting.auth import NotAdmitted
from memory_core.hosting.host import current_host

_T = TypeVar("_T")

_KEY = "ticket"
_KEYS_SECONDS = 1


class Ticket:
    """What a session was admitted with. Unlike the session, it can be asked in any thread."""

    def __init__(self, cookie: str) -> None:
        door = current_host().door
        door.refresh()
        self.guest = door.by_cookie({door.cookie: cookie})
        # A visitor who came without a cookie would otherwise be a new one at every run.
        self.cookie = self.guest.token or cookie
        self.first_cookie = cookie
        self._checked_at = time.monotonic()

    def check(self) -> None:
        """Raises `NotAdmitted`. Revoking the last key must not make its holder the operator."""
        door = current_host().door
        door.refresh()
        if door.by_cookie({door.cookie: self.cookie}) != self.guest:
            raise NotAdmitted("This tab was signed out, or its access key was revoked.")
        self._checked_at = time.monotonic()

    def check_now_and_then(self) -> None:
        """For a loop that cannot afford a read of the store in every round."""
        if time.monotonic() - self._checked_at >= _KEYS_SECONDS:
            self.check()

    def carried(self, work: Callable[[], _T]) -> Callable[[], _T]:
        """For what Streamlit calls later and outside the session, such as a download."""

        def as_this_guest() -> _T:
            self.check()
            before = _carried.set(self)
            try:
                return work()
            finally:
                _carried.reset(before)

        return as_this_guest


_carried = ContextVar[Ticket | None]("carried", default=None)


def ticket() -> Ticket:
    """This session's, as it was last checked."""
    if carried := _carried.get():
        return carried
    if (context := get_script_run_ctx(suppress_warning=True)) is None:
        return Ticket("")
    if _KEY not in st.session_state:
        st.session_state[_KEY] = current_host().door.tabs[context.session_id] = Ticket(_cookie())
    held: Ticket = st.session_state[_KEY]
    return held


def admit() -> Ticket:
    """Begins each run, and whatever runs without the page: a callback, a dialog or a fragment."""
    held = ticket()
    held.check()
    # A session outlives its websocket, and the next one may come with somebody else's cookie.
    if _cookie() not in (held.first_cookie, held.cookie) and Ticket(_cookie()).guest != held.guest:
        raise NotAdmitted("Somebody else has signed in with this browser.")
    return held


def is_admitted() -> bool:
    try:
        admit()
    except NotAdmitted:
        return False
    return True


def _cookie() -> str:
    return st.context.cookies.get(current_host().door.cookie, "")
