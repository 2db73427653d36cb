import html
import re

import pytest
import streamlit as st

from memory_core.scenarios.lessons import running
from memory_core.scenarios.lessons.lesson import WORDS
from memory_core.ui.learn import catalog
from tests.lessons.example import EXAMPLE, GERMAN_WORDS, changed
from tests.pages.conftest import markup, visit, words


def click(app, name):
    app.button(key=f"learn_{name}").click().run()
    assert not app.exception
    return app


def address(app):
    return {k: v[0] if isinstance(v, list) else v for k, v in app.query_params.items()}


def upload(text, name="pins.yaml"):
    app = visit("learn")
    app.file_uploader[0].set_value((name, text.encode(), "application/yaml")).run()
    assert not app.exception
    return app


def test_next_leads_through_every_lesson_and_back_to_the_overview_storing_nothing(memory, home):
    app, seen = visit("learn"), []
    before = {path: path.read_bytes() for path in home.iterdir()}
    click(app, "next")
    while address(app):
        seen.append(tuple(address(app).values()))
        assert not app.error
        assert '<div class="ln-picture' in markup(app)
        assert not re.search(r"\{[ab]\.|claim is not borne out", words(app))
        click(app, "home" if seen[-1] == ("10-eviction", "try") else "next")
    steps = ("idea", "predict", "reveal", "try")
    assert seen == [(id, step) for id in catalog.shipped() for step in steps]
    assert len(seen) == 40
    assert {path: path.read_bytes() for path in home.iterdir()} == before
    assert memory.conversations() == []


def test_the_last_lesson_ends_in_explore_on_its_conversation_and_policies(memory, monkeypatch):
    opened = {}
    monkeypatch.setattr(st, "switch_page", lambda to, query_params: opened.update(query_params))
    click(visit("learn", lesson="10-eviction", step="try"), "explore")
    names = ("window", "largest", "lru", "ranked", "clairvoyant")
    assert opened["policy"] == [f"{name}:max_tokens=170" for name in names]
    assert memory.conversations() == []
    # The same engine gives the lesson's figures again from what the address names.
    outcomes = catalog.load("10-eviction").outcomes
    sizes = [*(each.figures["a.tokens"] for each in outcomes), outcomes[0].figures["b.tokens"]]
    for policy, size in zip(opened["policy"], sizes, strict=True):
        shown = words(visit("inspect", **{**opened, "policy": policy}))
        assert "The prompt at turn 5" in shown
        assert f"{size} of 170 tokens" in shown


def test_a_lane_that_reads_ahead_is_not_offered_to_chat():
    app = visit("learn", lesson="10-eviction", step="what-if")
    assert "Clairvoyant" in words(app)
    assert "learn_chat" not in [button.key for button in app.button]


def test_two_people_share_one_play_and_not_their_predictions(monkeypatch):
    plays = []
    monkeypatch.setattr(catalog, "run", lambda lesson: plays.append(lesson) or running.run(lesson))
    first, second, third = (visit("learn", lesson="2-history", step="predict") for _ in range(3))
    click(first, "pick_3"), click(second, "pick_1")
    assert "You were right." in words(click(first, "next"))
    assert "✕ Not this time. You chose 1. It is saved, so" in words(click(second, "next"))
    assert not re.search("You were right|You chose", words(click(third, "next")))
    assert len(plays) == 1


def test_the_control_changes_the_picture_and_the_address():
    app = visit("learn", lesson="2-history", step="try")
    assert "Nothing in my prompt answers that." in words(app)
    assert 'You said: "My order number is 48213."' in words(click(app, "pick_4"))
    assert address(app) == {"lesson": "2-history", "step": "try", "setting": "4"}
    assert words(visit("learn", **address(app))) == words(app)
    assert "left after turn 4" in words(click(app, "back"))


def test_the_reveal_is_of_the_question_s_setting_whatever_the_address_says():
    assert "left after turn 4" in words(
        visit("learn", lesson="2-history", step="reveal", setting="4")
    )


