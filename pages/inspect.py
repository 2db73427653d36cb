"""Inspect: step through a conversation, and see what each prompt held and what had left."""

from functools import partial

import streamlit as st

from memory_core.policies.spec import DEFAULT_POLICY, parse_spec
from memory_core.ui.checks.form import REMEMBER, CheckSource, form_if_open, open_form
from memory_core.ui.common import links, uploads
from memory_core.ui.common.html import note
from memory_core.ui.common.layout import error_boundary
from memory_core.ui.common.links import remember_url, restore_url
from memory_core.ui.common.navigation import lead_on_with
from memory_core.ui.common.refresh import conversation_stamp, refresh_on_change
from memory_core.ui.common.settings_forms import may_embed
from memory_core.ui.common.styles import page_stylesheet
from memory_core.ui.common.widgets import listen_for_click
from memory_core.ui.common.workspace import workspace
from memory_core.ui.inspect import controls, to_explore, view
from memory_core.ui.inspect.figures import band_html
from memory_core.ui.inspect.prompt_panel import answer_html, heading_html
from memory_core.ui.inspect.timelines import load
from memory_core.ui.sources import (
    Source,
    address_of,
    draw_file_notes,
    go_to,
    has_record,
    source_choice,
)

space = workspace()
restore_url("inspect")
st.html(page_stylesheet("inspect"))

screen = st.container(key="screen", height=600, border=False, gap="xsmall")
row = partial(
    screen.container, horizontal=True, wrap=False, vertical_alignment="center", gap="xsmall"
)
with row(key="inspect_choices"):
    source, title = source_choice(space.memory, ("policy", "tools"))
    uploads.upload_button()
    policy_place = st.container(width="content")
    budget_place = st.container(key="inspect_budget", width=250)
    query = controls.find_box()
with screen:
    # Out of the URL at once, or coming back to Inspect would lead to Explore again.
    fork = controls.policy_in("fork")
    st.query_params.pop("fork", None)
remember_url("inspect")
# Compare reads stored conversations and files, but not a played example or check.
lead_on_with(address_of(source) if source.kind == "conversation" or source.file_key else {})
if source.kind == "conversation":
    refresh_on_change(lambda: conversation_stamp(space, source.name))

shown = policy = None
with screen, error_boundary():
    uploads.take_upload(lambda digest: go_to(Source("upload", f"{digest}.1")))
    policy = controls.policy_in("policy")
    if policy and fork:
        to_explore.redirect(source, policy, fork)
    if policy:  # Before the replay, so that another can be chosen while that runs.
        with policy_place:
            controls.policy_choice(policy, has_record(source))
    specs = policy, source.own_policy
    embeds = any(spec and parse_spec(spec).needs_embedder for spec in specs)
    if not embeds or may_embed(space, repr(source)):
        shown = load(source, policy, space)
        if fork:
            to_explore.redirect(source, shown.timeline.past.state.spec, fork)
if not policy and (shown or source.file_key):
    own = shown.timeline.past.state.spec if shown else DEFAULT_POLICY
    with policy_place:
        controls.policy_choice(own, shown is not None and has_record(source))
if shown is None:
    st.stop()

timeline = shown.timeline
if not timeline.past.messages:
    is_unknown = source.kind == "conversation" and not timeline.past.state.entries
    fact = "No such conversation is stored" if is_unknown else "This conversation has no messages"
    screen.info(f"{fact}. Choose another, or say something in Chat.")
    screen.page_link(links.CHAT, label="Go to Chat", icon=links.ICONS[links.CHAT])
    st.stop()

with screen:
    draw_file_notes(source)
    # In a place of its own, so that what follows keeps its place whether or not Find must work.
    waiting = st.container(key="finding")
answer = partial(
    shown.find, query, st.query_params.get("as") == "fact", controls.step_in_url(timeline)
)
finding = answer() if query else None
found = finding.seqs if finding else []
answer_place = screen.html(answer_html(finding.answer)) if finding else None


def add_remedy() -> None:
    """Add what would have kept the message. Call it last, since its replays are slow."""
    if shown and answer_place and finding and finding.to_remedy is not None:
        with waiting:
            shown.work_out_remedy(finding.to_remedy)
        answer_place.html(answer_html(answer().answer))


if not timeline.moments:
    with screen:
        view.draw_window(timeline)
    add_remedy()
    st.stop()

start = 0 if source.kind == "upload" else len(timeline.moments) - 1
if finding and finding.step is not None:
    start = finding.step
bar = row(key="inspect_steps")
with bar:
    index = controls.step_choice(timeline, start)
    moment = timeline.moments[index]
    st.html(note(view.summary(timeline)), width=250)
    view.draw_json_button(moment)
    to_explore.draw_link(source, timeline, moment)
if policy or not has_record(source):
    with budget_place:
        controls.budget_choice(timeline, moment.step)

with screen, st.container(key="picture", horizontal=True, wrap=False, height="stretch"):
    figure = shown.figure(tuple(found))
    view.draw_charts(figure, timeline, index)
    whole_panel = view.draw_panel(timeline, moment, found)
remember_url("inspect")


def report() -> str:
    panel = heading_html(timeline, moment) + whole_panel()
    intro = note(view.summary(timeline))
    if query:
        intro += note(f"Find: {query}") + answer_html(answer().answer)
    return view.report_html(title, intro, figure, band_html(index, len(timeline.moments)), panel)


bar.download_button(
    "HTML",
    report,
    "memory-lab-inspect.html",
    "text/html",
    icon=":material/download:",
    help="This view as one file that opens offline",
    on_click="ignore",
)
view.draw_details(timeline)
if (click := listen_for_click()) and click.action == REMEMBER:
    open_form("inspect", click.number)
recording = {} if policy or source.kind == "scenario" else {source.kind: source.name}
turn = moment.step.turn if "step" in st.query_params else None
if not form_if_open("inspect", lambda: [CheckSource(title, timeline.past, turn, query, recording)]):
    add_remedy()
