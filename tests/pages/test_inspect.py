import json

import pytest
import streamlit as st

from memory_core import OpenAIModel
from memory_core.analysis.find import remedies
from memory_core.policies.registry import BUILT_IN
from memory_core.transfer import import_all
from memory_core.ui.inspect.figures import MOST_COLUMNS, MOST_ROWS, timeline_figure
from tests.mock_openai import KEY, MODEL
from tests.pages.conftest import labelled, markup, press, visit, words
from tests.talk import TOOLS, assistant, call, chat_under, result, system, timeline, turns, user
from tests.transcripts.call_logs.logs import only, row
from tests.transcripts.reading import encoded
from tests.transcripts.sessions.logs import jsonl
from tests.transcripts.test_notes import SESSION


def upload(app, name, content):
    app.file_uploader[0].upload(name, content).run()


def test_an_empty_store_opens_on_a_sample(memory):
    app = visit("inspect")
    assert app.selectbox(key="source").value == "Sample: An agent with tools"
    assert len(app.get("plotly_chart")) == 1
    assert memory.conversations() == []


def test_find_answers_and_goes_to_the_step(memory):
    memory.conversation("c", "window:max_messages=4").add(user("48213"), assistant(), *turns(5))
    app = visit("inspect", conversation="c")
    assert "The prompt at turn 6 Simulated" in words(app)
    app.text_input(key="find").set_value("48213").run()
    assert "Said at turn 1. Last seen at turn 2. Left at turn 3:" in words(app)
    assert "The prompt at turn 3" in words(app)
    chart = app.get("plotly_chart")[0].proto.id
    press(app, "Back")
    assert "The prompt at turn 2" in words(app)
    assert 'data-step="1"' in markup(app)
    assert app.get("plotly_chart")[0].proto.id == chart  # Or the browser would draw it anew.


def test_a_request_with_the_old_url_does_not_undo_a_search(memory):
    memory.conversation("c").add(user("My order is 48213."), assistant())
    app = visit("inspect", conversation="c")
    app.text_input(key="find").set_value("48213").run()
    del app.query_params["find"]
    app.run()
    assert app.text_input(key="find").value == "48213"
    assert "still in the window" in words(app)


def test_find_can_be_stopped_and_taken_up_again_in_a_long_conversation(memory, monkeypatch):
    memory.conversation("c", "window:max_messages=4").add(user("48213"), assistant(), *turns(300))
    with monkeypatch.context() as patch:
        patch.setattr(remedies, "simulate_windows", lambda *_: st.stop())
        app = visit("inspect", conversation="c", find="48213")
    assert "Left at turn 3" in words(app)
    press(app, "Stop")
    assert "Stopped." in words(app)
    assert ("Left at turn 3" in words(app), len(app.get("plotly_chart"))) == (True, 1)
    press(app, "Go on")
    assert (
        "A limit of 608 messages keeps it until at least turn 304, and a pin keeps it for good."
        in words(app)
    )


@pytest.mark.parametrize("name", BUILT_IN)
def test_an_upload_replays_under_any_policy_and_is_not_stored(memory, name):
    record = {"messages": [user(), call("c"), result("c"), assistant()], "tools": TOOLS}
    app = visit("inspect")
    upload(app, "run.json", json.dumps(record).encode())
    labelled(app.selectbox, "Policy").set_value(name).run()
    press(app, "Simulate")
    press(app, "Next")
    assert f"The prompt at step 1.2 Simulated {BUILT_IN[name].title}" in words(app)
    assert "Tool definitions" in words(app)
    assert memory.conversations() == []


def test_a_bad_upload_is_one_sentence():
    app = visit("inspect")
    upload(app, "run.json", b'{"messages": [')
    assert "run.json, line 1, column 15: the JSON is cut short." in words(app)


def test_simulating_a_policy_shows_its_problems_and_changes_nothing(memory):
    chat = memory.conversation("c", "keep-all")
    chat.add(user(), call("c"), result("c"), assistant())
    app = visit("inspect", conversation="c", policy="spring-ai-1:max_messages=1")
    assert "Orphan tool result" in words(app)
    press(app, "Back to what was recorded")
    assert "no problems" in words(app)
    assert chat.policy == "keep-all"


def test_reported_usage_stands_beside_our_count(memory, endpoint):
    memory.conversation("c").send("Hi", OpenAIModel(MODEL, endpoint.url, KEY))
    app = visit("inspect", conversation="c")
    assert "Observed" in words(app)
    assert "mock-small reported 41 prompt tokens (32 cached); we counted 8" in words(app)
    assert "Time to first token" in app.get("plotly_chart")[1].proto.spec


@pytest.mark.parametrize(
    ("params", "sentence"),
    [
        ({"conversation": "unknown"}, "No such conversation is stored"),
        ({"conversation": "waiting"}, "No model call has been made"),
        ({"conversation": "x" * 300}, "1 to 256 characters"),
        ({"upload": "abc.1"}, "upload it again"),
        ({"sample": "nothing"}, "no sample named"),
        ({"sample": "name", "policy": "x", "step": "-1"}, "no policy 'x'"),
    ],
)
def test_an_odd_link_gets_plain_words(memory, params, sentence):
    memory.conversation("waiting").add(user())
    assert sentence in words(visit("inspect", **params))


