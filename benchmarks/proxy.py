"""What the watch proxy adds to the time to first token, and what recording a call costs."""

import json
import statistics
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx2
from openai import OpenAI

from benchmarks.harness import Result, memory_lab
from benchmarks.texts import messages
from memory_core import Memory
from memory_core.hosting.key_value import now
from memory_core.hosting.watching import Exchange, Watches
from memory_core.json_data import Json
from memory_core.stores import open_store

_DELAY_SECONDS = 0.2
_CALLS = 60
_SENT = 39
"""How many of the newest messages each prompt has."""

_Call = tuple[list[Json], Json]
"""A prompt and its reply."""


class _Endpoint(BaseHTTPRequestHandler):
    """A stub endpoint that replies with the text that the request gives as its model."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: Any) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):  # The client hangs up at the last event.
            super().handle()

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        time.sleep(_DELAY_SECONDS)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        choices = ({"delta": {"content": asked["model"]}}, {"delta": {}, "finish_reason": "stop"})
        for data in (*(json.dumps({"choices": [each]}) for each in choices), "[DONE]"):
            event = f"data: {data}\n\n".encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
        self.wfile.write(b"0\r\n\r\n")


def proxy_delay() -> Iterator[Result]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Endpoint) as endpoint:
        threading.Thread(target=endpoint.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{endpoint.server_port}/v1"
        for name, command in (("serve", ["serve"]), ("the dashboard", [])):
            with (
                TemporaryDirectory() as home,
                memory_lab(Path(home), *command, OPENAI_BASE_URL=url) as (port, _),
            ):
                direct, watched = _chat(url), _chat(f"http://127.0.0.1:{port}/watch/b/v1")
                counts = httpx2.get(f"http://127.0.0.1:{port}/api/v1/watches/b").json()
            assert (counts["recorded"], len(counts["conversations"])) == (_CALLS, 1), counts
            for figure, at, target in (("median", 9, 1.1), ("95th percentile", 18, None)):
                ours, theirs = (statistics.quantiles(t, n=20)[at] for t in (watched, direct))
                yield Result(
                    f"First token through {name} / direct, {figure}", ours, theirs, "ms", target
                )
        endpoint.shutdown()


def _chat(url: str) -> list[float]:
    """Time first tokens of calls made back to back, so each meets the recording of the last."""
    client, times = OpenAI(base_url=url, api_key="none"), []
    talk: list[Any] = messages(_SENT + 2 * _CALLS, "English")
    for stop in range(_SENT, len(talk), 2):
        start = time.perf_counter()
        chunks = client.chat.completions.create(
            model=talk[stop]["content"], messages=talk[stop - _SENT : stop], stream=True
        )
        next(chunks)
        times.append((time.perf_counter() - start) * 1000)
        list(chunks)
    return times


def recording_cost() -> Iterator[Result]:
    """Compare the processor time that recording a call takes, late and early in a recording."""
    for name, calls in (
        ("one chat with context", _chat_with_context),
        ("one chat with a clock", _chat_with_a_clock),
        ("chats of two turns", _short_chats),
    ):
        with closing(_recorded(calls())) as early, closing(_recorded(calls())) as late:
            list(islice(early, 100))
            list(islice(late, 1200))
            # In turn, so that whatever else the machine does slows both alike.
            pairs = list(islice(zip(late, early, strict=False), _CALLS))
        ours, against = map(statistics.mean, zip(*pairs, strict=True))
        yield Result(f"Watched call 1,200 / call 100, {name}", ours, against, "ms", 1.5)


def _recorded(calls: Iterator[_Call]) -> Generator[float, None, None]:
    """Record calls one at a time on SQLite, and yield the milliseconds that each takes."""
    with TemporaryDirectory() as folder, closing(open_store(f"sqlite:///{folder}/w.db")) as store:
        memory = Memory(store)
        watches = Watches(store, lambda: memory)
        for number, (prompt, reply) in enumerate(calls, 1):
            bodies = {"messages": prompt}, {"choices": [{"message": reply}]}
            request, answer = (json.dumps(each).encode() for each in bodies)
            start = time.process_time()
            watches.take("b", Exchange(None, request, answer, ("", ""), False, now(), now(), 0))
            watches.require_stored()
            cost = time.process_time() - start
            assert number % 100 or watches.all()[0].recorded == number
            yield cost * 1000


def _turns() -> Iterator[tuple[list[Json], Json, Json]]:
    """Yield each turn's window, question and reply."""
    talk = [each for each in messages(3000, "English") if each["role"] != "system"]
    for at in range(0, len(talk) - 1, 2):
        yield talk[max(0, at - 18) : at], talk[at], talk[at + 1]


def _chat_with_context() -> Iterator[_Call]:
    for number, (window, question, reply) in enumerate(_turns()):
        content = f"Document {number} is about {number * 7919}.\n\n{question['content']}"
        yield [*window, question | {"content": content}], reply


def _chat_with_a_clock() -> Iterator[_Call]:
    for number, (window, question, reply) in enumerate(_turns()):
        system = {"role": "system", "content": f"Be brief.\nTime: {number // 60}:{number % 60:02}"}
        yield [system, *window, question], reply


def _short_chats() -> Iterator[_Call]:
    for number, (window, question, reply) in enumerate(_turns()):
        yield [*(window[-2:] if number % 2 else ()), question], reply
