"""The dashboard's navigation. Start it with `memory-lab` or `streamlit run app.py`."""

from pathlib import Path

import streamlit as st

from memory_core.ui.frame import page_frame, stay_local

PAGES = Path(__file__).parent / "pages"


def main() -> None:
    st.set_page_config(page_title="Memory Lab", page_icon="🧠", layout="wide")
    page = st.navigation(
        [
            st.Page(PAGES / "chat.py", title="Chat", icon=":material/forum:", default=True),
            st.Page(PAGES / "inspect.py", title="Inspect", icon=":material/search:"),
            st.Page(PAGES / "conversations.py", title="Conversations", icon=":material/list:"),
            st.Page(PAGES / "settings.py", title="Settings", icon=":material/settings:"),
        ],
        position="top",
    )
    with page_frame():
        page.run()


stay_local()
# A function, not a plain script: beside a `pages` folder, a script is skipped for a deep link.
app = st.App(main)
