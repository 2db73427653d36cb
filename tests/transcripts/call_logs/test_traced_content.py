"""Invented traces, in the shapes that frameworks write and Langfuse's ingestion leaves."""

import json

import pytest

from memory_core.messages import text_of
from tests.talk import assistant, system, user
from tests.transcripts.call_logs.logs import read, texts
from tests.transcripts.call_logs.test_traced_frameworks import (
    ANSWER,
    CALL,
    FRAMEWORKS,
    GEMINI,
    LANGCHAIN,
    TOOL,
    USE,
    VERCEL,
    assert_round,
    choice,
    generation,
    parts,
    words,
)
from tests.transcripts.reading import messages, text

CALLS = CALL["tool_calls"]
FLAT = {"id": "c", "name": "look_up", "arguments": "{}"}
BEDROCK = [{"toolUse": {"toolUseId": "c", "name": "look_up", "input": {}}}]
ANTHROPIC = [USE | {"type": "tool_use"}]
GENKIT = {"role": "model", "content": [{"toolRequest": {"name": "look_up", "ref": "c"}}]}
AGENTS = {"type": "function_call", "callId": "c", "name": "look_up", "arguments": "{}"}
AUTOGEN = [
    {"type": "UserMessage", "content": "u", "source": "user"},
    {"type": "AssistantMessage", "content": [FLAT], "thought": None, "source": "bot"},
    {"type": "FunctionExecutionResultMessage", "content": [{"content": "[9]", "call_id": "c"}]},
]


def llama(role, words, **extra):
    blocks = [{"block_type": "text", "text": words}] if words else []
    return {"role": role, "additional_kwargs": extra, "blocks": blocks}


def printed(role, extra, words):
    blocks = f"TextBlock(block_type='text', text={words!r})" if words else ""
    role = f"<MessageRole.{role.upper()}: '{role}'>"
    return f"ChatMessage(role={role}, additional_kwargs={{{extra}}}, blocks=[{blocks}])"


def as_messages(**more):
    return lambda listed: {"messages": listed, **more}


def created(content):
    return {"finish_reason": "stop", "content": content, "usage": {}, "cached": False}


# What wraps a prompt, the three messages of the second prompt, and the two outputs.
ROUNDS = {
    "LlamaIndex": (
        as_messages(kwargs={"tools": [TOOL]}),
        [
            llama("user", "u"),
            llama("assistant", "", tool_calls=CALLS),
            llama("tool", [9], tool_call_id="c"),
        ],
        [{"message": llama("assistant", "", tool_calls=CALLS), "raw": {}}, "assistant: a"],
    ),
    "LlamaIndex, printed": (
        as_messages(),
        [
            printed("user", "", "u"),
            printed("assistant", "'tool_calls': [Call(id='c', function=F(name='look_up'))]", ""),
            printed("tool", "'tool_call_id': 'c'", "[9]"),
        ],
        [CALL, "assistant: a"],
    ),
    "AutoGen": (as_messages(), AUTOGEN, [created([FLAT]), created("a")]),
    "Strands": (
        list,
        [
            user('[{"text": "u"}]'),
            assistant(json.dumps(BEDROCK)),
            {
                "role": "tool",
                "content": '[{"toolResult": {"toolUseId": "c", "content": [{"text": [9]}]}}]',
            },
        ],
        [
            {"message": json.dumps(BEDROCK), "finish_reason": "tool_use"},
            {"message": [{"text": "a"}], "finish_reason": "end_turn"},
        ],
    ),
    "Traceloop": (
        list,
        [user(json.dumps([text("u")])), {"role": "assistant", "tool_calls": [FLAT]}, ANSWER],
        [[{"finish_reason": "tool_calls", "tool_calls": [FLAT]}], {"completion": "a"}],
    ),
    "Anthropic's blocks as text": (
        list,
        [
            user(),
            assistant(json.dumps(ANTHROPIC)),
            user([{"type": "tool_result", "tool_use_id": "c", "content": [9]}]),
        ],
        [ANTHROPIC, {"content": [text("a")], "stop_reason": "end_turn", "model": "m"}],
    ),
    "OpenAI Agents for JavaScript": (
        list,
        [user(), AGENTS, {"type": "function_call_result", "callId": "c", "output": text("[9]")}],
        [[AGENTS], "a"],
    ),
    "LangChain with Gemini": (
        lambda listed: [*listed, {"role": "tool", "content": {"function_declarations": []}}],
        [user(["u"]), LANGCHAIN, ANSWER],
        [LANGCHAIN, {"generations": [[{"text": "a"}]]}],
    ),
    "Gemini's parts as content": (
        list,
        [
            user([{"text": "u"}]),
            {"role": "model", "content": GEMINI["parts"]},
            user([{"function_response": {"name": "look_up", "response": [9]}}]),
        ],
        [GEMINI, choice({"content": "a"}) | {"finish_reason": "stop"}],
    ),
    "Genkit": (
        as_messages(),
        [
            user([{"text": "u"}]),
            GENKIT,
            {"role": "tool", "content": [{"toolResponse": {"name": "look_up", "output": [9]}}]},
        ],
        [{"message": GENKIT}, {"message": {"role": "model", "content": [{"text": "a"}]}}],
    ),
    "a result of Vercel's": (
        as_messages(),
        [user(), *FRAMEWORKS["Vercel"][1:]],
        [{"text": "", "toolCalls": [VERCEL]}, {"text": "a", "warnings": []}],
    ),
}


