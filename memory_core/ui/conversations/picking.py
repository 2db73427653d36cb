"""The searchable table of a file's conversations."""

import re
import unicodedata

import streamlit as st

from memory_core.transfer import Previewed
from memory_core.ui.literal import plain

_ROW_PIXELS, _MOST_ROWS = 34, 11


def for_search(text: str) -> str:
    """Drop case and accents, so that "creme" finds "Crème"."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))


def matching(found: list[Previewed], query: str) -> list[Previewed]:
    words = for_search(query).split()
    texts = (for_search(f"{each.title}\n{each.opening}") for each in found)
    pairs = zip(found, texts, strict=True)
    return [each for each, text in pairs if all(word in text for word in words)]


def draw_table(shown: list[Previewed], ticked: set[int], key: str) -> None:
    """Keeps the numbers in `ticked` up to date. Those that a search hides stay as they are."""
    columns: dict[str, list[object]] = {
        "Title": [plain(each.title) for each in shown],
        "In the store": ["✓ Already stored" if each.is_stored else "" for each in shown],
        "Messages": [each.messages for each in shown],
        # Text, since a file's times may lie beyond the years that a table's dates can hold.
        "Started": [each.started.date().isoformat() if each.started else "" for each in shown],
        "First question": [plain(each.opening) for each in shown],
    }
    for optional in ("In the store", "Started"):
        if not any(columns[optional]):
            del columns[optional]
    rows = [row for row, each in enumerate(shown) if each.number in ticked]
    event = st.dataframe(
        columns,
        height=_ROW_PIXELS * (min(len(shown), _MOST_ROWS) + 1) + 2,
        row_height=_ROW_PIXELS,
        hide_index=True,
        column_config={
            "Title": st.column_config.TextColumn(width=330),
            "In the store": st.column_config.TextColumn(width=125),
            "Messages": st.column_config.NumberColumn(format="localized", width=80),
            "Started": st.column_config.TextColumn(width=90),
            "First question": st.column_config.TextColumn(width=640),
        },
        key=key,
        on_select="rerun",
        selection_mode="multi-row",
        selection_default={"selection": {"rows": rows}},
    )
    ticked.difference_update(each.number for each in shown)
    ticked.update(shown[row].number for row in event["selection"]["rows"])
