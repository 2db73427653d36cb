"""Chat, beside a page that only opens "Continue in Chat" with the session's `arguments`."""

import streamlit as st

from memory_core.ui.common import links
from memory_core.ui.common.layout import run_page
from memory_core.ui.explore.to_chat import chat_dialog


def opener():
    chat_dialog(*st.session_state["arguments"])


others = [st.Page(path, title=path.stem.capitalize()) for path in links.ICONS]
run_page(st.navigation([st.Page(opener, title="Explore", default=True), *others]))
