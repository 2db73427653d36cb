import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_core.errors import StoreError
from memory_core.hosting import host, key_value
from memory_core.hosting.host import current_host
from memory_core.hosting.key_value import KeyValueStore
from memory_core.server import idempotency, writes
from memory_core.server.idempotency import IdempotencyRecord
from tests.http.conftest import memory_of
from tests.http.test_conversations import AT, create, held, texts, turns, user
from tests.http.test_conversations_send import REPLY, events, send, until

KEYED = {"Idempotency-Key": "k"}
ADD = {"messages": [user("A secret")]}
WRITES = {
    "create": ("POST", AT, ADD),
    "create an empty one": ("POST", AT, {"id": "d"}),
    "add": ("POST", f"{AT}/c/messages", ADD),
    "send": ("POST", f"{AT}/c/send", {"message": "A secret"}),
    "policy": ("PUT", f"{AT}/c/policy", {"policy": "window:max_messages=6"}),
    "pin": ("PUT", f"{AT}/c/pins/2", None),
    "unpin": ("DELETE", f"{AT}/c/pins/0", None),
    "clear": ("POST", f"{AT}/c/clear", None),
    "delete": ("DELETE", f"{AT}/c", None),
    "tutorial chat": ("POST", "/api/chat-memory/chat?memoryId=d&message=Hi", None),
    "tutorial system": ("POST", "/api/chat-memory/system-prompt?memoryId=c&systemPrompt=Hi", None),
    "tutorial clear": ("POST", "/api/chat-memory/clear/c", None),
    "tutorial delete": ("DELETE", "/api/chat-memory/c", None),
}


def write(client, name):
    method, path, body = WRITES[name]
    return client.request(method, path, json=body, headers=KEYED)


def versions():
    return {head.key.id: head.version for head in current_host().store.heads("", "conversation")}


def stored_records():
    return KeyValueStore(current_host().store, "request").all()


def restart():
    host.forget_host()


def undo_and_go_on():
    """After this, any write that was made again would show."""
    chat = memory_of().conversation("c", "window:max_messages=8")
    chat.add(turns(2))
    chat.unpin(2)
    chat.pin(0)


def crash(record):
    record._ended.set()


@pytest.fixture
def pinned(client):
    create(client, messages=turns(2))
    client.put(f"{AT}/c/pins/0")


@pytest.mark.parametrize("has_crashed", [False, True], ids=["finished", "crashed after its commit"])
@pytest.mark.parametrize("name", WRITES)
def test_a_retry_after_a_restart_lands_once(client, pinned, monkeypatch, name, has_crashed):
    if has_crashed:
        monkeypatch.setattr(idempotency, "LEASE_SECONDS", 0.03)
        monkeypatch.setattr(IdempotencyRecord, "finish", crash)
    before, first = versions(), write(client, name)
    assert first.is_success
    assert versions() != before
    undo_and_go_on()
    before = versions()
    restart()
    again = write(client, name)
    assert (again.status_code, again.content) == (first.status_code, first.content)
    assert [each.headers.get("Idempotent-Replayed") for each in (first, again)] == [None, "true"]
    assert versions() == before


@pytest.mark.parametrize("has_landed", [False, True])
@pytest.mark.parametrize("name", ["create", "add", "send"])
def test_a_write_in_doubt_is_looked_up_in_the_log(client, pinned, monkeypatch, name, has_landed):
    store = current_host().store
    commit = store.commit

    def in_doubt(head, entries, expected):
        if head.key.kind != "conversation":
            return commit(head, entries, expected)
        if has_landed:
            commit(head, entries, expected)
        raise StoreError("The connection was lost.")

    with monkeypatch.context() as patch:
        patch.setattr(store, "commit", in_doubt)
        assert write(client, name).status_code == 503
    memory_of().conversation("c").add(turns(1))  # It takes the seqs of a write that was lost.
    again = write(client, name)
    assert (again.is_success, "Idempotent-Replayed" in again.headers) == (True, has_landed)
    assert "A secret" in again.text
    assert len(memory_of().search("A secret", role="user")) == 1


def test_retries_at_once_share_one_model_call(configured, client):
    create(client)
    configured.mode = "stall"
    with ThreadPoolExecutor(8) as pool:
        waiting = [pool.submit(send, client, headers=KEYED) for _ in range(8)]
        until(lambda: configured.requests)
        configured.release.set()
    assert len({(each.result().status_code, each.result().text) for each in waiting}) == 1
    assert (texts(), len(configured.requests)) == (["Hi", REPLY], 1)


def test_a_slow_reply_keeps_its_claim(configured, client, monkeypatch):
    monkeypatch.setattr(idempotency, "LEASE_SECONDS", 0.9)
    monkeypatch.setattr(writes, "WAIT_SECONDS", 1.2)
    create(client)
    configured.mode = "stall"
    with ThreadPoolExecutor() as pool:
        first = pool.submit(send, client, headers=KEYED)
        until(lambda: configured.requests)
        second = send(client, headers=KEYED)
        configured.release.set()
    assert (second.status_code, second.json()["error"]["code"]) == (409, "in_progress")
    assert (first.result().status_code, len(configured.requests)) == (200, 1)


