"""Nothing is evicted in vain."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_core import PromptTooLarge, fit
from tests.talk import (
    any_messages,
    assistant,
    by_length,
    call,
    chat_under,
    held,
    reasons,
    result,
    sample,
    system,
    text_of,
    turns,
    user,
    window_specs,
)

HUGE = "x" * 500
OVERSIZE = {
    "a result": [user(), call("c"), result("c", HUGE), assistant()],
    "a result and more rounds": [user(), call("c"), result("c", HUGE), call("d"), result("d")],
    "results that are too large only together": [
        *(user(), call("c", "d"), result("c", "t" * 95), result("d", "t" * 95), assistant()),
    ],
    "a call that is never answered": [user(), {**call("c"), "content": "a" * 95}],
    "a paste": [user(HUGE), assistant()],
    "two pastes": [user(HUGE), assistant(), user(HUGE), assistant()],
    "a reply": [user(), assistant(HUGE)],
    "a system prompt, until it is replaced": [system(HUGE), *turns(2), system()],
}


def rounds(count, size=9):
    return [m for _ in range(count) for m in (call("c"), result("c", "t" * size))]


@pytest.mark.parametrize("more", ["", ",evict_to=0.1", ",keep_first=1"])
@pytest.mark.parametrize("oversize", OVERSIZE)
def test_what_can_never_fit_costs_no_earlier_turn(oversize, more):
    chat = chat_under(f"window:max_tokens=100{more}", *turns(3, size=10), *OVERSIZE[oversize])
    chat.add(user())
    assert set(range(6)) <= set(held(chat))
    assert chat.prompt().tokens <= 100


@pytest.mark.parametrize("name", ["window", "summary", "recall", "hybrid"])
def test_the_locker_outlives_a_huge_result(name):
    prompt = fit(sample("huge-result-flushes-window"), f"{name}:max_tokens=500")
    assert "My locker is 41." in text_of(prompt)


def test_an_oversize_round_says_why_it_left_before_older_turns():
    chat = chat_under("window:max_tokens=100", *turns(1), *OVERSIZE["a result"])
    assert reasons(chat) == {3: "oversize_tokens", 4: "oversize_tokens"}
    assert chat.evictions()[0].explanation == (
        "Left at turn 2: even with everything older evicted, the prompt would have been 502 "
        "tokens, over 100."
    )


def test_an_oversize_result_costs_no_earlier_round_either():
    chat = chat_under("window:max_tokens=100", user(), *rounds(2), *rounds(1, 500), *rounds(1))
    assert held(chat) == [0, 1, 2, 3, 4, 7, 8]


@pytest.mark.parametrize("more", ["", ",evict_to=0.75", ",keep_first=1"])
@pytest.mark.parametrize("budget", range(450, 551, 5))
def test_a_nudge_leaves_the_task_with_fewer_rounds(budget, more):
    messages = sample("nudge-after-tool-loop")
    prompt = fit(messages, f"window:max_tokens={budget}{more}")
    assert [prompt.messages[0], *prompt.messages[-3:]] == [messages[0], *messages[-3:]]
    assert budget * 0.6 < prompt.tokens <= budget


def test_a_kept_task_outlives_the_rounds_of_later_turns():
    chat = chat_under("window:max_tokens=40,keep_first=1", user("task"), *rounds(5), user("go"))
    chat.add(rounds(9))
    assert [m["content"] for m in chat.prompt().messages if m["role"] == "user"] == ["task", "go"]


def test_a_task_stays_when_its_final_reply_is_too_large():
    chat = chat_under("window:max_tokens=40", user("task"), *rounds(2), assistant(HUGE), user("go"))
    assert reasons(chat) == {5: "oversize_tokens"}


def is_refused(chat):
    try:
        chat.prompt()
    except PromptTooLarge:
        return True
    return False


@given(any_messages, window_specs.filter(lambda spec: "max_age" not in spec))
def test_a_step_that_cannot_fit_evicts_nothing(messages, spec):
    chat = chat_under(spec)
    for message in messages:
        before = len(chat.evictions())
        chat.add(message)
        if message["role"] in ("user", "tool") and is_refused(chat):
            new = {eviction.reason for eviction in chat.evictions()[before:]}
            assert new <= {"unanswered_call", "stray_result", "reply_too_large"}


SIZES = st.sampled_from([1, 3, 9, 30, 200])
TURNS = st.lists(st.tuples(SIZES, st.lists(SIZES, max_size=5), st.integers(1, 5)), max_size=5)


@given(TURNS, st.integers(1, 20), st.integers(30, 120), st.booleans())
def test_a_question_stays_if_it_fits_without_its_rounds(earlier, asked, limit, keeps_first):
    """Of the turn before the current one, or of the first if that is kept."""
    chat = chat_under(f"window:max_tokens={limit},keep_first={int(keeps_first)}")
    for size, results, said in earlier:
        calls = [message for size in results for message in rounds(1, size)]
        chat.add(user("u" * size), *calls, assistant("a" * said))
    before = [message for message in chat.window() if message.turn == len(earlier)]
    if keeps_first:
        before = [message for message in chat.window() if message.turn == 1]
    chat.add(user("u" * asked))
    bare = [m for m in before if m.role == "user" or (m.role == "assistant" and m.text)]
    if len(bare) == 2 and sum(m.tokens for m in bare) + asked <= limit:
        assert {m.seq for m in bare} <= set(held(chat))


@given(TURNS, st.integers(0, 4), st.integers(30, 120))
def test_a_round_that_can_never_fit_changes_no_later_window(earlier, where, limit):
    def play(extra):
        messages = []
        for number, (size, results, said) in enumerate(earlier):
            calls = [message for size in results for message in rounds(1, size)]
            messages += [
                user("u" * size),
                *calls,
                *extra * (number == where),
                assistant("a" * said),
            ]
        return fit([*messages, user()], f"window:max_tokens={limit}", counter=by_length).messages

    assert play(rounds(1, 500)) == play([])
