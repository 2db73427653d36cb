"""Long lists, a page at a time."""

from collections.abc import Sequence
from typing import TypeVar

import streamlit as st

_T = TypeVar("_T")


def page_choice(pages: int, key: str) -> int:
    """From 1. One page needs no control, and another number of pages starts at the first."""
    return st.pagination(pages, key=f"{key}:{pages}") if pages > 1 else 1


def paged_in_place(items: Sequence[_T], size: int, key: str) -> Sequence[_T]:
    """Page a list that grows and shrinks while it is read, and stay on the page if it is left."""
    pages = max(-(-len(items) // size), 1)
    st.session_state[key] = page = min(st.session_state.get(key, 1), pages)
    if pages > 1:
        st.pagination(pages, key=key)
    return items[(page - 1) * size : page * size]


def paged(items: Sequence[_T], size: int, key: str) -> Sequence[_T]:
    """Draws the control here, and gives the items of the chosen page."""
    page = page_choice(-(-len(items) // size), key)
    return items[(page - 1) * size : page * size]
