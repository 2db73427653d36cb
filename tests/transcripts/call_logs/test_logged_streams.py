import json

import pytest

from memory_core import InvalidInput
from memory_core.transcripts.files import read_bytes
from tests.mock_anthropic import events_of, message_of, text
from tests.talk import assistant, user

CHUNKS = [{"choices": [{"delta": {"content": piece}}]} for piece in ("Hel", "lo")]
OUTPUT = [{"role": "assistant", "content": [{"type": "output_text", "text": "Hello"}]}]
EVENTS = [
    {"type": "response.created", "response": {"output": []}},
    {"type": "response.completed", "response": {"output": OUTPUT}},
]
CLAUDES = list(events_of(message_of([text("Hello")], context_management={"applied_edits": []})))


def read(response):
    row = {"session_id": "s", "request": {"messages": [user()]}, "response": response}
    [transcript] = read_bytes(json.dumps(row).encode(), "calls.jsonl")
    return transcript.messages


def as_text(events):
    return "\n\n".join(f"data: {json.dumps(event)}" for event in events)


FORMS = {
    "a list": list,
    "text": as_text,
    "after a comment": lambda events: f": PROCESSING\n\n{as_text(events)}",
    "a list of lines": lambda events: as_text(events).split("\n\n"),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("events", [CHUNKS, EVENTS, CLAUDES], ids=["chat", "responses", "messages"])
def test_a_logged_stream_gives_its_reply(events, form):
    assert read(form(events)) == [user(), assistant("Hello")]


def test_chunks_may_stand_one_a_line():
    assert read("\n".join(map(json.dumps, CHUNKS))) == [user(), assistant("Hello")]


@pytest.mark.parametrize("form", [list, as_text])
@pytest.mark.parametrize(
    ("whose", "event"),
    [
        ("Gemini", {"candidates": [{"content": {"parts": [{"text": "Hel"}]}}]}),
        ("Ollama", {"message": assistant("Hel"), "done": False}),
    ],
)
def test_other_providers_events_are_refused_by_name(whose, event, form):
    with pytest.raises(InvalidInput, match=f"a stream of {whose}'s events"):
        read(form([event, event]))


def test_a_stream_that_broke_off_costs_only_its_call():
    rows = [{"request": {"messages": [user()]}, "response": as_text(CHUNKS)[:n]} for n in (70, 999)]
    [transcript] = read_bytes("\n".join(map(json.dumps, rows)).encode(), "calls.jsonl")
    assert transcript.messages == [user(), assistant("Hello")]
