"""Ties each browser session to one guest, and each file that it serves to that guest's tenant.

A session ends as soon as its cookie would no longer be admitted.
"""

import hashlib
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

import streamlit as st

from memory_core.hosting.auth import NotAdmitted
from memory_core.hosting.host import current_host
from memory_core.ui.common.streamlit_internals import (
    MakeFile,
    session_id,
    set_media_file_namer,
    wrap_deferred_downloads,
)

_T = TypeVar("_T")
_KEY = "auth"
_RECHECK_SECONDS = 1


class SessionAuth:
    """The cookie that a session was admitted with, and the guest that it stands for.

    Unlike Streamlit's session state it can be used from any thread, so work that outlives a run of
    the page keeps one, and calls `check` to learn whether it may go on.
    """

    def __init__(self, cookie: str) -> None:
        auth = current_host().auth
        auth.refresh()
        self.guest = auth.by_cookie({auth.cookie: cookie})
        # A visitor who came without a cookie would otherwise be a new one at every run.
        self.cookie = self.guest.token or cookie
        self.first_cookie = cookie
        self._checked_at = time.monotonic()

    def check(self) -> None:
        """Raise `NotAdmitted` unless the cookie still stands for the same guest.

        Comparing guests matters: revoking the last key must not make its holder the operator.
        """
        auth = current_host().auth
        auth.refresh()
        if auth.by_cookie({auth.cookie: self.cookie}) != self.guest:
            raise NotAdmitted("This tab was signed out, or its access key was revoked.")
        self._checked_at = time.monotonic()

    def check_periodically(self) -> None:
        """Call `check` at most once a second, for a loop that cannot afford a read each round."""
        if time.monotonic() - self._checked_at >= _RECHECK_SECONDS:
            self.check()

    def bind(self, work: Callable[[], _T]) -> Callable[[], _T]:
        """Wrap `work` to run as this guest when Streamlit calls it outside the session."""

        def as_this_guest() -> _T:
            self.check()
            before = _bound_auth.set(self)
            try:
                return work()
            finally:
                _bound_auth.reset(before)

        return as_this_guest


_bound_auth = ContextVar[SessionAuth | None]("bound_auth", default=None)
_deferred_for = ContextVar[str | None]("deferred_for", default=None)


def current_auth() -> SessionAuth:
    """Return this session's `SessionAuth`, without checking it again."""
    if bound := _bound_auth.get():
        return bound
    if (id := session_id()) is None:
        return SessionAuth("")
    if _KEY not in st.session_state:
        st.session_state[_KEY] = current_host().auth.tabs[id] = SessionAuth(_cookie())
    auth: SessionAuth = st.session_state[_KEY]
    return auth


def admit() -> SessionAuth:
    """Check that this session is still admitted, or raise `NotAdmitted`.

    Call it at the start of each run, and of each callback, dialog or fragment, which run alone.
    """
    auth = current_auth()
    auth.check()
    # A session outlives its websocket, and the next one may come with somebody else's cookie.
    cookie = _cookie()
    if cookie not in (auth.first_cookie, auth.cookie) and SessionAuth(cookie).guest != auth.guest:
        raise NotAdmitted("Somebody else has signed in with this browser.")
    return auth


def is_admitted() -> bool:
    try:
        admit()
    except NotAdmitted:
        return False
    return True


def sign_file_urls() -> None:
    """Serve each download and image only to the tenant whose page made it.

    Streamlit names a file by a fingerprint of its content, and serves it to whoever asks. Here the
    name is signed for the tenant, and the middleware checks that signature. So if Streamlit ever
    named files another way, they would be served to nobody rather than to everybody.
    """
    set_media_file_namer(_signed_id)
    wrap_deferred_downloads(_for_this_tenant)


def _cookie() -> str:
    return st.context.cookies.get(current_host().auth.cookie, "")


def _signed_id(data: bytes, mimetype: str, filename: str | None = None) -> str:
    # Of all the bytes: Streamlit samples a large file, and so takes two exports for the same one.
    digest = hashlib.sha256(ascii((mimetype, filename)).encode())
    digest.update(data)
    tenant = _deferred_for.get() or current_auth().guest.tenant
    return current_host().auth.sign_file(digest.hexdigest()[:32], tenant)


def _for_this_tenant(make: MakeFile) -> MakeFile:
    """Have a file that is made only at the click, outside the session, belong to this tenant."""
    auth = current_auth()

    def make_for_tenant() -> Any:
        # Streamlit names the file next, in this same context, which it then discards.
        _deferred_for.set(auth.guest.tenant)
        return auth.bind(make)()

    return make_for_tenant
