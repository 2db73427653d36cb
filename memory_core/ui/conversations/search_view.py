"""The Search view: finds stored messages by text, role, date and metadata."""

import json
import math
import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any

import streamlit as st
from markupsafe import Markup

from memory_core.engine import Hit, Listed, Memory
from memory_core.errors import InvalidInput
from memory_core.json_data import to_json, unescaped
from memory_core.messages import excerpt, folded, readable
from memory_core.ui.common import links
from memory_core.ui.common.bubbles import html_bubble
from memory_core.ui.common.escaping import by_label
from memory_core.ui.common.html import note, render

_PAGE = 20
_MOST_LISTED = 500
_AROUND = 90
_ROLES = ("user", "assistant", "tool", "system")
_CONDITIONS = ("is", "contains", "at least", "at most", "between")


def draw_search(memory: Memory, stored: list[Listed]) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        text = st.text_input(
            "Text",
            key="text",
            bind="query-params",
            placeholder="Any part of a message, evicted or not",
            icon=":material/search:",
        ).strip()
        role = st.selectbox("Role", _ROLES, None, placeholder="Any", width=130, **_in_url("role"))
        listed = stored[:_MOST_LISTED]
        ids = by_label((x.name for x in listed), (x.id for x in listed))
        chosen = st.selectbox("Conversation", ids, None, placeholder="All", width=220)
        since = st.date_input("From", None, width=125, format="YYYY-MM-DD", **_in_url("from"))
        until = st.date_input("To", None, width=125, format="YYYY-MM-DD", **_in_url("to"))
        name, condition, value = _metadata_inputs()
    query: dict[str, Any] = {
        "text": text or None,
        "role": role,
        "conversation": ids.get(chosen or ""),
        "since": since and _midnight(since),
        "until": until and _midnight(until + timedelta(days=1)),
        **(_metadata_query(name, condition, value) if name and value else {}),
    }
    if not any(query.values()):
        st.html(note("Type a text, or choose a role, a conversation, days or metadata."))
        return
    key = f"hits:{query!a}"
    page = st.session_state.get(key, 0)
    with st.spinner("Searching…"):
        found = memory.search(**query, limit=_PAGE + 1, offset=page * _PAGE)
    names, first = {each.id: each.name for each in stored}, page * _PAGE + 1
    shown = found[:_PAGE]
    more = ", and there are more" if len(found) > _PAGE else ""
    hits = f"Hits {first} to {first + len(shown) - 1}{more}."
    st.html(note(hits if shown else "No message matches."))
    with st.container(gap="xsmall"):
        for hit in shown:
            _draw_hit(hit, names.get(hit.conversation, hit.conversation), text)
    if page or more:
        with st.container(horizontal=True):
            turn_to = st.session_state.__setitem__
            st.button("Back", on_click=turn_to, args=(key, page - 1), disabled=not page)
            st.button("Next", on_click=turn_to, args=(key, page + 1), disabled=not more)


def _in_url(key: str) -> dict[str, Any]:
    return {"key": key, "bind": "query-params"}


def _metadata_inputs() -> tuple[str, str, str]:
    is_set = bool(st.session_state.get("field") and st.session_state.get("value"))
    with st.popover("Metadata (1)" if is_set else "Metadata"), st.container(width=320):
        name = st.text_input("Field", placeholder="topic, or user.plan", **_in_url("field"))
        condition = st.selectbox("Condition", _CONDITIONS, **_in_url("condition"))
        hint = "1 5" if condition == "between" else ""
        value = st.text_input("Value", placeholder=hint, **_in_url("value"))
    return str(name).strip(), condition, str(value).strip()


def _metadata_query(name: str, condition: str, typed: str) -> dict[str, Any]:
    if condition == "contains":
        return {"metadata_text": {name: typed}}
    if condition == "is":
        value = typed  # 5 and true are a number and a flag, and "5" is text.
        with suppress(ValueError):
            value = json.loads(typed)
        return {"metadata": {name: value}}
    numbers: list[float] = []
    with suppress(ValueError):
        numbers = [float(each) for each in typed.replace(" and ", " ").split()]
    if len(numbers) != (2 if condition == "between" else 1) or any(map(math.isnan, numbers)):
        wanted = "two numbers, such as 1 5" if condition == "between" else "a number"
        raise InvalidInput(f"“{condition}” takes {wanted}, not {excerpt(typed, 30)!r}.")
    least, most = (None if condition == "at most" else numbers[0]), numbers[-1]
    return {"metadata_range": {name: (least, None if condition == "at least" else most)}}


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time())


def _passage_html(whole: str, text: str) -> Markup:
    """Render the passage around a match, which is marked unless only its folded form matches."""
    pattern = re.compile(f"({re.escape(text)})", re.IGNORECASE)
    at = found.start() if text and (found := pattern.search(whole)) else 0
    start = max(whole.find(" ", at - _AROUND, at) + 1, at - _AROUND) if at > _AROUND else 0
    words = ("…" if start else "") + excerpt(whole[start:], 3 * _AROUND + len(text))
    return render("conversations.passage", pattern.split(words) if text else [words])


def _draw_hit(hit: Hit, name: str, text: str) -> None:
    message, whole = hit.message, readable(hit.message)
    if folded(text) not in folded(whole):  # It was found among a tool's escapes.
        whole = unescaped(whole)
    written = f"{message.created_at.astimezone():%Y-%m-%d %H:%M}"
    figures = f"{excerpt(name, 40)} · turn {message.turn} · {written}"
    metadata = excerpt(to_json(message.metadata), 160) if message.metadata else ""
    address = {"conversation": hit.conversation, "step": str(message.turn)}
    address["find"] = text or " ".join(whole[:60].split())
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        st.html(html_bubble(message.kind, _passage_html(whole, text), figures, why=metadata))
        links.draw_link(links.INSPECT, "Inspect", address)
