"""Makes any text safe to show as it is, wherever Streamlit or Plotly would interpret it."""

import html
import re

from memory_core.json_data import encodable
from memory_core.messages import excerpt


def plain(text: str) -> str:
    """For widgets that do not interpret text, but cannot carry a lone surrogate or show NUL."""
    return str(encodable(text)).replace("\0", "␀")


def in_html(text: str) -> str:
    return html.escape(plain(text))


def in_markdown(text: str) -> str:
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", plain(" ".join(text.split())))


def in_hover(text: str, length: int = 70) -> str:
    return html.escape(plain(excerpt(text, length)), quote=False)


def distinct(labels: list[str]) -> list[str]:
    """Streamlit tells a list's options apart by their labels, so twins get a number."""
    seen: dict[str, None] = {}
    for label in map(plain, labels):
        unique, number = label, 1
        while unique in seen:
            number += 1
            unique = f"{label} ({number})"
        seen[unique] = None
    return list(seen)
