import json
import re
from contextlib import nullcontext

import pytest

from memory_core.hosting.host import current_host, start_with
from memory_core.hosting.options import Options
from tests.http.conftest import memory_of
from tests.http.test_tutorial import ODD_IDS, in_path

AT = "/api/v1/conversations"
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": {}}}]
JSON = {"Content-Type": "application/json"}


def user(text):
    return {"role": "user", "content": text}


def turns(number):
    return [
        message
        for n in range(1, number + 1)
        for message in (user(f"Question {n}"), {"role": "assistant", "content": f"Answer {n}"})
    ]


def create(client, id="c", **fields):
    """Written in ASCII, as a lone surrogate must be."""
    answer = client.post(AT, content=json.dumps({"id": id, **fields}), headers=JSON)
    assert answer.status_code == 201, answer.text
    return answer.json()


def texts(id="c"):
    return [message.text for message in memory_of().conversation(id).history()]


def held(client):
    return [message["seq"] for message in client.get(f"{AT}/c/window").json()["messages"]]


def test_a_new_conversation_has_an_unguessable_id_and_lists_at_once(client):
    ids = [client.post(AT).json()["id"], client.post(AT, json={}).json()["id"]]
    assert all(re.fullmatch("[0-9a-f]{24}", id) for id in ids)
    listed = client.get(AT).json()["items"]
    assert [each["id"] for each in listed] == ids[::-1]
    assert {each["policy"] for each in listed} == {"window:max_tokens=4000"}


def test_create_takes_a_policy_a_title_an_owner_and_first_messages(client):
    start_with(Options(policy="keep-all"))
    made = create(client, policy="window:max_messages=3", title="Tea", owner="k", messages=turns(2))
    assert [message["openai"] for message in made["messages"]] == turns(2)
    got = client.get(f"{AT}/c").json()
    assert got == client.get(AT).json()["items"][0]
    assert (got["policy"], got["title"], got["owner"]) == ("window:max_messages=3", "Tea", "k")
    assert (got["message_count"], got["turn_count"]) == (4, 2)
    create(client, "empty", title="Later", owner="f")
    got = client.get(f"{AT}/empty").json()
    assert (got["policy"], got["title"], got["owner"]) == ("keep-all", "Later", "f")


@pytest.mark.parametrize("fields", [{}, {"owner": "other"}, {"messages": [user("Again")]}])
def test_a_taken_id_is_refused(client, fields):
    create(client, owner="k", messages=[user("Hi")])
    answer = client.post(AT, json={"id": "c", **fields})
    assert (answer.status_code, answer.json()["error"]["code"]) == (409, "id_taken")
    assert texts() == ["Hi"]


def test_any_id_works_in_a_path(client):
    ids = [*ODD_IDS, "search", "c/history", "c", "\ud800", "\ufffd", "\0"]
    for id in ids:
        create(client, id, title=id)
    for id in ids:
        got = client.get(f"{AT}/{in_path(id)}").json()
        assert (got["id"], got["title"]) == (id, id)
        assert client.post(f"{AT}/{in_path(id)}/prompt").status_code == 200
        assert client.delete(f"{AT}/{in_path(id)}").status_code == 204
    assert client.get(AT).json() == {"items": [], "next_offset": None}


def test_added_messages_keep_their_tools_metadata_and_time(client):
    create(client)
    fields = {"tools": TOOLS, "metadata": {"n": 1}, "created_at": "2025-01-31T09:00:00+01:00"}
    added = client.post(f"{AT}/c/messages", json={"messages": turns(1), **fields}).json()
    assert added["messages"] == client.get(f"{AT}/c/history").json()["items"]
    assert [(m["seq"], m["metadata"], m["created_at"]) for m in added["messages"]] == [
        (seq, {"n": 1}, "2025-01-31T08:00:00+00:00") for seq in (0, 1)
    ]
    step = client.get(f"{AT}/c/steps/1").json()
    assert (step["observed"], step["prompt"]["tools"]) == (False, TOOLS)
    assert step["prompt"]["messages"] == turns(1)[:1]
    assert client.get(f"{AT}/c/steps/0").status_code == 404


