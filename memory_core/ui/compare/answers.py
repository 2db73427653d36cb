"""Compare's tab that asks a real model whether its answers change under the advised policy."""

from typing import Any, NamedTuple

import streamlit as st

from memory_core.analysis.asking import Asker
from memory_core.analysis.compare import answer_check as checking
from memory_core.analysis.compare.comparison import Comparison
from memory_core.messages import counted
from memory_core.models.openai_model import OpenAIModel
from memory_core.policies.spec import in_words
from memory_core.ui.common import links
from memory_core.ui.common.ask_job import AskJob
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.escaping import escape_markdown
from memory_core.ui.common.html import note, render
from memory_core.ui.common.layout import show_error
from memory_core.ui.common.redaction import redact_error
from memory_core.ui.common.workspace import Workspace, workspace

TITLE = "Would the answer change?"

_JOB = "answer_job"
_MOST_STEPS = 200
_REPAINT_SECONDS = 0.3


class _Sample(NamedTuple):
    study: object
    """Held so that its id, which is in the cache's key, is not used again."""
    probes: list[checking.Probe]


_samples = TenantCache[_Sample]("answer_samples", 4, holds_conversations=True)
_askers = TenantCache[Asker]("askers", 16, holds_conversations=True)


def draw_answer_check(comparison: Comparison) -> None:
    """Draw the tab. While replies come in, this does not return, so call it last."""
    space, row = workspace(), checking.row_to_check(comparison)
    model = space.settings.model
    if row is None:
        st.html(note(checking.NOTHING_TO_CHECK))
        return
    st.html(render("answers.introduction", in_words(row.spec)))
    if comparison.study.lacks_tools:
        st.info(f"{checking.NEEDS_TOOLS} above.")
        return
    if not isinstance(model, OpenAIModel):
        st.info(
            "This takes a language model, and none is connected. The quoting reader is not one."
        )
        if space.guest.is_operator:
            links.draw_link(links.SETTINGS, "Connect one in Settings")
        return

    asker = _askers.get_or_make(model.fingerprint, lambda: Asker(model))
    asker.model = model  # Its key may have been mended since.
    job: AskJob | None = st.session_state.get(_JOB)
    running = job if job and not job.wait(0) else None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        limits = _limit_inputs(is_disabled=bool(running))
        place = st.container(horizontal=True, vertical_alignment="center")
    key = id(comparison.study), row.spec, comparison.terms, limits.steps
    probes = _samples.get_or_make(
        key, lambda: _Sample(comparison.study, checking.sample_steps(comparison, row, limits.steps))
    ).probes
    quote = checking.quote(probes, asker, model.name, comparison.terms, limits.dollars)
    st.html(note(quote.sentence(model) if probes else checking.NOTHING_TO_CHECK))

    if running:
        place.button("Stop", key="answers_stop", icon=":material/stop:", on_click=running.stop)
        bar, total = place.empty(), len(running.requests)
        while not running.wait(_REPAINT_SECONDS):
            done = running.progress[0]
            bar.progress(done / total, f"Waiting for reply {done + 1} of {total}")
        st.rerun()
    # A click counts only for the model and the prompts that it was offered with.
    offer = f"answers_send:{hash((model.fingerprint, *quote.requests))}"
    label = escape_markdown(f"Send to {model.name}")
    if quote.requests and place.button(label, offer, type="primary"):
        st.session_state[_JOB] = AskJob(asker, quote.requests, space.auth)
        st.rerun()
    _draw_outcomes(quote, asker, job, space)


def _limit_inputs(is_disabled: bool) -> checking.Limits:
    common: dict[str, Any] = {"width": 150, "disabled": is_disabled, "persist_state": "session"}
    steps = st.number_input(
        "At most, in steps", 1, _MOST_STEPS, checking.USUAL_STEPS, key="answer_steps", **common
    )
    dollars = st.number_input(
        "At most, in dollars", 0.0, None, checking.USUAL_DOLLARS, 0.5, key="answer_cap", **common
    )
    return checking.Limits(steps, dollars)


def _draw_outcomes(
    quote: checking.Quote, asker: Asker, job: AskJob | None, space: Workspace
) -> None:
    answers = (asker.answers.get(request) for request in quote.requests)
    if errors := [answer.error for answer in answers if answer and answer.error]:
        cause = redact_error(errors[-1], space.guest)
        show_error(f"{counted(len(errors), 'prompt')} got no reply. {cause}")
    if job and job.is_stopped and quote.requests:
        st.info("Stopped. The replies that came are kept, and the button sends only the rest.")
    if job and job.error:
        show_error(redact_error(job.error, space.guest))
    if outcomes := list(checking.outcomes_of(quote.probes, asker.answers)):
        table = checking.HEADER, checking.table_of(outcomes)
        st.html(render("answers.outcomes", checking.conclusion(outcomes), *table, checking.LEGEND))
