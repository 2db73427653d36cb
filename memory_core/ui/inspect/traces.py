"""The bars, lines and markers of Inspect's charts. A column is one step, or a bin of steps."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from memory_core.analysis.checker import PROBLEMS
from memory_core.analysis.timeline import Moment, Timeline
from memory_core.messages import Message, counted, readable
from memory_core.policies.reasons import label_of
from memory_core.records import Recalled
from memory_core.ui.common.escaping import hover_text
from memory_core.ui.common.styles import FAULT, GREY, INK, KIND_STYLES, WHOLE_PROMPT

SHORTENED = "Shortened or rewritten"

_REASON_FILLS = [(GREY, ""), ("#5f6877", "/"), ("#b3b9c4", "."), ("#5f6877", "x"), (GREY, "-")]
_MOST_LABELLED = 10
_MOST_PATTERNED = 16
_MOST_MARKS_A_COLUMN = 8

Trace = dict[str, Any]


class _Stretch(NamedTuple):
    """A lifetime's bar, or a part of one, over the steps from `first` up to `stop`."""

    row: float
    first: int
    stop: int
    hover: str


def lifetimes(timeline: Timeline, columns: list[list[Moment]], per_row: int) -> list[Trace]:
    """Draw a bar for as long as each message was in the prompt, and a cross where it left.

    A bar is pale while the prompt had its message shortened or rewritten.
    """
    messages, count = timeline.past.messages, len(timeline.moments)
    reasons = {eviction.seq: eviction.explanation for eviction in timeline.past.evictions}
    edited = {column[0].index: timeline.edited_seqs(column[-1]) for column in columns}
    bars: dict[tuple[str, bool], list[_Stretch]] = {}
    ends: list[_Stretch] = []
    for start in range(0, len(messages), per_row):
        row = messages[start : start + per_row]
        for message, (first, stop) in _stays(timeline, row):
            label = KIND_STYLES[message.kind].label
            hover = f"{label}, turn {message.turn}: {hover_text(readable(message))}"
            if stop < count and message.seq in reasons:
                hover += f"<br>{hover_text(reasons[message.seq], 140)}"
            whole = _Stretch(start + (len(row) - 1) / 2, first, stop, hover)
            for is_edited, stretch in _split_at_edits(whole, message.seq, edited):
                bars.setdefault((message.kind, is_edited), []).append(stretch)
            if stop < count:
                ends.append(whole)
    crosses = _markers("y", "x-thin", GREY, 7 if len(messages) < 40 else 4) | {
        "x": [end.stop - 0.5 for end in ends],
        "y": [end.row for end in ends],
        "hovertext": [end.hover for end in ends],
        "customdata": [end.stop for end in ends],
    }
    traces = [_lifetime_bars(timeline, *key, own, per_row) for key, own in bars.items()]
    return [*traces, crosses]


def section_marks(timeline: Timeline, columns: list[list[Moment]], per_row: int) -> list[Trace]:
    """Draw a line while the summary quotes a message, and a diamond for each recall of it."""
    messages = timeline.past.messages

    def row_of(seq: int) -> float:
        start = seq - seq % per_row
        return (start + min(start + per_row, len(messages)) - 1) / 2

    runs: dict[float, list[list[float]]] = {}
    marks: dict[tuple[int, float], tuple[int, Recalled]] = {}
    for number, column in enumerate(columns):
        left, right = column[0].index - 0.5, column[-1].index + 0.5
        for row in {row_of(seq) for seq in timeline.quoted(column[-1])}:
            own = runs.setdefault(row, [])
            if own and own[-1][1] == left:
                own[-1][1] = right
            else:
                own.append([left, right])
        hits = [(m.index, hit) for m in column for hit in m.step.stored.recalled]
        for index, hit in sorted(hits, key=lambda pair: pair[1].score)[-_MOST_MARKS_A_COLUMN:]:
            marks[number, row_of(hit.seq)] = index, hit
    lines = {"type": "scatter", "mode": "lines", "hoverinfo": "skip", "showlegend": False}
    lines |= {
        "line": {"color": KIND_STYLES["summary"].colour, "width": 3 if len(messages) < 60 else 2}
    }
    lines["x"] = [x for own in runs.values() for run in own for x in (*run, None)]
    lines["y"] = [y for row, own in runs.items() for _ in own for y in (row, row, None)]
    diamonds = _markers(
        "y", "diamond", KIND_STYLES["recalled"].colour, 8 if len(messages) < 40 else 3
    ) | {
        "x": [index for index, _ in marks.values()],
        "y": [row for _, row in marks],
        "customdata": [index for index, _ in marks.values()],
        "hovertext": [
            f"Recalled, score {hit.score:.2f}: {hover_text(readable(messages[hit.seq]))}"
            for _, hit in marks.values()
        ],
    }
    return [trace for trace in (lines, diamonds) if trace["x"]]