def test_the_prompt_is_the_librarys_and_stores_nothing(client):
    create(client, policy="window:max_messages=3", messages=turns(3))
    asked = {"message": "And now?", "tools": TOOLS, "context": ["It rains."]}
    before = client.get(f"{AT}/c").json()
    got = client.post(f"{AT}/c/prompt", json=asked).json()
    prompt = memory_of().conversation("c").prompt(**asked)
    assert got == {"messages": prompt.messages, "tools": TOOLS, "tokens": prompt.tokens}
    assert "It rains." in got["messages"][-1]["content"]
    assert client.get(f"{AT}/c").json() == before


def test_policy_pins_and_clear_move_the_window(client):
    create(client, messages=turns(3))
    assert client.put(f"{AT}/c/policy", json={"policy": "window:max_messages=4"}).status_code == 204
    assert held(client) == [2, 3, 4, 5]
    assert client.put(f"{AT}/c/pins/0").status_code == 204
    window = client.get(f"{AT}/c/window").json()
    assert (held(client), window["pins"]) == ([0, 1, 4, 5], [0])
    assert window["tokens"] == client.post(f"{AT}/c/prompt").json()["tokens"]
    first = client.get(f"{AT}/c/evictions").json()["items"][0]
    assert (first["seq"], first["turn"], first["returned_at"]) == (0, 3, 3)
    assert first["explanation"] == memory_of().conversation("c").evictions()[0].explanation
    assert client.delete(f"{AT}/c/pins/0").status_code == 204
    assert held(client) == [2, 3, 4, 5]
    assert client.post(f"{AT}/c/clear").status_code == 204
    assert (held(client), len(texts())) == ([], 6)


@pytest.mark.parametrize(
    ("path", "key", "expected"),
    [
        ("", "id", ["e", "d", "c"]),
        ("/c/history", "seq", list(range(10))),
        ("/c/evictions", "seq", list(range(8))),
        ("/c/steps", "seq", [1, 3, 5, 7, 9]),
    ],
)
def test_pages_give_every_item_once(client, path, key, expected):
    for id in "cde":
        create(client, id, policy="window:max_messages=2", messages=turns(5))
    pages, offset = [], 0
    while offset is not None:
        page = client.get(AT + path, params={"limit": 2, "offset": offset}).json()
        pages.append([item[key] for item in page["items"]])
        offset = page["next_offset"]
    assert pages == [expected[start : start + 2] for start in range(0, len(expected), 2)]


def test_search_finds_evicted_messages_in_all_conversations_or_in_one(client):
    create(client, policy="window:max_messages=2", messages=turns(3), metadata={"app": "web"})
    create(client, "d", owner="k", messages=turns(1), created_at="2020-01-01T00:00:00Z")

    def found(path="", **asked):
        page = client.post(f"{AT}{path}/search", json=asked).json()
        return [(hit["conversation"], hit["message"]["seq"]) for hit in page["items"]]

    assert found(text="QUESTION 1") == [("d", 0), ("c", 0)]
    assert found("/c", text="question 1") == [("c", 0)]
    assert found(role="assistant", metadata={"app": "web"}, limit=1, offset=1) == [("c", 3)]
    assert found(owner="k") == found(until="2021-01-01T00:00:00Z") == [("d", 0), ("d", 1)]
    assert found("/d", since="2021-01-01T00:00:00Z") == []
    assert client.post(f"{AT}/search", json={"limit": 7}).json()["next_offset"] == 7


def test_delete_also_erases_what_the_process_holds(client):
    create(client, owner="k", messages=[user("My name is Klaus.")])
    forgotten = []
    current_host().space("default").on_delete = lambda id: nullcontext(forgotten.append(id))
    assert memory_of().profile("k").lines()
    client.delete(f"{AT}/c")
    assert (forgotten, memory_of().profile("k").lines()) == (["c"], [])


def test_text_is_data(client):
    odd = "\0 \ud800 {name} <|endoftext|> \u2028 😀"
    message = {"role": "user", "content": odd, odd: {"unknown": [odd, 10**30, 0.1]}}
    create(client, messages=[message], metadata={odd: odd}, owner=odd)
    [got] = client.get(f"{AT}/c/history").json()["items"]
    assert (got["openai"], got["text"], got["metadata"]) == (message, odd, {odd: odd})
    asked = json.dumps({"text": odd, "owner": odd, "metadata": {odd: odd}})
    [hit] = client.post(f"{AT}/search", content=asked, headers=JSON).json()["items"]
    assert hit["message"] == got
    sent = client.post(f"{AT}/c/send", content=json.dumps({"message": odd}), headers=JSON)
    assert sent.json()["message"]["text"] == odd
