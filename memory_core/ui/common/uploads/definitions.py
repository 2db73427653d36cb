"""Tool definitions that a user adds to a transcript, held under a digest that the URL names."""

import streamlit as st

from memory_core.analysis.replay import read_definitions
from memory_core.json_data import Json
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.layout import show_error
from memory_core.ui.common.uploads.transcript_file import digest_of

_definitions = TenantCache[list[Json]]("definitions", 64)


def cache_definitions(data: bytes | str, name: str) -> str:
    """Read tool definitions, and hold them under the digest that is returned."""
    tools = read_definitions(data, name)
    digest = digest_of(ascii(tools).encode())
    _definitions.get_or_make(digest, lambda: tools)
    return digest


def definitions_in_url() -> tuple[str | None, list[Json] | None]:
    """Return the digest of the tool definitions that the URL names, and those definitions."""
    digest = st.query_params.get("tools")
    tools = _definitions.get(digest)
    if digest is None or tools:
        return digest, tools
    del st.query_params["tools"]
    show_error("Tool definitions are not stored, and those of this link are gone; add them again.")
    return None, None
