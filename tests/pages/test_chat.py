import pytest

from memory_core.engine.conversation import snapshot
from memory_core.scenarios.examples import examples
from memory_core.ui.chat.spark import spark_figure
from tests.mock_openai import KEY, MODEL
from tests.pages.conftest import labelled, markup, press, visit, words
from tests.talk import assistant, chat_under, turns, user


def say(app, *texts):
    for text in texts:
        app.chat_input[0].set_value(text).run()


def lanes(app, memory):
    return [memory.conversation(lane.id) for lane in app.session_state["lanes"]]


def test_a_first_visit_has_two_policies_and_stores_nothing(memory):
    text = words(visit("chat"))
    assert "A · Sliding window · 6 messages" in text
    assert "B · Sliding window · 500 tokens" in text
    assert "not a language model" in text
    assert memory.conversations() == []


def test_one_lane_forgets_and_says_why(memory):
    app = visit("chat")
    say(app, "My name is Klaus", "I like trams", "I like tea", "What is my name?")
    assert [chat.history()[-1].text for chat in lanes(app, memory)] == [
        "Nothing in my prompt answers that.",
        'You said: "My name is Klaus"',
    ]
    assert "Left at turn 4: the prompt would have been 7 messages, over 6." in words(app)
    assert "the model sees from here" in words(app)
    assert len(app.get("plotly_chart")) == 2


def test_lanes_and_visitors_are_isolated(memory):
    app, other = visit("chat"), visit("chat")
    app.segmented_control[0].set_value("B").run()
    say(app, "Only for B")
    assert [len(c.history()) for c in lanes(app, memory) + lanes(other, memory)] == [0, 2, 0, 0]


@pytest.mark.parametrize("name", examples())
def test_an_example_plays_to_its_end(memory, name):
    app = visit("chat")
    app.menu_button[0].click(name).run()
    answers = [chat.history()[-1].text for chat in lanes(app, memory)]
    forgets, *remember = (examples()[name].fact in answer for answer in answers)
    assert (forgets, set(remember)) == (False, {True})
    assert examples()[name].watch in words(app)


def test_there_are_at_most_four_lanes():
    app = visit("chat")
    press(app, "Add lane")
    press(app, "Add lane")
    assert len({lane.policy for lane in app.session_state["lanes"]}) == 4
    assert labelled(app.button, "Add lane").disabled


def test_a_link_never_changes_a_stored_conversation(memory):
    memory.conversation("c", "keep-all").add(turns(2))
    app = visit("chat", lane=["c", "new"], policy=["window:max_messages=1", "nonsense"])
    assert "A · Keep everything" in words(app)
    assert "There is no policy 'nonsense'" in words(app)
    assert memory.conversation("c").policy == "keep-all"


def test_a_lanes_dialog_sets_policy_and_system_prompt_clears_and_deletes(memory):
    chat = memory.conversation("c")
    chat.add(turns(3))
    app = visit("chat", lane="c")

    press(app, "Lane A settings")
    labelled(app.text_input, "Message limit").set_value("2k").run()
    assert "max_messages takes a whole number" in words(app)
    labelled(app.text_input, "Message limit").set_value("3").run()
    press(app, "Use this policy")
    assert (chat.policy, len(chat.window())) == ("window:max_messages=3,max_tokens=4000", 2)

    press(app, "Lane A settings")
    app.text_area[0].set_value("Be brief.")
    press(app, "Set the system prompt")
    assert chat.window()[0].text == "Be brief."

    press(app, "Lane A settings")
    press(app, "Clear memory")
    assert (chat.window(), len(chat.history())) == ([], 7)

    press(app, "Lane A settings")
    press(app, "Delete for good")
    assert memory.conversations() == []


def test_a_failed_reply_offers_the_text_again(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_MODEL", MODEL)
    app = visit("chat", lane="c")
    assert endpoint.requests == []
    endpoint.mode = "500"
    say(app, "Precious words")
    assert "server error (500)" in words(app)
    assert "Not sent: Precious words" in words(app)
    endpoint.mode = "ok"
    press(app, "Send again")
    assert not app.error
    assert [words(app).count(text) for text in ("Precious words", "from the mock")] == [1, 1]


def test_a_message_too_large_is_refused_and_offered_again(memory):
    app = visit("chat", lane="c", policy="window:max_tokens=10")
    say(app, "word " * 30)
    assert "raise max_tokens" in words(app)
    assert "Not sent: word word" in words(app)
    assert memory.conversations() == []

    press(app, "Lane A settings")
    labelled(app.text_input, "Token limit").set_value("2,000").run()
    press(app, "Use this policy")
    assert "raise max_tokens" not in words(app)
    press(app, "Send again")
    assert memory.conversation("c").policy == "window:max_tokens=2000"


def test_message_text_is_never_markup_and_a_long_conversation_is_paged(memory):
    hostile = '<img src="x" onerror="y"> \0 \ud800'
    memory.conversation("c").add(*turns(500), user(hostile), assistant())
    app = visit("chat", lane="c")
    assert "<img" not in markup(app)
    assert '<img src="x" onerror="y"> ␀ \ufffd' in words(app)
    assert "Show earlier (972)" in words(app)
    assert markup(app).count('class="ml-bubble') == 30


def test_a_lanes_chart_marks_evictions_of_messages_older_than_the_page():
    chat = chat_under("window:max_messages=100", turns(200))
    bars, marks = spark_figure(snapshot(chat, last=40), None)["data"]
    assert bars["x"] == marks["x"] == list(range(181, 201))
    assert set(bars["y"]) == {99}


def test_a_lane_says_what_the_last_reply_pushed_out_and_that_a_summary_is_empty(memory):
    chat = memory.conversation("c", "summary:max_messages=3")
    chat.add(user("Hi"), assistant("Hello"), user("Thanks"), assistant("Bye"))
    text = words(visit("chat", lane="c"))
    assert text.count("was in the last prompt") == 2
    assert "The summary is empty" in text


def test_starting_over_keeps_a_policy_that_the_link_does_not_know_of(memory):
    memory.conversation("c", "keep-all").add(user(), assistant())
    app = visit("chat", lane="c", policy="window:max_messages=4")
    press(app, "Start over")
    assert "A · Keep everything" in words(app)
