"""A budget so small that every new turn is evicted keeps the old ones, but is no advice."""

import pytest

from memory_core.analysis.compare.search import Plan
from memory_core.cli.compare_output import print_for_people
from memory_core.ui.compare.runs import runs_html
from tests.compare.conftest import compared, sized
from tests.talk import assistant, system, told, user

FACT = "don't refund to my card"


def chat(*replies, opening=(f"Booking BK-77120. Please {FACT}.")):
    turns = [m for tokens in replies for m in (sized("user", 15), sized("assistant", tokens))]
    return [*told(opening), *turns, user("Which booking?"), assistant("BK-77120.")]


def test_a_window_that_stands_still_is_not_advised_and_the_reason_is_given(capsys):
    found = compared(chat(*[70] * 12), "window", budgets=(80, 250), facts=[FACT])
    _, still, sliding = found.rows
    assert (still.missed, still.by_accident, sliding.facts_kept) == ([], 1, 0)
    assert (found.advice.verdict, found.advice.limited) == ("keep_all", None)
    assert "80 tokens meets the goal only by accident" in found.advice.notes[0]
    assert runs_html(found).count("by accident") == 1
    print_for_people(found, Plan(search=False), 1, show_all=False)
    assert capsys.readouterr().out.count("keeps facts by accident") == 1


def test_a_search_does_not_end_on_such_a_budget():
    found = compared(chat(*[70] * 12), "window", search=True, facts=[FACT], context_limit=600)
    assert (found.advice.verdict, found.advice.row.own_by_accident) == ("none", 0)


@pytest.mark.parametrize(
    ("messages", "spec"),
    [
        (chat(10, 500, 10), "window:max_tokens=150"),
        (chat(*[70] * 12), "window:max_tokens=80,keep_first=1"),
        ([user("<cwd>/</cwd>"), *chat(*[70] * 12)], "window:max_tokens=80,keep_first=1"),
        ([system(f"Please {FACT}."), *chat(*[70] * 12)[2:]], "window:max_tokens=60"),
    ],
)
def test_one_huge_message_a_kept_turn_or_an_instruction_is_no_accident(messages, spec):
    assert compared(messages, spec, facts=[FACT]).advice.row.spec == spec


def test_a_larger_budget_that_fails_is_pointed_out():
    found = compared(chat(200), "window", budgets=(80, 230), facts=[FACT])
    assert found.advice.row.budget == 80
    assert "at 230 tokens this policy falls short" in " ".join(found.advice.notes)
