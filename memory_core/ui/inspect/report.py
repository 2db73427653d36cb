"""The view as one HTML file that opens offline."""

import plotly.graph_objects as go

from memory_core.ui.offline import chart_html, document


def report_html(title: str, intro: str, figure: go.Figure, band: str, panel: str) -> str:
    """`title` is text; `intro`, `band` and `panel` are HTML."""
    chart = chart_html(go.Figure(figure).update_layout(xaxis_title_text="turn"), 680)
    left = f'<div style="align-self:start;position:relative">{chart}{band}</div>'
    return document(title, f"{intro}<main>{left}<div>{panel}</div></main>")