@pytest.mark.parametrize(
    ("params", "says", "shows"),
    [
        ({"lesson": "10-magic"}, "There is no lesson '10-magic'.", "How does a chatbot"),
        ({"lesson": "upload:0123"}, "no longer held here", "How does a chatbot"),
        ({"lesson": "folder:../pins.yaml"}, "There is no lesson", "How does a chatbot"),
        ({"lesson": "7-recall", "step": "9"}, "no step '9'; it has idea,", "Recall adds a search"),
        (
            {"lesson": "7-recall", "step": "try", "setting": "0"},
            "it has 1, 2, 3.",
            "No old message",
        ),
    ],
)
def test_a_bad_address_gets_a_sentence_and_a_page(params, says, shows, home):
    (home / "lessons").mkdir(parents=True)
    (home / "pins.yaml").write_text(EXAMPLE, encoding="utf-8")
    app = visit("learn", **params)
    assert says in words(app)
    assert shows in words(app)
    assert not app.run().error


def test_the_class_opens_an_upload_by_its_link():
    teacher = upload(EXAMPLE + GERMAN_WORDS)
    assert "address" in teacher.toast[0].value
    link = address(teacher)
    assert link["lesson"].startswith("upload:")
    pupil = visit("learn", **link)
    assert "A pinned turn stays" in words(pupil)
    assert pupil.button(key="learn_next").label == "Weiter →"
    assert "claim is not borne out" not in words(pupil)


def test_an_upload_says_when_it_is_unreadable_or_false():
    assert "pins.yaml, line 2: a lesson has no key" in words(upload(changed("idea:", "idee:")))
    false = upload(changed("a.prompt has 7741", "a.prompt has 7742"))
    assert "claim is not borne out. pins.yaml, line 7: the right choice needs" in words(false)


def test_every_word_of_a_lesson_can_come_from_its_file():
    text = EXAMPLE + "words:\n" + "".join(f"  {key}: §\n" for key in WORDS)
    own = set(re.findall(r"[A-Za-z]{2,}", EXAMPLE))
    app = upload(text)
    for name in ("next", "next", "next", "what_if"):
        shown = words(app) + " ".join(button.label for button in app.button)
        assert set(re.findall(r"[A-Za-z]{2,}", shown)) <= own
        click(app, name)
    # What if also shows filler, and the names of the policies that it adds.
    shown = words(app) + " ".join(button.label for button in app.button)
    assert not re.search("What if|Ask|Chat|Simulated|Reply|not sent|cost", shown)


def test_a_lesson_s_text_is_shown_as_typed():
    typed = "<img src=x> ![a](x.png) $x$"
    text = EXAMPLE + f"words: {{next: '{typed}', user: '{typed}', limit: '{typed}'}}\n"
    for old in ("Pins", "A pinned turn", "The pin keeps", "Not pinned", "Pin what", "My door"):
        text = changed(old, f"a {typed} {old}", text)
    app = upload(text)
    for name in ("next", "next", "next", "what_if", "back"):
        assert typed in words(app)
        assert "<img" not in markup(app)
        assert not any(re.search(r"(?<!\\)[<!\[$]", button.label) for button in app.button)
        click(app, name)


def test_lessons_in_the_data_folder_are_listed_in_order_and_reread(home):
    (folder := home / "lessons").mkdir(parents=True)
    (folder / "1.yaml").write_text(EXAMPLE, encoding="utf-8")
    (folder / "2.yaml").write_text(changed("Pins", "More pins"), encoding="utf-8")
    (folder / "3.yaml").write_text("title: Unfinished", encoding="utf-8")
    (folder / "4.yaml.txt").write_text(EXAMPLE, encoding="utf-8")
    app = visit("learn")
    assert "4.yaml.txt is not read as a lesson; rename it to 4.yaml." in words(app)
    assert "3.yaml, line 1: a lesson lacks idea" in words(app)
    click(app, "open_11")
    for _ in range(4):
        click(app, "next")
    assert "More pins" in words(app)
    (folder / "2.yaml").write_text(changed("Pins", "Mended pins"), encoding="utf-8")
    assert "Mended pins" in words(app.run())


def test_the_steps_are_tabs_that_can_be_clicked():
    app = visit("learn", lesson="2-history")
    assert "left after turn 4" in words(click(app, "step_reveal"))
    assert address(app) == {"lesson": "2-history", "step": "reveal"}
    assert app.button(key="learn_step_reveal").proto.type == "primary"
    assert "How big is the window?" in words(click(app, "step_try"))


