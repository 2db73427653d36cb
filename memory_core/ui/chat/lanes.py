"""Which conversations the Chat page shows. The URL holds them, so reload and sharing work."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import NamedTuple

import streamlit as st

from memory_core.engine.arguments import checked_name, new_id
from memory_core.engine.conversation import Conversation
from memory_core.engine.memory import Memory, starting_with
from memory_core.errors import InvalidInput
from memory_core.policies.spec import DEFAULT_POLICY, parse_spec
from memory_core.ui.frame import show_error

LETTERS = "ABCD"

FIRST_POLICIES = ("window:max_messages=6", "window:max_tokens=500")
FURTHER_POLICIES = ("langchain4j-messages:max_messages=6", "keep-all", *FIRST_POLICIES)


class Lane(NamedTuple):
    id: str
    policy: str
    """Counts only until the conversation is stored, so that a link never changes one."""

    def chat(self, memory: Memory) -> Conversation:
        return starting_with(memory, self.id, self.policy)


def new_lanes(policies: Iterable[str]) -> list[Lane]:
    return [Lane(new_id(), policy) for policy in policies]


def current_lanes() -> list[Lane]:
    """From the URL; else as this browser last had them; else two new ones."""
    lanes = _from_url() or st.session_state.get("lanes") or new_lanes(FIRST_POLICIES)
    keep_lanes(lanes)
    return lanes


def keep_lanes(lanes: list[Lane]) -> None:
    st.session_state["lanes"] = lanes
    for name, values in (("lane", [x.id for x in lanes]), ("policy", [x.policy for x in lanes])):
        if st.query_params.get_all(name) != values:
            st.query_params[name] = values


def show_lanes(lanes: list[Lane], example: str | None = None) -> None:
    """Change the lanes, and draw the page again."""
    keep_lanes(lanes)
    st.query_params.pop("example", None)
    if example:
        st.query_params["example"] = example
    st.session_state.pop("open_lane", None)
    st.rerun()


def _from_url() -> list[Lane]:
    ids, policies = st.query_params.get_all("lane"), st.query_params.get_all("policy")
    lanes: dict[str, Lane] = {}
    for id, policy in list(zip_longest(ids, policies))[: len(LETTERS)]:
        try:
            lane = Lane(new_id() if id is None else checked_name(id, "An id"), DEFAULT_POLICY)
            lanes.setdefault(lane.id, lane)
            if policy:
                parse_spec(policy)
                lanes[lane.id] = lane._replace(policy=policy)
        except InvalidInput as error:
            show_error(f"Part of this link was ignored. {error}")
    return list(lanes.values())
