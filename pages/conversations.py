"""Conversations: what the store holds, and ways in and out of it."""

import streamlit as st

from memory_core.analysis.transfer import export_lines
from memory_core.engine.listing import listing
from memory_core.ui import links
from memory_core.ui.conversations import draw_row, import_dialog, store_summary
from memory_core.ui.workspace import workspace

PAGE = 10

space = workspace()
stored = listing(space.memory)

with st.container(horizontal=True, vertical_alignment="center"):
    query = st.text_input(
        "Search",
        key="search",
        bind="query-params",
        placeholder="Search titles and ids",
        icon=":material/search:",
        label_visibility="collapsed",
    )
    if st.button("Import", icon=":material/upload:"):
        st.session_state["importing"] = True
    st.download_button(
        "Export all",
        lambda: "".join(f"{line}\n" for line in export_lines(space.memory)),
        "conversations.jsonl",
        icon=":material/download:",
        help="OpenAI JSON Lines, a conversation a line",
        on_click="ignore",
        disabled=not stored,
    )
if done := st.session_state.pop("imported", None):
    st.success(done, icon=":material/check:")
st.html(store_summary(space.store_url, stored))

wanted = query.strip().casefold()
matching = [each for each in stored if wanted in f"{each.name}\n{each.id}".casefold()]
if not stored:
    st.info("Nothing is stored yet. Import a transcript, or start talking in Chat.")
    st.page_link(links.CHAT, label="Go to Chat", icon=":material/forum:")
elif not matching:
    st.info("No title or id holds that text.")

rows, pages = st.container(gap="xsmall"), -(-len(matching) // PAGE)
page = st.pagination(pages, key=f"page:{pages}") if pages > 1 else 1
with rows:
    for each in matching[(page - 1) * PAGE :][:PAGE]:
        draw_row(each, space)

if st.session_state.get("importing"):
    import_dialog(space)
