from memory_core.hosting import host
from memory_core.hosting.settings import PRESETS, Settings, load_settings
from memory_core.ui.common.workspace import workspace
from tests import mock_anthropic
from tests.mock_openai import KEY
from tests.pages.conftest import labelled, press, visit, words


def test_each_preset_fills_in_its_address():
    app = visit("settings")
    for name, url in PRESETS.items():
        app.segmented_control[0].set_value(name).run()
        assert labelled(app.text_input, "Base URL").value == url


def test_list_test_and_use_an_endpoint_whose_key_is_never_written(endpoint, home):
    app = visit("settings")
    app.segmented_control[0].set_value("Other").run()
    labelled(app.text_input, "Base URL").set_value(endpoint.url).run()
    press(app, "List models")
    assert "refused the API key" in words(app)

    labelled(app.text_input, "API key").set_value(KEY).run()
    press(app, "List models")
    assert labelled(app.selectbox, "Listed models").options == ["mock-large", "mock-small"]
    press(app, "Test connection")
    assert "It works" in words(app)
    assert not workspace().settings.use_endpoint

    press(app, "Use this model")
    assert workspace().settings.model.name == "mock-large"
    assert workspace().memory.conversations() == []
    assert all(KEY.encode() not in path.read_bytes() for path in home.iterdir())
    saved = Settings(False, endpoint.url, "mock-large", had_key=True)
    assert load_settings(home / "settings.json") == saved


def test_request_parameters_are_checked_sent_and_saved_for_their_endpoint(
    endpoint, home, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_MODEL", "mock-small")
    app = visit("settings")
    labelled(app.text_input, "Request parameters").set_value("temperature=0").run()
    press(app, "Use this model")
    assert "must be a JSON object" in words(app)
    assert workspace().settings.parameters == ""

    labelled(app.text_input, "Request parameters").set_value('{"temperature": 0}').run()
    press(app, "Use this model")
    workspace().memory.conversation("c").send("Hi", load_settings(home / "settings.json").model)
    assert endpoint.requests[-1]["temperature"] == 0
    monkeypatch.setenv("OPENAI_BASE_URL", f"{endpoint.url}/other")
    assert load_settings(home / "settings.json").parameters == ""


def test_the_environments_key_goes_only_to_its_own_endpoint(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert Settings().environment_key == KEY
    assert Settings(base_url=PRESETS["Ollama"]).environment_key == ""


def test_the_counter_applies_to_new_conversations():
    message = {"role": "user", "content": "你好，世界，今天天气很好"}
    [before] = workspace().memory.conversation("old").add(message)
    visit("settings").radio[0].set_value("cl100k_base").run()
    assert workspace().memory.conversation("new").add(message)[0].tokens > before.tokens


def test_a_spoilt_settings_file_gives_the_defaults(tmp_path):
    for content in ("{", "[1]", '{"counter": "x", "timeout": "y", "api_key": "z"}'):
        (tmp_path / "settings.json").write_text(content, encoding="utf-8")
        assert load_settings(tmp_path / "settings.json") == Settings()


def connect(app, url):
    app.segmented_control[0].set_value("Other").run()
    labelled(app.text_input, "API key").set_value(KEY).run()
    labelled(app.text_input, "Model name").set_value("mock-small").run()
    labelled(app.text_input, "Base URL").set_value(url).run()


def test_a_typed_key_is_not_sent_to_a_base_url_that_is_changed_afterwards(endpoint):
    app = visit("settings")
    connect(app, f"{endpoint.url}/elsewhere")
    labelled(app.text_input, "Base URL").set_value(endpoint.url)
    press(app, "Test connection")
    assert "refused the API key" in words(app)
    assert "the key was removed" in app.warning[0].value
    labelled(app.text_input, "API key").set_value(KEY)
    press(app, "Test connection")
    assert "It works" in words(app)


def test_a_key_in_use_is_not_dropped_in_silence_for_another_base_url(endpoint):
    app = visit("settings")
    connect(app, endpoint.url)
    press(app, "Use this model")
    app = visit("settings")
    labelled(app.text_input, "Base URL").set_value(f"{endpoint.url}/elsewhere")
    press(app, "Use this model")
    assert "the key was removed" in app.warning[0].value
    assert (workspace().settings.base_url, workspace().settings.api_key) == (endpoint.url, KEY)


def test_after_a_restart_the_key_is_asked_for_again(endpoint):
    app = visit("settings")
    connect(app, endpoint.url)
    press(app, "Use this model")
    assert not app.warning
    host.forget_host()
    assert "mock-small needs its API key again" in words(visit("chat"))
    app = visit("settings")
    assert "typed again" in app.warning[0].value
    press(app, "Use this model")
    assert not workspace().settings.use_endpoint
    labelled(app.text_input, "API key").set_value(KEY)
    press(app, "Use this model")
    assert (workspace().settings.use_endpoint, len(app.warning)) == (True, 0)


def test_a_listed_model_fills_in_the_name(endpoint):
    app = visit("settings")
    connect(app, endpoint.url)
    press(app, "List models")
    assert labelled(app.text_input, "Model name").value == "mock-small"
    labelled(app.selectbox, "Listed models").set_value("mock-large").run()
    assert labelled(app.text_input, "Model name").value == "mock-large"


def test_anthropics_endpoint_is_tested_and_used_and_its_key_stays_with_it(home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-meant-for-anthropic-itself")
    app = visit("settings")
    with mock_anthropic.MockAnthropic() as server:
        labelled(app.text_input, "Its address").set_value(server.url).run()
        press(app, "Test it")
        assert "needs an API key" in words(app)
        labelled(app.text_input, "Its key").set_value(mock_anthropic.KEY).run()
        press(app, "Test it")
        assert "It works" in words(app)
    assert not workspace().settings.anthropic.is_on
    press(app, "Pass calls there")
    chosen = workspace().settings.anthropic
    assert (chosen.is_on, chosen.key, workspace().settings.key) == (True, mock_anthropic.KEY, "")
    assert all(mock_anthropic.KEY.encode() not in path.read_bytes() for path in home.iterdir())
    saved = load_settings(home / "settings.json").anthropic
    assert (saved.is_on, saved.base_url, saved.key) == (False, server.url, "")

    labelled(app.text_input, "Its address").set_value(f"{server.url}/other").run()
    press(app, "Pass calls there")
    assert workspace().settings.anthropic.key == ""
    press(app, "Stop passing them")
    assert not workspace().settings.anthropic.is_on


def test_anthropics_endpoint_is_an_address_and_not_our_own():
    app = visit("settings")
    for url, why in [
        ("claude", "must be an http"),
        ("http://localhost:8501/watch/a", "own address"),
    ]:
        labelled(app.text_input, "Its address").set_value(url).run()
        press(app, "Pass calls there")
        assert why in words(app)
    assert not workspace().settings.anthropic.is_on
