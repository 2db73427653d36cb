"""The dashboard's pages, and what their URLs hold."""

import streamlit as st

from memory_core.hosting.watching import watch_of
from memory_core.locations import app_folder

_PAGES = app_folder() / "pages"
CHAT = _PAGES / "chat.py"
INSPECT = _PAGES / "inspect.py"
COMPARE = _PAGES / "compare.py"
CHECKS = _PAGES / "checks.py"
WATCH = _PAGES / "watch.py"
LEARN = _PAGES / "learn.py"
CONVERSATIONS = _PAGES / "conversations.py"
PROFILES = _PAGES / "profiles.py"
SETTINGS = _PAGES / "settings.py"

RECORDING = "watch"
"""The URL parameter that names one recording of a watch."""


def restore_url(page: str) -> None:
    """Bring back the URL parameters that a page last had, since leaving it empties them."""
    if not st.query_params:
        st.query_params.update(st.session_state.get(f"{page}_address", {}))


def remember_url(page: str) -> None:
    st.session_state[f"{page}_address"] = {k: st.query_params.get_all(k) for k in st.query_params}


def recording_key(name: str, number: int) -> str:
    return f"{name}.{number}"


def recording_title(name: str, number: int) -> str:
    return f"{name}, recording {number}"


def recording_of(id: str) -> str | None:
    """Return the key of the recording that a conversation is in, if it is in one."""
    place = watch_of(id)
    return place and recording_key(place.name, place.recording)
