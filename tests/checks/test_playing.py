import json
import tempfile

import pytest

from memory_core import InvalidInput, Memory, ModelError, quoting_reader
from memory_core.scenarios.checking import check
from memory_core.scenarios.playing import FillerTalk, PlayOptions, play
from memory_core.scenarios.reading import classic_files, read_path, read_scenarios
from tests.checks.scenarios import ASK, EXAMPLE, causes, checked, history, scenario, steps
from tests.talk import TOOLS, assistant, system, user

TOLD = "- user: My code is QX4471.\n"
LOST = f"{TOLD}- filler: 20\n"


def test_the_example_fails_under_a_window_and_passes_under_hybrid():
    example = scenario(EXAMPLE)
    assert check(example, "hybrid:max_tokens=300").passed
    failed = check(example, example.policies[0])
    assert [each.expectation.key for each in failed.failures] == [
        "prompt_contains",
        "reply_contains",
    ]
    eviction = failed.timelines["main"].past.evictions[0]
    assert eviction.seq == 1
    assert failed.failures[0].explanation.startswith(
        f"0048213 was said at turn 1 and l{eviction.explanation[1:]}"
    )
    assert not any(step.observed for step in failed.timelines["main"].past.steps)


@pytest.mark.parametrize("in_chinese", [False, True])
def test_filler_is_about_40_tokens_a_turn_and_always_the_same(in_chinese):
    talk = list(FillerTalk(in_chinese, ()).turns(100))
    assert talk == list(FillerTalk(in_chinese, ()).turns(100))
    tokens = sum(message.tokens for message in Memory().conversation("c").add(talk))
    assert 36 <= tokens / 100 <= 44


def test_filler_goes_on_in_the_scenarios_language_and_avoids_what_is_sought():
    said = [m["content"] for m in history("- filler: 2\n- filler: 2\n")[:8]]
    assert len(set(said)) == 8
    assert "天空" in history("- user: 你好\n- filler: 1\n")[2]["content"]
    result = checked("- filler: 80\n- user: Hi\n  expect: {prompt_contains: [sky, Water]}")
    assert [each.cause for each in result.verdicts] == ["unsaid", "unsaid"]


def test_calls_come_in_rounds_before_the_reply():
    made = history("""\
        - user: Where?
          calls:
            - {name: one, result: first}
            - [{name: two, arguments: '{"n": 2}', result: second}, {name: three}]
          assistant: Here.
        """)
    assert [m["role"] for m in made[:6]] == ["user", *["assistant", "tool"] * 2, "assistant"]
    assert [each["function"]["name"] for each in made[3]["tool_calls"]] == ["two", "three"]
    assert made[4]["tool_call_id"] == made[3]["tool_calls"][0]["id"] != made[2]["tool_call_id"]


@pytest.mark.parametrize(
    "pinning", [f"{TOLD}  pin: true\n- filler: 20\n", f"{LOST}- pin: qx4471\n"]
)
def test_a_pin_keeps_a_turn_where_the_policy_has_pins(pinning):
    assert checked(pinning + ASK, "window:max_tokens=200").passed
    result = checked(pinning + ASK, "spring-ai:max_messages=6")
    assert (causes(result), result.notes) == (
        ["lost"],
        ["The policy spring-ai has no pins, so nothing was pinned."],
    )


@pytest.mark.parametrize("step", ["clear: true", "clear", "clear:"])
def test_clear_forgets(step):
    [failure] = checked(f"{TOLD}- {step}\n{ASK}").failures
    assert failure.explanation.startswith(
        "QX4471 was said at turn 1 and left at turn 1: the memory was cleared."
    )


def test_time_passes_only_by_waiting():
    assert checked(f"{LOST}- wait: 59m\n{ASK}", "window:max_age=1h").passed
    [failure] = checked(f"{TOLD}- wait: 2h\n{ASK}", "window:max_age=1h").failures
    assert "2 hours old, over the limit of 1 hour" in failure.explanation


