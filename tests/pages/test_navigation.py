from urllib.parse import parse_qsl

import pytest
from streamlit.testing.v1 import AppTest

from memory_core.ui.common import links
from memory_core.ui.common.budget import budget_stops
from tests.pages.comparing import uploaded
from tests.pages.conftest import visit, words
from tests.talk import small_talk


def next_links(app):
    found = [each.proto for each in app.get("page_link") if each.proto.label.startswith("Next:")]
    return [(link.page, dict(parse_qsl(link.query_string))) for link in found]


@pytest.mark.parametrize(
    ("page", "following"),
    [
        ("chat", "explore"),
        ("checks", "watch"),
        ("watch", "learn"),
        ("learn", ""),
        ("conversations", "profiles"),
        ("profiles", "settings"),  # It stops early, with no profile stored.
        ("settings", ""),
    ],
)
def test_each_page_leads_on(page, following):
    assert next_links(visit(page)) == [(following, {})]


def test_a_page_says_what_it_is_for():
    assert "Manage what is stored." in words(visit("conversations"))


def test_a_lesson_has_only_its_own_next():
    app = visit("learn")
    app.button(key="learn_next").click().run()
    assert next_links(app) == []


def test_the_conversation_follows_from_explore_to_inspect_to_compare(memory):
    memory.conversation("a & b").add(*small_talk(3))
    [(page, params)] = next_links(
        visit("explore", conversation="a & b", step="2", budget="90", row="2")
    )
    assert (page, params) == (
        "inspect",
        {"conversation": "a & b", "step": "2", "policy": "ranked:max_tokens=90"},
    )
    assert next_links(visit(page, **params)) == [("compare", {"conversation": "a & b"})]


def test_chat_leads_to_explore_with_the_lane_that_holds_most(memory):
    memory.conversation("small", "window:max_messages=2").add(*small_talk(3))
    memory.conversation("large").add(*small_talk(3))
    app = visit("chat", lane=["small", "large"])
    assert next_links(app) == [("explore", {"conversation": "large"})]


def test_the_conversation_that_a_page_chose_itself_follows_too(memory):
    memory.conversation("newest").add(*small_talk(1))
    assert next_links(visit("inspect")) == [("compare", {"conversation": "newest"})]


def test_a_conversation_that_was_chosen_opens_on_the_other_pages(memory):
    for name in ("chosen", "newest"):
        memory.conversation(name).add(*small_talk(2))
    app = visit("inspect")
    source = app.selectbox(key="source")
    source.set_value(next(each for each in source.options if "chosen" in each)).run()
    app.query_params.clear()
    assert app.switch_page("../pages/compare.py").run().query_params["conversation"] == "chosen"


def test_so_does_an_upload_after_a_reload():
    digest = uploaded(small_talk(2))
    app = visit("explore", upload=f"{digest}.1", policy="window")
    app.query_params.clear()
    assert app.switch_page("../pages/compare.py").run().query_params["upload"] == digest


def test_compare_is_not_sent_an_example_that_it_cannot_read():
    assert next_links(visit("inspect", sample="agent")) == [("compare", {})]


def test_a_link_repeats_a_parameter(monkeypatch):
    drawn = {}
    monkeypatch.setattr(links.st, "page_link", lambda page, **options: drawn.update(options))
    links.draw_link(links.EXPLORE, "Go", {"sample": "agent", "policy": ("lru", "ranked")})
    assert drawn["query_params"] == {"sample": "agent", "policy": ["lru", "ranked"]}


@pytest.mark.parametrize("total", [150, 199, 200, 999, 4_001, 52_340, 400_000, 1_000_000])
def test_the_budgets_stops_are_round_and_end_just_over_the_total(total):
    stops = budget_stops(100, total)
    assert 100 <= len(stops) <= 200
    assert stops[-2] <= total < stops[-1]
    assert str(stops.step).rstrip("0") in {"1", "2", "25", "4", "5"}


def _slider_page(budget):
    import streamlit as st

    from memory_core.ui.common.budget import budget_slider

    state = st.session_state
    budget_slider(state.get("chosen", budget), 39_000, lambda new: state.update(chosen=new))


@pytest.mark.parametrize("budget", [7, 1234, 128_000])
def test_the_slider_shows_any_budget_and_moves_to_round_ones(budget):
    app = AppTest.from_function(_slider_page, args=(budget,), default_timeout=60).run()
    [slider] = app.slider
    assert (slider.label, slider.value) == ("Budget", budget)
    assert slider.min <= budget <= slider.max
    slider.set_value(int(slider.min + 5 * slider.step)).run()
    assert app.slider[0].value == app.session_state["chosen"] != budget
    assert app.slider[0].value % 200 == 0
