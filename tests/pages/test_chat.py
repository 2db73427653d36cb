import html
import re

import pytest
import streamlit as st

from memory_core.engine import snapshot
from memory_core.models.quoting_reader import quoting_reader
from memory_core.scenarios.examples import examples
from memory_core.ui.chat import thread
from memory_core.ui.chat.chart import prompt_size_figure, token_limits
from memory_core.ui.chat.message_box import Inbox
from memory_core.ui.common import refresh, widgets
from memory_core.ui.common.html import markdown_html
from tests.mock_openai import KEY, MODEL
from tests.pages.conftest import labelled, markup, press, visit, words
from tests.talk import assistant, chat_under, turns, user


def say(app, *texts):
    for text in texts:
        app.chat_input[0].set_value(text).run()


def lanes(app, memory):
    return [memory.conversation(lane.id) for lane in app.session_state["lanes"]]


def chart_of(chat):
    recent = snapshot(chat, last=40)
    return prompt_size_figure(recent, token_limits(chat, recent))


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
    app.segmented_control("target").set_value("B").run()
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
    bars, marks = chart_of(chat)["data"]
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


@pytest.mark.parametrize("earlier", [3, 200])
def test_a_lanes_chart_draws_each_turn_under_the_limit_that_it_had(earlier):
    chat = chat_under("window:max_tokens=90", turns(earlier))
    chat.set_policy("window:max_messages=4")
    chat.add(turns(1))
    chat.set_policy("window:max_tokens=40")
    chat.add(turns(2))
    chat.set_policy("window:max_tokens=70")
    lines = [(line["y0"], line["x1"] - 0.5) for line in chart_of(chat)["layout"]["shapes"]]
    assert lines == [(90, earlier), (40, earlier + 3)]


def close_lane(app, letter):
    press(app, f"Lane {letter} settings")
    press(app, "Close lane")


def test_send_to_stays_on_its_conversation_when_a_lane_is_closed(memory):
    app = visit("chat", lane=["first", "second", "third"])
    app.segmented_control("target").set_value("B").run()
    close_lane(app, "A")
    say(app, "For the second")
    assert [chat.id for chat in memory.conversations()] == ["second"]
    close_lane(app, "A")
    assert app.segmented_control("target").value == "All"
    assert "is closed" in app.toast[0].value


def test_an_outbox_is_received_once_in_order_and_only_by_its_own_session():
    inbox, sent = Inbox(), []
    waiting = [{"number": n, "text": text, "target": "A"} for n, text in enumerate("aab", 1)]
    for session, part in [
        (inbox.session, 1),
        ("earlier", 3),
        (inbox.session, 2),
        (inbox.session, 1),
    ]:
        inbox.receive({"session": session, "waiting": waiting[:part]}, lambda t, _: sent.append(t))
    assert sent == ["a", "a"]


@pytest.mark.parametrize(
    ("policy", "then"),
    [
        ("window:max_tokens=400", "hybrid:max_tokens=400,profile=true"),
        ("summary:max_tokens=400", "summary:max_tokens=400,profile=true"),
        ("keep-all", "hybrid:max_tokens=4000,profile=true"),
    ],
)
def test_an_owner_whose_profile_is_not_sent_is_offered_a_policy_that_sends_it(
    memory, monkeypatch, policy, then
):
    memory.profile("ines").add("Keeps bees")
    app = visit("chat", lane="c", policy=policy, owner="ines")
    assert "which this policy does not send" in words(app)
    click(app, monkeypatch, "Change to a policy that does")
    assert [lane.policy for lane in app.session_state["lanes"]] == [then]
    assert "Keeps bees" in words(app)


def test_a_lane_hears_that_a_line_was_removed_from_its_profile(memory, monkeypatch):
    stamps = []
    monkeypatch.setattr(refresh, "refresh_on_change", stamps.append)
    line = memory.profile("ines").add("Keeps bees")
    visit("chat", lane="c", policy="hybrid:max_tokens=400,profile=true", owner="ines")
    before = stamps[-1]()
    memory.profile("ines").remove(line.id)
    assert stamps[-1]() != before


