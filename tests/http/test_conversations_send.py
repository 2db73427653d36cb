import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_core.engine import ReplyStream
from tests.http.conftest import memory_of
from tests.http.test_conversations import AT, TOOLS, create, texts
from tests.mock_openai import KEY

REPLY = "Hello from the mock."


def events(answer):
    assert answer.headers["content-type"] == "text/event-stream; charset=utf-8"
    found = (each.split("\n") for each in answer.text.removesuffix("\n\n").split("\n\n"))
    return [(a.removeprefix("event: "), json.loads(b.removeprefix("data: "))) for a, b in found]


def send(client, id="c", headers=None, **fields):
    return client.post(f"{AT}/{id}/send", json={"message": "Hi", **fields}, headers=headers)


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_send_is_an_observed_step(configured, client):
    create(client)
    sent = send(client, tools=TOOLS, context="It rains.", metadata={"n": 1}).json()
    assert [sent["message"], sent["reply"]] == client.get(f"{AT}/c/history").json()["items"]
    assert (texts(), sent["reply"]["metadata"]) == (["Hi", REPLY], {"n": 1})
    step, [request] = client.get(f"{AT}/c/steps/1").json(), configured.requests
    assert (step["observed"], step["report"]["input_tokens"]) == (True, 41)
    assert (step["prompt"]["messages"], request["tools"]) == (request["messages"], TOOLS)


def test_without_a_message_the_model_goes_on_after_tool_results(configured, client):
    create(client)
    assert "window is empty" in send(client, message=None).json()["error"]["message"]
    call = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    configured.deltas = [{"tool_calls": [call]}]
    [(name, done)] = events(send(client, tools=TOOLS, stream=True))
    assert (name, done["reply"]["openai"]["tool_calls"]) == ("done", [call])
    result = {"role": "tool", "tool_call_id": "1", "content": "Rain"}
    client.post(f"{AT}/c/messages", json={"messages": [result]})
    configured.deltas = [{"content": "It rains."}]
    assert send(client, message=None).json()["message"] is None
    assert texts() == ["Hi", "", "Rain", "It rains."]


def test_a_stream_gives_each_piece_as_it_comes(configured, client):
    create(client)
    configured.mode = "pause"
    with client.stream("POST", f"{AT}/c/send", json={"message": "Hi", "stream": True}) as answer:
        lines = answer.iter_lines()
        assert [next(lines), next(lines)] == ["event: delta", 'data: {"text": "Hello"}']
        assert texts() == []
        configured.release.set()
        *_, name, data, _ = lines
    assert (name, json.loads(data[6:])["reply"]["text"]) == ("event: done", REPLY)
    assert texts() == ["Hi", REPLY]


@pytest.mark.parametrize("stream", [False, True])
def test_a_failure_before_the_first_piece_has_a_status_and_no_key(configured, client, stream):
    create(client)
    for configured.mode in ("401", "429", "echo_key"):
        answer = send(client, stream=stream)
        assert (answer.status_code, answer.json()["error"]["code"]) == (502, "model_error")
        assert KEY not in answer.text
    assert texts() == []


def test_a_failure_midway_ends_the_stream_with_an_error(configured, client):
    create(client)
    configured.mode = "break"
    first, (name, data) = events(send(client, stream=True))
    assert (first, name) == (("delta", {"text": "Hello"}), "error")
    assert (data["error"]["code"], texts()) == ("model_error", [])


@pytest.mark.parametrize("stream", [False, True])
def test_hanging_up_stores_nothing_and_frees_the_key(configured, client, monkeypatch, stream):
    create(client)
    configured.mode, closed, close = "pause", [], ReplyStream.close
    monkeypatch.setattr(ReplyStream, "close", lambda self: (close(self), closed.append(self)))
    body = json.dumps({"message": "Gone", "stream": stream})
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
        connection.sendall(
            f"POST {AT}/c/send HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            f"Idempotency-Key: k\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        until(lambda: configured.requests)
    until(lambda: closed)
    configured.release.set()
    until(lambda: send(client, headers={"Idempotency-Key": "k"}).status_code == 200)
    assert (texts(), closed[0].reply) == (["Hi", REPLY], None)


def test_a_reply_does_not_bring_a_deleted_conversation_back(configured, client):
    create(client)
    configured.mode = "stall"
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(send, client)
        until(lambda: configured.requests)
        client.delete(f"{AT}/c")
        configured.release.set()
    assert (waiting.result().status_code, memory_of().conversations()) == (404, [])


def test_slow_replies_hold_up_no_other_request(configured, client):
    create(client)
    configured.mode = "stall"
    configured.socket.listen(128)
    with ThreadPoolExecutor(50) as pool:
        try:
            waiting = [pool.submit(send, client) for _ in range(50)]
            until(lambda: len(configured.requests) == 50)
            create(client, "d")
            assert len(client.get(AT, timeout=5).json()["items"]) == 2
        finally:
            configured.release.set()
    assert {each.result().status_code for each in waiting} == {200}
    assert texts() == ["Hi", REPLY] * 50
