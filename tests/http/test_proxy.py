"""What the application and the endpoint each see of the watch proxy."""

import gzip
import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import openai
import pytest

from memory_core import StoreError
from memory_core.hosting.host import current_host, start_with
from memory_core.hosting.options import Options
from memory_core.hosting.watching import watches
from tests.http.conftest import bearer, key_for, memory_of
from tests.mock_openai import KEY, MODEL
from tests.talk import assistant, user

CHAT = "/watch/shop/v1/chat/completions"
ASKED = {"model": MODEL, "messages": [user("Hi")], "stream": True}
COMPLETION = json.dumps({"choices": [{"message": assistant("Hello"), "finish_reason": "stop"}]})


class Witness(BaseHTTPRequestHandler):
    """Keeps each request as it came, and answers as it is told."""

    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers, body))
        status, headers, answer = self.server.answer
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(answer)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_DELETE = do_POST


@pytest.fixture
def witness(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Witness) as server:
        server.seen, server.answer = [], (200, {}, COMPLETION.encode())
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def counts(client, **more):
    watch = client.get("/api/v1/watches/shop", **more).json()
    return watch["recorded"], watch["reasons"]


def test_a_request_and_its_answer_pass_byte_for_byte(witness, client):
    body = b'{ "messages":[{"role":"user","content":"\\u00e9 \xc3\xa9"}],\n"unknown": 1.50 }'
    packed = gzip.compress(COMPLETION.encode())
    witness.answer = 200, {"Content-Encoding": "gzip", "X-Request-Id": "r1"}, packed
    headers = {**bearer("sk-the-applications-own"), "OpenAI-Project": "p", "Cookie": "a=b"}
    with client.stream("POST", f"{CHAT}?x=a%20b", content=body, headers=headers) as answer:
        assert b"".join(answer.iter_raw()) == packed
        assert answer.headers["X-Request-Id"] == "r1"
    ((method, path, seen, sent),) = witness.seen
    assert (method, path, sent) == ("POST", "/v1/chat/completions?x=a%20b", body)
    assert {name: seen[name] for name in headers} == headers
    assert counts(client) == (1, {})
    assert [m.text for m in memory_of().conversations()[0].history()] == ["é é", "Hello"]


@pytest.mark.parametrize("mode", ["ok", "429", "500", "too_long", "error_event", "end_early"])
def test_streams_and_errors_come_back_unchanged(configured, client, mode):
    configured.mode = mode
    direct = client.post(f"{configured.url}/chat/completions", json=ASKED, headers=bearer(KEY))
    relayed = client.post(CHAT, json=ASKED, headers=bearer(KEY))
    assert (relayed.status_code, relayed.content) == (direct.status_code, direct.content)
    assert relayed.headers["Content-Type"] == direct.headers["Content-Type"]
    reason = "replies that broke off" if mode == "end_early" else "calls that failed"
    assert counts(client) == ((1, {}) if mode == "ok" else (0, {reason: 1}))


def test_a_piece_arrives_before_the_endpoint_has_written_the_next(configured, address, client):
    configured.mode = "pause"
    app = openai.OpenAI(base_url=f"{address}/watch/shop/v1", api_key=KEY)
    chunks = app.chat.completions.create(**ASKED, stream_options={"include_usage": True})
    assert [next(chunks).choices[0].delta.content for _ in range(2)] == ["", "Hello"]
    configured.release.set()
    assert list(chunks)[-1].usage.prompt_tokens == 41
    assert counts(client) == (1, {})
    (step,) = memory_of().conversations()[0].steps()
    assert (step.observed, step.report["cached_tokens"]) == (True, 32)


def test_a_stream_that_breaks_also_breaks_for_the_application(configured, client, caplog):
    configured.mode = "break"
    with pytest.raises(httpx2.RemoteProtocolError):
        client.post(CHAT, json=ASKED)
    assert counts(client) == (0, {"replies that broke off": 1})
    caplog.clear()  # The server notes the unfinished answer.


