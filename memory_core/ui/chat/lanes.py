"""Which conversations the Chat page shows. The URL holds them, so reload and sharing work."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import Any, NamedTuple

import streamlit as st

from memory_core.engine import (
    Conversation,
    Memory,
    ReplyStream,
    checked_name,
    new_id,
    snapshot,
    starting_with,
)
from memory_core.errors import InvalidInput
from memory_core.models.reply import Model
from memory_core.policies.spec import DEFAULT_POLICY, parse_spec
from memory_core.scenarios.examples import examples, tell_earlier
from memory_core.ui.common import links
from memory_core.ui.common.escaping import printable
from memory_core.ui.common.layout import show_error
from memory_core.ui.common.workspace import Workspace

LETTERS = "ABCD"
_FIRST_POLICIES = ("window:max_messages=6", "window:max_tokens=500")
FURTHER_POLICIES = (
    "hybrid:max_tokens=300",
    "langchain4j-messages:max_messages=6",
    *_FIRST_POLICIES,
)
_CONTINUED = "continued"


class _LaneChat(Conversation):
    """Sends the conversation's latest tool definitions too, so its budget stays as it was."""

    def stream(self, message: Any, model: Model, **options: Any) -> ReplyStream:
        if snapshot(self, last=1).state.tools:
            options["tools"] = options.get("tools") or snapshot(self).tools
        return super().stream(message, model, **options)


class Lane(NamedTuple):
    """One column of the Chat page, as the URL describes it."""

    id: str
    policy: str
    """Applies, like `owner`, only until the conversation is stored: a link never changes one."""
    owner: str | None = None

    def chat(self, memory: Memory) -> Conversation:
        return _LaneChat(starting_with(memory, self.id, self.policy, self.owner).handle)


class Continuation(NamedTuple):
    """Lanes that another page opened in Chat, and those that they took the place of."""

    name: str
    ids: frozenset[str]
    earlier: list[Lane]


def new_lanes(policies: Iterable[str]) -> list[Lane]:
    return [Lane(new_id(), policy) for policy in policies]


def successor_of(chat: Conversation) -> Lane:
    """Return a lane for a new conversation, with the policy and owner that `chat` has now."""
    return Lane(new_id(), valid_or_default(chat.policy), chat.owner)


def valid_or_default(spec: str) -> str:
    try:
        parse_spec(spec)
    except InvalidInput:
        return DEFAULT_POLICY
    return spec


def current_lanes() -> list[Lane]:
    """Return the lanes in the URL; else those that this browser last had; else two new ones."""
    lanes = _from_url() or st.session_state.get("lanes") or new_lanes(_FIRST_POLICIES)
    _keep_lanes(lanes)
    return lanes


def show_lanes(lanes: list[Lane], example: str | None = None) -> None:
    """Change the lanes, and draw the page again."""
    _keep_lanes(lanes)
    st.query_params.pop("example", None)
    if example:
        st.query_params["example"] = example
    st.session_state.pop("open_lane", None)
    st.rerun()


def switch_to_chat(lanes: list[Lane], name: str) -> None:
    """Go from another page to Chat with these lanes, and remember those that it had."""
    opened = Continuation(name, frozenset(x.id for x in lanes), st.session_state.get("lanes", []))
    st.session_state.setdefault(_CONTINUED, []).append(opened)
    st.session_state["lanes"] = lanes
    st.switch_page(links.CHAT, query_params=_address_of(lanes))


def continuation_of(lanes: list[Lane]) -> Continuation | None:
    """Return what `switch_to_chat` remembered, if it opened any of these lanes."""
    remembered: list[Continuation] = st.session_state.get(_CONTINUED, [])
    return next((each for each in remembered if any(x.id in each.ids for x in lanes)), None)


def address_in_explore(chats: Iterable[Conversation]) -> dict[str, str]:
    """Name the lane that holds most, since its replies could use the most, if any has a turn."""
    held = {chat.id: len(snapshot(chat, last=1).state.window.held) for chat in chats}
    fullest = max(held, key=held.__getitem__)
    return {"conversation": fullest} if held[fullest] > 1 else {}


def play(name: str, space: Workspace) -> list[Lane]:
    """Start an example, and return its new lanes."""
    example = examples()[name]
    tell_earlier(example, space.memory, new_id())
    lanes = [Lane(new_id(), policy, example.owner) for policy in example.policies]
    for lane in lanes:
        chat = lane.chat(space.memory)
        space.send(chat, example.moves, example.title)
    return lanes


def _keep_lanes(lanes: list[Lane]) -> None:
    st.session_state["lanes"] = lanes
    address = _address_of(lanes)
    if "owner" not in address and "owner" in st.query_params:
        del st.query_params["owner"]
    # All at once, since each write is one more press of Back.
    if any(st.query_params.get_all(name) != values for name, values in address.items()):
        st.query_params.update(address)


def _address_of(lanes: list[Lane]) -> dict[str, list[str]]:
    address = {"lane": [x.id for x in lanes], "policy": [x.policy for x in lanes]}
    if any(lane.owner for lane in lanes):
        address["owner"] = [printable(lane.owner or "") for lane in lanes]
    return address


def _from_url() -> list[Lane]:
    columns = map(st.query_params.get_all, ("lane", "policy", "owner"))
    lanes: dict[str, Lane] = {}
    for id, policy, owner in list(zip_longest(*columns))[: len(LETTERS)]:
        try:
            lane = Lane(new_id() if id is None else checked_name(id, "An id"), DEFAULT_POLICY)
            lanes.setdefault(lane.id, lane)
            lanes[lane.id] = lane = lane._replace(
                owner=checked_name(owner, "An owner") if owner else None
            )
            if policy:
                parse_spec(policy)
                lanes[lane.id] = lane._replace(policy=policy)
        except InvalidInput as error:
            show_error(f"Part of this link was ignored. {error}")
    return list(lanes.values())
