"""Draws Inspect's charts, the chosen step's prompt, the tables below them, and its report."""

import json
from collections.abc import Callable, Sequence

import plotly.graph_objects as go
import streamlit as st
from markupsafe import Markup

from memory_core.analysis.timeline import Moment, Timeline
from memory_core.messages import counted
from memory_core.policies.reasons import defects_sentence
from memory_core.ui.checks.form import remember_button
from memory_core.ui.common.bubbles import message_bubble
from memory_core.ui.common.escaping import unique_labels
from memory_core.ui.common.html import (
    NO_HTML,
    chart_html,
    column,
    divider,
    note,
    offline_document,
    render,
    scrolling,
)
from memory_core.ui.common.widgets import page_choice, paged, url_tabs
from memory_core.ui.inspect.controls import show_step
from memory_core.ui.inspect.figures import band_html, latency_figure
from memory_core.ui.inspect.prompt_panel import PAGE, heading_html, page_count, prompt_html
from memory_core.ui.inspect.sections import recall_html, summary_html, version_at, version_labels

_NO_TOOLBAR = {"displayModeBar": False}
_NEAR_VERSIONS = 200
_MOST_JSON = 200_000


def summary(timeline: Timeline) -> str:
    """Say how many turns, steps and problems there are, and whether they really happened."""
    moments, past = timeline.moments, timeline.past
    observed = sum(moment.step.observed for moment in moments)
    kind = "all observed" if observed == len(moments) else "all simulated"
    if 0 < observed < len(moments):
        kind = f"{observed:,} observed"
    missed = len(timeline.cache_misses)
    cut = len(timeline.truncated)
    faulty = sum(bool(moment.problems) for moment in moments)
    altered = (each for moment in moments for each in moment.step.stored.altered)
    rewrites = (x for x in altered if x.kind == "rewritten" and timeline.changes_text(x))
    rewritten = len({each.seq for each in rewrites} - {None})
    return (
        f"{counted(past.state.turn, 'turn')}, {counted(len(moments), 'step')} ({kind}), "
        f"{counted(len(past.evictions), 'eviction')}, "
        + (f"{rewritten:,} rewritten, " if rewritten else "")
        + (f"{counted(faulty, 'step')} with a problem" if faulty else "no problems")
        + (f", {missed:,} cache miss{'es' if missed > 1 else ''}" if missed else "")
        + (f", {counted(past.defects, 'message')} left out as defects" if past.defects else "")
        + (f", {counted(cut, 'prompt')} cut by the endpoint" if cut else "")
    )


def cost(timeline: Timeline) -> str:
    prompts, summariser = timeline.input_tokens, timeline.summariser_tokens
    sentence = f"Cost: the prompts add up to {counted(prompts, 'token')}."
    if summariser:
        sentence = (
            f"Cost: {counted(prompts + summariser, 'token')}, of which {prompts:,} are prompts "
            f"and {summariser:,} what the model read and wrote to summarise."
        )
    if unsent := sum(moment.step.too_large is not None for moment in timeline.moments):
        sentence += f" That leaves out {counted(unsent, 'prompt')} that could not fit."
    return f"{sentence} {defects_sentence(timeline.past.defects)}".rstrip()


def draw_charts(figure: go.Figure, timeline: Timeline, index: int) -> None:
    def choose() -> None:
        # A second click on the same point unselects it, and so reports none.
        for point in st.session_state["timeline"]["selection"]["points"]:
            st.session_state["clicked_step"] = point.get("customdata")
        if (chosen := st.session_state.get("clicked_step", -1)) in range(len(timeline.moments)):
            show_step(timeline.moments[chosen].step)

    with st.container(key="inspect_charts", height="stretch", gap=None):
        st.plotly_chart(
            figure,
            height="stretch",
            key="timeline",
            on_select=choose,
            selection_mode="points",
            config=_NO_TOOLBAR,
        )
        st.html(band_html(index, len(timeline.moments)))


