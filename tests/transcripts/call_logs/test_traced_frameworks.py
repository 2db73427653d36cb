"""One round as each framework's tracer writes it, after Langfuse's adapters and OpenInference."""

import json

import pytest

from memory_core.errors import InvalidInput
from memory_core.messages import calls_of, text_of
from tests.talk import assistant, call, result, system, user
from tests.transcripts.call_logs.logs import read
from tests.transcripts.reading import problems, text

CALL = call("c")
ANSWER = result("c", "[9]")
ROUND = [user(), CALL, ANSWER, assistant()]
WRITTEN = json.dumps(CALL["tool_calls"])


def generation(n, given, output, **more):
    row = {"id": f"g{n}", "traceId": "t", "type": "GENERATION", "input": given, "output": output}
    return row | {"startTime": f"2025-06-03T09:0{n}:00Z"} | more


def words(listed):
    return [(each["role"], text_of(each), list(calls_of(each))) for each in listed]


def assert_round(rows, expected=ROUND):
    (transcript,), notes = read(rows)
    assert words(transcript.messages) == words(expected)
    assert (problems(transcript.messages), len(transcript.calls)) == ([], 2)
    return transcript, notes


def parts(role, **part):
    return {"role": role, "parts": [part]}


def event(message):
    return {"gen_ai.event.content": json.dumps(message), "gen_ai.system": "openai"}


def choice(message):
    return {"index": 0, "message": message}


MICROSOFT = parts("assistant", type="tool_call", id=["run", "c"], name="look_up", arguments={})
SNAKE = assistant([{"type": "tool-call", "id": "c", "tool_name": "look_up", "args": "{}"}])
VERCEL = {"toolCallId": "c", "toolName": "look_up", "input": {}}
LANGCHAIN = {
    "type": "ai",
    "content": "",
    "tool_calls": [{"id": "c", "name": "look_up", "args": {}}],
}
GEMINI = parts("model", function_call={"name": "look_up", "args": {}})
USE = {"id": "c", "name": "look_up", "input": {}}
# The first output, then the call and its result as the second prompt has them.
FRAMEWORKS = {
    "Microsoft Agent": (
        [MICROSOFT],
        MICROSOFT,
        parts("tool", type="tool_call_response", id=["run", "c"], response=[9]),
    ),
    "Semantic Kernel": (
        event(choice(CALL | {"role": "Assistant"})),
        event(CALL),
        event({"role": "tool", "content": "[9]", "tool_calls": []}),
    ),
    "Pydantic AI's events": (
        choice(CALL) | {"event.name": "gen_ai.choice"},
        CALL | {"event.name": "gen_ai.assistant.message"},
        {"role": "tool", "id": "c", "content": [9], "event.name": "gen_ai.tool.message"},
    ),
    "Vercel": (
        assistant("", tool_calls=json.dumps([VERCEL])),
        assistant([VERCEL | {"type": "tool-call"}]),
        {"role": "tool", "content": [VERCEL | {"type": "tool-result", "result": [9]}]},
    ),
    "snake case": (
        {"messages": [SNAKE]},
        SNAKE,
        {"role": "tool", "content": [{"type": "tool-result", "tool_call_id": "c", "result": [9]}]},
    ),
    "camel case": (
        assistant(None, toolCalls=CALL["tool_calls"]),
        assistant(None, toolCalls=CALL["tool_calls"]),
        {"role": "tool", "toolCallId": "c", "content": [9]},
    ),
    "LangChain": (
        {"generations": [[{"message": LANGCHAIN}]]},
        LANGCHAIN,
        {"type": "tool", "tool_call_id": "c", "content": "[9]"},
    ),
    "bare call": ({"type": "tool_call", "id": "c", "name": "look_up", "args": {}}, CALL, ANSWER),
    "Gemini": (
        {"candidates": [{"content": GEMINI}]},
        {"role": "model", "content": GEMINI},
        parts("user", function_response={"name": "look_up", "response": [9]}),
    ),
    "Bedrock": (
        {"output": {"message": assistant([{"toolUse": USE | {"toolUseId": "c"}}])}},
        assistant([{"toolUse": USE | {"toolUseId": "c"}}]),
        user([{"toolResult": {"toolUseId": "c", "content": [{"json": [9]}]}}]),
    ),
    "Koog": (
        [assistant(WRITTEN, finish_reason="tool_calls")],
        {"role": "tool", "content": WRITTEN},
        {"role": "tool", "content": "[9]"},
    ),
}


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_each_frameworks_round_is_one_conversation(name):
    output, *sent = FRAMEWORKS[name]
    assert_round([generation(0, [user()], output), generation(1, [user(), *sent], "a")])


