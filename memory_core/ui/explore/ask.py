"""The dialog "Ask the model": each row's prompt at one step is sent, and the replies compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import streamlit as st
from markupsafe import Markup

from memory_core.analysis.asking import Asker, Request
from memory_core.analysis.facts import Need
from memory_core.analysis.timeline import Timeline
from memory_core.engine import new_id, step_in_words
from memory_core.messages import counted
from memory_core.models.openai_model import OpenAIModel
from memory_core.models.reply import Model
from memory_core.ui.common.ask_job import AskJob
from memory_core.ui.common.escaping import escape_markdown
from memory_core.ui.common.html import render
from memory_core.ui.common.layout import error_boundary, require_admission, show_error
from memory_core.ui.common.redaction import redact_error
from memory_core.ui.common.session import is_admitted
from memory_core.ui.common.styles import page_stylesheet
from memory_core.ui.common.workspace import Workspace, workspace
from memory_core.ui.explore.ask_rows import Row, StepRows

_KEY = "asking"
_BRIEF_SECONDS = 0.3
# A click in a dialog does not interrupt a run, so a loop that repaints would never hear of Stop.
_TIMER = """
export default function ({ setTriggerValue }) {
  clearInterval(window.memoryLabAskTimer)
  const timer = (window.memoryLabAskTimer = setInterval(() => {
    const isIdle = document.querySelector('[data-test-script-state="notRunning"]')
    if (isIdle && !document.querySelector("button:active")) setTriggerValue("tick", Date.now())
  }, 400))
  return () => clearInterval(timer)
}
"""


@dataclass
class _Asking:
    """The open dialog's answers, which are for one model and one set of prompts."""

    asker: Asker
    requests: list[Request]
    job: AskJob | None = None
    id: str = field(default_factory=new_id)
    """Part of the button's key, so that a click counts only for the model that it named."""


def ask_dialog(timelines: Mapping[str, Timeline], seq: int, needed: Sequence[Need]) -> None:
    """Open the dialog. Nothing is sent until its own button is pressed.

    `timelines` are the rows' timelines of one history, by title. `seq` is the step's recorded
    reply, and `needed` are that step's needs. Closing the dialog runs the page again.
    """
    step: StepRows | None = None

    @st.dialog("Ask the model", width="large", on_dismiss=_forget)
    def dialog() -> None:
        nonlocal step
        require_admission()
        st.html(page_stylesheet("ask"))
        with st.container(key="ask_dialog"), error_boundary():
            step = step or StepRows(timelines, seq, needed)
            _draw(step, workspace())

    dialog()


def _forget() -> None:
    """Stop any sending, and drop the answers."""
    asking: _Asking | None = st.session_state.pop(_KEY, None)
    if asking and asking.job:
        asking.job.stop()


def _asking(model: Model, requests: list[Request]) -> _Asking:
    asking: _Asking | None = st.session_state.get(_KEY)
    if asking is None or asking.asker.model is not model or asking.requests != requests:
        _forget()
        asking = st.session_state[_KEY] = _Asking(Asker(model), requests)
    return asking


def _draw(step: StepRows, space: Workspace) -> None:
    asking = _asking(space.settings.model, step.requests)
    model, job = asking.asker.model, asking.job
    endpoint = model if isinstance(model, OpenAIModel) else None
    running = job if job and not job.wait(0) else None
    with st.container(horizontal=True, vertical_alignment="center", key="ask_controls"):
        if running:
            _draw_progress(running)
        else:
            _draw_offer(asking, endpoint, space)
    if job and job.error:
        show_error(redact_error(job.error, space.guest))
    is_acting = bool(step.recorded_calls)
    if endpoint is None:
        st.html(render("ask.about_reader", is_acting, _how_to_get_a_model(space)))
    with st.container(key="ask_rows", gap=None):
        st.html(render("ask.heading", step_in_words(step.step)))
        st.html(step.recorded_html())
        for row in step.rows:
            st.html(_row_html(step, row, asking, running, space))
    if endpoint:
        st.html(render("ask.about_model"))


def _draw_progress(job: AskJob) -> None:
    done, total = job.progress[0], len(job.requests)
    st.button("Stop", key="ask_stop", icon=":material/stop:", on_click=job.stop)
    st.progress(done / total, f"Waiting for reply {done + 1} of {total}")
    timer = st.components.v2.component("memory_lab_ask_timer", js=_TIMER)
    timer(key="ask_timer", on_tick_change=lambda: None)


def _draw_offer(asking: _Asking, endpoint: OpenAIModel | None, space: Workspace) -> None:
    """Draw what is left to send, where it would go, and the button that sends it."""
    unsent = asking.asker.unanswered(asking.requests)
    name = endpoint.name if endpoint else "the quoting reader"
    if not unsent:
        st.html(render("ask.outcome", _outcome(asking, name)))
        return

    def send() -> None:
        is_current = st.session_state.get(_KEY) is asking and space.settings.model is model
        if is_current and is_admitted() and (asking.job is None or asking.job.wait(0)):
            asking.job = AskJob(asking.asker, unsent, space.auth)
            asking.job.wait(_BRIEF_SECONDS)  # A model that answers at once needs no progress bar.

    model = asking.asker.model
    label = f"Ask {name}" if asking.job is None else "Ask for the rest"
    st.button(escape_markdown(label), key=f"ask_send:{asking.id}", type="primary", on_click=send)
    place = f"to {name} at {endpoint.host}" if endpoint else f"to {name}, on this server"
    tokens = counted(sum(request.tokens for request in unsent), "token")
    is_stopped = bool(asking.job and asking.job.is_stopped)
    st.html(render("ask.offer", is_stopped, counted(len(unsent), "prompt"), tokens, place))


def _outcome(asking: _Asking, name: str) -> str:
    if not asking.requests:
        return "No row has a prompt to send at this step."
    said = f"{counted(len(asking.requests), 'prompt')} answered by {name}."
    reports = [asking.asker.answers[request].report for request in asking.requests]
    if all("input_tokens" in report and "output_tokens" in report for report in reports):
        read, written = (sum(x[key] for x in reports) for key in ("input_tokens", "output_tokens"))
        said += f" It reports {counted(read, 'token')} read and {written:,} written."
    return f"{said} The replies are gone once you close this."


def _how_to_get_a_model(space: Workspace) -> str:
    if space.is_demo:
        return "This demo has no other model."
    if not space.guest.is_operator:
        return "Whoever runs this server can connect a model."
    return "Connect a model in Settings."


def _row_html(
    step: StepRows, row: Row, asking: _Asking, running: AskJob | None, space: Workspace
) -> Markup:
    if row.request is None:
        return step.failed_html(row, "Not sent.", row.unsendable)
    if running:
        done, text = running.progress
        if row.request == running.requests[done]:
            return step.waiting_html(row, "Answering…", text)
        if row.request in running.requests[done:]:
            return step.waiting_html(row, "Waiting for its turn.")
    answer = asking.asker.answers.get(row.request)
    if answer is None:
        return step.waiting_html(row, "Stopped." if asking.job else "Not asked yet.")
    if answer.error:
        return step.failed_html(row, "No reply.", redact_error(answer.error, space.guest))
    # The quoting reader calls no tool whatever its prompt, so that is no difference to mark.
    is_compared = isinstance(asking.asker.model, OpenAIModel) or not step.recorded_calls
    return step.answered_html(row, answer, is_compared=is_compared)
