import pytest

from memory_core import InvalidInput, Memory, quoting_reader
from memory_core.cli.check import read_observations
from memory_core.engine import snapshot
from memory_core.scenarios.checking import check_observed
from memory_core.scenarios.observed import Observations, timelines_in
from memory_core.stores import open_store
from tests.checks.scenarios import ASK, causes, steps
from tests.http.test_recording import Recorder
from tests.talk import assistant, user
from tests.transcripts.call_logs.logs import START, only, past, row

TOLD, QUESTION = "My code is QX4471.", "What is my code?"
SCENARIO = f"- user: {TOLD}\n- filler: 2\n{ASK}"
LACKS = ASK.replace("contains", "lacks")
TALK = ["Nice day.", "Any news?"]
CLEAR = None
"""Among a log's texts: the application forgets everything."""


def logged(texts, window=100, start=0, pause=10):
    """Return what an application with that many messages of memory would log."""
    rows, said = [], []
    for number, text in enumerate(texts):
        if text is CLEAR:
            said.clear()
            continue
        said.append(user(text))
        seconds = START + start + pause * number
        rows.append(row(said[-window:], f"Reply {number}.", timestamp=seconds))
        said.append(assistant(f"Reply {number}."))
    return past(only(*rows))


def held(text, *pasts):
    timelines = timelines_in([("chat", each) for each in pasts], "the log")
    return check_observed(steps(text), Observations(timelines))


def why_not_observed(text, *pasts):
    [failure] = held(text, *pasts).failures
    assert failure.cause == "unmatched"
    return failure.explanation


def test_it_judges_what_the_application_sent_whatever_talk_came_between():
    texts = [TOLD, *TALK, " what is  my CODE? "]
    assert held(SCENARIO, logged(texts)).passed
    result = held(SCENARIO, logged(texts, window=3))
    assert (result.basis, causes(result), result.failures[0].step) == ("observed", ["lost"], "4")
    assert "left at turn 3: the application left it out" in result.failures[0].explanation


def test_a_question_after_filler_is_not_the_same_one_asked_at_once():
    texts = [TOLD, QUESTION, *TALK, QUESTION]
    assert [each.step for each in held(SCENARIO, logged(texts, window=3)).failures] == ["5"]
    assert [(x.step, x.cause) for x in held(SCENARIO, logged(texts)).verdicts] == [("5", None)]


def test_a_repeated_text_is_matched_in_order():
    text = f"- user: {TOLD}\n{ASK}- user: Next.\n{ASK}"
    result = held(text, logged([QUESTION, TOLD, QUESTION, "Next.", QUESTION, QUESTION], window=3))
    assert [(each.step, each.cause) for each in result.verdicts] == [("3", None), ("5", "lost")]


def test_every_conversation_with_the_fact_is_judged_and_no_strangers():
    stranger, good = logged(["Hello there.", QUESTION]), logged([TOLD, *TALK, QUESTION])
    assert held(SCENARIO, stranger, good).passed
    result = held(SCENARIO, stranger, good, logged([TOLD, "Nice day.", QUESTION], window=3))
    assert [(x.conversation, x.cause) for x in result.verdicts] == [
        ("chat (2)", None),
        ("chat (3)", "lost"),
    ]


def test_a_session_that_passes_does_not_hide_one_in_other_words_that_forgot():
    forgot = logged(["Hi, QX4471 is mine.", *TALK, "And more.", QUESTION], window=3)
    for good in ([TOLD, QUESTION], [TOLD, *TALK, QUESTION]):
        assert causes(held(SCENARIO, logged(good), forgot)) == ["lost"]


def test_a_session_that_passes_does_not_hide_an_application_that_sends_no_history():
    alone = [logged([text], start=100 + at) for at, text in enumerate([TOLD, *TALK, QUESTION])]
    assert causes(held(SCENARIO, logged([TOLD, *TALK, QUESTION]), *alone)) == ["lost"]


def test_a_session_that_stopped_at_its_first_failure_counts():
    text = f"{SCENARIO}- user: Thanks a lot.\n  expect: {{valid: true}}"
    whole = logged([TOLD, *TALK, QUESTION, "Thanks a lot."])
    assert causes(held(text, whole, logged([TOLD, *TALK, QUESTION], window=3))) == ["lost"]


def test_a_fact_in_other_words_counts_from_where_it_was_said():
    other = "Hi, QX4471 is mine."
    assert held(SCENARIO, logged([other, *TALK, QUESTION])).passed
    assert "the recording only 0" in why_not_observed(SCENARIO, logged([*TALK, other, QUESTION]))


