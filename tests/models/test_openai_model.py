"""The real `openai` client against the strict mock. Nothing here has met OpenAI's own service."""

import re
import socket

import pytest

from memory_core import InvalidInput, Memory, ModelError, OpenAIModel
from memory_core.hosting.settings import load_settings
from memory_core.models.endpoint import credentials_mask
from tests.mock_openai import KEY, MODEL
from tests.talk import TOOLS, assistant, call, chat_under, result, user
from tests.test_cli import run


@pytest.fixture
def model(endpoint):
    return OpenAIModel(MODEL, base_url=endpoint.url, api_key=KEY)


def test_a_reply_streams_and_its_usage_is_recorded(endpoint, model, url, tmp_path):
    with Memory(url) as memory:
        chat = memory.conversation("c")
        assert list(chat.stream("Hi \ud83d", model)) == ["Hello", " from", " the mock."]
        assert chat.history()[1].to_openai() == assistant("Hello from the mock.")
        [step] = chat.steps()
    assert endpoint.requests[0]["messages"] == step.prompt.messages == [user("Hi \ufffd")]
    assert step.report.pop("first_token_seconds") > 0
    assert step.report == {
        "model": MODEL,
        "input_tokens": 41,
        "output_tokens": 5,
        "cached_tokens": 32,
        "finish_reason": "stop",
    }
    assert KEY.encode() not in (tmp_path / "chat.db").read_bytes()
    assert KEY not in repr(model)


def test_the_environment_names_the_endpoint_and_key(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert OpenAIModel(MODEL).available_models() == ["mock-large", MODEL]


@pytest.mark.parametrize("second_index", [1, 0, None])
def test_tool_calls_are_put_together_from_their_pieces(endpoint, model, second_index):
    def piece(index, arguments, id=None):
        start = {"id": id, "type": "function"} if id else {}
        function = {"arguments": arguments, **({"name": "look_up"} if id else {})}
        return {"tool_calls": [{"index": index, **start, "function": function}]}

    endpoint.deltas = [piece(0, "{", "c1"), piece(0, "}")]
    endpoint.deltas += [piece(second_index, "", "c2"), piece(second_index, "{}")]
    chat = chat_under("window")
    assert chat.send("Go", model, tools=TOOLS).to_openai() == {**call("c1", "c2"), "content": ""}
    chat.add(result("c2"), result("c1"))
    chat.send(None, model, tools=TOOLS)
    assert [request["tools"] for request in endpoint.requests] == [TOOLS] * 2


@pytest.mark.parametrize(
    ("mode", "sentence"),
    [
        ("401", "refused the API key"),
        ("429", "rate limiting"),
        ("500", "server error"),
        ("too_long", "too long for the context of mock-small; lower the policy's max_tokens"),
        ("llama_too_long", "too long for the context"),
        ("stall", "silent for 0.5 seconds"),
        ("pause", "silent for 0.5 seconds"),
        ("break", "broke off"),
        ("end_early", "broke off"),
        ("garbage", "broke off"),
        ("error_event", "The engine is overloaded"),
        ("web_page", "did not stream a reply"),
        ("echo_key", "The key [key] may not"),
    ],
)
def test_each_failure_is_a_plain_sentence_and_stores_nothing(endpoint, model, mode, sentence):
    endpoint.mode, chat = mode, chat_under("window")
    timeout = 0.5 if "silent" in sentence else 30
    with pytest.raises(ModelError) as raised:
        chat.send("Hi", OpenAIModel(MODEL, endpoint.url, KEY, timeout=timeout))
    assert sentence in str(raised.value)
    assert KEY not in str(raised.value)
    assert (chat.history(), len(endpoint.requests)) == ([], 1)

    endpoint.mode = "ok"
    chat.send("Hi", model)
    assert [message.role for message in chat.history()] == ["user", "assistant"]


def test_the_mock_rejects_an_emulations_orphan_and_accepts_our_window(model):
    messages = [user(), call("c"), result("c"), assistant()]
    with pytest.raises(ModelError, match=r"rejected the request \(400\).*tool message"):
        chat_under("spring-ai-1:max_messages=3", messages).send("Next", model)
    assert chat_under("window:max_messages=3", messages).send("Next", model).role == "assistant"


def test_mistakes_in_the_set_up_are_named(endpoint):
    chat = chat_under("window")
    with pytest.raises(ModelError, match="has no model gpt-0"):
        chat.send("Hi", OpenAIModel("gpt-0", endpoint.url, KEY))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"http://klaus:hunter2@127.0.0.1:{unused.getsockname()[1]}/v1"
        with pytest.raises(ModelError, match=r"^127\.0\.0\.1:\d+ could not be reached"):
            chat.send("Hi", OpenAIModel(MODEL, closed))
    with pytest.raises(InvalidInput, match="http://"):
        OpenAIModel(MODEL, "localhost:11434")
    with pytest.raises(InvalidInput, match="paste it again"):
        OpenAIModel(MODEL, endpoint.url, "sk-…")


def test_without_a_key_no_client_is_made_for_openai(monkeypatch):
    monkeypatch.setattr("openai.OpenAI", lambda **_: pytest.fail("A client was made."))
    with pytest.raises(ModelError, match="set OPENAI_API_KEY"):
        chat_under("window").send("Hi", OpenAIModel("gpt-4o-mini"))


def parameters_sent(endpoint, model, **options):
    chat_under("window").send("Hi", model, **options)
    usual = ("model", "messages", "stream", "stream_options", "tools")
    return {key: value for key, value in endpoint.requests[-1].items() if key not in usual}


def test_further_keywords_go_into_each_request(endpoint):
    given = {"reasoning_effort": "none", "temperature": 0, "chat_template_kwargs": {"think": False}}
    model = OpenAIModel(MODEL, endpoint.url, KEY, **given, extra_body={"top_k": 20})
    assert parameters_sent(endpoint, model) == {**given, "top_k": 20}


def test_parameters_about_tools_are_sent_only_with_tools(endpoint):
    model = OpenAIModel(MODEL, endpoint.url, KEY, tool_choice="required")
    assert parameters_sent(endpoint, model) == {}
    assert parameters_sent(endpoint, model, tools=TOOLS) == {"tool_choice": "required"}


def test_the_environments_parameters_are_for_its_own_endpoint(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_PARAMETERS", '{"temperature": 1, "seed": 7, "top_p": 1}')
    assert parameters_sent(endpoint, OpenAIModel(MODEL, endpoint.url, KEY)) == {}
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    model = OpenAIModel(MODEL, api_key=KEY, temperature=0, top_p=None, stream_options=None)
    assert parameters_sent(endpoint, model) == {"temperature": 0, "seed": 7}
    assert "stream_options" not in endpoint.requests[-1]


def test_the_command_and_the_dashboard_send_the_environments_parameters(
    endpoint, monkeypatch, tmp_path
):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_MODEL", MODEL)
    monkeypatch.setenv("OPENAI_PARAMETERS", '{"reasoning_effort": "none"}')
    scenario = tmp_path / "a.yaml"
    scenario.write_text("steps:\n- user: Hi\n  expect: {reply_contains: mock}", encoding="utf-8")
    assert run("check", str(scenario), "--model", MODEL).returncode == 0
    assert endpoint.requests[0]["reasoning_effort"] == "none"
    settings = load_settings(tmp_path / "settings.json")
    assert parameters_sent(endpoint, settings.model) == {"reasoning_effort": "none"}


def test_a_refusal_for_want_of_a_parameter_says_how_to_set_it(endpoint):
    endpoint.mode = "no_tools_while_reasoning"
    with pytest.raises(ModelError, match="OPENAI_PARAMETERS="):
        parameters_sent(endpoint, OpenAIModel(MODEL, endpoint.url, KEY), tools=TOOLS)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"stream": False}, "always streamed"),
        ({"extra_body": {"messages": []}}, "they are the prompt"),
        ({"tools": TOOLS}, "give them to send"),
        ({"seed": object()}, "JSON cannot store"),
    ],
)
def test_a_parameter_that_cannot_be_passed_on_is_refused(endpoint, parameters, cause):
    with pytest.raises(InvalidInput, match=cause):
        OpenAIModel(MODEL, endpoint.url, **parameters)


