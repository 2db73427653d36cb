"""The List view: the store in a sentence, a row for each conversation, and the export dialog."""

import io
import re
from datetime import datetime

import streamlit as st
from markupsafe import Markup

from memory_core.engine import Listed, Memory
from memory_core.messages import counted
from memory_core.policies.spec import in_words
from memory_core.transfer import FORMATS, export_lines, export_one
from memory_core.ui.common import links
from memory_core.ui.common.escaping import escape_markdown, printable
from memory_core.ui.common.html import note, one_line
from memory_core.ui.common.layout import delete_button, error_boundary, require_admission
from memory_core.ui.common.workspace import Workspace
from memory_core.ui.conversations.store_view import store_location

_EXPORTING = "exporting"
# The default comes first, and is the format that loses nothing.
_OFFERED = sorted(FORMATS, key=lambda name: name != "full")
# Up to this many, the file is made as soon as a format is chosen.
_QUICK_MESSAGES = 10_000


def store_summary(url: str | None, stored: list[Listed]) -> Markup:
    where = store_location(url)
    troubled = sum(bool(each.trouble) for each in stored)
    messages = sum(each.messages for each in stored)
    words = f"{counted(len(stored), 'conversation')} and {counted(messages, 'message')}, {where}."
    if troubled:
        words += f" {troubled:,} of them cannot be read in full."
    if newer := sum(each.is_newer for each in stored):
        words += f" Export all leaves out the {newer:,} from a newer release."
    return note(words)


def draw_row(stored: Listed, talked_at: datetime, space: Workspace) -> None:
    chat, key = space.memory.conversation(stored.id), ascii(stored.id)
    figures = (
        f"{in_words(stored.policy)} | {counted(stored.turns, 'turn')} · "
        f"{counted(stored.messages, 'message')} · {counted(stored.tokens, 'token')}"
    )
    figures += "" if stored.owner is None else f" · owned by {stored.owner}"
    with st.container(border=True, horizontal=True, vertical_alignment="center", key=f"row_{key}"):
        st.html(
            one_line(stored.name, f"Id: {stored.id}")
            + note(f"{stored.trouble or figures} · {_local_time(talked_at)}")
        )
        links.draw_link(links.CHAT, "Chat", {"lane": stored.id})
        links.draw_link(links.INSPECT, "Inspect", {"conversation": stored.id})
        links.draw_link(links.COMPARE, "Compare", {"conversation": stored.id})
        st.button(
            "Export",
            key=f"export:{key}",
            disabled=stored.is_newer,
            on_click=open_export,
            args=(stored,),
        )
        # The key holds the title, so the popover closes once that has changed.
        with st.popover("Rename", key=f"rename:{key}:{stored.title!a}"), error_boundary():
            with st.form(f"form:{key}", border=False, width=360):
                title = st.text_input("Title", printable(stored.title or ""), key=f"title:{key}")
                saved = st.form_submit_button("Save", type="primary", key=f"save:{key}")
            if saved:
                chat.rename(title.strip() or None)
                st.rerun()
        warning = "This erases the history, summaries and any lines in a profile, for good."
        delete_button(key, warning, lambda: space.delete(stored.id))


def open_export(one: Listed | None) -> None:
    """Open the export dialog for one conversation, or for all if `one` is None."""
    st.session_state[_EXPORTING] = one


def export_if_open(memory: Memory, stored: list[Listed]) -> None:
    if _EXPORTING in st.session_state:
        _export_dialog(memory, st.session_state[_EXPORTING], stored)


def _local_time(time: datetime) -> str:
    """Write a time in the server's zone, unless it is too near the calendar's ends."""
    shown = time.astimezone() if 1970 < time.year < 3000 else time
    return f"{shown:%Y-%m-%d %H:%M}"


def _close_export() -> None:
    st.session_state.pop(_EXPORTING, None)


@st.dialog("Export", on_dismiss=_close_export)
def _export_dialog(memory: Memory, one: Listed | None, stored: list[Listed]) -> None:
    require_admission()
    messages = one.messages if one else sum(each.messages for each in stored)
    subject = one.name if one else f"Everything: {counted(len(stored), 'conversation')}"
    st.html(one_line(subject))
    format = st.radio(
        "Format",
        _OFFERED,
        format_func=lambda name: FORMATS[name].title,
        captions=[FORMATS[name].holds for name in _OFFERED],
        key="export_format",
        label_visibility="collapsed",
    )
    chosen, action = FORMATS[format], st.empty()
    if chosen.lacks:
        st.html(note(chosen.lacks))
    if messages > _QUICK_MESSAGES and not action.button("Make the file", type="primary"):
        return
    with error_boundary():
        sentences: list[str] = []
        file = io.BytesIO()
        file.write(chosen.heading.encode())
        if one:
            file.write(export_one(memory.conversation(one.id), format, sentences.append).encode())
        else:
            for count, text in enumerate(export_lines(memory, sentences.append, format)):
                file.write(text.encode())
                if count % max(len(stored) // 50, 1) == 0:
                    action.progress(min(count / max(len(stored), 1), 1.0), "Writing…")
        stem = re.sub(r"\W+", "-", printable(one.name)).strip("-")[:60] if one else "conversations"
        # Several JSON documents, one a line, are no longer JSON.
        is_lines = chosen.suffix == ".json" and not one and len(stored) > 1
        suffix = ".jsonl" if is_lines else chosen.suffix
        action.download_button(
            f"Download ({_size_in_words(file.tell())})",
            file,
            (stem or "conversation") + suffix,
            type="primary",
            icon=":material/download:",
            on_click="ignore",
        )
        for sentence in sentences:
            st.warning(escape_markdown(sentence), icon=":material/info:")


def _size_in_words(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{max(round(size / 1e3), 1)} KB"
