import json

import pytest

from memory_core import quoting_reader
from memory_core.analysis.explore.exploration import Exploration
from memory_core.errors import InvalidInput
from memory_core.ui.explore import pieces, requests
from memory_core.ui.explore.viewer import offline_page
from tests.pages.conftest import labelled, visit, words
from tests.talk import small_talk, told


def sent(app):
    """The pieces that the page has given the viewer, by id."""
    feeds = [x.proto for x in app.get("bidi_component") if "piece" in x.proto.component_name]
    return {piece["id"]: json.loads(piece["json"]) for piece in (json.loads(x.json) for x in feeds)}


def rows(app):
    found = sent(app)
    return [row | found.get(row["id"], {}) for row in found["plan"]["rows"]]


def specs(app):
    return [row["hint"].partition("\n")[0] for row in rows(app)]


def points(app):
    return [point for id, some in sent(app).items() if id.startswith("points") for point in some]


@pytest.fixture
def chat(memory):
    chat = memory.conversation("c")
    chat.add(*told("My locker code is 48213."), *small_talk(6))
    return chat


def test_it_opens_on_the_agent_run_with_four_rows_and_their_curves():
    app = visit("explore")
    titles = ["Sliding window", "Least recently mentioned", "Ranked", "Clairvoyant"]
    assert [row["title"] for row in rows(app)] == titles
    assert rows(app)[0]["misses"] > rows(app)[-1]["misses"] > 0
    assert len(points(app)) == 4 * len(sent(app)["plan"]["budgets"])


def test_the_budget_redraws_every_row_that_has_no_limit_of_its_own(chat):
    policies = ["window", "lru:max_tokens=70", "langchain-summary", "window:max_messages=4"]
    app = visit("explore", conversation="c", policy=policies, budget="100")
    labelled(app.slider, "Budget").set_value(150).run()
    assert app.query_params["budget"] == "150"
    assert specs(app) == [
        "window:max_tokens=150",
        "lru:max_tokens=70",
        "langchain-summary:trigger=150",
        "window:max_messages=4",
    ]
    assert [row["has_curve"] for row in rows(app)] == [True, False, True, False]
    assert rows(app)[3]["title"] == "Sliding window (2)"


def test_a_link_of_whole_specs_gives_the_budget(chat):
    policies = ["window:max_tokens=80", "ranked:max_tokens=80", "lru:max_tokens=50"]
    app = visit("explore", conversation="c", policy=policies)
    assert labelled(app.slider, "Budget").value == 80
    labelled(app.slider, "Budget").set_value(120).run()
    assert specs(app) == ["window:max_tokens=120", "ranked:max_tokens=120", "lru:max_tokens=50"]


@pytest.mark.parametrize(
    ("params", "said"),
    [
        ({"policy": ["windw", "lru"]}, "windw"),
        ({"budget": "lots"}, "not 'lots'"),
        ({"step": "999"}, "no step '999' here; the last is 7"),
        ({"budget": "0"}, "from 1 to"),
        ({"policy": ["lru"] * 7}, "the first 6 are shown"),
    ],
)
def test_a_bad_part_of_a_link_is_named_and_the_rest_is_shown(chat, params, said):
    app = visit("explore", conversation="c", **params)
    assert said in words(app)
    assert all(row["steps"] for row in rows(app))


def test_a_conversation_without_a_step_says_so(memory):
    assert "No such conversation is stored" in words(visit("explore", conversation="c"))
    memory.conversation("c").add(told("Hello")[0])
    assert "no reply yet" in words(visit("explore", conversation="c"))


def test_only_a_record_has_an_observed_row(chat):
    assert "As observed" not in [row["title"] for row in rows(visit("explore", conversation="c"))]
    chat.send("What is my locker code?", quoting_reader)
    first = rows(visit("explore", conversation="c"))[0]
    assert (first["title"], first["number"], first["misses"]) == ("As observed", None, 0)


def test_a_policy_that_fails_costs_only_its_row(chat, monkeypatch):
    past = Exploration.past

    def failing(self, spec, tick):
        if spec.startswith("lru"):
            raise InvalidInput("The plugin broke.")
        return past(self, spec, tick)

    monkeypatch.setattr(Exploration, "past", failing)
    errors = [row.get("error") for row in rows(visit("explore", conversation="c"))]
    assert errors == [None, "The plugin broke.", None, None]


def test_stopped_work_is_not_done_until_the_budget_moves(chat):
    app = visit("explore", conversation="c", budget="100")
    app.session_state["stopped"] = [requests.WORK]
    app.query_params["policy"] = ["window", "largest"]
    app.run()
    assert ["steps" in row for row in rows(app)] == [True, False]
    labelled(app.slider, "Budget").set_value(120).run()
    assert all("steps" in row for row in rows(app))


def test_the_longest_texts_are_cut_to_bound_what_is_sent(memory, monkeypatch):
    monkeypatch.setattr(pieces, "_MOST_CHARACTERS", 2012)
    memory.conversation("c").add(*told("a" * 500), *told("b" * 5000))
    found = sent(visit("explore", conversation="c"))
    messages = found[found["plan"]["history"]]["messages"]
    assert [(len(m["text"]), m["is_cut"]) for m in messages[::2]] == [(500, False), (1500, True)]


def test_no_text_can_end_the_script_of_the_file():
    page = offline_page("<i>", [pieces.Piece("x", json.dumps("</script><!--<script>"))])
    assert "<i>" not in page.partition("<script>")[0]
    assert "<" not in page.rpartition("mountInFile(")[2].partition("</script>")[0]
    assert page.endswith("</script></html>")
