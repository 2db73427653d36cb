"""Inspect's charts: data in, figure out. They share one x axis, of steps labelled by turn."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import plotly.graph_objects as go
from markupsafe import Markup

from memory_core.analysis.timeline import Moment, Timeline
from memory_core.ui.common.escaping import hover_text
from memory_core.ui.common.html import render
from memory_core.ui.common.styles import INK, token_scale
from memory_core.ui.inspect import traces

MOST_COLUMNS = 120
MOST_ROWS = 120

# From the top down: lifetimes, tokens, evictions; or with the message count before the last.
_DOMAINS = {"": (0.58, 1.0), "2": (0.215, 0.505), "3": (0.0, 0.135)}
_DOMAINS_WITH_COUNT = {"": (0.66, 1.0), "2": (0.38, 0.59), "4": (0.185, 0.305), "3": (0.0, 0.11)}
# The band relies on these, so nothing may widen them. The top has room for two rows of legend.
_MARGIN = {"l": 72, "r": 4, "t": 68, "b": 46}
_MOST_STEPS_A_TURN = 4
_FONT = {"size": 13}


class _Chart(NamedTuple):
    title: str
    unit: str
    axis: dict[str, Any]


def timeline_figure(timeline: Timeline) -> dict[str, Any]:
    """Build the stacked charts, with no step chosen. A point's `customdata` is a step's index."""
    moments = timeline.moments
    per_column = math.ceil(len(moments) / MOST_COLUMNS)
    columns = [moments[i : i + per_column] for i in range(0, len(moments), per_column)]
    peaks = [max(column, key=lambda moment: moment.step.prompt.tokens) for column in columns]
    largest = max(peak.step.prompt.tokens for peak in peaks)
    top, remark = token_scale(largest, max(peak.max_tokens or 0 for peak in peaks))
    most_left = max(max(sum(len(m.evicted) for m in column) for column in columns), 1)
    per_row = math.ceil(len(timeline.past.messages) / MOST_ROWS)
    lifetimes = traces.lifetimes(timeline, columns, per_row)
    section_marks = traces.section_marks(timeline, columns, per_row)
    marks = {"lines": ", ─ summarised", "markers": ", ◆ recalled"}
    key = "".join(marks[trace["mode"]] for trace in section_marks)
    if any(trace.get("name") == traces.SHORTENED for trace in lifetimes):
        key += ", pale: shortened"
    data = [
        *lifetimes,
        *section_marks,
        *traces.tokens(timeline, columns, peaks, top),
        *traces.evictions(timeline, columns, most_left),
    ]
    each = "step" if per_column == 1 else f"{per_column} steps"
    size = len(timeline.past.messages)
    charts = {
        "": _Chart(
            f"Lifetime of each {'message' if per_row == 1 else f'{per_row} messages'} in the prompt"
            + (f" (✕ left{key})" if key else " (click a bar to see it leave ✕)"),
            "message #",
            {"range": [size - 0.3, -0.7], "showgrid": False} | ({"dtick": 1} if size < 6 else {}),
        ),
        "2": _Chart(
            "Prompt tokens by kind"
            + (f" (largest of each {each})" if per_column > 1 else "")
            + remark,
            "tokens",
            {"range": [0, top * 1.2], "nticks": 4},
        ),
        "3": _Chart(
            f"Evictions per {each}" + ("" if any(m.evicted for m in moments) else ": none"),
            "",
            {"range": [0, most_left * 1.1], "tickvals": [0, most_left]},
        ),
    }
    if any(peak.max_messages for peak in peaks):
        most = max(max(peak.size, peak.max_messages or 0) for peak in peaks)
        axis = {"range": [0, most * 1.2], "tickvals": [0, most]}
        charts["4"] = _Chart("Messages in the prompt", "", axis)
        data += traces.sizes(timeline, columns, peaks, most)
    return {"data": data, "layout": _layout(moments, charts)}


def with_found(figure: dict[str, Any], found: Sequence[int]) -> go.Figure:
    """Return the figure with a dotted line along each message that Find has found."""
    line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "layer": "below"}
    line |= {"line": {"color": INK, "width": 1, "dash": "dot"}}
    shapes = [{**line, "y0": seq, "y1": seq} for seq in found[:20]]
    return go.Figure({"data": figure["data"], "layout": {**figure["layout"], "shapes": shapes}})


def band_html(index: int, steps: int) -> Markup:
    """Mark the chosen step with HTML over the figure, since a change within redraws it all."""
    inset = " ".join(f"{_MARGIN[side]}px" for side in "trbl")
    return render("inspect.band", index, steps, inset, is_thin=steps > MOST_COLUMNS)


def latency_figure(moments: Sequence[Moment]) -> go.Figure:
    """Chart the time to first token against the prompt's size, with a series for each model."""
    figure = go.Figure()
    symbols = ("circle", "diamond", "square", "x")
    for number, model in enumerate(dict.fromkeys(m.step.report["model"] for m in moments)):
        steps = [m.step for m in moments if m.step.report["model"] == model][-1000:]
        figure.add_scatter(
            x=[step.prompt.tokens for step in steps],
            y=[step.report["first_token_seconds"] for step in steps],
            hovertext=[f"Step {step.label}" for step in steps],
            mode="markers",
            marker={"size": 9, "symbol": symbols[number % len(symbols)]},
            name=hover_text(model),
        )
    return figure.update_layout(
        title="Time to first token against the prompt's size",
        xaxis={"title": "Prompt (tokens)", "rangemode": "tozero"},
        yaxis={"title": "First token (seconds)", "rangemode": "tozero"},
        showlegend=True,
        margin={"t": 50, "b": 0},
    )


