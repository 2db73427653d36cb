"""The store in a sentence, and a row for each conversation."""

from datetime import datetime

import streamlit as st

from memory_core.engine import Listed
from memory_core.messages import counted
from memory_core.policies.spec import in_words
from memory_core.ui import links
from memory_core.ui.bubbles import note, one_line
from memory_core.ui.conversations.exporting import open_export
from memory_core.ui.conversations.health import whereabouts
from memory_core.ui.frame import plain_errors
from memory_core.ui.literal import plain
from memory_core.ui.workspace import Workspace


def store_summary(url: str | None, stored: list[Listed]) -> str:
    where = whereabouts(url)
    troubled = sum(bool(each.trouble) for each in stored)
    messages = sum(each.messages for each in stored)
    words = f"{counted(len(stored), 'conversation')} and {counted(messages, 'message')}, {where}."
    if troubled:
        words += f" {troubled:,} of them cannot be read in full."
    if newer := sum(each.is_newer for each in stored):
        words += f" Export all leaves out the {newer:,} from a newer release."
    return note(words)


def _local_time(time: datetime) -> str:
    """Write it in the server's zone, unless a file's time is too near the calendar's ends."""
    shown = time.astimezone() if 1970 < time.year < 3000 else time
    return f"{shown:%Y-%m-%d %H:%M}"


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
        id = plain(stored.id)
        st.page_link(links.CHAT, label="Chat", icon=":material/forum:", query_params={"lane": id})
        st.page_link(
            links.INSPECT,
            label="Inspect",
            icon=":material/search:",
            query_params={"conversation": id},
        )
        st.page_link(
            links.COMPARE,
            label="Compare",
            icon=":material/balance:",
            query_params={"conversation": id},
        )
        st.button(
            "Export",
            key=f"export:{key}",
            disabled=stored.is_newer,
            on_click=open_export,
            args=(stored,),
        )
        # The key holds the title, so the popover closes once that has changed.
        with st.popover("Rename", key=f"rename:{key}:{stored.title!a}"), plain_errors():
            with st.form(f"form:{key}", border=False, width=360):
                title = st.text_input("Title", plain(stored.title or ""), key=f"title:{key}")
                saved = st.form_submit_button("Save", type="primary", key=f"save:{key}")
            if saved:
                chat.rename(title.strip() or None)
                st.rerun()
        with st.popover("Delete", key=f"ask:{key}"), plain_errors():
            st.write("This erases the history, summaries and any lines in a profile, for good.")
            if st.button("Delete for good", type="primary", key=f"delete:{key}"):
                space.delete(stored.id)
                st.rerun()
