"""What happens around a reply that is on its way, or that failed."""

import threading

import pytest

from memory_core.errors import ModelError
from memory_core.hosting.settings import Settings
from memory_core.ui.chat import lane
from memory_core.ui.common.workspace import workspace
from tests.pages.conftest import labelled, markup, press, visit, words


class SlowModel:
    """Gives its first words, and the rest when it is let."""

    def __init__(self):
        self.has_begun, self.may_end, self.fails = threading.Event(), threading.Event(), False

    def __call__(self, _):
        yield "**Well**"
        self.has_begun.set()
        assert self.may_end.wait(60)
        if self.fails:
            raise ModelError("It is down.")


@pytest.fixture
def model(monkeypatch):
    model = SlowModel()
    monkeypatch.setattr(Settings, "model", property(lambda _: model))
    monkeypatch.setattr(
        lane, "repaint_replies", lambda *_: None
    )  # It would wait for the reply's end.
    yield model
    model.may_end.set()


def begin(model, *texts, **params):
    app = visit("chat", lane="c", **params)
    for text in texts:
        app.chat_input[0].set_value(text).run()
    assert model.has_begun.wait(60)
    return app.run()


def finish(model, app):
    job = workspace().replies.job("c")
    model.may_end.set()
    assert job is None or job.done.wait(60)
    app.run()


def failed(model, *texts):
    model.fails = True
    app = begin(model, *texts)
    finish(model, app)
    model.fails = False
    return app


def stored(memory):
    return [m.text for m in memory.conversation("c").history() if m.kind == "user"]


def test_a_reply_is_formatted_while_it_streams(model):
    assert "<strong>Well</strong>▍" in markup(begin(model, "Hello"))


def test_a_policy_and_an_owner_set_during_the_first_reply_hold(model, memory):
    app = begin(model, "My name is Ines.", "And then?", policy="window:max_messages=6")
    press(app, "Lane A settings")
    labelled(app.text_input, "Message limit").set_value("9").run()
    press(app, "Use this policy")
    press(app, "Lane A settings")
    labelled(app.text_input, "Owner").set_value("ines")
    press(app, "Set the owner")
    assert memory.conversations() == []
    finish(model, app)
    chat = memory.conversation("c")
    assert (chat.policy, chat.owner) == ("window:max_messages=9", "ines")
    assert [step.policy[-1] for step in chat.steps()] == ["6", "9"]
    assert [line.text for line in memory.profile("ines").lines()] == ["My name is Ines."]


def test_queued_duplicates_are_all_offered_again(model, memory):
    app = failed(model, "yes", "no", "yes")
    press(app, "Send again")
    finish(model, app)
    assert stored(memory) == ["yes", "no", "yes"]


def test_a_message_that_is_typed_again_is_no_longer_on_offer(model, memory):
    app = failed(model, "Is it far?", "Thanks")
    for text, left in (("is it far", "Not sent: Thanks"), ("Thanks", "")):
        app.chat_input[0].set_value(text).run()
        finish(model, app)
        assert "".join(words(app).partition("Not sent:")[1:]) == left
    assert stored(memory) == ["is it far", "Thanks"]


def test_unsent_messages_are_edited_one_by_one_in_their_lane(model, memory):
    app = failed(model, "Frist", "Second", "Third")
    labelled(app.text_area, "Message 1").set_value("First")
    labelled(app.text_area, "Message 2").set_value("")
    press(app, "Send")
    finish(model, app)
    assert stored(memory) == ["First", "Third"]
    assert app.segmented_control("target").value == "All"
    assert "Not sent" not in words(app)
