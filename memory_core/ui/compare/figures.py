"""Compare's charts: data in, figure out. Each point's `customdata` is its row's index."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import plotly.graph_objects as go

from memory_core.analysis.compare.comparison import Comparison
from memory_core.analysis.compare.rows import (
    Row,
    cached_share,
    dollars,
    facts_kept,
    faults,
    steps_with_miss,
    steps_without_task,
)
from memory_core.policies.spec import in_words
from memory_core.ui.common.escaping import hover_text
from memory_core.ui.common.styles import INK, POLICY_STYLES

_BOUND = (INK, "star")
_OBSERVED = ("#d6453d", "hexagram")
_UNIT_LINE = {"color": INK, "width": 1, "dash": "dot"}
_GOAL_LINE = {"color": "#12a37f", "width": 1, "dash": "dash"}
_GOAL_FILL = "rgba(18, 163, 127, 0.09)"
_ADVISED_LINE = {"color": INK, "width": 1}
_LABEL = {"showarrow": False, "font": {"size": 12}}


class _Axis(NamedTuple):
    name: str
    of: Callable[[Row], float | None]
    """Gives a row's value, or None if the row has no place on this axis."""
    layout: dict[str, Any]


def figures(comparison: Comparison) -> list[go.Figure]:
    """Build a chart against cost, and another against the budget if any run has one in tokens."""
    cost = _cost_axis(comparison)
    if comparison.counted:
        y, goal = _kept_axis(comparison), comparison.terms.keep * 100
        found = [_figure(comparison, cost, y, "markers", " (top left is best)")]
    else:  # Without needed facts only the costs can be told apart.
        y = cost._replace(layout={**cost.layout, "title_text": "cost (keeping everything is 1)"})
        sent = _Axis("tokens sent", lambda row: row.input_tokens, {"title_text": "input tokens"})
        found = [_figure(comparison, sent, y, "markers")]
    if budgets := [row.budget for row in comparison.rows if row.budget]:
        layout = {"title_text": "budget (tokens a prompt)", **_log_axis(budgets)}
        budget = _Axis("budget", lambda row: row.budget, layout)
        found.append(_figure(comparison, budget, y, "lines+markers"))
    for figure in found:
        if comparison.counted:
            _draw_goal(figure, goal)
        else:
            figure.add_hline(1, line=_UNIT_LINE, layer="below")
    return found


def family_styles(rows: Sequence[Row]) -> dict[str, tuple[str, str]]:
    """Give each family of policies a colour and a symbol."""
    families = dict.fromkeys(row.family for row in rows[1:] if not row.is_observed)
    found, count = {rows[0].family: _BOUND}, len(POLICY_STYLES)
    for number, family in enumerate(families):
        # Once the colours repeat, each is paired with another symbol.
        shift = number // count
        found[family] = POLICY_STYLES[number % count][0], POLICY_STYLES[(number + shift) % count][1]
    return found | {row.family: _OBSERVED for row in rows if row.is_observed}


def _draw_goal(figure: go.Figure, goal: float) -> None:
    """Shade what meets the goal. The label stands in the margin, where no point can be."""
    top = figure.layout.yaxis.range[1]
    figure.add_hrect(goal, top, fillcolor=_GOAL_FILL, line_width=0, layer="below")
    figure.add_hline(goal, line=_GOAL_LINE, layer="below")
    figure.add_annotation(
        text=f"goal<br>{goal:g}%", x=1, xref="paper", xanchor="left", xshift=8, y=goal, **_LABEL
    )


def _draw_advised(figure: go.Figure, x: float, y: float, is_log: bool) -> None:
    """Ring the advised point. Its label stands above the plot, where no point can be."""
    figure.add_scatter(
        x=[x],
        y=[y],
        mode="markers",
        marker={"symbol": "circle-open", "size": 22, "color": INK, "line_width": 2},
        hoverinfo="skip",
        unselected={"marker": {"opacity": 1}},
        cliponaxis=False,
    )
    figure.add_vline(x, line=_ADVISED_LINE, layer="below")
    at = {"x": math.log10(x) if is_log else x, "y": 1, "yref": "paper", "yanchor": "bottom"}
    figure.add_annotation(text="<b>advised</b>", yshift=2, **at, **_LABEL)