def test_parallel_calls_that_are_sent_back_apart_are_one_conversation():
    first, second = (json.dumps(call(id)["tool_calls"]) for id in "cd")
    output = [assistant(each, finish_reason="tool_calls") for each in (first, second)]
    for order, expected in (
        ((first, "1", second, "2"), [call("c"), result("c", "1"), call("d"), result("d", "2")]),
        ((first, second, "1", "2"), [call("c", "d"), result("c", "1"), result("d", "2")]),
    ):
        sent = [user(), *({"role": "tool", "content": each} for each in order)]
        rows = [generation(0, [user()], output), generation(1, sent, "a")]
        _, notes = assert_round(rows, [user(), *expected, assistant()])
        assert ("sent back to the model apart" in notes) == (len(expected) == 4)


def test_a_generation_around_the_real_ones_is_not_a_call():
    inside = {"parentObservationId": "g0"}
    rows = [generation(1, ROUND[:1], CALL, **inside), generation(2, ROUND[:3], "a", **inside)]
    _, notes = assert_round([generation(0, {"messages": [user()]}, "a"), *rows])
    assert "only wrap a model call (1)" in notes


def test_geminis_short_forms_of_contents():
    for contents in ("u", ["u"], parts("user", text="u")):
        (transcript,), _ = read([generation(0, {"model": "m", "contents": contents}, "a")])
        assert transcript.messages == [user(), assistant()]


OI_CALL = {"role": "assistant"}
OI_CALL["tool_calls"] = [{"tool_call": {"id": "c", "function": CALL["tool_calls"][0]["function"]}}]
OI_ASKED = {"role": "user", "contents": [{"message_content": text("u")}]}
TOOL = {"type": "function", "function": {"name": "look_up"}}


def nested(sent, reply):
    llm = {
        "input_messages": [{"message": each} for each in (system(), *sent)],
        "output_messages": [{"message": reply}],
        "tools": [{"tool": {"json_schema": json.dumps(TOOL)}}],
        "token_count": {"prompt": 90, "prompt_details": {"cache_read": 60}},
    }
    # As LlamaIndex's are: of no use.
    raw = {
        "input": {"value": '{"messages": ["ChatMessage()"]}'},
        "output": {"value": "assistant: a"},
    }
    return {"llm": llm, "openinference": {"span": {"kind": "LLM"}}} | raw


def dotted(value, key=""):
    if not isinstance(value, dict | list):
        return {key[1:]: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for name, item in items for k, v in dotted(item, f"{key}.{name}").items()}


def span(n, attributes):
    ids = {"trace_id": "t", "span_id": f"s{n}"}
    return {"context": ids, "start_time": f"2025-06-03T09:0{n}:00Z", "attributes": attributes}


STEPS = [nested([OI_ASKED], OI_CALL), nested([OI_ASKED, OI_CALL, ANSWER], assistant())]


def as_table_row(n, step):
    columns = {f"attributes.llm.{key}": value for key, value in step["llm"].items()}
    counts = {f"attributes.{k}": v for k, v in dotted(step).items() if "token_count" in k}
    return {"context.trace_id": "t", "context.span_id": f"s{n}"} | columns | counts


@pytest.mark.parametrize(
    "row",
    [span, lambda n, step: span(n, dotted(step)), as_table_row],
    ids=["nested", "flat", "table"],
)
def test_openinference_spans(row):
    transcript, _ = assert_round([row(*each) for each in enumerate(STEPS)], [system(), *ROUND])
    assert transcript.tools == [TOOL]
    assert transcript.calls[0].report == {"input_tokens": 90, "cached_tokens": 60}


def test_openinference_inside_langfuse():
    def in_metadata(n, step):
        given, output = step["input"]["value"], step["output"]["value"]
        return generation(n, given, output, metadata={"attributes": dotted(step)})

    def as_input(n, step):
        return generation(n, step["llm"]["input_messages"], step["llm"]["output_messages"])

    for row in (in_metadata, as_input):
        assert_round([row(*each) for each in enumerate(STEPS)], [system(), *ROUND])


def test_a_span_that_lost_messages_is_read_from_the_request_or_not_at_all():
    cut = {k: v for k, v in dotted(STEPS[1]).items() if "input_messages.0" not in k}
    with pytest.raises(InvalidInput, match="cut short"):
        read([span(0, cut)])
    longer = json.dumps({"messages": ["ChatMessage()"] * 5})
    with pytest.raises(InvalidInput, match="cut short"):
        read([span(0, dotted(STEPS[1]) | {"input.value": longer})])
    whole = json.dumps({"messages": [system(), *ROUND[:3]]})
    (transcript,), _ = read([span(0, cut | {"input.value": whole})])
    assert transcript.messages == [system(), *ROUND]


def test_the_vercel_ai_sdks_own_spans():
    _, *sent = FRAMEWORKS["Vercel"]
    first = {
        "ai.prompt.messages": json.dumps([user()]),
        "ai.response.toolCalls": json.dumps([VERCEL]),
    }
    second = {"ai.prompt.messages": json.dumps([user(), *sent]), "ai.response.text": "a"}
    assert_round([span(0, first), span(1, second)])