def test_a_send_that_has_lost_its_claim_does_not_commit(configured, client, monkeypatch):
    monkeypatch.setattr(idempotency, "LEASE_SECONDS", 0.03)
    monkeypatch.setattr(IdempotencyRecord, "_renew", lambda _: None)
    create(client)
    configured.mode = "pause"
    with ThreadPoolExecutor() as pool:
        frozen = pool.submit(send, client, headers=KEYED)
        until(lambda: configured.requests)
        second = pool.submit(send, client, headers=KEYED)
        until(lambda: len(configured.requests) == 2)
        configured.release.set()
    assert (frozen.result().status_code, second.result().status_code) == (409, 200)
    assert send(client, headers=KEYED).text == second.result().text
    assert texts() == ["Hi", REPLY]


SECOND_PROCESS = """
import json, sys
from starlette.testclient import TestClient
from memory_core.server import AccessMiddleware

client = TestClient(AccessMiddleware(), base_url="http://127.0.0.1")
print(client.get(sys.argv[1]).status_code, flush=True)
for n in map(str, range(30)):
    body = {"messages": [{"role": "user", "content": n}]}
    print(client.post(sys.argv[1] + "/messages", json=body, headers={"Idempotency-Key": n}).text)
"""


def test_two_processes_race_on_the_same_keys(client):
    create(client)
    command = [sys.executable, "-c", SECOND_PROCESS, f"{AT}/c"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as other:
        assert other.stdout.readline() == "200\n"
        ours = [
            client.post(
                f"{AT}/c/messages", json={"messages": [user(n)]}, headers={"Idempotency-Key": n}
            ).json()
            for n in map(str, range(30))
        ]
        assert list(map(json.loads, other.stdout)) == ours
    assert texts() == list(map(str, range(30)))


def test_a_stream_is_given_again_in_one_piece(configured, client):
    create(client)
    *_, done = events(send(client, headers=KEYED, stream=True))
    assert events(send(client, headers=KEYED, stream=True)) == [("delta", {"text": REPLY}), done]
    assert len(configured.requests) == 1


def test_the_same_key_with_another_request_is_refused(client):
    create(client)
    create(client, "d")
    write(client, "add")
    respelled = '{ "messages": [{"content": "A secret", "role": "user"}], "tools": null }'
    headers = {**KEYED, "Content-Type": "application/json"}
    assert client.post(f"{AT}/c/messages", content=respelled, headers=headers).status_code == 201
    for path, body in [
        ("c/messages", {"messages": [user("Other")]}),
        ("d/messages", ADD),
        ("c/clear", None),
    ]:
        answer = client.post(f"{AT}/{path}", json=body, headers=KEYED)
        assert (answer.status_code, answer.json()["error"]["code"]) == (422, "key_reused")
    assert (texts(), held(client), texts("d")) == (["A secret"], [0], [])


def test_the_tutorials_parameters_are_part_of_its_request(client):
    statuses = [
        client.post(f"/api/chat-memory/chat?{query}", headers=KEYED).status_code
        for query in ("memoryId=1&message=a", "memoryId=2&message=a", "memoryId=1&message=b")
    ]
    assert statuses == [200, 422, 422]


def test_a_failed_request_releases_its_key(configured, client):
    assert write(client, "add").status_code == 404
    create(client)
    configured.mode = "500"
    assert write(client, "send").status_code == 502
    assert stored_records() == []
    assert write(client, "add").status_code == 201


def test_an_idempotency_record_holds_no_text_and_gives_none_after_a_delete(client):
    create(client)
    client.post(f"{AT}/c/messages", json=ADD, headers={"Idempotency-Key": "a-private-key"})
    [item] = stored_records()
    assert not any(word in repr(item) for word in ("secret", "a-private-key"))
    client.delete(f"{AT}/c")
    create(client, messages=[user("A successor")])
    again = client.post(f"{AT}/c/messages", json=ADD, headers={"Idempotency-Key": "a-private-key"})
    assert (again.status_code, again.json()["error"]["code"]) == (410, "deleted")
    assert texts() == ["A successor"]


def test_an_idempotency_record_lasts_a_day_and_is_then_swept(client, monkeypatch):
    create(client)
    write(client, "add")
    client.post(f"{AT}/c/clear", headers={"Idempotency-Key": "other"})
    start = key_value.now()

    def add_after(hours):
        for module in (key_value, idempotency):
            monkeypatch.setattr(module, "now", lambda: start + round(hours * 3600e6))
        write(client, "add")
        return len(texts()), len(stored_records())

    assert add_after(23.9) == (1, 2)
    assert add_after(24.1) == (2, 2)
    idempotency._next_sweep.clear()
    assert add_after(24.2) == (2, 1)