def draw_panel(timeline: Timeline, moment: Moment, found: Sequence[int]) -> Callable[[], Markup]:
    """Draw the prompt, its summary or its recall. Return what renders that for the report."""
    wanted = set(found)
    with st.container(border=True, key="inspect_prompt", height="stretch", gap="xsmall"):
        st.html(heading_html(timeline, moment))
        part, version = _part_choice(timeline, moment)
        slot = st.empty()
        if part == "Summary":
            inside = summary_html(timeline, timeline.past.summaries[version], wanted)
        elif part == "Recall":
            inside = recall_html(timeline, moment, wanted)
        else:
            page = page_choice(page_count(moment), "prompt_page")
            inside = prompt_html(timeline, moment, wanted, page, action=remember_button)
        slot.html(scrolling(inside))
    opening = (
        NO_HTML if part == "Prompt" else divider(part.lower()) + inside + divider("the prompt")
    )
    return lambda: opening + prompt_html(timeline, moment, wanted)


def draw_json_button(moment: Moment) -> None:
    popover = st.popover("Copy JSON", key="json", on_change="rerun")
    if popover.open:
        prompt = moment.step.prompt
        request = {"messages": prompt.messages, **({"tools": prompt.tools} if prompt.tools else {})}
        text = json.dumps(request, ensure_ascii=False, indent=2)
        with popover, st.container(width=560):
            st.download_button("Download", text, "prompt.json", on_click="ignore")
            if len(text) <= _MOST_JSON:
                st.code(text, language="json", wrap_lines=True, height=380)
            else:
                st.caption("This prompt is too long to show here.")


def draw_window(timeline: Timeline) -> None:
    """Draw the messages of a conversation that has no step yet."""
    past = timeline.past
    st.info("No model call has been made in this conversation yet. These are its messages.")
    reasons = {e.seq: e.explanation for e in past.evictions if e.returned_at is None}
    bubbles = (
        message_bubble(m, why=reasons.get(m.seq, ""), classes="ml-out" if m.seq in reasons else "")
        for m in past.messages[-PAGE:]
    )
    st.html(column(bubbles))


def draw_details(timeline: Timeline) -> None:
    evictions, messages = timeline.past.evictions, timeline.past.messages
    st.html(note(cost(timeline)))
    table = st.expander(f"All evictions ({len(evictions):,})", key="evictions", on_change="rerun")
    if table.open and evictions:
        with table:
            listed = paged(evictions, PAGE, "eviction_page")
        # Not a dataframe, whose CSV download would hand message text to a spreadsheet as formulas.
        bubbles = (
            message_bubble(
                messages[eviction.seq],
                tags=[f"↩ back at turn {eviction.returned_at}"] if eviction.returned_at else [],
                why=eviction.explanation,
                classes="ml-out",
                action=remember_button(messages[eviction.seq]),
                seq=True,
            )
            for eviction in listed
        )
        table.html(column(bubbles))
    timed = [m for m in timeline.moments if {"model", "first_token_seconds"} <= set(m.step.report)]
    if timed:
        st.plotly_chart(latency_figure(timed), height=300, config=_NO_TOOLBAR)


def report_html(title: str, intro: Markup, figure: go.Figure, band: Markup, panel: Markup) -> str:
    """Render the view as one HTML file that opens offline."""
    chart = chart_html(go.Figure(figure).update_layout(xaxis_title_text="turn"), 680)
    return offline_document(title, intro, render("inspect.report", chart, band, panel))


def _part_choice(timeline: Timeline, moment: Moment) -> tuple[str, int]:
    """Draw the choice of what the panel shows. Return it, and the summary version's index."""
    summaries = timeline.past.summaries
    searched = timeline.recalls or any(m.step.stored.missed for m in timeline.moments)
    available = {"Prompt": True, "Summary": summaries, "Recall": searched}
    parts = [part for part, is_available in available.items() if is_available]
    if not parts[1:]:
        return "Prompt", 0
    asked = st.query_params.get("show", "").capitalize()
    part = asked if asked in parts else "Prompt"
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        url_tabs("show", parts, part, key="part")
        if part != "Summary":
            return part, 0
        labels, current = unique_labels(version_labels(summaries)), version_at(summaries, moment)
        near = labels[max(current - _NEAR_VERSIONS, 0) : current + _NEAR_VERSIONS]
        key = f"version:{moment.index}:{len(labels)}"
        label = st.selectbox(
            "Version", near, near.index(labels[current]), key=key, label_visibility="collapsed"
        )
    return part, labels.index(label)
