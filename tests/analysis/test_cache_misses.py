import pytest

from memory_core.analysis.prefixes import cache_misses
from memory_core.engine import snapshot
from tests.talk import TOOLS, assistant, chat_under, system, turns, user
from tests.transcripts.call_logs.logs import only, past, row

S, ASKED, REPLY, NEXT = system(), user("When do you open?"), assistant("At nine."), user("Thanks")


@pytest.mark.parametrize(
    ("first", "second", "cause", "reusable"),
    [
        ([S, ASKED], [S, REPLY, NEXT], "message #1 is no longer sent", 7),
        ([S, ASKED], [system("Be long."), ASKED, REPLY, NEXT], "the system message changed", 0),
        ([S, ASKED], [ASKED, REPLY, NEXT], "the system message is no longer in its place", 0),
        (
            [S, user("Context:\nOpen from nine.\n\nQuestion: When do you open?")],
            [S, ASKED, REPLY, NEXT],
            "message #1 is sent in other words",
            7,
        ),
        (
            [S, ASKED],
            [S, system("Summary: a greeting."), ASKED, REPLY, NEXT],
            "something was put before message #1",
            7,
        ),
        (
            [S, system("Context:\nnine"), ASKED],
            [S, system("Context:\nten"), ASKED, REPLY, NEXT],
            "text that the application had put in changed",
            7,
        ),
    ],
)
def test_a_miss_names_the_first_thing_that_differs(first, second, cause, reusable):
    (miss,) = cache_misses(past(only(row(first, REPLY), row(second, "Bye")))).values()
    assert (miss.cause, miss.reusable) == (cause, reusable)


def test_new_tool_definitions_spoil_everything():
    second = row([S, ASKED, REPLY, NEXT], "Bye")
    second["request"]["tools"] = TOOLS
    (miss,) = cache_misses(past(only(row([S, ASKED], REPLY), second))).values()
    assert miss.explanation == (
        "Cache miss: the tool definitions changed, so a provider can reuse none of the 16 tokens "
        "of the prompt before"
    )


def test_a_prompt_that_only_grows_misses_nothing_and_nor_does_a_simulated_one():
    assert (
        cache_misses(past(only(row([S, ASKED], REPLY), row([S, ASKED, REPLY, NEXT], "Bye")))) == {}
    )
    assert cache_misses(snapshot(chat_under("window:max_messages=2", *turns(3)))) == {}
