"""The forms for the endpoints, the embedder and prices.

Only a press of one of their buttons calls an endpoint or starts a download.
"""

from dataclasses import replace

import streamlit as st

from memory_core.analysis.compare.catalogue import price_source, tariff_named
from memory_core.analysis.compare.tariffs import EDITABLE
from memory_core.engine import Memory
from memory_core.errors import InvalidInput
from memory_core.hosting.anthropic_endpoint import ANTHROPIC_URL, AnthropicEndpoint
from memory_core.hosting.settings import PRESETS, Settings
from memory_core.messages import counted, excerpt
from memory_core.models.embedders import LocalEmbedder, encode
from memory_core.models.endpoint import checked_key
from memory_core.models.openai_model import PARAMETERS_EXAMPLE, PARAMETERS_VARIABLE
from memory_core.ui.common.escaping import escape_markdown, printable
from memory_core.ui.common.layout import error_boundary
from memory_core.ui.common.links import is_this_server
from memory_core.ui.common.redaction import redact_error
from memory_core.ui.common.streamlit_internals import Container
from memory_core.ui.common.workspace import Workspace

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
    draft = replace(saved, base_url=url, parameters="")
    if not is_saved:
        draft = replace(draft, api_key="", embedding_model="")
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
    saved_name = printable(saved.model_name) if preset == saved_preset else ""
    st.session_state.setdefault(name_key, saved_name)
    if row.button("List models"):
        with outcome, error_boundary(), st.spinner("Asking the endpoint…"):
            listed[url] = [printable(name) for name in draft.endpoint.available_models()]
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
    seconds = min(max(saved.timeout, 1), 3600)
    timeout = row.number_input("Timeout (seconds)", 1, 3600, seconds, width=150)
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
    with error_boundary():
        if use or test:
            endpoint = draft.endpoint  # Refuses a bad URL or key before anything is saved.
            if not draft.model_name:
                raise InvalidInput(f"Type the name of a model at {endpoint.host}, or list them.")
        # Only a call shows whether it wants a key. If it fails, the old endpoint keeps its own.
        if test or (use and (is_forgotten or (leaves_key and not key))):
            with st.spinner("Waiting for the model…"):
                st.success(escape_markdown(_try_out(draft)))
        if use:
            space.change_settings(replace(draft, use_endpoint=True))
            st.rerun()


def anthropic_form(space: Workspace) -> None:
    """Choose where Watch passes the calls of Anthropic's clients."""
    space.require_operator()
    saved = space.settings.anthropic
    url = st.text_input("Its address", saved.base_url, placeholder=ANTHROPIC_URL).strip()
    draft = AnthropicEndpoint(True, url, saved.api_key if url == saved.base_url else "")
    hint = "Optional: an application's own passes"
    if draft.key:
        hint = "Set; type to replace it" if draft.api_key else "From ANTHROPIC_API_KEY"
    leaves_key = bool(saved.api_key) and url != saved.base_url
    key = _key_field(st.container(), "Anthropic", url, hint, leaves_key, "Its key")
    draft = replace(draft, api_key=key or draft.api_key)
    with st.container(horizontal=True):
        use = st.button("Pass calls there", type="primary")
        test = st.button("Test it", help="Asks for its list of models, which costs nothing.")
    if not (use or test):
        return
    checked_key(draft.key)
    if is_this_server(draft.host):
        raise InvalidInput(f"That is Memory Lab's own address; give one such as {ANTHROPIC_URL}.")
    if use:
        space.change_settings(replace(space.settings, anthropic=draft))
        st.rerun()
    with st.spinner("Asking the endpoint…"):
        draft.check()
    st.success("It works.")


def offer_download(space: Workspace, key: str) -> bool:
    """Tell whether the embedder can be used. If it cannot, say why and offer what helps."""
    embedder = space.settings.embedder
    if not isinstance(embedder, LocalEmbedder):
        return True
    try:
        embedder.check()
    except InvalidInput as error:
        st.warning(escape_markdown(redact_error(error, space.guest)))
        return False
    if embedder.is_ready:
        return True
    if not space.guest.is_operator:
        st.caption("Semantic recall needs a model, which only the operator can download.")
        return False
    st.caption("Semantic recall needs a model: 90 MB from Hugging Face, downloaded once.")
    place = st.empty()
    if place.button(
        "Download the embedding model", icon=":material/download:", key=f"download:{key}"
    ):
        with error_boundary():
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
    """Tell whether a replay may use the embedder, and ask first if that is at an endpoint.

    A mere link can ask for a replay. `what` names this one within the browser session.
    """
    allowed, settings = st.session_state.setdefault("may_embed", set()), space.settings
    if isinstance(settings.embedder, LocalEmbedder):
        return offer_download(space, "replay")
    if what in allowed:
        return True
    label = f"Send these messages to {settings.endpoint.host} to be embedded"
    if st.button(escape_markdown(label)):
        allowed.add(what)
        st.rerun()
    return False


def embedder_form(space: Workspace) -> None:
    settings = space.settings
    embedder = settings.embedder
    is_local = isinstance(embedder, LocalEmbedder)
    where = "on this machine. It reads English" if is_local else f"at {settings.endpoint.host}"
    st.markdown(escape_markdown(f"Semantic recall uses {embedder.name} {where}."))
    if is_local and offer_download(space, "settings"):
        st.caption("It is downloaded.")
    if not space.guest.is_operator:
        return
    with (
        st.form("embedder", border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        name = st.text_input(
            "Or an embedding model at the endpoint",
            printable(settings.embedding_model),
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


def prices_form(space: Workspace, model: str) -> None:
    """Edit one model's prices. Only what differs from the listed ones is saved."""
    edits, listed = space.settings.price_edits, tariff_named(model)
    tariff, is_fixed = listed.with_saved(edits), not space.guest.is_operator
    whose = "Only the operator can change them." if is_fixed else "Change any that differ for you."
    st.caption(f"Compare uses these for this model. They start as in {price_source()}. {whose}")
    with st.form(f"prices:{hash(tariff)}", border=False):
        grid = st.grid(2, vertical_alignment="bottom")
        typed = {
            key: grid.number_input(
                label,
                min_value=0.0,
                value=float(getattr(tariff, key)),
                format="%g",
                step=0.05 if key.endswith("price") else 1.0,
                key=f"price:{hash(tariff)}:{key}",
                disabled=is_fixed,
            )
            for key, label in EDITABLE.items()
        }
        with st.container(horizontal=True):
            saves = st.form_submit_button("Save prices", type="primary", disabled=is_fixed)
            resets = st.form_submit_button("Back to the listed prices", disabled=is_fixed)
    if saves or resets:
        edited = listed if resets else listed.edited(typed)
        changed = (key for key in EDITABLE if getattr(edited, key) != getattr(listed, key))
        others = (edit for edit in edits if edit[0] != listed.name)
        edits = (*others, *((listed.name, key, typed[key]) for key in changed))
        space.change_settings(replace(space.settings, price_edits=edits))
        st.rerun()


def _key_field(
    place: Container, preset: str, url: str, hint: str, leaves_key: bool, label: str = "API key"
) -> str:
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
        label,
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
