"""Conversations: what the store holds, and ways in and out of it."""

import streamlit as st

from memory_core.engine import Dated, Listed, by_last_message
from memory_core.ui.common import links
from memory_core.ui.common.refresh import list_stamp, refresh_on_change
from memory_core.ui.common.widgets import paged_in_place
from memory_core.ui.common.workspace import Workspace, workspace
from memory_core.ui.conversations.import_forms import for_search
from memory_core.ui.conversations.importing import (
    draw_import,
    draw_outcome,
    is_importing,
    open_import,
)
from memory_core.ui.conversations.list_view import (
    draw_row,
    export_if_open,
    open_export,
    store_summary,
)
from memory_core.ui.conversations.search_view import draw_search
from memory_core.ui.conversations.store_view import draw_health, draw_load_test

PAGE = 10


def draw_store(space: Workspace) -> None:
    # A search or a load test would be done again, or cut short, for nothing.
    is_list = st.session_state.get("view", st.query_params.get("view", "List")) == "List"
    refresh_on_change(lambda: is_list and list_stamp(space))
    dated = by_last_message(space.memory)
    stored = [each.conversation for each in dated]
    with st.container(horizontal=True, vertical_alignment="center"):
        view = st.segmented_control(
            "View",
            ("List", "Search messages", "Store"),
            default="List",
            required=True,
            key="view",
            bind="query-params",
            label_visibility="collapsed",
        )
        middle = st.container(key="title_search") if view == "List" else st.space("stretch")
        st.button("Import", icon=":material/upload:", on_click=open_import)
        st.button(
            "Export all",
            icon=":material/download:",
            on_click=open_export,
            args=(None,),
            disabled=not (stored or space.memory.profiles()),
        )
    st.html(store_summary(space.store_url, stored))

    if view == "Search messages":
        draw_search(space.memory, stored)
    elif view == "Store":
        health, load_test = st.columns([1, 2], border=True)
        with health:
            draw_health(space)
        with load_test:
            draw_load_test(space)
    else:
        query = middle.text_input(
            "Search",
            key="search",
            bind="query-params",
            placeholder="Search titles, or paste an id",
            icon=":material/search:",
            label_visibility="collapsed",
        )
        draw_list(space, dated, query)
    export_if_open(space.memory, stored)


def is_found(stored: Listed, query: str) -> bool:
    """Match any part of the name that the row shows. An id that a title hides must be whole."""
    wanted = query.strip()
    return for_search(wanted) in for_search(stored.name) or stored.id in (query, wanted)


def draw_list(space: Workspace, stored: list[Dated], query: str) -> None:
    matching = [each for each in stored if is_found(each.conversation, query)]
    if not stored:
        st.info("Nothing is stored yet. Import a transcript, or start talking in Chat.")
        links.draw_link(links.CHAT, "Go to Chat")
    elif not matching:
        st.info("No title holds that text. To look inside conversations, use **Search messages**.")

    rows = st.container(gap="xsmall")
    for each in paged_in_place(matching, PAGE, f"page:{query!a}"):
        with rows:
            draw_row(each.conversation, each.talked_at, space)


with st.container(key="outcome"):  # Always there, so that what follows keeps its place.
    draw_outcome()
# Not `st.stop()`, after which Streamlit keeps the values of vanished widgets, such as an upload.
if is_importing():
    draw_import(workspace().memory)
else:
    draw_store(workspace())