def click(app, monkeypatch, label):
    """Presses one of the buttons in our own HTML, which only a browser's script hears."""
    code = re.search(rf'data-ml-click="([^"]+)">{label}', markup(app))[1]
    place, action, number = code.split(":")
    heard = [widgets.Click(int(place), action, int(number))]
    monkeypatch.setattr(widgets, "listen_for_click", lambda: heard.pop() if heard else None)
    app.run()


def test_a_lane_tells_forgetting_from_words_that_do_not_match(memory, monkeypatch):
    app = visit("chat")
    say(app, "Hello. My name is Wanjiru.", "Nice day", "Quite warm", "What is my name?")
    say(app, "Which wombat is the tallest?")
    text = words(app)
    assert text.count("Said at turn 1, and it left at turn 4.") == 1
    assert text.count("Nothing has left the prompt. The reader only matches words") == 1
    opened = []
    monkeypatch.setattr(st, "switch_page", lambda _, query_params: opened.append(query_params))
    click(app, monkeypatch, "See why in Inspect")
    place = {"conversation": lanes(app, memory)[0].id, "step": "4", "find": "My name is Wanjiru."}
    assert opened == [place]


def test_a_long_history_is_read_once_to_explain_a_reply(memory, monkeypatch):
    chat = memory.conversation("c", "window:max_messages=6")
    chat.add(user("My name is Wanjiru."), assistant(), *turns(100))
    chat.send("What is my name?", quoting_reader)
    app = visit("chat", lane="c")
    monkeypatch.setattr(thread, "snapshot", lambda _: pytest.fail("It was read again."))
    say(app, "Never mind")
    assert "Said at turn 1, and it left at turn 4." in words(app)


def test_an_answer_that_only_the_profile_has_is_said_to_be_there(memory):
    memory.profile("ines").add("My name is Ines.")
    app = visit("chat", lane="c", owner="ines")
    say(app, "What is my name?")
    assert "It is in the profile of ines now, but this prompt had no profile." in words(app)


def test_only_a_models_replies_are_formatted(memory):
    chat = memory.conversation("c")
    chat.send("My password is **2*3*4**", lambda _: "**Bold** `code`\n\n- one\n\n|a|\n|-|\n|b|")
    chat.send("What is my password?", quoting_reader)
    page = markup(visit("chat", lane="c"))
    assert all(tag in page for tag in ("<strong>Bold", "<code>code", "<li>one", "<td>b"))
    assert page.count("My password is **2*3*4**") == 2
    assert "**Bold**" in markup(visit("inspect", conversation="c"))


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script> <img src=x>",
        "![logo](http://127.0.0.1/a.png) [docs](http://127.0.0.1/) <http://127.0.0.1/>",
        "[docs][1]\n\n[1]: http://127.0.0.1/",
    ],
)
def test_html_images_and_links_in_a_reply_stay_as_they_were_typed(text):
    page = markdown_html(text)
    assert set(re.findall(r"<(\w+)", page)) == {"div", "p"}
    assert html.unescape(re.sub("<[^>]+>", "", page)).split() == text.split()


@pytest.mark.parametrize(
    ("reason", "marks"),
    [
        ("length", ["Cut off at the model's length limit"]),
        ("content_filter", ["Cut off by the provider's content filter"]),
        ("stop", []),
    ],
)
def test_a_reply_that_was_cut_off_is_marked(memory, reason, marks):
    choice = {"message": assistant("Once upon a"), "finish_reason": reason}
    memory.conversation("c").send("A story", lambda _: {"choices": [choice]})
    assert re.findall(r"Cut off[^.]*", words(visit("chat", lane="c"))) == marks