def test_back_undoes_a_step_into_the_next_lesson_and_no_key_reaches_the_overview():
    app = click(visit("learn", lesson="3-tokens", step="try"), "next")
    assert address(click(app, "back")) == {"lesson": "3-tokens", "step": "try"}
    assert visit("learn", lesson="1-no-memory").button(key="learn_back").disabled
    for last in (visit("learn", lesson="10-eviction"), upload(EXAMPLE)):
        assert "learn_next" not in [button.key for button in click(last, "step_try").button]


def panels(app, part):
    """The text of one part of each of What if's panels."""
    found = re.findall(rf'class="ln-{part}">(.*?)</div>(?:</div>|<div class="ln-rows)', markup(app))
    return [" ".join(html.unescape(re.sub("<[^>]+>", " ", each)).split()) for each in found]


def ask(app, question):
    app.text_input[0].set_value(question)
    return click(app, "ask")


@pytest.mark.parametrize("lesson", catalog.shipped())
def test_what_if_shows_four_named_policies_with_costs_and_differing_replies(lesson, memory):
    app = click(visit("learn", lesson=lesson, step="try"), "what_if")
    assert len(set(panels(app, "name"))) == 4
    assert not re.search(r"[{}]", " ".join(panels(app, "name")))
    assert len(re.findall(r"such conversations cost \$\d", words(app))) == 4
    sizes = re.findall(r"(\d+) tokens \(limit (\d+)\)", words(app).replace(",", ""))
    assert all(int(tokens) <= int(limit) for tokens, limit in sizes)
    if lesson == "7-recall":  # Its first question is the one that no search by words can answer.
        ask(app, "What is my door code?")
    assert len(replies := panels(app, "ending")) == 4
    assert len(set(replies)) > 1
    assert words(visit("learn", **address(app))) == words(app)
    assert address(click(app, "back"))["step"] == "try"
    assert memory.conversations() == []


def test_what_if_answers_the_rooms_question_under_the_same_policies():
    app = visit("learn", lesson="7-recall", step="what-if", setting="3")
    names = panels(app, "name")
    ask(app, " What is my dog called? ")
    assert address(app)["question"] == "What is my dog called?"
    assert panels(app, "name") == names
    assert ["Biscuit" in reply for reply in panels(app, "ending")] == [True, True, True, False]
    assert "question" not in address(ask(app, ""))
    assert app.text_input[0].value == "What is my door code?"


def test_what_if_does_not_let_the_readers_failure_pass_for_forgetting():
    app = visit("learn", lesson="6-summaries", step="what-if")
    assert "No policy is to blame" not in words(app)
    assert "No policy is to blame" in words(ask(app, "Who won the league?"))


def test_what_if_shows_a_question_as_typed_and_refuses_a_long_one():
    typed = "<img src=x> {a.limit} {setting}?"
    app = visit("learn", lesson="2-history", step="what-if", question=typed)
    assert words(app).count(typed) >= 4
    assert "<img" not in markup(app)
    app = visit("learn", lesson="2-history", step="what-if", question="why " * 200)
    assert "over 500 characters" in words(app)
    assert app.text_input[0].value == "What is my order number?"


def test_open_in_chat_stores_all_but_the_question_under_the_four_policies(memory):
    app = click(visit("learn", lesson="2-history", step="what-if"), "chat")
    chats = [memory.conversation(id) for id in app.query_params["lane"]]
    assert [chat.policy.partition(":")[0] for chat in chats] == [
        *("window", "window", "summary", "recall")
    ]
    assert {chat.history()[-1].text for chat in chats} == {"Green it is."}


def test_a_lesson_of_several_conversations_cannot_be_opened_in_chat():
    app = visit("learn", lesson="8-users", step="what-if")
    assert "learn_chat" not in [button.key for button in app.button]


@pytest.mark.parametrize("lesson", ["3-tokens", "4-system", "6-summaries"])
def test_no_lane_opened_from_a_lesson_is_said_to_be_over_its_limit(lesson):
    app = click(visit("learn", lesson=lesson, step="what-if"), "chat")
    chat = visit("chat", **app.query_params)
    chat.chat_input[0].set_value("How was the box?").run()
    assert markup(chat).count('class="ml-meter"') == 4
    assert 'class="ml-over"' not in markup(chat)
