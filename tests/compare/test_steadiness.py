"""Asking for less does not make the advice dearer."""

from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import pytest

from memory_core.analysis.compare.budget_search import ladder
from memory_core.analysis.compare.comparison import compare, explain_misses
from memory_core.analysis.compare.search import Plan
from memory_core.transcripts import Transcript, open_file
from tests.compare.conftest import compared, orders

POLICIES = ("ranked:evict_to=0.6", "summary")


@pytest.fixture(scope="module")
def first():
    sample = files("memory_core.scenarios.transcripts") / "planning.jsonl"
    return compared(list(open_file(sample)), *POLICIES, search=True, miss_rate=0.1)


def again(first, budgets=(), **terms):
    return compare(first.study, replace(first.terms, **terms), Plan(POLICIES, budgets))


def test_a_lower_share_is_never_dearer(first):
    costs = [again(first, keep=n / 100).advice.row.cost.dollars for n in range(100, 82, -1)]
    assert costs == sorted(costs, reverse=True)
    assert costs[0] > costs[-1]


@pytest.mark.parametrize("value", ["Auckland", "Winifred"])
def test_striking_a_missed_fact_keeps_the_earlier_advice_in_the_table(first, value):
    after = again(first, struck=frozenset([value]))
    assert len(after.counted) < len(first.counted)
    assert first.advice.row.spec in [row.spec for row in after.rows]
    assert after.advice.row.cost.dollars <= first.advice.row.cost.dollars


def test_typed_budgets_do_not_steer_the_search_and_the_answer_accounts_for_them(first):
    typed = again(first, budgets=(3000, 8000))
    assert {row.spec for row in first.rows} < {row.spec for row in typed.rows}
    assert typed.advice.row.spec == first.advice.row.spec == "summary:max_tokens=2500"
    assert typed.advice.notes[-1] == (
        "The search tries budgets besides yours, and found 2,500. Of yours, Summary · 3,000 tokens "
        "meets the goal for least, $0.0470."
    )


def test_striking_a_fact_does_not_change_which_conversations_are_held_out():
    chats = [Transcript("", orders(n + 1, 2)) for n in range(9)]
    before, after = (
        compared(chats, "window", search=True, struck=frozenset(x)) for x in ([], ["48213"])
    )
    assert after.conversations_with_needs == 8
    assert after.choice.held_out == before.choice.held_out == 3
    assert after.choice.tested.input_tokens == before.choice.tested.input_tokens


def test_the_guide_quotes_the_default_samples_advice_and_one_of_its_misses(first):
    guide = (Path(__file__).parents[2] / "docs/guide/choose-a-policy.md").read_text("utf-8")
    row = first.advice.row
    assert f"--policy {row.spec}" in guide
    assert any(miss.sentence in guide for miss in explain_misses(first.study, row.spec, row.missed))


def test_the_ladder_has_both_ends_and_round_numbers_between():
    assert ladder(850, 1300) == [850, 900, 1000, 1100, 1200, 1300]
