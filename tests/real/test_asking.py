"""Asking about a step, against a real server. The model's answers are too weak to be asserted."""

import pytest

from memory_core.analysis.asking import Asker, moment_at, request_of
from memory_core.analysis.compare import answer_check
from memory_core.analysis.misses import facts_of
from memory_core.analysis.replay import replay
from memory_core.analysis.reply_diff import diff_replies
from memory_core.analysis.timeline import Timeline
from memory_core.transcripts import Transcript
from tests.analysis.runs import chores, command_run, tool_run
from tests.compare.conftest import compared, orders
from tests.real.conftest import CONTEXT_TOKENS, NAME
from tests.talk import TOOLS, user

pytestmark = pytest.mark.real_models


@pytest.mark.parametrize(("run", "tools"), [(tool_run, TOOLS), (command_run, None)])
def test_a_prompt_beyond_the_context_fails_alone_and_a_shorter_one_is_compared(llama, run, tools):
    messages, seq = run(("cat notes", "word " * CONTEXT_TOKENS), *chores(5)), 13
    # Straight after a tool's result, this model says nothing at all.
    messages.insert(seq - 1, user("Which file will you read next?"))
    whole, short = (
        Timeline(replay(Transcript("", messages, tools=tools), policy))
        for policy in ("keep-all", "window:max_tokens=400")
    )
    requests = [request_of(moment_at(timeline, seq).step) for timeline in (whole, short)]
    asker = Asker(llama)
    failed, answer = map(asker.ask, requests)

    assert f"too long for the context of {NAME}" in str(failed.error)
    assert (answer.error, answer.report["model"]) == (None, NAME)
    assert 0 < answer.report["input_tokens"] < CONTEXT_TOKENS
    assert asker.unanswered(requests) == requests[:1]
    facts = facts_of(whole.past)
    needed = [need for need in facts.needed if need.step == seq]
    diff = diff_replies(answer.message, messages[seq], needed, facts, by_commands=not tools)
    assert [need.value for need in (*diff.used, *diff.unused)] == ["shop/ab.py"]


def test_a_comparison_s_sample_is_answered_and_not_asked_twice(llama):
    comparison, asker = compared(orders(1, 3), "window:max_messages=2"), Asker(llama)
    probes = answer_check.sample_steps(comparison, answer_check.row_to_check(comparison), 2)
    quote = answer_check.quote(probes, asker, NAME, comparison.terms, 1)
    assert [asker.ask(request).error for request in quote.requests] == [None] * 6
    outcomes = answer_check.outcomes_of(probes, asker.answers)
    assert [outcome.is_miss for outcome in outcomes] == [True, False]
    assert answer_check.quote(probes, asker, NAME, comparison.terms, 1).requests == []
