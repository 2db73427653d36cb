import io
import json
import re
from html import unescape
from urllib.parse import parse_qs, parse_qsl

import pytest
import streamlit as st

from memory_core.analysis.compare.comparison import compare
from memory_core.errors import InvalidInput
from memory_core.ui.common import widgets
from memory_core.ui.common.uploads import cache_upload
from memory_core.ui.common.workspace import workspace
from memory_core.ui.compare import first_answer
from memory_core.ui.compare.budgets import parse_budgets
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


def runs_in_explore(app):
    """The address of each run in the table of runs, by its spec."""
    found = re.findall(r'<code>([^<]+)</code></td>.*?href="explore\?([^"]+)"', markup(app))
    return {spec: parse_qs(unescape(query)) for spec, query in found}


def upload(app, **chats):
    """Upload a JSON file of each name at once. Bytes are sent as they are."""
    contents = (x if isinstance(x, bytes) else json.dumps(x).encode() for x in chats.values())
    files = [
        (f"{name}.json", x, "application/json") for name, x in zip(chats, contents, strict=True)
    ]
    return app.file_uploader[0].set_value(files).run()


def click(app, monkeypatch, label, after=""):
    """Press the first button in the HTML that has this label and stands after that text."""
    found = re.search(rf'{after}.*?data-ml-click="(\d+):(\w+):(\d+)">{label}', markup(app))
    heard = [widgets.Click(int(found[1]), found[2], int(found[3]))]
    monkeypatch.setattr(widgets, "listen_for_click", lambda: heard.pop() if heard else None)
    app.run()


def mark(app, value):
    labelled(app.text_input, "This value does not matter").set_value(value)
    press(app, "Mark as not a fact")


def param(app, name):
    value = app.query_params.get(name, [])
    return [value] if isinstance(value, str) else value


@pytest.mark.parametrize("sample", ["planning", "support", "call-log", "chinese", "coding-agent"])
def test_each_sample_gets_an_answer(sample):
    app = visit("compare", sample=sample)
    assert re.search(r"Use .* tokens\. It keeps|Keep everything\.", words(app))
    assert ("As observed" in words(app)) == (sample == "call-log")
    assert (len(app.get("plotly_chart")), len(app.error)) == (2, 0)


def test_the_answer_has_its_spec_its_python_and_what_stands_beside_it():
    app = visit("compare", upload=uploaded(NEAR), policy="window")
    spec = app.code[0].value
    assert re.fullmatch(r"window:max_tokens=\d+", spec)
    assert f'POLICY = "{spec}"' in app.code[1].value
    assert "From 1 conversation: 100 steps and 25 needed facts" in words(app)
    assert "A lost instruction" in words(app)
    assert (
        "cost is not calibrated" in markup(app).partition("ml-remarks")[2].partition("ml-legend")[0]
    )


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
    press(app, "Facts")
    labelled(app.text_input, "This text must be in the prompt").set_value("no cards")
    press(app, "Add fact")
    assert "No conversation says 'no cards'" in words(app)
    labelled(app.text_input, "This text must be in the prompt").set_value("no card")
    labelled(app.text_input, "At turn").set_value("40")
    press(app, "Add fact")
    assert "25 needed facts" in words(app)
    mark(app, "48213")
    assert "24 needed facts" in words(app)
    press(app, "Remove")
    assert "24 needed facts" in words(app)
    assert "fact" not in app.query_params
    press(app, "Undo")
    assert "25 needed facts" in words(app)


@pytest.mark.parametrize("is_stored", [True, False])
def test_a_fact_outside_the_sample_brings_its_conversation_in(memory, is_stored):
    chats = [[*told(f"We meet at {hour}@{hour}"), *orders(1, 2)] for hour in (10, 11, 12)]
    for number, chat in enumerate(chats if is_stored else ()):
        memory.conversation(str(number)).add(chat)
    source = {"stored": "all"} if is_stored else {"upload": uploaded(*chats)}
    app = visit("compare", policy="window:max_messages=2", size="1", **source)
    assert "1 of 3 conversations" in words(app)
    press(app, "Facts")
    for text in ("at 10@10", "at 11@11", "at 12@12", "at 13"):
        labelled(app.text_input, "This text must be in the prompt").set_value(text)
        press(app, "Add fact")
    assert re.findall("No conversation says '(.*?)'", words(app)) == ["at 13"]
    assert "From 3 conversations" in words(app)
    assert "Added to the sample for your facts: 2 conversations." in words(app)


