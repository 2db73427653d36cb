"""One watch: its current recording, and the earlier ones folded away."""

import streamlit as st

from memory_core.analysis.checker import PROBLEMS
from memory_core.engine import Listed
from memory_core.hosting.watching import Watch
from memory_core.messages import counted
from memory_core.ui import links
from memory_core.ui.bubbles import column, note, one_line, warning_box
from memory_core.ui.checks.shelf import APPLICATION, MINE
from memory_core.ui.frame import plain_errors
from memory_core.ui.paging import paged_in_place
from memory_core.ui.watch.glance import Flaw, glance_at
from memory_core.ui.watch.recordings import RECORDING, recording_key
from memory_core.ui.workspace import Workspace

_PAGE = 8
# Only calls that were answered are recorded, so none of these prompts was invalid where it went.
_STRICTER = "The endpoint accepted that; a stricter one would refuse it."
_FLAWS = {
    "orphan_tool_result": ("had a tool result without its call", _STRICTER),
    "unanswered_call": ("had a tool call without its result", _STRICTER),
    "opens_on_assistant": ("began with a reply, not a user message", _STRICTER),
    "empty": ("had no messages", _STRICTER),
    "system_lost": ("lacked the system message", "The model answered without its instructions."),
    "newest_user_lost": ("lacked the newest user message", "The model answered without it."),
}


def draw_watch(watch: Watch, space: Workspace) -> None:
    current = watch.conversations.get(watch.recording, [])
    with st.container(horizontal=True, wrap=False, vertical_alignment="center", gap="xsmall"):
        st.html(one_line(f"{watch.name} · recording {watch.recording}"))
        _draw_delete(watch, space)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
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


def _draw_delete(watch: Watch, space: Workspace) -> None:
    stored = counted(sum(map(len, watch.conversations.values())), "conversation")
    with st.popover("Delete", key=f"ask:{watch.name}"), plain_errors():
        st.write(
            f"This erases the watch and its {stored}, of every recording, for good. Your checks "
            "stay. If the application calls again, a new watch begins."
        )
        if st.button("Delete for good", type="primary", key=f"delete:{watch.name}"):
            space.watches.delete(watch.name, space.delete)
            st.rerun()


def _counts(watch: Watch) -> str:
    return (
        f"{counted(watch.recorded, 'call')} recorded, {watch.calls - watch.recorded:,} passed "
        f"through unrecorded, since {watch.started_at.astimezone():%Y-%m-%d %H:%M}"
    )


def _checks_link(recording: str) -> None:
    """Link to Checks. A watch's bare name means whichever recording is current there."""
    address = {"suite": MINE, "checks": APPLICATION, RECORDING: recording}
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
    for each in paged_in_place(stored, _PAGE, f"page:{key}"):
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
    dropped = "nothing dropped"
    if glance.dropped:
        dropped = f"<b>{counted(glance.dropped, 'message')} dropped</b>"
        dropped += f" from turn {glance.first_turn}"
    figures = f'<div class="ml-note">{counted(stored.turns, "turn")} · {dropped}</div>'
    return figures + "".join(map(_flaw_html, glance.flaws))


def _flaw_html(flaw: Flaw) -> str:
    what, effect = _FLAWS.get(flaw.code, (f"had the problem “{PROBLEMS[flaw.code]}”", ""))
    when = f"{'first ' if flaw.prompts > 1 else ''}at turn {flaw.first_turn}"
    finding = f'<b class="ml-error">⚠ {counted(flaw.prompts, "prompt")} {what}</b>'
    return f'<div class="ml-note">{finding}, {when}. {effect}</div>'
