"""A lesson's pictures of messages. A covered one holds nothing that the policy decided."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from memory_core.scenarios.lessons.costs import Bill
from memory_core.scenarios.lessons.running import Run
from memory_core.scenarios.lessons.scene import Row, Scene
from memory_core.scenarios.lessons.what_if import Lane
from memory_core.ui.learn.chart import bill_html, cost_html
from memory_core.ui.learn.wording import Wording, div
from memory_core.ui.literal import in_html

_BLOCKS = ("profile", "summary", "recalled")
_COLOURS = {
    "in_profile": "profile",
    "call": "assistant",
    "talk": "framing",
    "in_summary": "summary",
    "was_recalled": "recalled",
}
_FEW = 4
"""So few rows leave room for larger type."""


def picture_html(run: Run, step: str, setting: int) -> str:
    say, outcome, is_covered = Wording(run.lesson), run.outcomes[setting], step == "predict"
    scenes = run.opening if step == "idea" else outcome.scenes
    names = [outcome.fill(name) for name in run.lesson.lanes]
    if run.lesson.picture == "cost":
        # One scale for every setting, so that the control is seen to move the bars.
        every = (*run.opening, *(scene for each in run.outcomes for scene in each.scenes))
        return cost_html(say, names, scenes, scenes if step == "idea" else every, is_covered)
    size = "none" if is_covered else run.lesson.size
    feet = [_size(say, scene, scenes, size) + _reply(say, scene, is_covered) for scene in scenes]
    if run.lesson.picture == "lanes":
        panels = [
            div("ln-panel", div("ln-name", in_html(name)), _lane(say, scene, is_covered), foot)
            for name, scene, foot in zip(names, scenes, feet, strict=True)
        ]
    else:
        panels = _history_and_prompt(say, scenes[0], is_covered, feet[0])
    # Before the reveal, an outline around the watched message would hint at the answer.
    marks = " ln-marked" * (step in ("reveal", "try"))
    return div(f"ln-picture{marks}{' ln-roomy' * (len(scenes[0].history) <= _FEW)}", *panels)


def what_if_html(say: Wording, lanes: Sequence[Lane]) -> str:
    """Draw each lane's prompt, size, reply and cost, in rows that line up across the lanes."""
    scenes = [lane.scene for lane in lanes]
    dearest = max(scene.bill.cost for scene in scenes) or 1
    panels = (
        div(
            "ln-panel ln-prompt",
            div("ln-name", in_html(name)),
            div("ln-rows", div("ln-list", _unsent(say, scene), *_folded(say, scene.prompt))),
            _size(say, scene, scenes, "all"),
            div("ln-ending", _reply(say, scene, is_covered=False)),
            div("ln-bill", _cached(say, scene.bill), bill_html(say, scene.bill, dearest)),
        )
        for name, _, scene, _ in lanes
    )
    return div("ln-picture ln-marked ln-compared", *panels)


def marks_html(rows: Sequence[Row]) -> str:
    """Draw a bar with a piece for each row, as wide as its share of the tokens."""
    whole, sizes = sum(row.tokens for row in rows), list[tuple[str, int]]()
    for kind, run in groupby(rows, lambda row: row.kind):
        tokens = [row.tokens for row in run]
        # A hundred slivers of filler would be noise, so a run of it is one piece.
        sizes += [(kind, each) for each in ([sum(tokens)] if kind == "talk" else tokens) if each]
    pieces = (
        f'<i class="ml-{_COLOURS.get(kind, kind)}" style="width:{size / whole:.2%}"></i>'
        for kind, size in sizes
    )
    return div("ln-marks", *pieces)


def _history_and_prompt(say: Wording, scene: Scene, is_covered: bool, foot: str) -> list[str]:
    history = _rows(say, _bare(say, scene.history) if is_covered else scene.history)
    prompt = div("ln-cover", "<b>?</b>", say("covered")) if is_covered else _rows(say, scene.prompt)
    return [
        div("ln-panel", div("ln-name", say("history")), history),
        div("ln-arrow", "➜"),
        div("ln-panel ln-prompt", div("ln-name", say("prompt")), prompt, foot),
    ]


def _lane(say: Wording, scene: Scene, is_covered: bool) -> str:
    if is_covered:
        # Under a window's name, the whole history would seem to be what the window holds.
        return div("ln-rule", say("undecided")) + _rows(say, _bare(say, scene.history))
    rows = list(scene.history)
    held = [n for n, row in enumerate(rows) if row.kind == "user" and row.state == "sent"]
    place = held[-1] if held else len(rows)
    rows[place:place] = [row for row in scene.prompt if row.kind in _BLOCKS]
    return _rows(say, rows)


def _unsent(say: Wording, scene: Scene) -> str:
    """Draw one row for all the messages that are neither in the window nor recalled."""
    count = sum(row.state not in ("sent", "was_recalled") for row in scene.history)
    return div("ln-rule", f"{say.messages(count)} {say('not_sent')}") if count else ""


