"""A strict stand-in for OpenAI's chat completions, responses and embeddings, on loopback.

It can also misbehave on demand.
"""

import json
import math
import re
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test-0123456789"
MODEL = "mock-small"
EMBEDDING_MODEL = "mock-embedding"
DIMENSIONS = 256

_USAGE = {
    "prompt_tokens": 41,
    "completion_tokens": 5,
    "total_tokens": 46,
    "prompt_tokens_details": {"cached_tokens": 32},
}
_FAILURES = {
    "429": (429, "Rate limit reached for requests.", "rate_limit_exceeded"),
    "500": (500, "The server had an error while processing your request.", None),
    "too_long": (
        400,
        "This model's maximum context length is 8 tokens.",
        "context_length_exceeded",
    ),
    "no_tools_while_reasoning": (400, "Function tools need reasoning_effort to be 'none'.", None),
    "llama_too_long": (400, "the request exceeds the available context size", None),
}


def rejection(body):
    """Why OpenAI would answer 400, or None."""
    messages = body.get("messages")
    if not messages:
        return "messages must not be empty"
    if body.get("tools") == [] or ("stream_options" in body and not body.get("stream")):
        return "tools must not be empty, and stream_options needs stream"
    waiting = []
    for message in messages:
        role, calls = message.get("role"), message.get("tool_calls")
        if role not in ("system", "developer", "user", "assistant", "tool", "function"):
            return f"invalid role {role}"
        if calls == [] or message.get("content") == []:
            return "an empty array is not allowed"
        if message.get("content") is None and not (calls or message.get("function_call")):
            return "content must be a string, not null"
        if role == "tool":
            if message.get("tool_call_id") not in waiting:
                return "a tool message must be a response to a preceding message with tool_calls"
            waiting.remove(message["tool_call_id"])
            continue
        if waiting:
            break
        for call in calls or ():
            if "type" not in call or not isinstance(call["function"].get("arguments"), str):
                return "a tool call needs a type, and its arguments as a string"
            waiting.append(call["id"])
    return "tool_calls must be followed by a tool message for each id" if waiting else None


def responses_rejection(body):
    """Why OpenAI would answer 400, or None. Item fc_N or msg_N needs the reasoning rs_N."""
    items = body.get("input")
    if not items or isinstance(items, str):
        return None if items else "input must not be empty"
    ids, waiting = [item.get("id") for item in items], []
    for item, following in zip(items, [*items[1:], {}], strict=True):
        kind, id = item.get("type", "message"), item.get("id") or ""
        if kind == "reasoning":
            if not following.get("id", "").endswith(id.removeprefix("rs")):
                return f"{id} was provided without its required following item"
        elif id.startswith(("fc_", "msg_")) and f"rs_{id.rpartition('_')[2]}" not in ids:
            return f"{id} was provided without its required reasoning item"
        if kind == "function_call":
            if not isinstance(item.get("arguments"), str):
                return "a call needs its arguments as a string"
            waiting.append(item["call_id"])
        elif kind == "function_call_output":
            if item["call_id"] not in waiting:
                return f"No tool call found for function call output {item['call_id']}"
            waiting.remove(item["call_id"])
        parts = item.get("content") if kind == "message" else item.get("output")
        prefixes = ("output_", "refusal") if item.get("role") == "assistant" else "input_"
        if isinstance(parts, list) and not all(p["type"].startswith(prefixes) for p in parts):
            return "invalid type of content part"
    return f"No tool output found for function call {waiting[0]}" if waiting else None


