"""Watch: point an application at the proxy, and see what its own memory sends."""

import streamlit as st

from memory_core.errors import StoreError
from memory_core.ui.bubbles import warning_box
from memory_core.ui.discretion import told
from memory_core.ui.frame import plain_errors
from memory_core.ui.live import keep_up, list_stamp
from memory_core.ui.paging import paged
from memory_core.ui.watch.card import draw_watch
from memory_core.ui.watch.pointing import draw_setup
from memory_core.ui.workspace import workspace

PAGE = 5
STEPS = """1. Talk to your application until it forgets something.
2. Press **Inspect**, type what was lost into **Find**, and press **Must remember this**.
3. Fix the application, **Start a new recording**, and say the same messages again.
4. **Run my checks** says whether the fix holds.
"""

space = workspace()
keep_up(lambda: (space.watches.stamp(), list_stamp(space)))
setup, recordings = st.columns([6, 7], gap="medium")
with setup, st.container(key="pointing", border=True, gap="xsmall"), plain_errors():
    draw_setup(space)

with recordings, plain_errors():
    if trouble := space.watches.trouble:
        why = told(StoreError(trouble), space.guest)
        st.html(warning_box("Calls pass through, and wait to be recorded.", why))
    watches = space.watches.all()
    if not watches:
        st.info("**Waiting for the first call.** It shows here as it happens.")
    cards = st.container()
    # By name within a page, so that two busy applications do not keep changing places.
    for watch in sorted(paged(watches, PAGE, "watches"), key=lambda each: each.name):
        with cards.container(border=True, gap="xsmall"), plain_errors():
            draw_watch(watch, space)
    st.markdown(STEPS)