def _cached(say: Wording, bill: Bill) -> str:
    """Say how much was cached, without which a shorter prompt's higher cost makes no sense."""
    return div("ln-line", say("cached_share", share=bill.cached_percent)) if bill.cached else ""


def _bare(say: Wording, rows: Sequence[Row]) -> list[Row]:
    bare = [row._replace(state="sent", left_at=None, is_watched=False) for row in rows]
    asked = [n for n, row in enumerate(bare) if row.kind == "user"]
    if say.lesson.covers_question and asked:
        bare[asked[-1]] = bare[asked[-1]]._replace(text="…", is_cut=False)
    return bare


def _rows(say: Wording, rows: Sequence[Row]) -> str:
    return div("ln-rows", div("ln-list", *_folded(say, rows)))


def _folded(say: Wording, rows: Sequence[Row]) -> Iterator[str]:
    """A run of filler is one row, since nobody needs to read it."""
    for is_talk, run in groupby(rows, lambda row: row.kind == "talk"):
        if not is_talk:
            yield from (_row(say, row) for row in run)
            continue
        for state, count in Counter(row.state for row in run).items():
            tag = "" if state == "sent" else say("not_sent" if state == "left" else state)
            yield _bubble(say, Row("talk", "", state), say.messages(count), tag)


def _row(say: Wording, row: Row) -> str:
    if row.kind == "event":
        return div("ln-rule", say(row.text))
    if row.kind == "conversation":
        return div("ln-conversation", in_html(row.text))
    if row.kind in _BLOCKS:
        lines = (div("ln-line", in_html(line)) for line in row.text.split("\n"))
        return div(f"ln-block ml-{row.kind}", f"<b>{say(row.kind)}</b>", *lines)
    text = say.reply(row.text) if row.kind == "assistant" else in_html(row.text)
    if row.is_cut:
        text += f" <b>{say('tokens', count=row.tokens)}</b>"
    key = "left_after" if row.state == "left" and row.left_after else row.state
    tag = "" if row.state == "sent" else say(key, turn=row.left_at)
    return _bubble(say, row, text, tag)


def _bubble(say: Wording, row: Row, text: str, tag: str) -> str:
    colour = _COLOURS.get(row.state) or _COLOURS.get(row.kind, row.kind)
    classes = f"ln-row ml-{colour} ln-{row.state}{' ln-watched' * row.is_watched}"
    label = f'<b class="ln-who">{say(row.kind)}</b>'
    if row.opens:
        label += f'<b class="ln-turn" title="{say("turn", turn=row.opens)}">{row.opens}</b>'
    return div(classes, label, div("ln-said", f"<span>{text}</span>", tag and f"<i>{tag}</i>"))


def _size(say: Wording, scene: Scene, beside: Sequence[Scene], size: str) -> str:
    if size == "none":
        return ""
    messages, tokens = say.messages(scene.messages), say("tokens", count=scene.tokens)
    if scene.max_messages:
        messages += f" ({say('limit', count=scene.max_messages)})"
    # They travel inside other messages, so the count alone would disagree with the picture.
    messages += "".join(f" + {say(row.kind)}" for row in scene.prompt if row.kind in _BLOCKS)
    if size == "messages":
        return div("ln-size", messages)
    if scene.max_tokens:
        tokens += f" ({say('limit', count=scene.max_tokens)})"
    return div("ln-size", f"{messages} · <b>{tokens}</b>", _meter(scene, beside))


def _meter(scene: Scene, beside: Sequence[Scene]) -> str:
    """Draw the prompt in a frame that stands for its limit, on one scale with the scenes beside it.

    The scale is in tokens, unless the only limits are in messages.
    """
    rows, limit, used = scene.prompt, scene.max_tokens, scene.tokens
    scale = max(max(each.max_tokens or 0, each.tokens) for each in beside)
    if any(each.max_messages for each in beside) and not any(each.max_tokens for each in beside):
        rows = tuple(row._replace(tokens=1) for row in rows if row.kind not in _BLOCKS)
        limit, used = scene.max_messages, scene.messages
        scale = max(max(each.max_messages or 0, each.messages) for each in beside)
    frame = f'<div class="ln-room" style="width:{limit / scale:.1%}"></div>' if limit else ""
    fill = f'<div class="ln-used" style="width:{used / max(scale, 1):.1%}">{marks_html(rows)}</div>'
    return div("ln-meter", frame, fill)


def _reply(say: Wording, scene: Scene, is_covered: bool) -> str:
    heading = f"<b>↓ {say('reply')}</b>"
    if is_covered:
        return div("ln-reply ln-unknown", heading, div("ln-line", "?"))
    if "too_large" in scene.problems:
        return div("ln-reply ln-fault", f"<b>✕ {say('too_large')}</b>")
    if refused := [say(code) for code in scene.rejections]:
        return div("ln-reply ln-fault", f"<b>✕ {say('rejected')}</b>", div("ln-line", refused[0]))
    warnings = "".join(div("ln-warning", f"⚠ {say(code)}") for code in scene.problems)
    return warnings + div("ln-reply ml-assistant", heading, div("ln-line", say.reply(scene.reply)))
