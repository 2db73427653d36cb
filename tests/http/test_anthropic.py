"""Anthropic's own client, through the watch proxy, against a strict mock or the quoting reader."""

import json

import anthropic
import pytest

from memory_core.analysis.find.story import TextSearch
from memory_core.analysis.provider_edits import cache_markers, provider_edits
from memory_core.analysis.timeline import Timeline
from memory_core.engine import snapshot
from memory_core.hosting.host import current_host, start_with
from memory_core.hosting.options import Options
from memory_core.scenarios.scenario import Expectation
from memory_core.scenarios.verdicts import Judge
from tests import mock_openai
from tests.http.conftest import bearer, key_for, memory_of
from tests.mock_anthropic import EDITING, KEY, MODEL, USAGE, MockAnthropic, message_of, text
from tests.talk import assistant, user

MESSAGES = "/watch/shop/v1/messages"
VERSION = {"anthropic-version": "2023-06-01"}
ASKED = {"model": MODEL, "max_tokens": 99, "messages": [user("Hi")]}
MARK = {"cache_control": {"type": "ephemeral"}}
OWN_KEY = "sk-ant-own-abcdefghij"
TOOL = {"name": "find", "description": "Finds it.", "input_schema": {"type": "object"}}
THINKING = [
    {"type": "thinking", "thinking": "I should look it up.", "signature": "c2lnbmVk"},
    {"type": "redacted_thinking", "data": "c2VhbGVk"},
]
CALL = {"type": "tool_use", "id": "toolu_1", "name": "find", "input": {"order": "48213", "in": "é"}}

streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture
def provider(monkeypatch):
    with MockAnthropic() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        yield server


@pytest.fixture
def claude(address, client):
    def connect(key=KEY, base="/watch/shop"):
        url = address + base
        return anthropic.Anthropic(base_url=url, api_key=key, max_retries=0, http_client=client)

    return connect


def ask(api, stream=False, **request):
    if not stream:
        return api.create(**ASKED | request)
    with api.stream(**ASKED | request) as events:
        return events.get_final_message()


def recorded(tenant="default"):
    assert current_host().space(tenant).watches.flush()
    [chat] = memory_of(tenant).conversations()
    return chat


def counts(client):
    watch = client.get("/api/v1/watches/shop").json()
    return watch["recorded"], watch["reasons"]


@streamed_or_not
def test_an_agent_is_recorded_with_its_tools_thinking_markers_and_usage(provider, claude, stream):
    replies = [*THINKING, text("Looking."), CALL], [text("It ships today.")], [text("Goodbye.")]
    provider.replies = [message_of(each) for each in replies]
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "Ships today."}
    system = [text("Be brief.", cache_control={"type": "ephemeral", "ttl": "1h"})]
    history = []
    for block in (text("Where is order 48213?"), result, text("Thanks.")):
        sent = [*history, user([block | MARK])]
        reply = ask(claude().messages, stream, messages=sent, system=system, tools=[TOOL | MARK])
        history += [user([block]), assistant(reply.content)]

    steps = (chat := recorded()).steps()
    assert [(each.kind, each.text) for each in chat.history()] == [
        ("system", "Be brief."),
        ("user", "Where is order 48213?"),
        ("assistant", "Looking."),
        ("tool", "Ships today."),
        ("assistant", "It ships today."),
        ("user", "Thanks."),
        ("assistant", "Goodbye."),
    ]
    calling = steps[-1].prompt.messages[2]
    assert json.loads(calling["tool_calls"][0]["function"]["arguments"]) == CALL["input"]
    signed, redacted = calling["reasoning_details"]
    assert (signed["text"], signed["signature"]) == ("I should look it up.", "c2lnbmVk")
    assert redacted["data"] == "c2VhbGVk"
    assert steps[0].prompt.tools[0]["function"]["name"] == "find"
    told = {"model": MODEL, "finish_reason": "tool_use", "input_tokens": 48, "output_tokens": 5}
    assert (told | {"cached_tokens": 32, "written_tokens": 7}).items() <= steps[0].report.items()
    assert ("first_token_seconds" in steps[0].report) == stream
    assert steps[1].report["cache_markers"][-1] == {"path": "messages.2.content.0", **MARK}
    marked = "the tools, the system prompt (1h), the request's message 5"
    assert cache_markers(steps[2].report) == marked
    # A marker that moves on rewrites nothing.
    timeline = Timeline(snapshot(chat))
    assert not any(each.step.stored.altered or each.problems for each in timeline.moments)
    assert (timeline.cache_misses, chat.evictions()) == ({}, [])