def test_an_at_sign_is_part_of_a_fact():
    app = visit("compare", upload=uploaded([*told("We meet @ 10"), *NEAR]), policy="keep-all")
    press(app, "Facts")
    labelled(app.text_input, "This text must be in the prompt").set_value("We meet @ 10")
    press(app, "Add fact")
    assert app.text[0].value == "“We meet @ 10” must be in the prompt once said"


def test_a_first_answer_shows_while_the_search_goes_on_and_stays_if_it_is_stopped(monkeypatch):
    def cut_short(study, terms, plan, progress, on_answer):
        def answer(comparison):
            on_answer(comparison)
            st.stop()

        compare(study, terms, plan, progress, answer)

    assert "A first answer" not in words(visit("compare", upload=uploaded(NEAR), policy="lru"))
    monkeypatch.setattr(widgets, "_PAUSE_SECONDS", 0)
    monkeypatch.setattr(first_answer, "compare", cut_short)
    app = visit("compare", upload=uploaded(NEAR), policy="window")
    assert re.search("A first answer. The search goes on.* Runs that matter", words(app))
    press(app, "Stop")
    assert re.search("A first answer. A full search.* Runs that matter.* Stopped", words(app))


def test_only_the_very_value_that_is_typed_is_marked():
    chat = [*told("Flight HAT157 has seat 157."), user("Well?"), assistant("HAT157, seat 157.")]
    chat += NEAR
    app = visit("compare", upload=uploaded(chat), policy="window:max_messages=2", strike="nothing")
    press(app, "Facts (1)")
    assert app.text[0].value == "“nothing” matches nothing here"
    press(app, "Undo")
    mark(app, "HAT15")
    assert "'HAT15' is not among the facts that were found. Did you mean 'HAT157'?" in words(app)
    assert param(app, "strike") == []
    mark(app, "157")
    assert param(app, "strike") == ["157"]
    assert "26 needed facts" in words(app)
    mark(app, "hat157")
    assert param(app, "strike") == ["157", "HAT157"]


@pytest.mark.parametrize("tab", ["Misses", "Facts by policy"])
def test_a_miss_is_marked_where_it_is_listed(monkeypatch, tab):
    spec = "window:max_messages=4"
    app = visit("compare", upload=uploaded(orders(3, 4)), policy=spec, run=spec)
    app.session_state["compare_tab"] = tab
    before = "used 48250" if tab == "Misses" else "<b>48213"
    click(app.run(), monkeypatch, "Mark as not a fact", before)
    assert param(app, "strike") == ["48250"]
    assert "2 needed facts" in words(app)


@pytest.mark.parametrize("is_restarted", [True, False])
def test_uploading_the_same_files_again_keeps_what_was_set(is_restarted):
    app = upload(visit("compare", policy="window:max_tokens=200"), a=NEAR, b=orders(2, 2))
    app.query_params.update(fact="noted", strike="48213", size="900")
    address = dict(app.run().query_params)
    if is_restarted:
        st.cache_resource.clear()
        app = visit("compare", **address)
        assert "upload it again" in words(app)
    upload(app, b=orders(2, 2), a=NEAR)
    assert (dict(app.query_params), list(app.error)) == (address, [])
    assert labelled(app.button, "Facts (2)")


def test_facts_stay_with_their_own_source():
    app = upload(visit("compare", policy="window:max_tokens=200"), a=NEAR)
    app.query_params.update(strike="48213", keep="80")
    first = app.run().selectbox(key="compared").value
    upload(app, b=orders(2, 2))
    assert (param(app, "strike"), param(app, "keep")) == ([], ["80"])
    app.selectbox(key="compared").select(first).run()
    assert param(app, "strike") == ["48213"]


