"""Learn: short lessons, each one idea, a prediction, a live picture and one thing to try."""

import streamlit as st

from memory_core.ui.common.layout import error_boundary
from memory_core.ui.common.styles import KIND_STYLES, WHOLE_PROMPT, page_stylesheet
from memory_core.ui.learn import catalog, overview, slide
from memory_core.ui.learn.navigation import WHAT_IF, go_to, listen_for_keys, read_place
from memory_core.ui.learn.what_if import draw_what_if

colours = f"--whole:{WHOLE_PROMPT};--accent:{KIND_STYLES['user'].colour}"
st.html(page_stylesheet("learn", f".st-key-learn{{{colours}}}"))
listen_for_keys()
page = st.container(key="learn")

run = None
with page, error_boundary():
    overview.take_upload()
    if id := st.query_params.get("lesson"):
        run = catalog.load(id)
with page:
    if run is None or id is None:
        if st.query_params:
            go_to()
        overview.draw_overview()
    else:
        place = read_place(id, run.lesson)
        slide.draw_heading(run, place)
        if run.falsehoods:
            slide.draw_falsehoods(run)
        if place.step == WHAT_IF:
            draw_what_if(run, place)
        else:
            slide.draw_slide(run, place)
