"""`keep_first` and the user messages that a harness puts around the task."""

import pytest

from memory_core import Memory, fit
from tests.analysis.runs import OPENINGS, TASK, chores, tool_run
from tests.talk import assistant, user

WORK = [*tool_run(*chores(12))[2:], user("Go on."), *tool_run(*chores(12))[2:]]
SPECS = ["window:keep_first=1,max_tokens=", "ranked:max_tokens="]


def held(spec, messages):
    chat = Memory(policy=spec).conversation("c")
    chat.add(messages)
    assert chat.evictions() or chat.shortenings()
    return [message.text for message in chat.window()]


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize("name", OPENINGS)
def test_the_task_stays_whatever_the_harness_put_around_it(spec, name):
    messages = [*OPENINGS[name], *WORK]
    assert TASK in held(f"{spec}400", messages)
    kept = fit(messages, f"{spec}400").kept
    assert messages.index(user(TASK)) in kept
    assert len(kept) < len(messages)


@pytest.mark.parametrize("spec", SPECS)
def test_a_preamble_goes_before_the_task_does(spec):
    rules = user("# AGENTS.md instructions\n" + "rule " * 200)
    messages = [rules, user(TASK), assistant("Done."), user("word " * 200)]
    assert held(f"{spec}430", messages)[-3:] == [TASK, "Done.", "word " * 200]


def test_an_unanswered_task_outlasts_the_nudge_after_it():
    messages = [user(TASK), user("Well?"), assistant("Done."), user("Next"), assistant("Yes.")]
    assert held("window:keep_first=1,max_messages=4", messages) == [TASK, "Next", "Yes."]


@pytest.mark.parametrize(
    "opening",
    [
        [user("<environment_context>/p</environment_context>"), user("Hi")],
        [
            user(
                "<command-name>/clear</command-name><local-command-stdout></local-command-stdout>Hi"
            )
        ],
    ],
)
def test_ranked_keeps_the_task_after_a_preamble_and_a_greeting(opening):
    messages = [*opening, assistant("Hello."), user(TASK), *WORK]
    assert TASK in held("ranked:max_messages=9", messages)


@pytest.mark.parametrize(("count", "replies"), [(8, []), (20, [assistant("a"), user("b")])])
def test_a_log_of_one_side_still_slides(count, replies):
    messages = [*(user(str(n)) for n in range(count)), *replies]
    newest = [message["content"] for message in messages[-3:]]
    assert held("window:keep_first=1,max_messages=4", messages) == ["0", *newest]


def test_a_turn_whose_reply_was_evicted_is_not_unanswered():
    messages = [user("0"), assistant("word " * 200)]
    messages += [each for n in range(1, 20) for each in (user(str(n)), assistant("a"))]
    texts = held("window:keep_first=1,max_tokens=60", messages)
    assert "0" in texts
    assert "1" not in texts


def test_the_opening_is_found_anew_after_a_clear():
    chat = Memory(policy="window:keep_first=1,max_messages=7").conversation("c")
    chat.add(user("a"), user("b"), user("c"), user("d"), assistant())
    chat.clear()
    chat.add(user("<rules/>"), user(TASK), assistant("a"))
    chat.add([each for n in range(9) for each in (user(str(n)), assistant("a"))])
    assert [m.text for m in chat.window() if m.kind == "user"] == ["<rules/>", TASK, "7", "8"]