def tokens(
    timeline: Timeline, columns: list[list[Moment]], peaks: list[Moment], top: int
) -> list[Trace]:
    """Draw each column's largest prompt by kind, with the limit, problems and cache misses."""
    place = _places(columns)
    traces, base = [], [0] * len(peaks)
    for kind in KIND_STYLES:
        heights = [peak.tokens_by_kind.get(kind, 0) for peak in peaks]
        if any(heights):
            bar = _bar(kind, "y2", showlegend=True)
            traces.append(bar | place | {"y": heights, "base": base})
            base = [below + height for below, height in zip(base, heights, strict=True)]
    if any(peak.max_tokens for peak in peaks):
        traces.append(_limit("y2", columns, [peak.max_tokens for peak in peaks]))
    faulty = [next((m for m in column if m.problems), None) for column in columns]
    if any(faulty):
        marked = [(x, height) for x, height, m in zip(place["x"], base, faulty, strict=True) if m]
        warnings = {"name": "Problem", "showlegend": True, "hoverinfo": "skip"}
        warnings |= {"x": [x for x, _ in marked], "y": [y + top * 0.1 for _, y in marked]}
        traces.append(_markers("y2", "triangle-up", FAULT, 8) | warnings)
    traces += _cache_misses(timeline, columns)
    shown = [fault or peak for fault, peak in zip(faulty, peaks, strict=True)]
    hovers = [_step_hover(timeline, moment) for moment in shown]
    return [*traces, _click_targets("y2", columns, top * 1.2, hovers, shown)]


def sizes(
    timeline: Timeline, columns: list[list[Moment]], peaks: list[Moment], most: int
) -> list[Trace]:
    """Draw the number of messages in each column's largest prompt, and its limit."""
    bars = {"type": "bar", "yaxis": "y4", "showlegend": False, "y": [peak.size for peak in peaks]}
    limit = _limit("y4", columns, [peak.max_messages for peak in peaks])
    hovers = [_step_hover(timeline, peak) for peak in peaks]
    return [
        bars | _fill(WHOLE_PROMPT, "") | _places(columns),
        limit | {"showlegend": not any(peak.max_tokens for peak in peaks)},
        _click_targets("y4", columns, most * 1.2, hovers, peaks),
    ]


def evictions(timeline: Timeline, columns: list[list[Moment]], most: int) -> list[Trace]:
    """Draw each column's evictions, stacked by reason."""
    left = [[eviction for moment in column for eviction in moment.evicted] for column in columns]
    counts = [Counter(label_of(eviction.reason) for eviction in gone) for gone in left]
    traces, base = [], [0] * len(columns)
    for number, label in enumerate(dict.fromkeys(label for count in counts for label in count)):
        colour, pattern = _REASON_FILLS[number % len(_REASON_FILLS)]
        heights = [count[label] for count in counts]
        bar = {"type": "bar", "yaxis": "y3", "name": hover_text(label), "legend": "legend2"}
        bar |= _fill(colour, pattern) | _places(columns)
        traces.append({**bar, "y": heights, "base": base})
        base = [below + height for below, height in zip(base, heights, strict=True)]
    shown = [next((m for m in column if m.evicted), column[0]) for column in columns]
    hovers = []
    for moment, gone in zip(shown, left, strict=True):
        lines = [f"<b>Step {moment.step.label}</b>: {counted(len(gone), 'eviction')}"]
        lines += [hover_text(readable(timeline.past.messages[e.seq])) for e in gone[:3]]
        hovers.append("<br>".join(lines + [hover_text(e.explanation, 140) for e in gone[:1]]))
    return [*traces, _click_targets("y3", columns, most * 1.1, hovers, shown)]


def _lifetime_bars(
    timeline: Timeline, kind: str, is_edited: bool, stretches: list[_Stretch], per_row: int
) -> Trace:
    messages, last = timeline.past.messages, len(timeline.moments) - 1
    bars = _bar(kind, "y", showlegend=False)
    if len(messages) > _MOST_PATTERNED:
        del bars["marker"]["pattern"]
    bars |= {
        "orientation": "h",
        "y": [each.row for each in stretches],
        "base": [each.first - 0.5 for each in stretches],
        "x": [each.stop - each.first for each in stretches],
        "width": per_row * 0.86,
        "hovertext": [each.hover for each in stretches],
        "hoverinfo": "text",
        "customdata": [each.first if is_edited else min(each.stop, last) for each in stretches],
    }
    if is_edited:
        return bars | {"name": SHORTENED, "opacity": 0.35}
    if len(messages) > _MOST_LABELLED:
        return bars
    return bars | {
        "text": [hover_text(readable(messages[int(each.row)]), 22) for each in stretches],
        "textposition": "inside",
        "insidetextanchor": "start",
        "textangle": 0,
        "constraintext": "none",
        "textfont": {"color": "black" if kind == "tool" else "white", "size": 13, "weight": 600},
    }


