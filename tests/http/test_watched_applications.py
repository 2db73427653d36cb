"""Real clients whose only change is their base URL."""

import openai
import pytest
from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    trim_messages,
)
from langchain_core.output_parsers import StrOutputParser
from langchain_openai import ChatOpenAI

from tests.finding import find
from tests.http.conftest import bearer, key_for, memory_of
from tests.mock_openai import KEY, MODEL
from tests.talk import system, timeline, user
from tests.test_cli import run

SCRIPT = ["My order number is 48213.", "I like trams.", "It rains.", "What is my order number?"]
SCENARIO = """
name: order
policy: as-observed
steps:
  - user: My order number is 48213.
  - user: What is my order number?
    expect:
      prompt_contains: "48213"
"""


def recorded(client, tenant="default", **more):
    """Oldest first."""
    ids = client.get("/api/v1/watches/shop", **more).json()["conversations"]
    chats = map(memory_of(tenant).conversation, ids)
    return sorted(chats, key=lambda chat: chat.history()[-1].created_at)


def texts(chat):
    return [message.text for message in chat.history()]


def chain_keeping(messages, address, **model):
    trimmer = trim_messages(max_tokens=messages, token_counter=len, include_system=True)
    model = ChatOpenAI(base_url=f"{address}/watch/shop/v1", api_key=KEY, model=MODEL, **model)
    return trimmer | model | StrOutputParser()


def talk_to(chain):
    history = [SystemMessage("Be brief.")]
    for text in SCRIPT:
        history.append(HumanMessage(text))
        history.append(AIMessage(chain.invoke(history)))
    return [message.content for message in history]


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("use_responses_api", [False, True])
def test_a_langchain_chain_shows_what_its_trimmer_dropped(
    address, client, streaming, use_responses_api
):
    chain = chain_keeping(4, address, streaming=streaming, use_responses_api=use_responses_api)
    said = talk_to(chain)
    (chat,) = recorded(client)
    assert texts(chat) == said
    assert said[-1] == "Nothing in my prompt answers that."
    assert [(e.seq, e.turn) for e in chat.evictions()] == [(1, 3), (2, 3), (3, 4), (4, 4)]
    assert "Left at turn 3" in find(timeline(chat), "48213").answer


def test_a_chain_that_cuts_a_tool_call_from_its_result_is_shown_at_fault(address, client):
    calling = AIMessage("", tool_calls=[{"id": "c1", "name": "look_up", "args": {}}])
    history = [HumanMessage("Where is it?"), calling, ToolMessage("In Bonn", tool_call_id="c1")]
    chain = chain_keeping(3, address)
    history += [AIMessage(chain.invoke(history)), HumanMessage("Thanks")]
    chain.invoke(history)
    (chat,) = recorded(client)
    steps = client.get(f"/api/v1/conversations/{chat.id}/steps").json()["items"]
    assert "orphan_tool_result" in steps[-1]["problems"]


def test_a_check_fails_on_one_recording_and_passes_on_the_next(address, client, tmp_path):
    scenario = tmp_path / "order.memory.yaml"
    scenario.write_text(SCENARIO, encoding="utf-8")
    talk_to(chain_keeping(4, address))
    (before,) = recorded(client)
    assert client.post("/api/v1/watches/shop/recordings").json()["recording"] == 2
    report = tmp_path / "report.xml"
    talk_to(chain_keeping(40, address))
    (after,) = recorded(client)
    names = before.id, "shop.1", "shop"
    outcomes = [run("check", scenario, "--observed", name) for name in names]
    assert [done.returncode for done in outcomes] == [1, 1, 0], outcomes
    assert after.id.encode() in outcomes[-1].stdout
    assert len(before.history()) == 9
    client.post("/api/v1/watches/shop/recordings")
    done = run("check", scenario, "--observed", "shop", "--json", "--junit", report)
    assert (done.returncode, b'"cause": "unmatched"' in done.stdout) == (1, True)
    assert b"Not observed. The recording shop.3 has no conversation." in report.read_bytes()


def test_a_chain_reaches_the_endpoint_with_an_access_key(configured, address, client):
    key = key_for("ann")
    model = ChatOpenAI(
        base_url=f"{address}/watch/shop/v1", api_key=key, model=MODEL, streaming=True
    )
    assert model.invoke("Hi").content == "Hello from the mock."
    assert texts(*recorded(client, "ann", headers=bearer(key))) == ["Hi", "Hello from the mock."]
    other = bearer(key_for("bob"))
    assert client.get("/api/v1/watches/shop", headers=other).status_code == 404
    assert client.get("/api/v1/watches", headers=other).json() == {"watches": []}
    assert client.post("/api/v1/watches/shop/recordings", headers=other).json()["calls"] == 0
    assert client.get("/api/v1/watches/shop", headers=bearer(key)).json()["calls"] == 1
    assert memory_of("bob").conversations() == memory_of().conversations() == []


@pytest.fixture
def app(address):
    return openai.OpenAI(base_url=f"{address}/watch/shop/v1", api_key="any", max_retries=0)


def ask(app, messages, **more):
    answer = app.chat.completions.create(model="m", messages=messages, **more)
    messages.append({"role": "assistant", "content": answer.choices[0].message.content})


def test_interleaved_chats_and_a_title_call_come_apart_by_their_messages(app, client):
    chats = {name: [system()] for name in ("Klaus", "Francine")}
    for text in ("Hello, my name is {}, and I live by the sea.", "What is my name?"):
        for name, messages in chats.items():
            messages.append(user(text.format(name)))
            ask(app, messages)
        ask(app, [user(f"Write a short title for this chat: {messages[1]['content']}")])
    assert [[m.to_openai() for m in c.history()] for c in recorded(client)] == [*chats.values()]
    watch = client.get("/api/v1/watches/shop").json()
    assert (watch["calls"], watch["recorded"], watch["unrecorded"]) == (6, 4, 2)


def test_the_header_tells_apart_chats_that_say_the_same(app, client):
    for text in ("Hi", "Bye"):
        for label in ("a", "b"):
            ask(app, [user(text)], extra_headers={"X-Memory-Lab-Conversation": label})
    assert [(chat.title, texts(chat)) for chat in recorded(client)] == [
        (f"shop 1: Hi ({label})", ["Hi", "Noted.", "Bye", "Noted."]) for label in "ab"
    ]


@pytest.mark.parametrize("streams", [False, True])
def test_responses_that_the_provider_chains_make_one_conversation(app, client, streams):
    last = openai.omit
    for text in ("My name is Klaus.", "What is my name?"):
        asked = {"model": "m", "input": text, "instructions": "Be brief."}
        if streams:
            with app.responses.stream(**asked, previous_response_id=last) as stream:
                response = stream.get_final_response()
        else:
            response = app.responses.create(**asked, previous_response_id=last)
        last = response.id
    assert response.output_text == 'You said: "My name is Klaus."'
    (chat,) = recorded(client)
    assert [m["content"] for m in chat.steps()[-1].prompt.messages] == texts(chat)[:4]
