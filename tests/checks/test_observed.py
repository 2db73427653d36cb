import pytest

from memory_core import InvalidInput, Memory, quoting_reader
from memory_core.engine.conversation import snapshot
from memory_core.scenarios.checking import check_observed
from memory_core.scenarios.observed import Observations, timelines_in
from tests.checks.scenarios import ASK, causes, steps
from tests.talk import assistant, user
from tests.transcripts.call_logs.logs import only, past, row

TOLD, QUESTION = "My code is QX4471.", "What is my code?"
SCENARIO = f"- user: {TOLD}\n- filler: 20\n{ASK}"


def logged(texts, window=100):
    """What an application with that many messages of memory would log."""
    rows, said = [], []
    for number, text in enumerate(texts):
        said.append(user(text))
        rows.append(row(said[-window:], f"Reply {number}."))
        said.append(assistant(f"Reply {number}."))
    return past(only(*rows))


def held(text, *pasts):
    timelines = timelines_in([("chat", each) for each in pasts], "the log")
    return check_observed(steps(text), Observations(timelines))


def test_it_judges_what_the_application_sent_whatever_talk_came_between():
    texts = [TOLD, "Nice day.", "Any news?", " what is  my CODE? "]
    assert held(SCENARIO, logged(texts)).passed
    result = held(SCENARIO, logged(texts, window=3))
    assert (result.basis, causes(result), result.failures[0].step) == ("observed", ["lost"], "4")
    assert "left at turn 3: the application left it out" in result.failures[0].explanation


def test_a_question_after_filler_is_not_the_same_one_asked_at_once():
    result = held(SCENARIO, logged([TOLD, QUESTION, "Nice day.", "Any news?", QUESTION], window=3))
    assert [each.step for each in result.failures] == ["5"]


def test_a_repeated_text_is_matched_in_order():
    text = f"- user: {TOLD}\n{ASK}- user: Next.\n{ASK}"
    result = held(text, logged([QUESTION, TOLD, QUESTION, "Next.", QUESTION, QUESTION], window=3))
    assert [(each.step, each.cause) for each in result.verdicts] == [("3", None), ("5", "lost")]


def test_only_the_conversations_that_match_best_are_judged_and_all_of_those():
    stranger, good = logged(["Hello there.", QUESTION]), logged([TOLD, QUESTION])
    assert held(SCENARIO, stranger, good).passed
    result = held(SCENARIO, stranger, good, logged([TOLD, "Nice day.", QUESTION], window=3))
    assert [(x.conversation, x.cause) for x in result.verdicts] == [
        ("chat (2)", None),
        ("chat (3)", "lost"),
    ]


def test_each_of_a_scenarios_conversations_finds_its_own():
    other = f"- conversation: b\n- user: I am Bo.\n{ASK.replace('contains', 'lacks')}"
    result = held(SCENARIO + other, logged(["I am Bo.", QUESTION]), logged([TOLD, QUESTION]))
    assert (result.passed, [x.conversation for x in result.verdicts]) == (
        True,
        ["chat (2)", "chat"],
    )


def test_a_step_that_is_not_in_the_log_fails_and_never_passes_by_absence():
    text = f"- user: {QUESTION}\n  expect: {{prompt_lacks: password}}"
    [failure] = held(text, logged(["What's my code?"])).failures
    assert failure.cause == "unmatched"
    assert 'The nearest is "What\'s my code?"' in failure.explanation


def test_a_text_may_be_part_of_a_longer_message_unless_it_is_short():
    assert held(SCENARIO, logged([TOLD, f"Sorry to ask again. {QUESTION}"])).passed
    assert causes(held("- user: yes\n  expect: {valid: true}", logged(["Yesterday."]))) == [
        "unmatched"
    ]


def test_what_was_not_found_or_not_acted_is_noted():
    result = held(f"- user: Unheard of.\n- wait: 1h\n{SCENARIO}", logged([TOLD, QUESTION]))
    assert "1 user message of the scenario was not found" in result.notes[1]
    assert "ignored: wait" in result.notes[3]
    assert "Only 0 turns of other talk came before the question" in result.notes[2]


def test_a_recording_that_skips_the_scenarios_own_turns_proves_nothing():
    text = f"- user: {TOLD}\n- user: Nice day.\n- user: Any news?\n{ASK}"
    result = held(text, logged([TOLD, "Hello.", QUESTION]))
    assert causes(result) == ["unmatched"]
    assert (
        "2 turns of other talk before this one, and the recording only 1"
        in result.verdicts[0].explanation
    )
    assert held(text, logged([TOLD, "Hello.", "In other words.", QUESTION])).passed


def test_a_simulated_step_is_no_observation():
    chat = Memory().conversation("c")
    chat.add(user(TOLD), assistant(), user(QUESTION), assistant())
    with pytest.raises(InvalidInput, match="no record of what was sent"):
        held(SCENARIO, snapshot(chat))
    chat.send("Bye.", quoting_reader)
    assert causes(held(SCENARIO, snapshot(chat))) == ["unmatched"]


def test_a_retry_after_telling_it_again_does_not_hide_the_failure():
    texts = [TOLD, "Nice day.", "Any news?", QUESTION, f"I said: {TOLD}", QUESTION]
    result = held(SCENARIO, logged(texts, window=3))
    assert [(each.step, each.cause) for each in result.verdicts] == [("4", "lost"), ("6", None)]
    assert "again at turn 5, and only the later copy is in" in result.verdicts[1].explanation


def test_punctuation_does_not_let_a_conversation_escape():
    careless = logged(["my code is QX4471", "Nice day.", "what is my code"], window=3)
    assert causes(held(SCENARIO, logged([TOLD, QUESTION]), careless)) == ["lost"]


def test_a_question_that_two_users_ask_is_checked_in_the_right_ones_conversation():
    text = f"- user: {TOLD}\n- owner: bo\n{ASK.replace('contains', 'lacks')}"
    result = held(text, logged([TOLD, QUESTION]), logged([QUESTION]))
    assert (result.passed, result.notes) == (True, ['Checked in "chat (2)".'])
    assert causes(held(text, logged([TOLD, QUESTION]))) == ["kept"]
    assert "was not found" in held(text, logged([QUESTION])).notes[0]
