"""LangChain's, LangChain4j's and ShareGPT's messages."""

import json

import pytest
from langchain_core import messages as lc
from langchain_core.load import dumpd

from memory_core.transcripts import read_file
from tests.talk import TOOLS, assistant, call, result, system, user
from tests.transcripts.reading import (
    FIXTURES,
    calling,
    format_of,
    ids_in,
    image,
    messages,
    notes,
    problems,
    read,
    refusal,
    text,
)

LANGCHAIN = [
    lc.SystemMessage("Be brief."),
    lc.HumanMessage([text("See"), {"type": "image", "url": "https://example.com/a"}], name="mira"),
    lc.AIMessage(
        [{"type": "tool_use", "id": "c", "name": "f", "input": {"n": 1}}],
        tool_calls=[{"name": "f", "args": {"n": 1}, "id": "c"}],
    ),
    lc.ToolMessage("t", tool_call_id="c", status="error"),
    lc.AIMessageChunk("a", additional_kwargs={"reasoning_content": "Hm."}),
    lc.ChatMessage("u", role="user"),
]


@pytest.mark.parametrize("dump", [lc.message_to_dict, dumpd, lambda each: each.model_dump()])
def test_langchain(dump):
    listed = list(map(dump, LANGCHAIN))
    assert messages(listed) == [
        system(),
        user([text("See"), image("https://example.com/a")], name="mira"),
        calling("f", '{"n": 1}', "c"),
        {**result("c"), "is_error": True},
        assistant(reasoning_details=[{"type": "reasoning.text", "text": "Hm."}]),
        user(),
    ]
    assert format_of(listed) == "LangChain messages"


def test_older_langchain_keeps_calls_among_its_extras():
    reply = calling("f", "{}", "c")
    data = {"content": "", "additional_kwargs": {"tool_calls": reply["tool_calls"]}}
    assert messages([{"type": "ai", "data": data}]) == [reply]


def test_langchain4j_before_calls_had_ids():
    [transcript] = read_file(FIXTURES / "langchain4j_0.24.json")
    [id] = ids_in(transcript.messages[2])
    assert transcript.messages == [
        system("You help visitors plan island trips."),
        user("你好, when is the first ferry?", name="mira"),
        calling("ferry_times", '{"pier":"north"}', id),
        {**result(id, "07:40"), "name": "ferry_times"},
        assistant("It leaves at 07:40."),
    ]


def test_langchain4j_old_and_new_differ_only_in_what_the_new_adds():
    old, new = ((FIXTURES / f"langchain4j_{v}.json").read_bytes() for v in ("0.36", "current"))
    expected = messages(old)
    assert ids_in(expected[2]) == ["call_1", "call_2"]
    assert expected[4] == {**result("call_2", "gauge offline"), "name": "tide_level"}
    pier = image("https://example.com/pier.png", detail="low")
    assert expected[6] == user([text("Is this the pier?"), pier])
    expected[4]["is_error"] = True
    expected[5]["attributes"] = {"trace": "t-9"}
    expected[5]["reasoning_details"] = [
        {"type": "reasoning.text", "text": "No tide data; answer the time only."}
    ]
    assert messages(new) == expected
    assert notes(new) == "Left out: LangChain4j's CUSTOM messages, which have no role (1)."


def sharegpt(*turns, **more):
    return {"conversations": [{"from": who, "value": value} for who, value in turns], **more}


def test_sharegpt_pairs_calls_and_results_by_position():
    calls = json.dumps([{"name": "look_up", "arguments": {"n": n}} for n in (1, 2)])
    record = sharegpt(
        ("Human ", "u"),
        ("function_call", calls),
        ("observation", '["one", "two"]'),
        ("gpt", "a"),
        id="talk",
        system="Be brief.",
        tools=json.dumps([TOOLS[0]["function"]]),
    )
    [transcript] = read(record)
    first, second = ids_in(transcript.messages[2])
    assert transcript.messages[:2] == [system(), user()]
    assert transcript.messages[3:] == [result(first, "one"), result(second, "two"), assistant()]
    assert (transcript.title, transcript.tools) == ("talk", TOOLS)
    assert read([record]) == [transcript]
    assert format_of([record]) == "ShareGPT"


def test_sharegpt_names_a_bad_turn():
    assert "message 1 has the role 'narrator'" in refusal(sharegpt(("narrator", "x")))
    assert 'it lacks "value"' in refusal({"conversations": [{"from": "human"}]})
    assert "function call that is not JSON" in refusal(sharegpt(("function_call", "f(x)")))


def test_langchains_developer_message_keeps_its_role():
    marked = lc.SystemMessage("d", additional_kwargs={"__openai_role__": "developer"})
    assert messages([marked.model_dump()]) == [{"role": "developer", "content": "d"}]


@pytest.mark.parametrize(
    ("provider", "format"),
    [("anthropic", "anthropic-claude-v1"), ("google_genai", "google-gemini-v1")],
)
def test_langchain_says_whose_signature_it_carries(provider, format):
    blocks = [
        {"type": "thinking", "thinking": "Hm.", "signature": "s"},
        {"type": "reasoning", "reasoning": "Hm.", "extras": {"signature": "s"}},
    ]
    dumped = lc.AIMessage(blocks, response_metadata={"model_provider": provider}).model_dump()
    [reply] = messages([dumped])
    assert [each["format"] for each in reply["reasoning_details"]] == [format] * 2


@pytest.mark.parametrize("ids", [["a"], ["a", "b"]])
def test_swe_agents_results_answer_their_calls(ids):
    answer = {"role": "tool", "content": "t", "tool_call_ids": ids}
    listed = messages({"trajectory": [], "history": [user(), call(*ids), answer, assistant()]})
    assert listed[2] == result("a")
    assert problems(listed) == []
