import subprocess
import sys
from dataclasses import replace
from importlib.resources import files

import pytest

from memory_core.analysis.compare.comparison import compare
from memory_core.analysis.compare.rows import dollars, percent
from memory_core.analysis.compare.search import Plan
from memory_core.errors import InvalidInput
from tests.analysis.runs import chores, command_run, tool_run
from tests.compare.conftest import compared, orders
from tests.talk import assistant, small_talk, system, told, user
from tests.transcripts.call_logs.logs import only, row

NEAR = orders(25, 3)
ECHOES = [say(f"Order {48213 + n}") for n in range(30) for say in (user, assistant)]
FAR = [*(m for n in range(25) for m in told(f"Order {48213 + n}.")), *small_talk(10), user("List?")]
FAR += [assistant(" ".join(f"Order {48213 + n}." for n in range(25)))]


def test_the_search_finds_the_least_budget_to_within_a_tenth():
    advice = compared(NEAR, "window", search=True, keep=1).advice
    budgets = tuple(range(60, 160))
    least = min(
        r.budget for r in compared(NEAR, "window", budgets=budgets).rows[1:] if not r.missed
    )
    assert advice.verdict == "policy"
    assert least <= advice.row.budget <= least * 1.1
    assert advice.headline == f"Use Sliding window at {advice.row.budget} tokens."


def test_the_advice_is_the_cheapest_of_all_the_valid_runs_that_do():
    found = compared(NEAR, search=True)
    doing = [row for row in found.rows if row.is_valid and row.keeps(0.95) and not row.is_reference]
    assert {row.family.partition(":")[0] for row in found.rows} == {
        "keep-all", "window", "summary", "recall", "hybrid", "ranked", "lru", "clairvoyant",
    }  # fmt: skip
    assert found.advice.row.relative_cost == min(row.relative_cost for row in doing) < 1


def test_a_cheap_policy_with_invalid_prompts_is_not_advised():
    found = compared(NEAR, "spring-ai-1:max_messages=8", "window:max_messages=12")
    _, invalid, valid = found.rows
    assert (invalid.missed, invalid.is_valid) == ([], False)
    assert invalid.relative_cost < valid.relative_cost
    assert found.advice.row is valid


def test_it_may_be_to_keep_everything():
    advice = compared(FAR, "window", search=True, keep=1).advice
    assert (advice.verdict, advice.advised.spec) == ("keep_all", "keep-all")


def test_keeping_everything_comes_with_the_cheapest_limit_that_does():
    specs = "window:max_tokens=50", "window:max_tokens=9000", "window:keep_first=1"
    assert compared(FAR, specs[0], specs[2]).advice.otherwise == ""
    assert compared(FAR, *specs).advice.otherwise == (
        "If you need a limit, use Sliding window at 9,000 tokens. It keeps 100% of 25 needed "
        "facts, at 100% of the cost."
    )


def test_it_may_be_that_none_does():
    advice = compared(FAR, "window", search=True, context_limit=400).advice
    assert (advice.verdict, advice.advised, advice.row.budget) == ("none", None, 400)
    assert "over the model's context limit" in advice.detail


@pytest.mark.parametrize("chat", [orders(19, 3), ECHOES])
def test_few_facts_or_only_echoes_are_too_little_evidence(chat):
    advice = compared(chat, "window", search=True).advice
    assert (advice.verdict, advice.row) == ("too_little_evidence", None)


def test_an_added_fact_must_be_kept_whatever_the_share():
    chat = [*told("Never refund to my card."), *NEAR]
    specs = "window:max_tokens=200", "window:max_tokens=220,keep_first=1"
    assert compared(chat, *specs).advice.row.spec == specs[0]
    assert compared(chat, *specs, facts=["refund to my card@90"]).advice.row.spec == specs[1]


