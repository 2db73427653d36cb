import pytest

from memory_core.analysis.agent_runs import task_of
from memory_core.scenarios.transcripts import sample_bytes
from memory_core.transcripts import read_file
from tests.analysis.runs import OPENINGS, TASK, chores, command_run, tool_run
from tests.analysis.test_facts import history
from tests.talk import assistant, call, result, small_talk, told, user


def task(messages):
    found = task_of(history(*messages))
    return found and found.text


@pytest.mark.parametrize("run", [tool_run, command_run])
@pytest.mark.parametrize("text", [TASK, "Fix it."])
def test_the_task_is_the_first_user_message_in_either_shape(run, text):
    assert task(run(*chores(4), task=text)) == text


@pytest.mark.parametrize(
    "reply", ["```\n{}\n```", "Thought: look.\nAction: {}", "<execute>\n{}\n</execute>", "$ {}"]
)
@pytest.mark.parametrize("answer", ["{}", "Observation: it printed this\n{}", "[exit 0]\n{}"])
def test_commands_and_their_output_may_be_marked_in_any_usual_way(reply, answer):
    assert task(command_run(*chores(4), reply=reply, answer=answer)) == TASK


@pytest.mark.parametrize("run", [tool_run, command_run])
def test_a_greeting_before_the_task_is_not_the_task(run):
    assert task([user("Hi there!"), assistant("Hello."), *run(*chores(6))[1:]]) == TASK


def test_a_question_back_does_not_move_the_task():
    asked = [user(TASK), assistant("On which branch?")]
    assert task([*asked, *tool_run(*chores(12), task="On main.")[1:]]) == TASK


@pytest.mark.parametrize(
    "chat",
    [
        [],
        [*told("Hello!"), *small_talk(10)],
        [user("Is it raining in Lima?"), call("c"), result("c"), assistant()],
        [*told("Hi! I would like to change my flight, please."), *tool_run(*chores(5))[1:]],
        command_run(*[("ls -a", "Thanks, and how do I sort them?")] * 6, answer="{}"),
        command_run(*[("ls -a", "谢谢，那怎么排序？")] * 6, answer="{}"),
    ],
)
def test_a_chat_has_no_task(chat):
    assert task(chat) is None


@pytest.mark.parametrize("name", ["support", "planning", "chinese"])
def test_no_sample_chat_has_a_task(name, tmp_path):
    (path := tmp_path / "sample.jsonl").write_bytes(sample_bytes(name))
    assert {task(transcript.messages) for transcript in read_file(path)} == {None}


@pytest.mark.parametrize("run", [tool_run, command_run])
@pytest.mark.parametrize("name", OPENINGS)
def test_what_a_harness_wrote_is_not_the_task(run, name):
    assert task([*OPENINGS[name], *run(*chores(4))[2:]]) == TASK


def test_a_short_task_or_a_slash_command_is_the_task_if_it_is_acted_on():
    preamble, work = OPENINGS["codex"][:-1], tool_run(*chores(4))[2:]
    for text in ("Fix it.", "<command-name>/review</command-name>"):
        assert task([*preamble, user(text), *work]) == text


def test_a_greeting_in_one_message_with_a_slash_command_is_not_the_task():
    greeting = user("<command-name>/clear</command-name>\nHi there!")
    assert task([greeting, assistant("Hello."), *tool_run(*chores(4))[1:]]) == TASK


def test_a_harness_s_later_messages_do_not_make_a_run_a_chat():
    assert task([*tool_run(*chores(4)), *OPENINGS["claude code"][:-1]]) == TASK
