import json

import pytest

from memory_core.analysis.compare.search import Plan
from memory_core.cli.compare_output import print_for_people, print_json
from tests.analysis.runs import chores, command_run
from tests.compare.conftest import compared, orders
from tests.talk import TOOLS, assistant, call, result, told, user
from tests.test_cli import lines, run


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "chats.jsonl"
    chats = (
        orders(15, 3),
        [user(), call("c"), result("c"), assistant(), *orders(10, 1), *told("Bye.")],
    )
    path.write_text("\n".join(json.dumps({"messages": chat}) for chat in chats), encoding="utf-8")
    return path


def test_it_prints_a_line_a_policy_as_typed_with_keep_all_first(file, home):
    specs = "window: max_messages=4", "keep-all", "window:max_tokens=10"
    found = lines(run("compare", file, "--json", *(x for s in specs for x in ("--policy", s))))
    assert [line["policy"] for line in found] == ["keep-all", specs[0], specs[2]]
    keys = ("facts_needed", "facts_kept", "invalid_prompts", "too_large")
    assert [tuple(line[key] for key in keys) for line in found[:2]] == [
        (25, 25, 0, 0),
        (25, 10, 0, 0),
    ]
    assert found[2]["too_large"] > 0
    bound, small = ((x["input_tokens"] - 0.9 * x["cached_tokens"]) for x in found[:2])
    assert found[0]["cached_tokens"] > 0
    assert found[0]["relative_cost"] == 1
    assert found[1]["relative_cost"] == pytest.approx(small / bound, rel=1e-4)
    assert not list(home.glob("*.db*"))


def test_without_a_policy_it_searches_and_advises(file):
    done = run("compare", file, "--context-limit", 8000, "--all")
    text = " ".join(done.stdout.decode().split())
    assert "as much as keeping everything" in text
    assert "From 2 conversations: 83 steps and 25 needed facts" in text
    assert "--tools" in text
    assert "fit(messages, " in text


def test_its_options_change_the_figures(file, tmp_path):
    tools, report = tmp_path / "tools.json", tmp_path / "report.html"
    tools.write_text(json.dumps({"tools": TOOLS}), encoding="utf-16")
    common = ("compare", file, "--policy", "window", "--budget", 60, "--budget", 200, "--json")
    plain = lines(run(*common))
    assert [line["policy"] for line in plain[1:]] == [
        "window:max_tokens=60",
        "window:max_tokens=200",
    ]
    options = ("--tools", tools, "--strike", 48213, "--fact", "noted@3", "--cached-price", 1)
    bound = lines(run(*common, *options, "--html", report))[0]
    assert bound["input_tokens"] > plain[0]["input_tokens"]
    assert bound["facts_needed"] == 25 - 2
    assert bound["dollars"] == bound["uncached_dollars"]
    assert "Marked as not facts: 48213." in report.read_text(encoding="utf-8")


def test_none_of_none_is_no_percentage(capsys):
    comparison = compared(told("Hello."), "keep-all")
    print_for_people(comparison, Plan(), 1, show_all=True)
    assert "100%" not in capsys.readouterr().out
    print_json(comparison)
    assert json.loads(capsys.readouterr().out)["share_without_miss"] is None


def test_a_sample_is_said_to_be_one(file):
    done = run("compare", file, "--policy", "keep-all", "--sample", 1, "--json")
    assert b"a random 1 of 2 conversations" in done.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--keep", 95), "from 0 to 1"),
        (("--policy", "windo"), "did you mean window"),
        (("--prices", "acme"), "use openai or anthropic"),
        (("--miss-rate", "10"), "The miss rate is from 0 to 1"),
        (("--tools", "missing.json"), "missing.json cannot be read"),
        (("--fact", "Lisbon@3"), "No conversation says 'Lisbon'"),
        (("--factor", 0), "token factor"),
    ],
)
def test_bad_input_is_one_sentence(file, options, cause):
    done = run("compare", file, *options)
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (2, b"", 1)
    assert cause in done.stderr.decode()


def test_budgets_that_are_given_are_the_only_ones_tried(file):
    _, *found = lines(run("compare", file, "--json", "--budget", "300"))
    assert len(found) == 9
    assert all("max_tokens=300" in line["policy"] for line in found)


def test_it_counts_steps_with_a_miss_and_for_an_agent_those_without_the_task(file, tmp_path):
    agent, policy = tmp_path / "run.json", ("--policy", "window:max_messages=4")
    agent.write_text(json.dumps(command_run(*chores(9))), encoding="utf-8")
    keys = ("steps_with_needs", "steps_with_miss", "miss_share", "steps_without_task")
    found = [lines(run("compare", path, *policy, "--json"))[1] for path in (file, agent)]
    assert [[line[key] for key in keys] for line in found] == [[25, 15, 0.6, None], [6, 6, 1, 8]]
    chat, table = (run("compare", path, *policy).stdout.decode() for path in (file, agent))
    assert ("15 of 25 (60%)" in chat, "task" in chat) == (True, False)
    assert ("Without the task" in table, "8 of 10 (80%)" in table) == (True, True)


def test_a_search_prints_its_answer_first_and_the_rest_on_request(file):
    short, whole = (run("compare", file, *more).stdout.decode() for more in ((), ("--all",)))
    assert short.splitlines()[:3] == whole.splitlines()[:3]
    runs = [sum(" of 25 (" in line for line in text.splitlines()) for text in (short, whole)]
    assert 2 <= runs[0] <= 8 < runs[1]
    assert f"--all lists {runs[1] - runs[0]} more runs." in " ".join(short.split())
    assert ("fit(messages" in short, "fit(messages" in whole) == (False, True)


def test_files_and_folders_are_compared_together_each_once(tmp_path):
    folder = tmp_path / "runs"
    for name in ("a.json", "deep/b.json", ".git/c.json"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(orders(2, 3)), encoding="utf-8")
    (folder / "logo.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(40))
    done = run("compare", folder, folder / "a.json", "--policy", "window:max_messages=2")
    text = " ".join(done.stdout.decode().split())
    assert "From 2 conversations" in text
    assert f"Conversation 1 of {folder / 'deep' / 'b.json'}: Step 4 used 48213" in text
    assert (done.returncode, "logo.png" in done.stderr.decode()) == (0, True)
    assert run("compare", folder / "a.json", folder / "logo.png").returncode != 0


def test_a_folder_without_a_transcript_is_named(tmp_path):
    (tmp_path / "empty").mkdir()
    assert b"empty holds no transcript." in run("compare", tmp_path / "empty").stderr