def test_a_stopped_comparison_goes_on_without_running_anything_twice():
    first = compared(NEAR, "keep-all")
    plan, seen = Plan(("window", "summary"), (100, 200), search=False), []

    def stop_at_summary(share, words):
        seen.append((share, words))
        if words.startswith("Summary"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare(first.study, first.terms, plan, stop_at_summary)
    assert [share for share, _ in seen] == sorted(share for share, _ in seen)
    seen.clear()
    compare(first.study, replace(first.terms, keep=0.5), plan, lambda *told: seen.append(told))
    assert {words for _, words in seen} == {"Summary · 100 tokens", "Summary · 200 tokens"}
    assert seen[-1][0] == 1


def test_a_clock_amid_the_instructions_is_replayed_without_them():
    rows = [
        row([system(f"Rent out boats. It is 09:{seq:02}. Be brief."), *NEAR[:seq]], NEAR[seq])
        for seq in range(1, 20, 2)
    ]
    [conversation] = compared([only(*rows)], "keep-all").study.conversations
    sent = str(conversation.keep_all.steps[-1].prompt.messages)
    assert (sent.count("Rent out boats"), sent.count("It is 09:")) == (1, 1)


@pytest.mark.parametrize("in_system", [True, False])
def test_a_saving_that_needs_the_context_moved_says_so(in_system):
    rules, rows = "You are a support agent for a shop. Answer briefly, and never guess.", []
    for seq in range(1, len(NEAR), 2):
        context = f"Context:\nLeaflet {seq} is about parcels and their wrapping."
        opening, question = f"{rules}\n\n{context}", NEAR[seq - 1]["content"]
        if not in_system:
            opening, question = rules, f"{context}\n\nQuestion: {question}"
        rows.append(row([system(opening), *NEAR[: seq - 1], user(question)], NEAR[seq]))
    found = compared([only(*rows)], "keep-all")
    assert "what was really sent cost $" in found.advice.detail
    assert ("needs one more change" in found.advice.detail) == in_system
    assert any("early in its prompts" in each for each in found.assumptions) == in_system


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        ({"policies": ("as-observed",)}, "no policy to run"),
        ({"budgets": (0,)}, "at least 1 token"),
        ({"policies": ("spring-ai",), "budgets": (500,)}, "can take a budget"),
    ],
)
def test_a_plan_that_cannot_run_is_refused(plan, cause):
    with pytest.raises(InvalidInput, match=cause):
        Plan(**plan)


def test_figures_are_never_rounded_up_to_a_goal():
    assert list(map(percent, (0.9499, 0.9999, 1, 0.001, 0.29))) == [
        "94.9%",
        "99.9%",
        "100%",
        "<1%",
        "29%",
    ]
    assert list(map(dollars, (0, 0.012345, 1234.5))) == ["$0.00", "$0.0123", "$1,234.50"]


def test_an_amount_that_rounds_up_still_has_three_figures():
    assert [dollars(each) for each in (0.0099996, 0.9996)] == ["$0.0100", "$1.00"]


def test_one_task_and_many_tool_calls_are_evidence_enough():
    found = compared(tool_run(*chores(40)), "window", search=True)
    assert (found.evidence.far_needs, found.advice.verdict) == (37, "policy")


def test_a_result_that_is_used_at_once_tests_no_memory():
    rounds = [(f"cat shop/f{n}x.py", f"shop/f{n + 1}x.py") for n in range(30)]
    assert compared(tool_run(*rounds), "keep-all").evidence[:2] == (29, 0)


def test_a_policy_that_loses_the_task_is_not_advised():
    run = command_run(*chores(40))
    found = compared(run, "window:max_tokens=300", "window:max_tokens=350,keep_first=1")
    _, loses, keeps = found.rows
    assert (loses.missed, keeps.steps_without_task) == ([], 0)
    assert loses.steps_without_task > 0
    assert loses.relative_cost < keeps.relative_cost
    assert found.advice.row is keeps
    assert found.advice.detail.startswith("It keeps the task and 100% of")
    assert found.advice.detail.endswith("The full spec is window:max_tokens=350,keep_first=1.")
    assert not any(row.steps_without_task for row in compared(run, budgets=(350,)).rows)


def test_a_policy_that_reads_ahead_is_never_advised():
    sample = files("memory_core.scenarios.transcripts") / "coding-agent.jsonl"
    arguments = [str(sample), "--keep", "0.5", "--context-limit", "9000", "--policy"]
    advice = {}
    for name in ("ranked", "clairvoyant"):
        command = [sys.executable, "-m", "memory_core.cli", "compare", *arguments]
        advice[name] = subprocess.run(
            [*command, f"{name}:max_tokens=6000"], capture_output=True, encoding="utf-8"
        ).stdout
    assert "Use Ranked" in advice["ranked"]
    assert "No policy meets the goal" in advice["clairvoyant"]
