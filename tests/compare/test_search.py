import pytest

from memory_core.analysis.compare import search
from memory_core.analysis.compare.comparison import compare
from memory_core.analysis.compare.holdout import held_out, kept_interval
from memory_core.analysis.compare.search import Plan
from memory_core.transcripts import Transcript
from tests.analysis.runs import chores, command_run, tool_run
from tests.compare.conftest import compared, orders, sized
from tests.talk import assistant, system, told, user


def chats(*gaps):
    return [Transcript("", orders(8, gap)) for gap in gaps]


def notes(comparison):
    return " ".join(comparison.advice.notes)


def test_it_chooses_on_some_conversations_and_reports_on_the_rest():
    found = compared(chats(*[3] * 9), "window", search=True)
    assert "on 6 conversations and tested on the other 3, where it keeps 100%" in notes(found)
    assert {row.facts_needed for row in found.rows} == {72}
    few = notes(compared(chats(3, 3, 3), "window", search=True))
    assert few == "It has not been tested on other conversations. For that, bring 6 or more."


def test_a_choice_that_fails_on_the_rest_is_made_again_and_no_longer_called_tested():
    held = held_out(range(9))
    found = compared(chats(*(6 if n in held else 2 for n in range(9))), "window", search=True)
    assert found.choice.tested.kept_share == 0
    assert (found.advice.verdict, found.advice.row.missed) == ("policy", [])
    assert "A first choice, made on 6 conversations, did too badly on the other" in notes(found)
    assert "chosen on all 9, and has not been tested on others" in notes(found)


def test_a_search_passes_over_a_run_that_only_just_meets_the_goal():
    chat = [*orders(24, 2), *orders(1, 6)]
    chat[-14:] = [{**m, "content": m["content"].replace("48213", "77001")} for m in chat[-14:]]
    specs = "window:max_messages=6", "window:max_messages=16"
    named, searched = (compared(chat, *specs, search=each) for each in (False, True))
    assert (named.advice.row.spec, named.advice.row.kept_share) == (specs[0], 0.96)
    assert searched.advice.row.spec == specs[1]
    only = compared(chat, specs[0], search=True, context_limit=500)
    assert (only.advice.row.spec, "safe margin" in notes(only)) == (specs[0], True)


def test_misses_that_cluster_in_one_conversation_are_less_certain():
    even, clustered = kept_interval([(10, 100)] * 10), kept_interval([(100, 100), *[(0, 100)] * 9])
    assert clustered[0] < even[0] < 0.9 < even[1]
    assert kept_interval([(10, 100)] * 100)[0] > even[0]


def test_the_advice_has_room_for_a_message_twice_as_long():
    def chat(tokens):
        return [sized("user", tokens), assistant("Read."), *orders(25, 1)]

    spec = compared(chat(300), "window", search=True).advice.row.spec
    assert compared(chat(600), spec).rows[1].too_large == 0
    assert "little room" in notes(compared(chat(300), "window:max_tokens=320"))


def test_keeping_everything_is_not_advised_close_to_the_context_limit():
    chat = [*told("Order 90417."), *orders(25, 1), user("Which?"), assistant("90417.")]
    largest = compared(chat, "keep-all").rows[0].largest_prompt
    verdicts = [
        compared(chat, f"window:max_tokens={largest}", search=True, context_limit=n).advice.verdict
        for n in (largest + 1, largest * 2)
    ]
    assert verdicts == ["policy", "keep_all"]


@pytest.mark.parametrize("run", [command_run, tool_run])
def test_advice_for_an_agent_holds_on_a_longer_run_with_a_huge_output(run):
    found = compared(run(*chores(40)), search=True)
    huge = ("cat big.log", "\n".join(f"line {n} of the log" for n in range(2000)))
    _, row = compared(run(*chores(60), huge, *chores(3)), found.advice.row.spec).rows
    assert (found.advice.verdict, row.steps_without_task, row.too_large) == ("policy", 0, 0)
    assert found.rows[-1].is_reference
    assert found.highlights[:2] == [found.advice.row, found.rows[0]]
    assert sum(row.is_reference for row in found.highlights) == 1


def test_a_family_that_loses_the_task_is_not_advised_even_where_it_happens_to_keep_it():
    found = compared(command_run(*chores(40)), "window", search=True, budgets=(400, 90_000))
    assert {400, 90_000} <= {row.budget for row in found.rows}
    assert (found.advice.verdict, found.advice.limited) == ("keep_all", None)
    assert found.skipped == ["Sliding window is not advised at any budget: it loses the task."]


def test_a_run_that_only_uses_its_newest_result_gets_advice_with_a_warning():
    rounds = [(f"cat shop/f{n}x.py", f"shop/f{n + 1}x.py") for n in range(30)]
    found = compared(tool_run(*rounds), "window", search=True)
    assert (found.advice.verdict, "may need a larger budget" in notes(found)) == ("policy", True)
    short = compared(tool_run(*rounds[:5]), "window", search=True).advice
    assert (short.row, "Add a fact that it must not forget" in short.detail) == (None, True)


def test_added_facts_do_not_dilute_the_share():
    chat, spec = (
        [system("Be brief."), *orders(20, 1), *orders(25, 4)[-50:]],
        "window:max_messages=5",
    )
    plain, added = (compared(chat, spec, facts=facts) for facts in ([], ["Be brief"]))
    assert added.rows[1].kept_share == plain.rows[1].kept_share == 0.8
    assert added.rows[1].miss_share == plain.rows[1].miss_share
    assert added.advice.verdict == "keep_all"


def test_slow_policies_that_lose_are_stopped_early_with_the_reason(monkeypatch):
    monkeypatch.setattr(search, "_LARGE_STUDY", 0)
    found = compared([Transcript("", tool_run(*chores(20)))] * 12, search=True)
    assert not any(row.spec.startswith("hybrid") for row in found.rows)
    assert found.skipped[0].startswith("Summary was stopped after 2 conversations")
    assert found.skipped[-1] == "Summary + recall was not run: it combines policies that lost."


def test_a_first_answer_comes_before_the_other_policies_run():
    first, events = compared(orders(25, 3), "keep-all"), []
    plan = Plan(("window", "summary"))
    compare(first.study, first.terms, plan, lambda _, words: events.append(words), events.append)
    answer = next(n for n, each in enumerate(events) if not isinstance(each, str))
    assert events[answer].advice.verdict == "policy"
    assert not any("Summary" in words for words in events[:answer])


def test_a_held_out_conversation_over_the_context_limit_rules_out_keeping_everything():
    held = held_out(range(6))
    sources = [Transcript("", orders(40 if n in held else 4, 2)) for n in range(6)]
    found = compared(sources, "keep-all", search=True, context_limit=1000)
    assert (found.rows[0].is_valid, found.advice.verdict) == (False, "none")


def test_it_says_how_much_more_reading_ahead_would_keep(monkeypatch):
    monkeypatch.setattr(search, "USUAL", ("window",))
    chat = [*told("Order 90417."), *orders(25, 3), user("Which?"), assistant("Order 90417.")]
    found = compared(chat, search=True, keep=0.5)
    assert found.advice.row.missed
    assert "(Clairvoyant) would keep 100% at this budget." in notes(found)


def test_clearing_that_clears_nothing_is_pointed_out():
    spec = "langchain-clear-tools:trigger=100"
    found = [compared(run(*chores(20)), spec).assumptions for run in (command_run, tool_run)]
    assert ["cleared nothing" in " ".join(each) for each in found] == [True, False]
