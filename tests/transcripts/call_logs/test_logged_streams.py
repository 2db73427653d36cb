import json

import pytest

from memory_core import InvalidInput
from memory_core.transcripts.files import read_bytes
from tests.talk import assistant, user

CHUNKS = [{"choices": [{"delta": {"content": piece}}]} for piece in ("Hel", "lo")]
OUTPUT = [{"role": "assistant", "content": [{"type": "output_text", "text": "Hello"}]}]
EVENTS = [
    {"type": "response.created", "response": {"output": []}},
    {"type": "response.completed", "response": {"output": OUTPUT}},
]


def read(response):
    row = {"session_id": "s", "request": {"messages": [user()]}, "response": response}
    [transcript] = read_bytes(json.dumps(row).encode(), "calls.jsonl")
    return transcript.messages


def as_text(events):
    return "\n\n".join(f"data: {json.dumps(event)}" for event in events)


@pytest.mark.parametrize("form", [list, as_text])
@pytest.mark.parametrize("events", [CHUNKS, EVENTS], ids=["chat completions", "responses"])
def test_a_logged_stream_gives_its_reply(events, form):
    assert read(form(events)) == [user(), assistant("Hello")]


@pytest.mark.parametrize("form", [list, as_text])
def test_anthropics_events_are_refused_by_name(form):
    with pytest.raises(InvalidInput, match="a stream of Anthropic's events"):
        read(form([{"type": "message_start", "message": {"role": "assistant", "content": []}}]))
