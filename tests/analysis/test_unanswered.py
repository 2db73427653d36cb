import pytest

from memory_core import Memory
from memory_core.analysis.find.unanswered import why_unanswered
from memory_core.engine import snapshot
from memory_core.models.quoting_reader import found_nothing, quoting_reader
from tests.talk import assistant, turns, user

FACT, QUESTION = "My locker number is 4471.", "What is my locker number?"


def told(policy, *messages):
    chat = Memory().conversation("c", policy)
    chat.add(*messages)
    return chat


def explained(chat, question=QUESTION):
    assert found_nothing(chat.send(question, quoting_reader).text)
    past = snapshot(chat)
    return why_unanswered(past, past.steps[-1])


def test_an_answer_that_left_is_named_with_its_words():
    chat = told("window:max_messages=4", user(f"Good day. {FACT}"), assistant(), *turns(3))
    assert explained(chat) == ("Said at turn 1, and it left at turn 3.", FACT)


def test_an_old_reply_keeps_its_explanation_after_the_answer_came_back_and_left_again():
    chat = told("window:max_messages=4", user(FACT), assistant(), *turns(3))
    then = explained(chat)
    chat.set_policy("keep-all")
    chat.send(FACT, quoting_reader)
    chat.clear()
    past = snapshot(chat)
    assert why_unanswered(past, past.steps[-2]) == then


@pytest.mark.parametrize("policy", ["keep-all", "summary:max_messages=4"])
def test_a_clear_is_named_even_if_the_message_had_left_before(policy):
    chat = told(policy, user(FACT), assistant(), *turns(3))
    chat.clear()
    assert explained(chat).text == "Said at turn 1, and the memory was cleared after turn 4."


def test_a_masked_result_has_not_left():
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    asks = {"role": "assistant", "content": None, "tool_calls": [call]}
    result = {"role": "tool", "tool_call_id": "1", "content": FACT + " Rain is due." * 30}
    policy = "window:max_tokens=2000,mask_tools_after=1"
    chat = told(policy, user("Look it up"), asks, result, assistant(), *turns(2))
    assert explained(chat).text == "Said at turn 1, but masked in this prompt."


def test_an_answer_that_neither_the_summary_nor_recall_had_room_for():
    fact = f"My locker number is {' '.join(map(str, range(4400, 4415)))}."
    chat = told("hybrid:max_tokens=90", user(fact), assistant(), *turns(9))
    assert explained(chat).text.endswith(
        "The reader does not find it in the summary. Recall found it, but had no room for it."
    )


@pytest.mark.parametrize(
    ("policy", "start"),
    [
        ("keep-all", "Nothing has left the prompt."),
        ("window:max_messages=4", "4 messages had left"),
    ],
)
def test_what_was_never_said_is_not_blamed_on_memory(policy, start):
    text, query = explained(told(policy, *turns(3)))
    assert text.startswith(start)
    assert "only matches words" in text
    assert query == ""
