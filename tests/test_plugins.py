"""`--plugin FILE.py`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from memory_core import InvalidInput, fit, load_plugin
from tests.talk import small_talk, turns, user

pytestmark = pytest.mark.usefixtures("plugins")

SOURCE = (Path(__file__).parents[1] / "docs/plugin/smallest.py").read_text(encoding="utf-8")


@pytest.fixture
def plugin(tmp_path):
    def write(old="", new="", encoding="utf-8"):
        assert old in SOURCE
        (path := tmp_path / "my policy.py").write_text(SOURCE.replace(old, new), encoding=encoding)
        return path

    return write


def memory_lab(*arguments):
    command = [sys.executable, "-m", "memory_core.cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_is_loaded_once_and_its_policy_runs(plugin, encoding):
    path = plugin("\n", "\r\n", encoding)
    assert load_plugin(path) == load_plugin(str(path))
    assert len(fit([*turns(9), user()], "smallest:max_messages=3").messages) == 3


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("window):", "window)", "line 12: SyntaxError: expected ':'"),
        ("import Evicting", "import Evictin", "line 3: ImportError: cannot import name 'Evictin'"),
        ('"smallest"', '"window"', "line 6: .* 'window', which another policy already is"),
        ('"smallest"', '"my policy"', "line 6: .* use only letters"),
        ("    title =", "    titel =", "line 6: The policy Smallest needs a title"),
        ("def choose", "def pick", "line 6: The policy Smallest needs a method choose"),
        ("(Evicting)", "", "defines no subclass of Evicting or Policy"),
    ],
)
def test_a_fault_on_loading_names_its_line(plugin, old, new, said):
    with pytest.raises(InvalidInput, match=said):
        load_plugin(plugin(old, new))


def test_a_fault_in_choose_names_its_line(plugin):
    load_plugin(plugin("part.tokens)", "part.size)"))
    with pytest.raises(InvalidInput, match=r"^my policy\.py, line 13: AttributeError: .*'size'\.$"):
        fit([*turns(9), user()], "smallest:max_messages=3")


@pytest.mark.parametrize(
    ("new", "said"),
    [
        ("sections = (p.SummarySection())", "must be a tuple of sections"),
        ("k: int = p.parameter(p.Count, 'K', 'K.')", r"line 13: .*parentheses: Count\(\)"),
        ("k: int = p.parameter(p.Count(), 'K', 'K.', needs='j')", "line 13: needs takes a name"),
        ("def add(self, window): pass", "line 7: this policy gave something unusable"),
    ],
)
def test_a_newcomers_slip_gets_a_sentence(plugin, new, said):
    path = plugin("    def choose", f"    {new}\n    def choose")
    path.write_text(f"import memory_core.policies as p\n{path.read_text('utf-8')}", "utf-8")
    with pytest.raises(InvalidInput, match=said):
        load_plugin(path) and fit([user()], "smallest")


def test_a_plain_field_changes_an_inherited_default(plugin):
    load_plugin(plugin("    def choose", "    max_messages: int = 3\n    def choose"))
    sizes = [
        len(fit([*turns(9), user()], f"smallest{more}").messages)
        for more in ("", ":max_messages=5")
    ]
    assert sizes == [3, 5]


def test_a_missing_file_is_named(tmp_path):
    done = memory_lab("replay", "chat.json", "--plugin", tmp_path / "gone.py")
    assert (done.returncode, done.stdout) == (2, "")
    assert "gone.py cannot be read: No such file" in done.stderr


@pytest.mark.parametrize("command", ["replay", "compare", "check"])
def test_each_command_takes_it_before_or_after_its_name(plugin, tmp_path, command):
    (file := tmp_path / "chat.json").write_text(json.dumps(small_talk(9)), encoding="utf-8")
    if command == "check":
        steps = "steps:\n- user: I am Al.\n- user: Who?\n  expect: {prompt_contains: Al}\n"
        (file := tmp_path / "a.memory.yaml").write_text(f"name: a\n{steps}", encoding="utf-8")
    rest, flag = [command, file, "--policy", "smallest:max_tokens=99"], ["--plugin", plugin()]
    for done in (memory_lab(*flag, *rest), memory_lab(*rest, *flag)):
        assert done.returncode == 0, done.stderr
        assert "mallest" in done.stdout
    assert "There is no policy 'smallest'" in memory_lab(*rest).stderr


def test_the_contract_runs_in_one_line_and_can_fail(plugin):
    done = memory_lab("contract", "--plugin", plugin())
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "11 of 11 checks passed.")
    unseeded = "__import__('random').choice(candidates) or min"
    done = memory_lab("contract", "--plugin", plugin("min", unseeded))
    assert done.returncode == 1
    assert "FAIL  a restart at every message changes nothing" in done.stdout
