"""The rows are written from Langfuse's documentation; their bodies are as its SDK records them."""

import csv
import io
import json
from pathlib import Path

import pytest

from memory_core.errors import InvalidInput
from memory_core.messages import calls_of, text_of
from memory_core.transcripts import read_bytes, read_file
from tests.talk import TOOLS, assistant, call, result, system, user
from tests.transcripts.call_logs.logs import read, shapes
from tests.transcripts.reading import problems

HISTORY = [system(), user("Hi"), assistant("Hello"), user("Bye"), assistant("Goodbye")]
PROMPTS = [HISTORY[:2], [HISTORY[0], *HISTORY[2:4]]]


def generation(n, **more):
    return {
        "id": f"g{n}",
        "traceId": f"t{n}",
        "type": "GENERATION",
        "startTime": f"2025-06-03T09:0{n}:00.000Z",
        "endTime": f"2025-06-03T09:0{n}:02.000Z",
        "model": "gpt-4o-mini",
        "input": PROMPTS[n],
        "output": HISTORY[2 * n + 2],
        "usageDetails": {"input": 36, "input_cached_tokens": 64, "output": 5, "total": 105},
        "level": "DEFAULT",
    } | more


def trace(n, **more):
    return {
        "id": f"t{n}",
        "timestamp": f"2025-06-03T09:0{n}:00.000Z",
        "sessionId": "s-1",
        "bookmarked": False,
        "input": HISTORY[2 * n + 1]["content"],
        "output": HISTORY[2 * n + 2]["content"],
    } | more


def in_blob_storage(n):
    row = generation(n)
    return {
        "id": row["id"],
        "trace_id": row["traceId"],
        "session_id": "s-1",
        "type": "GENERATION",
        "start_time": f"2025-06-03 09:0{n}:00.000000",
        "end_time": f"2025-06-03 09:0{n}:02.000000",
        "provided_model_name": row["model"],
        "input": json.dumps(row["input"]),
        "output": json.dumps(row["output"]),
        "usage_details": row["usageDetails"],
    }


def as_csv(rows):
    file = io.StringIO()
    writer = csv.DictWriter(file, rows[0])
    writer.writeheader()
    for row in rows:
        writer.writerow({k: v if isinstance(v, str) else json.dumps(v) for k, v in row.items()})
    return file.getvalue()


NEWEST_FIRST = [generation(n, sessionId="s-1") for n in (1, 0)]
FILES = {
    "table as JSON": json.dumps(NEWEST_FIRST),
    "table as CSV": as_csv(NEWEST_FIRST),
    "API page": json.dumps({"data": NEWEST_FIRST, "meta": {"cursor": None}}),
    "blob storage": "\n".join(json.dumps(in_blob_storage(n)) for n in (0, 1)),
    "blob storage as CSV": as_csv([in_blob_storage(n) for n in (0, 1)]),
    "observations, then traces": json.dumps([generation(0), generation(1), trace(0), trace(1)]),
    "traces holding theirs": json.dumps([trace(n, observations=[generation(n)]) for n in (0, 1)]),
    "one trace": json.dumps(
        {"trace": trace(0), "observations": [generation(n, traceId="t0") for n in (0, 1)]}
    ),
}


@pytest.mark.parametrize("form", FILES)
def test_each_form_of_export_gives_the_same_conversation(form):
    (transcript,) = read_bytes(FILES[form].encode(), "export")
    assert (transcript.title, transcript.messages) == ("s-1", HISTORY)
    assert shapes(transcript) == [[0, 1], [0, 2, 3]]
    assert transcript.times[4] - transcript.times[1] == 62 * 10**6
    assert transcript.calls[0].report == {
        "model": "gpt-4o-mini",
        "input_tokens": 100,
        "output_tokens": 5,
        "cached_tokens": 64,
    }


def test_what_is_no_successful_generation_is_counted():
    others = [generation(0, id="a", type="SPAN"), generation(1, id="b", level="ERROR")]
    (transcript,), notes = read([*others, generation(0), generation(0), generation(1)])
    assert transcript.messages == HISTORY
    assert notes == (
        "Left out: observations that are not model calls (1); calls that failed (1); "
        "rows that repeat an observation (1)."
    )


def test_langchains_calls_and_tool_definitions():
    asked = assistant("", tool_calls=[{"name": "look_up", "args": {}, "id": "c1"}])
    definition = {"role": "tool", "content": TOOLS[0]}
    rows = [
        generation(0, input=[user(), definition], output=asked | {"additional_kwargs": {"x": 1}}),
        generation(1, input=[user(), asked, result("c1"), definition], output=assistant()),
    ]
    (transcript,), _ = read(rows)
    assert transcript.messages == [user(), call("c1") | {"content": ""}, result("c1"), assistant()]
    assert transcript.tools == TOOLS