def _cost_axis(comparison: Comparison) -> _Axis:
    rows = comparison.rows
    costs = [row.relative_cost for row in rows if row.relative_cost]
    is_wide = max(costs, default=1) > 12 * min(costs, default=1)
    unit = dollars(rows[0].cost.dollars)
    title = f"cost (keeping everything is 1, or {unit})"
    layout = {"title_text": title, **(_log_axis(costs) if is_wide else {})}
    return _Axis("cost", lambda row: row.relative_cost, layout)


def _kept_axis(comparison: Comparison) -> _Axis:
    def kept(row: Row) -> float:
        return 100 * row.facts_kept / row.facts_needed

    lowest = min(comparison.terms.keep * 100, *map(kept, comparison.rows))
    margin = max(100 - lowest, 5) * 0.08
    span = [lowest - margin, 100 + margin]
    layout = {"title_text": "needed facts kept", "ticksuffix": "%", "range": span}
    return _Axis("facts kept", kept, layout)


def _figure(comparison: Comparison, x: _Axis, y: _Axis, mode: str, hint: str = "") -> go.Figure:
    rows, figure = comparison.rows, go.Figure()
    # Keep-all and what was observed are drawn last, on top.
    for family, (colour, symbol) in sorted(
        family_styles(rows).items(), key=lambda pair: pair[1] in (_BOUND, _OBSERVED)
    ):
        own = [(i, row) for i, row in enumerate(rows) if row.family == family]
        if own := [(i, row) for i, row in own if x.of(row) is not None]:
            figure.add_scatter(
                x=[x.of(row) for _, row in own],
                y=[y.of(row) for _, row in own],
                customdata=[i for i, _ in own],
                hovertext=[_hover(row) for _, row in own],
                hoverinfo="text",
                mode=mode,
                name=hover_text(in_words(family)),
                line={"color": colour, "width": 1.5},
                marker={
                    "color": colour,
                    "size": 15 if (colour, symbol) in (_BOUND, _OBSERVED) else 9,
                    "symbol": [f"{symbol}-open" if _is_flawed(row) else symbol for _, row in own],
                },
                unselected={"marker": {"opacity": 1}},
                cliponaxis=False,
            )
    if (advised := comparison.advice.advised) and (at := x.of(advised)):
        _draw_advised(figure, at, y.of(advised) or 0, x.layout.get("type") == "log")
    figure.update_xaxes(fixedrange=True, **x.layout)
    figure.update_yaxes(fixedrange=True, zeroline=False, **y.layout)
    return figure.update_layout(
        title_text=f"{y.name.capitalize()} against {x.name}{hint}",
        title={"font_size": 14, "x": 0, "y": 0.98, "yanchor": "top"},
        showlegend=False,
        margin={"l": 56, "r": 48, "t": 46, "b": 44},
        hovermode="closest",
        hoverlabel={"align": "left"},
        dragmode=False,
    )


def _is_flawed(row: Row) -> bool:
    return not row.is_valid or row.steps_without_task > 0


def _log_axis(values: Sequence[float]) -> dict[str, Any]:
    low, high = min(values), max(values)
    figures = (1, 2, 5) if high > 8 * low else (1, 1.5, 2, 3, 4, 5, 6, 8)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    ticks = [round(figure * 10.0**power, 9) for power in powers for figure in figures]
    ticks = ticks if high > 1.5 * low else [low, high]
    return {"type": "log", "tickvals": ticks, "ticktext": [f"{tick:,.9g}" for tick in ticks]}


def _hover(row: Row) -> str:
    lines = (
        f"<b>{hover_text(in_words(row.spec))}</b>",
        f"{hover_text(facts_kept(row))} facts kept" if row.facts_needed else "",
        f"{hover_text(steps_with_miss(row))} steps with a miss" if row.facts_needed else "",
        f"{hover_text(steps_without_task(row))} steps without the task" if row.agent_steps else "",
        f"{dollars(row.cost.dollars)}, or {row.relative_cost:.2f} of keeping everything",
        f"{row.input_tokens:,} input tokens, {cached_share(row)} cached",
        faults(row) and f"⚠ {faults(row)}",
    )
    return "<br>".join(filter(None, lines))
