"""The Store view: which store this is, how fast it answers, and its load test with charts."""

import time
from collections import Counter
from functools import partial

import plotly.graph_objects as go
import streamlit as st

from memory_core.load_test import CLOCKS, PARTS, Load, LoadTestResult, stress
from memory_core.stores import Key
from memory_core.stores.urls import BACKENDS, EXPERIMENTAL, SQLITE, locate, sqlite_path
from memory_core.ui.common.html import div, join_html, note, render, warning_box
from memory_core.ui.common.styles import INK, KIND_STYLES, WHOLE_PROMPT
from memory_core.ui.common.widgets import is_stopped, resume, stoppable
from memory_core.ui.common.workspace import Workspace

_PINGS = 5
_LOAD_TEST = "load_test"
_HEIGHT = 290
_BINS = 20
_MARGIN = {"l": 0, "r": 0, "t": 34, "b": 0}


def store_location(url: str | None) -> str:
    """Say where the data is, without any password. `url` is None for a guest who may not know."""
    if url is None:
        return "in your own space"
    if (found := locate(url)) is None:
        return "in memory, so lost when the dashboard stops"
    backend, address = found
    if backend is not SQLITE:
        mark = f", {EXPERIMENTAL}" if backend.is_experimental else ""
        return f"at {address.display_url} ({backend.title}{mark})"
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
    st.html(render("conversations.health", median))
    if space.store_url is None:
        st.html(note("Which store this is, and how large, is shown only to the operator."))
        return
    found = locate(space.store_url)
    if found and found[0].is_experimental:
        heading = f"{found[0].title} is {EXPERIMENTAL}."
        st.html(warning_box(heading, "Run memory-lab contract on it."))
    rows = []
    for each in BACKENDS:
        remark = EXPERIMENTAL if each.is_experimental else each.remark
        rows.append(((each.title, f"{each.schemes[0]}://", remark), found and found[0] is each))
    st.html(render("conversations.backends", rows))
    st.html(note("To change it, start with --store URL. memory-lab copy takes everything along."))


def draw_load_test(space: Workspace) -> None:
    st.html(
        div("ml-title", "Load test")
        + note(
            "It talks in conversations of its own, which nobody else sees, reads them back and "
            f"erases them. It stops after {Load.seconds:g} seconds at most."
        )
    )
    is_fixed = not space.guest.is_operator
    if is_fixed:
        st.html(
            note(
                "It would slow the store for everybody here, so only the operator can run it, "
                "with memory-lab stress."
            )
        )
    form = st.form("load", border=False)
    with form.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        number = partial(st.number_input, width=150, disabled=is_fixed)
        conversations = number("Conversations", 1, 10_000, Load.conversations)
        turns = number("Turns in each", 1, 10_000, Load.turns)
        threads = number("Threads", 1, 200, Load.threads)
        is_asked = st.form_submit_button("Run the load test", type="primary", disabled=is_fixed)
    if is_stopped(_LOAD_TEST):
        resume(_LOAD_TEST)
        st.info("The load test was stopped. Its conversations are erased in the background.")
    if is_asked:
        space.require_operator()
        st.session_state.pop(_LOAD_TEST, None)
        with stoppable(_LOAD_TEST) as progress:
            load = Load(conversations, turns, threads)
            result = stress(space.store, load, lambda share: progress(share, "Talking"))
            st.session_state[_LOAD_TEST] = result
    if found := st.session_state.get(_LOAD_TEST):
        _draw_results(found)


def _draw_results(found: LoadTestResult) -> None:
    outcome = render("conversations.load_test", found.is_sound, found.sentence, found.verdict)
    errors = (warning_box(f"{n:,} failed.", text) for text, n in found.errors.most_common(3))
    st.html(join_html([outcome, *errors]))
    if found.timings:
        figures = _throughput_figure(found), _latency_figure(found)
        for column, figure in zip(st.columns(2), figures, strict=True):
            column.plotly_chart(figure, height=_HEIGHT, config={"displayModeBar": False})
        st.html(note(CLOCKS))


def _throughput_figure(found: LoadTestResult) -> go.Figure:
    width = found.seconds / _BINS
    counts = Counter(min(int(each.ended / width), _BINS - 1) for each in found.timings)
    figure = go.Figure(
        go.Bar(
            x=[(number + 0.5) * width for number in range(_BINS)],
            y=[counts[number] / width for number in range(_BINS)],
            marker_color=WHOLE_PROMPT,
            hovertemplate="%{y:,.0f} turns a second at %{x:.1f} s<extra></extra>",
        )
    )
    figure.add_hline(found.turns_a_second, line={"color": INK, "dash": "dash", "width": 1})
    return figure.update_layout(
        title_text="Turns a second (dashed: the mean)",
        xaxis_title="seconds from the start",
        yaxis_title="turns a second",
        margin=_MARGIN,
    )


def _latency_figure(found: LoadTestResult) -> go.Figure:
    figure, names = go.Figure(), [part.capitalize() for part in PARTS]
    series = (("Median", 0.5, KIND_STYLES["user"]), ("99th percentile", 0.99, KIND_STYLES["tool"]))
    for name, share, style in series:
        times = [found.milliseconds(part, share) for part in PARTS]
        figure.add_bar(
            x=names,
            y=times,
            name=name,
            marker={"color": style.colour, "pattern_shape": style.pattern},
            text=[f"{each:,.2f}" if each < 10 else f"{each:,.0f}" for each in times],
            textposition="outside",
            cliponaxis=False,
            hovertemplate="%{x}: %{y:,.2f} ms",
        )
    return figure.update_layout(
        title_text="Where a turn's time goes",
        yaxis={"title": "milliseconds (log scale)", "type": "log", "dtick": 1},
        legend={"orientation": "h", "y": -0.12},
        margin=_MARGIN,
    )
