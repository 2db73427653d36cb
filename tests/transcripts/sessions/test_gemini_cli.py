"""Sessions of the Gemini CLI."""

import pytest

from memory_core.transcripts import ReportedUsage
from tests.transcripts.sessions.logs import SUMMARY, gemini, last_prompt, read, texts

HEADER = {"sessionId": "s", "projectHash": "h"}
ASK, DONE = gemini("u", "user", "Go"), gemini("z", "gemini", "Done")


def answer(output):
    return [{"functionResponse": {"id": "c", "name": "ls", "response": {"output": output}}}]


REPLY = gemini(
    "a",
    "gemini",
    "",
    model="pro",
    toolCalls=[{"id": "c", "name": "ls", "args": {}, "result": answer("a.py")}],
    thoughts=[{"subject": "Plan", "description": "list"}],
    tokens={"input": 60, "cached": 50, "output": 4, "thoughts": 5},
)
RESULT = gemini("r", "user", answer("a.py"))
TEXTS = ["Go", None, '{"output": "a.py"}', "Done"]


@pytest.mark.parametrize(
    "log",
    [
        HEADER | {"messages": [ASK, gemini("i", "info", "Hi"), REPLY, DONE]},
        [HEADER, ASK, gemini("a", "gemini", ""), REPLY, RESULT, DONE],
        [HEADER, ASK, gemini("x", "gemini", "Undone"), {"$rewindTo": "x"}, REPLY, DONE],
        [HEADER, ASK, REPLY, {"$set": {"messages": [ASK, REPLY, RESULT]}}, DONE],
    ],
    ids=["JSON", "repeated", "rewound", "resumed"],
)
def test_every_form_gives_each_message_once(log):
    [found], _ = read(log)
    assert texts(found) == TEXTS
    assert found.messages[1]["reasoning_details"][0]["text"] == "Plan: list"
    assert found.usage == {1: ReportedUsage("pro", 60, 50, None, 9)}
    assert found.calls is None


def test_a_masked_result_stays_whole_in_the_history():
    masked = {"id": "a", "toolCalls": [{"id": "c", "result": answer("masked")}]}
    [found], _ = read([HEADER, ASK, REPLY, RESULT, {"$patch": {"updates": [masked]}}, DONE])
    assert texts(found) == TEXTS
    assert last_prompt(found) == [0, 1, ("rewritten", '{"output": "masked"}')]


COPIES = [gemini("s", "user", SUMMARY), gemini("k", "gemini", "Got it"), REPLY | {"id": "copy"}]


@pytest.mark.parametrize(
    "change", [[{"$set": {"messages": COPIES}}], [*COPIES, {"$patch": {"removeIds": ["u", "a"]}}]]
)
def test_the_copies_that_a_compression_writes_are_no_new_messages(change):
    [found], _ = read([HEADER, ASK, REPLY, *change, DONE])
    assert texts(found) == TEXTS
    assert last_prompt(found) == [("summary", SUMMARY), ("summary", "Got it"), 1, 2]


def test_a_reply_that_is_written_again_in_pieces_is_no_compaction():
    pieces = {"$patch": {"id": "z", "content": [{"text": "Do"}, {"text": "ne "}]}}
    [found], _ = read([HEADER, ASK, DONE, pieces, ASK | {"id": "v"}, DONE | {"id": "y"}])
    assert (texts(found), found.calls) == (["Go", "Done"] * 2, None)
