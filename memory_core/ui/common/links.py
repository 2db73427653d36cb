"""The dashboard's pages, and what their URLs hold."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

import streamlit as st

from memory_core.hosting.options import is_loopback
from memory_core.hosting.watching import watch_of
from memory_core.locations import app_folder
from memory_core.ui.common.escaping import printable

_PAGES = app_folder() / "pages"
CHAT = _PAGES / "chat.py"
EXPLORE = _PAGES / "explore.py"
INSPECT = _PAGES / "inspect.py"
COMPARE = _PAGES / "compare.py"
CHECKS = _PAGES / "checks.py"
WATCH = _PAGES / "watch.py"
LEARN = _PAGES / "learn.py"
CONVERSATIONS = _PAGES / "conversations.py"
PROFILES = _PAGES / "profiles.py"
SETTINGS = _PAGES / "settings.py"

ICONS = {
    CHAT: ":material/forum:",
    EXPLORE: ":material/tune:",
    INSPECT: ":material/search:",
    COMPARE: ":material/balance:",
    CHECKS: ":material/checklist:",
    WATCH: ":material/visibility:",
    LEARN: ":material/school:",
    CONVERSATIONS: ":material/list:",
    PROFILES: ":material/person:",
    SETTINGS: ":material/settings:",
}
"""Every page's icon, in the order of the navigation bar."""

_KEPT_ACROSS_SOURCES = {
    "explore": ("policy",),
    "inspect": (),
    "compare": ("policy", "keep", "limit", "prices", "misses"),
}

RECORDING = "watch"
"""The URL parameter that names one recording of a watch."""


Params = Mapping[str, str | Sequence[str]]
"""A URL's parameters. A sequence stands for a parameter that is repeated."""


def draw_link(page: Path, label: str, params: Params | None = None) -> None:
    """Draw a link to a page, with that page's icon and these URL parameters."""
    st.page_link(page, label=label, icon=ICONS[page], query_params=query_of(params or {}))


def query_of(params: Params) -> dict[str, str | list[str]]:
    """Return the parameters in a form that a URL can hold."""
    return {
        name: printable(value) if isinstance(value, str) else [printable(each) for each in value]
        for name, value in params.items()
    }


def restore_url(page: str) -> None:
    """Bring back the URL parameters that a page last had, since leaving it empties them."""
    if not st.query_params:
        st.query_params.update(st.session_state.get(f"{page}_address", {}))


def remember_url(page: str) -> None:
    # A reload begins a new session, in which nothing has been chosen yet.
    is_first = not any(f"{each}_address" in st.session_state for each in _KEPT_ACROSS_SOURCES)
    if is_first and page in _KEPT_ACROSS_SOURCES and "upload" in st.query_params:
        follow_source("upload", st.query_params["upload"])
    st.session_state[f"{page}_address"] = {k: st.query_params.get_all(k) for k in st.query_params}


def follow_source(kind: str, name: str) -> None:
    """Have Explore, Inspect and Compare open on what the user has just chosen on one of them.

    A file's `name` is its key, with or without the number of one of its conversations.
    """
    if kind == "conversation":
        one = whole = name
    elif kind in ("upload", "sample"):
        whole = name.partition(".")[0]
        one = name if "." in name else f"{name}.1"
    else:
        return
    for page, kept in _KEPT_ACROSS_SOURCES.items():
        before = st.session_state.get(f"{page}_address", {})
        address = {key: values for key, values in before.items() if key in kept}
        source = printable(whole if page == "compare" else one)
        st.session_state[f"{page}_address"] = {kind: [source], **address}


def recording_key(name: str, number: int) -> str:
    return f"{name}.{number}"


def recording_title(name: str, number: int) -> str:
    return f"{name}, recording {number}"


def recording_of(id: str) -> str | None:
    """Return the key of the recording that a conversation is in, if it is in one."""
    place = watch_of(id)
    return place and recording_key(place.name, place.recording)


def origin() -> str:
    """Return the origin that the browser uses, which behind a proxy is not the server's own."""
    address = urlsplit(st.context.url or "")
    if address.netloc:
        return f"{address.scheme}://{address.netloc.rpartition('@')[2]}"
    return f"http://127.0.0.1:{st.get_option('server.port')}"


def is_this_server(host: str) -> bool:
    """Tell whether an endpoint's host and port are this server's own."""
    theirs, ours = urlsplit(f"//{host}"), urlsplit(origin())
    is_local = is_loopback(theirs.hostname or "") and theirs.port == st.get_option("server.port")
    return is_local or host.lower() == ours.netloc.lower()
