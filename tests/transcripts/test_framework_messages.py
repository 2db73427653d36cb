"""The messages of Pydantic AI, LlamaIndex, the Vercel AI SDK and Bedrock, and OpenAI's batches."""

import json

import pytest
from pydantic_ai import Agent, BinaryContent, ModelRetry
from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

from tests.talk import assistant, call, result, system, user
from tests.transcripts.reading import (
    FIXTURES,
    MARCH_14,
    format_of,
    image,
    messages,
    notes,
    problems,
    read,
    refusal,
    text,
    zipped,
)

THOUGHT = [{"type": "reasoning.text", "text": "Hm."}]
ROUND = [user(), call("c", arguments='{"to": "Moss"}'), result("c"), assistant()]


def roles(listed):
    return "".join(message["role"][0].upper() for message in listed)


@pytest.mark.parametrize(
    ("file", "format", "expected"),
    [
        ("pydantic-ai.json", "Pydantic AI messages", "UATA"),
        ("vercel-uimessages.json", "Vercel AI SDK messages", "UATA"),
        ("bedrock-converse.json", "Bedrock Converse messages", "UATA"),
        ("llamaindex.json", "LlamaIndex messages", "UA"),
        ("openai-batch.jsonl", "OpenAI batch", "SU"),
        ("openinference.json", "OpenTelemetry spans", "UA"),
        ("openwebui-export.json", "Open WebUI export", "UA"),
        ("librechat.json", "LibreChat export", "UA"),
        ("sillytavern.jsonl", "SillyTavern chat", "UA"),
        ("aistudio.json", "Google AI Studio prompt", "UA"),
    ],
)
def test_each_sample_is_told_and_read(file, format, expected):
    data = (FIXTURES / file).read_bytes()
    found = messages(data)
    assert (format_of(data), roles(found), problems(found)) == (format, expected, [])
    assert found[-1]["content"] in ("It leaves at 09:40.", "ok 48213", "When is the ferry to Moss?")


def test_a_real_run_of_pydantic_ai():
    usage = RequestUsage(
        input_tokens=90, cache_read_tokens=60, cache_write_tokens=9, output_tokens=5
    )
    replies = [
        [ThinkingPart("Hm."), ToolCallPart("ferry", {"to": "Mos"}, "c1")],
        [ToolCallPart("ferry", '{"to": "Moss"}', "c2")],
        [TextPart("At 09:40.")],
        [TextPart("A map.")],
    ]
    model = FunctionModel(lambda *_: ModelResponse(replies.pop(0), usage=usage), model_name="m")
    agent = Agent(model, system_prompt="Be brief.", instructions="Sell tickets.")
    agent.instrument = False

    @agent.tool_plain
    def ferry(to: str) -> dict:
        if to != "Moss":
            raise ModelRetry("No such port.")
        return {"at": "09:40"}

    picture = BinaryContent(b"\xfb\xff\xfe", media_type="image/png")
    first = agent.run_sync("When?")
    second = agent.run_sync(["And this?", picture], message_history=first.all_messages())
    [transcript] = read(second.all_messages_json())
    found = transcript.messages
    assert (roles(found), problems(found)) == ("SSUATATAUA", [])
    assert found[:3] == [system(), system("Sell tickets."), user("When?")]
    assert (found[3]["content"], found[3]["reasoning_details"]) == (None, THOUGHT)
    assert "No such port." in found[4]["content"]
    assert found[4]["is_error"]
    assert found[6] == result("c2", '{"at": "09:40"}') | {"name": "ferry"}
    assert found[8] == user([text("And this?"), image("data:image/png;base64,+//+")])
    assert all(transcript.times)
    assert {at: each[:5] for at, each in transcript.usage.items()} == dict.fromkeys(
        (3, 5, 7, 9), ("m", 90, 60, 9, 5)
    )
    assert notes(second.all_messages_json()) == ""
    # What an import stores is enough to find the usage again.
    assert read(found)[0].usage == transcript.usage


def test_instructions_that_change_are_kept_with_a_warning():
    asked = {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "u"}]}
    run = [asked | {"instructions": each} for each in ("A", "A", "B")]
    assert messages(run) == [system("A"), user(), user(), system("B"), user()]
    assert "The instructions change" in notes(run)