def _layout(moments: list[Moment], charts: dict[str, _Chart]) -> dict[str, Any]:
    domains = _DOMAINS_WITH_COUNT if "4" in charts else _DOMAINS
    unit, ticks = _ticks(moments)
    legend = {"orientation": "h", "x": 1, "xanchor": "right", "yanchor": "bottom"}
    legend |= {"font": _FONT, "itemclick": False, "itemdoubleclick": False}
    legend |= {"bgcolor": "rgba(0,0,0,0)", "traceorder": "normal"}
    layout: dict[str, Any] = {
        "barmode": "overlay",
        "margin": {**_MARGIN, "autoexpand": False},
        "hovermode": "closest",
        "hoverlabel": {"align": "left"},
        "dragmode": False,
        "showlegend": True,
        "legend": legend
        | {"xref": "container", "x": 0, "xanchor": "left"}
        | {"yref": "container", "y": 1, "yanchor": "top"},
        "legend2": {**legend, "y": domains["3"][1] - 0.005},
        "xaxis": {
            "anchor": "y3",
            "range": [-0.5, len(moments) - 0.5],
            "tickvals": list(ticks.values()),
            "ticktext": list(ticks),
            "title": {
                "text": f"{unit} (click a column to choose it)",
                "font": _FONT,
                "standoff": 8,
            },
            "tickfont": _FONT,
            "fixedrange": True,
            "zeroline": False,
        },
        "annotations": [
            {"text": f"<b>{chart.title}</b>", "font": {"size": 14}, "showarrow": False}
            | {"xref": "paper", "x": 0, "xanchor": "left"}
            | {"yref": "paper", "y": domains[name][1], "yanchor": "bottom"}
            for name, chart in charts.items()
        ],
    }
    for name, chart in charts.items():
        layout[f"yaxis{name}"] = {
            "domain": domains[name],
            "title": {"text": chart.unit, "font": _FONT, "standoff": 6},
            "tickformat": ",d",
            "tickfont": _FONT,
            "fixedrange": True,
            "zeroline": False,
            **chart.axis,
        }
    return layout


def _ticks(moments: list[Moment]) -> tuple[str, dict[str, int]]:
    """Return the x axis's unit, and the step at which each of its labels stands.

    The labels are turns, or steps for an agent's run, whose few turns would leave the axis bare.
    """
    starts = {moment.step.turn: moment.index for moment in reversed(moments)}
    if len(moments) > _MOST_STEPS_A_TURN * len(starts) or len(starts) == 1 < len(moments):
        every = _round_interval(len(moments), most=7)
        return "step", {m.step.label: m.index for m in moments[every - 1 :: every]}
    every = _round_interval(len(starts), most=16)
    return "turn", {str(turn): index for turn, index in starts.items() if turn % every == 0}


def _round_interval(count: int, most: int) -> int:
    """Return the least of 1, 2, 5, 10, 20 and so on that picks at most `most` of `count` things."""
    intervals: list[int] = [n * 10**power for power in range(9) for n in (1, 2, 5)]
    return next(each for each in intervals if count <= most * each)
