"""The ways from Inspect to Explore: a link, and the redirect of an address that has `fork`."""

from collections.abc import Sequence

import streamlit as st

from memory_core.analysis.timeline import Moment, Timeline
from memory_core.policies.spec import policy_if_known
from memory_core.ui.common import links
from memory_core.ui.inspect.controls import budget_in
from memory_core.ui.sources import Source, address_of

_RIVALS = ("window", "lru", "ranked", "clairvoyant")


def draw_link(source: Source, timeline: Timeline, moment: Moment) -> None:
    """Link to this step in Explore, with the policy shown and the usual ones at its budget.

    Without a limit in tokens, the budget is the largest prompt that was sent.
    """
    own = _simulable(timeline.past.state.spec)
    budget = next(map(budget_in, own), None) or max(
        max(each.step.prompt.tokens, 1) for each in timeline.moments
    )
    taken = [spec.partition(":")[0] for spec in own]
    rivals = [f"{name}:max_tokens={budget}" for name in _RIVALS if name not in taken]
    address = _address(source, own + rivals, moment.step.label)
    with st.container(key="to_explore", width="content"):
        links.draw_link(links.EXPLORE, "Try other policies", address)


def redirect(source: Source, first: str, second: str) -> None:
    """Open Explore on two policies, at the step in the URL."""
    address = _address(source, [*_simulable(first), second], st.query_params.get("step"))
    st.switch_page(links.EXPLORE, query_params=links.query_of(address))


def _simulable(spec: str) -> list[str]:
    """Return the spec in a list, which is empty for a recording's or a missing plugin's."""
    policy = policy_if_known(spec)
    return [spec] if policy and policy.can_simulate else []


def _address(source: Source, policies: Sequence[str], step: str | None) -> links.Params:
    address = {**address_of(source), "policy": list(dict.fromkeys(policies))}
    return {**address, "step": step} if step else address