def test_an_application_that_hangs_up_leaves_no_turn(configured, client):
    configured.mode = "pause"
    with client.stream("POST", CHAT, json=ASKED) as answer:
        next(answer.iter_raw())
    while client.get("/api/v1/watches/shop").status_code == 404:
        pass
    assert counts(client) == (0, {"calls that the application gave up": 1})
    assert memory_of().conversations() == []


def test_other_routes_pass_and_are_counted(configured, address, client):
    app = openai.OpenAI(base_url=f"{address}/watch/shop/v1", api_key=KEY)
    assert MODEL in [model.id for model in app.models.list()]
    made = app.embeddings.create(model="mock-embedding", input="a", encoding_format="float")
    assert len(made.data[0].embedding) == 256
    assert counts(client) == (0, {"calls to other routes, such as embeddings or models": 2})


def test_an_endpoint_that_is_down_is_a_502(configured, client):
    configured.shutdown()
    configured.server_close()
    answer = client.post(CHAT, json=ASKED)
    assert answer.status_code == 502
    assert "could not be reached" in answer.json()["error"]["message"]


@pytest.mark.parametrize(
    "body", [b"", b"[1]", b"\xff", b'{"messages": [{"role": 7}]}', b"[" * 9999]
)
def test_a_call_that_cannot_be_read_still_passes(witness, client, body):
    assert client.post(CHAT, content=body).text == COMPLETION
    assert counts(client) == (0, {"calls that could not be read": 1})


def test_calls_pass_while_the_store_is_down_and_are_stored_later(client, monkeypatch):
    def down(*_):
        raise StoreError("The disk is full.")

    monkeypatch.setattr(watches, "_RETRY_SECONDS", 0.01)
    store, said = current_host().store, [user("My name is Klaus")]
    with monkeypatch.context() as outage:
        for method in ("commit", "head", "heads"):
            outage.setattr(store, method, down)
        for text in ("What is my name?", "Thanks"):
            reply = client.post(CHAT, json={"messages": said}).json()["choices"][0]["message"]
            said += [reply, user(text)]
        assert client.get("/api/v1/watches/shop").status_code == 503
    while not current_host().space("default").watches.flush():
        pass
    assert counts(client) == (2, {})
    assert [m.to_openai() for m in memory_of().conversations()[0].history()] == said[:-1]


def test_our_key_never_goes_on_and_the_operators_takes_its_place(witness, client):
    key = key_for("ann")
    headers = {**bearer(key), "X-Api-Key": key, "Cookie": "memory_lab_1=x; a=b"}
    headers["X-Memory-Lab-Conversation"] = "7"
    assert client.post(f"{CHAT}?key={key}&v=1", json=ASKED, headers=headers).status_code == 200
    ((_, path, seen, _),) = witness.seen
    assert (path, seen["Authorization"]) == ("/v1/chat/completions?v=1", f"Bearer {KEY}")
    assert "mlk_" not in str(seen)
    assert "memory" not in str(seen).lower()


