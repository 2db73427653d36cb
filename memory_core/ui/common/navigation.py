"""The navigation bar, and the line under it that says what a page is for and what comes next."""

from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import streamlit as st
from markupsafe import Markup

from memory_core.ui.common import links


class Signpost(NamedTuple):
    """A page's line. A narrow screen shows only `purpose` and the name of `next_page`."""

    purpose: str
    detail: str
    next_page: Path
    reason: str
    """What to do on the next page, to be followed by "in" and its name."""


SIGNPOSTS = {
    links.CHAT: Signpost(
        "Talk to several memories at once.",
        "Each lane shows what its model is still sent.",
        links.EXPLORE,
        "watch policies choose",
    ),
    links.EXPLORE: Signpost(
        "See which message each policy evicts.",
        "Drag the budget, or play the steps.",
        links.INSPECT,
        "look closely at one policy",
    ),
    links.INSPECT: Signpost(
        "See what the model saw at each step.",
        "Find says when something was forgotten, and why.",
        links.COMPARE,
        "find the best policy and budget",
    ),
    links.COMPARE: Signpost(
        "Choose a policy and a budget.",
        "See what each would forget, and what it would cost.",
        links.CHECKS,
        "test what must be remembered",
    ),
    links.CHECKS: Signpost(
        "Test what must be remembered.",
        "Each check runs against policies, or against your application.",
        links.WATCH,
        "record your own application",
    ),
    links.WATCH: Signpost(
        "See what your application really sends.",
        "",  # Its first box says how.
        links.LEARN,
        "see why chatbots forget",
    ),
    # Learn's own heading says what it is for.
    links.LEARN: Signpost("", "", links.CHAT, "try it for yourself"),
    links.CONVERSATIONS: Signpost(
        "Manage what is stored.",
        "Search, import, export and delete conversations.",
        links.PROFILES,
        "see what is known of each owner",
    ),
    links.PROFILES: Signpost(
        "See what is known of each owner.",
        "Read, edit or erase any line.",
        links.SETTINGS,
        "choose the model",
    ),
    links.SETTINGS: Signpost(
        "Choose the model that replies.",
        "Prices, the token counter and embeddings are set here too.",
        links.CHAT,
        "talk to the model",
    ),
}

_IN_MENU = (links.CONVERSATIONS, links.PROFILES, links.SETTINGS)
_PURPOSE = Markup('<div class="ml-purpose"><b>{}</b> <span>{}</span></div>')

_draw_link: ContextVar[Callable[[links.Params], None]] = ContextVar("draw_link")


def draw_bar() -> st.Page:
    """Draw the navigation bar, and return the page that the address names."""
    sections: dict[str, list[st.Page]] = {"": [], "More": []}
    for path, icon in links.ICONS.items():
        page = st.Page(path, title=_title(path), icon=icon, default=path == links.CHAT)
        sections["More" if path in _IN_MENU else ""].append(page)
    return st.navigation(sections, position="top")


def draw_signpost(title: str) -> None:
    """Draw the line of the page with this title."""
    page = next(path for path in SIGNPOSTS if _title(path) == title)
    sign = SIGNPOSTS[page]
    row = st.container(key="signpost", horizontal=True, vertical_alignment="center")
    row.html(_PURPOSE.format(sign.purpose, sign.detail))
    place = row.empty()

    def draw_link(params: links.Params) -> None:
        st.session_state[f"{page.stem}_onward"] = params
        if page == links.LEARN and "lesson" in st.query_params:
            place.empty()  # A lesson has a Next of its own.
        else:
            label = f"Next: *{sign.reason} in* **{_title(sign.next_page)}** →"
            place.page_link(sign.next_page, label=label, query_params=links.query_of(params))

    # As it last was, since a page may stop early or take long.
    draw_link(st.session_state.get(f"{page.stem}_onward", {}))
    _draw_link.set(draw_link)


def lead_on_with(params: links.Params) -> None:
    """Have this page's Next link open the next page with these URL parameters."""
    _draw_link.get()(params)


def _title(page: Path) -> str:
    return page.stem.capitalize()
