"""Renders a lesson's pictures of messages and costs, in the lesson's own words.

A picture is covered while the class predicts, and then holds nothing that the policy decided.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup

from memory_core.policies.spec import in_words
from memory_core.scenarios.lessons.lesson import READER_WORDS, Lesson, fill_placeholders
from memory_core.scenarios.lessons.running import LessonRun
from memory_core.scenarios.lessons.scene import TARIFF, Bill, Row, Scene
from memory_core.scenarios.lessons.what_if import Lane
from memory_core.ui.common.escaping import escape_markdown
from memory_core.ui.common.html import NO_HTML, div, join_html, render

_SECTIONS = ("profile", "summary", "recalled")
_COLOURS = {
    "in_profile": "profile",
    "call": "assistant",
    "talk": "framing",
    "in_summary": "summary",
    "was_recalled": "recalled",
}
_FEW = 4
"""So few rows leave room for larger type."""


class Wording(NamedTuple):
    """Looks up a lesson's own words for the page: `say("turn", turn=3)` gives "Turn 3"."""

    lesson: Lesson

    def __call__(self, key: str, **values: object) -> str:
        texts = {name: f"{v:,}" if isinstance(v, int) else v for name, v in values.items()}
        return fill_placeholders(self.lesson.words[key], texts)

    def label(self, key: str) -> str:
        """Return the words for a widget's label, which Streamlit reads as Markdown."""
        return escape_markdown(self.lesson.words[key])

    def messages(self, count: int) -> str:
        return self("one_message") if count == 1 else self("messages", count=count)

    def reply(self, text: str) -> str:
        """Translate the quoting reader's opening phrase, if the reply has one."""
        for key, phrase in READER_WORDS.items():
            if text.startswith(phrase):
                return self(key) + text.removeprefix(phrase)
        return text


def picture_html(run: LessonRun, step: str, setting: int) -> Markup:
    """Render the picture of one step of a lesson, at one setting of its control."""
    say, outcome, is_covered = Wording(run.lesson), run.outcomes[setting], step == "predict"
    scenes = run.opening if step == "idea" else outcome.scenes
    lanes = zip(run.lesson.lanes, run.lesson.options[setting].scripts, strict=True)
    names = [outcome.fill(name) or in_words(script.policy) for name, script in lanes]
    if run.lesson.picture == "cost":
        # One scale for every setting, so that the control is seen to move the bars.
        every = (*run.opening, *(scene for each in run.outcomes for scene in each.scenes))
        return _cost_picture(say, names, scenes, scenes if step == "idea" else every, is_covered)
    size = "none" if is_covered else run.lesson.size
    footers = [_size(say, scene, scenes, size) + _reply(say, scene, is_covered) for scene in scenes]
    if run.lesson.picture == "lanes":
        panels = [
            div("ln-panel", div("ln-name", name), _lane(say, scene, is_covered), footer)
            for name, scene, footer in zip(names, scenes, footers, strict=True)
        ]
    else:
        panels = _history_and_prompt(say, scenes[0], is_covered, footers[0])
    # Before the reveal, an outline around the watched message would hint at the answer.
    marked = " ln-marked" if step in ("reveal", "try") else ""
    roomy = " ln-roomy" if len(scenes[0].history) <= _FEW else ""
    return div(f"ln-picture{marked}{roomy}", *panels)


def what_if_html(say: Wording, lanes: Sequence[Lane]) -> Markup:
    """Render each lane's prompt, size, reply and cost, in rows that line up across the lanes."""
    scenes = [lane.scene for lane in lanes]
    dearest = max(scene.bill.cost for scene in scenes) or 1
    panels = (
        div(
            "ln-panel ln-prompt",
            div("ln-name", name),
            _rows(say, scene.prompt, _unsent(say, scene)),
            _size(say, scene, scenes, "all"),
            div("ln-ending", _reply(say, scene, is_covered=False)),
            div(
                "ln-bill",
                _cached(say, scene.bill),
                render("learn.cost", say, scene.bill.cost, dearest),
            ),
        )
        for name, _, scene, _ in lanes
    )
    return div("ln-picture ln-marked ln-compared", *panels)