def test_a_subagent_is_not_shown_its_main_agents_notes():
    app = visit("inspect")
    upload(app, "session.jsonl", encoded(jsonl(SESSION)))
    assert "The agent compacted" in words(app)
    labels = app.selectbox(key="source").options
    app.selectbox(key="source").select(next(x for x in labels if "Subagent" in x)).run()
    assert "lacks the system prompt" in words(app)
    assert "The agent compacted" not in words(app)


def test_the_charts_hold_the_timelines_figures():
    chat = chat_under("window:max_tokens=9", user("<b>"), assistant(), *turns(2, size=3))
    traces = timeline_figure(timeline(chat))["data"]
    by_name = {(trace["yaxis"], trace.get("name")): trace for trace in traces}
    assert by_name["y2", "User"]["y"] == [3, 6, 6]
    assert by_name["y2", "Assistant"]["y"] == [0, 1, 3]
    assert set(by_name["y2", "Limit"]["y"]) == {9}
    assert by_name["y3", "Token limit"]["y"] == [0, 0, 2]
    assert by_name["y", "User"]["x"] == [2, 2, 1]
    assert "&lt;b&gt;" in by_name["y", "User"]["hovertext"][0]


def test_an_agents_chart_pales_what_is_shortened_and_names_its_steps():
    rounds = [m for id in "abcde" for m in (call(id), result(id, "t" * 50))]
    chat = chat_under("window:mask_tools_after=2", user(), *rounds, assistant())
    figure = timeline_figure(timeline(chat))
    by_name = {trace.get("name"): trace for trace in figure["data"] if trace["yaxis"] == "y"}
    whole, pale = by_name["Tool result"], by_name["Shortened or rewritten"]
    assert (whole["y"], whole["x"]) == ([2, 4, 6, 8, 10], [2, 2, 2, 2, 1])
    assert (pale["y"], pale["base"], pale["x"]) == ([2, 4, 6], [2.5, 3.5, 4.5], [3, 2, 1])
    assert "pale: shortened" in figure["layout"]["annotations"][0]["text"]
    assert figure["layout"]["xaxis"]["ticktext"] == ["1.1", "1.2", "1.3", "1.4", "1.5", "1.6"]


def test_a_long_conversations_charts_are_binned():
    steps = timeline(chat_under("window:max_messages=9", turns(3000)))
    traces = timeline_figure(steps)["data"]
    assert max(len(t["x"]) for t in traces if t["type"] == "bar") <= max(MOST_COLUMNS, MOST_ROWS)
    [evictions] = [trace for trace in traces if trace.get("name") == "Message limit"]
    assert sum(evictions["y"]) == sum(len(moment.evicted) for moment in steps.moments) == 5990


def test_a_distant_limit_is_named_and_does_not_flatten_the_bars():
    layout = timeline_figure(timeline(chat_under("window:max_tokens=4000", turns(3))))["layout"]
    assert layout["yaxis2"]["range"] == [0, 6]
    assert "the limit, 4,000, is far above" in str(layout["annotations"])


def test_a_replys_reasoning_is_shown_folded(memory):
    thought = [{"type": "reasoning.text", "text": "They want <b>trams</b>."}]
    memory.conversation("c").add(user(), assistant("Trams.", reasoning_details=thought))
    app = visit("inspect", conversation="c")
    assert "<summary>Reasoning</summary>: They want &lt;b&gt;trams" in markup(app)


def test_a_logged_applications_cache_miss_is_marked_and_explained(memory):
    first, second = [system(), user("One")], [system(), assistant("Noted."), user("Two")]
    (imported,) = import_all(memory, [only(row(first, "Noted."), row(second, "Fine."))])
    app = visit("inspect", conversation=imported.id)
    assert "1 cache miss" in words(app)
    assert "message #1 is no longer sent, so a provider can reuse only the first 7" in words(app)
    assert '"name":"Cache miss"' in app.get("plotly_chart")[0].proto.spec


def test_chat_and_inspect_say_that_an_endpoint_cut_the_prompt(memory):
    answer = {"choices": [{"message": assistant()}], "usage": {"prompt_tokens": 4096}}
    memory.conversation("c", "keep-all").send("word " * 10_100, lambda _: answer)
    for app in (visit("chat", lane="c"), visit("inspect", conversation="c")):
        assert "The endpoint cut this prompt. It reports reading 4,096 of the 10,108" in words(app)
        assert "OLLAMA_CONTEXT_LENGTH" in words(app)


def test_the_figures_say_how_many_defects_they_leave_out(memory):
    memory.conversation("c").add(user(), result("x"), result("y"), assistant())
    for page in ("inspect", "compare"):
        assert "leave out 2 messages as defects" in words(visit(page, conversation="c"))


def test_a_recorded_reply_is_not_passed_off_as_a_simulated_prompts(memory):
    memory.conversation("c").send("Hi", lambda _: "Hello.")
    assert "the reply that followed" in words(visit("inspect", conversation="c"))
    simulated = words(visit("inspect", conversation="c", policy="window:max_messages=1"))
    assert "the recorded reply, not an answer to this prompt" in simulated
    assert "the reply that followed" not in simulated


def test_find_opened_at_a_step_answers_for_it(memory):
    said = [user("I am Mia Li."), assistant(), *[user("A flight?"), assistant()] * 3]
    memory.conversation("c", "window:max_messages=4").add(said)
    page = words(visit("inspect", conversation="c", find="Li", step="4"))
    assert "It is not in the prompt at turn 4. Said at turn 1. Last seen at turn 2." in page