def test_several_files_are_compared_together_and_a_bad_one_costs_only_itself():
    spec, few, many = "window:max_messages=4", orders(1, 4), [*told("Hello."), *orders(3, 4)]
    app = upload(visit("compare", policy=spec), few=few, bad=b"\0{", many=many, twin=few)
    assert "From 2 conversations" in words(app.run())
    assert "bad.json was left out." in words(app)
    assert "twin.json was left out: it is the same as few.json." in words(app)
    assert app.selectbox(key="compared").value.startswith("few.json and 1 more file")
    for link in links(app):
        there = visit("inspect", **link)
        assert ("few" if link["step"] == "5" else "many") in there.selectbox(key="source").value
        assert "Last seen at turn" in words(there)
    assert len(links(app)) == 4

    address = runs_in_explore(app)[spec]
    assert (address["policy"], address["step"]) == ([spec], ["6"])
    there = visit("explore", **address)
    assert ("many" in there.selectbox(key="source").value, list(there.error)) == (True, [])


def test_files_that_are_all_bad_are_each_named_and_change_nothing():
    app = upload(visit("compare", upload=uploaded(NEAR), policy="keep-all"), a=b"\0", b=b"")
    assert re.findall(r"(\w)\.json was left out", words(app)) == ["a", "b"]
    assert "100 steps" in words(app)


def test_a_run_without_misses_opens_in_explore_at_the_largest_prompt():
    digest, spec = uploaded(orders(1, 2), orders(2, 2), orders(1, 1)), "lru:max_tokens=900"
    assert runs_in_explore(visit("compare", upload=digest, policy=spec))[spec] == {
        "upload": [f"{digest}.2"],
        "policy": [spec, "clairvoyant:max_tokens=900"],
        "step": ["6"],
    }


def test_the_runs_sort_by_value_either_way(monkeypatch):
    specs = [f"window:max_messages={count}" for count in (4, 20, 2)]
    app = visit("compare", upload=uploaded(NEAR), policy=specs)
    rising = [specs[2], specs[0], specs[1], "keep-all"]
    click(app, monkeypatch, "Input tokens")
    assert (list(runs_in_explore(app)), param(app, "sort")) == (rising, ["input"])
    click(app, monkeypatch, "Input tokens")
    assert list(runs_in_explore(app)) == rising[::-1]
    assert not app.dataframe  # Its toolbar would offer user text as CSV.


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


def test_use_it_stays_on_the_advice_and_warns_of_any_other_run():
    poor = "window:max_messages=2"
    app = visit("compare", upload=uploaded(NEAR), policy=["window", poor], run=poor)
    assert app.code[0].value == re.search(r"<code>(.*?)</code>", markup(app))[1] != poor
    assert "not the advised run" not in words(app)
    runs = labelled(app.selectbox, "Run to use")
    runs.select(next(each for each in runs.options if "2 messages" in each)).run()
    assert app.code[0].value == poor
    assert "This is not the advised run. It keeps 0% of the facts, and the goal is 95%." in words(
        app
    )


def test_use_it_warns_when_no_run_will_do_and_never_offers_clairvoyant():
    spec = "clairvoyant:max_tokens=300"
    app = visit("compare", upload=uploaded(NEAR), policy=spec, limit="50", use=spec)
    assert app.code[0].value == "keep-all"
    assert len(labelled(app.selectbox, "Run to use").options) == 1
    assert re.search("No run meets the goal.* would fail: over the context limit", words(app))


def test_no_label_stands_among_the_points():
    for chart in visit("compare", upload=uploaded(NEAR), policy="window").get("plotly_chart"):
        figure = json.loads(chart.proto.spec)
        assert not any("text" in trace["mode"] for trace in figure["data"])
        advised, goal = figure["layout"]["annotations"]
        assert (advised["yref"], advised["y"], advised["yanchor"]) == ("paper", 1, "bottom")
        assert (goal["xref"], goal["x"], goal["xanchor"]) == ("paper", 1, "left")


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
