"""Colours, stylesheets and chart scales.

Each kind of content has one colour, name and pattern, in every bubble, meter and chart.
"""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

from markupsafe import Markup


class KindStyle(NamedTuple):
    label: str
    colour: str
    pattern: str = ""
    """A Plotly fill pattern, so that no chart relies on colour alone."""


GREY = "#8b93a1"
FAULT = "#d6453d"
WHOLE_PROMPT = "#6d8bb0"
INK = "#7d8796"
"""For lines that must show on both light and dark."""

# After Okabe and Ito's colour-blind safe set. The order is that of a stacked bar.
KIND_STYLES = {
    "system": KindStyle("System", "#c678a6", "/"),
    "tools": KindStyle("Tool definitions", "#b8622b", "\\"),
    "profile": KindStyle("Profile", "#a0785a", "+"),
    "summary": KindStyle("Summary", "#8a63d2", "-"),
    "user": KindStyle("User", "#3386cf"),
    "assistant": KindStyle("Assistant", "#12a37f", "|"),
    "tool": KindStyle("Tool result", "#e69f00", "."),
    "recalled": KindStyle("Recalled", "#b5b21e", "/"),
    "context": KindStyle("Context", "#56b4e9", "x"),
    "framing": KindStyle("Reply priming", "#5d6675"),
    "damaged": KindStyle("Damaged record", FAULT, "+"),
}

# A colour and a Plotly symbol for each policy of a comparison, in turn.
POLICY_STYLES = (
    ("#3386cf", "circle"),
    ("#12a37f", "square"),
    ("#8a63d2", "diamond"),
    ("#b5b21e", "triangle-up"),
    ("#c678a6", "triangle-down"),
    ("#e69f00", "cross"),
    ("#56b4e9", "x"),
)


_LEAST_SHARE_OF_LIMIT = 0.04


def token_scale(largest: int, limit: int | None) -> tuple[int, str]:
    """Return the top of a token axis, and a remark if the limit is left off it as too high."""
    if limit and largest < limit * _LEAST_SHARE_OF_LIMIT:
        return max(largest, 1), f" (the limit, {limit:,}, is far above)"
    return max(largest, limit or 0, 1), ""


@cache
def read_asset(name: str) -> str:
    return (files("memory_core.ui") / "assets" / name).read_text(encoding="utf-8")


@cache
def common_stylesheet() -> Markup:
    """Return the rules that every page needs, with the colours above as CSS variables."""
    rules = [f":root{{--ml-grey:{GREY};--ml-fault:{FAULT}}}"]
    rules += (f".ml-{kind}{{--kind:{style.colour}}}" for kind, style in KIND_STYLES.items())
    rules.append(f".ml-bubble.ml-brought{{--kind:{KIND_STYLES['recalled'].colour}}}")
    return Markup(f"<style>{''.join(rules)}{read_asset('common.css')}</style>")


def page_stylesheet(page: str, variables: str = "") -> Markup:
    """Return the rules that one page adds, after the CSS in `variables`."""
    return Markup(f"<style>{variables}{read_asset(f'{page}.css')}</style>")
