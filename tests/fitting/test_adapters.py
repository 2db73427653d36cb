"""Each framework's real agent acts out a run against the mock, under a policy."""

import asyncio
import json
import subprocess
import sys
from importlib import import_module

import agents
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, convert_to_messages
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from openai import AsyncOpenAI
from pydantic import BaseModel, Field
from pydantic_ai import messages as ai
from pydantic_ai.messages import CachePoint, ModelMessagesTypeAdapter
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from memory_core import InvalidInput, PromptTooLarge, fit
from memory_core.adapters.langchain import FitMiddleware
from memory_core.adapters.openai_agents import FitInputFilter
from memory_core.adapters.pydantic_ai import FitHistory, _ModelMessages
from tests.compare.agent import THREAD, apart
from tests.fitting.story import MARK, RULES, as_anthropic, log_of, story
from tests.mock_openai import KEY, MODEL
from tests.talk import assistant, call, user

STORY = story(4)
QUESTIONS = [message["content"] for message in STORY if message["role"] == "user"]
REPLIES = [message for message in STORY if message["role"] == "assistant"]
BUDGET = 1000
HUGE = "apple " * 2000


def look_up(parcel: str, note: str) -> str:
    """Say where a parcel has been."""
    return log_of(parcel)


def client_of(endpoint):
    return AsyncOpenAI(base_url=endpoint.url, api_key=KEY, max_retries=0)


def in_langchain(endpoint, adapter, questions, other_way):
    """Return the stored history as text. The other way is asynchronous, with the Responses API."""
    model = ChatOpenAI(
        model=MODEL, base_url=endpoint.url, api_key=KEY, max_retries=0, use_responses_api=other_way
    )
    agent = create_agent(
        model, [look_up], system_prompt=RULES, middleware=[adapter], checkpointer=InMemorySaver()
    )

    async def talk():
        return [await agent.ainvoke({"messages": [user(each)]}, THREAD) for each in questions]

    if other_way:
        states = asyncio.run(talk())
    else:
        states = [agent.invoke({"messages": [user(each)]}, THREAD) for each in questions]
    return json.dumps([message.model_dump() for message in states[-1]["messages"]])


def in_agents_sdk(endpoint, adapter, questions, other_way):
    """The other way is streamed, with the Responses API."""
    kind = agents.OpenAIResponsesModel if other_way else agents.OpenAIChatCompletionsModel
    agent = agents.Agent(
        "Tracker",
        instructions=RULES,
        model=kind(MODEL, client_of(endpoint)),
        tools=[agents.function_tool(look_up)],
        handoffs=[agents.Agent("Billing", handoff_description="Knows every invoice. " * 5)],
    )
    session = agents.SQLiteSession("1")
    options = {"run_config": agents.RunConfig(call_model_input_filter=adapter), "session": session}

    async def talk():
        for question in questions:
            async for _ in agents.Runner.run_streamed(agent, question, **options).stream_events():
                pass

    try:
        if other_way:
            asyncio.run(talk())
        else:
            for question in questions:
                agents.Runner.run_sync(agent, question, **options)
        return json.dumps(asyncio.run(session.get_items()))
    finally:
        session.close()


def in_pydantic_ai(endpoint, adapter, questions, other_way):
    """The other way is asynchronous, with the Responses API and a system prompt in the history."""
    kind = OpenAIResponsesModel if other_way else OpenAIChatModel
    profile = {"openai_supports_encrypted_reasoning_content": True}
    model = kind(MODEL, provider=OpenAIProvider(openai_client=client_of(endpoint)), profile=profile)
    rules = {"system_prompt" if other_way else "instructions": RULES}
    agent = pydantic_ai.Agent(model, tools=[look_up], capabilities=[adapter], **rules)
    history = []

    async def talk():
        for question in questions:
            history[:] = (await agent.run(question, message_history=history)).all_messages()

    if other_way:
        asyncio.run(talk())
    else:
        for question in questions:
            history[:] = agent.run_sync(question, message_history=history).all_messages()
    return ModelMessagesTypeAdapter.dump_json(history).decode()


each_framework = pytest.mark.parametrize(
    ("run", "adapter"),
    [(in_langchain, FitMiddleware), (in_agents_sdk, FitInputFilter), (in_pydantic_ai, FitHistory)],
    ids=["langchain", "agents", "pydantic"],
)


def tokens_of(request):
    messages, system = request.get("messages") or request["input"], request.get("instructions")
    return fit(messages, "keep-all", system=system, tools=request["tools"]).tokens


