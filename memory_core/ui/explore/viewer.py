"""Put Explore's viewer on the page, or into a file, and feed it pieces.

The viewer is the script in `assets/explore`. It only draws what the pieces say, in the browser, so
that a step needs no trip to the server and the same script plays in a downloaded file.
"""

import json
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files

import streamlit as st
from markupsafe import Markup
from plotly.offline import get_plotlyjs, get_plotlyjs_version
from starlette.responses import FileResponse
from starlette.routing import Route

from memory_core.json_data import Json
from memory_core.ui.common.html import offline_document, render
from memory_core.ui.common.styles import FAULT, GREY, KIND_STYLES, page_stylesheet, read_asset
from memory_core.ui.explore.pieces import Piece

_SCRIPTS = ("dom", "scene", "rows", "curves", "message", "contents", "viewer")
_PLOTLY = f"plotly-{get_plotlyjs_version()}.js"
_LASTING = {"Cache-Control": "max-age=31536000, immutable"}

# Each piece has an element of its own, so Streamlit sends it as soon as the page has made it.
_FEED = """
export default function ({ data, parentElement }) {
  parentElement.dataset.exPiece = ""
  parentElement.piece = data
  document.dispatchEvent(new Event("ex-piece"))
}
"""


def plotly_route() -> Route:
    """Serve the script of the installed Plotly. Streamlit keeps its own copy to itself."""
    path = str(files("plotly") / "package_data" / "plotly.min.js")
    return Route(f"/{_PLOTLY}", lambda _: FileResponse(path, headers=_LASTING))


class Viewer:
    """The viewer on the page. `on_request` is given what the user asks of the server in it."""

    def __init__(self, on_request: Callable[[Json], None]) -> None:
        self.pieces: list[Piece] = []
        script = f"{_script()}\nexport default mountInStreamlit('{_PLOTLY}')"
        component = st.components.v2.component(
            "memory_lab_explore", html=render("explore.viewer"), js=script, isolate_styles=False
        )
        component(
            key="viewer",
            on_request_change=lambda: on_request(st.session_state["viewer"]["request"] or {}),
        )
        self._feed = st.components.v2.component("memory_lab_piece", js=_FEED, isolate_styles=False)
        self._place = st.container(key="pieces")

    def send(self, piece: Piece | None) -> None:
        if piece:
            with self._place:
                self._feed(key=f"piece_{len(self.pieces)}", data=piece._asdict())
            self.pieces.append(piece)


def offline_page(title: str, pieces: Sequence[Piece]) -> str:
    """Render the view as one HTML file that plays without a network."""
    # Without a "<", no message can end the script that it stands in.
    data = json.dumps([piece._asdict() for piece in pieces]).replace("<", "\\u003c")
    scripts = get_plotlyjs(), f"{_script()}\nmountInFile({data})"
    body = render("explore.file", page_stylesheet("explore"), map(Markup, scripts))
    return offline_document(title, body)


@cache
def _script() -> str:
    """Join the viewer's files, which share one scope, after the colours of all pages."""
    kinds = {kind: style._asdict() for kind, style in KIND_STYLES.items()}
    colours = f"const KINDS = {json.dumps(kinds)}, GREY = '{GREY}', FAULT = '{FAULT}';"
    return "\n".join([colours, *(read_asset(f"explore/{name}.js") for name in _SCRIPTS)])
