"""Inspect's controls. The URL holds what they choose, and they are drawn from it."""

import time
from math import inf

import streamlit as st

from memory_core.analysis.timeline import Timeline
from memory_core.engine import Step, step_in_words
from memory_core.errors import InvalidInput
from memory_core.policies.parameters import parameters_of, with_settings
from memory_core.policies.spec import in_words, parse_spec, spec_of
from memory_core.ui.common.budget import budget_slider, budget_stops
from memory_core.ui.common.escaping import escape_markdown
from memory_core.ui.common.layout import error_boundary, show_error
from memory_core.ui.common.policy_form import policy_form
from memory_core.ui.sources import KINDS

_CROSSING_SECONDS = 5
# A slider has no more pixels than this, and every stop is sent to the browser on every click.
_MOST_STOPS = 500


def policy_in(parameter: str) -> str | None:
    """Return the spec in a URL parameter. Report and remove one that cannot be read."""
    spec = st.query_params.get(parameter)
    try:
        return None if spec is None else spec_of(parse_spec(spec))
    except InvalidInput as error:
        del st.query_params[parameter]
        show_error(f"Part of this link was ignored. {error}")
        return None


def policy_choice(spec: str, has_record: bool) -> None:
    """Draw the popover that simulates a policy. `spec` is that of what is shown."""
    is_replay = "policy" in st.query_params or not has_record
    label = escape_markdown(f"Simulate: {in_words(spec)}") if is_replay else "Simulate a policy"
    # The key changes with the choice, which closes the popover.
    key = f"simulate:{is_replay}:{spec}"
    with (
        st.popover(label, icon=":material/tune:", key=key),
        st.container(width=560),
        error_boundary(),
    ):
        if chosen := policy_form("inspect", spec, "Simulate", is_replay=True):
            st.query_params["policy"] = chosen
            st.rerun()
        if is_replay and has_record and st.button("Back to what was recorded"):
            del st.query_params["policy"]
            st.rerun()


def budget_in(spec: str) -> int | None:
    """Return the tokens that a spec gives as its policy's budget, if it gives any."""
    policy = parse_spec(spec)
    budget = getattr(policy, policy.budget_parameter, None)
    return budget if isinstance(budget, int) else None


def budget_choice(timeline: Timeline, step: Step) -> None:
    """Draw the Budget slider of a simulated policy that takes one. Moving it stays at `step`."""
    spec = timeline.past.state.spec
    policy = parse_spec(spec)
    if policy.budget_parameter not in parameters_of(policy):
        return

    def change(budget: int) -> None:
        try:
            changed = with_settings(policy, **{policy.budget_parameter: budget})
        except InvalidInput as error:  # A plugin's policy may refuse a budget.
            st.toast(escape_markdown(f"The budget was not changed. {error}"))
            return
        st.query_params.update(policy=spec_of(changed), step=step.label)

    last = timeline.moments[-1].tokens_by_kind
    total = sum(message.tokens for message in timeline.past.messages)
    total += last.get("tools", 0) + last.get("framing", 0)
    # With no limit in tokens, the policy acts as it does at the slider's far end.
    budget_slider(budget_in(spec) or budget_stops(1, total)[-1], total, change)


def find_box() -> str:
    def search() -> None:
        st.query_params["find"] = st.session_state["find"]
        st.session_state["find_sent"] = time.monotonic(), _source_in_url()
        for name in ("step", "as"):
            st.query_params.pop(name, None)

    # A request that crosses the search's own still has the old URL, and must not undo the search.
    sent_at, source = st.session_state.get("find_sent", (-inf, None))
    is_recent = time.monotonic() - sent_at < _CROSSING_SECONDS and source == _source_in_url()
    if is_recent and "find" not in st.query_params and st.session_state.get("find"):
        st.query_params["find"] = st.session_state["find"]
    query = st.query_params.get("find", "")
    # The page may run again unasked, and setting the value anew could wipe what is being typed.
    if st.session_state.get("find", "") != query:
        st.session_state["find"] = query
    st.text_input(
        "Find",
        key="find",
        on_change=search,
        placeholder="Find: when did it forget…",
        icon=":material/search:",
        label_visibility="collapsed",
        width=260,
    )
    return query.strip()


def _source_in_url() -> list[str | None]:
    return [st.query_params.get(kind) for kind in KINDS]


def step_in_url(timeline: Timeline) -> int | None:
    """Return the index of the step that the URL names, by its label or just its turn."""
    asked = st.query_params.get("step")
    wanted = (asked, f"{asked}.1")
    return next((i for i, step in enumerate(timeline.past.steps) if step.label in wanted), None)


def step_choice(timeline: Timeline, default: int) -> int:
    """Draw the slider and its buttons, and return the index of the chosen step."""
    steps, asked = timeline.past.steps, step_in_url(timeline)
    index = default if asked is None else asked
    before, after = steps[max(index - 1, 0)], steps[min(index + 1, len(steps) - 1)]
    back, forward = ":material/chevron_left:", ":material/chevron_right:"
    st.button("Back", icon=back, on_click=show_step, args=(before,), disabled=index == 0)
    if len(steps) > 1:
        stops = sorted(
            {*range(0, len(steps), -(-len(steps) // _MOST_STOPS)), index, len(steps) - 1}
        )
        options = {step_in_words(steps[stop]): steps[stop] for stop in stops}
        st.session_state["step"] = step_in_words(steps[index])
        st.select_slider(
            "Step",
            options,
            key="step",
            on_change=lambda: show_step(options.get(st.session_state["step"], steps[index])),
            label_visibility="collapsed",
        )
    st.button(
        "Next",
        icon=forward,
        icon_position="right",
        on_click=show_step,
        args=(after,),
        disabled=index == len(steps) - 1,
    )
    return index


def show_step(step: Step) -> None:
    st.query_params["step"] = step.label
