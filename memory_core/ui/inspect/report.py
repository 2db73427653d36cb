"""The view as one HTML file that opens offline."""

import plotly.graph_objects as go

from memory_core.ui.frame import stylesheet
from memory_core.ui.literal import in_html

_LAYOUT = """<style>
body { color: #1d2430; font: 15px system-ui, sans-serif; margin: 1.5rem; }
h1 { font-size: 1.3rem; }
main { display: grid; gap: 1.5rem; grid-template-columns: minmax(0, 3fr) minmax(0, 2fr); }
main, .ml-list { margin-top: 0.7rem; }
</style>"""


def report_html(title: str, intro: str, figure: go.Figure, panel: str) -> str:
    """`title` is text; `intro` and `panel` are HTML."""
    light = go.Figure(figure).update_layout(template="plotly_white", xaxis_title_text="turn")
    chart = light.to_html(
        full_html=False, include_plotlyjs=True, default_height=680, config={"displayModeBar": False}
    )
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{in_html(title)}</title>'
        f"{stylesheet()}{_LAYOUT}<h1>Memory Lab: {in_html(title)}</h1>{intro}"
        f"<main><div>{chart}</div><div>{panel}</div></main></html>"
    )
