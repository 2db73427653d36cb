"""Settings: the model that replies, the token counter, the embedder, prices, Anthropic's URL."""

from dataclasses import replace

import streamlit as st

from memory_core.analysis.compare.catalogue import USUAL_MODEL, model_names
from memory_core.counting import ENCODINGS
from memory_core.ui.common.escaping import escape_markdown
from memory_core.ui.common.layout import error_boundary
from memory_core.ui.common.redaction import read_only_notice
from memory_core.ui.common.settings_forms import (
    anthropic_form,
    embedder_form,
    endpoint_form,
    prices_form,
)
from memory_core.ui.common.workspace import workspace

COUNTED_FOR = {"o200k_base": "GPT-4o and later", "cl100k_base": "GPT-4 and GPT-3.5"}

space = workspace()
is_fixed = not space.guest.is_operator
if is_fixed:
    st.info(escape_markdown(read_only_notice(space.is_demo)), icon=":material/lock:")
model, counter = st.columns([3, 2], gap="medium")

with model, st.container(border=True), error_boundary():
    st.subheader("Model", anchor=False)
    settings = space.settings
    if settings.use_endpoint:
        with st.container(horizontal=True, vertical_alignment="center"):
            now = f"Replies come from {settings.model_name} at {settings.endpoint.host}."
            st.markdown(escape_markdown(now), width="stretch")
            if st.button("Use the quoting reader", disabled=is_fixed):
                space.change_settings(replace(settings, use_endpoint=False))
                st.rerun()
    else:
        advice = "" if is_fixed else " To use a real model, connect any OpenAI-compatible endpoint."
        st.markdown(
            "Replies come from the **quoting reader**, which is not a language model: it answers "
            f"by quoting its prompt, and nothing leaves this machine.{advice}"
        )
    # Not even disabled: a base URL may hold a password.
    if not is_fixed:
        endpoint_form(space)

with model, st.container(border=True), error_boundary():
    st.subheader("Prices", anchor=False)
    priced = st.selectbox(
        "Prices of", model_names(), model_names().index(USUAL_MODEL), accept_new_options=True
    )
    prices_form(space, priced)

with counter, st.container(border=True), error_boundary():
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

with counter, st.container(border=True), error_boundary():
    st.subheader("Embeddings", anchor=False)
    embedder_form(space)

with counter, st.container(border=True), error_boundary():
    st.subheader("Anthropic's endpoint", anchor=False)
    anthropic = space.settings.anthropic
    if anthropic.is_on:
        with error_boundary():  # The environment may have given a bad address.
            now = f"Watch passes the calls of Anthropic's clients to {anthropic.host}."
            st.markdown(escape_markdown(now))
        if st.button("Stop passing them", disabled=is_fixed):
            space.change_settings(
                replace(space.settings, anthropic=replace(anthropic, is_on=False))
            )
            st.rerun()
    else:
        st.markdown("In Watch, the **quoting reader** answers the calls of Anthropic's clients.")
    if not is_fixed:
        anthropic_form(space)
