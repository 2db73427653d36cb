import asyncio
import json

import pytest
from anthropic import Anthropic
from openai import OpenAI

from memory_core import Memory, fit
from memory_core.analysis.compare.snippets import (
    ANTHROPIC,
    LANGCHAIN,
    MEMORY,
    OPENAI,
    OPENAI_AGENTS,
    PYDANTIC_AI,
)
from memory_core.counting import DEFAULT_COUNTER
from memory_core.fitting.mapping import fit_shape
from memory_core.transcripts import Transcript
from tests import mock_anthropic
from tests.compare.agent import (
    SUPPORT,
    THREAD,
    act_out,
    agent_on,
    apart,
    assert_fitted,
    of_role,
    pasted,
)
from tests.compare.conftest import compared
from tests.fitting.story import RULES, as_anthropic, story
from tests.fitting.test_adapters import in_agents_sdk, in_pydantic_ai
from tests.mock_openai import KEY, MODEL
from tests.talk import assistant, call, result, turns, user

HUGE = user("apple " * 1000)
SPECS = [
    "window:max_tokens=1500,evict_to=0.75,mask_tools_after=4",
    "hybrid:max_tokens=1500",
    'recall:max_tokens=1500,placement="system"',
]


@pytest.mark.parametrize("spec", SPECS)
def test_the_openai_lines_send_the_prompts_that_compare_measured(endpoint, spec):
    complete, messages = (
        pasted(OPENAI.lines(spec, DEFAULT_COUNTER))["complete"],
        SUPPORT["messages"],
    )
    study = compared([Transcript("", messages)], spec, tools=SUPPORT["tools"]).study
    steps = study.past(0, spec).steps
    with OpenAI(base_url=endpoint.url, api_key=KEY) as client:
        for step in steps:
            complete(client, messages[: step.seq], SUPPORT["tools"], model=MODEL)
        complete(client, [user()], model=MODEL)
    *sent, bare = endpoint.requests
    assert [each["messages"] for each in sent] == [step.prompt.messages for step in steps]
    assert (sent[0]["tools"], "tools" in bare) == (SUPPORT["tools"], False)


def test_the_agent_keeps_its_history_and_is_fitted_away_from_its_event_loop(endpoint, monkeypatch):
    names = pasted(LANGCHAIN.lines("hybrid:max_tokens=1500", DEFAULT_COUNTER))

    def fit_without_a_loop(*arguments, **options):
        with pytest.raises(RuntimeError):
            asyncio.get_running_loop()
        return fit_shape(*arguments, **options)

    monkeypatch.setattr("memory_core.adapters.base.fit_shape", fit_without_a_loop)
    history = act_out(endpoint, names["middleware"])
    assert_fitted(endpoint.requests, 1500)
    assert [m.text for m in history] == [m["content"] or "" for m in SUPPORT["messages"][1:]]
    assert of_role("user")[0] not in endpoint.requests[-1]["messages"]
    assert "FH-482137" in endpoint.requests[-1]["messages"][1]["content"]


def test_a_synchronous_agent_without_tools_or_a_system_prompt_outlives_a_malformed_call(endpoint):
    broken = call("c")
    broken["tool_calls"][0]["function"]["arguments"] = "{oops"
    endpoint.replies = [broken, assistant("Two."), assistant("Three.")]
    names = pasted(LANGCHAIN.lines("window:max_messages=3", DEFAULT_COUNTER))
    agent = agent_on(endpoint, names["middleware"])
    for text in ("1", "2", "3"):
        agent.invoke({"messages": [user(text)]}, THREAD)
    assert [each["messages"] for each in endpoint.requests[1:]] == [
        [user("1"), user("2")],
        [user("2"), assistant("Two."), user("3")],
    ]


def test_the_store_s_lines_run_with_the_spec_and_counter_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert pasted(MEMORY.lines('recall:max_tokens=300,placement="system"', "cl100k_base"))["reply"]
    with Memory("sqlite:///chat.db") as memory:
        chat = memory.conversation("user-42")
        assert chat.policy == "recall:max_tokens=300,placement=system"
        [added] = chat.add(user("我的订单在哪里？请帮我查一下。"))
    [usual] = Memory().conversation("usual").add(added.to_openai())
    assert added.tokens > usual.tokens


