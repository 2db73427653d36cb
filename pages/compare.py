"""Compare: learn which policy and budget to use, what it will forget and what it will cost."""

from functools import partial

import streamlit as st

from memory_core.policies.spec import parse_spec
from memory_core.ui.common import uploads, widgets
from memory_core.ui.common.html import join_html, note
from memory_core.ui.common.links import remember_url, restore_url
from memory_core.ui.common.settings_forms import may_embed
from memory_core.ui.common.styles import page_stylesheet
from memory_core.ui.common.widgets import stoppable
from memory_core.ui.common.workspace import workspace
from memory_core.ui.compare import controls, facts, prices, runs, view
from memory_core.ui.compare.addresses import Addresses
from memory_core.ui.compare.budgets import split_budgets_in_url
from memory_core.ui.compare.first_answer import search
from memory_core.ui.compare.panel import is_open, panel, panel_button
from memory_core.ui.compare.question import read_question, set_param
from memory_core.ui.compare.report import answer_html, report_html
from memory_core.ui.compare.sources import Source, is_said, load, study_of

space = workspace()
settings = space.settings
restore_url("compare")
split_budgets_in_url()
st.html(page_stylesheet("compare"))
click = widgets.listen_for_click()
if click and click.action == runs.SORT:
    set_param(runs.SORT, runs.order_after(click, st.query_params.get(runs.SORT, "")))

bar = st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall", key="compare_bar")
stage = st.container(horizontal=True, wrap=False, gap="small", key="compare_stage")
main = stage.container(gap="xsmall", key="compare_main")
status = main.container(gap="xsmall", key="compare_status")
with status:
    question, tools = read_question(), uploads.definitions_in_url()
with bar:
    source, title = controls.source_choice(space.memory)
    uploads.upload_button(takes_several=True)
    controls.goal_inputs(question)
    model_bar = st.container(
        horizontal=True, vertical_alignment="bottom", gap="xsmall", width="content"
    )
    panel_button("Policies", ":material/tune:")
    panel_button("Facts", ":material/checklist:", facts.facts_label(question))
    panel_button("Prices", ":material/payments:")
remember_url("compare")
if is_open("Policies"):
    with panel(stage, "Policies"):
        controls.draw_policies(question)
if is_open(controls.DEFINITIONS):
    with panel(stage, controls.DEFINITIONS):
        controls.draw_definitions()

with status:
    uploads.take_upload(lambda digest: controls.go_to(Source("upload", digest)))
    with stoppable((source, question.size, tools[0])) as progress:
        loaded = load(
            source, question.size, question.own, tools, space.memory, settings.counter, progress
        )
    if click and click.action == facts.MARK:
        facts.mark_clicked(click, question, loaded)
    if is_open("Facts"):
        with panel(stage, "Facts"):
            facts.draw_facts(question, loaded, partial(is_said, source, space.memory))
    terms = question.terms(loaded.conversations, settings.price_edits)
    with model_bar:
        prices.model_inputs(question, terms)
    if is_open("Prices"):
        with panel(stage, "Prices"):
            prices.draw_prices(question, space, loaded.conversations, terms)
    embeds = any(parse_spec(policy).needs_embedder for policy in question.policies)
    if embeds and not may_embed(space, repr(source)):
        st.stop()
    study = study_of(loaded, terms.rules, question.own, settings.embedder)
    work = source, question, tools[0], settings.price_edits
    comparison = search(work, study, terms, question.plan, loaded.available)

bar.download_button(
    "Report",
    lambda: report_html(title, comparison, loaded.available, loaded.notes),
    "memory-lab-compare.html",
    "text/html",
    icon=":material/download:",
    help="All of this as one HTML file that opens offline",
    on_click="ignore",
)
with main.container(key="results", gap="xsmall"):
    addresses = Addresses(comparison, source, tools[0])
    answer = answer_html(comparison, loaded.available, addresses.of_run)
    st.html(answer + join_html(map(note, loaded.notes)))
    controls.definitions_request(loaded)
    view.draw_tabs(comparison, addresses)