def marks_html(rows: Sequence[Row]) -> Markup:
    """Render a bar with a piece for each row, as wide as its share of the tokens."""
    whole, sizes = sum(row.tokens for row in rows), list[tuple[str, int]]()
    for kind, run in groupby(rows, lambda row: row.kind):
        tokens = [row.tokens for row in run]
        # A hundred slivers of filler would be noise, so a run of it is one piece.
        sizes += [(kind, each) for each in ([sum(tokens)] if kind == "talk" else tokens) if each]
    return render("learn.marks", [(_COLOURS.get(kind, kind), size / whole) for kind, size in sizes])


def _cost_picture(
    say: Wording,
    names: Sequence[str],
    scenes: Sequence[Scene],
    on_scale: Sequence[Scene],
    is_covered: bool,
) -> Markup:
    """Render each scene's prompts as bars, and their cost, on a scale that fits all `on_scale`."""
    top = max((bar.tokens for scene in on_scale for bar in scene.bill.bars), default=1)
    dearest = max(scene.bill.cost for scene in on_scale) or 1
    legend = render("learn.cost_legend", say, round(TARIFF.cached_price * 100), is_covered)
    panels = (
        div(
            "ln-panel",
            div("ln-name", name),
            render("learn.cost_plot", say, scene.bill.bars, scene.max_tokens, top, is_covered),
            render("learn.cost", say, scene.bill.cost, dearest, is_covered),
        )
        for name, scene in zip(names, scenes, strict=True)
    )
    return div("ln-picture ln-stacked", legend, *panels)


def _history_and_prompt(
    say: Wording, scene: Scene, is_covered: bool, footer: Markup
) -> list[Markup]:
    history = _rows(say, _undecided(say, scene.history) if is_covered else scene.history)
    prompt = render("learn.cover", say("covered")) if is_covered else _rows(say, scene.prompt)
    return [
        div("ln-panel", div("ln-name", say("history")), history),
        div("ln-arrow", "➜"),
        div("ln-panel ln-prompt", div("ln-name", say("prompt")), prompt, footer),
    ]


def _lane(say: Wording, scene: Scene, is_covered: bool) -> Markup:
    if is_covered:
        # Under a window's name, the whole history would seem to be what the window holds.
        return div("ln-rule", say("undecided")) + _rows(say, _undecided(say, scene.history))
    rows = list(scene.history)
    held = [n for n, row in enumerate(rows) if row.kind == "user" and row.state == "sent"]
    place = held[-1] if held else len(rows)
    rows[place:place] = [row for row in scene.prompt if row.kind in _SECTIONS]
    return _rows(say, rows)


def _unsent(say: Wording, scene: Scene) -> Markup:
    """Render one row for all the messages that are neither in the window nor recalled."""
    count = sum(row.state not in ("sent", "was_recalled") for row in scene.history)
    return div("ln-rule", f"{say.messages(count)} {say('not_sent')}") if count else NO_HTML


def _cached(say: Wording, bill: Bill) -> Markup:
    """Say how much was cached, without which a shorter prompt's higher cost makes no sense."""
    share = say("cached_share", share=bill.cached_percent)
    return div("ln-line", share) if bill.cached else NO_HTML


def _undecided(say: Wording, rows: Sequence[Row]) -> list[Row]:
    """Strip the rows of all that the policy decided, and of the question if that is a secret."""
    bare = [
        row._replace(state="sent", left_at=None, is_watched=False, shortened_to=None)
        for row in rows
    ]
    asked = [n for n, row in enumerate(bare) if row.kind == "user"]
    if say.lesson.covers_question and asked:
        bare[asked[-1]] = bare[asked[-1]]._replace(text="…", is_cut=False)
    return bare


