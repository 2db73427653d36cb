"""The pages as on a slow machine, where every stage of the work shows its bar."""

import json
from contextlib import contextmanager

import pytest
import streamlit as st

from memory_core.ui.checks import results, storage
from memory_core.ui.common import widgets
from memory_core.ui.common.uploads import held
from memory_core.ui.conversations import store_view
from memory_core.ui.inspect import timelines
from tests.pages.conftest import labelled, press, visit, words
from tests.talk import told, turns

CHECK = "name: Slow\npolicy: keep-all\nsteps:\n- user: Hi\n  expect: {prompt_contains: Hi}\n"

TOLD = {"read_transcripts": (0, ""), "_recording": (0, ""), "check": ()}
TOLD |= dict.fromkeys(("replay", "play_script", "remedy", "stress"), (1,))


@pytest.fixture(autouse=True)
def slow(monkeypatch):
    monkeypatch.setattr(widgets, "_PAUSE_SECONDS", 0)


@contextmanager
def cut_short(module, name):
    """The run ends within that function, as it does at a click. Its last argument shows a bar."""

    def begun(*arguments):
        arguments[-1](*TOLD[name])
        st.stop()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, name, begun)
        yield


def half_read(page):
    app = visit(page)
    with cut_short(held, "read_transcripts"):
        app.file_uploader[0].upload("mine.json", json.dumps(turns(2)).encode()).run()
    return app


@pytest.mark.parametrize(
    ("page", "params", "answer"),
    [
        ("compare", {"policy": "window"}, "facts"),
        (
            "inspect",
            {"policy": "window:max_messages=2", "find": "48213"},
            "keeps it until at least turn 9",
        ),
    ],
)
def test_one_slow_stage_may_follow_another(memory, page, params, answer):
    memory.conversation("c").add(*told("My order is 48213."), *turns(5))
    app = visit(page, conversation="c", **params)
    assert not app.error
    assert answer in words(app)


@pytest.mark.parametrize("page", ["inspect", "compare"])
def test_an_upload_outlasts_a_click_while_it_is_read(page):
    assert "mine" in half_read(page).run().selectbox[0].value


@pytest.mark.parametrize("page", ["inspect", "compare"])
def test_an_upload_that_is_stopped_is_said_to_be_missing(page):
    press(app := half_read(page), "Stop")
    assert "You stopped the reading of mine.json" in words(app)
    assert app.run().selectbox[0].value.startswith("Sample")


def test_a_stopped_replay_can_be_left_for_another_policy_and_is_remembered():
    with cut_short(timelines, "play_script"):
        app = visit("inspect", sample="support.1", policy="hybrid:max_tokens=900")
    assert app.session_state["inspect_address"]["policy"] == ["hybrid:max_tokens=900"]
    assert [box.value for box in app.text_input if box.label == "Spec"] == ["hybrid:max_tokens=900"]
    press(app, "Stop")
    [spec] = [box for box in app.text_input if box.label == "Spec"]
    spec.set_value("keep-all")
    press(app, "Simulate")
    assert "The prompt at" in words(app)


def test_a_replay_and_a_find_both_stay_stopped(memory):
    memory.conversation("c", "window:max_messages=2").add(*told("It is 48213."), *turns(3))
    with cut_short(timelines, "remedy"):
        app = visit("inspect", conversation="c", find="48213")
    press(app, "Stop")
    app.query_params.update(policy="keep-all")
    with cut_short(timelines, "play_script"):
        app.run()
    press(app, "Stop")
    assert words(app).count("Stopped.") == 1
    press(app, "Back to what was recorded")
    assert words(app).count("Stopped.") == 1
    assert "The prompt at" in words(app)


def test_a_stopped_load_test_says_so_and_can_be_run_again():
    app = visit("conversations", view="Store")
    labelled(app.number_input, "Conversations").set_value(2)
    with cut_short(store_view, "stress"):
        press(app, "Run the load test")
    press(app, "Stop")
    assert "The load test was stopped." in words(app)
    press(app, "Run the load test")
    assert "40 turns of 2 conversations" in words(app)


def test_a_stopped_check_can_be_edited_and_then_runs():
    storage.add("slow.yaml", CHECK.encode())
    with cut_short(results, "check"):
        app = visit("checks", suite="mine", show="edit")
    press(app, "Stop")
    assert "1 check: 0 passed, 0 failed, 1 not run." in words(app)
    app.text_area[0].set_value(CHECK.replace("Slow", "Quick"))
    press(app, "Save and run")
    assert "1 check: 1 passed, 0 failed." in words(app)


def test_a_stopped_run_against_a_recording_still_lists_the_checks(memory):
    storage.add("slow.yaml", CHECK.encode())
    memory.conversation("c").send("Hi", lambda _: "Hello")
    with cut_short(results, "_recording"):
        app = visit("checks", suite="mine", conversation="c")
    press(app, "Stop")
    assert "1 not run." in words(app)
    press(app, "Go on")
    assert "1 passed" in words(app)
