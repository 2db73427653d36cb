"""The dialog that exports one conversation, or all."""

import io
import re

import streamlit as st

from memory_core.engine import Listed, Memory
from memory_core.messages import counted
from memory_core.transfer import FORMATS, export_lines, export_one
from memory_core.ui.bubbles import note, one_line
from memory_core.ui.frame import plain_errors, stay_admitted
from memory_core.ui.literal import in_markdown, plain

_KEY = "exporting"
# The default comes first, and is the format that loses nothing.
_OFFERED = sorted(FORMATS, key=lambda name: name != "full")
# Up to this many, the file is made as soon as a format is chosen.
_QUICK_MESSAGES = 10_000


def open_export(one: Listed | None) -> None:
    """None stands for all."""
    st.session_state[_KEY] = one


def export_if_open(memory: Memory, stored: list[Listed]) -> None:
    if _KEY in st.session_state:
        _dialog(memory, st.session_state[_KEY], stored)


def _close() -> None:
    st.session_state.pop(_KEY, None)


@st.dialog("Export", on_dismiss=_close)
def _dialog(memory: Memory, one: Listed | None, stored: list[Listed]) -> None:
    stay_admitted()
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
    with plain_errors():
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
        stem = re.sub(r"\W+", "-", plain(one.name)).strip("-")[:60] if one else "conversations"
        # Several JSON documents, one a line, are no longer JSON.
        suffix = chosen.suffix + "l" * (chosen.suffix == ".json" and not one and len(stored) > 1)
        action.download_button(
            f"Download ({_size_in_words(file.tell())})",
            file,
            (stem or "conversation") + suffix,
            type="primary",
            icon=":material/download:",
            on_click="ignore",
        )
        for sentence in sentences:
            st.warning(in_markdown(sentence), icon=":material/info:")


def _size_in_words(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{max(round(size / 1e3), 1)} KB"
