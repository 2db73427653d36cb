import pytest

from memory_core.ui.compare.answers import TITLE
from tests.compare.conftest import orders
from tests.mock_openai import KEY, MODEL, MockOpenAI
from tests.pages.comparing import uploaded
from tests.pages.conftest import labelled, visit, words

SEND = f"Send to {MODEL}".replace("-", r"\-")


@pytest.fixture
def mock(monkeypatch):
    with MockOpenAI() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("OPENAI_MODEL", MODEL)
        yield server


def in_tab(app):
    app.session_state["compare_tab"] = TITLE
    return app.run()


def opened():
    return in_tab(visit("compare", upload=uploaded(orders(6, 3)), policy="window:max_messages=4"))


def test_without_a_model_it_says_so():
    assert "This takes a language model" in words(opened())


def test_it_sends_only_at_the_click_and_only_once(mock):
    app = opened()
    labelled(app.number_input, "At most, in steps").set_value(2)
    assert "This sends 6 prompts of" in words(in_tab(app))
    assert mock.requests == []
    labelled(app.button, SEND).click()
    in_tab(in_tab(app))
    assert "differed from keep-all's at 0 of 2 steps" in words(app)
    assert (len(mock.requests), SEND in [button.label for button in app.button]) == (6, False)


def test_failures_are_named_and_offered_again(mock):
    mock.mode, app = "500", opened()
    labelled(app.number_input, "At most, in steps").set_value(1)
    labelled(in_tab(app).button, SEND).click()
    assert "3 prompts got no reply." in words(in_tab(in_tab(app)))
    assert labelled(app.button, SEND)
