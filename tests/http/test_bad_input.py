import json

import pytest

from memory_core.errors import StoreError
from memory_core.hosting.host import current_host
from memory_core.models.embedders import LocalEmbedder
from memory_core.server import conversations
from tests.http.conftest import bearer, key_for
from tests.http.test_conversations import AT, JSON, create, texts, user
from tests.http.test_idempotency import stored_records, versions

TUTORIAL = "/api/chat-memory"
HUGE = "x" * (8 * 1024 * 1024)
HI = [user("Hi")]


def holding(value):
    return b'{"messages": [{"role": "user", "content": "Hi", "extra": %b}]}' % value


def nested(levels):
    return b"[" * levels + b"]" * levels


BODIES = {
    "cut short": (b'{"messages": [', 400, "not JSON"),
    "Latin-1": (holding(b'"\xe9"'), 400, "not UTF-8"),
    "UTF-16": (json.dumps({"messages": HI}).encode("utf-16"), 400, "not UTF-8"),
    "NaN": (holding(b"NaN"), 400, "NaN"),
    "infinite": (holding(b"-1e999"), 400, "-1e999"),
    "long number": (holding(b"9" * 2000), 422, "number too long"),
    "longer number": (holding(b"9" * 100_000), 400, "100,000 digits"),
    "deep": (holding(nested(100)), 400, "100 levels"),
    "deeper": (holding(nested(100_000)), 400, "100 levels"),
    "a list": (b"[]", 422, "must be a JSON object"),
    "a model": ({"messages": HI, "base_url": "x"}, 422, "no field 'base_url'"),
    "odd field": ({"messages": HI, "\ud800": 1}, 422, "field"),
    "no list": ({"messages": "Hi"}, 422, "field messages"),
    "too many": ({"messages": HI * 10_001}, 422, "10000"),
    "a role": (
        {"messages": [*HI, {"role": "robot", "content": ""}]},
        422,
        "Message 2 has the role",
    ),
    "a list in the list": ({"messages": [HI]}, 422, "Message 1 must be an object"),
    "8 MB": ({"messages": [*HI, user(HUGE)]}, 413, "limit of 8 MB"),
    "8 MB of metadata": ({"messages": HI, "metadata": {"a": HUGE}}, 413, "limit of 8 MB"),
    "metadata": ({"messages": HI, "metadata": [1]}, 422, "metadata"),
    "tools": ({"messages": HI, "tools": ["x"]}, 422, "tools"),
    "no zone": ({"messages": HI, "created_at": "2025-01-01T00:00"}, 422, "with a zone"),
    "year 0": ({"messages": HI, "created_at": "0001-01-01T00:00+01:00"}, 422, "created_at"),
}
REQUESTS = [
    ("POST", AT, {"json": {"id": ""}}, 422, "1 to 256 characters"),
    ("POST", AT, {"json": {"id": 1}}, 422, "must be text"),
    ("POST", AT, {"json": {"title": "x" * 257}}, 422, "field title"),
    ("POST", AT, {"json": {"policy": "clairvoyant"}}, 422, "finished transcript"),
    ("POST", AT, {"json": {"policy": ""}}, 422, "policy"),
    ("POST", AT, {"json": {"policy": "window:max_token=5"}}, 422, "max_tokens"),
    ("POST", AT, {"data": {"id": "d"}}, 415, "application/json"),
    ("POST", AT, {"content": "{}"}, 415, "missing"),
    ("POST", AT, {"headers": {"Idempotency-Key": "k" * 257}}, 422, "header Idempotency-Key"),
    ("POST", f"{AT}/c/messages", {}, 422, "body is missing"),
    ("PUT", f"{AT}/c/policy", {"json": {"policy": "window:max_tokens=2k"}}, 422, "'2k'"),
    ("PUT", f"{AT}/c/policy", {"json": {"policy": "os.system"}}, 422, "os.system"),
    ("PUT", f"{AT}/c/policy", {"json": {"policy": "x" * 10_001}}, 422, "10,000"),
    ("POST", f"{AT}/c/send", {"json": {"message": "Hi", "model": "x"}}, 422, "no field 'model'"),
    ("POST", f"{AT}/c/send", {"json": {"message": "Hi", "stream": "yes"}}, 422, "field stream"),
    ("POST", f"{AT}/c/send", {"json": {"message": HUGE}}, 413, "limit of 8 MB"),
    ("POST", f"{AT}/c/prompt", {"json": {"message": 5}}, 422, "not a number"),
    ("POST", f"{AT}/c/prompt", {"json": {"context": [5]}}, 422, "context"),
    ("POST", f"{AT}/search", {"json": {"role": "robot"}}, 422, "no role 'robot'"),
    ("PUT", f"{AT}/c/pins/7", {}, 422, "no message 7"),
    ("PUT", f"{AT}/c/pins/{'9' * 5000}", {}, 422, "parameter seq"),
    ("GET", f"{AT}?limit=0", {}, 422, "parameter limit"),
    ("GET", f"{AT}?offset={10**30}", {}, 422, "parameter offset"),
    ("GET", f"{AT}/c/history?page=2", {}, 422, "no parameter 'page'"),
    ("GET", f"{AT}/%FF", {}, 422, "UTF-8"),
    ("GET", f"{AT}/{'x' * 257}", {}, 422, "1 to 256 characters"),
    ("GET", f"{AT}/c/nothing", {}, 404, "no route"),
    ("GET", f"{AT}/", {}, 404, "no route"),
    ("PATCH", f"{AT}/c", {}, 405, "takes GET, DELETE, not PATCH"),
    ("GET", f"{TUTORIAL}/count/{'x' * 257}", {}, 422, "1 to 256 characters"),
    ("GET", f"{TUTORIAL}/count/a/b", {}, 404, "no route"),
    ("DELETE", f"{TUTORIAL}/clear/c", {}, 405, "takes POST"),
    ("GET", f"{TUTORIAL}/chat", {}, 405, "takes POST"),
    ("POST", f"{TUTORIAL}/chat?memoryId=1", {}, 400, "message is missing"),
    ("POST", f"{TUTORIAL}/chat?memoryId=&message=Hi", {}, 400, "memoryId is missing"),
    ("POST", f"{TUTORIAL}/chat?memoryId=%FF&message=Hi", {}, 400, "not UTF-8"),
    ("POST", f"{TUTORIAL}/chat?memoryId=1&memoryId=2&message=Hi", {}, 400, "twice"),
    ("POST", f"{TUTORIAL}/chat?memoryId={'x' * 257}&message=Hi", {}, 422, "memoryId"),
    ("POST", f"{TUTORIAL}/chat", {"json": {"memoryId": "1", "message": "Hi"}}, 415, "form"),
    ("POST", f"{TUTORIAL}/chat?memoryId=1", {"data": {"message": HUGE}}, 413, "8 MB"),
    ("POST", f"{TUTORIAL}/chat?memoryId=1", {"files": {"message": ("a", b"Hi")}}, 400, "files"),
    ("POST", f"{TUTORIAL}/chat?memoryId=1", {"files": {"message": (None, b"\xe9")}}, 400, "UTF-8"),
    *(
        (
            "POST",
            f"{TUTORIAL}/chat",
            {"content": "x", "headers": {"Content-Type": kind}},
            400,
            "ultipart",
        )
        for kind in ("multipart/form-data", "multipart/form-data; boundary=b")
    ),
]


