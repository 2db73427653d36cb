import pytest

from memory_core import PromptTooLarge
from memory_core.edits import MASK
from tests.mock_openai import rejection
from tests.talk import (
    TOOLS,
    assistant,
    call,
    chat_under,
    held,
    reasons,
    result,
    system,
    timeline,
    turns,
    user,
)


@pytest.mark.parametrize("limit", ["max_messages=16", "max_tokens=80", "max_tokens=89"])
def test_no_more_leaves_than_must(limit):
    assert held(chat_under(f"window:{limit}", turns(10, size=5))) == list(range(4, 20))


def test_a_prompt_opens_on_a_user_message():
    assert held(chat_under("window:max_messages=4", *turns(2), user())) == [2, 3, 4]


def test_whichever_limit_binds_first_is_named():
    chat = chat_under("window:max_messages=4,max_tokens=20", *turns(3), user("u" * 18))
    assert reasons(chat) == {0: "max_messages", 1: "max_messages"} | dict.fromkeys(
        (2, 3), "max_tokens"
    )


def test_explanations_carry_the_numbers_and_name_knock_ons():
    chat = chat_under(
        "window:max_tokens=2000", user("u" * 1500), call("c"), result("c"), user("u" * 541)
    )
    why = "the prompt would have been 2,043 tokens, over 2,000."
    assert [eviction.explanation for eviction in chat.evictions()] == [
        f"Left at turn 2: {why}",
        f"Left at turn 2, with the rest of its turn: {why}",
        f"Left with its tool call at turn 2: {why}",
    ]


@pytest.mark.parametrize("limit", range(1, 8))
def test_a_call_and_its_results_stay_or_go_together(limit):
    messages = [user(), call("c1", "c2"), result("c2"), result("c1"), assistant(), user()]
    chat = chat_under(f"window:max_messages={limit}", messages)
    assert len({1, 2, 3} & set(held(chat))) == (3 if limit >= 6 else 0)
    assert rejection({"messages": chat.prompt().messages}) is None


def test_a_repeated_call_id_pairs_with_the_nearest_call():
    rounds = [call("c"), result("c")] * 2
    chat = chat_under("keep-all", user(), *rounds, result("c"))
    assert held(chat) == [0, 1, 2, 3, 4]
    assert reasons(chat) == {5: "stray_result"}


def test_a_legacy_function_call_pairs_by_name():
    asks = assistant(None, function_call={"name": "f", "arguments": "{}"})
    answers = [{"role": "function", "name": name, "content": "1"} for name in ("g", "f")]
    chat = chat_under("keep-all", user(), asks, *answers, assistant())
    assert held(chat) == [0, 1, 3, 4]
    assert not timeline(chat).moments[-1].problems


def test_the_current_turn_loses_its_oldest_rounds_whole():
    rounds = [m for _ in range(3) for m in (call("c"), result("c", "t" * 9))]
    assert held(chat_under("window:max_tokens=25", system("s"), user(), *rounds)) == [
        *(0, 1),
        *range(4, 8),
    ]


def test_a_result_over_the_budget_is_stored_and_refuses_the_prompt():
    chat = chat_under("window:max_tokens=10", user(), call("c"), result("c", "t" * 20))
    with pytest.raises(PromptTooLarge) as raised:
        chat.prompt()
    assert (raised.value.needed, raised.value.limit) == (22, 10)
    chat.add(assistant())
    assert chat.steps()[-1].too_large.needed == 22
    assert len(chat.history()) == 4
    assert held(chat) == [0, 3]


@pytest.mark.parametrize("message", [user("u" * 40), system("s" * 40)])
def test_too_large_names_both_numbers_and_the_setting(message):
    chat = chat_under("window:max_tokens=5", message)
    with pytest.raises(PromptTooLarge, match=r"40 tokens.* 5: raise max_tokens"):
        chat.prompt()
    assert chat.history()[0].to_openai() == message


def test_a_refused_prompt_evicts_nothing():
    chat = chat_under("window:max_tokens=10", turns(2))
    with pytest.raises(PromptTooLarge):
        chat.prompt("u" * 11)
    assert held(chat) == [0, 1, 2, 3]


def test_a_reply_over_the_budget_goes_and_its_question_follows():
    chat = chat_under("window:max_tokens=10", user(), assistant("a" * 30))
    assert chat.prompt().messages == [user()]
    chat.add(user("next"))
    assert reasons(chat) == {1: "max_tokens", 0: "reply_too_large"}


def test_the_system_message_is_one_first_and_current():
    chat = chat_under("window:max_messages=4", user(), system("one"), assistant())
    chat.add(system("one"), *turns(3))
    assert held(chat) == [1, 8, 9]
    chat.add(system("two"), user())
    assert chat.prompt().messages == [system("two"), user(), assistant(), user()]
    assert (reasons(chat)[3], reasons(chat)[1]) == ("repeated_system", "replaced_system")


