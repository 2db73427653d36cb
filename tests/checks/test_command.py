import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from memory_core import Memory, quoting_reader
from tests.checks.scenarios import EXAMPLE, OBSERVABLE
from tests.mock_openai import KEY, MODEL
from tests.talk import assistant, user
from tests.test_cli import lines, run
from tests.transcripts.call_logs.logs import row, timed

HYBRID = "hybrid:max_tokens=300"
TOLD, QUESTION = "My order number is 0048213.", "What is my order number?"


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "checks" / "order.memory.yaml"
    path.parent.mkdir()
    path.write_text(EXAMPLE, encoding="utf-8")
    return path


def test_it_exits_1_and_explains_a_failure_and_0_for_the_fix(file, home):
    done = run("check", file)
    assert done.returncode == 1
    assert b"FAIL  Keeps the order number (simulated under window:max_tokens=300)" in done.stdout
    assert b"Memory lost it. 0048213 was said at turn 1 and left at turn " in done.stdout
    [line] = lines(run("check", file.parent, file, "--policy", HYBRID, "--json"))
    assert (line["passed"], line["basis"], line["policy"]) == (True, "simulated", HYBRID)
    assert not home.exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "Name a scenario file"),
        (("nowhere.yaml",), "does not exist"),
        (("FILE", "BAD"), "bad.yaml, line 1: a scenario has no key 'step'"),
        (("FILE", "--policy", "windw"), "did you mean window?"),
        (("FILE", "--repeat", "0"), "--repeat"),
        (("FILE", "--junit", "FOLDER"), "cannot be written"),
        (("FILE", "--observed", "nobody"), "neither a file nor a stored conversation"),
        (("FILE", "--observed", "x", "--policy", "window"), "takes no --policy"),
        (("EMPTY",), "holds no scenario"),
    ],
)
def test_bad_input_exits_2_with_one_sentence_before_anything_runs(file, tmp_path, arguments, words):
    (tmp_path / "bad.yaml").write_text("step: []", encoding="utf-8")
    (tmp_path / "empty").mkdir()
    paths = {"FILE": file, "BAD": tmp_path / "bad.yaml", "FOLDER": tmp_path}
    paths["EMPTY"] = tmp_path / "empty"
    done = run("check", *(paths.get(each, each) for each in arguments))
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (2, b"", 1)
    assert words in done.stderr.decode()


def test_junit_has_a_case_for_each_policy_whatever_the_text(file, tmp_path):
    file.write_text(
        EXAMPLE.replace("Keeps the order number", '"<a> \\0 \\uD800"'), encoding="utf-8"
    )
    report, policies = tmp_path / "out" / "r.xml", ("window:max_tokens=300", HYBRID)
    done = run("check", file, "--junit", report, *(x for p in policies for x in ("--policy", p)))
    root = ElementTree.parse(report).getroot()
    assert (done.returncode, root.get("tests"), root.get("failures")) == (1, "2", "1")
    failed, passed = root.iter("testcase")
    assert "left at turn" in failed.find("failure").get("message")
    assert (passed.get("name"), passed.find("failure")) == (f"<a> � �[{HYBRID}]", None)


def test_a_real_model_is_called_for_each_repeat_and_only_when_named(file, endpoint):
    place = {"OPENAI_BASE_URL": endpoint.url, "OPENAI_API_KEY": KEY}
    assert run("check", file, "--policy", HYBRID, **place).returncode == 0
    assert endpoint.requests == []
    done = run("check", file, "--model", MODEL, "--repeat", "3", **place)
    assert (done.returncode, len(endpoint.requests)) == (1, 3)
    assert b"0 of 3 runs passed (0%)" in done.stdout
    endpoint.mode, report = "500", file.with_name("report.xml")
    done = run("check", file, "--model", MODEL, "--junit", report, **place)
    assert (done.returncode, done.stdout[:5]) == (2, b"ERROR")
    assert ElementTree.parse(report).getroot().get("errors") == "1"


