"""What the watch proxy adds to the time to first token, with the real openai client."""

import json
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx2
from openai import OpenAI

from benchmarks.processes import memory_lab
from benchmarks.results import Result
from benchmarks.texts import messages

_DELAY_SECONDS = 0.2
_CALLS = 60
_SENT = 39
"""The newest messages, of which each prompt is made."""


class _Endpoint(BaseHTTPRequestHandler):
    """It answers with the text that the request gives as its model."""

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
    """Back to back, so that each call meets the recording of the one before."""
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
