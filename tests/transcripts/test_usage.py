"""The usage that replies carry, in each provider's shape."""

import json

import pytest

from memory_core.analysis.replay import replay
from memory_core.transcripts import ReportedUsage, read_bytes
from memory_core.transcripts.usage import reported_usage
from tests.talk import assistant, user

OPENAI = {
    "prompt_tokens": 100,
    "completion_tokens": 7,
    "prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30},
}
ANTHROPIC = {"cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}
LANGCHAIN = {
    "input_tokens": 100,
    "output_tokens": 7,
    "input_token_details": {"cache_read": 60, "cache_creation": 30},
}


def read(value):
    return read_bytes(json.dumps(value).encode(), "chat.json")[0]


@pytest.mark.parametrize(
    "usage",
    [
        OPENAI,
        ANTHROPIC | {"input_tokens": 10, "output_tokens": 7},
        OPENAI | ANTHROPIC,
        LANGCHAIN,
        {"input": 10, "output": 7, "cacheRead": 60, "cacheWrite": 30},
    ],
    ids=["OpenAI", "Anthropic", "LiteLLM", "LangChain", "pi"],
)
def test_every_shape_gives_the_whole_prompt(usage):
    assert reported_usage(usage, "m") == ReportedUsage("m", 100, 60, 30, 7)


@pytest.mark.parametrize(
    "reply",
    [
        assistant("Hi") | {"usage": OPENAI, "model": "m"},
        assistant("Hi") | {"extra": {"response": {"usage": OPENAI, "model": "m"}}},
        assistant("Hi") | {"attributes": {"usage": OPENAI, "model": "m"}},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}]}
        | {"usage": OPENAI, "model": "m"},
        {"role": "model", "parts": [{"text": "Hi"}], "usageMetadata": OPENAI, "modelVersion": "m"},
        {
            "type": "ai",
            "data": {
                "content": "Hi",
                "usage_metadata": LANGCHAIN,
                "response_metadata": {"model_name": "m"},
            },
        },
    ],
    ids=["OpenAI", "mini-SWE-agent", "exported", "Anthropic", "Gemini", "LangChain"],
)
def test_a_replys_usage_is_read_and_never_sent(reply):
    found = read([user("Hello"), reply, user("More"), assistant("No")])
    assert found.usage == {1: ReportedUsage("m", 100, 60, 30, 7)}
    sent = json.dumps(replay(found, "keep-all").steps[-1].prompt.messages)
    assert "tokens" not in sent
    assert '"m"' not in sent


def test_a_recorded_cost_and_time_are_read():
    usage = OPENAI | {"cost": 0.5, "cost_details": {"upstream_inference_prompt_cost": 0.3}}
    reply = assistant("Hi") | {"extra": {"response": {"usage": usage, "created": 1_700_000_000}}}
    assert read([user("Hello"), reply]).usage[1][-3:] == (0.5, 0.3, 1_700_000_000 * 10**6)


@pytest.mark.parametrize("usage", [7, "many", [1], {"prompt_tokens": -1, "cost": "free"}])
def test_usage_that_is_none_is_passed_over(usage):
    assert read([user("Hello"), assistant("Hi") | {"usage": usage}]).usage is None
