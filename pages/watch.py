"""Watch: point an application at the proxy, and see what its own memory sends."""

import streamlit as st

from memory_core.errors import StoreError
from memory_core.ui.common.html import warning_box
from memory_core.ui.common.layout import error_boundary
from memory_core.ui.common.redaction import redact_error
from memory_core.ui.common.refresh import list_stamp, refresh_on_change
from memory_core.ui.common.widgets import paged
from memory_core.ui.common.workspace import workspace
from memory_core.ui.watch import draw_setup, draw_watch

PAGE = 5
STEPS = """1. Talk to your application until it forgets something.
2. Press **Inspect**, type what was lost into **Find**, and press **Must remember this**.
3. Fix the application, **Start a new recording**, and say the same messages again.
4. **Run my checks** says whether the fix holds.
"""

space = workspace()
refresh_on_change(lambda: (space.watches.stamp(), list_stamp(space)))
setup, recordings = st.columns([6, 7], gap="medium")
with setup, st.container(key="watch_setup", border=True, gap="xsmall"), error_boundary():
    draw_setup(space)

with recordings, error_boundary():
    if trouble := space.watches.trouble:
        why = redact_error(StoreError(trouble), space.guest)
        st.html(warning_box("Calls pass through, and wait to be recorded.", why))
    named = st.session_state["name"].strip()
    watches = sorted(space.watches.all(), key=lambda each: each.name != named)
    if not watches:
        st.info("**Waiting for the first call.** It shows here as it happens.")
    cards = st.container()
    # The rest go by name within a page, so that two busy applications do not keep changing places.
    shown = paged(watches, PAGE, "watches")
    for watch in sorted(shown, key=lambda each: (each.name != named, each.name)):
        with cards.container(border=True, gap="xsmall"), error_boundary():
            draw_watch(watch, space)
    st.markdown(STEPS)
