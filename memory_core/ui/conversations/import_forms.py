"""The import's two inputs: the choice of a file, and the searchable table of what is in it."""

import io
import re
import unicodedata

import streamlit as st

from memory_core.transcripts import Reading, open_stream
from memory_core.transfer import Preview
from memory_core.ui.common.escaping import printable
from memory_core.ui.common.streamlit_internals import release_upload

_FORMATS = """
The format is told from the content, also inside a ZIP or gzip file.

- **Agents' sessions** of Claude Code, Codex CLI, Gemini CLI, opencode, pi and SWE-agent, and ATIF
- **Exports** of ChatGPT, Claude.ai, Open WebUI, LibreChat, SillyTavern and Google AI Studio
- **Messages** of OpenAI, Anthropic, Gemini, Bedrock and ShareGPT, and OpenAI's batches
- **Frameworks**: LangChain, LangChain4j, Spring AI, Pydantic AI, LlamaIndex, AutoGen and Vercel's
- **Call logs** of Langfuse, OpenTelemetry, OpenInference or your own JSON Lines
- **Tables** with a row for each message, as CSV, Excel or SQLite
- **Memory Lab's full format**, with every step
"""
_EXAMPLE = "User: My order number is 48213.\nAssistant: Thank you, I have noted it."


_ROW_PIXELS, _MOST_ROWS = 34, 11


def choose_file(key: str) -> Reading | None:
    """Offer to upload a file or paste a conversation, and open whichever is given."""
    upload, paste = st.columns(2, border=True)
    file = upload.file_uploader("Upload a file", key=f"file:{key}")
    upload.markdown(_FORMATS)
    with paste.form(f"paste:{key}", border=False):
        text = st.text_area("Or paste a conversation", placeholder=_EXAMPLE, height=270)
        is_pasted = st.form_submit_button("Preview the text")
    if file is not None:
        reading = open_stream(io.BytesIO(file.getvalue()), file.name)
        release_upload(file.file_id)
        return reading
    if is_pasted:
        return open_stream(io.BytesIO(text.encode(errors="replace")), "Pasted text")
    return None


def for_search(text: str) -> str:
    """Drop case and accents, so that "creme" finds "Crème"."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))


def matching(found: list[Preview], query: str) -> list[Preview]:
    words = for_search(query).split()
    texts = (for_search(f"{each.title}\n{each.opening}") for each in found)
    pairs = zip(found, texts, strict=True)
    return [each for each, text in pairs if all(word in text for word in words)]


def draw_table(shown: list[Preview], ticked: set[int], key: str) -> None:
    """Draw the table, and update the numbers in `ticked`. Those that a search hides stay."""
    columns: dict[str, list[object]] = {
        "Title": [printable(each.title) for each in shown],
        "In the store": ["✓ Already stored" if each.is_stored else "" for each in shown],
        "Messages": [each.messages for each in shown],
        # Text, since a file's times may lie beyond the years that a table's dates can hold.
        "Started": [each.started.date().isoformat() if each.started else "" for each in shown],
        "First question": [printable(each.opening) for each in shown],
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
