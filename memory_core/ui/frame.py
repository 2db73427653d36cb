"""What surrounds every page: the styles, and plain words in place of tracebacks."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files

import streamlit as st
from streamlit import net_util

from memory_core.engine import new_id
from memory_core.errors import MemoryCoreError, StoreError
from memory_core.hosting.auth import NotAdmitted
from memory_core.ui.admission import admit, is_admitted, ticket
from memory_core.ui.badge import badge_html
from memory_core.ui.discretion import told
from memory_core.ui.literal import in_markdown
from memory_core.ui.live import reserve_timer_place
from memory_core.ui.palette import FAULT, GREY, LOOKS
from memory_core.ui.progress import Stopped
from memory_core.ui.workspace import Workspace

_SIGN_IN = (
    '<div class="ml-empty ml-shut"><h2>Please sign in</h2><p>Access to this dashboard has changed '
    'since you opened this tab.</p><a href="">Reload and sign in</a></div>'
)

# These are sent only where they apply. Asking with body:has() would slow every change of a page.
_NO_NAVIGATION = (
    '<style>[data-testid="stTopNavLink"], [data-testid="stTopNavSection"] { visibility: hidden }'
    "</style>"
)
_ROOM_FOR_BADGE = (
    '<style>[data-testid="stToolbar"] { padding-right: 13.5rem !important }'
    '[data-testid="stToolbar"] > div > :last-child { min-width: 7rem }'
    ".st-key-sign_out { display: none }</style>"
)

# The sign-in page posts to this channel. The run that follows clears the screen of a second tab.
_ON_SIGN_OUT = """
export default function ({ setTriggerValue }) {
  const channel = new BroadcastChannel("memory-lab-signed-out")
  channel.onmessage = () => setTriggerValue("heard", Date.now())
  return () => channel.close()
}
"""

_log = logging.getLogger("memory_core")


def stay_local() -> None:
    """Streamlit asks an outside service for this machine's address on seeing a foreign Origin."""
    net_util.get_external_ip = lambda: None  # type: ignore[assignment]


@cache
def own_stylesheet(page: str) -> str:
    """Return the rules that one page adds, from `style.css` in its package."""
    rules = (files(__package__) / page / "style.css").read_text(encoding="utf-8")
    return f"<style>{rules}</style>"


@cache
def stylesheet() -> str:
    colours = "".join(f".ml-{kind}{{--kind:{look.colour}}}" for kind, look in LOOKS.items())
    colours += f".ml-bubble.ml-brought{{--kind:{LOOKS['recalled'].colour}}}"
    rules = (files(__package__) / "style.css").read_text(encoding="utf-8")
    return f"<style>:root{{--ml-grey:{GREY};--ml-fault:{FAULT}}}{colours}{rules}</style>"


def run_framed(page: Callable[[], object]) -> None:
    """For an admitted guest. Anybody else sees only a request to sign in."""
    reserve_timer_place()
    st.html(stylesheet())
    st.logo((files(__package__) / "logo.svg").read_text(encoding="utf-8"))
    with plain_errors():
        guest = Workspace(admit()).guest
        if badge := badge_html(guest):
            st.html(_ROOM_FOR_BADGE)
            st.html(badge)
        if not (guest.is_operator or guest.token):
            listener = st.components.v2.component("memory_lab_sign_out", js=_ON_SIGN_OUT)
            listener(key="sign_out", on_heard_change=lambda: None)
        page()


def stay_admitted() -> None:
    """Begins a dialog, which Streamlit runs again without the page around it."""
    if not is_admitted():
        st.rerun()


@contextmanager
def plain_errors() -> Iterator[None]:
    """Ends the block at an error, and says what happened."""
    try:
        yield
    except Stopped:
        pass
    except NotAdmitted:
        st.html(_NO_NAVIGATION)
        st.html(_SIGN_IN)
    except MemoryCoreError as error:
        show_error(_sentence(error))
        if isinstance(error, StoreError):
            # Any click runs the page again, and several parts of it may each offer one.
            st.button("Try again", icon=":material/refresh:", key=f"retry:{new_id()}")
    except Exception as error:
        _log.exception("A page failed")
        show_error(
            f"Memory Lab hit a fault of its own ({type(error).__name__}). Stored conversations "
            "are safe. Reload the page; the terminal has details for a bug report."
        )


def show_error(sentence: str) -> None:
    st.error(in_markdown(sentence), icon=":material/error:")


def _sentence(error: MemoryCoreError) -> str:
    try:
        return told(error, ticket().guest)
    except StoreError:  # The store never opened, so the gate has let nobody in.
        return str(error)
