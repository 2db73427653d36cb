import json
import re

from memory_core.hosting.watching import Exchange
from memory_core.ui.common.workspace import workspace
from tests.mock_anthropic import message_of, text
from tests.pages.conftest import press, visit, words
from tests.talk import assistant, system, user
from tests.transcripts.call_logs.logs import row


def record(*calls, is_anthropic=False, name="shop"):
    for time, each in enumerate(calls, 1_750_000_000):
        bodies = [json.dumps(each[part]).encode() for part in ("request", "response")]
        times = time * 10**6, time * 10**6 + 1, 0.1, is_anthropic
        workspace().watches.take(name, Exchange("s", *bodies, ("", ""), False, *times))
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


def test_the_application_that_is_named_comes_first():
    for name in ("clinic", "desk", "shop"):
        record(row([user("One")], "Uno"), name=name)
    shown = words(visit("watch", name="desk"))
    assert re.findall(r"(\w+) · recording", shown) == ["desk", "clinic", "shop"]


def test_a_watch_is_deleted_with_its_conversations(memory):
    record(row([user("One")], "Uno"))
    app = visit("watch")
    assert any("the watch and its 1 conversation" in each.value for each in app.markdown)
    press(app, "Delete for good")
    assert "Waiting for the first call." in words(app)
    assert memory.conversations() == []


def test_each_client_is_given_its_own_base_url_and_destination(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:9")
    app = visit("watch")
    assert app.code[0].value.endswith("/watch/my-app/v1")
    assert "To the quoting reader" in words(app)
    url, python, shell = (
        x.value for x in app.segmented_control[0].set_value("Anthropic").run().code
    )
    assert url.endswith("/watch/my-app")
    assert python == f'from anthropic import Anthropic\nclient = Anthropic(base_url="{url}")'
    assert shell == f"export ANTHROPIC_BASE_URL={url}"
    assert "To 127.0.0.1:9, " in words(app)


def test_the_providers_edits_show_in_watch_and_inspect(memory):
    edits = {"applied_edits": [{"type": "clear_tool_uses_20250919", "cleared_tool_uses": 2}]}
    request = {"messages": [user([text("One", cache_control={"type": "ephemeral"})])]}
    response = message_of([text("Uno")], context_management=edits)
    record({"request": request, "response": response}, is_anthropic=True)
    shown = words(visit("watch"))
    assert "nothing dropped by the application" in shown
    assert "The provider edited 1 prompt , at turn 1. It cleared 2 tool results" in shown
    shown = words(visit("inspect", conversation=memory.conversations()[0].id))
    assert "The provider edited this prompt. It cleared 2 tool results" in shown
    assert "48 prompt tokens (32 cached, 7 written to the cache)" in shown
    assert "Cache markers: the request's message 1" in shown