def test_the_operators_key_may_end_in_a_line_break(witness, client, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    assert client.post(CHAT, json=ASKED).status_code == 200
    assert witness.seen[0][2]["Authorization"] == f"Bearer {KEY}"


def test_an_operators_key_that_cannot_be_sent_is_named(witness, client, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"“{KEY}”")
    assert "a character that no key has" in client.post(CHAT, json=ASKED).text


def test_our_key_stays_here_even_if_the_operator_has_none(witness, client, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    client.post(CHAT, json=ASKED, headers=bearer(key_for("ann")))
    assert "Authorization" not in witness.seen[0][2]


@pytest.mark.parametrize("packs", [False, True])
def test_an_endpoint_that_repeats_the_operators_key_does_not_reveal_it(witness, client, packs):
    said = f'{{"error": {{"message": "Wrong key {KEY}."}}}}'.encode()
    headers = {"X-Key": KEY} | ({"Content-Encoding": "gzip"} if packs else {})
    witness.answer = 401, headers, gzip.compress(said) if packs else said
    answer = client.post(CHAT, json=ASKED, headers=bearer(key_for("ann")))
    assert answer.json()["error"]["message"] == f"Wrong key {'*' * len(KEY)}."
    assert KEY not in str(answer.headers)


def test_a_tenant_cannot_reach_what_the_provider_keeps_for_the_operator(witness, client):
    assert client.get("/watch/shop/v1/files").status_code == 200
    headers = bearer(key_for("ann"))
    for method, route in [("GET", "files"), ("GET", "chat/completions"), ("DELETE", "models/m")]:
        assert client.request(method, f"/watch/shop/v1/{route}", headers=headers).status_code == 403
    assert len(witness.seen) == 1


@pytest.mark.parametrize(
    "route", ["../x", "a/%2e%2e/%2E%2E/x", "%252e%252e/x", "/x", "..%5cx", "%00"]
)
def test_no_route_leads_out_of_the_endpoints_base(witness, address, route):
    connection = http.client.HTTPConnection(address.removeprefix("http://"))
    connection.request("GET", f"/watch/shop/v1/{route}")
    assert connection.getresponse().status == 422
    connection.close()
    assert witness.seen == []


@pytest.mark.parametrize("route", ["models?a#b", '"' * 30_000], ids=["query", "length"])
def test_an_address_that_cannot_be_passed_on_is_refused(witness, address, route):
    connection = http.client.HTTPConnection(address.removeprefix("http://"))
    connection.request("GET", f"/watch/shop/v1/{route}")
    assert connection.getresponse().status == 422
    connection.close()


def test_a_redirect_is_handed_back_and_not_followed(witness, client):
    witness.answer = 307, {"Location": "/elsewhere"}, b""
    assert client.post(CHAT, json=ASKED).headers["Location"] == "/elsewhere"
    assert len(witness.seen) == 1


def test_a_proxy_that_is_its_own_endpoint_says_so(address, client, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{address}/watch/shop/v1")
    assert "go round for ever" in client.post(CHAT, json=ASKED).text
    assert counts(client) == (0, {"calls that failed": 1})


def test_a_demo_does_not_offer_the_endpoint(witness, client):
    start_with(Options(demo=True))
    client.get("/")
    assert client.post(CHAT, json={"messages": [user("Hi")]}).json()["model"] == "quoting-reader"
    assert witness.seen == []
    assert counts(client) == (1, {})


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        (CHAT, b"{", 400, "must be a JSON object"),
        (CHAT, b'{"messages": []}', 422, "a list of one or more"),
        (CHAT, b'{"messages": [{"role": "wizard"}]}', 422, "Message 1"),
        ("/watch/shop/v1/responses", b'{"input": 3}', 422, "not a list"),
        ("/watch/shop/v1/embeddings", b"{}", 404, "No endpoint is configured"),
        ("/watch/shop/chat/completions", b"{}", 404, "The base URL is /watch/shop/v1"),
        ("/watch/v1/chat/completions", b"{}", 404, "The base URL is /watch/NAME/v1"),
        ("/watch/my shop/v1/chat/completions", b"{}", 422, "A watch's name"),
    ],
)
def test_without_an_endpoint_bad_input_is_refused_with_its_cause(client, path, body, status, cause):
    answer = client.post(path, content=body)
    assert (answer.status_code, cause in answer.json()["error"]["message"]) == (status, True)
    assert memory_of().conversations() == []


def test_deleting_a_watch_erases_all_its_recordings_and_nothing_else(client):
    def say(name, text):
        asked = {"model": "any", "messages": [user(text)]}
        client.post(f"/watch/{name}/v1/chat/completions", json=asked).raise_for_status()

    def openings():
        client.get("/api/v1/watches").raise_for_status()
        return sorted(chat.history()[0].text for chat in memory_of().conversations())

    say("shop", "First")
    client.post("/api/v1/watches/shop/recordings")
    say("shop.1", "Of a namesake")
    say("shop", "Still queued")
    other = bearer(key_for("other"))
    client.headers.update(bearer(key_for("default")))
    assert client.delete("/api/v1/watches/shop", headers=other).status_code == 404
    assert client.delete("/api/v1/watches/shop").status_code == 204
    assert client.delete("/api/v1/watches/shop").status_code == 404
    assert openings() == ["Of a namesake"]

    say("shop", "Afresh")
    assert openings() == ["Afresh", "Of a namesake"]
    again = client.get("/api/v1/watches/shop").json()
    assert (again["recording"], again["calls"]) == (1, 1)
