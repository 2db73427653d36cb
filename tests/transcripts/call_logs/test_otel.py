"""The files in spans/ are real output for one scripted chat, whose fourth call failed.

They come from opentelemetry-sdk 1.46.1 with opentelemetry-instrumentation-openai-v2 2.4b0; but
"numbered" from opentelemetry-instrumentation-openai 0.40.14 and "langfuse-sdk" from langfuse 5.3.
"""

import json
from pathlib import Path

import pytest

from memory_core.errors import InvalidInput
from memory_core.transcripts import open_file
from tests.talk import assistant, system, user
from tests.transcripts.call_logs.logs import START, read, shapes, texts
from tests.transcripts.reading import refusal

SPANS = Path(__file__).with_name("spans")


def told(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def span(number, attributes, trace="t", **more):
    ids = {"trace_id": trace, "span_id": f"s{number}"}
    return {**ids, "start_time": START + number, "attributes": attributes, **more}


def chat(*said):
    roles = ["user", "assistant"] * len(said)
    *asked, reply = map(told, roles, said)
    return {
        "gen_ai.input.messages": json.dumps(asked),
        "gen_ai.output.messages": json.dumps([reply]),
    }


@pytest.mark.parametrize("path", sorted(SPANS.iterdir()), ids=lambda path: path.name)
def test_real_output_gives_the_chat_and_its_windows(path):
    reading = open_file(path)
    (transcript,) = reading
    assert [message.get("content") for message in transcript.messages] == [
        *("Be brief.", "Hi", "Reply 1", "Order 48213?", None, "shipped", "Reply 3"),
        *("yes", "Reply 5", "yes", "Reply 6"),
    ]
    (asked,), answered = transcript.messages[4]["tool_calls"], transcript.messages[5]
    assert json.loads(asked["function"]["arguments"]) == {"order": "48213"}
    assert asked["id"] == answered["tool_call_id"] == "c1"
    assert shapes(transcript)[3:] == [[0, 3, 4, 5, 6, 7], [0, 5, 6, 7, 8, 9]]
    report = transcript.calls[0].report
    assert (report["model"], report["input_tokens"]) == ("gpt-4o-mini-2024", 100)
    assert transcript.times[1] < transcript.times[2] < transcript.times[3]
    assert reading.notes.sentences() == ["Left out: calls that failed (1)."]


def test_instructions_tools_and_cached_tokens_stand_beside_the_messages():
    tool = {"name": "find", "parameters": {"type": "object"}}
    attributes = chat("Hi", "Hello") | {
        "gen_ai.conversation.id": "c-1",
        "gen_ai.system_instructions": [{"type": "text", "content": "Be brief."}],
        "gen_ai.tool.definitions": json.dumps([{"type": "function", **tool}]),
        "gen_ai.usage.input_tokens": 90,
        "gen_ai.usage.cache_read.input_tokens": 64,
    }
    (transcript,), _ = read([span(1, attributes)])
    assert (transcript.title, transcript.messages) == (
        "c-1",
        [system(), user("Hi"), assistant("Hello")],
    )
    assert transcript.tools == [{"type": "function", "function": tool}]
    assert transcript.calls[0].report == {"input_tokens": 90, "cached_tokens": 64}


def test_a_call_has_its_traces_session_and_other_spans_are_counted():
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": "c-1"}
    records = [
        span(0, {"http.route": "/chat"}),
        span(1, chat("Hi", "Hello")),
        span(2, agent | chat("Hi", "Hello")),
    ]
    (transcript,), notes = read(records)
    assert (transcript.title, texts(transcript)) == ("c-1", ["Hi", "Hello"])
    assert notes == "Left out: spans that are not model calls (2)."


def test_a_choice_that_is_not_the_assistants_is_no_reply():
    events = [
        {"name": "gen_ai.user.message", "attributes": {"content": "Hi"}},
        {"name": "gen_ai.choice", "attributes": {"message": json.dumps(user("Hello"))}},
    ]
    (transcript,), notes = read([span(1, {"gen_ai.system": "openai"}, events=events)])
    assert (transcript.messages, transcript.calls) == ([user("Hi")], [])
    assert "calls without a reply (1)" in notes


def test_rows_with_a_column_for_each_attribute():
    rows = [chat("Hi", "Hello"), chat("Hi", "Hello", "Bye", "Goodbye")]
    (transcript,), _ = read([{f"attributes.{k}": v for k, v in each.items()} for each in rows])
    assert shapes(transcript) == [[0], [0, 1, 2]]


@pytest.mark.parametrize(
    "events",
    [
        [
            ("gen_ai.user.message", {"content": "Hi"}),
            ("gen_ai.choice", {"message": '{"content": "Hello"}'}),
        ],
        [
            ("gen_ai.content.prompt", {"gen_ai.prompt": json.dumps([user("Hi")])}),
            ("gen_ai.content.completion", {"gen_ai.completion": json.dumps([assistant("Hello")])}),
        ],
    ],
)
def test_messages_in_a_spans_own_events(events):
    listed = [{"name": name, "attributes": attributes} for name, attributes in events]
    (transcript,), _ = read([span(1, {"gen_ai.system": "openai"}, events=listed)])
    assert (transcript.messages, len(transcript.calls)) == ([user("Hi"), assistant("Hello")], 1)


def test_reasoning_and_images_carry_over():
    image = {"type": "uri", "modality": "image", "uri": "https://shop.example/tent.png"}
    parts = [{"type": "reasoning", "content": "Blue."}, {"type": "text", "content": "A tent."}]
    attributes = {
        "gen_ai.input.messages": [{"role": "user", "parts": [image]}],
        "gen_ai.output.messages": [{"role": "assistant", "parts": parts}],
    }
    asked, reply = read([span(1, attributes)])[0][0].messages
    assert asked["content"] == [{"type": "image_url", "image_url": {"url": image["uri"]}}]
    assert (reply["content"], reply["reasoning_details"][0]["text"]) == ("A tent.", "Blue.")


def test_an_attribute_that_was_cut_short_is_counted():
    cut = {key: value[:30] for key, value in chat("Hi", "Hello", "Bye", "Goodbye").items()}
    (transcript,), notes = read([span(1, chat("Hi", "Hello")), span(2, cut)])
    assert texts(transcript) == ["Hi", "Hello"]
    assert "cut short by a limit on attributes (1)" in notes


def test_spans_without_content_say_how_to_record_it():
    with pytest.raises(InvalidInput, match=r"^log\.jsonl holds no model call .*CAPTURE_MESSAGE"):
        read([span(1, {"gen_ai.request.model": "gpt-4o-mini"})])


def test_a_span_of_the_wrong_shape_is_refused_with_its_place():
    with pytest.raises(InvalidInput, match=r"^log\.jsonl, line 1 cannot be read as OpenTel"):
        read([span(1, {"gen_ai.input.messages": [3]})])


def test_parts_of_every_kind():
    asked = [
        {"type": "compaction", "content": "So far: a ferry."},
        {"type": "compaction", "id": "sealed"},
        {"type": "transcription", "content": "When?"},
    ]
    answered = [
        {"type": "server_tool_call", "id": "s", "name": "search", "server_tool_call": {}},
        {"type": "server_tool_call_response", "id": "s", "server_tool_call_response": {}},
        {"type": "text", "text": "At 09:40."},
    ]
    attributes = {
        "gen_ai.input.messages": [{"role": "user", "parts": asked}],
        "gen_ai.output.messages": [{"role": "assistant", "parts": answered}],
    }
    (transcript,), notes = read([span(1, attributes)])
    assert transcript.messages == [user("So far: a ferry.\nWhen?"), assistant("At 09:40.")]
    for kind in ("compaction", "server_tool_call", "server_tool_call_response"):
        assert f"parts of the type '{kind}' (1)" in notes


@pytest.mark.parametrize(
    "attributes",
    [
        chat("u", "a")
        | {"gen_ai.input.messages": [told("system", "Be brief."), told("user", "u")]},
        {"langfuse.observation.input": json.dumps([user()]), "langfuse.observation.output": "a"},
    ],
)
def test_instructions_that_are_recorded_apart_are_read_once(attributes):
    instructions = {"gen_ai.system_instructions": json.dumps(told("system", "Be brief.")["parts"])}
    (transcript,), _ = read([span(1, attributes | instructions)])
    assert transcript.messages == [system(), user(), assistant()]


def test_instructions_that_are_cut_short_do_not_become_json_text():
    cut = chat("x", "y") | {"gen_ai.system_instructions": '[{"type": "text", "content": "Be br'}
    (transcript,), notes = read([span(1, cut), span(2, chat("u", "a"))])
    assert transcript.messages == [user(), assistant()]
    assert "cut short by a limit on attributes (1)" in notes


def test_spans_that_are_all_cut_short_are_not_said_to_lack_content():
    with pytest.raises(InvalidInput, match="cut short or damaged, so raise OTEL_ATTRIBUTE"):
        read([span(1, {"gen_ai.input.messages": '[{"role": "us'})])


def test_spans_in_a_code_fence_are_not_taken_for_a_table():
    fenced = f"```json\n{json.dumps([span(1, chat('u', 'a'))], indent=1)}\n```"
    assert "the JSON starts after other text" in refusal(fenced)
