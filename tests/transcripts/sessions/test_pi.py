"""Sessions of the pi coding agent."""

import io
import json

import pytest

from memory_core.transcripts import ReportedUsage, open_stream
from tests.transcripts.sessions.logs import last_prompt

HEADER = {"type": "session", "id": "s1", "cwd": "/src"}
BEGAN = 1_700_000_000_000


def entry(role, content, **fields):
    message = {"role": role, "content": content, "timestamp": BEGAN, **fields}
    return {"type": "message", "timestamp": "2023-11-14T22:13:25Z", "message": message}


def said(role, text):
    return entry(role, [{"type": "text", "text": text}])


def read(*lines):
    data = (x if isinstance(x, bytes) else json.dumps(x).encode() for x in (HEADER, *lines))
    reading = open_stream(io.BytesIO(b"\n".join(data)), "s.jsonl")
    [found] = reading
    assert reading.format == "pi session"
    return found, " ".join(reading.notes.sentences())


def texts(transcript):
    return [message["content"] for message in transcript.messages]


def test_calls_results_thinking_times_and_usage_are_read():
    blocks = [
        {"type": "thinking", "thinking": "Look first.", "thinkingSignature": "sig"},
        {"type": "toolCall", "id": "c1", "name": "read", "arguments": {"path": "a.py"}},
    ]
    cost = {"input": 0.25, "output": 1, "cacheRead": 0.25, "cacheWrite": 0.5, "total": 2}
    usage = {"input": 3, "output": 9, "cacheRead": 50, "cacheWrite": 7, "cost": cost}
    found, notes = read(
        said("user", "Fix it"),
        {"type": "model_change", "modelId": "m"},
        entry("assistant", blocks, model="m", usage=usage, api="anthropic-messages"),
        entry("toolResult", [{"type": "text", "text": "No file"}], toolCallId="c1", isError=True),
    )
    _, reply, result = found.messages
    assert reply["tool_calls"][0]["function"] == {"name": "read", "arguments": '{"path": "a.py"}'}
    assert reply["reasoning_details"][0]["signature"] == "sig"
    assert result == {"role": "tool", "content": "No file", "tool_call_id": "c1", "is_error": True}
    assert found.usage == {1: ReportedUsage("m", 60, 50, 7, 9, 2, 1, BEGAN * 1000)}
    assert found.times == [(BEGAN + 5000) * 1000] * 3
    assert notes == "A pi session lacks the system prompt and the tool definitions that were sent."


@pytest.mark.parametrize(
    ("line", "note"),
    [
        (b'{"type": "message", "mess', "lines that cannot be read (1)"),
        (b"[1]", "lines that cannot be read (1)"),
        ({"type": "message"}, "lines that cannot be read (1)"),
        (entry("assistant", [{"type": "text", "text": "x"}, 7]), "lines that cannot be read (1)"),
        (entry("user", [{"type": "text", "text": 7}]), "lines that cannot be read (1)"),
        ({"type": "novel"}, "entries of the type 'novel' (1)"),
        (said("oracle", "x"), "messages of the role 'oracle' (1)"),
        (entry("assistant", [], stopReason="aborted"), "replies that were cut off"),
    ],
)
def test_a_line_that_is_not_read_costs_only_itself(line, note):
    found, notes = read(said("user", "One"), line, said("assistant", "Two"))
    assert texts(found) == ["One", "Two"]
    assert note in notes


def test_a_file_cut_inside_a_character_keeps_its_whole_lines():
    found, notes = read(said("user", "One"), '{"type": "café 日本'.encode()[:-1])
    assert texts(found) == ["One"]
    assert "lines that cannot be read (1)" in notes


def test_only_the_last_branch_is_read_even_past_a_lost_parent():
    found, notes = read(
        said("user", "Root") | {"id": "a", "parentId": None},
        said("assistant", "Abandoned") | {"id": "b", "parentId": "a"},
        said("assistant", "Kept") | {"id": "c", "parentId": "a"},
        said("user", "Orphan") | {"id": "e", "parentId": "d"},
    )
    assert texts(found) == ["Root", "Kept", "Orphan"]
    assert "entries on abandoned branches (1)" in notes
    assert "An entry's parent is missing" in notes


def test_a_compaction_keeps_what_follows_its_first_entry_if_that_is_lost():
    found, _ = read(
        said("user", "Old") | {"id": "a", "parentId": None},
        b'{"type": "message", "id": "b", "parentId": "a", "mess',
        said("user", "Kept") | {"id": "c", "parentId": "b"},
        {"type": "compaction", "id": "d", "parentId": "c", "summary": "S", "firstKeptEntryId": "b"},
        said("assistant", "Done") | {"id": "e", "parentId": "d"},
    )
    assert [texts(found)[seq] for seq in last_prompt(found)[1:]] == ["Kept"]


def test_a_command_that_the_user_ran_is_a_user_message():
    found, _ = read(entry("bashExecution", None, command="ls", output="a.py"))
    assert found.messages == [{"role": "user", "content": "Ran `ls`\n```\na.py\n```"}]
