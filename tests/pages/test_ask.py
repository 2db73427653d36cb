import json
import sys
import threading
import time

import pytest
from streamlit.testing.v1 import AppTest

from memory_core.analysis.misses import facts_of
from memory_core.analysis.replay import replay
from memory_core.analysis.timeline import Timeline
from memory_core.hosting import host
from memory_core.hosting.keys import add_key
from memory_core.hosting.options import Options
from memory_core.hosting.settings import Settings
from memory_core.transcripts import Transcript
from tests.analysis.runs import chores, command_run, tool_run
from tests.mock_openai import KEY, MODEL
from tests.pages.conftest import labelled, markup, press, words
from tests.talk import TOOLS, assistant, small_talk, told, user

RUN, SEQ = tool_run(*chores(8)), 16
ROWS = {"All": "keep-all", "Short": "window:max_messages=4", "Roomy": "window:max_tokens=9000"}
ASK = f"Ask {MODEL.replace('-', chr(92) + '-')}"


def page():
    import streamlit as st

    from memory_core.ui.common.layout import error_boundary
    from memory_core.ui.common.session import admit
    from memory_core.ui.explore.ask import ask_dialog

    # AppTest runs the whole script at a click, where a browser runs only the dialog.
    with error_boundary():
        admit()
        ask_dialog(*st.session_state["arguments"])


def played(messages, policy):
    return Timeline(replay(Transcript("", messages, tools=TOOLS), policy))


def opened(rows=ROWS, messages=RUN, seq=SEQ, **more):
    timelines = {title: played(messages, spec) for title, spec in rows.items()} | more
    needed = [
        need for need in facts_of(played(messages, "keep-all").past).needed if need.step == seq
    ]
    app = AppTest.from_function(page, default_timeout=60)
    app.session_state["arguments"] = timelines, seq, needed
    assert not app.run().exception
    return app


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def finished(app):
    wait_until(lambda: not any(thread.name == "ask" for thread in threading.enumerate()))
    return words(app.run())


def asked(app, label=ASK):
    press(app, label)
    return finished(app)


