import io
import json
import re
from html import unescape
from urllib.parse import parse_qsl

import pytest

from memory_core.ui.common.uploads import cache_upload
from memory_core.ui.common.workspace import workspace
from tests.analysis.runs import chores, command_run
from tests.compare.conftest import orders
from tests.pages.conftest import labelled, markup, press, visit, words
from tests.talk import TOOLS, assistant, call, result, told, user

NEAR = orders(25, 3)


def uploaded(*chats):
    text = "\n".join(json.dumps({"messages": chat}) for chat in chats)
    return cache_upload(io.BytesIO(text.encode()), "mine.jsonl")


def links(app):
    found = re.findall(r'href="inspect\?([^"]+)"', markup(app))
    return [dict(parse_qsl(unescape(each))) for each in found]


@pytest.mark.parametrize("sample", ["planning", "support", "call-log", "chinese", "coding-agent"])
def test_each_sample_gets_an_answer(sample):
    app = visit("compare", sample=sample)
    assert re.search(
        "The cheapest policy that keeps (the task and )?95%|Keep everything:", words(app)
    )
    assert ("As observed" in words(app)) == (sample == "call-log")
    assert (len(app.get("plotly_chart")), len(app.error)) == (2, 0)


def test_the_answer_has_its_spec_its_python_and_what_stands_beside_it():
    app = visit("compare", upload=uploaded(NEAR), policy="window")
    spec = app.code[0].value
    assert re.fullmatch(r"window:max_tokens=\d+", spec)
    assert f'POLICY = "{spec}"' in app.code[1].value
    assert "From 1 conversation: 100 steps and 25 needed facts" in words(app)
    assert "A lost instruction" in words(app)


def test_the_lines_name_the_dashboard_s_counter_and_say_what_fit_cannot_do(home):
    home.mkdir(exist_ok=True)
    (home / "settings.json").write_text('{"counter": "cl100k_base"}', encoding="utf-8")
    app = visit("compare", upload=uploaded(NEAR), policy="window:max_tokens=200,max_age=1h")
    assert 'counter="cl100k_base"' in app.code[1].value
    assert "fit sees only a list" in app.caption[-1].value
    labelled(app.radio, "Python lines for").set_value("Memory Lab's store").run()
    assert 'policy=POLICY, counter="cl100k_base")' in app.code[1].value
    assert "fit sees only a list" not in app.caption[-1].value


@pytest.mark.parametrize("is_recorded", [True, False])
def test_without_needed_facts_only_costs_are_shown(memory, is_recorded):
    chat, question = memory.conversation("c"), user("My order number is 48213.")
    chat.add(question, assistant("Noted."), sent=chat.prompt(question) if is_recorded else None)
    app = visit("compare", conversation="c", policy="window")
    layouts = [json.loads(chart.proto.spec)["layout"] for chart in app.get("plotly_chart")]
    assert [x["title"]["text"] for x in layouts] == [
        "Cost against tokens sent",
        "Cost against budget",
    ]
    assert "100%" not in words(app)
    assert "None of these policies misses" not in words(app)
    assert ("had already forgotten" in markup(app).partition("ml-legend")[0]) == is_recorded


def test_a_miss_opens_that_step_in_inspect():
    digest = uploaded([*told("Hello."), *told("Bye.")], orders(1, 4))
    app = visit("compare", upload=digest, policy="window:max_messages=4")
    (link,) = links(app)
    assert link == {
        "upload": f"{digest}.2", "policy": "window:max_messages=4", "step": "5", "find": "48213",
        "as": "fact",
    }  # fmt: skip
    there = words(visit("inspect", **link))
    assert "The prompt at turn 5" in there
    assert "Last seen at turn 2" in there


def test_the_misses_of_a_run_are_sentences():
    app = visit("compare", upload=uploaded(orders(1, 4)), policy="window:max_messages=4")
    app.query_params["run"], app.session_state["compare_tab"] = "window:max_messages=4", "Misses"
    assert "Step 5 used 48213, last seen at step 2." in words(app.run())