def test_a_decorated_functions_arguments_and_a_plain_text_output():
    row = generation(0, input={"args": [PROMPTS[0]], "kwargs": {}}, output="Hello")
    assert read([row])[0][0].messages == HISTORY[:3]


def test_traces_alone_give_the_conversation_but_no_observed_step():
    (transcript,), notes = read([trace(1), trace(0)])
    assert (transcript.messages, transcript.calls) == (HISTORY[1:], None)
    assert "export the observations" in notes


def test_an_export_without_inputs_says_what_to_export():
    with pytest.raises(InvalidInput, match="GENERATION, with input and output"):
        read([generation(0, input="", output="")])


@pytest.mark.parametrize(
    ("framework", "roles"),
    [
        ("adk", "user assistant tool assistant"),
        ("ai-sdk", "user assistant"),
        ("genai-parts", "user assistant tool assistant"),
        ("langgraph-js", "user assistant tool assistant"),
        ("openai-agents", "system user assistant tool assistant"),
    ],
)
def test_a_frameworks_trace_gives_its_tool_round(framework, roles):
    (transcript,) = read_file(Path(__file__).with_name("traces") / f"{framework}.json")
    listed = transcript.messages
    assert [message["role"] for message in listed] == roles.split()
    if "system" in roles:
        assert listed[0] == system("You sell ferry tickets.")
        assert shapes(transcript) == [[0, 1], [0, 1, 2, 3]]
    asked, calling, *rest = listed["system" in roles :]
    assert text_of(asked) == "When is the ferry to Moss?"
    assert calls_of(calling) == [("ferry", '{"to": "Moss"}')]
    if rest:
        assert ("09:40" in rest[0]["content"], rest[1]) == (True, assistant("It leaves at 09:40."))
        assert problems(listed) == []


@pytest.mark.parametrize(
    ("details", "tokens"),
    [
        ({"input_cache_creation_5m": 3000, "input_cache_creation_1h": 2000}, (5010, 5)),
        ({"input_cache_creation": 1000, "input_cache_creation_1h": 4000}, (5010, 5)),
        ({"cache_creation_input_tokens": 5000, "input_cache_creation_5m": 5000}, (5010, 5)),
        ({"input_audio": 20, "output_reasoning": 64}, (30, 69)),
    ],
)
def test_usage_adds_up_what_langfuse_counts_apart(details, tokens):
    (transcript,), _ = read([generation(0, usageDetails={"input": 10, "output": 5} | details)])
    report = transcript.calls[0].report
    assert (report["input_tokens"], report["output_tokens"]) == tokens


@pytest.mark.parametrize(
    "more",
    [
        {"input": {"args": [[user("Hi")]], "kwargs": {"system": "Be brief."}}},
        {"metadata": {"attributes": {"gen_ai.system_instructions": "Be brief."}}},
        {
            "input": PROMPTS[0],
            "metadata": {"attributes": {"gen_ai.system_instructions": "Be brief."}},
        },
    ],
)
def test_a_system_prompt_outside_the_messages_is_read_once(more):
    (transcript,), _ = read([generation(0, input=[user("Hi")]) | more])
    assert transcript.messages == HISTORY[:3]


@pytest.mark.parametrize(
    "metadata",
    [
        {"attributes": {"gen_ai.tool.definitions": json.dumps(TOOLS)}},
        {"attributes": {"model_request_parameters": {"function_tools": [TOOLS[0]["function"]]}}},
        {"attributes": {"ai.prompt.tools": "…"}, "tools": [json.dumps(TOOLS[0]["function"])]},
    ],
)
def test_tool_definitions_in_the_metadata(metadata):
    assert read([generation(0, metadata=metadata)])[0][0].tools == TOOLS


def test_a_response_of_an_unknown_shape_is_no_reply_but_a_models_json_is():
    unknown = {"generations": [{"words": "Hello"}]}
    rows = [generation(0, output=unknown), generation(1, input=HISTORY[:4], output={"mood": "ok"})]
    (transcript,), notes = read([row | {"sessionId": "s"} for row in rows])
    assert transcript.messages == [*HISTORY[:4], assistant('{"mood": "ok"}')]
    assert "responses of an unknown shape (1)" in notes


def test_an_unknown_item_costs_a_response_only_itself():
    output = {"object": "response", "output": [{"type": "hologram"}, assistant("Hello")]}
    (transcript,), notes = read([generation(0, output=output)])
    assert transcript.messages == HISTORY[:3]
    assert "hologram items" in notes
