"""A plugin's policy joins the usual ones, or is named with the reason why not."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from memory_core import InvalidInput
from memory_core.analysis.compare import search
from memory_core.analysis.compare.comparison import compare
from memory_core.analysis.compare.search import Plan
from memory_core.policies import RecallSection, register, registry
from memory_core.ui.compare.report import answer_html
from tests.analysis.runs import chores, command_run
from tests.compare.conftest import compared, orders
from tests.policies.plugin_policies import Newest, Remembering, Smallest
from tests.test_cli import lines, run

PLUGINS = Path(__file__).parents[2] / "docs/plugin"
CHAT = orders(7, 3)


class Broken(Smallest):
    name = "broken"

    def choose(self, candidates, window):
        return candidates[0].size


class Embedding(Smallest):
    name = "embedding"
    sections = (RecallSection(semantic=True),)


@dataclass(frozen=True)
class Fussy(Smallest):
    name = "fussy"

    def __post_init__(self):
        raise InvalidInput("It needs a max_age.")


@pytest.fixture
def only(plugins, monkeypatch):
    def load(*policies):
        monkeypatch.setattr(registry, "_registered", {})
        monkeypatch.setattr(search, "USUAL", ("window", "summary"))
        for policy in policies:
            register(policy)

    return load


def test_the_command_runs_each_with_a_budget_or_as_it_is(tmp_path):
    (file := tmp_path / "chat.json").write_text(json.dumps(CHAT), encoding="utf-8")
    flags = [x for name in ("smallest.py", "last_turns.py") for x in ("--plugin", PLUGINS / name)]
    found = [x["policy"] for x in lines(run("compare", file, *flags, "--budget", 200, "--json"))]
    assert found[-2:] == ["last-turns", "smallest:max_tokens=200"]


def test_it_is_searched_and_shown_beside_the_answer_even_if_it_loses(only, monkeypatch):
    only(Newest, Remembering)
    monkeypatch.setattr(search, "_LARGE_STUDY", 0)
    found = compared(command_run(*chores(12)), search=True)
    shown = {row.spec.partition(":")[0]: row.spec for row in found.highlights}
    assert "keep_first=1" in shown["test-newest"]
    assert ("test-remembering" in shown, found.left_out) == (True, [])


@pytest.mark.parametrize(
    ("policy", "reason"),
    [(Broken, "no attribute"), (Embedding, "needs embeddings"), (Fussy, "needs a max_age")],
)
def test_one_that_cannot_run_is_named_and_the_rest_go_on(only, policy, reason):
    only(policy)
    found = compared(CHAT, search=True)
    [sentence] = found.left_out
    assert sentence.startswith(f"The policy {policy.name} was left out. ")
    assert reason in sentence
    assert reason in answer_html(found, 1)
    assert {row.spec.partition(":")[0] for row in found.rows} >= {"window", "summary"}
    assert not any(row.spec.startswith(policy.name) for row in found.rows)


def test_chosen_policies_are_the_only_ones_and_a_fault_in_one_is_an_error(only):
    only(Broken)
    assert "not among the policies that you chose" in compared(CHAT, "window").left_out[0]
    with pytest.raises(InvalidInput, match="no attribute"):
        compared(CHAT, "broken:max_tokens=100")


def test_stopping_during_a_plugins_run_is_not_its_fault(only):
    only(Smallest)
    first = compared(CHAT, "keep-all")

    def stop(_, words):
        if words.startswith(Smallest.title):
            raise InterruptedError

    with pytest.raises(InterruptedError):
        compare(first.study, first.terms, Plan(), stop)
