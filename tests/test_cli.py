import json
import os
import socket
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.analysis.runs import chores, command_run
from tests.talk import TOOLS, assistant, call, result, small_talk, system, told, user

CHAT = [system(), user("你好 é"), call("c"), result("c"), assistant(), user("\ud800"), assistant()]
RECORDS = [{"messages": CHAT, "tools": TOOLS}, {"messages": [user(), assistant()]}]


def run(*arguments, **environment):
    command = [sys.executable, "-m", "memory_core.cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, env={**os.environ, **environment})


def lines(done):
    assert (done.returncode, done.stderr) == (0, b"")
    return [json.loads(line) for line in done.stdout.decode().splitlines()]


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "对话.jsonl"
    path.write_text("\n".join(map(json.dumps, RECORDS)), encoding="utf-8")
    return path


def test_replay_prints_a_line_a_step_and_stores_nothing(file, home):
    steps = lines(run("replay", file, "--policy", "spring-ai-1:max_messages=4", "--json"))
    keys = ("conversation", "turn", "window", "evicted", "problems")
    assert [tuple(step[key] for key in keys) for step in steps] == [
        (1, 1, [0, 1], [], []),
        (1, 1, [0, 1, 2, 3], [], []),
        (1, 2, [0, 3, 4, 5], [1, 2], ["orphan_tool_result"]),
        (2, 1, [0], [], []),
    ]
    assert (steps[3]["tokens"], steps[3]["observed"]) == (8, False)
    assert not home.exists()


def test_replay_counts_the_tools_marks_a_step_that_cannot_fit_and_goes_on(file):
    steps = lines(run("replay", file, "--policy", "window:max_tokens=30", "--json"))
    assert [step["problems"] for step in steps] == [["too_large"]] * 3 + [[]]


def test_replay_prints_a_table_for_people(file):
    table = run("replay", file, "--policy", "window:max_messages=5").stdout.decode()
    assert "simulated under window:max_messages=5" in table
    assert "2-3 (max_messages)" in table


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["replay", "missing.json"], "missing.json does not exist"),
        (["replay", "FILE", "--policy", "window:max_tokens=2k"], "max_tokens takes"),
        (["replay", "FILE", "--counter", "llama"], "no token counter"),
        (["replay"], "Missing argument"),
        (["--store", "db2://:secret@db"], "is not a store"),
        (["--port", "99999"], "--port"),
        (["frobnicate"], "No such command"),
    ],
)
def test_bad_input_is_one_sentence_and_exit_2(file, arguments, cause):
    done = run(*(file if argument == "FILE" else argument for argument in arguments))
    [sentence] = done.stderr.decode().splitlines()
    assert (done.returncode, done.stdout) == (2, b"")
    assert cause in sentence


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "ascii"])
def test_a_redirected_table_is_whole_under_any_encoding(file, encoding):
    done = run("replay", file, PYTHONIOENCODING=encoding, PYTHONUTF8="0")
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = run("--port", port)
    assert done.returncode == 2
    assert f"Cannot listen on port {port}" in done.stderr.decode()


def test_replay_shows_the_summary_and_recall_and_calls_no_model(tmp_path):
    path = tmp_path / "chat.json"
    talk = [*told("My order number is 0048213."), *small_talk(15), *told("Which order number?")]
    path.write_text(json.dumps(talk), encoding="utf-8")
    first, *_, last = lines(run("replay", path, "--policy", "hybrid:max_tokens=300", "--json"))
    assert (first["summary_tokens"], first["recalled"]) == (0, [])
    assert (last["summary_tokens"], last["recalled"][0]) == (24, 0)
    done = run("replay", path, "--policy", "summary:max_tokens=300,summariser=model")
    assert (done.returncode, b"Summary" in done.stdout, b"Recalled" in done.stdout) == (
        0,
        True,
        False,
    )
    assert b"extractive summariser stands in" in done.stderr


def test_the_version_is_the_packages():
    assert run("--version").stdout.decode().split() == ["Memory", "Lab", version("memory-lab")]


def test_figures_say_how_many_defects_they_leave_out(tmp_path):
    messages = [user(), call("c"), result("other"), assistant(), user(), assistant()]
    (path := tmp_path / "broken.json").write_text(json.dumps(messages), encoding="utf-8")
    for command in (["replay", path], ["compare", path, "--policy", "window"]):
        printed = " ".join(run(*command).stdout.decode().split())
        assert "These figures leave out 2 messages as defects" in printed
        assert {line["defects"] for line in lines(run(*command, "--json"))} == {2}


def test_replay_says_what_each_step_missed_and_whether_it_had_the_task(file, tmp_path):
    agent, policy = tmp_path / "run.json", ("--policy", "window:max_messages=4")
    agent.write_text(json.dumps(command_run(*chores(5))), encoding="utf-8")
    steps = lines(run("replay", agent, *policy, "--json"))
    assert [step["has_task"] for step in steps] == [True] * 2 + [False] * 4
    assert steps[3]["needed"] == steps[3]["missed"] == ["shop/aa.py"]
    table = run("replay", agent, *policy).stdout.decode()
    assert "the task, shop/aa.py" in table
    assert "Steps with a miss: 2 of 2 (100%). Steps without the task: 4 of 6 (67%)." in table
    assert {step["has_task"] for step in lines(run("replay", file, "--json"))} == {None}
