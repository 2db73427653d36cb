from urllib.parse import quote

import pytest

from memory_core.hosting.host import start_with
from memory_core.hosting.options import Options
from tests.http.conftest import memory_of

AT = "/api/chat-memory"
ODD_IDS = ["a/b", "/a/", "a b ", "100%", "%2F", "a.b", "..", "会话一", "a\nb", "?#+&", "x" * 256]


def in_path(id):
    """Clients drop a segment of bare dots."""
    return quote(id, safe="", errors="surrogatepass").replace(".", "%2E")


def say(client, id, message):
    answer = client.post(f"{AT}/chat", params={"memoryId": id, "message": message})
    assert (answer.status_code, answer.headers["content-type"]) == (
        200,
        "text/plain; charset=utf-8",
    )
    return answer.text


def count(client, id):
    return client.get(f"{AT}/count/{in_path(id)}").text


def test_klaus_and_francine_each_get_their_own_name(client):
    say(client, "1", "Hello, my name is Klaus")
    say(client, "2", "Hello, my name is Francine")
    first, second = say(client, "1", "What is my name?"), say(client, "2", "What is my name?")
    assert ("Klaus" in first, "Francine" in first) == (True, False)
    assert ("Klaus" in second, "Francine" in second) == (False, True)
    assert count(client, "1") == "4"


def test_the_window_holds_ten_messages_and_the_system_message_is_replaced(client):
    for text in ("Be brief.", "你是助手"):
        answer = client.post(f"{AT}/system-prompt", params={"memoryId": "1", "systemPrompt": text})
        assert answer.text == "系统提示词已设置"
    assert count(client, "1") == "1"
    for number in range(7):
        say(client, "1", f"Message {number}")
    chat = memory_of().conversation("1")
    assert (count(client, "1"), chat.policy) == ("10", "langchain4j-messages:max_messages=10")
    assert [m.text for m in chat.window() if m.role == "system"] == ["你是助手"]


def test_the_servers_policy_is_for_new_conversations_only(client):
    start_with(Options(policy="window:max_messages=3"))
    memory_of().conversation("old", "keep-all").add({"role": "user", "content": "Hi"})
    say(client, "old", "Hello")
    say(client, "new", "Hello")
    policies = {chat.id: chat.policy for chat in memory_of().conversations()}
    assert policies == {"old": "keep-all", "new": "window:max_messages=3"}


def test_clear_keeps_the_history_and_delete_does_not(client):
    say(client, "1", "Hello, my name is Klaus")
    assert client.post(f"{AT}/clear/1").text == "会话历史已清空"
    assert (count(client, "1"), len(memory_of().conversation("1").history())) == ("0", 2)
    assert "Klaus" not in say(client, "1", "What is my name?")
    assert client.delete(f"{AT}/1").text == "会话已删除"
    assert memory_of().conversations() == []


def test_an_unknown_id_creates_nothing(client):
    assert count(client, "nobody") == "0"
    assert client.post(f"{AT}/clear/nobody").text == "会话历史已清空"
    assert client.delete(f"{AT}/nobody").text == "会话已删除"
    assert memory_of().conversations() == []


def test_any_id_works_in_a_path(client):
    ids = [*ODD_IDS, "chat", "count/1", "A", "a"]
    for id in ids:
        say(client, id, "Hello")
    assert sorted(chat.id for chat in memory_of().conversations()) == sorted(ids)
    for id in ids:
        assert count(client, id) == "2"
        client.post(f"{AT}/clear/{in_path(id)}")
        assert count(client, id) == "0"
        client.delete(f"{AT}/{in_path(id)}")
    assert memory_of().conversations() == []


FORM = {"Content-Type": "application/x-www-form-urlencoded; charset=UTF-8"}
LONG = "你好 a+b " * 150_000


@pytest.mark.parametrize(
    ("request_", "text"),
    [
        ({"data": {"memoryId": "一", "systemPrompt": LONG}}, LONG),
        ({"files": {"memoryId": (None, "一"), "systemPrompt": (None, LONG)}}, LONG),
        ({"content": "memoryId=一&systemPrompt=你好+吗".encode(), "headers": FORM}, "你好 吗"),
        ({"params": {"memoryId": "一", "other": "x"}, "data": {"systemPrompt": "\0"}}, "\0"),
        ({"params": {"memoryId": "一", "systemPrompt": "Hi"}, "json": {}}, "Hi"),
    ],
    ids=["urlencoded", "multipart", "unescaped", "both", "a body that is passed over"],
)
def test_parameters_come_in_the_query_or_a_form(client, request_, text):
    assert client.post(f"{AT}/system-prompt", **request_).status_code == 200
    assert [m.text == text for m in memory_of().conversation("一").history()] == [True]


def test_the_configured_model_replies_and_its_failure_stores_nothing(configured, client):
    configured.mode = "500"
    failed = client.post(f"{AT}/chat", params={"memoryId": "1", "message": "Hi"})
    assert (failed.status_code, memory_of().conversations()) == (502, [])
    assert "had a server error" in failed.text
    configured.mode = "ok"
    assert say(client, "1", "Hi") == "Hello from the mock."
    assert configured.requests[-1]["messages"] == [{"role": "user", "content": "Hi"}]
