"""Makes any text safe to show as it is, wherever a browser, Streamlit or Plotly would read it."""

import html
import re
from collections.abc import Iterable
from typing import TypeVar

from markupsafe import Markup

from memory_core.json_data import encodable
from memory_core.messages import excerpt

_T = TypeVar("_T")


def printable(text: str) -> str:
    """Replace lone surrogates, which Streamlit cannot send, and NUL, which no browser shows."""
    return str(encodable(text)).replace("\0", "␀")


def escape_html(value: object) -> Markup:
    """Escape a value for HTML, unless it is `Markup` already."""
    return value if isinstance(value, Markup) else Markup(html.escape(printable(str(value))))


def escape_markdown(text: str) -> str:
    """Escape text for a label or an alert, which Streamlit reads as Markdown, on one line."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", printable(" ".join(text.split())))


def hover_text(text: str, length: int = 70) -> str:
    """Shorten and escape text for a Plotly label, which may hold tags."""
    return html.escape(printable(excerpt(text, length)), quote=False)


def unique_labels(labels: Iterable[str]) -> list[str]:
    """Number the labels that repeat, since Streamlit tells a list's options apart by label."""
    seen: dict[str, None] = {}
    for label in map(printable, labels):
        unique, number = label, 1
        while unique in seen:
            number += 1
            unique = f"{label} ({number})"
        seen[unique] = None
    return list(seen)


def by_label(labels: Iterable[str], options: Iterable[_T]) -> dict[str, _T]:
    """Key a list's options by their labels, made unique."""
    return dict(zip(unique_labels(labels), options, strict=True))
