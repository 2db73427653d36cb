import json
import re

import pytest
import streamlit as st

from memory_core.analysis.compare.comparison import compare
from memory_core.ui.common import widgets
from memory_core.ui.common.workspace import workspace
from memory_core.ui.compare import first_answer
from tests.analysis.runs import chores, command_run
from tests.compare.conftest import orders
from tests.compare.test_accidents import FACT, chat
from tests.pages.comparing import NEAR, click, links, param, runs_in_explore, upload, uploaded
from tests.pages.conftest import labelled, markup, press, visit, words
from tests.talk import assistant, told, user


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
    assert "checked only if added as a fact" in words(app)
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


def test_use_it_says_when_a_run_keeps_its_facts_by_accident():
    spec, file = "window:max_tokens=80", uploaded(chat(*[70] * 12))
    app = visit("compare", upload=file, policy=spec, fact=FACT, use=spec)
    assert "It keeps old facts only because most new messages are too large" in words(app)


def test_no_label_stands_among_the_points():
    for chart in visit("compare", upload=uploaded(NEAR), policy="window").get("plotly_chart"):
        figure = json.loads(chart.proto.spec)
        assert not any("text" in trace["mode"] for trace in figure["data"])
        advised, goal = figure["layout"]["annotations"]
        assert (advised["yref"], advised["y"], advised["yanchor"]) == ("paper", 1, "bottom")
        assert (goal["xref"], goal["x"], goal["xanchor"]) == ("paper", 1, "left")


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
