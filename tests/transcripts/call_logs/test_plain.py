import json
from importlib.resources import files

import pytest

from memory_core.errors import InvalidInput
from memory_core.transcripts import Notes, Transcript, read_bytes
from memory_core.transcripts.call_logs import FORMATS
from memory_core.transcripts.files import warn_of_copies
from tests.talk import TOOLS, assistant, call, result, system, user
from tests.transcripts.call_logs.logs import START, only, past, read, row, shapes, texts, timed

ASKED = [system(), user("Hi")]
REPLY = assistant("Hello")
BODY, RESPONSE = {"messages": ASKED}, {"choices": [{"message": REPLY}]}


@pytest.mark.parametrize(
    "record",
    [
        {"session_id": "7", "timestamp": START, "request": BODY, "response": RESPONSE},
        {"conversationId": 7, "createdAt": START * 1000, "input": ASKED, "output": "Hello"},
        {"thread_id": "7", "ts": START, "messages": ASKED, "response": REPLY},
        {"session": "7", "created": START, **BODY, **RESPONSE},
        {"metadata": {"session_id": "7"}, "time": START, "prompt": ASKED, "completion": "Hello"},
        {
            "Session ID": "7",
            "Start Time": "2025-06-15T15:06:40Z",
            "Request": json.dumps(BODY),
            "Response": json.dumps(RESPONSE),
        },
        {
            "chat_id": "7",
            "time": START,
            "request": {"url": "/v1/chat/completions", "body": BODY},
            "response": {"status_code": 200, "body": RESPONSE},
        },
        {"session": "7", "time": START, "messages": [*ASKED, REPLY], "response": RESPONSE},
    ],
)
def test_the_names_and_shapes_that_people_use(record):
    (transcript,), notes = read([record])
    assert (transcript.title, transcript.messages, notes) == ("7", [*ASKED, REPLY], "")
    assert (transcript.times[1], shapes(transcript)) == (START * 10**6, [[0, 1]])


def anthropic():
    use = {"type": "tool_use", "id": "c1", "name": "look_up", "input": {}}
    found = {"type": "tool_result", "tool_use_id": "c1", "content": "t"}
    usage = {"input_tokens": 26, "cache_read_input_tokens": 64, "cache_creation_input_tokens": 10}
    envelope = {"type": "message", "role": "assistant", "usage": usage | {"output_tokens": 5}}
    marked = user([{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}])
    for messages, content in (
        ([marked], [use]),
        ([user("Hi"), assistant([use]), user([found])], [{"type": "text", "text": "Hello"}]),
    ):
        yield {"system": "Be brief.", "messages": messages}, envelope | {"content": content}


def gemini():
    use = {"role": "model", "parts": [{"functionCall": {"name": "look_up", "args": {}}}]}
    found = {"parts": [{"functionResponse": {"name": "look_up", "response": {"output": "t"}}}]}
    hi, hello = (
        {"role": r, "parts": [{"text": t}]} for r, t in (("user", "Hi"), ("model", "Hello"))
    )
    usage = {"promptTokenCount": 100, "cachedContentTokenCount": 64, "candidatesTokenCount": 5}
    for contents, reply in (([hi], use), ([hi, use, found], hello)):
        request = {"systemInstruction": {"parts": [{"text": "Be brief."}]}, "contents": contents}
        yield request, {"candidates": [{"content": reply}], "usageMetadata": usage}


def responses():
    use = {"type": "function_call", "call_id": "c1", "name": "look_up", "arguments": "{}"}
    found = {"type": "function_call_output", "call_id": "c1", "output": "t"}
    hello = assistant([{"type": "output_text", "text": "Hello"}], type="message")
    usage = {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 64}, "output_tokens": 5}
    body = {"model": "m", "instructions": "Be brief."}
    yield body | {"input": "Hi"}, {"id": "r1", "output": [use], "usage": usage, "error": None}
    yield body | {"input": [found], "previous_response_id": "r1"}, {"id": "r2", "output": [hello]}


def streamed():
    def chunks(*deltas):
        usage = {"prompt_tokens": 100, "completion_tokens": 5}
        usage["prompt_tokens_details"] = {"cached_tokens": 64}
        bodies = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        bodies.append({"choices": [], "usage": usage})
        return [{"object": "chat.completion.chunk"} | body for body in bodies]

    opening = {"index": 0, "id": "c1", "function": {"name": "look_up", "arguments": "{"}}
    closing = {"index": 0, "function": {"arguments": "}"}}
    yield BODY, chunks({"tool_calls": [opening]}, {"tool_calls": [closing]})
    later = {"messages": [*ASKED, call("c1"), result("c1")]}
    yield later, chunks({"content": "Hel"}, {"content": "lo"})