def test_reopening_reads_a_real_file_and_leaves_none(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    seen = []

    def model(messages):
        seen.extend(path.read_bytes() for path in tmp_path.glob("*/*.db"))
        return quoting_reader(messages)

    text = f"{TOLD}  assistant: Yes.\n- reopen: true\n- conversation: later\n{ASK}"
    result = checked(text, "summary:max_tokens=300,profile=true", "owner: k", model=model)
    assert b"My code is QX4471." in seen[0]
    assert result.verdicts[0].explanation == "QX4471 is in the profile."
    assert list(tmp_path.iterdir()) == []


def test_owners_have_their_own_conversations_and_each_opens_with_the_system_message():
    text = f"{TOLD}- owner: b\n- user: Hi\n- conversation: b2\n- user: Ho\n- owner: a\n{ASK}"
    played = play(steps(text, "owner: a\nsystem: Be brief."), "keep-all")
    pasts = {name: each.past for name, each in played.timelines.items()}
    assert {name: (past.owner, past.state.turn) for name, past in pasts.items()} == {
        "main": ("a", 2),
        "b": ("b", 1),
        "b2": ("b", 1),
    }
    assert all(past.messages[0].to_openai() == system() for past in pasts.values())


def test_it_starts_from_a_transcript_with_its_pauses(tmp_path):
    rows = ["user,My code is QX4471.,2020-01-01 10:00", "user,Hello,2020-01-01 13:00"]
    (tmp_path / "t.csv").write_text("\n".join(["role,content,time", *rows]), encoding="utf-8")
    (tmp_path / "s.yaml").write_text(f"steps:\n- transcript: t.csv\n{ASK}", encoding="utf-8")
    [found] = read_path(tmp_path / "s.yaml")
    assert check(found, "window:max_age=4h").passed
    assert causes(check(found, "window:max_age=2h")) == ["lost"]


def test_one_of_several_conversations_must_be_chosen(tmp_path):
    chats = ([user("No."), assistant()], [user("It is QX4471."), assistant()])
    lines = "\n".join(json.dumps({"messages": chat}) for chat in chats)
    (tmp_path / "t.jsonl").write_text(lines, encoding="utf-8")
    path = tmp_path / "s.yaml"
    path.write_text(f"steps:\n- transcript: t.jsonl\n{ASK}", encoding="utf-8")
    with pytest.raises(InvalidInput, match=r"line 2: t\.jsonl has 2 conversations"):
        read_path(path)
    path.write_text(f"steps:\n- transcript: t.jsonl\n  number: 2\n{ASK}", encoding="utf-8")
    assert check(read_path(path)[0], "keep-all").passed


@pytest.mark.parametrize("name", classic_files())
def test_the_prompt_that_is_judged_is_the_one_that_the_model_got(name):
    [found] = read_scenarios(f"tools: '{json.dumps(TOOLS)}'\n{classic_files()[name]}", name)
    for policy in found.policies:
        got = []
        played = play(
            found, policy, PlayOptions(lambda m, got=got: got.append(m) or quoting_reader(m))
        )
        last_steps = [
            step
            for say, conversation, seqs, _ in played.turns
            for step in played.timelines[conversation].past.steps
            if say.assistant is None and step.seq == seqs[-1] and not step.too_large
        ]
        assert got == [step.prompt.messages for step in last_steps]
        assert all(step.prompt.tools == TOOLS for step in last_steps)


def test_a_models_summary_is_waited_for():
    def model(messages):
        return "Noted." if len(messages) > 2 else "The code is QX4471."

    result = checked(LOST + ASK, "summary:max_tokens=300,summariser=model", model=model)
    assert "is in the summary" in result.verdicts[0].explanation
    assert {each.summariser for each in result.timelines["main"].past.summaries} >= {"model"}


def test_repeats_give_a_rate_and_keep_the_first_failure():
    replies = iter(["QX4471", "Who knows?", "QX4471", "No idea."])
    asked = steps(f"{TOLD}  assistant: Yes.\n- user: Code?\n  expect: {{reply_contains: QX4471}}")
    result = check(asked, "keep-all", PlayOptions(lambda _: next(replies)), repeat=4)
    assert (result.passed, result.rate) == (False, "2 of 4 runs passed (50%)")
    assert "Who knows?" in result.failures[0].explanation


def test_a_model_that_fails_is_no_verdict():
    def model(_):
        raise ModelError("It is down.")

    result = checked(ASK, model=model)
    assert (result.word, result.error, result.verdicts) == ("ERROR", "It is down.", [])