def blocks(role, *listed, **extra):
    listed = [{"block_type": "text", "text": x} if isinstance(x, str) else x for x in listed]
    return {"role": role, "blocks": listed, "additional_kwargs": extra}


CALL_BLOCK = {"block_type": "tool_call", "tool_call_id": "c", "tool_name": "look_up"}
CALL_BLOCK |= {"tool_kwargs": {"to": "Moss"}}
FLAT_CALL = {"id": "c", "name": "look_up", "input": {"to": "Moss"}}


@pytest.mark.parametrize(
    "calling",
    [
        blocks("assistant", CALL_BLOCK, tool_calls=ROUND[1]["tool_calls"]),
        blocks("assistant", tool_calls=ROUND[1]["tool_calls"]),
        blocks("assistant", tool_calls=[FLAT_CALL]),
        assistant(None, additional_kwargs={"tool_calls": [FLAT_CALL]}),
    ],
)
def test_llamaindex_has_had_calls_in_several_places(calling):
    chat = [
        blocks("user", "u"),
        calling,
        blocks("tool", "t", tool_call_id="c"),
        blocks("chatbot", "a"),
    ]
    assert messages(chat) == ROUND


def test_a_llamaindex_store_has_a_conversation_for_each_key():
    thinking = {"block_type": "thinking", "content": "Hm."}
    picture = {"block_type": "image", "image": None, "url": "https://x.test/a.png"}
    chats = {"ann": [blocks("user", picture)], "bo": [blocks("assistant", thinking, "a")]}
    store = {"store": chats, "class_name": "SimpleChatStore"}
    for saved in (store, {"chat_store": store, "token_limit": 9}):
        assert {each.title: each.messages for each in read(saved)} == {
            "ann": [user([image("https://x.test/a.png")])],
            "bo": [assistant(reasoning_details=THOUGHT)],
        }


CALLED = {"toolCallId": "c", "toolName": "look_up"}
INVOCATION = CALLED | {"state": "result", "args": {"to": "Moss"}, "result": "t"}
UI_CALL = {"type": "tool-look_up", "toolCallId": "c", "input": {"to": "Moss"}}
DONE = {"state": "output-available", "output": "t"}
STEP = {"type": "step-start"}


def ui(*parts, role="assistant", **more):
    return {"id": "m", "role": role, "parts": list(parts), **more}


@pytest.mark.parametrize(
    "reply",
    [
        [ui(STEP, UI_CALL | DONE, STEP, text("a"))],
        [ui(UI_CALL | DONE | CALLED | {"type": "dynamic-tool"}, text("a"))],
        [ui({"type": "tool-invocation", "toolInvocation": INVOCATION}, text("a"), content="a")],
        [assistant("a", toolInvocations=[INVOCATION])],
        *(
            [
                assistant([CALLED | {"type": "tool-call", key: {"to": "Moss"}}]),
                {"role": "tool", "content": [CALLED | {"type": "tool-result"} | output]},
                assistant(),
            ]
            for key, output in (
                ("args", {"result": "t"}),
                ("input", {"output": {"type": "text", "value": "t"}}),
                ("input", {"output": {"type": "content", "value": [text("t")]}}),
            )
        ),
    ],
)
def test_every_version_of_vercels_messages_gives_the_same_round(reply):
    assert messages([ui(text("u"), role="user"), *reply]) == ROUND


def test_a_step_of_a_ui_message_is_one_round():
    failed = UI_CALL | {"toolCallId": "d", "state": "output-error", "errorText": "No."}
    cut = UI_CALL | {"toolCallId": "e", "state": "input-streaming"}
    thought = {"type": "reasoning", "text": "Hm."}
    chat = [ui(STEP, thought, UI_CALL | DONE, failed, STEP, {"type": "data-map"}, text("a"), cut)]
    assert messages(chat) == [
        call("c", "d", arguments='{"to": "Moss"}') | {"reasoning_details": THOUGHT},
        result("c"),
        result("d", "No.") | {"is_error": True},
        assistant(),
    ]
    assert (
        notes(chat)
        == "Left out: parts of the type 'data-map' (1); tool calls that were cut off (1)."
    )


