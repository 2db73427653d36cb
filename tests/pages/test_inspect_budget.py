"""Inspect's Budget slider, and its ways to Explore."""

from urllib.parse import parse_qs

import pytest
import streamlit as st

from memory_core.errors import InvalidInput
from memory_core.policies.largest import Largest
from memory_core.policies.spec import DEFAULT_POLICY, parse_spec, spec_of
from memory_core.ui.common import links
from tests.pages.conftest import labelled, visit, words
from tests.talk import small_talk

SAMPLE = {"sample": "support.1"}


def explore_link(app):
    link = labelled([each.proto for each in app.get("page_link")], "Try other policies")
    assert link.page == "explore"
    return parse_qs(link.query_string)


@pytest.mark.parametrize(
    ("policy", "parameter"),
    [("lru:max_tokens=900", "max_tokens"), ("langchain-clear-tools:trigger=900", "trigger")],
)
def test_the_slider_changes_the_policy_in_the_url_and_keeps_the_step(policy, parameter):
    app = visit("inspect", **SAMPLE, policy=policy, step="2")
    step = app.select_slider[0].value
    assert labelled(app.slider, "Budget").value == 900
    labelled(app.slider, "Budget").set_value(600).run()
    [spec] = app.session_state["inspect_address"]["policy"]
    assert spec == policy.replace("900", "600")
    assert getattr(parse_spec(spec), parameter) == labelled(app.slider, "Budget").value
    assert app.select_slider[0].value == step


def test_at_the_sliders_far_end_nothing_is_evicted():
    app = visit("inspect", **SAMPLE, policy="window:max_tokens=1200")
    assert " 0 evictions" not in words(app)
    app.slider[0].set_value(int(app.slider[0].max)).run()
    assert " 0 evictions" in words(app)


def test_a_budget_that_the_policy_refuses_is_explained_and_not_taken(monkeypatch):
    def refuse_small(policy):
        if policy.max_tokens < 500:
            raise InvalidInput("It needs 500 tokens.")

    monkeypatch.setattr(Largest, "__post_init__", refuse_small)
    app = visit("inspect", **SAMPLE, policy="largest:max_tokens=900")
    app.slider[0].set_value(100).run()
    assert "The budget was not changed" in app.toast[0].value
    assert app.slider[0].value == 900


def test_there_is_no_slider_for_a_record_or_for_a_policy_without_a_budget():
    assert not visit("inspect", sample="agent").slider
    assert not visit("inspect", **SAMPLE, policy="keep-all").slider


def test_the_link_to_explore_has_the_conversation_the_policy_and_the_step(memory):
    memory.conversation("c", "lru:max_tokens=80").add(*small_talk(4))
    assert explore_link(visit("inspect", conversation="c", step="3")) == {
        "conversation": ["c"],
        "policy": [f"{x}:max_tokens=80" for x in ("lru", "window", "ranked", "clairvoyant")],
        "step": ["3"],
    }


def test_a_recording_is_not_sent_to_explore_as_a_policy():
    specs = explore_link(visit("inspect", sample="call-log.1"))["policy"]
    assert [parse_spec(spec).name for spec in specs] == ["window", "lru", "ranked", "clairvoyant"]


@pytest.mark.parametrize(
    ("params", "first"),
    [
        ({**SAMPLE, "policy": "lru:max_tokens=900"}, ["lru:max_tokens=900"]),
        (SAMPLE, [spec_of(parse_spec(DEFAULT_POLICY))]),
        ({"sample": "call-log.1"}, []),
    ],
)
def test_an_address_with_a_fork_opens_explore(params, first, monkeypatch):
    opened = []

    def switch_page(page, query_params):
        opened.append((page, query_params))
        st.stop()

    monkeypatch.setattr(st, "switch_page", switch_page)
    app = visit("inspect", **params, fork="keep-all", step="2")
    address = {"sample": params["sample"], "policy": [*first, "keep-all"], "step": "2"}
    assert opened == [(links.EXPLORE, address)]
    assert "fork" not in app.session_state["inspect_address"]


def test_a_fork_that_cannot_be_read_is_reported_in_inspect():
    shown = words(visit("inspect", **SAMPLE, fork="windoww"))
    assert "Part of this link was ignored" in shown
    assert "The prompt at" in shown