def _stays(timeline: Timeline, row: list[Message]) -> list[tuple[Message, tuple[int, int]]]:
    """Return a row's bars, each as a message and the steps at which it came and left.

    Several messages in a row share one bar, from the first in to the last out, and the largest
    stands for them. A system message, which outlives its neighbours, has its own.
    """
    runs = [(m, run) for m in row for run in timeline.lifetimes.get(m.seq, ())]
    if len(row) == 1:
        return runs[:20]
    merged = []
    for is_system in (True, False):
        if part := [(m, run) for m, run in runs if (m.kind == "system") == is_system]:
            extent = min(run[0] for _, run in part), max(run[1] for _, run in part)
            merged.append((max((m for m, _ in part), key=lambda m: m.tokens), extent))
    return merged


def _split_at_edits(
    whole: _Stretch, seq: int, edited: dict[int, set[int]]
) -> Iterator[tuple[bool, _Stretch]]:
    """Cut a bar wherever its message starts or stops being edited, and say which it is then.

    `edited` has the edited messages of each column, by the column's first step.
    """
    first, is_edited = whole.first, False
    for step, seqs in edited.items():
        if step < whole.stop and (seq in seqs) != is_edited:
            if step > first:
                yield is_edited, whole._replace(first=first, stop=step)
            first, is_edited = max(step, first), not is_edited
    yield is_edited, whole._replace(first=first)


def _cache_misses(timeline: Timeline, columns: list[list[Moment]]) -> list[Trace]:
    """Mark each column's first cache miss, as high as a cache can still serve the prompt."""
    misses = timeline.cache_misses
    firsts = (next((m for m in column if m.step.seq in misses), None) for column in columns)
    missed = list(filter(None, firsts)) if misses else []
    marks = _markers("y2", "triangle-down", "white", 9 if len(columns) < 40 else 5)
    marks["marker"]["line"]["color"] = "#1d2430"
    marks |= {"name": "Cache miss", "showlegend": True, "hoverinfo": "skip", "cliponaxis": False}
    marks |= {"x": [m.index for m in missed], "y": [misses[m.step.seq].reusable for m in missed]}
    return [marks] if missed else []


def _limit(axis: str, columns: list[list[Moment]], limits: list[int | None]) -> Trace:
    return {
        "type": "scatter",
        "yaxis": axis,
        "name": "Limit",
        "mode": "lines",
        "line": {"color": INK, "dash": "dash", "width": 1.5},
        "hoverinfo": "skip",
        "x": [x for c in columns for x in (c[0].index - 0.5, c[-1].index + 0.5)],
        "y": [limit for limit in limits for _ in range(2)],
    }


def _step_hover(timeline: Timeline, moment: Moment) -> str:
    step = moment.step
    lines = [f"<b>Step {step.label}</b>: {step.prompt.tokens:,} tokens, {moment.size:,} messages"]
    lines += [f"{KIND_STYLES[kind].label}: {n:,}" for kind, n in moment.tokens_by_kind.items() if n]
    lines += [f"⚠ {PROBLEMS[problem.code]}" for problem in moment.problems]
    if miss := timeline.cache_misses.get(step.seq):
        lines.append(f"▽ Cache miss: {miss.cause}")
    if step.seq:
        lines.append(f"After: {hover_text(readable(timeline.past.messages[step.seq - 1]), 50)}")
    return "<br>".join(lines)


def _places(columns: list[list[Moment]], share: float = 0.8) -> dict[str, Any]:
    middles = [(column[0].index + column[-1].index) / 2 for column in columns]
    return {"x": middles, "width": [len(column) * share for column in columns]}


def _fill(colour: str, pattern: str) -> dict[str, Any]:
    hatch = {"shape": pattern, "fillmode": "overlay", "fgcolor": "white", "fgopacity": 0.25}
    return {
        "marker": {"color": colour, "line": {"width": 0}, "pattern": {**hatch, "size": 6}},
        "unselected": {"marker": {"opacity": 1}},
        "hoverinfo": "skip",
    }


def _bar(kind: str, axis: str, showlegend: bool) -> Trace:
    label, colour, pattern = KIND_STYLES[kind]
    bar = {"type": "bar", "yaxis": axis, "name": label, "showlegend": showlegend}
    return bar | _fill(colour, pattern)


def _markers(axis: str, symbol: str, colour: str, size: int) -> Trace:
    outline = {"color": colour, "width": 1.4}
    return {
        "type": "scatter",
        "yaxis": axis,
        "mode": "markers",
        "marker": {"symbol": symbol, "color": colour, "size": size, "line": outline},
        "unselected": {"marker": {"opacity": 1}},
        "hoverinfo": "text",
        "showlegend": False,
    }


def _click_targets(
    axis: str, columns: list[list[Moment]], height: float, hovers: list[str], shown: list[Moment]
) -> Trace:
    """Draw clear bars of full height, so that a click or hover anywhere finds its step."""
    return _places(columns, 1) | {
        "type": "bar",
        "yaxis": axis,
        "y": [height] * len(columns),
        "marker": {"color": "rgba(0,0,0,0)", "line": {"width": 0}},
        "hovertext": hovers,
        "hoverinfo": "text",
        "customdata": [moment.index for moment in shown],
        "showlegend": False,
    }