def test_bodies_and_headers_pass_unchanged(provider, client):
    body = b'{ "model":"m",\n"max_tokens":1, "x":1.50, "messages":[{"role":"user","content":"a"}]}'
    headers = VERSION | {"anthropic-beta": f"{EDITING},other", "x-api-key": OWN_KEY}
    provider.keys = {OWN_KEY}
    answer = client.post(f"{MESSAGES}?beta=true", content=body, headers=headers)
    [seen] = provider.seen
    assert (seen.path, seen.body) == ("/v1/messages?beta=true", body)
    assert headers.items() <= seen.headers.items()
    assert KEY not in str(seen)
    assert answer.content == json.dumps(message_of([text("Hello.")])).encode()
    assert answer.headers["request-id"] == "req_mock"


@streamed_or_not
def test_the_providers_edits_are_kept_and_not_taken_for_a_cut_prompt(provider, claude, stream):
    applied = [
        {"type": "clear_tool_uses_20250919", "cleared_tool_uses": 2, "cleared_input_tokens": 5000},
        {"type": "clear_thinking_20251015", "cleared_thinking_turns": 1, "cleared_input_tokens": 9},
        {"type": "of_next_year"},
    ]
    changes = [
        {"type": kind, "path": "messages.1.content.0", "reason": "prefix_binding_mismatch"}
        for kind in ("thinking_dropped", "thinking_mismatch_allowed")
    ]
    edited = {"context_management": {"applied_edits": applied}, "input_transformations": changes}
    provider.replies = [message_of([text("Done.")], **edited)]
    editing = {"betas": [EDITING], "context_management": {"edits": [{"type": applied[0]["type"]}]}}
    ask(claude().beta.messages, stream, messages=[user("word " * 6000)], **editing)
    [step] = (chat := recorded()).steps()
    assert step.report["provider_edits"] == [*applied, changes[0]]
    assert provider_edits(step.report) == (
        "It cleared 2 tool results (5,000 tokens), and does not say which. It cleared the thinking "
        "of 1 turn (9 tokens). It made an edit of the type 'of_next_year'. It dropped 1 block of "
        "thinking, because the conversation before it has changed."
    )
    assert Timeline(snapshot(chat)).truncated == {}
    assert chat.prompt("More").messages[1] == assistant("Done.")


@streamed_or_not
def test_a_compaction_shows_in_its_step_and_in_those_after_it(provider, claude, stream):
    usage = USAGE | {"iterations": [{"type": "compaction", **USAGE}, {"type": "message", **USAGE}]}
    summary = {"type": "compaction", "content": "They like trams."}
    provider.replies = [
        message_of([text("Noted.")], context_management={"applied_edits": []}),
        message_of([summary, text("Trams.")], usage=usage),
    ]
    history = []
    for words in ("I like trams.", "What do I like?", "Thanks."):
        history.append(user(words))
        history.append(assistant(ask(claude().beta.messages, stream, messages=history).content))
    steps = (chat := recorded()).steps()
    assert [provider_edits(step.report) for step in steps] == [
        "",
        "It replaced the request's 3 messages with the summary that opens the reply.",
        "Its earlier summary stands in for the request's first 3 messages.",
    ]
    assert chat.history()[3].text == "They like trams.\nTrams."
    assert steps[1].report["summariser_input_tokens"] == 48
    timeline = Timeline(snapshot(chat))
    doubted = [
        "may not have read it" in TextSearch(timeline, words).finding(at).answer
        for words, at in [("I like trams", 0), ("I like trams", None), ("They like", None)]
    ]
    assert doubted == [False, True, False]
    judge = Judge(timeline, "c", timeline.moments[-1:], {}, is_recording=True)
    asked = [("prompt_contains", "I like trams"), ("prompt_contains", "They like")]
    asked += [("prompt_lacks", "I like trams"), ("reply_contains", "I like trams")]
    verdicts = judge.verdicts([Expectation(*each, 1) for each in asked])
    assert [each.cause for each in verdicts] == ["untested", None, "untested", "edited"]


@streamed_or_not
def test_a_tool_that_the_provider_runs_is_in_the_history(provider, claude, stream):
    search = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"q": "trams"}}
    page = {"type": "web_search_result", "title": "Tram 28", "url": "u", "encrypted_content": "eA"}
    found = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [page]}
    provider.replies = [message_of([text("Searching."), search, found, text("Take the 28.")])]
    reply = ask(claude().messages, stream)
    ask(claude().messages, messages=[user("Hi"), assistant(reply.content), user("Thanks.")])
    texts = [each.text for each in recorded().history()]
    assert texts == ["Hi", "Searching.", "Tram 28\nu", "Take the 28.", "Thanks.", "Hello."]
    assert not any(step.stored.altered for step in recorded().steps())