def test_defects_stay_in_history_and_out_of_the_prompt():
    messages = [assistant("hello"), user(), result("x"), call("c1", "c2"), result("c1"), user()]
    chat = chat_under("window", messages)
    assert held(chat) == [1, 5]
    assert reasons(chat) == {
        0: "no_user_message",
        2: "stray_result",
        3: "unanswered_call",
        4: "unanswered_call",
    }


def test_a_call_awaiting_results_is_held_but_not_sent():
    chat = chat_under("window", user(), call("c"))
    assert chat.prompt().messages == [user()]
    assert (held(chat), chat.evictions()) == ([0, 1], [])
    chat.add(result("c"))
    assert len(chat.prompt().messages) == 3


def test_age_is_judged_by_the_messages_times_and_then_the_clock():
    now = [0]
    chat = chat_under("window:max_age=1h", clock=lambda: now[0])
    for minute in (0, 30, 61):
        chat.add(*turns(1), created_at=minute * 60)
    assert held(chat) == [2, 3, 4, 5]
    assert chat.evictions()[0].explanation == (
        "Left at turn 3: its turn was 1 hour 1 minute old, over the limit of 1 hour."
    )
    now[0] = 86_400
    assert chat.prompt("later").messages == [user("later")]
    assert len(chat.prompt().messages) == 2


def test_an_age_never_reads_equal_to_its_limit():
    chat = chat_under("window:max_age=90m", clock=lambda: 0)
    for second in (0, 90 * 60 + 10):
        chat.add(*turns(1), created_at=second)
    assert chat.evictions()[0].explanation.endswith(
        "was 1 hour 30 minutes 10 seconds old, over the limit of 1 hour 30 minutes."
    )


def test_evict_to_keeps_the_start_of_the_prompt_still_between_batches():
    chat = chat_under("window:max_tokens=100,evict_to=0.5", turns(17, size=5))
    starts = [moment.spans[0][0] for moment in timeline(chat).moments]
    assert starts == [0] * 10 + [12] * 6 + [24]
    assert chat.evictions()[2].explanation.endswith("evicts in batches, down to 50.")


def test_keep_first_holds_the_opening_turns_until_the_current_one_needs_the_room():
    chat = chat_under("window:max_tokens=10,keep_first=2", turns(9))
    assert held(chat) == [0, 1, 2, 3, *range(12, 18)]
    chat.add(user("u" * 8))
    assert held(chat) == [0, 1, 18]


@pytest.mark.parametrize(
    "oversize",
    [[user("u" * 50)], [user(), assistant("a" * 50)], [user(), call("c"), result("c", "t" * 50)]],
)
def test_the_first_turn_is_not_given_up_for_what_can_never_fit(oversize):
    chat = chat_under("window:max_tokens=10,keep_first=1", *turns(1), *oversize, assistant())
    assert all(step.too_large.needed in (50, 52) for step in chat.steps() if step.too_large)
    chat.add(user())
    assert held(chat)[:2] == [0, 1]
    assert chat.prompt().tokens <= 10


def test_a_batch_goes_down_on_each_limit_that_was_exceeded():
    policy = "window:max_messages=8,max_tokens=100,evict_to=0.5"
    assert held(chat_under(policy, *turns(1, size=47), *turns(3), user())) == [6, 7, 8]


def test_a_repeated_system_message_does_not_part_a_call_from_its_result():
    chat = chat_under("window", system(), user(), call("c"), system(), result("c"))
    assert held(chat) == [0, 1, 2, 4]


def test_keep_first_counts_from_the_last_clear():
    chat = chat_under("window:max_messages=4,keep_first=1", turns(2))
    chat.clear()
    chat.add(turns(4))
    assert held(chat) == [4, 5, 10, 11]


def test_old_tool_results_are_masked_the_same_way_each_time():
    rounds = [m for text in ("first" * 20, "second") for m in (call("c"), result("c", text))]
    chat = chat_under("window:mask_tools_after=1", user(), *rounds, assistant(), *turns(5))
    prompts = [step.prompt.messages for step in chat.steps()]
    assert prompts[1][2] == result("c", "first" * 20)
    assert prompts[2][2:] == [result("c", MASK), call("c"), result("c", "second")]
    assert all(prompt[:6] == prompts[3][:6] for prompt in prompts[3:])
    assert chat.steps()[2].prompt.tokens == 1 + 1 + len(MASK) + 1 + len("second")
    assert chat.history()[2].text == "first" * 20


def test_tools_and_context_count_toward_the_limit():
    chat = chat_under("window:max_tokens=100", turns(5, size=9))
    assert len(chat.prompt("q").messages) == 11
    with_tools = chat.prompt("q", tools=TOOLS)
    assert (len(with_tools.messages), with_tools.tokens, with_tools.tools) == (1, 83, TOOLS)
    prompt = chat.prompt("q", context=["one", "two"])
    assert prompt.messages[-1] == user("[Context for this turn]\none\n\ntwo\n[End of context]\n\nq")
    assert prompt.tokens == sum(len(message["content"]) for message in prompt.messages) == 88
    with pytest.raises(PromptTooLarge):
        chat.prompt("q", context="d" * 100)