@pytest.mark.parametrize("provider", [anthropic, gemini, responses, streamed])
def test_a_tool_round_and_its_usage_from_each_provider(provider):
    transcript = only(*({"request": asked, "response": given} for asked, given in provider()))
    roles = [message["role"] for message in transcript.messages]
    assert roles == ["system", "user", "assistant", "tool", "assistant"]
    assert (texts(transcript)[1], texts(transcript)[4]) == ("Hi", "Hello")
    assert shapes(transcript)[1] == [0, 1, 2, 3]
    usage = {"input_tokens": 100, "cached_tokens": 64, "output_tokens": 5}
    assert transcript.calls[0].report.items() >= usage.items()


def test_a_previous_response_that_the_log_lacks_is_warned_of():
    _, (request, response) = responses()
    assert "previous_response_id" in read([{"request": request, "response": response}])[1]


def test_each_step_has_its_own_tools():
    later = row([*ASKED, REPLY, user()], "a")
    later["request"]["tools"] = TOOLS
    steps = past(only(row(ASKED, REPLY), later)).steps
    assert [step.prompt.tools for step in steps] == [None, TOOLS]


def test_a_reply_in_json_stays_text():
    record = {"session": "s", "messages": ASKED, "response": '{"sent":  true}'}
    assert texts(only(record))[-1] == '{"sent":  true}'


def test_a_request_that_a_logger_cut_short_is_not_taken_for_the_users_words():
    cut = row(ASKED, "a") | {"request": json.dumps(BODY)[:40]}
    (transcript,), notes = read(timed([cut, row(ASKED, REPLY)]))
    assert transcript.messages == [*ASKED, REPLY]
    assert "cut short or damaged (1)" in notes


def test_other_rows_are_counted():
    embedding = {"request": {"model": "text-embedding-3-small", "input": "Hi"}, "response": {}}
    (transcript,), notes = read(timed([row(ASKED, REPLY), embedding, {"event": "started"}]))
    assert len(transcript.calls) == 1
    assert "such as for embeddings (1); rows that are not model calls (1)" in notes


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"reqest": BODY, "response": RESPONSE}, 'line 2 has no "request"'),
        (row([{"role": "robot", "content": ""}], "a"), "line 2, message 1 has the role 'robot'"),
        (row(ASKED, {"content": 3}), "line 2, the response, message 1 has a number"),
        (row(ASKED, "a", timestamp="01/02/2025 10:00"), "line 2 has the date .* ambiguous"),
    ],
)
def test_a_faulty_row_is_refused_with_its_place(record, cause):
    with pytest.raises(InvalidInput, match=cause):
        read([row(ASKED, REPLY), record])


@pytest.mark.parametrize(
    "record",
    [
        *(3, None, [], "text", {}, REPLY),
        {"messages": [*ASKED, REPLY], "session_id": "s", "error": None},
        {"messages": [*ASKED, REPLY], "output": "helpful"},
        {"instruction": "Add.", "input": "1 + 1", "output": "2"},
    ],
)
def test_ordinary_records_are_left_to_other_readers(record):
    assert not any(each.recognises(record) for each in FORMATS)


def warnings_for(*conversations):
    notes, given = Notes(), [Transcript("", messages) for messages in conversations]
    assert list(warn_of_copies(given, notes)) == given
    return " ".join(notes.sentences())


LONG = [make(str(number)) for number in range(4) for make in (user, assistant)]


@pytest.mark.parametrize(
    "rows",
    [
        [LONG[:2], LONG[:4], LONG[:6]],
        [LONG[:1], LONG[:3], LONG[:5]],
        [LONG[:4], LONG[2:6], LONG[4:8]],
        [LONG[:6], LONG[:4], LONG[:2]],
    ],
)
def test_growing_copies_are_warned_of(rows):
    assert "2 of the 3 conversations" in warnings_for(*([system(), *each] for each in rows))


def test_conversations_that_open_or_close_alike_are_no_copies():
    assert not warnings_for(*([*LONG[:2], user(text), assistant(), *LONG[6:]] for text in "abc"))


def test_the_sample_forgets_an_order_number():
    data = (files("memory_core.scenarios") / "transcripts" / "call-log.jsonl").read_bytes()
    tent, _, _ = read_bytes(data, "call-log.jsonl")
    snapshot = past(tent)
    lost = [step.label for step in snapshot.steps if "48213" not in str(step.prompt.messages)]
    assert lost == ["6", "7", "8"]
    assert {eviction.reason for eviction in snapshot.evictions} == {"sent_as_summary"}
    assert not any("Context:" in message.text for message in snapshot.messages)
    assert sum("summariser_input_tokens" in step.report for step in snapshot.steps) == 2
