import pytest

from memory_core import Memory
from memory_core.analysis.find.at_step import locate
from memory_core.engine import finish_summaries
from tests.analysis.test_find import THANKS
from tests.finding import find
from tests.talk import assistant, text_of, timeline, told, user

POLICY = "summary:max_tokens=200"
WEAK = "We took the 17 tram."
STRONG = [
    "My name is Klaus.",
    "I am allergic to peanuts.",
    "My order number is 0048213.",
    "My passport number is X4471902.",
    "My daughter is called Mia.",
    "I live in Leipzig.",
    "My budget is 900 euros.",
    "My birthday is on 3 May.",
    "I work as a nurse.",
    "My phone number is 555 0192.",
    "I am vegetarian.",
    "My email is k@example.com.",
    "My flight is LH4402.",
    "My dog is called Rex.",
]


def after(*texts, policy=POLICY):
    chat = Memory().conversation("c", policy)
    chat.add(*(message for text in texts for message in told(text)), *THANKS * 12)
    return chat


def both_answers(chat, text):
    """Return the explanation that Inspect gives, and the one that a check gives."""
    past = timeline(chat)
    return find(past, text).answer, locate(past, past.moments[-1], text).clause


def test_a_line_that_was_pushed_out_is_told_with_the_turn_that_did_it():
    chat = after(WEAK, *STRONG)
    [turn] = [v.turn for v in chat.summaries() if WEAK in v.before and WEAK not in v.text]
    for answer in both_answers(chat, "17 tram"):
        assert f"dropped it at turn {turn}, to make room for lines ranked higher." in answer
        assert answer.count("dropped") == 1
    past = timeline(chat)
    shown = find(past, "17 tram").step
    assert [WEAK in text_of(m.step.prompt) for m in past.moments[shown - 1 :][:2]] == [True, False]


def test_a_line_that_never_had_room_is_told_from_one_that_was_passed_over():
    chat = after(*STRONG, WEAK, "Ha, how lovely.")
    for answer in both_answers(chat, "17 tram"):
        assert "The summary had no room for it" in answer
    for answer in both_answers(chat, "how lovely"):
        assert "does not judge that text worth keeping, even with unlimited room." in answer
    assert "Last seen at turn" in both_answers(chat, "17 tram")[0]

    roomy = after(*STRONG, WEAK, "Ha, how lovely.", policy="summary:max_messages=4")
    assert WEAK in roomy.summaries()[-1].text
    assert "how lovely" not in roomy.summaries()[-1].text


def test_a_model_that_leaves_it_out_is_named():
    memory = Memory(summariser=lambda _: "They talked.")
    chat = memory.conversation("c", f"{POLICY},summariser=model")
    chat.add(*told(STRONG[2]), *THANKS * 12)
    finish_summaries(memory)
    chat.add(*THANKS)
    for answer in both_answers(chat, "0048213"):
        assert "The model left it out of the summary at turn 13." in answer


def test_a_new_policy_that_loses_it_is_named():
    chat = after(WEAK, *STRONG, policy="summary:max_messages=4")
    chat.set_policy(POLICY)
    chat.add(*THANKS)
    for answer in both_answers(chat, "17 tram"):
        assert "The summary was made again at turn 27, without it." in answer


def test_a_summary_that_was_shortened_for_one_prompt_is_not_said_to_lack_it():
    chat = after(STRONG[2])
    prompt = chat.prompt("Well?", context="word " * 165)
    chat.add(user("Well?"), assistant(), sent=prompt)
    found, checked = both_answers(chat, "0048213")
    assert found.endswith("and still does.")
    assert checked.endswith("The summary has it, but was shortened to fit this prompt.")


@pytest.mark.parametrize("then", ["clear", "window"])
def test_no_summary_is_blamed_once_there_is_none(then):
    chat = after(*STRONG, WEAK)
    chat.clear() if then == "clear" else chat.set_policy("window:max_messages=4")
    chat.add(*THANKS)
    assert "summary" not in both_answers(chat, "17 tram")[0]