def calling(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return [{"tool_calls": [{"index": 0, "id": "c", "type": "function", "function": function}]}]


@pytest.fixture(autouse=True)
def main_module(monkeypatch):
    """AppTest leaves its script as `__main__`, which a process that is spawned later would run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


@pytest.fixture
def model(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_MODEL", MODEL)
    return endpoint


def test_it_shows_the_tokens_first_sends_on_a_click_and_stores_nothing(model):
    app = opened()
    prompts = [played(RUN, ROWS[title]).moments[7].step.prompt for title in ("All", "Short")]
    tokens = sum(prompt.tokens for prompt in prompts)
    said = words(app.run())
    assert f"2 prompts, {tokens} tokens in all, to {MODEL} at 127.0.0.1:{model.server_port}" in said
    assert "The same prompt, sent once." in said
    assert "The prompt lacks 1 of 1 needed value Not in its prompt: ✕ shop/ae.py" in said
    assert model.requests == []
    said = asked(app)
    assert [(x["messages"], x["tools"]) for x in model.requests] == [
        (prompt.messages, TOOLS) for prompt in prompts
    ]
    assert said.count("Hello from the mock.") == 2
    assert "It reports 82 tokens read and 10 written." in said
    assert (words(app.run()), len(model.requests), len(app.button)) == (said, 2, 0)
    assert host.current_host().store.scopes() == []


@pytest.mark.parametrize(
    ("deltas", "marks"),
    [
        (
            calling("look_up", command="cat shop/ae.py"),
            ["= Same tool call = Uses 1 of 1", "Used, yet not in its prompt: ! shop/ae.py"],
        ),
        (
            calling("look_up", command="ls", all=True),
            [
                "≠ Same tool, other command, all ≠ Uses 0 of 1",
                "≠ command: ls recorded: cat shop/ae.py ≠ all: true recorded: not given",
                "In its prompt, unused: ○ shop/ae.py",
                "Not in its prompt: ✕ shop/ae.py",
            ],
        ),
        (calling("search"), ["≠ Another tool: search, not look_up"]),
        ([{"content": "Done."}], ["≠ No tool call"]),
    ],
)
def test_differences_are_marked_in_words(model, deltas, marks):
    model.deltas = deltas
    said = asked(opened())
    assert [mark for mark in marks if mark not in said] == []


def test_a_long_argument_is_shown_where_it_differs(model):
    model.deltas = calling("look_up", command=f"{'x' * 300} wrong")
    said = asked(opened(messages=tool_run((f"{'x' * 300} right", "ok")), seq=2))
    assert f"≠ command: …{'x' * 17} wrong recorded: …{'x' * 17} right" in said


def test_a_command_is_compared_for_an_agent_without_tool_calls(model):
    model.deltas = [{"content": "First:\n```bash\nls\n```"}]
    said = asked(opened(messages=command_run(*chores(8))))
    assert "First: $ ≠ ls recorded: cat shop/ae.py" in said
    assert "≠ Another command" in said


def test_a_row_that_cannot_be_sent_or_fails_costs_no_other(model):
    rows = {"Trim": "langchain-trim:max_tokens=45", "Tiny": "window:max_tokens=20", **ROWS}
    app = opened(rows, Early=played(RUN[:6], "keep-all"))
    assert "⚠ Orphan tool result" in words(app)
    said = asked(app)
    assert "Tiny ⚠ Not sent. The prompt could not fit." in said
    assert "Early ⚠ Not sent. This row has no such step." in said
    assert "rejected the request (400)" in said
    assert (said.count("Hello from the mock."), len(model.requests)) == (2, 3)
    asked(app, "Ask for the rest")
    assert model.requests[3:] == model.requests[:1]


def test_there_may_be_nothing_to_send():
    app = opened({"Tiny": "window:max_tokens=20"})
    assert ("No row has a prompt to send" in words(app), len(app.button)) == (True, 0)
    assert "No row has this step" in words(opened(seq=SEQ - 1))


def test_neither_a_key_nor_markup_in_a_reply_reaches_the_page(model):
    model.mode, app = "echo_key", opened({"<img src=t>": "keep-all"})
    assert "The key [key] may not use this model." in asked(app)
    model.mode = "ok"
    model.deltas = [{"content": f"<img src=x> {KEY} \0"}, *calling("<img>", **{"<img ": "<img"})]
    assert "<img src=x> ******" in asked(app, "Ask for the rest")
    assert "<img" not in markup(app)
    assert KEY not in markup(app)


def test_stop_sends_no_more_and_the_rest_can_be_asked_for(model):
    model.mode, app = "pause", opened()
    press(app, ASK)
    wait_until(lambda: "Answering… Hello" in words(app.run()))
    assert "Waiting for its turn." in words(app)
    press(app, "Stop")
    assert "Stopped. This sends 2 prompts" in words(app)
    model.release.set()
    assert ("from the mock" in finished(app), len(model.requests)) == (False, 1)
    assert asked(app, "Ask for the rest").count("Hello from the mock.") == 2


def test_a_click_does_not_go_to_a_model_that_was_chosen_since(model):
    app = opened()
    other = Settings(use_endpoint=True, base_url=model.url, model_name="mock-large")
    host.current_host().change_settings(other)
    assert "to mock-large at" in asked(app)
    assert model.requests == []


def test_a_guest_who_is_no_longer_admitted_sends_no_more(model):
    model.mode, app = "pause", opened()
    press(app, ASK)
    wait_until(lambda: model.requests)
    add_key(host.current_host().store, "acme")
    model.release.set()
    assert "Please sign in" in finished(app)
    assert len(model.requests) == 1


def test_the_quoting_reader_answers_a_chat_from_each_prompt():
    messages = [*told("My order number is 48213."), *small_talk(3)]
    messages += user("What is my order number?"), assistant("It is 48213.")
    said = asked(opened(messages=messages, seq=len(messages) - 1), "Ask the quoting reader")
    assert "not a language model" in said
    assert "= Uses 1 of 1 needed value" in said
    assert "Nothing in my prompt answers that. ≠ Uses 0 of 1" in said


def test_the_quoting_reader_is_not_judged_as_an_agent():
    said = asked(opened(), "Ask the quoting reader")
    assert "cannot show what an agent would do" in said
    assert "Noted. The prompt lacks 1 of 1" in said
    assert "≠" not in said


def test_a_demo_never_calls_the_endpoint(model, monkeypatch, browser):
    monkeypatch.setattr(host, "_options", Options(demo=True))
    app = opened()
    assert labelled(app.button, "Ask the quoting reader")
    assert "This demo has no other model." in asked(app, "Ask the quoting reader")
    assert model.requests == []