def rows_of(name):
    wrap, sent, outputs = ROUNDS[name]
    return [generation(0, wrap(sent[:1]), outputs[0]), generation(1, wrap(sent), outputs[1])]


@pytest.mark.parametrize("name", ROUNDS)
def test_each_round_is_one_conversation(name):
    assert_round(rows_of(name))


def test_autogens_messages_are_read_outside_a_trace_too():
    assert words(messages(AUTOGEN)) == words([user(), CALL, ANSWER])


@pytest.mark.parametrize(
    "given",
    [
        "system: s\nuser: u",
        {"system": "s", "prompt": "u"},
        {"contents": "u", "config": {"system_instruction": "s"}},
    ],
    ids=["OpenLIT", "Vercel", "Gemini"],
)
def test_short_forms_of_a_prompt(given):
    (transcript,), _ = read([generation(0, given, "a")])
    assert transcript.messages == [system("s"), user(), assistant()]


@pytest.mark.parametrize("data", [{"k": 1}, [{"text": "Oslo", "k": 1}], [1, 2], 0], ids=str)
@pytest.mark.parametrize(
    "write",
    [
        lambda role, data: {"role": role, "content": data},
        lambda role, data: {"role": role, "content": [text(data)]},
        lambda role, data: {"role": role, "content": [{"type": "input_text", "text": data}]},
        lambda role, data: parts(role, type="text", content=data),
        lambda role, data: {"type": {"user": "human", "assistant": "ai"}[role], "content": data},
    ],
    ids=["content", "part", "Responses", "OpenTelemetry", "LangChain"],
)
def test_a_text_that_langfuse_parsed_is_text_again(write, data):
    (transcript,), _ = read([generation(0, [write("user", data)], write("assistant", data))])
    assert list(map(text_of, transcript.messages)) == [json.dumps(data)] * 2


@pytest.mark.parametrize("said", ['[{"type": "fruit"}]', '[{"text": "Oslo", "label": "city"}]'])
def test_a_text_that_only_looks_like_blocks_stays(said):
    (transcript,), _ = read([generation(0, [user(said)], assistant(said))])
    assert texts(transcript) == [said] * 2


def test_a_repr_that_is_not_all_literals_stays_text():
    said = "ChatMessage(role=<Role.USER: 'user'>, blocks=[1 + x])"
    (transcript,), _ = read([generation(0, {"messages": [said]}, "a")])
    assert texts(transcript) == [said, "a"]


@pytest.mark.parametrize("data", [[{"type": "ferry", "at": 9}], [{"text": "9"}], ["9"]], ids=str)
def test_a_tools_data_is_not_taken_for_blocks(data):
    (transcript,), _ = read([generation(0, [user(), CALL, ANSWER | {"content": data}], "a")])
    assert texts(transcript)[2] == json.dumps(data)


def test_a_result_that_crewai_adds_to_a_reply_is_in_the_history():
    first, second = (f"Action: look_up {n}" for n in "12")
    history = [user(), *(assistant(f"{each}\nObservation: 9") for each in (first, second))]
    outputs = enumerate([first, second, "a"])
    (transcript,), notes = read([generation(n, history[: n + 1], said) for n, said in outputs])
    assert transcript.messages == [*history, assistant()]
    assert "added to some replies" in notes


def test_a_reply_that_is_sent_back_reworded_ends_a_conversation_only_in_another_trace():
    sent = [
        user(),
        {"role": "tool-call", "content": "Calling"},
        {"role": "tool-response", "content": "9"},
    ]
    for trace, conversations in (("t", 1), ("another", 2)):
        found, _ = read([generation(0, sent[:1], CALL), generation(1, sent, "a", traceId=trace)])
        assert len(found) == conversations
        assert texts(found[-1])[-2:] == ["9", "a"]
