"""A real LangChain agent that acts out a sample conversation against the mock."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from memory_core import fit
from memory_core.scenarios.transcripts import sample_bytes
from tests.mock_openai import KEY, MODEL

SUPPORT = json.loads(sample_bytes("support").splitlines()[0])
THREAD = {"configurable": {"thread_id": "1"}}


def of_role(role):
    return [message for message in SUPPORT["messages"] if message["role"] == role]


def pasted(lines):
    exec(lines, names := {})
    return names


def apart(function, *arguments):
    """Once Playwright has started, this thread has a running event loop and can take no other."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def agent_on(endpoint, middleware, **options):
    model = ChatOpenAI(model=MODEL, base_url=endpoint.url, api_key=KEY, max_retries=0)
    return create_agent(model, middleware=[middleware], checkpointer=InMemorySaver(), **options)


def act_out(endpoint, middleware):
    """Run the agent, and return its own history at the end."""
    endpoint.replies, results = of_role("assistant"), iter(of_role("tool"))

    async def answer(**_):
        return next(results)["content"]

    tools = [
        StructuredTool(
            name=each["name"],
            description=each["description"],
            args_schema=each["parameters"],
            coroutine=answer,
        )
        for each in (tool["function"] for tool in SUPPORT["tools"])
    ]
    agent = agent_on(
        endpoint, middleware, tools=tools, system_prompt=of_role("system")[0]["content"]
    )

    async def talk():
        for question in of_role("user"):
            state = await agent.ainvoke({"messages": [question]}, THREAD)
        return state["messages"]

    return apart(asyncio.run, talk())


def assert_fitted(requests, budget):
    """Assert that each step of the sample was sent with its essentials, within the budget."""
    assert len(requests) == len(of_role("assistant"))
    assert fit(SUPPORT["messages"], "keep-all", tools=SUPPORT["tools"]).tokens > budget
    for request in requests:
        assert request["tools"] == SUPPORT["tools"]
        assert request["messages"][0] == of_role("system")[0]
        assert fit(request["messages"], "keep-all", tools=request["tools"]).tokens <= budget