@each_framework
@pytest.mark.parametrize("other_way", [False, True])
@pytest.mark.parametrize(
    ("policy", "mark"),
    [
        ("window:", ""),
        ("ranked:", "omitted]"),
        ("hybrid:", "[Summary of"),
        ("recall:placement=system,", "[Recalled from"),
    ],
)
def test_an_agent_is_fitted_and_its_history_stays_whole(
    endpoint, run, adapter, other_way, policy, mark
):
    endpoint.replies = list(REPLIES)
    stored = apart(run, endpoint, adapter(f"{policy}max_tokens={BUDGET}"), QUESTIONS, other_way)
    assert len(endpoint.requests) == len(REPLIES)
    for number, request in enumerate(endpoint.requests):
        sent = json.dumps(request)
        assert tokens_of(request) <= BUDGET
        assert sent.count(RULES) == 1
        assert QUESTIONS[number // 2] in sent
        assert sent.count("[Summary of") <= 1
    assert mark in json.dumps(endpoint.requests)
    assert json.dumps(log_of("P0")) not in sent
    assert json.dumps(log_of("P3")) in sent
    assert not mark or mark not in stored
    for message in STORY:
        assert json.dumps(message["content"] or "")[1:-1] in stored


@each_framework
@pytest.mark.parametrize("other_way", [False, True])
def test_what_fits_is_untouched_and_all_is_counted(endpoint, run, adapter, other_way):
    class Idle(adapter):
        def _fit(self, shape, messages, system, tools):
            prompt = super()._fit(shape, messages, system, tools)
            assert list(map(id, prompt.messages)) == list(map(id, messages))
            assert prompt.system is system
            counted.append(prompt.tokens)
            return prompt

    counted = []
    endpoint.replies = REPLIES[:4]
    apart(run, endpoint, Idle("keep-all"), QUESTIONS[:2], other_way)
    for tokens, request in zip(counted, endpoint.requests, strict=True):
        assert -3 <= tokens - tokens_of(request) <= 15  # Each API spells a tool a little otherwise.


@each_framework
def test_a_prompt_that_cannot_fit_ends_the_run_or_is_sent(endpoint, caplog, run, adapter):
    with pytest.raises(PromptTooLarge):
        apart(run, endpoint, adapter("window:max_tokens=500"), [HUGE], False)
    assert endpoint.requests == []
    lenient = adapter("window: max_tokens = 500", too_large="send")
    apart(run, endpoint, lenient, ["Hi.", HUGE, "Bye."], False)
    assert [len(request["messages"]) for request in endpoint.requests[:2]] == [2, 2]
    assert HUGE in json.dumps(endpoint.requests[1])
    assert tokens_of(endpoint.requests[2]) <= 500
    assert caplog.text.count("Over the limit") == 1


@each_framework
def test_a_call_with_broken_arguments_gives_valid_requests(endpoint, run, adapter):
    endpoint.replies = [call("c", arguments="{oops"), assistant("Sorry.")]
    apart(run, endpoint, adapter("window:max_tokens=900"), ["One.", "Two."], False)
    assert endpoint.requests[-1]["messages"][-1] == user("Two.")


@pytest.mark.parametrize("adapter", [FitMiddleware, FitInputFilter, FitHistory])
def test_bad_arguments_are_refused_at_once(adapter):
    for options in (
        {"policy": "widow"},
        {"policy": "clairvoyant"},
        {"too_large": "cut"},
        {"counter": 3},
    ):
        with pytest.raises(InvalidInput):
            adapter(**options)


def test_langchains_blocks_for_claude_keep_their_markers_and_agree_with_its_calls():
    messages = convert_to_messages(story()[:-1])
    for message, chat in zip(messages, story(), strict=False):
        if isinstance(message, AIMessage | HumanMessage):
            message.content = as_anthropic([chat])[0]["content"]
    rules = SystemMessage([{"type": "text", "text": RULES, **MARK}])
    first, *rest = FitMiddleware("ranked:max_tokens=900")([rules, *messages], [look_up])
    assert first is rules
    shortened = [m for m in rest if "omitted" in str(getattr(m, "tool_calls", ""))]
    assert shortened
    for message in shortened:
        assert [b["input"] for b in message.content] == [c["args"] for c in message.tool_calls]
        assert all(block["cache_control"] for block in message.content)


@pytest.mark.parametrize(
    "block",
    [
        {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"},
        {"type": "reasoning", "reasoning": "Hm.", "extras": {"signature": "c2ln"}},
        {"type": "non_standard", "value": {"type": "redacted_thinking", "data": "c2ln"}},
        {"type": "reasoning_content", "reasoning_content": {"text": "Hm.", "signature": "c2ln"}},
        {"type": "reasoning_content", "reasoning_content": {"redacted_content": b"c2ln"}},
        {"type": "reasoning", "extras": {"redacted_content": b"c2ln"}},
    ],
)
def test_claudes_thinking_is_known_in_each_of_langchains_forms(block):
    said = {"type": "text", "text": "Yes."}
    given = [each for _ in range(3) for each in (HumanMessage("So?"), AIMessage([block, said]))]
    assert FitMiddleware("keep-all")(given[:-1]) == given[:-1]
    assert FitMiddleware("window:max_messages=4")(given[:-1])[1].content == [said]


@pytest.mark.parametrize(("format", "left"), [("anthropic-claude-v1", 1), ("google-gemini-v1", 2)])
def test_and_in_pydantic_ais_form_for_openrouter(format, left):
    details = {"provider_name": "openrouter", "provider_details": {"format": format}}
    reply = ai.ModelResponse([ai.ThinkingPart("", signature="c2ln", **details), ai.TextPart("Ok.")])
    given = [ai.ModelRequest([ai.UserPromptPart("So?")]), reply] * 3
    prompt = FitHistory("window:max_messages=4")._fit(_ModelMessages(), given[:-1], None, [])
    assert len(prompt.messages[1].parts) == left


@pytest.mark.parametrize("version", ["responses/v1", "v1"])
def test_langchain_sends_the_responses_api_no_more_than_was_counted(endpoint, version):
    arguments = json.dumps({"parcel": "P", "note": "Vérifiez ce dépôt de près.\n" * 12})
    endpoint.replies = [call(f"c{number}", arguments=arguments) for number in range(5)]
    options = {"use_responses_api": True, "output_version": version}
    model = ChatOpenAI(model=MODEL, base_url=endpoint.url, api_key=KEY, **options)
    agent = create_agent(model, [look_up], middleware=[FitMiddleware("ranked:max_tokens=1500")])
    agent.invoke({"messages": ["Hi."]})
    assert "omitted" in str(
        [x.get("arguments") for each in endpoint.requests for x in each["input"]]
    )
    assert max(map(tokens_of, endpoint.requests)) <= 1500


def test_pydantic_ais_cache_point_stays_behind_a_summary(endpoint):
    seen = []

    class Seen(FitHistory):
        def _fit(self, *arguments):
            seen.append(super()._fit(*arguments))
            return seen[-1]

    endpoint.replies = list(REPLIES)
    questions = [[question, CachePoint()] for question in QUESTIONS]
    apart(in_pydantic_ai, endpoint, Seen("summary:max_tokens=1000"), questions, False)
    summary, *own = seen[-1].messages[0].parts[0].content
    assert summary.startswith("[Summary of")
    assert own in questions


def test_the_schema_of_a_structured_answer_counts(endpoint):
    class Answer(BaseModel):
        depot: str = Field(description=HUGE)

    policy, client = "window:max_tokens=500", client_of(endpoint)
    model = ChatOpenAI(model=MODEL, base_url=endpoint.url, api_key=KEY)
    graph = create_agent(model, response_format=Answer, middleware=[FitMiddleware(policy)])
    with pytest.raises(PromptTooLarge):
        graph.invoke({"messages": ["Hi."]})

    agent = agents.Agent("A", model=agents.OpenAIResponsesModel(MODEL, client), output_type=Answer)
    config = agents.RunConfig(call_model_input_filter=FitInputFilter(policy))
    with pytest.raises(PromptTooLarge):
        apart(asyncio.run, agents.Runner.run(agent, "Hi.", run_config=config))

    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=client))
    for output in (Answer, pydantic_ai.NativeOutput(Answer)):
        agent = pydantic_ai.Agent(model, output_type=output, capabilities=[FitHistory(policy)])
        with pytest.raises(PromptTooLarge):
            apart(asyncio.run, agent.run("Hi."))