@pytest.mark.parametrize("policy", ["window", "ranked", "summary", "hybrid", "lru"])
def test_a_message_over_the_budget_is_sent_in_the_smallest_prompt(endpoint, caplog, policy):
    complete = pasted(OPENAI.lines(f"{policy}:max_tokens=300", DEFAULT_COUNTER))["complete"]
    with OpenAI(base_url=endpoint.url, api_key=KEY) as client:
        complete(client, [*turns(30), HUGE], model=MODEL)
        complete(client, [*turns(30), user()], model=MODEL)
    over, usual = (request["messages"] for request in endpoint.requests)
    assert over == [HUGE]
    assert fit(usual, "keep-all").tokens <= 300
    assert caplog.text.count("Over the limit") == 1


def test_a_round_over_both_limits_is_sent_whole(endpoint):
    complete = pasted(OPENAI.lines("window:max_tokens=300,max_messages=2", DEFAULT_COUNTER))
    turn = [HUGE, call("c"), result("c")]
    with OpenAI(base_url=endpoint.url, api_key=KEY) as client:
        complete["complete"](client, [*turns(3), *turn], model=MODEL)
    assert endpoint.requests[0]["messages"] == turn


def test_the_agent_and_the_store_outlive_a_message_over_the_budget(endpoint, tmp_path, monkeypatch):
    names = pasted(LANGCHAIN.lines("window:max_tokens=300", DEFAULT_COUNTER))
    agent_on(endpoint, names["middleware"]).invoke({"messages": [HUGE]}, THREAD)
    assert endpoint.requests[0]["messages"] == [HUGE]
    monkeypatch.chdir(tmp_path)
    lines = MEMORY.lines("window:max_tokens=300", DEFAULT_COUNTER)
    assert "too long" in pasted(lines.replace("Hello", HUGE["content"]))["reply"]
    assert "too long" not in pasted(lines)["reply"]


def test_the_anthropic_lines_send_what_fits_and_outlive_a_message_over_the_budget():
    create = pasted(ANTHROPIC.lines("hybrid:max_tokens=1000", DEFAULT_COUNTER))["create"]
    messages = [{"role": m["role"], "content": m["content"]} for m in as_anthropic(story()[:-1])]
    for message in messages[:-1]:  # The API takes only four markers.
        for block in message["content"]:
            del block["cache_control"]
    tools = [{"name": "look_up", "input_schema": {"type": "object"}}]
    options = {"model": mock_anthropic.MODEL, "max_tokens": 99}
    with (
        mock_anthropic.MockAnthropic() as mock,
        Anthropic(base_url=mock.url, api_key=mock_anthropic.KEY, max_retries=0) as client,
    ):
        create(client, messages, RULES, tools, **options)
        create(client, [*turns(3), HUGE], **options)
    fitted, over = (json.loads(request.body) for request in mock.seen)
    assert (fitted["system"], fitted["tools"]) == (RULES, tools)
    assert "0048213" in fitted["messages"][0]["content"][0]["text"]
    assert fit(fitted["messages"], "keep-all", system=RULES, tools=tools).tokens <= 1000
    assert over == {"messages": [HUGE], **options}


@pytest.mark.parametrize(
    ("form", "name", "run"),
    [(OPENAI_AGENTS, "input_filter", in_agents_sdk), (PYDANTIC_AI, "capability", in_pydantic_ai)],
)
def test_the_other_frameworks_lines_run(endpoint, form, name, run):
    adapter = pasted(form.lines("window:max_tokens=300", "cl100k_base"))[name]
    apart(run, endpoint, adapter, ["Hi.", HUGE["content"]], False)
    assert endpoint.requests[-1]["messages"][1:] == [HUGE]


def test_what_fit_cannot_do_is_said():
    spec = "summary:max_tokens=900,max_age=1h,summariser=model"
    assert "max_age and summariser=model" in LANGCHAIN.caveat(spec)
    assert MEMORY.caveat(spec) == OPENAI.caveat("summary:max_tokens=900") == ""
    assert ANTHROPIC.caveat("window:max_tokens=900") == ""
    assert "thinking" in ANTHROPIC.caveat("langchain-clear-tools")
