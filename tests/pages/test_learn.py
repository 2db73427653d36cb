import re

import pytest

from memory_core.scenarios.lessons import running
from memory_core.scenarios.lessons.words import WORDS
from memory_core.ui.learn import shelf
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
        click(app, "next")
    steps = ("idea", "predict", "reveal", "try")
    assert seen == [(id, step) for id in shelf.shipped() for step in steps]
    assert len(seen) == 36
    assert {path: path.read_bytes() for path in home.iterdir()} == before
    assert memory.conversations() == []


def test_two_people_share_one_play_and_not_their_predictions(monkeypatch):
    plays = []
    monkeypatch.setattr(shelf, "run", lambda lesson: plays.append(lesson) or running.run(lesson))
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
    for _ in range(4):
        shown = words(app) + " ".join(button.label for button in app.button)
        assert set(re.findall(r"[A-Za-z]{2,}", shown)) <= own
        click(app, "next")


def test_a_lesson_s_text_is_shown_as_typed():
    typed = "<img src=x> ![a](x.png) $x$"
    text = EXAMPLE + f"words: {{next: '{typed}', user: '{typed}', limit: '{typed}'}}\n"
    for old in ("Pins", "A pinned turn", "The pin keeps", "Not pinned", "Pin what", "My door"):
        text = changed(old, f"a {typed} {old}", text)
    app = upload(text)
    for _ in range(4):
        assert typed in words(app)
        assert "<img" not in markup(app)
        assert not any(re.search(r"(?<!\\)[<!\[$]", button.label) for button in app.button)
        click(app, "next")


def test_lessons_in_the_data_folder_are_listed_in_order_and_reread(home):
    (folder := home / "lessons").mkdir(parents=True)
    (folder / "1.yaml").write_text(EXAMPLE, encoding="utf-8")
    (folder / "2.yaml").write_text(changed("Pins", "More pins"), encoding="utf-8")
    (folder / "3.yaml").write_text("title: Unfinished", encoding="utf-8")
    (folder / "4.yaml.txt").write_text(EXAMPLE, encoding="utf-8")
    app = visit("learn")
    assert "4.yaml.txt is not read as a lesson; rename it to 4.yaml." in words(app)
    assert "3.yaml, line 1: a lesson lacks idea" in words(app)
    click(app, "open_10")
    for _ in range(4):
        click(app, "next")
    assert "More pins" in words(app)
    (folder / "2.yaml").write_text(changed("Pins", "Mended pins"), encoding="utf-8")
    assert "Mended pins" in words(app.run())


@pytest.mark.parametrize(
    ("lesson", "policies"),
    [
        ("1-no-memory", ["window:max_messages=1", "summary", "recall", "keep-all"]),
        ("4-system", ["langchain-trim:max_tokens=55", "langchain-trim:max_tokens=28", "su", "re"]),
    ],
)
def test_what_if_stores_all_but_the_question_under_four_policies(memory, lesson, policies):
    app = click(visit("learn", lesson=lesson, step="try"), "what_if")
    chats = [memory.conversation(lane.id) for lane in app.session_state["lanes"]]
    assert all(chat.policy.startswith(start) for chat, start in zip(chats, policies, strict=True))
    assert not any(message.text.endswith("?") for chat in chats for message in chat.history())


def test_what_if_calls_the_lessons_lanes_by_their_names():
    app = click(visit("learn", lesson="5-tools", step="try"), "what_if")
    assert "A: Drops single messages. B: Drops whole turns. Change" in words(app)


def test_a_lesson_of_several_conversations_offers_no_what_if():
    app = visit("learn", lesson="8-users", step="try", setting="4")
    assert "learn_what_if" not in [button.key for button in app.button]
