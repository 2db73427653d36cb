"""Settings: the model that replies, the counter of tokens, the embedder, and prices."""

from dataclasses import replace

import streamlit as st

from memory_core.counting import ENCODINGS
from memory_core.ui.discretion import why_read_only
from memory_core.ui.embedding import embedder_form
from memory_core.ui.endpoint_form import endpoint_form
from memory_core.ui.frame import plain_errors
from memory_core.ui.literal import in_markdown
from memory_core.ui.prices import prices_form
from memory_core.ui.workspace import workspace

COUNTED_FOR = {"o200k_base": "GPT-4o and later", "cl100k_base": "GPT-4 and GPT-3.5"}

space = workspace()
is_fixed = not space.guest.is_operator
if is_fixed:
    st.info(in_markdown(why_read_only(space.is_demo)), icon=":material/lock:")
model, counter = st.columns([3, 2], gap="medium")

with model, st.container(border=True), plain_errors():
    st.subheader("Model", anchor=False)
    settings = space.settings
    if settings.use_endpoint:
        with st.container(horizontal=True, vertical_alignment="center"):
            now = f"Replies come from {settings.model_name} at {settings.endpoint.host}."
            st.markdown(in_markdown(now), width="stretch")
            if st.button("Use the quoting reader", disabled=is_fixed):
                space.change_settings(replace(settings, use_endpoint=False))
                st.rerun()
    else:
        st.markdown(
            "Replies come from the **quoting reader**, which is not a language model: it answers "
            "by quoting its prompt, and nothing leaves this machine."
            + " To use a real model, connect any OpenAI-compatible endpoint."
            * (not is_fixed)
        )
    # Not even disabled: a base URL may hold a password.
    if not is_fixed:
        endpoint_form(space)

with model, st.container(border=True), plain_errors():
    st.subheader("Prices", anchor=False)
    prices_form(space)

with counter, st.container(border=True), plain_errors():
    st.subheader("Token counter", anchor=False)
    names = list(ENCODINGS)
    chosen = st.radio(
        "Encoding",
        names,
        names.index(space.settings.counter),
        captions=[COUNTED_FOR[name] for name in names],
        disabled=is_fixed,
    )
    if chosen != space.settings.counter:
        space.change_settings(replace(space.settings, counter=chosen))
        st.rerun()
    st.caption(
        "It applies to new conversations and uploads; a stored conversation keeps its own. Other "
        "vendors' models count differently, so Inspect shows what an endpoint reported beside our "
        "count. A count marked ≈ is an estimate: tool calls, tool definitions, images and files."
    )

with counter, st.container(border=True), plain_errors():
    st.subheader("Embeddings", anchor=False)
    embedder_form(space)
