"""The dashboard's navigation and routes. Start it with `memory-lab` or `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from memory_core.server import AccessMiddleware, lifespan
from memory_core.ui.common.layout import run_page
from memory_core.ui.common.navigation import draw_bar
from memory_core.ui.common.session import sign_file_urls
from memory_core.ui.common.streamlit_internals import block_external_ip_lookup
from memory_core.ui.explore.viewer import plotly_route


def main() -> None:
    st.set_page_config(page_title="Memory Lab", page_icon="🧠", layout="wide")
    run_page(draw_bar())


block_external_ip_lookup()
sign_file_urls()
# A function, not a plain script: beside a `pages` folder, a script is skipped for a deep link.
# The middleware hands /api and /watch to FastAPI, clear of what Streamlit would add to an answer.
app = st.App(
    main, routes=[plotly_route()], middleware=[Middleware(AccessMiddleware)], lifespan=lifespan
)
