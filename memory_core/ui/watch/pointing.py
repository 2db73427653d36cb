"""What to paste into an application so that its calls come here."""

from urllib.parse import urlsplit

import streamlit as st

from memory_core.hosting.watching import CONVERSATION_HEADER, checked_watch
from memory_core.ui.bubbles import note
from memory_core.ui.literal import in_html
from memory_core.ui.workspace import Workspace

_FIRST_NAME = "my-app"


def draw_setup(space: Workspace) -> None:
    st.html(
        '<div class="ml-headline">Watch your application\'s memory</div>'
        + note("Give it this base URL. Its calls pass through unchanged, and are recorded here.")
    )
    name = st.text_input("A name for it", _FIRST_NAME, key="name", bind="query-params")
    url = f"{_origin()}/watch/{checked_watch(name.strip() or _FIRST_NAME)}/v1"
    key, about_key = _key(space)
    st.code(url, language=None, wrap_lines=True)
    python, shell = st.tabs(["Python", "Environment"])
    arguments = f'base_url="{url}"' + f',\n    api_key="{key}"' * bool(key)
    python.code(f"from openai import OpenAI\nclient = OpenAI({arguments})", wrap_lines=True)
    exports = f"export OPENAI_BASE_URL={url}" + f"\nexport OPENAI_API_KEY={key}" * bool(key)
    shell.code(exports, language="bash", wrap_lines=True)
    facts = {
        "API key.": about_key,
        "Where calls go.": _destination(space),
        "Several chats at once.": (
            "They are told apart by their messages. To be sure, send each chat's own id in the "
            f"optional header {CONVERSATION_HEADER}."
        ),
    }
    st.html(
        "".join(f"<p class=ml-fact><b>{k}</b> {in_html(text)}</p>" for k, text in facts.items())
    )


def _origin() -> str:
    """As the browser has it, which behind a proxy or a tunnel is not where the server listens."""
    address = urlsplit(st.context.url or "")
    if address.netloc:
        return f"{address.scheme}://{address.netloc.rpartition('@')[2]}"
    return f"http://127.0.0.1:{st.get_option('server.port')}"


def _key(space: Workspace) -> tuple[str, str]:
    """The one for the snippets, if they need one, and a sentence."""
    if space.guest.token:
        return space.guest.token, "The one above. It opens your private space, so do not share it."
    if not space.guest.is_operator:
        return "YOUR_ACCESS_KEY", "Your access key, as you signed in with. It is never passed on."
    if space.settings.use_endpoint:
        return "", "Memory Lab needs none. Keep your application's own, which is passed on."
    return "unused", "None is needed. If your client insists on one, any text will do."


def _destination(space: Workspace) -> str:
    if space.settings.use_endpoint:
        return f"To {space.settings.endpoint.host}, with the model that your application names."
    advice = " For real replies, connect an endpoint in Settings." * space.guest.is_operator
    return (
        "To the quoting reader, which is no language model: it only quotes its prompt, and calls "
        f"no tools.{advice}"
    )
