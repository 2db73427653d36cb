import json
from collections import Counter

import pytest

from memory_core.analysis.asking import Asker
from memory_core.analysis.compare import answer_check as checking
from memory_core.analysis.compare.answer_check import Difference, Outcome
from memory_core.models.openai_model import OpenAIModel
from tests.compare.conftest import compared, orders
from tests.mock_openai import KEY, MODEL, MockOpenAI
from tests.talk import call, result, user
from tests.test_cli import run

POLICY = "window:max_messages=4"
CHAT = orders(6, 3)


def repeats_the_oldest(messages):
    """A model whose reply has all the numbers that its prompt has."""
    words = (word for message in messages for word in message["content"].split())
    return "I see " + " ".join(word for word in words if word[0].isdigit())


@pytest.fixture(scope="module")
def comparison():
    return compared(CHAT, POLICY)


def sampled(comparison, most):
    return checking.sample_steps(comparison, checking.row_to_check(comparison), most)


def test_misses_and_other_steps_are_drawn_in_turn_and_always_alike(comparison):
    probes = sampled(comparison, 6)
    assert [probe.is_miss for probe in probes] == [True, False] * 3
    assert [probe.seq for probe in sampled(comparison, 8)][:6] == [probe.seq for probe in probes]
    for probe in sampled(comparison, 1000):
        assert probe.whole.messages == CHAT[: probe.seq] != probe.under_policy.messages


def test_a_model_that_needs_the_lost_value_differs_at_the_misses_only(comparison):
    probes, asker = sampled(comparison, 12), Asker(repeats_the_oldest)
    for request in checking.quote(probes, asker, "unknown", comparison.terms, 1).requests:
        asker.ask(request)
    outcomes = list(checking.outcomes_of(probes, asker.answers))
    assert checking.table_of(outcomes) == [
        ("With a miss", "6", "0 of 6 (0%)", "0 of 6 (0%)", "6 of 6 (100%)", "0 of 6 (0%)"),
        ("Without", "6", *["0 of 6 (0%)"] * 4),
    ]
    assert "more than chance" in checking.conclusion(outcomes)


def test_a_model_that_differs_from_itself_as_often_shows_no_effect():
    changed, same = Difference(True, False), Difference(False, False)
    outcomes = [Outcome(True, changed, changed)] * 9 + [Outcome(True, changed, same)] * 4
    assert "at 13 of 13 steps. Keep-all differed from itself at 9. With so few steps" in (
        checking.conclusion(outcomes)
    )


def test_the_cap_in_dollars_leaves_out_the_last_steps(comparison):
    probes, asker = sampled(comparison, 6), Asker(repeats_the_oldest)
    whole = checking.quote(probes, asker, "gpt-4o", comparison.terms, 100)
    read = sum(request.tokens for request in whole.requests)
    written = sum({x: probe.reply_tokens for probe in probes for x in probe.requests}.values())
    assert whole.dollars == pytest.approx((read * 2.5 + written * 10) / 1e6)
    half = checking.quote(probes, asker, "gpt-4o", comparison.terms, whole.dollars / 2)
    assert 0 < half.dollars <= whole.dollars / 2
    assert half.probes == probes[: 6 - half.over_cap]
    assert "The cap in dollars leaves out" in half.sentence(OpenAIModel("gpt-4o", api_key=""))


@pytest.fixture
def mock(monkeypatch):
    with MockOpenAI() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server


@pytest.fixture
def command(tmp_path):
    (tmp_path / "chat.json").write_text(json.dumps(CHAT), encoding="utf-8")
    return "compare", tmp_path / "chat.json", "--policy", POLICY, "--model", MODEL


def test_the_command_says_what_it_sends_and_never_pays_for_a_reply_again(mock, command, home):
    text = " ".join(run(*command, "--max-steps", 2).stdout.decode().split())
    assert "2 steps, 1 of them with a miss. This sends 6 prompts of" in text
    assert "differed from keep-all's at 0 of 2 steps" in text
    sent = Counter(json.dumps(body["messages"]) for body in mock.requests)
    assert sorted(sent.values()) == [1, 1, 2, 2]

    last = json.loads(run(*command, "--max-steps", 3, "--json").stdout.splitlines()[-1])
    # Under the policy, the second miss has the very prompt that the first had.
    assert (last["answer_check"], len(last["steps"]), len(mock.requests)) == (POLICY, 3, 8)
    files = list((home / "answers").rglob("*.json"))
    assert len(files) == 8
    assert not any(file.stat().st_mode & 0o077 for file in files)


def test_a_run_without_its_tool_definitions_is_not_sent(mock, command):
    command[1].write_text(json.dumps([user(), call("1"), result("1"), *CHAT]), encoding="utf-8")
    assert b"Add the definitions with --tools." in run(*command).stderr
    assert mock.requests == []


def test_a_failing_endpoint_is_given_up_on_and_named(mock, command):
    mock.mode = "429"
    done = run(*command)
    assert (done.returncode != 0, len(mock.requests)) == (True, 3)
    assert "3 prompts got no reply." in done.stderr.decode()
