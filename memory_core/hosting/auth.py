"""Authentication: from an access key, a session cookie or a demo token to a tenant."""

import hashlib
import hmac
import re
import secrets
import threading
import time
from collections.abc import Mapping
from itertools import count
from typing import NamedTuple, Protocol
from weakref import WeakValueDictionary

from memory_core.errors import MemoryCoreError, StoreError
from memory_core.hosting.keys import DEFAULT_TENANT, AccessKey, find_key, keys_in
from memory_core.hosting.options import Options
from memory_core.stores import Store
from memory_core.stores.scoped import SCRATCH

VISITORS = f"{SCRATCH}demo "
"""The prefix of every demo visitor's tenant name."""

OUR_SECRETS = re.compile(r"mlk_[0-9a-f]{12}_|mlv_[0-9a-f]{16}")
"""Finds an access key or a visitor's token, even a revoked or a cut one."""

_VISITOR_TOKEN = re.compile(r"mlv_[0-9a-f]{48}")
_UNKNOWN_KEY = "That access key is unknown or revoked."
_PAUSE_SECONDS = 5
_MAX_SESSIONS_OF_A_KEY = 1000


class NotAdmitted(MemoryCoreError):
    """The request has no valid access key, session or demo token."""


class Guest(NamedTuple):
    """An authenticated caller."""

    tenant: str
    is_operator: bool = False
    """True only on loopback, with neither keys nor a demo."""
    token: str = ""
    """A demo visitor's token, which is both the cookie and the bearer token."""


class Tab(Protocol):
    """An open page of the dashboard."""

    guest: Guest


class Authenticator:
    """Admits programs by their access keys, and browsers by the sessions that a key has opened.

    Sessions are held in memory, so a cookie is worth nothing to another process or after a restart.
    """

    def __init__(self, store: Store, options: Options) -> None:
        self._store, self._options = store, options
        self._secret = secrets.token_bytes(32)
        self._keys = keys_in(store)
        self._sessions: dict[str, AccessKey] = {}
        """Each session's key, by cookie, oldest first."""
        self.tabs = WeakValueDictionary[str, Tab]()
        """The open tabs, by Streamlit's session id, which the address of an upload holds."""
        self._refreshes, self._last_refresh, self._lock = count(1), 0, threading.Lock()
        self._failed_at = -float(_PAUSE_SECONDS)
        self.cookie = "memory_lab_visitor" if options.demo else f"memory_lab_{secrets.token_hex(4)}"
        """The cookie's name. Browsers share cookies between ports, so each process has its own."""
        self.is_exposed = options.is_exposed
        """Whether others can reach the server. If so, a key is needed even if all are revoked."""

    def refresh(self) -> None:
        """Read the keys again. While the store is down, those last seen hold."""
        if time.monotonic() < self._failed_at + _PAUSE_SECONDS:
            return
        refresh = next(self._refreshes)
        try:
            keys = keys_in(self._store)
        except StoreError:
            self._failed_at = time.monotonic()
            return
        with self._lock:
            # A slow refresh must not bring back a key that a later one has seen revoked.
            if refresh > self._last_refresh:
                self._keys, self._last_refresh = keys, refresh

    def by_token(self, token: str | None, cookies: Mapping[str, str]) -> Guest:
        """Authenticate a call to a route, or raise `NotAdmitted`.

        While no key is required, a token that is not ours is the application's own, and is ignored.
        """
        if self._options.demo:
            if token and token.startswith("mlk_"):
                raise NotAdmitted("This server runs a demo, in which access keys open nothing.")
            given = (token or "", cookies.get(self.cookie, ""))
            if known := next(filter(_VISITOR_TOKEN.fullmatch, given), None):
                return _visitor(known)
            raise NotAdmitted(
                "In this demo each visitor has a private space. Send the token from your Watch "
                f"page, or for a new space: Authorization: Bearer {_visitor('').token}"
            )
        if token and (key := find_key(self._keys, token)):
            return Guest(key.tenant)
        if token and (self._requires_key or OUR_SECRETS.match(token)):
            raise NotAdmitted(_UNKNOWN_KEY)
        if self._requires_key:
            raise NotAdmitted("This server needs an access key: send Authorization: Bearer KEY.")
        return Guest(DEFAULT_TENANT, is_operator=True)

    def by_cookie(self, cookies: Mapping[str, str]) -> Guest:
        """Authenticate a page's request, or raise `NotAdmitted`. A demo admits any as a visitor."""
        cookie = cookies.get(self.cookie, "")
        if self._options.demo:
            return _visitor(cookie)
        if not self._requires_key:
            return Guest(DEFAULT_TENANT, is_operator=True)
        key = self._sessions.get(cookie)
        if key and key == self._keys.get(key.id):
            return Guest(key.tenant)
        raise NotAdmitted("This dashboard needs an access key.")

    def sign_in(self, token: str, old_cookie: str = "") -> str:
        """Open a session, and return its cookie. The browser's session with another key ends."""
        key = find_key(self._keys, token.strip())
        if key is None:
            raise NotAdmitted(_UNKNOWN_KEY)
        if self._sessions.get(old_cookie) == key:
            return old_cookie
        self.sign_out(old_cookie)
        cookie = f"mls_{secrets.token_hex(32)}"
        with self._lock:
            self._sessions[cookie] = key
            of_key = [each for each, its_key in self._sessions.items() if its_key == key]
            for oldest in of_key[:-_MAX_SESSIONS_OF_A_KEY]:
                del self._sessions[oldest]
        return cookie

    def sign_out(self, cookie: str) -> None:
        """End a session, for every tab and every copy of its cookie."""
        with self._lock:
            self._sessions.pop(cookie, None)

    def sign_file(self, name: str, tenant: str) -> str:
        """Add to a file's name the proof that it was made for `tenant`."""
        signature = hmac.new(self._secret, ascii((name, tenant)).encode(), "sha256")
        return f"{name}-{signature.hexdigest()[:32]}"

    def is_file_of(self, signed_name: str, tenant: str) -> bool:
        expected = self.sign_file(signed_name.partition("-")[0], tenant)
        return signed_name.isascii() and hmac.compare_digest(signed_name, expected)

    def is_tab_of(self, session_id: str, tenant: str) -> bool:
        tab = self.tabs.get(session_id)
        return tab is not None and tab.guest.tenant == tenant

    @property
    def _requires_key(self) -> bool:
        return self.is_exposed or bool(self._keys)


def _visitor(token: str) -> Guest:
    """Return the visitor with this token, or a new visitor if it is not a valid one."""
    if not _VISITOR_TOKEN.fullmatch(token):
        token = f"mlv_{secrets.token_hex(24)}"
    return Guest(VISITORS + hashlib.sha256(token.encode()).hexdigest()[:32], token=token)
