"""Explore: drag a budget, and watch each policy choose what leaves."""

from functools import partial

import streamlit as st

from memory_core.policies.spec import parse_spec
from memory_core.ui.common import links, uploads
from memory_core.ui.common.budget import budget_slider
from memory_core.ui.common.layout import error_boundary
from memory_core.ui.common.navigation import lead_on_with
from memory_core.ui.common.settings_forms import may_embed
from memory_core.ui.common.styles import page_stylesheet
from memory_core.ui.common.widgets import is_stopped
from memory_core.ui.common.workspace import workspace
from memory_core.ui.explore import requests
from memory_core.ui.explore.address import MOST_ROWS, chosen_policy, read_choice, rows_of
from memory_core.ui.explore.editor import draw_editor, edited_row
from memory_core.ui.explore.pieces import Pieces, load
from memory_core.ui.explore.viewer import Viewer, offline_page
from memory_core.ui.sources import (
    History,
    Source,
    address_of,
    draw_file_notes,
    go_to,
    source_choice,
)

SAMPLE = Source("sample", "coding-agent.1")

space = workspace()
if "lane" in st.query_params:  # Streamlit leaves this address behind on its way to Chat.
    st.query_params.clear()
links.restore_url("explore")
st.html(page_stylesheet("explore"))

bar = st.container(horizontal=True, vertical_alignment="center", gap="small", key="explore_bar")
with bar:
    source, title = source_choice(space.memory, ("budget", "tools"), SAMPLE, always=("policy",))
    uploads.upload_button()

# All that may come and go stands in one place, so that the viewer below keeps its own.
notices = st.container(key="explore_notices")
with notices:
    uploads.take_upload(lambda digest: go_to(Source("upload", f"{digest}.1"), ("policy",)))
    history = History(source, space)
    exploration = load(history)
    choice = read_choice(exploration)
    draw_file_notes(source)

with bar:
    budget_slider(choice.budget, exploration.largest_prompt, partial(requests.set_budget, choice))
stage = st.container(horizontal=True, wrap=False, gap="small", key="explore_stage")
picture = stage.container(key="explore_picture", gap=None)
with stage, error_boundary():
    choice = draw_editor(choice)
links.remember_url("explore")

dragged = requests.dragged_budget(choice)
shown = choice._replace(budget=dragged or choice.budget)
rows, place = rows_of(shown, exploration), requests.place_in_url()
step = {"step": place["step"]} if "step" in place else {}
lead_on_with(address_of(source) | chosen_policy(rows) | step)
with notices:
    embeds = any(parse_spec(row.spec).needs_embedder for row in rows)
    is_allowed = not embeds or may_embed(space, repr(source))

# Reading the session's state ends this run if a newer one has begun, and so drops its work.
pieces = Pieces(history, exploration, is_allowed, lambda _: is_stopped(requests.WORK))
is_paused = is_stopped(requests.WORK)
with picture:
    viewer = Viewer(partial(requests.carry_out, choice))
viewer.send(
    pieces.plan(
        rows,
        shown.budget,
        place=place,
        editing=edited_row(choice),
        may_add=len(choice.policies) < MOST_ROWS,
        is_stopped=is_paused,
    )
)
viewer.send(pieces.history())
for row in rows:
    viewer.send(pieces.row(row, only_if_ready=is_paused))

bar.download_button(
    "HTML",
    partial(offline_page, title, viewer.pieces),
    "memory-lab-explore.html",
    "text/html",
    icon=":material/download:",
    help="This view as one file that plays offline",
    on_click="ignore",
)
# A dialog's buttons would have to wait for the curves.
with notices:
    has_dialog = requests.open_dialog(title, exploration, rows, pieces)
for points in pieces.curves(rows, only_if_ready=is_paused or has_dialog or bool(dragged)):
    viewer.send(points)
