"""A lane's small chart: the size of each recent prompt, and where messages left."""

from collections.abc import Iterator
from typing import Any

from memory_core.engine.snapshot import Snapshot
from memory_core.messages import counted, readable
from memory_core.records import StepTaken
from memory_core.ui.literal import in_hover
from memory_core.ui.palette import GREY, INK, LOOKS, WHOLE_PROMPT
from memory_core.ui.scale import token_scale

_TURNS = 20
_LEAST_WIDTH = 8


def spark_figure(past: Snapshot, max_tokens: int | None) -> dict[str, Any]:
    """A turn with several steps shows its largest prompt.

    Plain data, since Plotly's own methods took most of the time of a run of the page.
    """
    last = past.state.turn
    first = max(last - _TURNS + 1, past.messages[0].turn)
    smallest_first = sorted(past.steps, key=lambda step: (step.turn, step.prompt.tokens))
    largest = {step.turn: step._stored for step in smallest_first if step.turn >= first}
    tokens = {turn: step.tokens for turn, step in largest.items()}
    left = {turn: count for turn, count in past.evictions_per_turn.items() if turn >= first}
    said = {m.turn: in_hover(readable(m), 40) for m in past.messages if m.kind == "user"}
    top, remark = token_scale(max(tokens.values(), default=0), max_tokens)
    if remark:  # There is no room for it here, and the meter above gives the limit.
        max_tokens = None

    hovers = [f"Turn {t}: {n:,} tokens<br>{said.get(t, '')}" for t, n in tokens.items()]
    bars = {
        "type": "bar",
        "x": list(tokens),
        "y": list(tokens.values()),
        "marker": {"color": WHOLE_PROMPT},
        "hovertext": hovers,
        "hoverinfo": "text",
    }
    evictions = {
        "type": "scatter",
        "x": list(left),
        "y": [tokens.get(turn, 0) + top * 0.2 for turn in left],
        "mode": "markers",
        "marker": {"symbol": "triangle-down", "size": 9, "color": GREY},
        "hovertext": [f"Turn {turn}: {counted(n, 'message')} left" for turn, n in left.items()],
        "hoverinfo": "text",
    }
    data = [bars, *_attached(largest), evictions]
    return {"data": data, "layout": _layout(first, last, top, max_tokens)}


def _attached(steps: dict[int, StepTaken]) -> Iterator[dict[str, Any]]:
    """Hatched parts, from the top of each turn's bar down."""
    tops = [step.tokens for step in steps.values()]
    for kind in ("recalled", "summary", "profile"):
        sizes = [sum(a.tokens for a in s.attachments if a.kind == kind) for s in steps.values()]
        if any(sizes):
            tops = [above - size for above, size in zip(tops, sizes, strict=True)]
            hatch = {"shape": LOOKS[kind].pattern, "fillmode": "overlay", "size": 5}
            look = {"color": LOOKS[kind].colour, "pattern": {**hatch, "fgcolor": "white"}}
            place = {"x": list(steps), "y": sizes, "base": tops}
            yield {"type": "bar", **place, "marker": look, "hoverinfo": "skip"}


def _layout(first: int, last: int, top: int, max_tokens: int | None) -> dict[str, Any]:
    axis = {"fixedrange": True, "showgrid": False, "tickfont": {"size": 13}}
    title = "Prompt tokens by turn · ▼ evictions" + " · ┄ limit" * bool(max_tokens)
    limit = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": max_tokens, "y1": max_tokens}
    limit["line"] = {"dash": "dash", "width": 1, "color": INK}
    return {
        "template": {"layout": {}},
        "title": {"text": title, "font": {"size": 13, "weight": 400}, "y": 0.96, "x": 0},
        "margin": {"l": 14 + 7 * len(f"{max_tokens or top:,}"), "r": 0, "t": 18, "b": 22},
        "showlegend": False,
        "barmode": "overlay",
        "bargap": 0.35,
        "shapes": [limit] * bool(max_tokens),
        "xaxis": {
            **axis,
            "range": [first - 0.6, max(last, first + _LEAST_WIDTH - 1) + 0.6],
            "dtick": 1 if last - first < 10 else 2 if last < 20 else 5,
            "tickformat": "d",
        },
        "yaxis": {
            **axis,
            "range": [0, top * 1.35],
            "tickvals": [0, max_tokens or top],
            "tickformat": ",d",
            "automargin": True,
        },
    }
