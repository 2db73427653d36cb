from importlib.resources import files

import pytest

from memory_core.analysis.facts import Facts, Need
from memory_core.analysis.misses import facts_of
from memory_core.analysis.replay import replay
from memory_core.analysis.reply_diff import WHOLE, diff_replies
from memory_core.messages import data_of
from memory_core.transcripts import Transcript, read_file
from tests.analysis.runs import chores, command_run
from tests.talk import assistant, told, user


def calling(*calls):
    functions = ({"name": name, "arguments": arguments} for name, arguments in calls)
    listed = [{"id": f"c{n}", "function": each} for n, each in enumerate(functions)]
    return assistant("Let me see.", tool_calls=listed)


def diff(reply, reference, by_commands=False):
    return diff_replies(reply, reference, [], Facts([]), by_commands=by_commands)


def diff_at_end(messages, reply, *added, by_commands=False):
    past = replay(Transcript("", messages), "keep-all")
    facts = facts_of(past)
    needed = [*(need for need in facts.needed if need.step == len(messages) - 1), *added]
    return diff_replies(reply, messages[-1], needed, facts, by_commands=by_commands)


@pytest.mark.parametrize(
    ("ours", "theirs", "differing"),
    [
        ('{"a": 1, "b": {"x": 1, "y": 2}}', '{"b":{"y":2,"x":1},"a":1.0}', []),
        ('{"a": "\\u00e9"}', '{"a": "é"}', []),
        ("", "{}", []),
        ('{"a": 1, "b": [1], "c": 1}', '{"a": true, "b": [true], "c": "1"}', ["a", "b", "c"]),
        ('{"a": [1, 2], "b": 0}', '{"a": [2, 1], "b": 0}', ["a"]),
        ('{"a": null}', '{"b": null}', ["a", "b"]),
        ('{"a": 1', '{"a": 1}', [WHOLE, "a"]),
        ("ls -l", " ls -l\n", []),
        ("[1]", "[ 1 ]", []),
        pytest.param("[" * 5000 + "]" * 5000, "[]", [WHOLE], id="deep"),
    ],
)
def test_arguments_are_compared_by_value(ours, theirs, differing):
    found = diff(calling(("read", ours)), calling(("read", theirs)))
    assert [each.differing for each in found.calls] == [differing]
    assert found.verdict == ("other_arguments" if differing else "same")


A, B, RUN = ("read", '{"path": "a"}'), ("read", '{"path": "b"}'), ("run", "{}")


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"),
    [
        ([], [], "no_calls"),
        ([], [A], "no_call"),
        ([A], [], "unexpected"),
        ([RUN], [A], "other_tools"),
        ([A, RUN], [A], "other_tools"),
        ([A], [A, A], "other_tools"),
        ([RUN, B, A], [A, B, RUN], "same"),
        ([A, A], [A, B], "other_arguments"),
    ],
)
def test_the_verdict_ignores_ids_and_order(ours, theirs, verdict):
    assert diff(calling(*ours), calling(*theirs)).verdict == verdict


def test_an_equal_call_is_paired_before_one_that_is_only_alike():
    found = diff(calling(B, A), calling(A))
    assert [each.reference is not None for each in found.calls] == [False, True]


def test_a_legacy_function_call_is_a_tool_call():
    legacy = assistant(None, function_call={"name": "read", "arguments": '{"path":"a"}'})
    assert diff(legacy, calling(A)).verdict == "same"


@pytest.mark.parametrize(
    ("text", "verdict", "used"),
    [
        ("Other words.\n```sh\n\ncat shop/ae.py  \n```\nMore.", "same", ["shop/ae.py"]),
        ("```bash\nhead shop/ae.py\n```", "other_arguments", ["shop/ae.py"]),
        ("```bash\ncat shop/ae.pyc\n```", "other_arguments", []),
        (
            "```python\nx = 1\n```\n```bash\ncat shop/ae.py\n```\n```\ny\n```",
            "same",
            ["shop/ae.py"],
        ),
        ("It said:\n```\nx = 1\n```\nSo:\n```\ncat shop/ae.py\n```", "same", ["shop/ae.py"]),
        ("Action: cat shop/ae.py", "same", ["shop/ae.py"]),
        ("I give up.", "no_call", []),
    ],
)
def test_a_fenced_command_is_an_agents_call(text, verdict, used):
    found = diff_at_end(command_run(*chores(8))[:-2], assistant(text), by_commands=True)
    assert (found.verdict, [need.value for need in found.used]) == (verdict, used)
    assert len(found.used) + len(found.unused) == 1


def test_code_in_a_chat_is_no_call():
    assert diff(assistant("```\nls\n```"), assistant("```\npwd\n```")).verdict == "no_calls"


def test_values_are_found_however_written_and_never_inside_others():
    chat = [*told("Order 48213 ships on 2024-05-20."), user("When?")]
    chat.append(assistant("Order 48213 ships on 2024-05-20."))
    added = [Need(3, "ships", "name", 0), Need(3, "hip", "name", 0)]
    found = diff_at_end(chat, assistant("Order 482130 ships on May 20, 2024."), *added)
    assert [need.value for need in found.used] == ["2024-05-20", "ships"]
    assert [need.value for need in found.unused] == ["48213", "hip"]


def test_no_reply_of_the_sample_run_differs_from_itself():
    (run,) = read_file(files("memory_core.scenarios") / "transcripts" / "coding-agent.jsonl")
    past = replay(run, "keep-all")
    facts = facts_of(past)
    assert len(facts.needed) > 50
    for step in past.steps:
        reply = data_of(past.messages[step.seq])
        needed = [need for need in facts.needed if need.step == step.seq]
        found = diff_replies(reply, reply, needed, facts, by_commands=False)
        assert (found.verdict in ("same", "no_calls"), found.used) == (True, needed)