def test_facts_are_added_struck_and_removed():
    app = visit("compare", upload=uploaded([*told("No card."), *NEAR]), policy="window")
    labelled(app.text_input, "This text must be in the prompt").set_value("no cards")
    press(app, "Add fact")
    assert "No conversation says 'no cards'" in words(app)
    labelled(app.text_input, "This text must be in the prompt").set_value("no card")
    labelled(app.text_input, "At turn").set_value("40")
    press(app, "Add fact")
    assert "26 needed facts" in words(app)
    assert "and all yours" in words(app)
    labelled(app.multiselect, "Strike values that are no facts").select("48213").run()
    assert "25 needed facts" in words(app)
    press(app, "Remove")
    assert "24 needed facts" in words(app)
    assert "fact" not in app.query_params


def test_the_context_limit_and_the_share_change_the_advice():
    app = visit("compare", upload=uploaded(NEAR), policy="window")
    labelled(app.number_input, "Model's context limit").set_value(50).run()
    assert "None does" in words(app)
    labelled(app.number_input, "Facts to keep, %").set_value(0).run()
    assert "The cheapest policy that keeps 0%" in words(app)


def test_it_asks_for_missing_tool_definitions_and_counts_them_in_inspect_too():
    chat = [user(), call("c"), result("c"), assistant(), *orders(1, 4)]
    spec = "window:max_messages=4,max_tokens=900"
    app = visit("compare", upload=uploaded(chat), policy=spec, run=spec)
    assert "no room for your tool definitions" in app.caption[-1].value
    labelled(app.text_area, "Or paste them").set_value("[1]")
    press(app, "Count them")
    assert "not a list of definitions" in words(app)
    labelled(app.text_area, "Or paste them").set_value(json.dumps(TOOLS))
    press(app, "Count them")
    assert not app.text_area
    assert "Tool definitions" in words(visit("inspect", **links(app)[0]))


def test_prices_are_saved_and_used(home):
    app = visit("compare", upload=uploaded(NEAR), policy="window:max_tokens=200")
    before = re.search(r"1\.00 \d+% \$([\d.]+)", words(app))[1]
    labelled(app.number_input, "Input, $ a million tokens").set_value(12.5)
    press(app, "Save prices")
    after = re.search(r"1\.00 \d+% \$([\d.]+)", words(app))[1]
    assert float(after) == pytest.approx(10 * float(before))
    saved = json.loads((home / "settings.json").read_text(encoding="utf-8"))
    assert saved["prices"]["OpenAI"]["input_price"] == 12.5


def test_stored_conversations_are_compared_as_they_stand(memory):
    memory.conversation("a").add(orders(2, 2))
    memory.conversation("b").add(orders(3, 2))
    app = visit("compare", stored="all", policy="window:max_messages=2")
    assert "From 2 conversations: 15 steps" in words(app)
    assert {link["conversation"] for link in links(app)} == {"a", "b"}
    workspace().delete("a")
    memory.conversation("b").add(told("More."))
    assert "From 1 conversation: 10 steps" in words(app.run())


def test_text_stays_text_and_a_bad_link_is_explained():
    chat = [*told("<img src=x> ![a](http://h/x) \ud800"), *orders(1, 4)]
    options = {"policy": ["window:max_messages=4", "windo"], "keep": "lots", "fact": "<img src=x>"}
    app = visit("compare", upload=uploaded(chat), **options)
    assert "<img" not in markup(app)
    assert "<img src=x>" in words(app)
    assert "did you mean window" in words(app)
    assert "not 'lots'" in words(app)
    assert "this one is gone" in words(visit("compare", upload="0" * 20))


def test_a_whole_recording_can_be_compared(memory):
    for id in ("watch.shop.1." + "a" * 16, "watch.shop.1." + "b" * 16, "watch.shop.2." + "a" * 16):
        memory.conversation(id).add({"role": "user", "content": id}, {"role": "assistant"})
    app = visit("compare", watch="shop.1")
    assert app.selectbox(key="compared").value == "shop, recording 1"
    assert "2 conversations" in words(app)


@pytest.mark.parametrize("is_agent", [True, False])
def test_only_an_agent_s_run_is_measured_for_its_task(is_agent):
    chat = command_run(*chores(30)) if is_agent else NEAR
    text = words(visit("compare", upload=uploaded(chat), policy="window:max_messages=4"))
    assert "Steps with a miss" in text
    assert ("Steps without the task" in text) == ("hollow: loses the task" in text) == is_agent
