"""Long lists, a page at a time."""

from collections.abc import Sequence
from typing import TypeVar

import streamlit as st

_T = TypeVar("_T")


def page_choice(pages: int, key: str) -> int:
    """From 1. One page needs no control, and another number of pages starts at the first."""
    return st.pagination(pages, key=f"{key}:{pages}") if pages > 1 else 1


def paged(items: Sequence[_T], size: int, key: str) -> Sequence[_T]:
    """Draws the control here, and gives the items of the chosen page."""
    page = page_choice(-(-len(items) // size), key)
    return items[(page - 1) * size : page * size]
