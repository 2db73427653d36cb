"""Choosing and fetching the embedder. Only a button starts a download or calls an endpoint."""

from dataclasses import replace

import streamlit as st

from memory_core.errors import InvalidInput
from memory_core.models.embedders import LocalEmbedder, encode
from memory_core.ui.discretion import told
from memory_core.ui.frame import plain_errors
from memory_core.ui.literal import in_markdown, plain
from memory_core.ui.workspace import Workspace


def offer_download(space: Workspace, key: str) -> bool:
    """Whether the embedder can be used. If it cannot, says why and offers what helps."""
    embedder = space.settings.embedder
    if not isinstance(embedder, LocalEmbedder):
        return True
    try:
        embedder.check()
    except InvalidInput as error:
        st.warning(in_markdown(told(error, space.guest)))
        return False
    if embedder.is_ready:
        return True
    if not space.guest.is_operator:
        st.caption("Semantic recall needs a model, which only the operator can download.")
        return False
    st.caption("Semantic recall needs a model: 90 MB from Hugging Face, downloaded once.")
    place = st.empty()
    if place.button(
        "Download the embedding model",
        icon=":material/download:",
        key=f"download:{key}",
    ):
        with plain_errors():
            space.require_operator()
            place.progress(0, "Starting the download…")
            embedder.fetch(
                lambda done, total: place.progress(
                    min(done / max(total, 1), 1.0), f"{done / 1e6:,.0f} of {total / 1e6:,.0f} MB"
                )
            )
            st.rerun()
    return False


def may_embed(space: Workspace, what: str) -> bool:
    """For a replay, which a mere link can ask for. `what` names it within this browser session."""
    allowed, settings = st.session_state.setdefault("may_embed", set()), space.settings
    if isinstance(settings.embedder, LocalEmbedder):
        return offer_download(space, "replay")
    if what in allowed:
        return True
    if st.button(in_markdown(f"Send these messages to {settings.endpoint.host} to be embedded")):
        allowed.add(what)
        st.rerun()
    return False


def embedder_form(space: Workspace) -> None:
    settings = space.settings
    embedder = settings.embedder
    if isinstance(embedder, LocalEmbedder):
        st.markdown(
            in_markdown(f"Semantic recall uses {embedder.name} on this machine. It reads English.")
        )
        if offer_download(space, "settings"):
            st.caption("It is downloaded.")
    else:
        st.markdown(
            in_markdown(f"Semantic recall uses {embedder.name} at {settings.endpoint.host}.")
        )
    if not space.guest.is_operator:
        return
    with (
        st.form("embedder", border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        name = st.text_input(
            "Or an embedding model at the endpoint",
            plain(settings.embedding_model),
            placeholder="text-embedding-3-small" if settings.use_endpoint else "Connect one first",
            disabled=not settings.use_endpoint,
            help="It is tried with one word. Leave it empty for the local model.",
        )
        if st.form_submit_button("Use", disabled=not settings.use_endpoint):
            draft = replace(settings, embedding_model=name.strip())
            if draft.embedding_model:
                encode(draft.embedder, ["test"])
            space.change_settings(draft)
            st.rerun()
