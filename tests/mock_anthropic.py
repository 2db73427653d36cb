"""A strict stand-in for Anthropic's Messages API, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

KEY = "sk-ant-test-9876543210"
MODEL = "claude-mock"
EDITING = "context-management-2025-06-27"
USAGE = {
    "input_tokens": 9,
    "cache_read_input_tokens": 32,
    "cache_creation_input_tokens": 7,
    "output_tokens": 5,
}


class Seen(NamedTuple):
    path: str
    headers: dict
    body: bytes


def text(words, **more):
    return {"type": "text", "text": words, **more}


def blocks_of(message):
    content = message["content"]
    return [text(content)] if isinstance(content, str) else content


def is_thinking(block):
    return block["type"].endswith("thinking")


class Signatures:
    """The thinking that has been given out, under the rules of Anthropic's "Preserved thinking".

    A block is bound to the system prompt, the tools and the messages before it, and to the block
    before it. So blocks may be left out from the start, from the end or altogether.
    A tool loop without its thinking is not refused: the API goes on without it.
    """

    def __init__(self):
        self._issued = []

    def note(self, body, content):
        asked = {**body, "messages": [*body["messages"], {"role": "assistant", "content": content}]}
        self._issued += (each for each in _bound_blocks(asked) if each[0] in content)

    def fault(self, body):
        for block, prefix, previous in _bound_blocks(body):
            bindings = [binding for issued, *binding in self._issued if issued == block]
            if not bindings:
                return "Invalid signature in thinking block"
            if not any(prefix == each and previous in (None, before) for each, before in bindings):
                return "Invalid signature: the block is bound to a different conversation."
        return None


def _bound_blocks(body):
    """Yield each block of thinking, with all else that precedes it, and the thinking before it."""
    tools = sorted(_unmarked(body.get("tools", [])), key=lambda tool: tool["name"])
    prefix, previous = [_unmarked(blocks_of({"content": body.get("system") or []})), tools], None
    for message in body["messages"]:
        for block in blocks_of(message):
            if is_thinking(block):
                yield block, list(prefix), previous
                previous = block
            else:
                prefix.append((message["role"], _unmarked(block)))


def _unmarked(value):
    if isinstance(value, dict):
        return {k: _unmarked(v) for k, v in value.items() if k != "cache_control" and v is not None}
    return list(map(_unmarked, value)) if isinstance(value, list) else value


def rejection(body, headers, signatures, is_count=False):
    """Why Anthropic would answer 400, or None."""
    if headers.get("anthropic-version") not in ("2023-06-01", "2026-10-21"):
        return "anthropic-version: header is required"
    if not (body.get("model") and body.get("messages") and (is_count or body.get("max_tokens"))):
        return "model, messages and max_tokens: Field required"
    if "context_management" in body and EDITING not in headers.get("anthropic-beta", ""):
        return "context_management: Extra inputs are not permitted"
    if json.dumps(body).count('"cache_control": {') > 4:
        return "A maximum of 4 blocks with cache_control may be provided."
    if not all("input_schema" in tool for tool in body.get("tools", ())):
        return "tools: input_schema: Field required"
    waiting = []
    for message in body["messages"]:
        if message.keys() != {"role", "content"} or message["role"] not in ("user", "assistant"):
            return "messages: a message has the role user or assistant, and content"
        blocks = blocks_of(message)
        if not blocks or any(x["type"] == "text" and not x["text"].strip() for x in blocks):
            return "messages: content and text blocks must be non-empty"
        results = [x["tool_use_id"] for x in blocks if x["type"] == "tool_result"]
        if results != waiting or any(x["type"] != "tool_result" for x in blocks[: len(waiting)]):
            return "Each tool_use block must have a tool_result block at the next message's start."
        waiting = [x["id"] for x in blocks if x["type"] == "tool_use"]
    return "The last tool_use has no tool_result." if waiting else signatures.fault(body)


def events_of(message):
    """The stream that adds up to a message, with its texts in pieces of five characters."""
    usage = message["usage"]
    late = {key: message[key] for key in ("context_management",) if key in message}
    begun = {key: value for key, value in message.items() if key not in late}
    begun |= {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": begun}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        start, deltas = _in_pieces(block)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": x} for x in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    counts = {"output_tokens": usage["output_tokens"], "input_tokens": None}
    yield {"type": "message_delta", "delta": ending, "usage": counts, **late}
    yield {"type": "message_stop"}


def _in_pieces(block):
    def pieces(kind, key, whole):
        return [{"type": kind, key: whole[at : at + 5]} for at in range(0, len(whole), 5)]

    match block:
        case {"type": "text", "text": words}:
            return text(""), pieces("text_delta", "text", words)
        case {"type": "thinking", "thinking": words, "signature": signature}:
            signed = {"type": "signature_delta", "signature": signature}
            start = block | {"thinking": "", "signature": ""}
            return start, [*pieces("thinking_delta", "thinking", words), signed]
        case {"input": given}:
            deltas = pieces("input_json_delta", "partial_json", json.dumps(given))
            return block | {"input": {}}, deltas
        case {"type": "compaction", "content": summary}:
            return block | {"content": None}, [{"type": "compaction_delta", "content": summary}]
    return block, []


def message_of(content, **more):
    has_call = any(block["type"] == "tool_use" for block in content)
    return {
        **{"id": "msg_1", "type": "message", "role": "assistant", "model": MODEL},
        **{"content": content, "stop_reason": "tool_use" if has_call else "end_turn"},
        **{"stop_sequence": None, "usage": USAGE, **more},
    }


class MockAnthropic(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.keys = {KEY}
        self.seen = []
        self.signatures = Signatures()
        self.replies = []
        """Messages from `message_of`, which answer the calls in order."""
        self.ending = None
        """If a list, these events take the place of a stream's last two."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        if self._admitted(b"", "/v1/models"):
            self._json(200, {"data": [{"type": "model", "id": MODEL}], "has_more": False})

    def do_POST(self):
        raw, mock = self.rfile.read(int(self.headers["Content-Length"])), self.server
        if not self._admitted(raw, "/v1/messages", "/v1/messages/count_tokens"):
            return
        body, is_count = json.loads(raw), "count_tokens" in self.path
        if why := rejection(body, self.headers, mock.signatures, is_count):
            return self._error(400, "invalid_request_error", why)
        if is_count:
            return self._json(200, {"input_tokens": 48})
        message = mock.replies.pop(0) if mock.replies else message_of([text("Hello.")])
        mock.signatures.note(body, message["content"])
        if not body.get("stream"):
            return self._json(200, message)
        events = list(events_of(message))
        if mock.ending is not None:
            events[-2:] = mock.ending
        stream = "".join(f"event: {x['type']}\ndata: {json.dumps(x)}\n\n" for x in events)
        self._send(200, "text/event-stream; charset=utf-8", stream.encode())

    def _admitted(self, body, *routes):
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.seen.append(Seen(self.path, headers, body))
        key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if key not in self.server.keys:
            return self._error(401, "authentication_error", f"invalid x-api-key {key}")
        if self.path.partition("?")[0] not in routes:
            return self._error(404, "not_found_error", "Not found")
        return True

    def _error(self, status, kind, message):
        self._json(status, {"type": "error", "error": {"type": kind, "message": message}})

    def _json(self, status, value):
        self._send(status, "application/json", json.dumps(value).encode())

    def _send(self, status, kind, body):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Request-Id", "req_mock")
        self.end_headers()
        self.wfile.write(body)
