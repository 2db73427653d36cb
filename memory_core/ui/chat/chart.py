"""A lane's small chart: the size of each recent prompt, and where messages left."""

from collections.abc import Iterator, Mapping
from typing import Any

from memory_core.engine import Conversation, Snapshot, snapshot
from memory_core.messages import counted, readable
from memory_core.policies.base import limits_of
from memory_core.policies.spec import parse_spec
from memory_core.records import PolicySet, StepTaken
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.escaping import hover_text
from memory_core.ui.common.styles import GREY, INK, KIND_STYLES, WHOLE_PROMPT, token_scale

_TURNS_SHOWN = 20
_LEAST_WIDTH = 8
_LEAST_TICK_GAP = 0.35

_policy_changes = TenantCache[list[tuple[int, PolicySet]]]("policy changes", 100)


def token_limits(chat: Conversation, recent: Snapshot) -> dict[int, int | None]:
    """Return the token limit that each recent step was made under, by its seq."""
    changes = recent.policy_changes
    if not changes:
        limit = limits_of(parse_spec(recent.state.spec))[0]
        return {step.seq: limit for step in recent.steps}
    if changes[0][0] > recent.start:  # The policy before that was set in the part not read.
        key = (recent.origin, changes[0][0])
        changes = _policy_changes.get_or_make(key, lambda: snapshot(chat).policy_changes) + changes
        changes.sort(key=lambda change: change[0])
    limits = {}
    for step in recent.steps:
        earlier = (policy for seq, policy in reversed(changes) if seq <= step.seq)
        policy = step.stored.policy or next(earlier, None)
        limits[step.seq] = policy.max_tokens if policy else None
    return limits


def prompt_size_figure(past: Snapshot, limits: Mapping[int, int | None]) -> dict[str, Any]:
    """Chart each turn's largest prompt, under that step's limit from `token_limits`.

    The figure is a plain dict, since Plotly's own methods took most of the time of a page's run.
    """
    last = past.state.turn
    first = max(last - _TURNS_SHOWN + 1, past.messages[0].turn)
    smallest_first = sorted(past.steps, key=lambda step: (step.turn, step.prompt.tokens))
    largest = {step.turn: step.stored for step in smallest_first if step.turn >= first}
    tokens = {turn: step.tokens for turn, step in largest.items()}
    left = {turn: count for turn, count in past.evictions_per_turn.items() if turn >= first}
    said = {m.turn: hover_text(readable(m), 40) for m in past.messages if m.kind == "user"}
    highest = max(tokens.values(), default=0)
    then = {turn: limits[step.seq] for turn, step in largest.items()}
    # A limit far above the bars would flatten them, so only the hover text gives it.
    drawn = {turn: n for turn, n in then.items() if n and not token_scale(highest, n)[1]}
    top = max([highest, 1, *drawn.values()])

    hovers = [
        f"Turn {turn}: {n:,}{f' of {then[turn]:,}' if then[turn] else ''} tokens<br>"
        f"{said.get(turn, '')}"
        for turn, n in tokens.items()
    ]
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
    data = [bars, *_section_bars(largest), evictions]
    return {"data": data, "layout": _layout(first, last, top, drawn)}


def _section_bars(steps: dict[int, StepTaken]) -> Iterator[dict[str, Any]]:
    """Draw each section's share as a hatched part, from the top of each turn's bar down."""
    tops = [step.tokens for step in steps.values()]
    for kind in ("recalled", "summary", "profile"):
        sizes = [sum(a.tokens for a in s.attachments if a.kind == kind) for s in steps.values()]
        if any(sizes):
            tops = [above - size for above, size in zip(tops, sizes, strict=True)]
            hatch = {"shape": KIND_STYLES[kind].pattern, "fillmode": "overlay", "size": 5}
            marker = {"color": KIND_STYLES[kind].colour, "pattern": {**hatch, "fgcolor": "white"}}
            place = {"x": list(steps), "y": sizes, "base": tops}
            yield {"type": "bar", **place, "marker": marker, "hoverinfo": "skip"}


def _limit_lines(limits: dict[int, int]) -> Iterator[dict[str, Any]]:
    """Draw a dashed line over each run of turns that had the same limit."""
    for start, limit in limits.items():
        if limits.get(start - 1) != limit:
            stop = start
            while limits.get(stop + 1) == limit:
                stop += 1
            place = {"x0": start - 0.5, "x1": stop + 0.5, "y0": limit, "y1": limit}
            yield {"type": "line", **place, "line": {"dash": "4px,3px", "width": 1, "color": INK}}


def _ticks(top: int, limits: dict[int, int]) -> list[int]:
    """Label zero and the limits, the newest first, as far as the labels do not touch."""
    ticks: list[int] = []
    for value in [*reversed(limits.values()), 0] if limits else [top, 0]:
        if all(abs(value - tick) >= top * _LEAST_TICK_GAP for tick in ticks):
            ticks.append(value)
    return ticks


def _layout(first: int, last: int, top: int, limits: dict[int, int]) -> dict[str, Any]:
    axis = {"fixedrange": True, "showgrid": False, "tickfont": {"size": 13}}
    title = "Prompt tokens by turn · ▼ evictions" + (" · ┄ limit" if limits else "")
    return {
        "template": {"layout": {}},
        "title": {"text": title, "font": {"size": 13, "weight": 400}, "y": 0.96, "x": 0},
        "margin": {"l": 14 + 7 * len(f"{top:,}"), "r": 0, "t": 18, "b": 22},
        "showlegend": False,
        "barmode": "overlay",
        "bargap": 0.35,
        "shapes": list(_limit_lines(limits)),
        "xaxis": {
            **axis,
            "range": [first - 0.6, max(last, first + _LEAST_WIDTH - 1) + 0.6],
            "dtick": 1 if last - first < 10 else 2 if last < 20 else 5,
            "tickformat": "d",
        },
        "yaxis": {
            **axis,
            "range": [0, top * 1.35],
            "tickvals": _ticks(top, limits),
            "tickformat": ",d",
            "automargin": True,
        },
    }
