import json
import re

import pytest

from memory_core.errors import InvalidInput
from memory_core.ui.compare.budgets import parse_budgets
from tests.compare.conftest import orders
from tests.pages.comparing import NEAR, links, param, uploaded
from tests.pages.conftest import labelled, press, visit, words
from tests.talk import TOOLS, assistant, call, result, user


@pytest.mark.parametrize(
    "typed", ["3000,4000", "3,000 4,000", "3000, 4000", "3,000,4,000", "4K;3 k", "3,000, 4000,"]
)
def test_budgets_are_read_as_people_mean_them(typed):
    assert parse_budgets(typed) == [3000, 4000]


def test_large_budgets_are_read_too():
    assert parse_budgets("1.5k 12,500 128,000 1,000,000 2M") == [
        1500,
        12500,
        128000,
        10**6,
        2000000,
    ]


@pytest.mark.parametrize(
    ("typed", "named"),
    [
        ("500,800", "500,800"),
        ("3 000", "3"),
        ("3.000", "3.000"),
        ("1,5k", "1"),
        ("2k lots", "lots"),
    ],
)
def test_an_unclear_budget_is_refused_by_name(typed, named):
    with pytest.raises(InvalidInput, match=f"^'{named}' "):
        parse_budgets(typed)


def test_budgets_reach_the_url_only_once_they_are_understood():
    app = visit("compare", upload=uploaded(orders(2, 2)), policy="window", budget="300,4000")
    assert param(app, "budget") == ["300", "4000"]
    press(app, "Policies")
    app.text_input(key="budgets").set_value("500,800").run()
    assert "could be one budget or several" in words(app.run())
    assert (app.text_input(key="budgets").value, param(app, "budget")) == (
        "500,800",
        ["300", "4000"],
    )
    app.text_input(key="budgets").set_value("3000,8k").run()
    assert (param(app, "budget"), list(app.error)) == (["3000", "8000"], [])


def test_the_context_limit_and_the_share_change_the_advice():
    app = visit("compare", upload=uploaded(NEAR), policy="window")
    labelled(app.number_input, "Context limit").set_value(50).run()
    assert "No policy meets the goal" in words(app)
    labelled(app.number_input, "Facts to keep, %").set_value(0).run()
    assert "as much as keeping everything" in words(app)


def test_it_asks_for_missing_tool_definitions_and_counts_them_in_inspect_too():
    chat = [user(), call("c"), result("c"), assistant(), *orders(1, 4)]
    spec = "window:max_messages=4,max_tokens=900"
    app = visit("compare", upload=uploaded(chat), policy=spec, use=spec)
    assert any("no room for your tool definitions" in each.value for each in app.caption)
    press(app, "Add the definitions")
    labelled(app.text_area, "Or paste them").set_value("[1]")
    press(app, "Count them")
    assert "not a list of definitions" in words(app)
    labelled(app.text_area, "Or paste them").set_value(json.dumps(TOOLS))
    press(app, "Count them")
    assert not app.text_area
    assert "Tool definitions" in words(visit("inspect", **links(app)[0]))


def test_the_model_and_the_miss_rate_are_in_the_address():
    app = visit(
        "compare", upload=uploaded(NEAR), policy="window:max_tokens=200", prices="anthropic"
    )
    assert "Prices are claude-sonnet-4-5" in words(app)
    assert "not calibrated" in words(app)
    press(app, "Prices")
    labelled(app.number_input, "Cache misses, %").set_value(40).run()
    assert "its cache misses 40%" in words(app)
    labelled(app.selectbox, "Model").set_value("gpt-4").run()
    assert labelled(app.number_input, "Context limit").placeholder == "8,192"
    assert "Prices are gpt-4" in words(app)


def test_prices_are_saved_and_used(home):
    app = visit("compare", upload=uploaded(NEAR), policy="window:max_tokens=200")
    before = re.search(r"1\.00 \d+% \$([\d.]+)", words(app))[1]
    press(app, "Prices")
    labelled(app.number_input, "Input, $ a million tokens").set_value(12.5)
    press(app, "Save prices")
    after = re.search(r"1\.00 \d+% \$([\d.]+)", words(app))[1]
    assert float(after) == pytest.approx(10 * float(before))
    saved = json.loads((home / "settings.json").read_text(encoding="utf-8"))
    assert saved["prices"] == {"gpt-5": {"input_price": 12.5}}