def _rows(say: Wording, rows: Sequence[Row], above: Markup = NO_HTML) -> Markup:
    return div("ln-rows", div("ln-list", above, *_row_list(say, rows)))


def _row_list(say: Wording, rows: Sequence[Row]) -> Iterator[Markup]:
    """Render the rows. A run of filler becomes one row, since nobody needs to read it."""
    for is_talk, run in groupby(rows, lambda row: row.kind == "talk"):
        if not is_talk:
            yield from (_row(say, row) for row in run)
            continue
        for state, count in Counter(row.state for row in run).items():
            tag = "" if state == "sent" else say("not_sent" if state == "left" else state)
            yield _bubble(say, Row("talk", "", state), say.messages(count), tag)


def _row(say: Wording, row: Row) -> Markup:
    if row.kind == "event":
        return div("ln-rule", say(row.text))
    if row.kind == "conversation":
        return div("ln-conversation", row.text)
    if row.kind in _SECTIONS:
        return render("learn.section", row.kind, say(row.kind), row.text.split("\n"))
    key = "left_after" if row.state == "left" and row.left_after else row.state
    tag = "" if row.state == "sent" else say(key, turn=row.left_at)
    tag = f"✂ {say('shortened', count=row.shortened_to)}" if row.shortened_to else tag
    return _bubble(say, row, say.reply(row.text) if row.kind == "assistant" else row.text, tag)


def _bubble(say: Wording, row: Row, text: str, tag: str) -> Markup:
    colour = _COLOURS.get(row.state) or _COLOURS.get(row.kind, row.kind)
    return render("learn.message", say, row, colour, text, tag)


def _size(say: Wording, scene: Scene, on_scale: Sequence[Scene], size: str) -> Markup:
    """Render a prompt's size in words, and with tokens also as a meter."""
    if size == "none":
        return NO_HTML
    messages, tokens = say.messages(scene.messages), say("tokens", count=scene.tokens)
    if scene.max_messages:
        messages += f" ({say('limit', count=scene.max_messages)})"
    # They travel inside other messages, so the count alone would disagree with the picture.
    messages += "".join(f" + {say(row.kind)}" for row in scene.prompt if row.kind in _SECTIONS)
    if size == "messages":
        return div("ln-size", messages)
    if scene.max_tokens:
        tokens += f" ({say('limit', count=scene.max_tokens)})"
    return render("learn.size", messages, tokens, *_meter(scene, on_scale))


def _meter(scene: Scene, on_scale: Sequence[Scene]) -> tuple[float | None, float, Markup]:
    """Return the limit and the prompt as shares of a scale that fits `on_scale`, and its marks.

    The scale is in tokens, unless the only limits are in messages.
    """
    rows, limit, used = scene.prompt, scene.max_tokens, scene.tokens
    scale = max(max(each.max_tokens or 0, each.tokens) for each in on_scale)
    if any(each.max_messages for each in on_scale) and not any(
        each.max_tokens for each in on_scale
    ):
        rows = tuple(row._replace(tokens=1) for row in rows if row.kind not in _SECTIONS)
        limit, used = scene.max_messages, scene.messages
        scale = max(max(each.max_messages or 0, each.messages) for each in on_scale)
    return limit / scale if limit else None, used / max(scale, 1), marks_html(rows)


def _reply(say: Wording, scene: Scene, is_covered: bool) -> Markup:
    heading = f"↓ {say('reply')}"
    if is_covered:
        return render("learn.reply", "ln-unknown", heading, "?")
    if "too_large" in scene.problems:
        return render("learn.reply", "ln-fault", f"✕ {say('too_large')}")
    if scene.rejections:
        return render("learn.reply", "ln-fault", f"✕ {say('rejected')}", say(scene.rejections[0]))
    warnings = join_html(div("ln-warning", f"⚠ {say(code)}") for code in scene.problems)
    return warnings + render("learn.reply", "ml-assistant", heading, say.reply(scene.reply))
