"""Checks: run scenarios against policies, or against what an application really sent."""

import streamlit as st

from memory_core.policies.spec import parse_spec
from memory_core.scenarios.playing import PlayOptions
from memory_core.ui.checks import controls, results, storage
from memory_core.ui.checks.detail import draw_download, draw_editor, draw_result
from memory_core.ui.checks.form import new_check_button
from memory_core.ui.checks.grid import chosen_cell, grid_html, tally
from memory_core.ui.checks.results import READER
from memory_core.ui.checks.transfer import zipped_suite
from memory_core.ui.common.html import div, note
from memory_core.ui.common.links import remember_url, restore_url
from memory_core.ui.common.settings_forms import may_embed
from memory_core.ui.common.widgets import Stopped, listen_for_click, stoppable
from memory_core.ui.common.workspace import workspace

space = workspace()
settings = space.settings
restore_url("checks")

screen = st.container(key="screen", height=600, border=False, gap="xsmall")
click = listen_for_click()
with screen.container(horizontal=True, wrap=False, vertical_alignment="center", gap="xsmall"):
    suite = controls.suite_choice()
    saved, recording = results.rows_of(storage.read_suite(suite)), controls.recording_choice(space)
    rows = controls.rows_to_observe(saved) if recording and suite == storage.MINE else saved
    runs, policies, batch = list(results.runs_of(rows, ())), list[str](), results.Batch()
    if not recording:
        policies = controls.policies_choice(list(dict.fromkeys(run.policy for _, run in runs)))
        runs = list(results.runs_of(rows, policies))
        batch = controls.batch_choice(space, len(runs))
    st.space("stretch")
    new_check_button(policies, bool(recording))
    controls.upload_button()
    st.download_button(
        "Download all",
        lambda: zipped_suite(suite, policies),
        "memory-lab-checks.zip",
        icon=":material/download:",
        help="For memory-lab check or pytest, or to upload here again",
        on_click="ignore",
        disabled=not saved,
    )
remember_url("checks")

with screen:
    controls.draw_upload_remarks()
    if saved and not rows:
        st.info(
            "None of your checks is for an application yet. Press **New check**, or **Must "
            "remember this** on a recorded message in Inspect."
        )
        st.stop()
    if not rows:
        st.info(
            "You have no checks yet. Press **New check**, or upload one. From a conversation: "
            "press **Save as check** in Chat, or **Must remember this** on a message in Inspect."
        )
        st.stop()
    embeds = not recording and any(parse_spec(run.policy).needs_embedder for _, run in runs)
    if embeds:
        with st.container(horizontal=True, vertical_alignment="center"):
            batch = batch._replace(may_embed=may_embed(space, f"checks:{suite}"))
    options = PlayOptions(counter=settings.counter, embedder=settings.embedder)
    options = options if batch.name == READER else options._replace(model=settings.model)
    try:
        with stoppable((suite, recording, tuple(policies), batch.name)) as progress:
            if recording:
                grid = results.observed(rows, *recording, space.memory, settings.counter, progress)
            else:
                grid = results.simulated(rows, policies, options, batch, progress)
    except Stopped:  # So that the slow check can be changed or deleted.
        grid = (
            results.unobserved(rows)
            if recording
            else results.cached_only(rows, policies, options, batch)
        )

chosen = chosen_cell(grid, click)
row = rows[chosen[0]]
with screen.container(key="picture", horizontal=True, wrap=False, height="stretch"):
    with st.container(key="inspect_prompt_board", border=True, height="stretch", gap="xsmall"):
        basis = "Observed." if recording else "Simulated."
        if suite == storage.CLASSIC and not recording:
            basis += " The frameworks are our emulations."
        st.html(note(f"{tally(grid)} {basis} Click a cell to see why."))
        st.html(grid_html(grid, chosen))
    with st.container(key="check_detail", border=True, height="stretch", gap="xsmall"):
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            st.html(div("ml-title ml-two-lines", row.title))
            part = controls.part_choice()
        if part == "Edit":
            draw_editor(row.check_file)
        else:
            draw_result(row, grid.cells.get(chosen))
            model = None if batch.name == READER else settings.endpoint.name
            draw_download(row, policies, recording, settings.counter, model)
remember_url("checks")
