import re

import pytest
import streamlit as st

from tests.compare.conftest import orders
from tests.pages.comparing import NEAR, click, param, upload, uploaded
from tests.pages.conftest import labelled, press, visit, words
from tests.talk import assistant, told, user


def mark(app, value):
    labelled(app.text_input, "This value does not matter").set_value(value)
    press(app, "Mark as not a fact")


def test_facts_are_added_struck_and_removed():
    app = visit("compare", upload=uploaded([*told("No card."), *NEAR]), policy="window")
    press(app, "Facts")
    labelled(app.text_input, "This text must be in the prompt").set_value("no cards")
    press(app, "Add fact")
    assert "No conversation says 'no cards'" in words(app)
    labelled(app.text_input, "This text must be in the prompt").set_value("no card")
    labelled(app.text_input, "At turn").set_value("40")
    press(app, "Add fact")
    assert "25 needed facts" in words(app)
    mark(app, "48213")
    assert "24 needed facts" in words(app)
    press(app, "Remove")
    assert "24 needed facts" in words(app)
    assert "fact" not in app.query_params
    press(app, "Undo")
    assert "25 needed facts" in words(app)


@pytest.mark.parametrize("is_stored", [True, False])
def test_a_fact_outside_the_sample_brings_its_conversation_in(memory, is_stored):
    chats = [[*told(f"We meet at {hour}@{hour}"), *orders(1, 2)] for hour in (10, 11, 12)]
    for number, chat in enumerate(chats if is_stored else ()):
        memory.conversation(str(number)).add(chat)
    source = {"stored": "all"} if is_stored else {"upload": uploaded(*chats)}
    app = visit("compare", policy="window:max_messages=2", size="1", **source)
    assert "1 of 3 conversations" in words(app)
    press(app, "Facts")
    for text in ("at 10@10", "at 11@11", "at 12@12", "at 13"):
        labelled(app.text_input, "This text must be in the prompt").set_value(text)
        press(app, "Add fact")
    assert re.findall("No conversation says '(.*?)'", words(app)) == ["at 13"]
    assert "From 3 conversations" in words(app)
    assert "Added to the sample for your facts: 2 conversations." in words(app)


def test_an_at_sign_is_part_of_a_fact():
    app = visit("compare", upload=uploaded([*told("We meet @ 10"), *NEAR]), policy="keep-all")
    press(app, "Facts")
    labelled(app.text_input, "This text must be in the prompt").set_value("We meet @ 10")
    press(app, "Add fact")
    assert app.text[0].value == "“We meet @ 10” must be in the prompt once said"


def test_only_the_very_value_that_is_typed_is_marked():
    chat = [*told("Flight HAT157 has seat 157."), user("Well?"), assistant("HAT157, seat 157.")]
    chat += NEAR
    app = visit("compare", upload=uploaded(chat), policy="window:max_messages=2", strike="nothing")
    press(app, "Facts (1)")
    assert app.text[0].value == "“nothing” matches nothing here"
    press(app, "Undo")
    mark(app, "HAT15")
    assert "'HAT15' is not among the facts that were found. Did you mean 'HAT157'?" in words(app)
    assert param(app, "strike") == []
    mark(app, "157")
    assert param(app, "strike") == ["157"]
    assert "26 needed facts" in words(app)
    mark(app, "hat157")
    assert param(app, "strike") == ["157", "HAT157"]


@pytest.mark.parametrize("tab", ["Misses", "Facts by policy"])
def test_a_miss_is_marked_where_it_is_listed(monkeypatch, tab):
    spec = "window:max_messages=4"
    app = visit("compare", upload=uploaded(orders(3, 4)), policy=spec, run=spec)
    app.session_state["compare_tab"] = tab
    before = "used 48250" if tab == "Misses" else "<b>48213"
    click(app.run(), monkeypatch, "Mark as not a fact", before)
    assert param(app, "strike") == ["48250"]
    assert "2 needed facts" in words(app)


@pytest.mark.parametrize("is_restarted", [True, False])
def test_uploading_the_same_files_again_keeps_what_was_set(is_restarted):
    app = upload(visit("compare", policy="window:max_tokens=200"), a=NEAR, b=orders(2, 2))
    app.query_params.update(fact="noted", strike="48213", size="900")
    address = dict(app.run().query_params)
    if is_restarted:
        st.cache_resource.clear()
        app = visit("compare", **address)
        assert "upload it again" in words(app)
    upload(app, b=orders(2, 2), a=NEAR)
    assert (dict(app.query_params), list(app.error)) == (address, [])
    assert labelled(app.button, "Facts (2)")


def test_facts_stay_with_their_own_source():
    app = upload(visit("compare", policy="window:max_tokens=200"), a=NEAR)
    app.query_params.update(strike="48213", keep="80")
    first = app.run().selectbox(key="compared").value
    upload(app, b=orders(2, 2))
    assert (param(app, "strike"), param(app, "keep")) == ([], ["80"])
    app.selectbox(key="compared").select(first).run()
    assert param(app, "strike") == ["48213"]
