"""Summaries, recall and profiles on the pages."""

import re

import pytest

from memory_core import LocalEmbedder, Memory
from memory_core.ui.common.styles import KIND_STYLES
from memory_core.ui.common.workspace import workspace
from memory_core.ui.inspect.figures import timeline_figure
from memory_core.ui.inspect.sections import difference_html
from tests.mock_openai import KEY, MODEL
from tests.pages.conftest import labelled, markup, press, visit, words
from tests.pages.test_chat import lanes, say
from tests.talk import small_talk, timeline, told

ORDER, ASK = "My order number is 0048213 <b>.", "What is my order number?"
HYBRID = "hybrid:max_tokens=400,profile=true"


@pytest.fixture
def chat(memory):
    memory.conversation("last week", owner="klaus").add(told("I am allergic to peanuts."))
    chat = memory.conversation("c", HYBRID, owner="klaus")
    chat.add(*told(ORDER), *small_talk(15), *told("I live in Oslo."), *small_talk(15), *told(ASK))
    return chat


@pytest.fixture
def connected(endpoint, monkeypatch):
    for name, value in (("BASE_URL", endpoint.url), ("API_KEY", KEY), ("MODEL", MODEL)):
        monkeypatch.setenv(f"OPENAI_{name}", value)
    return endpoint


@pytest.mark.parametrize(("page", "key"), [("chat", "lane"), ("inspect", "conversation")])
def test_each_kind_shows_in_its_own_colour_and_as_plain_text(chat, page, key):
    app = visit(page, **{key: "c"})
    for kind in ("profile", "summary", "recalled"):
        assert f'class="ml-{kind}"' in markup(app) or f"ml-bubble ml-{kind} " in markup(app)
    assert "- I am allergic to peanuts." in words(app)
    assert "User: I live in Oslo." in words(app)
    assert "0048213 <b>" not in markup(app)
    assert len({look.colour for look in KIND_STYLES.values()}) == len(KIND_STYLES)


def test_a_folded_summary_shows_the_line_that_the_reply_quotes(memory):
    def folded():
        return re.search(r'"ml-card"><summary>(.*?)</summary>', markup(app))[1]

    facts = [ORDER, "I live in Oslo.", "My name is Klaus.", "I am vegan.", "My dog is called Rex."]
    chat = memory.conversation("c", "summary:max_messages=2")
    chat.add(*(message for fact in facts for message in told(fact)), *told("Thanks"))
    app = visit("chat", lane="c")
    assert ("0048213" in folded(), "Klaus" in folded()) == (False, True)
    say(app, ASK)
    assert re.search("0048213.*vegan.*Rex.*2 more", folded())


def test_the_charts_stack_them_and_mark_what_became_of_a_message(chat):
    traces = timeline_figure(timeline(chat))["data"]
    assert {"Profile", "Summary", "Recalled"} <= {trace.get("name") for trace in traces}
    [marks] = [t for t in traces if t.get("marker", {}).get("symbol") == "diamond"]
    assert (32, 0) in zip(marks["x"], marks["y"], strict=True)


def test_inspect_shows_each_version_its_difference_and_its_messages(chat):
    app = visit("inspect", conversation="c", show="summary")
    versions = labelled(app.selectbox, "Version")
    assert len(versions.options) == len(chat.summaries())
    index = next(n for n, v in enumerate(chat.summaries()) if "Oslo" in v.text)
    versions.set_value(versions.options[index]).run()
    assert "<ins>User: I live in Oslo.\n" in markup(app)
    assert "made from the version before and" in words(app)
    assert "#32 · turn 17" in words(app)


def test_a_difference_marks_words_in_like_lines_and_else_whole_lines():
    assert difference_html("a\nLives in Oslo now", "a\nLives in Lima now") == (
        "a\nLives in <del>Oslo </del><ins>Lima </ins>now\n"
    )
    assert difference_html("x <y>\nb", "b\n对花生过敏") == (
        "<del>x &lt;y&gt;\n</del>b\n<ins>对花生过敏\n</ins>"
    )


def test_inspect_shows_scores_and_the_best_that_did_not_fit(memory):
    chat = memory.conversation("c", "recall:max_tokens=300")
    chat.add(*told(ORDER), *told("About that order number: " + "well " * 280), *small_talk(15))
    chat.add(told(ASK))
    recalled, missed = words(visit("inspect", conversation="c", show="recall")).split("did not fit")
    assert "↩ recalled · score 1.00 User #0" in recalled
    assert "Shares with the question: order, number." in recalled
    assert "Said near #0, which matches the question." in recalled
    assert "About that order number" in missed