def as_items(reply, number):
    """An assistant message as a reasoning model's output items."""
    items = [
        {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": "e30="}
    ]
    if text := reply.get("content"):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        said = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
        items.append({**said, "status": "completed"})
    for place, call in enumerate(reply.get("tool_calls") or ()):
        made = {"type": "function_call", "id": f"fc_{place}_{number}", "call_id": call["id"]}
        items.append({**made, **call["function"]})
    return items


def embedding_rejection(body):
    """Why OpenAI would answer 400, or None. A byte counts as a token, which is the worst case."""
    texts = _inputs(body)
    if not isinstance(texts, list) or not 0 < len(texts) <= 2048:
        return "input must be a string, or 1 to 2048 strings"
    if not all(isinstance(text, str) and text for text in texts):
        return "input cannot be an empty string"
    sizes = [len(text.encode()) for text in texts]
    if max(sizes) > 8192 or sum(sizes) > 300_000:
        return "This model's maximum context length is 8192 tokens."
    return None if body.get("encoding_format", "float") == "float" else "only float is offered"


def bag_of_words(text):
    """A vector of length 1 that is near those of texts with the same words."""
    vector = [0.0] * DIMENSIONS
    for word in re.findall(r"[a-z0-9]+|\w", text.lower()) or [""]:
        vector[zlib.crc32(word.encode()) % DIMENSIONS] += 1
    length = math.hypot(*vector)
    return [value / length for value in vector]


def _inputs(body):
    return [body["input"]] if isinstance(body.get("input"), str) else body.get("input")


class MockOpenAI(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.mode = "ok"
        self.deltas = [{"content": "Hello"}, {"content": " from"}, {"content": " the mock."}]
        self.replies = []
        """Assistant messages, which answer the requests that are not streamed, in order."""
        self.release = threading.Event()
        """In the modes "stall" and "pause", the reply waits for this."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.release.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose in these tests."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        if self._admitted("/v1/models"):
            models = [{"id": name, "object": "model"} for name in (MODEL, "mock-large")]
            self._json(200, {"object": "list", "data": models})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        mode = self.server.mode
        embeds = self.path == "/v1/embeddings"
        responds = self.path == "/v1/responses"
        if not self._admitted(self.path if embeds or responds else "/v1/chat/completions"):
            return
        check = embedding_rejection if embeds else responses_rejection if responds else rejection
        if not body["model"].startswith("mock-"):
            self._error(404, f"The model `{body['model']}` does not exist.", "model_not_found")
        elif fault := check(body):
            self._error(400, fault)
        elif mode in _FAILURES:
            self._error(*_FAILURES[mode])
        elif mode == "web_page":
            self._json(200, "<html>Welcome</html>")
        else:
            if mode == "stall":
                self.server.release.wait(60)
            if embeds:
                self._embed(body, mode)
            elif responds:
                self._respond(body)
            elif body.get("stream"):
                self._stream(body, mode)
            else:
                self._whole(body)

    def _whole(self, body):
        replies = self.server.replies
        message = replies.pop(0) if replies else {"role": "assistant", "content": "Hello."}
        finish = "tool_calls" if message.get("tool_calls") else "stop"
        choice = {"index": 0, "message": message, "finish_reason": finish}
        answer = {"id": "chat-1", "object": "chat.completion", "created": 1, "usage": _USAGE}
        self._json(200, {**answer, "model": body["model"], "choices": [choice]})

    def _respond(self, body):
        replies, number = self.server.replies, len(self.server.requests)
        output = as_items(replies.pop(0) if replies else {"content": "Hello."}, number)
        answer = {"id": f"resp_{number}", "object": "response", "created_at": 1, "output": output}
        answer |= {"model": body["model"], "status": "completed"}
        if not body.get("stream"):
            self._json(200, answer)
            return
        self._begin_stream()
        event = {"type": "response.completed", "sequence_number": 0, "response": answer}
        self._event(json.dumps(event))
        self.wfile.write(b"0\r\n\r\n")

    def _embed(self, body, mode):
        data = [
            {"object": "embedding", "index": index, "embedding": bag_of_words(text)}
            for index, text in enumerate(_inputs(body))
        ]
        if mode == "pause":
            self.server.release.wait(60)
        elif mode == "break":
            self.close_connection = True
            return
        elif mode == "end_early":
            data.pop()
        elif mode == "garbage":
            data[-1]["embedding"][0] = math.nan
        elif mode == "ragged":
            data[-1]["embedding"].pop()
        # Each item has an index, so a client may not rely on their order.
        answer = {"object": "list", "model": body["model"], "data": data[::-1]}
        failure = {"error": {"message": "The engine is overloaded."}}
        self._json(200, failure if mode == "error_event" else answer)

    def _begin_stream(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def _stream(self, body, mode):
        self._begin_stream()
        first, *rest = self.server.deltas
        self._chunk(body, {"role": "assistant", "content": "", "refusal": None})
        self._chunk(body, first)
        if mode == "pause":
            self.server.release.wait(60)
        elif mode == "break":
            self.close_connection = True
            return
        elif mode == "error_event":
            self._event(json.dumps({"error": {"message": "The engine is overloaded."}}))
        elif mode == "garbage":
            self._event("{not json")
        if mode != "end_early":
            for delta in rest:
                self._chunk(body, delta)
            self._chunk(body, {}, "stop")
            if body.get("stream_options", {}).get("include_usage"):
                self._event(json.dumps({"model": body["model"], "choices": [], "usage": _USAGE}))
            self._event("[DONE]")
        self.wfile.write(b"0\r\n\r\n")

    def _chunk(self, body, delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        chunk = {"id": "chat-1", "object": "chat.completion.chunk", "created": 1}
        self._event(json.dumps({**chunk, "model": body["model"], "choices": [choice]}))

    def _event(self, data):
        event = f"data: {data}\n\n".encode()
        self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))

    def _admitted(self, path):
        given = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.path != path:
            self._error(404, "Unknown request URL.")
        elif given != KEY or self.server.mode == "401":
            self._error(401, f"Incorrect API key provided: {given}.", "invalid_api_key")
        elif self.server.mode == "echo_key":
            self._error(403, f"The key {given} may not use this model.")
        else:
            return True
        return False

    def _error(self, status, message, code=None):
        error = {"message": message, "type": "invalid_request_error", "param": None, "code": code}
        self._json(status, {"error": error})

    def _json(self, status, value):
        data = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