def test_a_reply_that_the_application_began_stays_in_its_conversation(provider, claude):
    provider.replies = [message_of([text('"city": "Lisbon"}')])]
    ask(claude().messages, messages=[user("Where?"), assistant("{")])
    whole = assistant('{"city": "Lisbon"}')
    ask(claude().messages, messages=[user("Where?"), whole, user("Thanks.")])
    assert [step.prompt.messages for step in recorded().steps()] == [
        [user("Where?")],
        [user("Where?"), whole, user("Thanks.")],
    ]


def test_an_image_and_a_failed_tool_are_recorded(provider, claude):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "eA"}}
    failure = {"type": "tool_result", "tool_use_id": "toolu_1", "is_error": True}
    failure |= {"content": [text("No such order.", **MARK)]}
    said = [user([image | MARK, text("Find this.")]), assistant([CALL]), user([failure])]
    ask(claude().messages, messages=said)
    step = recorded().steps()[-1]
    asked, _, result = step.prompt.messages
    assert asked["content"][0]["image_url"] == {"url": "data:image/png;base64,eA"}
    assert result["content"] == "No such order."
    paths = [each["path"] for each in step.report["cache_markers"]]
    assert paths == ["messages.0.content.0", "messages.2.content.0.content.0"]


def test_an_empty_reply_is_recorded(provider, claude, client):
    provider.replies = [message_of([])]
    ask(claude().messages)
    assert [each.text for each in recorded().history()] == ["Hi", ""]


