"""The load test's charts: data in, figure out."""

from collections import Counter

import plotly.graph_objects as go

from memory_core.load_test import PARTS, Stressed
from memory_core.ui.palette import INK, LOOKS, WHOLE_PROMPT

_BINS = 20
_MARGIN = {"l": 0, "r": 0, "t": 34, "b": 0}


def pace_figure(found: Stressed) -> go.Figure:
    width = found.seconds / _BINS
    counts = Counter(min(int(each.ended / width), _BINS - 1) for each in found.timings)
    figure = go.Figure(
        go.Bar(
            x=[(number + 0.5) * width for number in range(_BINS)],
            y=[counts[number] / width for number in range(_BINS)],
            marker_color=WHOLE_PROMPT,
            hovertemplate="%{y:,.0f} turns a second at %{x:.1f} s<extra></extra>",
        )
    )
    figure.add_hline(found.turns_a_second, line={"color": INK, "dash": "dash", "width": 1})
    return figure.update_layout(
        title_text="Turns a second (dashed: the mean)",
        xaxis_title="seconds from the start",
        yaxis_title="turns a second",
        margin=_MARGIN,
    )


def time_figure(found: Stressed) -> go.Figure:
    figure, names = go.Figure(), [part.capitalize() for part in PARTS]
    series = (("Median", 0.5, LOOKS["user"]), ("99th percentile", 0.99, LOOKS["tool"]))
    for name, share, look in series:
        times = [found.milliseconds(part, share) for part in PARTS]
        figure.add_bar(
            x=names,
            y=times,
            name=name,
            marker={"color": look.colour, "pattern_shape": look.pattern},
            text=[f"{each:,.2f}" if each < 10 else f"{each:,.0f}" for each in times],
            textposition="outside",
            cliponaxis=False,
            hovertemplate="%{x}: %{y:,.2f} ms",
        )
    return figure.update_layout(
        title_text="Where a turn's time goes",
        yaxis={"title": "milliseconds (log scale)", "type": "log", "dtick": 1},
        legend={"orientation": "h", "y": -0.12},
        margin=_MARGIN,
    )