def test_a_failed_summary_is_shown_and_a_later_one_has_its_cost(connected, memory):
    chat = memory.conversation("c", "summary:max_tokens=300,summariser=model")
    chat.add(*told(ORDER), *small_talk(12))
    chat.send("Hello.", lambda sent: "" if sent[0]["role"] == "system" else "Hi.")
    app = visit("chat", lane="c")
    assert "The model gave no summary. The model's reply was empty" in words(app)
    say(app, "Hello again.")
    assert "gave no summary" not in words(app)
    assert chat.summaries()[-1].text == "Hello from the mock."
    assert "46 what the model read and wrote" in words(visit("inspect", conversation="c"))


def test_a_link_calls_no_model_and_starts_no_download(connected, chat, monkeypatch):
    fetched = []
    monkeypatch.setattr(LocalEmbedder, "is_ready", False)
    monkeypatch.setattr(LocalEmbedder, "fetch", lambda _, progress: fetched.append(progress(1, 2)))
    app = visit("inspect", conversation="c", policy="summary:max_tokens=300,summariser=model")
    assert "the extractive summariser stood in" in words(app)
    semantic = "recall:max_tokens=300,retriever=semantic"
    visit("chat", policy=semantic)
    app = visit("inspect", conversation="c", policy=semantic)
    assert (fetched, connected.requests) == ([], [])
    press(app, "Download the embedding model")
    assert len(fetched) == 1

    app = visit("settings")
    labelled(app.text_input, "Or an embedding model at the endpoint").set_value("mock-embedding")
    press(app, "Use")
    app = visit("inspect", conversation="c", policy=semantic)
    assert [request["input"] for request in connected.requests] == [["test"]]
    next(button for button in app.button if "to be embedded" in button.label).click().run()
    assert "↩ recalled" in words(app)


def test_the_form_offers_the_template_once_it_has_an_effect():
    app = visit("chat", lane="c", policy="recall:max_tokens=300")
    press(app, "Lane A settings")
    assert "Template" not in [area.label for area in app.text_area]
    labelled(app.selectbox, "Place recalled text in").set_value("system").run()
    labelled(app.text_area, "Template").set_value("{instructions}").run()
    assert "takes text with {instructions} and {long_term_memory}" in words(app)
    labelled(app.text_area, "Template").set_value("{long_term_memory},\n{instructions}").run()
    press(app, "Use this policy")
    assert app.session_state["lanes"][0].policy == (
        'recall:max_tokens=300,placement=system,template="{long_term_memory},\\n{instructions}"'
    )


def test_a_lane_gets_an_owner_who_is_known_after_starting_over(memory):
    app = visit("chat", policy=HYBRID)
    assert "has no owner" in words(app)
    press(app, "Lane A settings")
    labelled(app.text_input, "Owner").set_value("klaus")
    press(app, "Set the owner")
    say(app, "My name is Klaus.")
    press(app, "Start over")
    say(app, "What is my name?")
    assert lanes(app, memory)[0].history()[-1].text == 'You said: "My name is Klaus."'


def test_a_link_gives_no_stored_conversation_an_owner(memory):
    memory.conversation("c").add(told(ORDER))
    say(visit("chat", lane="c", owner="mallory"), "Hello.")
    assert (memory.conversation("c").owner, memory.profiles()) == (None, [])


def test_a_profile_is_read_edited_and_erased(chat, memory):
    app, profile = visit("profiles"), memory.profile("klaus")
    assert "I am allergic to peanuts. Said at turn 1 of “last week”" in words(app)
    first, second, *_ = profile.lines()
    app.text_area(f"text:{first.id}").set_value("Allergic to nuts")
    app.button(f"save:{first.id}").click().run()
    app.button(f"remove:{second.id}").click().run()
    labelled(app.text_input, "New line").set_value("Prefers tea")
    press(app, "Add")
    texts = [line.text for line in profile.lines()]
    assert texts == ["Allergic to nuts", "I live in Oslo.", "Prefers tea"]
    press(app, "Erase for good")
    assert "There is no profile yet." in words(app)


def test_inspect_does_not_go_on_showing_a_line_that_another_process_erased(chat):
    assert "peanuts" in words(visit("inspect", conversation="c"))
    with Memory(workspace().store_url) as elsewhere:
        elsewhere.conversation("last week").delete()
    text = words(visit("inspect", conversation="c"))
    assert "- erased" in text
    assert "peanuts" not in text


def test_a_refused_line_stays_in_its_box_and_a_double_click_adds_one(memory):
    profile = memory.profile("ines")
    profile.add("Keeps bees")
    app = visit("profiles")
    labelled(app.text_input, "New line").set_value("long " * 200)
    press(app, "Add")
    assert "may have 500 characters" in words(app)
    assert labelled(app.text_input, "New line").value == "long " * 200
    # The second click comes with the text if it is quick, and without it if it is slow.
    for text in ("Rides a tandem", "Rides a tandem", ""):
        labelled(app.text_input, "New line").set_value(text)
        press(app, "Add")
        assert (labelled(app.text_input, "New line").value, len(app.error)) == ("", 0)
    assert [line.text for line in profile.lines()] == ["Keeps bees", "Rides a tandem"]