def test_a_streamed_run_of_pydantic_ai_is_fitted(endpoint):
    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=client_of(endpoint)))
    agent = pydantic_ai.Agent(model, capabilities=[FitHistory("window:max_messages=1")])

    async def talk(history=()):
        for question in ("One.", "Two."):
            async with agent.run_stream(question, message_history=history) as result:
                await result.get_output()
            history = result.all_messages()
        return history

    assert len(apart(asyncio.run, talk())) == 4
    assert endpoint.requests[1]["messages"] == [user("Two.")]


def test_results_for_a_conversation_that_openai_holds_are_sent(endpoint):
    given = agents.run.ModelInputData(
        [{"type": "function_call_output", "call_id": "c", "output": "ok"}], RULES
    )
    data = agents.run.CallModelData(given, agents.Agent("Tracker"), None)
    assert apart(asyncio.run, FitInputFilter()(data)).input == given.input


def test_the_library_loads_no_framework():
    code = "import sys, memory_core.adapters; from memory_core import fit; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"langchain", "langchain_core", "agents", "pydantic_ai", "anthropic"} & set(loaded)


@pytest.mark.parametrize(
    ("name", "missing", "package"),
    [
        ("langchain", "langchain.agents.middleware", "langchain"),
        ("openai_agents", "agents", "openai-agents"),
        ("pydantic_ai", "pydantic_ai", "pydantic-ai-slim"),
    ],
)
def test_a_missing_framework_is_named(monkeypatch, name, missing, package):
    monkeypatch.delitem(sys.modules, f"memory_core.adapters.{name}")
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(ImportError, match=f'pip install "{package}>='):
        import_module(f"memory_core.adapters.{name}")
