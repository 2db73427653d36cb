from urllib.parse import parse_qsl

from memory_core.stores.urls import EXPERIMENTAL
from memory_core.ui.conversations.store_view import store_location
from tests.pages.conftest import labelled, markup, press, visit, words
from tests.talk import assistant, small_talk, user

SEARCH = {"view": "Search messages"}


def test_a_hit_opens_its_turn_in_inspect(memory):
    memory.conversation("c").add(
        *small_talk(2), user("<i>订单号</i> 48213"), assistant(), *small_talk(2)
    )
    app = visit("conversations", **SEARCH, text="订单")
    assert "&lt;i&gt;<b><u>订单</u></b>号" in markup(app)
    [link] = [each.proto for each in app.get("page_link") if "Next:" not in each.proto.label]
    shown = words(visit("inspect", **dict(parse_qsl(link.query_string))))
    assert "Said at turn 3" in shown
    assert "The prompt at turn 3" in shown


def test_hits_are_filtered_and_paged(memory):
    for number in range(30):
        chat, day = memory.conversation("c"), f"2025-03-{number + 1:02}T12:00"
        chat.add(user(f"Note {number}"), assistant(), metadata={"n": number}, created_at=day)
    app = visit("conversations", **SEARCH, role="user")
    assert "Hits 1 to 20, and there are more." in words(app)
    press(app, "Next")
    assert "Hits 21 to 30." in words(app)
    days = {"from": "2025-03-02", "to": "2025-03-04"}
    assert "Hits 1 to 6." in words(visit("conversations", **SEARCH, **days))
    for condition, value, told in (
        ("is", "7", "Hits 1 to 2."),
        ("between", "1 3", "Hits 1 to 6."),
        ("at most", "1", "Hits 1 to 4."),
        ("at least", "many", "takes a number, not 'many'"),
    ):
        asked = {"field": "n", "condition": condition, "value": value}
        assert told in words(visit("conversations", **SEARCH, **asked))


def test_the_load_test_runs_only_when_asked_and_leaves_nothing(memory):
    app = visit("conversations", view="Store")
    assert (words(app).count(EXPERIMENTAL), app.get("plotly_chart")) == (3, [])
    labelled(app.number_input, "Conversations").set_value(4)
    press(app, "Run the load test")
    assert "80 turns of 4 conversations" in words(app)
    assert "0 lost" in words(app)
    assert (len(app.get("plotly_chart")), memory.services.journal.store.scopes()) == (2, [])


def test_the_page_names_a_server_without_its_password():
    assert store_location("oracle://k:hunter2@db:1521/chat?password=hunter2") == (
        f"at oracle://db:1521/chat (Oracle, {EXPERIMENTAL})"
    )