@pytest.mark.parametrize(
    ("text", "texts", "words"),
    [
        (SCENARIO, [TOLD, QUESTION], "2 turns of other talk between"),
        (SCENARIO, [TOLD, "Nice day.", QUESTION], "the recording only 1"),
        (f"- user: {TOLD}\n- user: One.\n- user: Two.\n{ASK}", [TOLD, "Hi.", QUESTION], "only 1"),
        (f"- filler: 2\n- user: {QUESTION}\n  expect: {{max_tokens: 99}}", [QUESTION], "before"),
        (SCENARIO, [TOLD, *TALK, "As I said, QX4471.", QUESTION], "at turn 4, later than"),
        (SCENARIO, [TOLD, *TALK, f"It is QX4471. {QUESTION}"], "at turn 4, later than"),
        (f"- user: {TOLD}\n- wait: 1h\n{ASK}", [TOLD, QUESTION], "waits 3,600 seconds"),
        (f"- user: {TOLD}\n- reopen: true\n{ASK}", [TOLD, QUESTION], "cannot show a restart"),
        (f"- user: {TOLD}\n  pin: true\n{ASK}", [TOLD, QUESTION], "shows no pin"),
        (f"- user: {TOLD}\n- pin: QX4471\n{ASK}", [TOLD, QUESTION], "shows no pin"),
        (f"- user: {TOLD}\n  padding: 900\n{ASK}", [TOLD, QUESTION], "none that long"),
        (f"- user: {TOLD}\n- conversation: b\n{ASK}", [TOLD, QUESTION], "another conversation"),
        (f"- user: {TOLD}\n- clear: true\n{LACKS}", ["Hello.", QUESTION], "first says"),
        (LACKS, ["Hello.", QUESTION], "Nobody had said QX4471"),
        (
            "- user: Look it up.\n  calls: {name: f, result: Done.}\n  expect: {valid: true}",
            ["Look it up."],
            "the recording has none",
        ),
    ],
)
def test_a_recording_that_skips_a_part_of_the_scenario_does_not_pass(text, texts, words):
    assert words in why_not_observed(text, logged(texts))


def test_other_talk_may_stand_in_for_turns_that_tell_no_fact():
    text = f"- user: {TOLD}\n- user: One.\n- user: Two.\n{ASK}"
    assert held(text, logged([TOLD, *TALK, QUESTION])).passed


def test_a_wait_passes_if_the_recording_has_the_pause():
    assert held(f"- user: {TOLD}\n- wait: 1h\n{ASK}", logged([TOLD, QUESTION], pause=3600)).passed
    text = f"- user: {TOLD}\n- wait: 1h\n- conversation: b\n- user: Hello again.\n{LACKS}"
    told, again = logged([TOLD]), ["Hello again.", QUESTION]
    assert "waits 3,600" in why_not_observed(text, told, logged(again, start=60))
    assert held(text, told, logged(again, start=4000)).passed


def test_a_window_that_slid_past_the_fact_is_no_clear():
    text = f"- user: {TOLD}\n- filler: 2\n- clear: true\n{LACKS}"
    assert held(text, logged([TOLD, *TALK, CLEAR, QUESTION])).passed
    assert causes(held(text, logged([TOLD, *TALK, QUESTION]))) == ["kept"]
    assert "still has earlier turns" in why_not_observed(
        text, logged([TOLD, *TALK, QUESTION], window=3)
    )


def test_a_text_to_forget_may_be_kept_until_the_filler_is_over():
    text = f"- user: {TOLD}\n- filler: 2\n{LACKS}"
    assert held(text, logged([TOLD, QUESTION, *TALK, QUESTION], window=3)).passed


def test_each_of_a_scenarios_conversations_finds_its_own():
    text = f"{SCENARIO}- conversation: b\n- user: I am Bo.\n{LACKS}"
    result = held(text, logged(["I am Bo.", QUESTION], start=99), logged([TOLD, *TALK, QUESTION]))
    assert result.passed
    assert [each.conversation for each in result.verdicts] == ["chat (2)", "chat"]


def test_a_step_that_is_not_in_the_log_fails_and_never_passes_by_absence():
    words = why_not_observed(LACKS, logged(["What's my code?"]))
    assert 'The nearest is "What\'s my code?"' in words


