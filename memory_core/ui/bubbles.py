"""Messages, meters and problems as HTML. All text passes through `in_html` or `markdown_html`."""

import re
from collections.abc import Iterable, Sequence

from memory_core.analysis.checker import PROBLEMS, Problem
from memory_core.counting import is_estimate
from memory_core.edits import has_lost_text
from memory_core.json_data import Json
from memory_core.messages import Message, counted, data_of, readable
from memory_core.reasoning import reasoning_of
from memory_core.ui.literal import in_html
from memory_core.ui.markdown import markdown_html
from memory_core.ui.palette import LOOKS

FOLD_AT = 260
_CHARACTERS_A_LINE = 60
_MOST_SHOWN = 20_000
_MOST_SEGMENTS = 60
_LEADING = ("profile", "summary")
# A source and its words, which is how the quoting reader answers: You said: "…"
_QUOTATION = re.compile(r'[\w ]{1,40}(?:: "|：“).*["”]', re.DOTALL)
# The finish reasons of OpenAI, Anthropic, Gemini and Bedrock, in lower case.
_AT_LENGTH = {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
_BY_FILTER = {
    "content_filter",
    "content_filtered",
    "guardrail_intervened",
    "refusal",
    "safety",
    "recitation",
    "blocklist",
    "prohibited_content",
    "spii",
}


def bubble(
    kind: str,
    text: str,
    figures: str = "",
    *,
    tags: Iterable[str] = (),
    why: str = "",
    classes: str = "",
    action: str = "",
    fold_at: int | None = FOLD_AT,
) -> str:
    """`action` is HTML; all else is text."""
    return html_bubble(kind, _folded(text, fold_at), figures, tags, why, classes, action)


def html_bubble(
    kind: str,
    body: str,
    figures: str = "",
    tags: Iterable[str] = (),
    why: str = "",
    classes: str = "",
    action: str = "",
) -> str:
    marks = "".join(f"<span><b>{in_html(tag)}</b></span>" for tag in tags if tag)
    reason = f'<div class="ml-why">{in_html(why)}</div>' if why else ""
    return (
        f'<div class="ml-bubble ml-{kind} {classes}"><div class="ml-head">'
        f"{marks}<span>{LOOKS[kind].label}</span>"
        f'<span class="ml-figures">{in_html(figures)}</span>{action}</div>'
        f'<div class="ml-text">{body}</div>{reason}</div>'
    )


def message_bubble(
    message: Message,
    *,
    tags: Iterable[str] = (),
    why: str = "",
    classes: str = "",
    action: str = "",
    seq: bool = False,
    fold_at: int | None = FOLD_AT,
    edit: str = "",
    report: Json | None = None,
    body: str = "",
) -> str:
    """Draw a stored message as raw text, or with `body`, which is HTML, in place of that.

    `edit` names how it differs from the history's, if no policy of ours changed it. `report` is
    that of the step which gave a reply, and shows whether the reply was cut off.
    """
    about = "≈" if is_estimate(data_of(message)) else ""
    figures = f"turn {message.turn} · {about}{counted(message.tokens, 'token')}"
    figures = f"#{message.seq} · {figures}" if seq else figures
    if not edit and has_lost_text(message):
        edit = "masked" if message.kind == "tool" else "cut"
    body = body or _folded(readable(message) or "(no text)", fold_at)
    if ending := cut_off(report or {}):
        body += f'<div class="ml-cut-off">⚠ {ending}</div>'
    sent_reasoning = reasoning_of(data_of(message))
    if reasoning := sent_reasoning or reasoning_of(data_of(message.whole or message)):
        summary = f"<summary>Reasoning{'' if sent_reasoning else ', no longer sent'}</summary>"
        body += (
            f'<div class="ml-why"><details>{summary}: {_folded(reasoning, None)}</details></div>'
        )
    figures = "" if message.damaged else figures
    return html_bubble(message.kind, body, figures, [*tags, edit], why, classes, action)


def reply_html(text: str, fold_at: int | None = None, *, is_from_model: bool = False) -> str:
    """Format a reply's Markdown. A quotation stays word for word, unless a model is its source."""
    if not is_from_model and _QUOTATION.fullmatch(text):
        return _folded(text, fold_at)
    start, rest = _split(text, fold_at)
    whole = markdown_html(start + rest)
    if not rest:
        return whole
    return f'<details class="ml-folded"><summary>{markdown_html(start)}</summary>{whole}</details>'


def cut_off(report: Json) -> str:
    """Say what ended a step's reply early, or return "" if nothing did."""
    reason = str(report.get("finish_reason")).lower()
    if reason in _AT_LENGTH:
        return "Cut off at the model's length limit."
    return "Cut off by the provider's content filter." if reason in _BY_FILTER else ""


def column(parts: Iterable[str]) -> str:
    """`parts` are HTML."""
    return f'<div class="ml-list">{"".join(parts)}</div>'


def scrolling(inside: str) -> str:
    """Fills what is left of its panel. `inside` is HTML."""
    return f'<div class="ml-prompt ml-scroll" tabindex="0">{inside}</div>'


def one_line(text: str, hint: str = "") -> str:
    """A title. Where it is cut short, the pointer shows all of it, or the `hint`."""
    return f'<div class="ml-title" title="{in_html(hint or text)}">{in_html(text)}</div>'


def rule(text: str) -> str:
    return f'<div class="ml-rule">{in_html(text)}</div>'


def note(text: str) -> str:
    return f'<div class="ml-note">{in_html(text)}</div>'


def problem_box(problem: Problem, where: str = "") -> str:
    return warning_box(f"{PROBLEMS[problem.code]}{where}.", problem.explanation)


def truncation_box(explanation: str) -> str:
    return warning_box("The endpoint cut this prompt.", explanation) if explanation else ""


def warning_box(heading: str, text: str) -> str:
    return f'<div class="ml-problem"><b>⚠ {in_html(heading)}</b> {in_html(text)}</div>'


def meter(
    parts: Sequence[tuple[str, int]],
    tokens: int,
    max_tokens: int | None,
    max_messages: int | None,
    extras: Sequence[tuple[str, int]] = (),
) -> str:
    """The bar of the nearer limit. `parts` is each message's kind and tokens."""
    size = len(parts)
    token_share = tokens / max_tokens if max_tokens else 0
    by_messages = max_messages is not None and size / max_messages >= token_share
    weights = [(kind, 1 if by_messages else cost) for kind, cost in parts]
    if size > _MOST_SEGMENTS:
        weights = [(kind, sum(w for k, w in weights if k == kind)) for kind in LOOKS]
    if not by_messages:
        # In the prompt's order, as near as a bar can show it.
        first = next((at for at, (kind, _) in enumerate(weights) if kind != "system"), len(weights))
        weights[first:first] = sorted(extra for extra in extras if extra[0] in _LEADING)
        weights += [extra for extra in extras if extra[0] not in _LEADING]
        weights.append(("framing", max(0, tokens - sum(weight for _, weight in weights))))
    full = max(size, max_messages or 1) if by_messages else max(tokens, max_tokens or 1)
    unit = "message" if by_messages else "token"
    segments = "".join(
        f'<i class="ml-{kind}" style="width:{100 * weight / full:.2f}%" '
        f'title="{LOOKS[kind].label}: {counted(weight, unit)}"></i>'
        for kind, weight in weights
        if weight
    )
    figures = [_figure(size, max_messages, "message"), _figure(tokens, max_tokens, "token")]
    if max_tokens and tokens - sum(cost for _, cost in extras) <= max_tokens < tokens:
        # Only a summary or a profile is in excess, and those are cut to fit each prompt.
        figures[1] = f"{tokens:,} tokens held, at most {max_tokens:,} sent"
    words = " · ".join(figures if by_messages else figures[::-1])
    return f'<div class="ml-meter"><div class="ml-track">{segments}</div><span>{words}</span></div>'


def _figure(amount: int, limit: int | None, unit: str) -> str:
    if limit is None:
        return counted(amount, unit)
    words = f"{amount:,} of {counted(limit, unit)}"
    return f'<span class="ml-over">{words}, over</span>' if amount > limit else words


def _folded(text: str, fold_at: int | None) -> str:
    start, rest = map(in_html, _split(text, fold_at))
    return f"<details><summary>{start}</summary>{rest}</details>" if rest else start


def _split(text: str, fold_at: int | None) -> tuple[str, str]:
    """Split a text into what shows at once, and what "show more" adds."""
    if len(text) > _MOST_SHOWN:
        more = len(text) - _MOST_SHOWN
        text = f"{text[:_MOST_SHOWN]}… and {more:,} more characters, which an export has."
    if fold_at is None:
        return text, ""
    start = "\n".join(text[:fold_at].split("\n")[: fold_at // _CHARACTERS_A_LINE]).rstrip()
    rest = text[len(start) :]
    return (text, "") if len(rest) < _CHARACTERS_A_LINE else (start, rest)
