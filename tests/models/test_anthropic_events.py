import pytest

from memory_core.models.anthropic_events import merge_events
from tests.mock_anthropic import events_of, message_of, text

CALL = {"type": "tool_use", "id": "t", "name": "find", "input": {"order": "48213"}}
BLOCKS = [
    {"type": "thinking", "thinking": "Let me look.", "signature": "c2ln"},
    {"type": "redacted_thinking", "data": "c2VhbGVk"},
    {"type": "compaction", "content": "So far."},
    text("Looking for it."),
    CALL,
]


def test_a_stream_adds_up_to_its_message():
    message = message_of(BLOCKS, context_management={"applied_edits": []})
    assert merge_events(events_of(message)) == message


@pytest.mark.parametrize("kept", [0, 1, 5, -1])
def test_a_stream_that_broke_off_gives_nothing(kept):
    assert merge_events(list(events_of(message_of(BLOCKS)))[:kept]) is None


def test_a_call_that_was_cut_off_keeps_the_arguments_that_came():
    events = list(events_of(message_of([CALL])))
    del events[5:-3]
    assert merge_events(events)["content"] == [CALL | {"input": '{"order": '}]


def test_a_block_that_the_provider_withdraws_is_left_out():
    events = list(events_of(message_of([text("Looking."), CALL])))
    events[-3]["incomplete"] = True
    assert merge_events(events)["content"] == [text("Looking.")]


def test_citations_gather_and_unknown_events_are_ignored():
    events = list(events_of(message_of([text("Yes")])))
    delta = {"type": "citations_delta", "citation": {"cited_text": "a"}}
    events[3:3] = [
        {"type": "new"},
        *[{"type": "content_block_delta", "index": 0, "delta": delta}] * 2,
    ]
    assert merge_events(events)["content"] == [text("Yes", citations=[{"cited_text": "a"}] * 2)]
