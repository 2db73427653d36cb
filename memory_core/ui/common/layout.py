"""What surrounds every page: the styles, the sign-in check, and plain words for errors."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

import streamlit as st

from memory_core.engine import new_id
from memory_core.errors import MemoryCoreError, StoreError
from memory_core.hosting.auth import Guest, NotAdmitted
from memory_core.hosting.tenant import HOURS
from memory_core.ui.common.escaping import escape_markdown
from memory_core.ui.common.html import render
from memory_core.ui.common.navigation import draw_signpost
from memory_core.ui.common.redaction import redact_error
from memory_core.ui.common.refresh import reserve_timer_place
from memory_core.ui.common.session import admit, current_auth, is_admitted
from memory_core.ui.common.styles import common_stylesheet, page_stylesheet, read_asset
from memory_core.ui.common.widgets import Stopped
from memory_core.ui.common.workspace import Workspace

# Plotly uses pandas if it is among the loaded modules, even while another session is still
# importing it. So it is loaded whole before any page runs.
import_module("pandas")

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


def run_page(page: st.Page) -> None:
    """Draw a page for an admitted guest. Anybody else sees only a request to sign in."""
    reserve_timer_place()
    st.html(common_stylesheet() + page_stylesheet("navigation"))
    st.logo(read_asset("logo.svg"))
    with error_boundary():
        guest = Workspace(admit()).guest
        if not guest.is_operator:
            _draw_badge(guest)
        draw_signpost(page.title)
        page.run()


def require_admission() -> None:
    """Leave a dialog if the guest is no longer admitted. A dialog runs without its page."""
    if not is_admitted():
        st.rerun()


@contextmanager
def error_boundary() -> Iterator[None]:
    """End the block at an error, and show a sentence in place of a traceback."""
    try:
        yield
    except Stopped:
        pass
    except NotAdmitted:
        st.html(_NO_NAVIGATION)
        st.html(render("common.sign_in"))
    except MemoryCoreError as error:
        show_error(_error_text(error))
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
    st.error(escape_markdown(sentence), icon=":material/error:")


def delete_button(key: str, warning: str, delete: Callable[[], object]) -> None:
    """Draw a Delete button that shows `warning`, and calls `delete` once that is confirmed."""
    with st.popover("Delete", key=f"ask:{key}"), error_boundary():
        st.write(warning)
        if st.button("Delete for good", type="primary", key=f"delete:{key}"):
            delete()
            st.rerun()


def _draw_badge(guest: Guest) -> None:
    """Show who is here in a corner of the navigation bar, so that no page loses room to it."""
    st.html(_ROOM_FOR_BADGE)
    if guest.token:
        st.html(render("common.visitor_badge", HOURS))
        return
    st.html(render("common.tenant_badge", guest.tenant))
    listener = st.components.v2.component("memory_lab_sign_out", js=_ON_SIGN_OUT)
    listener(key="sign_out", on_heard_change=lambda: None)


def _error_text(error: MemoryCoreError) -> str:
    try:
        return redact_error(error, current_auth().guest)
    except StoreError:  # The store never opened, so nobody has been admitted.
        return str(error)
