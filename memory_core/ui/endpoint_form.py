"""The form that connects an OpenAI-compatible endpoint. Only its buttons make a call."""

from dataclasses import replace

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from memory_core.engine import Memory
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
    elif is_saved and saved.lacks_key:
        hint = "Type it again"
    leaves_key = bool(saved.api_key) and not is_saved
    key = _key_field(secret, preset, url, hint, leaves_key) or draft.api_key
    draft = replace(draft, api_key=key, had_key=bool(key))
    is_forgotten = is_saved and saved.lacks_key and not key
    if is_forgotten:
        st.warning(
            "The API key is never saved, so it has to be typed again after a restart. To avoid "
            "that, set OPENAI_API_KEY and OPENAI_BASE_URL.",
            icon=":material/key:",
        )

    row, outcome = st.container(horizontal=True, vertical_alignment="bottom"), st.container()
    listed = st.session_state.setdefault("listed_models", {})
    name_place, name_key = row.container(), f"model:{preset}"
    st.session_state.setdefault(name_key, plain(saved.model_name) if preset == saved_preset else "")
    if row.button("List models"):
        with outcome, plain_errors(), st.spinner("Asking the endpoint…"):
            listed[url] = [plain(name) for name in draft.endpoint.available_models()]
            st.success(f"The endpoint lists {counted(len(listed[url]), 'model')}.")
            if listed[url] and not st.session_state[name_key]:
                st.session_state[name_key] = listed[url][0]
    # A list that also takes new names would drop one that is typed without Enter.
    name = name_place.text_input("Model name", key=name_key, placeholder="Type it, or list them")
    if listed.get(url):
        outcome.selectbox(
            "Listed models",
            listed[url],
            None,
            key="listed_model",
            placeholder="Choose one to fill in its name",
            on_change=_fill_in_name,
            args=(name_key,),
        )
    timeout = row.number_input(
        "Timeout (seconds)", 1, 3600, min(max(saved.timeout, 1), 3600), width=150
    )
    parameters = st.text_input(
        "Request parameters",
        saved.parameters if preset == saved_preset else "",
        key=f"parameters:{preset}",
        placeholder=f"Optional JSON, such as {PARAMETERS_EXAMPLE}",
        help=f"Sent with every chat request to this endpoint. They add to {PARAMETERS_VARIABLE}.",
    )
    draft = replace(draft, model_name=name.strip(), timeout=timeout, parameters=parameters)

    with st.container(horizontal=True):
        use = st.button("Use this model", type="primary")
        test = st.button("Test connection", help="Sends one short message, and stores nothing.")
    with plain_errors():
        if use or test:
            endpoint = draft.endpoint  # Refuses a bad URL or key before anything is saved.
            if not draft.model_name:
                raise InvalidInput(f"Type the name of a model at {endpoint.host}, or list them.")
        # Only a call shows whether it wants a key. If it fails, the old endpoint keeps its own.
        if test or (use and (is_forgotten or (leaves_key and not key))):
            with st.spinner("Waiting for the model…"):
                st.success(in_markdown(_try_out(draft)))
        if use:
            space.change_settings(replace(draft, use_endpoint=True))
            st.rerun()


def _key_field(place: DeltaGenerator, preset: str, url: str, hint: str, leaves_key: bool) -> str:
    """Draw the field for the API key, and return a key only if it was typed for this `url`.

    `leaves_key` tells that the endpoint in use has a key, and another URL.
    """
    number = st.session_state.get(f"key_fields:{preset}", 0)
    field = f"key:{preset}:{number}"
    if not st.session_state.get(field):
        st.session_state.pop(f"url_of:{field}", None)
    elif url and st.session_state.setdefault(f"url_of:{field}", url) != url:
        # A new field, since a click that is on its way would fill an emptied one again.
        st.session_state[f"key_fields:{preset}"] = number + 1
        field = f"key:{preset}:{number + 1}"
        st.session_state["emptied_key"] = field
    key = place.text_input(
        "API key",
        type="password",
        placeholder=hint,
        key=field,
        autocomplete="off",
        help="Sent only to this base URL, held until the dashboard stops, and never saved.",
    )
    if not key and (leaves_key or st.session_state.get("emptied_key") == field):
        st.warning("The base URL changed, so the key was removed. Type the key for the new one.")
    return key.strip()


def _fill_in_name(name_key: str) -> None:
    if chosen := st.session_state["listed_model"]:
        st.session_state.update({name_key: chosen, "listed_model": None})


def _try_out(settings: Settings) -> str:
    chat = Memory(counter=settings.counter).conversation("test")
    reply = chat.send("Reply with one word.", settings.endpoint)
    seconds = chat.steps()[0].report["first_token_seconds"]
    return f'It works. The first token came after {seconds:.2f} s: "{excerpt(reply.text, 80)}"'
