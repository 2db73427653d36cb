"""However an endpoint repeats the operator's key, it reaches no caller, store or log."""

import gzip
import json
import logging
import re
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import openai
import pytest

from memory_core.hosting.host import current_host
from tests.http.conftest import bearer, key_for, memory_of
from tests.mock_openai import KEY as MOCKS_KEY
from tests.talk import assistant, user

SECRET_PART = "0perat0r5ecret"
KEY = f"sk-a/b+{SECRET_PART}"
CHAT = "/watch/shop/v1/chat/completions"
ASKED = {"model": "m", "messages": [user("Hi")]}
EVENTS = {"Content-Type": "text/event-stream"}
PACKINGS = {
    "identity": bytes,
    "gzip": gzip.compress,
    "GZIP": gzip.compress,
    "deflate": zlib.compress,
    "deflate, gzip": lambda body: gzip.compress(zlib.compress(body)),
}


class Echo(BaseHTTPRequestHandler):
    """Writes the pieces of its answer one by one, with a pause after each."""

    def log_message(self, *_):
        pass

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        status, headers, pieces = self.server.answer
        self.send_response(status)
        for name, value in {**headers, "Content-Length": sum(map(len, pieces))}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in pieces:
            self.wfile.write(piece)
            time.sleep(0.02)


@pytest.fixture
def echo(monkeypatch, caplog, home):
    caplog.set_level(logging.INFO)
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
    current_host().close()
    files = [file for file in home.rglob("*") if file.is_file()]
    assert files
    assert not any(SECRET_PART.encode() in file.read_bytes() for file in files)
    assert not any(SECRET_PART in record.getMessage() for record in caplog.get_records("call"))


def completion(text):
    return json.dumps({"choices": [{"message": assistant(text), "finish_reason": "stop"}]}).encode()


def events(deltas):
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
    return b"".join(b"data: %b\r\n\r\n" % json.dumps(chunk).encode() for chunk in chunks)


def cut(whole, size):
    return [whole[at : at + size] for at in range(0, len(whole), size)]


def history(tenant="default"):
    assert current_host().space(tenant).watches.flush()
    return memory_of(tenant).conversations()[0].history()


@pytest.mark.parametrize("status", [200, 307, 401])
@pytest.mark.parametrize("encoding", PACKINGS)
def test_a_packed_or_split_answer_and_its_headers_are_masked(echo, client, encoding, status):
    body = PACKINGS[encoding](completion(f"Got {KEY}."))
    middle = body.find(b"5ecret") if encoding == "identity" else 20
    headers = {"Content-Encoding": encoding, "X-Key": KEY, "Location": f"/?k={quote(KEY, '')}"}
    echo.answer = status, headers, [body[:middle], body[middle:]]
    answer = client.post(CHAT, json=ASKED, headers=bearer(key_for("ann")))
    assert (answer.status_code, answer.content) == (status, completion(f"Got {'*' * len(KEY)}."))
    assert SECRET_PART not in str(answer.headers.raw)
    if status == 200:
        assert history("ann")[1].text == f"Got {'*' * len(KEY)}."


@pytest.mark.parametrize(
    "body",
    [
        completion(KEY).replace(b"/", b"\\/"),
        completion(KEY).replace(b"+", b"\\u002B"),
        completion(KEY).replace(b"+", b"\\\\u002b"),
        completion(KEY).decode().encode("utf-16"),
    ],
    ids=["slash", "escape", "escape within arguments", "utf-16"],
)
def test_another_spelling_of_the_key_is_masked(echo, client, body):
    echo.answer = 200, {}, [body]
    said = json.loads(client.post(CHAT, json=ASKED).content)["choices"][0]["message"]["content"]
    assert set(said) == {"*"}


def test_an_answer_that_cannot_be_checked_is_not_passed_on(echo, client):
    echo.answer = 200, {"Content-Encoding": "br"}, [completion(KEY)]
    answer = client.post(CHAT, json=ASKED)
    assert (answer.status_code, "Content-Encoding other than gzip" in answer.text) == (502, True)


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
@pytest.mark.parametrize("size", [1, 7, 100])
def test_a_key_that_is_streamed_in_pieces_is_masked(echo, address, encoding, size):
    body = events({"content": piece} for piece in cut(f"Got {KEY} é", size))
    echo.answer = 200, {**EVENTS, "Content-Encoding": encoding}, cut(PACKINGS[encoding](body), 211)
    with openai.OpenAI(base_url=f"{address}/watch/shop/v1", api_key="any") as app:
        chunks = app.chat.completions.create(**ASKED, stream=True)
        said = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert re.fullmatch(r"Got [sk*-]{3}\*{18} é", said)
    assert history()[1].text == said


def test_a_key_in_the_interleaved_arguments_of_two_calls_is_masked(echo, client):
    deltas = [
        {"tool_calls": [{"index": n, "id": f"c{n}", "function": {"name": "f", "arguments": piece}}]}
        for piece in cut(json.dumps({"k": KEY}), 6)
        for n in (0, 1)
    ]
    echo.answer = 200, EVENTS, [events(deltas)]
    assert "ecret" not in client.post(CHAT, json=ASKED).text
    arguments = [call["function"]["arguments"] for call in history()[1].to_openai()["tool_calls"]]
    assert arguments == [json.dumps({"k": "*" * len(KEY)})] * 2


def test_a_key_in_the_deltas_of_the_responses_api_is_masked(echo, client):
    deltas = [{"type": "response.output_text.delta", "delta": piece} for piece in cut(KEY, 5)]
    lines = [f"event: {each['type']}\ndata: {json.dumps(each)}\n\n".encode() for each in deltas]
    echo.answer = 200, EVENTS, lines
    answer = client.post("/watch/shop/v1/responses", json={"input": "Hi"})
    assert "".join(re.findall(r'"delta": "(.*?)"', answer.text)) == "*" * len(KEY)


def test_a_stream_that_only_begins_like_the_key_passes_byte_for_byte(echo, client):
    body = events({"content": piece} for piece in cut(f"{KEY[:9]} or {KEY[:9]}", 3))
    echo.answer = 200, EVENTS, cut(body, 150)
    assert client.post(CHAT, json=ASKED).content == body


def test_text_that_ends_like_a_keys_first_letter_is_not_held_back(configured, address):
    configured.mode, configured.deltas = "pause", [{"content": "Yes"}]
    with openai.OpenAI(base_url=f"{address}/watch/shop/v1", api_key=MOCKS_KEY, timeout=20) as app:
        chunks = app.chat.completions.create(**ASKED | {"model": "mock-small"}, stream=True)
        assert [next(chunks).choices[0].delta.content for _ in range(2)] == ["", "Yes"]
        configured.release.set()
        list(chunks)


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_no_key_of_a_call_is_recorded_from_its_request_or_its_answer(echo, client, encoding):
    own = "sk-the-applications-own"
    echo.answer = 200, {}, [completion(own)]
    body = PACKINGS[encoding](json.dumps({"messages": [user(f"{KEY} {own}")]}).encode())
    answer = client.post(CHAT, content=body, headers={**bearer(own), "Content-Encoding": encoding})
    assert answer.content == completion(own)
    assert [set(message.text) for message in history()] == [{"*", " "}, {"*"}]