def test_counting_and_failures_reach_the_client_and_are_only_counted(provider, claude, client):
    messages = claude().messages
    assert messages.count_tokens(model=MODEL, messages=[user("Hi")]).input_tokens == 48
    assert [model.id for model in claude().models.list()] == [MODEL]
    with pytest.raises(anthropic.BadRequestError, match="Invalid signature"):
        ask(messages, messages=[user("Hi"), assistant(THINKING), user("More")])
    provider.ending = [{"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}]
    with pytest.raises(anthropic.APIStatusError, match="Busy"):
        ask(messages, stream=True)
    provider.ending = []
    list(messages.create(**ASKED, stream=True))
    reasons = {"calls that only count tokens": 1, "calls that failed": 2}
    reasons |= {"replies that broke off": 1}
    reasons |= {"calls to other routes, such as embeddings or models": 1}
    assert counts(client) == (0, reasons)


@pytest.mark.parametrize("header", ["x-api-key", "authorization"])
def test_an_access_key_becomes_the_operators_and_opens_its_tenant(provider, client, header):
    key = key_for("ann")
    given = bearer(key) if header == "authorization" else bearer("other") | {header: key}
    assert client.post(MESSAGES, json=ASKED, headers=VERSION | given).status_code == 200
    assert provider.seen[0].headers[header].removeprefix("Bearer ") == KEY
    assert "mlk_" not in str(provider.seen)
    assert len(recorded("ann").steps()) == 1
    assert memory_of().conversations() == []


def test_refusals_are_the_errors_that_the_client_knows(provider, claude):
    key = key_for("ann")
    for wrong in (KEY, key[:-4] + "0000"):
        with pytest.raises(anthropic.AuthenticationError) as refused:
            ask(claude(wrong).messages)
        error = {
            "type": "authentication_error",
            "message": "That access key is unknown or revoked.",
        }
        assert refused.value.body == {"type": "error", "error": error}
    with pytest.raises(anthropic.PermissionDeniedError, match="permission_error"):
        claude(key).messages.batches.list()
    with pytest.raises(anthropic.PermissionDeniedError, match="only messages, "):
        claude(key).beta.files.list()
    with pytest.raises(anthropic.NotFoundError, match="The base URL is /watch/shop, "):
        ask(claude(key, "/watch/shop/v1").messages)
    assert provider.seen == []


@streamed_or_not
def test_no_key_is_shown_stored_or_logged(provider, claude, home, caplog, stream):
    provider.keys.add(OWN_KEY)
    said = f"{KEY} and {OWN_KEY}"
    blocks = [THINKING[0] | {"thinking": said}, text(said), CALL | {"input": {"key": said}}]
    provider.replies = [message_of(blocks)]
    reply = ask(claude(OWN_KEY).messages, stream, messages=[user(said)])
    assert KEY[3:] not in reply.to_json()
    assert reply.content[2].input["key"].endswith(f"{'*' * len(KEY[3:])} and {OWN_KEY}")
    assert recorded().history()[1].text.endswith("*" * len(OWN_KEY[3:]))
    kept = b"".join(path.read_bytes() for path in home.iterdir() if path.is_file())
    assert not any(key[3:].encode() in kept + caplog.text.encode() for key in (KEY, OWN_KEY))


def test_neither_providers_key_reaches_the_other(provider, configured, claude, client):
    chat = {"model": mock_openai.MODEL, "messages": [user("Hi")]}
    for given in ({}, bearer(mock_openai.KEY), {"x-api-key": mock_openai.KEY}):
        answer = client.post(f"{MESSAGES}?k={mock_openai.KEY}", json=ASKED, headers=VERSION | given)
        assert answer.status_code == 200
    assert mock_openai.KEY not in str(provider.seen)
    # OpenAI's mock admits only its own key, which must have taken the place of Anthropic's.
    answer = client.post("/watch/shop/v1/chat/completions", json=chat, headers=bearer(KEY))
    assert answer.status_code == 200
    assert len(provider.seen) == 3


def test_openais_endpoint_is_sent_no_call_of_anthropics(configured, claude):
    assert ask(claude().messages).model == "quoting-reader"
    assert [model.id for model in claude().models.list()] == ["quoting-reader"]
    assert configured.requests == []


def test_anthropics_endpoint_is_sent_no_call_of_openais(provider, client):
    answer = client.post("/watch/shop/v1/chat/completions", json=ASKED, headers=VERSION)
    assert (answer.json()["model"], provider.seen) == ("quoting-reader", [])


def test_a_key_alone_chooses_no_endpoint(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    assert not current_host().settings.anthropic.is_on


def test_a_demo_does_not_offer_the_endpoint(provider, claude):
    start_with(Options(demo=True))
    assert ask(claude(f"mlv_{'0' * 48}").messages).model == "quoting-reader"


@pytest.mark.parametrize("path", ["/watch/shop", "/watch/other/v1/", ""])
def test_an_endpoint_that_is_this_server_is_refused_at_once(address, claude, monkeypatch, path):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", address + path)
    with pytest.raises(anthropic.InternalServerError, match="ANTHROPIC_BASE_URL set") as refused:
        ask(claude().messages)
    assert refused.value.response.headers["x-should-retry"] == "false"


def test_an_endpoint_may_be_given_with_its_v1(provider, claude, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{provider.url}/v1/")
    assert ask(claude().messages).content[0].text == "Hello."


@streamed_or_not
def test_without_an_endpoint_the_quoting_reader_answers(claude, stream):
    messages, history = claude("unused").messages, []
    for words in ("My order number is 48213.", "I like trams.", "What is my order number?"):
        history.append(user([text(words, **MARK)]))
        asked = {"model": MODEL, "messages": history, "system": "Be brief.", "tools": [TOOL]}
        reply, counted = ask(messages, stream, **asked), messages.count_tokens(**asked)
        history.append(assistant(reply.content))
    assert reply.content[0].text == 'You said: "My order number is 48213."'
    assert (reply.stop_reason, reply.usage.input_tokens) == ("end_turn", counted.input_tokens)
    anthropic.types.Message.model_validate(reply.to_dict())
    assert [len(step.prompt.messages) for step in recorded().steps()] == [2, 4, 6]


def test_a_thread_that_the_provider_keeps_is_one_conversation(claude):
    messages = claude().beta.messages
    first = ask(messages, messages=[user("My name is Klaus.")], thread={"type": "create"})
    thread = {"type": "continue", "previous_message_id": first.id}
    reply = ask(messages, messages=[user("What is my name?")], thread=thread)
    assert "Klaus" in reply.content[0].text
    assert [len(step.prompt.messages) for step in recorded().steps()] == [1, 3]


@pytest.mark.parametrize(
    "body",
    [b"{", b"[]", b"{}", b'{"messages": [7]}', b'{"messages": [{"role": "x", "content": "a"}]}'],
)
def test_the_quoting_reader_refuses_a_bad_request_as_anthropic_does(client, body):
    answer = client.post(MESSAGES, content=body)
    assert (answer.status_code, answer.json()["error"]["type"]) == (400, "invalid_request_error")
