"""Which store this is, how it answers, and which others there are."""

import time

import streamlit as st

from memory_core.stores import Key
from memory_core.stores.urls import BACKENDS, EXPERIMENTAL, SQLITE, locate, sqlite_path
from memory_core.ui.bubbles import note, warning_box
from memory_core.ui.workspace import Workspace

_PINGS = 5


def whereabouts(url: str | None) -> str:
    """Never with a password. None is for a guest who may not know the store."""
    if url is None:
        return "in your own space"
    if (found := locate(url)) is None:
        return "in memory, so lost when the dashboard stops"
    backend, address = found
    if backend is not SQLITE:
        mark = f", {EXPERIMENTAL}" * backend.is_experimental
        return f"at {address.shown} ({backend.title}{mark})"
    path = sqlite_path(address)
    files = [path, path.with_name(f"{path.name}-wal")]
    return f"in {path} (SQLite, {sum(x.stat().st_size for x in files if x.exists()) / 1e6:,.1f} MB)"


def draw_health(space: Workspace) -> None:
    times = []
    for _ in range(_PINGS):
        started = time.perf_counter()
        space.store.head(Key("", "health", "ping"))
        times.append(time.perf_counter() - started)
    median = sorted(times)[_PINGS // 2] * 1000
    st.html(f'<div><b class="ml-pass">✓ It answers</b> a read in {median:,.2f} ms.</div>')
    if space.store_url is None:
        st.html(note("Which store this is, and how large, is shown only to the operator."))
        return
    found = locate(space.store_url)
    if found and found[0].is_experimental:
        st.html(
            warning_box(f"{found[0].title} is {EXPERIMENTAL}.", "Run memory-lab contract on it.")
        )
    rows = "".join(
        f'<tr class="{"ml-advised" * bool(found and found[0] is each)}">'
        f'<td class="ml-left">{each.title}</td><td class="ml-left">{each.schemes[0]}://</td>'
        f'<td class="ml-left">{EXPERIMENTAL if each.is_experimental else each.remark}</td></tr>'
        for each in BACKENDS
    )
    head = "".join(f'<th class="ml-left">{each}</th>' for each in ("Store", "URL", ""))
    st.html(f'<table class="ml-table"><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>')
    st.html(note("To change it, start with --store URL. memory-lab copy takes everything along."))
