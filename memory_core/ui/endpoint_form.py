"""The form that connects an OpenAI-compatible endpoint. Only its buttons make a call."""

from dataclasses import replace

import streamlit as st

from memory_core.engine.memory import Memory
from memory_core.errors import InvalidInput
from memory_core.hosting.settings import PRESETS, Settings
from memory_core.messages import counted, excerpt
from memory_core.models.openai_model import PARAMETERS_EXAMPLE, PARAMETERS_VARIABLE
from memory_core.ui.frame import plain_errors
from memory_core.ui.literal import in_markdown, plain
from memory_core.ui.workspace import Workspace

_OTHER = "Other"


def endpoint_form(space: Workspace) -> None:
    space.require_operator()
    saved = space.settings
    saved_preset = next((name for name, url in PRESETS.items() if url == saved.base_url), _OTHER)
    preset = st.segmented_control(
        "Endpoint", [*PRESETS, _OTHER], default=saved_preset, required=True, key="preset"
    )
    address, secret = st.columns(2)
    start = saved.base_url if preset == saved_preset else PRESETS.get(preset or "", "")
    url = address.text_input("Base URL", start, key=f"url:{preset}", placeholder="https://…/v1")
    url = url.strip()

    # A key belongs to its endpoint: it is neither carried over to another nor sent to the browser.
    is_saved = url == saved.base_url
    draft = replace(saved, base_url=url, api_key=saved.api_key * is_saved)
    draft = replace(draft, embedding_model=saved.embedding_model * is_saved, parameters="")
    hint = "Needed" if preset == "OpenAI" else "Local servers need none"
    if draft.api_key or draft.environment_key:
        hint = "Set; type to replace it" if draft.api_key else "From OPENAI_API_KEY"
    key = secret.text_input(
        "API key",
        type="password",
        placeholder=hint,
        key=f"key:{preset}",
        autocomplete="off",
        help="Held until the dashboard stops, and never written to disk.",
    )
    draft = replace(draft, api_key=key.strip() or draft.api_key)

    row, outcome = st.container(horizontal=True, vertical_alignment="bottom"), st.container()
    listed = st.session_state.setdefault("listed_models", {})
    name_place = row.container()
    if row.button("List models"):
        with outcome, plain_errors(), st.spinner("Asking the endpoint…"):
            listed[url] = [plain(name) for name in draft.endpoint.available_models()]
            st.success(f"The endpoint lists {counted(len(listed[url]), 'model')}.")
    own = [saved.model_name] if is_saved and saved.model_name else []
    names = listed.get(url, [])
    names = list(dict.fromkeys([*own, *names] if not names or set(own) & set(names) else names))
    name = name_place.selectbox(
        "Model name", names, accept_new_options=True, placeholder="Type a name, or list them"
    )
    timeout = row.number_input(
        "Timeout (seconds)", 1, 3600, min(max(saved.timeout, 1), 3600), width=150
    )
    parameters = st.text_input(
        "Request parameters",
        saved.parameters if is_saved else "",
        key=f"parameters:{url}",
        placeholder=f"Optional JSON, such as {PARAMETERS_EXAMPLE}",
        help=f"Sent with every chat request to this endpoint. They add to {PARAMETERS_VARIABLE}.",
    )
    draft = replace(draft, model_name=(name or "").strip(), timeout=timeout, parameters=parameters)

    with st.container(horizontal=True):
        use = st.button("Use this model", type="primary")
        test = st.button("Test connection", help="Sends one short message, and stores nothing.")
    with plain_errors():
        if use or test:
            endpoint = draft.endpoint  # Refuses a bad URL or key before anything is saved.
            if not draft.model_name:
                raise InvalidInput(f"Choose one of the models at {endpoint.host} first.")
        if test:
            with st.spinner("Waiting for the model…"):
                st.success(in_markdown(_try_out(draft)))
        if use:
            space.change_settings(replace(draft, use_endpoint=True))
            st.rerun()


def _try_out(settings: Settings) -> str:
    chat = Memory(counter=settings.counter).conversation("test")
    reply = chat.send("Reply with one word.", settings.endpoint)
    seconds = chat.steps()[0].report["first_token_seconds"]
    return f'It works. The first token came after {seconds:.2f} s: "{excerpt(reply.text, 80)}"'