def cause_of(answer):
    if answer.url.path.startswith(TUTORIAL):
        assert answer.headers["content-type"] == "text/plain; charset=utf-8"
        return answer.text
    assert set(answer.json()["error"]) == {"message", "code"}
    return answer.json()["error"]["message"]


@pytest.mark.parametrize("name", BODIES)
def test_a_bad_body_is_refused_with_its_cause(client, name):
    body, status, cause = BODIES[name]
    content = body if isinstance(body, bytes) else json.dumps(body)
    create(client)
    before = versions()
    for path in (AT, f"{AT}/c/messages"):
        answer = client.post(path, content=content, headers={**JSON, "Idempotency-Key": "k"})
        assert (answer.status_code, cause in cause_of(answer)) == (status, True), answer.text
    assert (versions(), stored_records()) == (before, [])


def test_a_bad_request_is_refused_with_its_cause(client):
    create(client, messages=HI)
    before, wrong = versions(), []
    for method, path, more, status, cause in REQUESTS:
        answer = client.request(method, path, **more)
        if answer.status_code != status or cause not in cause_of(answer):
            wrong.append((method, path[:80], answer.status_code, answer.text))
    assert (wrong, versions()) == ([], before)


def test_the_deepest_message_that_the_library_takes_is_taken(client):
    create(client)
    answer = client.post(f"{AT}/c/messages", content=holding(nested(99)), headers=JSON)
    assert answer.json()["messages"][0]["openai"]["extra"] == json.loads(nested(99))


@pytest.mark.parametrize(
    ("path", "more"), [("prompt", {}), ("send", {}), ("send", {"stream": True})]
)
def test_a_prompt_that_cannot_fit_gives_both_numbers(client, path, more):
    create(client, policy="window:max_tokens=20")
    answer = client.post(f"{AT}/c/{path}", json={"message": "word " * 40, **more})
    error = answer.json()["error"]
    assert (answer.status_code, error["code"], error["unit"]) == (422, "prompt_too_large", "tokens")
    assert (error["needed"], error["limit"], texts()) == (48, 20, [])


def test_no_policy_starts_a_download(client, monkeypatch):
    fetched = []
    monkeypatch.setattr(LocalEmbedder, "_files", lambda _: None)
    monkeypatch.setattr(LocalEmbedder, "fetch", fetched.append)
    create(client, messages=HI)
    before, policy = versions(), {"policy": "recall:max_tokens=500,retriever=semantic"}
    for answer in (client.post(AT, json=policy), client.put(f"{AT}/c/policy", json=policy)):
        assert (answer.status_code, "no embedding model" in cause_of(answer)) == (422, True)
    assert (fetched, versions()) == ([], before)


def test_only_the_operator_learns_where_the_store_is(client, monkeypatch, caplog):
    create(client)

    def fail(*_):
        raise StoreError("The SQLite file /secret/chat.db cannot be used.")

    def answers(headers):
        with monkeypatch.context() as patch:
            patch.setattr(current_host().store, "commit", fail)
            return [
                client.post(AT, headers=headers),
                client.post(f"{TUTORIAL}/chat?memoryId=1&message=Hi", headers=headers),
                client.post(
                    f"{AT}/c/send", json={"message": "Hi", "stream": True}, headers=headers
                ),
            ]

    assert all("/secret/" in answer.text for answer in answers({}))
    guests = answers(bearer(key_for("default")))
    assert [answer.status_code for answer in guests] == [503, 503, 200]
    assert all("store cannot be used" in a.text and "/secret/" not in a.text for a in guests)
    assert "/secret/" in caplog.text


def test_an_unexpected_exception_is_logged_and_answered_plainly(client, monkeypatch, caplog):
    monkeypatch.setattr(conversations, "heads_of", lambda *_: {}["a detail"])
    answer = client.get(AT)
    assert (answer.status_code, "a detail" in answer.text) == (500, False)
    assert "its log has the details" in cause_of(answer)
    assert client.post(AT).status_code == 201
    assert "KeyError: 'a detail'" in caplog.text
    caplog.clear()
