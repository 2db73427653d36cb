"""Learn: short lessons, each one idea, a prediction, a live picture and one thing to try."""

import streamlit as st

from memory_core.ui.frame import plain_errors
from memory_core.ui.learn import overview, shelf, slide
from memory_core.ui.learn.address import WHAT_IF, go, read_place
from memory_core.ui.learn.look import dress
from memory_core.ui.learn.what_if import draw_what_if

dress()
page = st.container(key="learn")

run = None
with page, plain_errors():
    overview.take_upload()
    if id := st.query_params.get("lesson"):
        run = shelf.opened(id)
with page:
    if run is None or id is None:
        if st.query_params:
            go()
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
