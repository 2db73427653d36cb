import json
from itertools import count

import pytest

from memory_core import fit
from memory_core.transcripts import to_line
from memory_core.transcripts.files import read_bytes
from tests.talk import TOOLS, assistant, user
from tests.transcripts.reading import (
    CHAT,
    LINE,
    MARCH_14,
    format_of,
    image,
    messages,
    notes,
    read,
    refusal,
    text,
)


@pytest.mark.parametrize(
    ("content", "copies"),
    [
        (CHAT, 1),
        ({"messages": CHAT, "model": "m"}, 1),
        ([{"traj": CHAT, "reward": 0}] * 2, 2),
        ([CHAT, CHAT], 2),
        ({"total": 2, "data": [{"messages": CHAT}] * 2}, 2),
        ({"conversations": [CHAT, CHAT]}, 2),
        (f"{json.dumps(CHAT)}\n{json.dumps(CHAT)}", 2),
        (f"{json.dumps({'data': CHAT})}\n" * 2, 2),
        (f"{LINE}\r\n\r\n{LINE}\r\n", 2),
        (f"{LINE}\r{LINE}", 2),
        (f"\ufeff{LINE}\n\ufeff{LINE}", 2),
        ("\n".join(map(json.dumps, CHAT)), 1),
        (LINE.replace('"user"', '" User"'), 1),
        ('n,messages\n1,"' + json.dumps(CHAT).replace('"', '""') + '"', 1),
    ],
    ids=count(),
)
def test_every_shape_reads_the_same(content, copies):
    assert [transcript.messages for transcript in read(content)] == [CHAT] * copies
    assert format_of(content) == "OpenAI chat"


def test_messages_pass_through_with_all_their_fields():
    listed = [
        {"role": "developer", "content": [text("a"), text("b")], "x": {"y": [None]}},
        user([image("https://example.com/a.png"), {"type": "novel", "n": 1}], type="human"),
        assistant(None, function_call={"name": "f", "arguments": "{}"}, reasoning_content="Hm."),
        {"role": "function", "name": "f", "content": "1"},
        {**CHAT[2], "type": "message"},
    ]
    assert messages(listed) == listed


@pytest.mark.parametrize(
    "given", [{"tools": TOOLS}, {"tools": json.dumps(TOOLS)}, {"functions": [TOOLS[0]["function"]]}]
)
def test_tool_definitions_are_read(given):
    assert read({"messages": CHAT, **given})[0].tools == TOOLS


def test_a_time_on_a_message_is_read_and_stays_on_it():
    listed = [user(created_at="2024-03-14T09:30:00Z"), assistant()]
    [transcript] = read(listed)
    assert (transcript.messages, transcript.times) == (listed, [MARCH_14, None])


def test_a_doubtful_time_is_left_out_with_its_cause():
    assert "give --dates day-first" in refusal([user(time="01/02/2024")])


def test_a_logged_reply_is_the_last_message():
    logged = json.dumps({"messages": CHAT[:-1], "choices": [{"message": CHAT[-1]}]})
    assert [each.messages for each in read(f"{LINE}\n{logged}")] == [CHAT, CHAT]


def test_single_messages_gather_by_their_conversation():
    listed = [user(session_id="a"), user(session_id="b"), assistant(session_id="a")]
    assert [(each.title, len(each.messages)) for each in read(listed)] == [("a", 2), ("b", 1)]


def test_titles_come_from_the_record_or_the_files_name():
    assert [each.title for each in read(CHAT, "logs/May.json")] == ["May"]
    assert [each.title for each in read([CHAT, {"id": 7, "messages": CHAT}])] == ["chat #1", "7"]


def test_an_empty_conversation_is_counted():
    content = f'{LINE}\n{{"messages": []}}'
    assert messages(content) == CHAT
    assert notes(content) == "Left out: conversations without messages (1)."


def test_growing_copies_get_a_warning():
    listed = [user("a"), assistant("b"), user("c"), assistant("d")]
    assert "1 of the 2 conversations repeat" in notes([listed[:2], listed])


def test_what_is_written_reads_back():
    [transcript] = read({"messages": [user("\ud800 \0 \u2028 \x85 好")], "tools": TOOLS})
    line = to_line(transcript)
    assert len(line.splitlines()) == 1
    assert read(line) == [transcript]


@pytest.mark.parametrize(
    ("content", "sentence"),
    [
        ("[]", "chat.json holds an empty list"),
        ("[42]", "chat.json, item 1 holds a number, not a conversation."),
        ({"name": "x"}, 'chat.json has no "messages" list (its keys: name)'),
        (f'{LINE}\n{{"name": "x"}}', 'chat.json, line 2 has no "messages" list (its keys: name).'),
        ({"messages": "x"}, 'has text as "messages", not a list.'),
        ({"messages": []}, "chat.json has no messages."),
        ([user(), {"content": "x"}], "item 2 has no role"),
        ([CHAT, [user(), {"role": "elf"}]], "item 2, message 2 has the role 'elf'"),
        ({"messages": CHAT, "tools": 5}, '"tools" that is not a list'),
    ],
    ids=count(),
)
def test_a_bad_record_gets_one_sentence_with_file_place_and_cause(content, sentence):
    assert sentence in refusal(content)


@pytest.mark.parametrize(
    "notes",
    [{"extra": {"response": {"id": "r"}}}, {"agent": "main", "message_type": "action"}],
    ids=["mini-SWE-agent", "SWE-agent"],
)
def test_what_an_agent_logs_beside_a_message_is_kept_and_not_sent(notes):
    [transcript] = read_bytes(json.dumps([user(), assistant(**notes)]).encode(), "run.json")
    assert transcript.messages[1]["attributes"] == notes
    assert fit(transcript.messages).messages == [user(), assistant()]


def test_calls_and_results_without_ids_are_paired_by_name():
    calls = [{"function": {"name": name, "arguments": {}}} for name in ("tide", "wind")]
    results = [{"role": "tool", "tool_name": name, "content": name} for name in ("wind", "tide")]
    listed = [user(), assistant("", tool_calls=calls), *results]
    [transcript] = read_bytes(json.dumps(listed).encode(), "ollama.json")
    _, asks, *answers = fit(transcript.messages).messages
    ids = {call["id"]: call["function"]["name"] for call in asks["tool_calls"]}
    assert [(ids[each["tool_call_id"]], each["content"]) for each in answers] == [
        ("wind", "wind"),
        ("tide", "tide"),
    ]
