import json

from memory_core.hosting.watching import Exchange
from memory_core.ui.common.workspace import workspace
from tests.pages.conftest import press, visit, words
from tests.talk import assistant, system, user
from tests.transcripts.call_logs.logs import row


def record(*calls):
    for time, each in enumerate(calls, 1_750_000_000):
        bodies = [json.dumps(each[part]).encode() for part in ("request", "response")]
        times = time * 10**6, time * 10**6 + 1, 0.1
        workspace().watches.take("shop", Exchange("s", *bodies, ("", ""), False, *times))
    assert workspace().watches.flush()


def test_each_problem_is_named_and_no_accepted_call_is_called_invalid():
    record(
        row([system("Be brief."), user("One")], "Uno"),
        row([assistant("Uno"), user("Two")], "Dos"),
        row([assistant("Dos"), user("Three")], "Tres"),
    )
    shown = words(visit("watch"))
    assert "2 prompts lacked the system message , first at turn 2." in shown
    assert "2 prompts began with a reply, not a user message" in shown
    assert "The endpoint accepted that" in shown
    assert "invalid" not in shown


def test_a_watch_is_deleted_with_its_conversations(memory):
    record(row([user("One")], "Uno"))
    app = visit("watch")
    assert any("the watch and its 1 conversation" in each.value for each in app.markdown)
    press(app, "Delete for good")
    assert "Waiting for the first call." in words(app)
    assert memory.conversations() == []
