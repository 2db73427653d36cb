import pytest

from memory_core.analysis.checker import Checker, Expected
from memory_core.analysis.problems import last_prompt_problems
from memory_core.engine import snapshot
from tests.talk import assistant, call, chat_under, result, system, timeline, turns, user


@pytest.mark.parametrize(
    ("prompt", "expected", "codes"),
    [
        ([system(), user(), call("a", "b"), result("b"), result("a")], Expected(), []),
        ([user(), result("a")], Expected(), ["orphan_tool_result"]),
        ([user(), call("a"), result("a"), result("a")], Expected(), ["orphan_tool_result"]),
        ([user(), call("a", "b"), result("a")], Expected(), ["unanswered_call"]),
        (
            [user(), call("a"), user(), result("a")],
            Expected(),
            ["orphan_tool_result", "unanswered_call"],
        ),
        ([system("old"), user()], Expected([(7, system("new"))]), ["system_lost"]),
        ([system(), user()], Expected([(7, system())]), []),
        ([system(), assistant(), user()], Expected(), ["opens_on_assistant"]),
        ([user()], Expected(newest_user=2), ["newest_user_lost"]),
        ([], Expected(newest_user=0), ["newest_user_lost", "empty"]),
        ([], Expected(), []),
        ([user()], Expected(max_tokens=9), ["over_budget"]),
        ([user()], Expected(max_tokens=10, max_messages=1), []),
        ([user(), user()], Expected(max_messages=1), ["over_budget"]),
    ],
)
def test_each_fault_is_named(prompt, expected, codes):
    assert [p.code for p in Checker().read(enumerate(prompt)).problems(10, expected)] == codes


@pytest.mark.parametrize(
    ("policy", "messages", "codes"),
    [
        ("langchain4j-messages:max_messages=2", [*turns(1), user()], ["opens_on_assistant"]),
        ("langchain4j-tokens:max_tokens=5", [user("u" * 9)], ["newest_user_lost", "empty"]),
        ("langchain-trim:max_tokens=3", [system(), user()], ["system_lost"]),
        ("spring-ai:max_messages=1", [system(), system()], ["over_budget"]),
        (
            "spring-ai-1:max_messages=1",
            [user(), call("c"), result("c")],
            ["orphan_tool_result", "newest_user_lost"],
        ),
        ("window:max_tokens=5", [user("u" * 9)], ["too_large"]),
    ],
)
def test_the_faults_of_the_emulations_show(policy, messages, codes):
    chat = chat_under(policy, *messages, assistant())
    assert [problem.code for problem in timeline(chat).moments[-1].problems] == codes
    in_lane = [problem.code for problem in last_prompt_problems(chat, snapshot(chat, 40))]
    assert in_lane == [code for code in codes if code != "over_budget"]
