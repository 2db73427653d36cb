"""One watch: its current recording, and the earlier ones folded away."""

import streamlit as st

from memory_core.engine.listing import Listed
from memory_core.hosting.watching import Watch
from memory_core.messages import counted
from memory_core.ui import links
from memory_core.ui.bubbles import column, note, one_line, warning_box
from memory_core.ui.checks.shelf import MINE
from memory_core.ui.paging import paged
from memory_core.ui.watch.glance import glance_at
from memory_core.ui.watch.recordings import RECORDING, recording_key
from memory_core.ui.workspace import Workspace

_PAGE = 8


def draw_watch(watch: Watch, space: Workspace) -> None:
    current = watch.conversations.get(watch.recording, [])
    with st.container(horizontal=True, wrap=False, vertical_alignment="center", gap="xsmall"):
        st.html(one_line(f"{watch.name} · recording {watch.recording}"))
        if len(current) > 1:
            address = {RECORDING: recording_key(watch.name, watch.recording)}
            st.page_link(links.COMPARE, label="Compare all", query_params=address)
        _checks_link(watch.name)
        if st.button(
            "Start a new recording",
            key=f"record:{watch.name}",
            icon=":material/fiber_manual_record:",
            help="Later calls go on from no earlier one. What is recorded stays.",
            disabled=not watch.calls,
        ):
            space.watches.start_recording(watch.name)
            st.rerun()
    reasons = (note(f"Unrecorded: {why} ({count:,}).") for why, count in watch.unrecorded.items())
    warnings = (warning_box("", each) for each in watch.warnings)
    st.html(column([note(_counts(watch)), *reasons, *warnings]))
    if not watch.calls:
        st.html(note("Waiting for the first call of this recording."))
    _draw_conversations(current, f"{watch.name}:current", space)
    if earlier := sorted(set(watch.conversations) - {watch.recording}, reverse=True):
        _draw_earlier(watch, earlier, space)


def _counts(watch: Watch) -> str:
    return (
        f"{counted(watch.recorded, 'call')} recorded, {watch.calls - watch.recorded:,} passed "
        f"through unrecorded, since {watch.started_at.astimezone():%Y-%m-%d %H:%M}"
    )


def _checks_link(recording: str) -> None:
    """Link to Checks. A watch's bare name means whichever recording is current there."""
    address = {"suite": MINE, RECORDING: recording}
    st.page_link(
        links.CHECKS, label="Run my checks", icon=":material/checklist:", query_params=address
    )


def _draw_earlier(watch: Watch, numbers: list[int], space: Workspace) -> None:
    fold = st.expander("Earlier recordings", key=f"earlier:{watch.name}", on_change="rerun")
    if fold.open:
        with fold:
            with st.container(horizontal=True, vertical_alignment="center"):
                number = st.selectbox(
                    "Recording",
                    numbers,
                    format_func="Recording {}".format,
                    key=f"recording:{watch.name}",
                    label_visibility="collapsed",
                )
                _checks_link(recording_key(watch.name, number))
            _draw_conversations(watch.conversations[number], f"{watch.name}:{number}", space)


def _draw_conversations(stored: list[Listed], key: str, space: Workspace) -> None:
    if not stored:
        return
    rows = st.container(gap="xsmall")
    for each in paged(stored, _PAGE, f"page:{key}"):
        with rows.container(
            border=True,
            horizontal=True,
            wrap=False,
            vertical_alignment="center",
            key=f"row_{each.id}",
        ):
            st.html(one_line(each.name) + _figures(each, space))
            for link, label, icon in (
                (links.INSPECT, "Inspect", ":material/search:"),
                (links.COMPARE, "Compare", ":material/balance:"),
            ):
                st.page_link(link, label=label, icon=icon, query_params={"conversation": each.id})


def _figures(stored: Listed, space: Workspace) -> str:
    if stored.trouble:
        return note(stored.trouble)
    glance = glance_at(space.memory.conversation(stored.id))
    dropped, invalid = "nothing dropped", "no invalid prompt"
    if glance.dropped:
        dropped = f"<b>{counted(glance.dropped, 'message')} dropped</b>"
        dropped += f" from turn {glance.first_turn}"
    if glance.invalid:
        invalid = f'<span class="ml-over">⚠ {counted(glance.invalid, "invalid prompt")}</span>'
    return f'<div class="ml-note">{counted(stored.turns, "turn")} · {dropped} · {invalid}</div>'