def test_a_text_may_be_part_of_a_longer_message_unless_it_is_short():
    assert held(SCENARIO, logged([TOLD, *TALK, f"Sorry to ask again. {QUESTION}"])).passed
    assert "No call" in why_not_observed(
        "- user: yes\n  expect: {valid: true}", logged(["Yesterday."])
    )


def test_a_simulated_step_is_no_observation():
    chat = Memory().conversation("c")
    chat.add(user(TOLD), assistant(), user(QUESTION), assistant())
    with pytest.raises(InvalidInput, match="no record of what was sent"):
        held(SCENARIO, snapshot(chat))
    chat.send("Bye.", quoting_reader)
    assert "no record of what was sent" in why_not_observed(SCENARIO, snapshot(chat))


def test_a_retry_after_telling_it_again_does_not_hide_the_failure():
    texts = [TOLD, *TALK, QUESTION, f"I said: {TOLD}", QUESTION]
    result = held(SCENARIO, logged(texts, window=3))
    assert [(each.step, each.cause) for each in result.verdicts] == [("4", "lost")]


def test_punctuation_does_not_let_a_conversation_escape():
    careless = logged(["my code is QX4471", "Nice day.", "what is my code"], window=3)
    assert causes(held(SCENARIO, logged([TOLD, QUESTION]), careless)) == ["lost"]


def test_a_question_that_two_users_ask_is_checked_in_the_right_ones_conversation():
    text = f"- user: {TOLD}\n- owner: bo\n{LACKS}"
    result = held(text, logged([TOLD, QUESTION]), logged([QUESTION], start=99))
    assert (result.passed, result.notes) == (True, ['Checked in "chat (2)".'])
    assert causes(held(text, logged([TOLD, QUESTION]))) == ["kept"]
    assert "another conversation" in why_not_observed(text, logged([QUESTION]))
    assert "by then" in why_not_observed(text, logged([TOLD], start=99), logged([QUESTION]))


def test_a_watch_means_its_current_recording_even_if_that_is_empty(url):
    recorder = Recorder(open_store(url))
    recorder.take(row([user(TOLD), assistant("Noted."), user(QUESTION)], "QX4471."))
    scenario = steps(f"- user: {TOLD}\n{ASK}")

    def against(*sources):
        return check_observed(scenario, read_observations(list(sources), "o200k_base", url))

    assert against("shop").passed
    recorder.watches.start_recording("shop")
    for sources in (["shop"], ["shop.2"], ["shop.1", "shop"]):
        [failure] = against(*sources).failures
        assert failure.sentence == "Not observed. The recording shop.2 has no conversation."
    assert against("shop.1").passed
    recorder.store.close()


def test_a_clean_session_does_not_hide_one_that_another_users_turn_leaked_into():
    text = f"- user: {TOLD}\n- conversation: b\n{LACKS}"
    leaked = past(only(row([user(TOLD), assistant(), user(QUESTION)], "No.", timestamp=START + 99)))
    honest = [logged([TOLD]), logged([QUESTION], start=50)]
    assert held(text, *honest).passed
    assert "kept" in causes(held(text, *honest, leaked))


def test_the_step_that_asks_to_forget_must_have_been_said():
    text = f"- user: {TOLD}\n- user: Please forget my code.\n{LACKS}"
    assert held(text, logged([TOLD, "Please forget my code.", QUESTION], window=3)).passed
    assert "Please forget" in why_not_observed(text, logged([TOLD, "Hi.", QUESTION], window=3))


def test_a_long_tool_result_must_have_come():
    call = f"- user: Fetch it.\n  calls:\n    - name: fetch\n      result: {'kale ' * 900}\n"
    text = f"- user: {TOLD}\n{call}{ASK}"
    assert "a tool result of 4,499" in why_not_observed(text, logged([TOLD, "Hi.", QUESTION]))


@pytest.mark.parametrize("where", ["system", "tools"])
def test_a_value_that_the_instructions_had_anyway_is_not_remembered(where):
    example = "A code looks like QX4471."
    tools = [{"type": "function", "function": {"name": "f", "description": example}}]
    with Memory(policy="window:max_messages=2") as memory:
        chat = memory.conversation("c")
        chat.add({"role": "system", "content": example if where == "system" else "Be brief."})
        for text in (TOLD, *TALK, QUESTION):
            chat.send(text, quoting_reader, tools=tools if where == "tools" else None)
        assert "The instructions or tools had QX4471" in why_not_observed(SCENARIO, snapshot(chat))
