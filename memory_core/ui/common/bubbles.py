"""Renders messages as bubbles, a prompt's size as a meter, and its problems as warnings."""

import re
from collections.abc import Iterable, Sequence

from markupsafe import Markup

from memory_core.analysis.checker import PROBLEMS, Problem
from memory_core.counting import is_estimate
from memory_core.edits import MASK, has_lost_text
from memory_core.json_data import Json
from memory_core.messages import Message, counted, data_of, readable
from memory_core.reasoning import reasoning_of
from memory_core.ui.common.escaping import escape_html
from memory_core.ui.common.html import NO_HTML, div, markdown_html, render, warning_box
from memory_core.ui.common.styles import KIND_STYLES

FOLD_AT = 260
_CHARACTERS_A_LINE = 60
MOST_SHOWN = 20_000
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


def text_bubble(
    kind: str,
    text: str,
    figures: str = "",
    *,
    tags: Iterable[str] = (),
    why: str = "",
    fold_at: int | None = FOLD_AT,
) -> Markup:
    """Render text that is no stored message, folded after about `fold_at` characters."""
    return html_bubble(kind, folded_text(text, fold_at), figures, tags, why)


def html_bubble(
    kind: str,
    body: Markup,
    figures: str = "",
    tags: Iterable[str] = (),
    why: str = "",
    classes: str = "",
    action: Markup = NO_HTML,
) -> Markup:
    """Render a bubble, with `tags`, `figures` and the button `action` above and `why` below."""
    return render("common.bubble", kind, body, figures, tags, why, classes, action)


def message_bubble(
    message: Message,
    *,
    tags: Iterable[str] = (),
    why: str = "",
    classes: str = "",
    action: Markup = NO_HTML,
    seq: bool = False,
    fold_at: int | None = FOLD_AT,
    edit: str = "",
    report: Json | None = None,
    body: Markup = NO_HTML,
) -> Markup:
    """Render a stored message as raw text, or with `body` in place of that.

    `edit` names how it differs from the history's, if no policy of ours changed it. `report` is
    that of the step which gave a reply, and shows whether the reply was cut off.
    """
    about = "≈" if is_estimate(data_of(message)) else ""
    figures = f"turn {message.turn} · {about}{counted(message.tokens, 'token')}"
    figures = f"#{message.seq} · {figures}" if seq else figures
    if not edit and has_lost_text(message):
        edit = "masked" if message.text == MASK else "shortened"
    classes = f"{classes} ml-edited" if edit else classes
    body = body or folded_text(readable(message) or "(no text)", fold_at)
    if ending := cut_off(report or {}):
        body += div("ml-cut-off", f"⚠ {ending}")
    sent_reasoning = reasoning_of(data_of(message))
    if reasoning := sent_reasoning or reasoning_of(data_of(message.whole or message)):
        body += render("common.reasoning", folded_text(reasoning, None), bool(sent_reasoning))
    figures = "" if message.damaged else figures
    return html_bubble(message.kind, body, figures, [*tags, edit], why, classes, action)


def reply_html(text: str, fold_at: int | None = None, *, is_from_model: bool = False) -> Markup:
    """Format a reply's Markdown. A quotation stays word for word, unless a model is its source."""
    if not is_from_model and _QUOTATION.fullmatch(text):
        return folded_text(text, fold_at)
    start, rest = _split(text, fold_at)
    whole = markdown_html(start + rest)
    return render("common.folded_reply", markdown_html(start), whole) if rest else whole


def cut_off(report: Json) -> str:
    """Say what ended a step's reply early, or return "" if nothing did."""
    reason = str(report.get("finish_reason")).lower()
    if reason in _AT_LENGTH:
        return "Cut off at the model's length limit."
    return "Cut off by the provider's content filter." if reason in _BY_FILTER else ""


def problem_box(problem: Problem, where: str = "") -> Markup:
    return warning_box(f"{PROBLEMS[problem.code]}{where}.", problem.explanation)


def truncation_box(explanation: str) -> Markup:
    return warning_box("The endpoint cut this prompt.", explanation) if explanation else NO_HTML


def meter(
    parts: Sequence[tuple[str, int]],
    tokens: int,
    max_tokens: int | None,
    max_messages: int | None,
    extras: Sequence[tuple[str, int]] = (),
    remarks: Sequence[str] = (),
) -> Markup:
    """Render a bar of how full a prompt is, against whichever limit is nearer.

    `parts` has each message's kind and tokens, and `extras` the same for all that is no message.
    `remarks` follow the figures.
    """
    size = len(parts)
    token_share = tokens / max_tokens if max_tokens else 0
    by_messages = max_messages is not None and size / max_messages >= token_share
    weights = [(kind, 1 if by_messages else cost) for kind, cost in parts]
    if size > _MOST_SEGMENTS:
        weights = [(kind, sum(w for k, w in weights if k == kind)) for kind in KIND_STYLES]
    figures = [_usage(size, max_messages, "message"), _usage(tokens, max_tokens, "token")]
    if max_tokens and tokens - sum(cost for _, cost in extras) <= max_tokens < tokens:
        # Only what goes beside the window is in excess, and each prompt is cut to fit with it.
        figures[1] = f"{tokens:,} tokens held, at most {max_tokens:,} sent", False
    figures = (figures if by_messages else figures[::-1]) + [(each, False) for each in remarks]
    if by_messages:
        return render("common.meter", weights, max(size, max_messages or 1), "message", figures)
    # In the prompt's order, as near as a bar can show it.
    first = next((at for at, (kind, _) in enumerate(weights) if kind != "system"), len(weights))
    weights[first:first] = sorted(extra for extra in extras if extra[0] in _LEADING)
    weights += [extra for extra in extras if extra[0] not in _LEADING]
    weights.append(("framing", max(0, tokens - sum(weight for _, weight in weights))))
    return render("common.meter", weights, max(tokens, max_tokens or 1), "token", figures)


def _usage(amount: int, limit: int | None, unit: str) -> tuple[str, bool]:
    """Put an amount and its limit in words, and tell whether it is over."""
    if limit is None:
        return counted(amount, unit), False
    return f"{amount:,} of {counted(limit, unit)}", amount > limit


def folded_text(text: str, fold_at: int | None) -> Markup:
    """Render raw text, of which about `fold_at` characters show until it is clicked."""
    start, rest = _split(text, fold_at)
    return render("common.folded", start, rest) if rest else escape_html(start)


def _split(text: str, fold_at: int | None) -> tuple[str, str]:
    """Split a text into what shows at once, and what "show more" adds."""
    if len(text) > MOST_SHOWN:
        more = len(text) - MOST_SHOWN
        text = f"{text[:MOST_SHOWN]}… and {more:,} more characters, which an export has."
    if fold_at is None:
        return text, ""
    start = "\n".join(text[:fold_at].split("\n")[: fold_at // _CHARACTERS_A_LINE]).rstrip()
    rest = text[len(start) :]
    return (text, "") if len(rest) < _CHARACTERS_A_LINE else (start, rest)