@pytest.mark.parametrize("written", ["temperature=0", "[1]", '{"n": 2}', '{"seed": NaN}'])
def test_bad_parameters_in_the_environment_are_named(endpoint, monkeypatch, written):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_PARAMETERS", written)
    with pytest.raises(InvalidInput, match=r"^OPENAI_PARAMETERS"):
        OpenAIModel(MODEL)


@pytest.mark.parametrize("size", [1, 2, 5, 100])
@pytest.mark.parametrize("field", ["content", "reasoning_content"])
def test_a_key_that_a_reply_repeats_is_neither_shown_nor_stored(endpoint, model, field, size):
    said = f"Yours is {KEY}, not {KEY[:6]}"
    endpoint.deltas = [{field: said[at : at + size]} for at in range(0, len(said), size)]
    endpoint.deltas.append({"content": "x"})
    chat = chat_under("window")
    shown = "".join(chat.stream("Hi", model))
    stored = chat.history()[1].to_openai()
    assert shown == stored["content"]
    assert re.fullmatch(r"Yours is [sk*-]{3}\*{15}, not sk-tesx?", stored[field])


def test_the_credentials_in_a_base_url_are_masked_like_the_key(endpoint):
    url = (
        endpoint.url.replace("//", "//u:long%20password@")
        + "?api-key=k123456789abc&v=2024-02-15-preview"
    )
    masked = credentials_mask("", url).text("long password k123456789abc 2024-02-15-preview")
    assert masked == f"{'*' * 13} {'*' * 13} 2024-02-15-preview"
