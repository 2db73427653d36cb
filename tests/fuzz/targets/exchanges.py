"""What passed through the watch proxy, recorded. An input is a request and its answer a line."""

import gzip
import json
from contextlib import suppress

from memory_core.engine import snapshot
from memory_core.hosting.watching.exchange import Exchange
from memory_core.hosting.watching.recording import Recorder
from memory_core.stores import InMemoryStore
from memory_core.transcripts import Notes
from tests.fuzz.reading import assert_reads_back, offline_memory, read_past
from tests.mock_anthropic import events_of, message_of, text
from tests.talk import TOOLS, assistant, call, result, system, user
from tests.transcripts.test_providers import ITEMS


def seeds():
    talk = [system(), user("Hi"), call("c"), result("c"), assistant("Found"), user("Bye")]
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {}}

    def asked(count):
        return {"model": "m", "messages": talk[:count], "tools": TOOLS, "user": "u"}

    def answered(message):
        return {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}

    def chunk(delta, reason=None):
        return {"id": "a", "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    calling = {"tool_calls": [{"index": 0, **call("c")["tool_calls"][0]}]}
    chunks = [chunk(assistant("A")), chunk(calling), chunk({}, "stop"), {"usage": usage}]
    said = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "A"}],
    }
    response = {"id": "r1", "object": "response", "output": [said], "usage": {"input_tokens": 4}}
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    blocks = [thought, {"type": "tool_use", "id": "c", "name": "f", "input": {"a": 1}}]
    found = {"type": "tool_result", "tool_use_id": "c", "cache_control": {"type": "ephemeral"}}
    edits = {"applied_edits": [{"type": "clear", "cleared_tool_uses": 1}]}
    summary = {"type": "compaction", "content": "So far."}
    for pairs in (
        [
            ({"max_tokens": 9, "messages": [user("Hi")]}, list(events_of(message_of(blocks)))),
            (
                {"max_tokens": 9, "messages": [user("Hi"), assistant(blocks), user([found])]},
                message_of([summary, text("A")], context_management=edits),
            ),
        ],
        [(asked(2), answered(talk[2])), (asked(4), answered(talk[4])), (asked(6), chunks)],
        [(asked(2), chunks)],
        [
            ({"input": ITEMS, "instructions": "Be brief."}, response),
            (
                {"input": "More", "previous_response_id": "r1"},
                [{"type": "response.completed", "response": response | {"id": "r2"}}],
            ),
        ],
    ):
        yield b"\n".join(json.dumps(each).encode() for pair in pairs for each in pair)


def mutate(data, mutator):
    lines = data.split(b"\n")
    index = mutator.random.randrange(len(lines))
    if mutator.chance(0.9):
        with suppress(ValueError, RecursionError):
            lines[index] = json.dumps(mutator.tree(json.loads(lines[index]))).encode()
            return b"\n".join(lines)
    lines[index] = mutator.bytes(lines[index])
    return b"\n".join(lines)


def run(data):
    memory, lines = offline_memory(store := InMemoryStore()), data.split(b"\n")
    recorder = Recorder(memory, "fuzz", 1)
    for number, (request, answer) in enumerate(zip(lines[::2], lines[1::2], strict=False)):
        is_stream, encoding = answer.startswith(b"["), "gzip" * (number % 2)
        body = _as_events(answer) if is_stream else answer
        body = gzip.compress(body) if encoding else body
        exchange = Exchange(None, request, body, ("", encoding), is_stream, number, number + 1, 0.1)
        recorder.record([exchange._replace(is_anthropic=b"max_tokens" in request)], Notes())
    assert_reads_back(store)
    for chat in memory.conversations():
        read_past(snapshot(chat))


def _as_events(answer):
    try:
        events = [json.dumps(event).encode() for event in json.loads(answer)]
    except (ValueError, RecursionError):
        events = [answer[1:]]
    return b"".join(b"data: %b\n\n" % event for event in [*events, b"[DONE]"])