def test_a_check_of_an_application_is_never_green_without_its_log(file):
    file.write_text(EXAMPLE.replace("window:max_tokens=300", "as-observed"), encoding="utf-8")
    done = run("check", file)
    assert (done.returncode, b"--observed" in done.stderr) == (2, True)
    assert run("check", file, "--policy", HYBRID).returncode == 0
    assert "1 skipped" in pytest_in(file.parent).stdout


def test_observed_holds_it_against_a_call_log_or_a_stored_conversation(file, tmp_path, url):
    log, opening = tmp_path / "calls.jsonl", [user(TOLD), assistant("Thanks.")]
    chatter = [user("Nice day."), assistant("Quite.")]
    rows = [row(opening[:1], "Thanks."), row([*opening, chatter[0]], "Quite.")]
    rows.append(row([*chatter, user(QUESTION)], "Which order?"))
    log.write_text("\n".join(map(json.dumps, timed(rows))), encoding="utf-8")
    done = run("check", file, "--observed", log)
    assert (done.returncode, b"imulated" in done.stdout) == (1, False)
    assert b"left at turn 3: the application left it out" in done.stdout
    with Memory(url) as memory:
        for text in (TOLD, *(f"Item {number}." for number in range(20)), QUESTION):
            memory.conversation("mended").send(text, quoting_reader)
    file.write_text(OBSERVABLE.replace("max_tokens: 300", "max_tokens: 900"), encoding="utf-8")
    [line] = lines(run("check", file, "--observed", "mended", "--store", url, "--json"))
    assert (line["passed"], line["basis"], line["policy"]) == (True, "observed", None)
    log.write_text(json.dumps({"messages": opening}), encoding="utf-8")
    assert b"no record of what was sent" in run("check", file, "--observed", log).stderr


def test_the_classic_suite_prints_a_grid():
    done = run("check", "--classic", "--policy", "keep-all", "--policy", HYBRID)
    rows = [" ".join(line.split()) for line in done.stdout.decode().splitlines()]
    assert "Keeps a passing remark ok FAIL" in rows


def pytest_in(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-p", "no:langsmith_plugin", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_pytest_collects_a_test_for_each_policy(file):
    both = EXAMPLE.replace("window:max_tokens=300 ", f"[window:max_tokens=300, {HYBRID}] ")
    file.write_text(both, encoding="utf-8")
    (file.parent / "other.yaml").write_text("not: ours", encoding="utf-8")
    done = pytest_in(file.parent, "-v")
    assert f"order.memory.yaml::Keeps the order number[{HYBRID}] PASSED" in done.stdout
    assert "0048213 was said at turn 1" in done.stdout
    assert "1 failed, 1 passed" in done.stdout
    file.write_text("step: []", encoding="utf-8")
    done = pytest_in(file.parent)
    assert "order.memory.yaml, line 1: a scenario has no key" in done.stdout
    assert "Traceback" not in done.stdout


def test_an_unrelated_test_run_imports_only_the_hook(tmp_path):
    test = (
        "import sys\ndef test():\n"
        "    ours = {name for name in sys.modules if name.startswith(('memory_core', 'yaml'))}\n"
        "    assert ours == {'memory_core', 'memory_core.pytest_plugin'}\n"
    )
    (tmp_path / "test_other.py").write_text(test, encoding="utf-8")
    assert "1 passed" in pytest_in(tmp_path).stdout


def test_the_manuals_examples_do_what_it_says(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/guide/test-memory.md").read_text(encoding="utf-8")
    order, calls = re.findall(r"```yaml\n(.*?)```", manual, re.S)
    monkeypatch.chdir(tmp_path)
    Path("order.memory.yaml").write_text(f"{order}---\n{calls}", encoding="utf-8")
    printed = run("check", "order.memory.yaml").stdout.decode().splitlines()
    assert "\n".join(printed[:3]) in manual
    assert "2 checks: 1 passed, 1 failed." in printed


def test_a_zip_of_checks_is_named_as_one(tmp_path):
    (tmp_path / "mine.zip").write_bytes(b"PK\x03\x04\xff")
    assert b"is a ZIP; unpack it" in run("check", str(tmp_path / "mine.zip")).stderr