def test_a_ui_message_keeps_its_time_files_and_usage():
    file = {"type": "file", "mediaType": "image/png", "url": "data:image/png;base64,AAAA"}
    metadata = {"model": "m", "usage": {"inputTokens": 9, "outputTokens": 2}}
    asked = ui(file, role="user", createdAt="2024-03-14T09:30:00Z")
    [transcript] = read([asked, ui(text("a"), metadata=metadata)])
    assert transcript.messages[0] == user([image(file["url"])])
    assert (transcript.times[0], transcript.usage[1][:2]) == (MARCH_14, ("m", 9))


def test_a_bedrock_request_and_its_response():
    use = {"toolUse": {"toolUseId": "c", "name": "look_up", "input": {"to": "Moss"}}}
    answer = {"toolResult": {"toolUseId": "c", "content": [{"json": {"at": 9}}], "status": "error"}}
    picture = {"image": {"format": "png", "source": {"bytes": "AAAA"}}}
    thought = {"reasoningContent": {"reasoningText": {"text": "Hm."}}}
    spec = {"toolSpec": {"name": "look_up", "inputSchema": {"json": {"type": "object"}}}}
    request = {
        "modelId": "m",
        "system": [{"text": "Be brief."}],
        "toolConfig": {"tools": [spec, {"cachePoint": {"type": "default"}}]},
        "messages": [
            user([picture], role="USER"),
            assistant([thought, use]),
            user([{"text": "u"}, answer]),
        ],
    }
    usage = {"inputTokens": 1, "cacheReadInputTokens": 20, "cacheWriteInputTokens": 300}
    response = {"output": {"message": assistant([{"text": "a"}])}, "stopReason": "end_turn"}
    response["usage"] = usage
    [transcript] = read(request)
    assert transcript.messages == [
        system(),
        user([image("data:image/png;base64,AAAA")]),
        ROUND[1] | {"reasoning_details": THOUGHT},
        result("c", '{"at": 9}') | {"is_error": True},
        user(),
    ]
    assert transcript.tools[0]["function"] == {"name": "look_up", "parameters": {"type": "object"}}
    for row in (request | response, {"session_id": "s", "request": request, "response": response}):
        [logged] = read([row])
        assert (logged.messages[-1], logged.tools) == (assistant(), transcript.tools)
        assert logged.calls[0].report.items() >= {"model": "m", "input_tokens": 321}.items()


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def asking(id, url="/v1/chat/completions", **body):
    return {"custom_id": id, "method": "POST", "url": url, "body": {"model": "m"} | body}


def answering(id, status=200, **body):
    return {"custom_id": id, "response": {"status_code": status, "body": body}, "error": None}


def test_a_batchs_files_are_paired_by_id_in_any_order():
    requests = lines(
        asking("a", messages=[user("1")]),
        asking("b", "/v1/responses", input="2"),
        asking("c", messages=[user("3")]),
        asking("d", "/v1/embeddings", input="4"),
    )
    outputs = lines(
        answering("c", 429, error={"message": "Slow down."}),
        answering("b", object="response", output=[{"type": "message", **assistant("two")}]),
        answering(
            "a",
            choices=[{"message": assistant("one")}],
            created=MARCH_14 // 10**6,
            usage={"prompt_tokens": 9},
        ),
    )
    for both in (zipped({"a-output.jsonl": outputs, "input.jsonl": requests}), requests + outputs):
        found = read(both)
        said = {each.title: [m["content"] for m in each.messages] for each in found}
        assert said == {"a": ["1", "one"], "b": ["2", "two"], "c": ["3"]}
        assert (found[0].times, found[0].usage[1].input_tokens) == ([None, MARCH_14], 9)
        assert "calls that failed (1); calls without messages" in notes(both)
    assert [roles(each.messages) for each in read(outputs)] == ["A", "A"]
    assert "one ZIP with the input file" in notes(outputs)
    assert 'line 5 lacks a batch\'s "custom_id"' in refusal(requests + lines({"body": {}}))
