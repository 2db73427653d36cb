"""No flag that names an output replaces an input, or a file of another kind."""

import json
import os
import stat

import pytest

from memory_core import Memory
from memory_core.cli.commands import command
from memory_core.errors import InvalidInput
from memory_core.hosting.settings import Settings, save_settings
from memory_core.transfer import FORMATS
from memory_core.ui.checks import storage
from tests.talk import assistant, user
from tests.test_cli import run

SCENARIO = "steps:\n  - user: Hello\n    expect:\n      valid: true\n"
CHAT = [user("Hello"), assistant("Hi")]
CHECK = "check a.yaml --junit"
COMPARE = "compare chat.json --policy keep-all --html"
EXPORT = "export --store sqlite:///chat.db --output"
WRITERS = [
    CHECK,
    COMPARE,
    *(f"export --store sqlite:///chat.db --format {x} --output" for x in FORMATS),
]

posix_only = pytest.mark.skipif(os.name == "nt", reason="It uses POSIX's links, modes or devices.")


def lab(line):
    return command().main(line.split(), standalone_mode=False) or 0


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, url):
    monkeypatch.chdir(tmp_path)
    for name in ("a.yaml", "b.yaml"):
        (tmp_path / name).write_text(SCENARIO)
    (tmp_path / "chat.json").write_text(json.dumps(CHAT))
    (tmp_path / "page.html").write_text("<!doctype html><title>Mine</title>")
    (tmp_path / "pom.xml").write_text('<?xml version="1.0"?>\n<project/>')
    (tmp_path / "notes.md").write_text("# Notes\n\n- one\n")
    with Memory(url) as memory:
        memory.conversation("c").add(*CHAT)
    return tmp_path


@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_of_another_kind_is_refused_before_any_work(folder, writer, capsys):
    for number, other in enumerate(each for each in WRITERS if each != writer):
        lab(f"{other} other-{number}")
    capsys.readouterr()
    before = contents(folder)
    for name in before:
        with pytest.raises(InvalidInput, match=r"is read by this command|exists and is not"):
            lab(f"{writer} {name}")
    assert (contents(folder), capsys.readouterr().out) == (before, "")


@pytest.mark.parametrize("writer", WRITERS)
def test_an_empty_file_and_an_earlier_output_are_replaced(folder, writer):
    output = folder / "out"
    output.touch()
    assert lab(f"{writer} out") == 0
    output.write_bytes(output.read_bytes() + b"STALE-END")
    assert lab(f"{writer} out") == 0
    assert output.stat().st_size
    assert b"STALE-END" not in output.read_bytes()


def test_a_glob_after_junit_costs_no_scenario(folder):
    done = run("check", "--junit", "a.yaml", "b.yaml")
    assert (done.returncode, (folder / "a.yaml").read_text()) == (2, SCENARIO)
    assert b"a.yaml exists and is not a JUnit report" in done.stderr


@posix_only
@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize(
    ("writer", "name"),
    [
        (CHECK, "a.yaml"),
        ("check a.yaml --observed empty --junit", "empty"),
        ("check a.yaml --observed c --store sqlite:///chat.db --junit", "chat.db"),
        (COMPARE, "chat.json"),
        ("compare chat.json --tools empty --html", "empty"),
        (EXPORT, "chat.db"),
    ],
)
def test_an_input_is_known_under_another_name(folder, link, writer, name):
    (folder / "empty").touch()
    link(name, "alias")
    before = contents(folder)
    with pytest.raises(InvalidInput, match="alias is read by this command"):
        lab(f"{writer} alias")
    assert contents(folder) == before


@pytest.mark.parametrize("end", ["-wal", "-shm", "-journal"])
def test_the_files_beside_a_database_are_the_stores_even_while_absent(end):
    with pytest.raises(InvalidInput, match="is read by this command"):
        lab(f"{EXPORT} chat.db{end}")


def test_a_check_that_breaks_off_leaves_no_earlier_passes(folder):
    lab(f"{CHECK} report.xml")
    with pytest.raises(InvalidInput, match="nobody"):
        lab("check a.yaml --observed nobody --junit report.xml")
    assert (folder / "report.xml").read_bytes() == b""


@posix_only
def test_a_link_stays_a_link_and_a_pipe_is_written(folder):
    (folder / "latest").symlink_to("first.jsonl")
    lab(f"{EXPORT} latest")
    assert (folder / "latest").is_symlink()
    assert run(*EXPORT.split(), "/dev/stdout").stdout == (folder / "first.jsonl").read_bytes()


@posix_only
def test_only_the_owner_can_read_outputs_and_settings(folder):
    names = [f"out-{number}" for number in range(len(WRITERS))]
    for writer, name in zip(WRITERS, names, strict=True):
        lab(f"{writer} {name}")
    save_settings(Settings(), folder / "settings.json")
    modes = {stat.S_IMODE((folder / name).stat().st_mode) for name in (*names, "settings.json")}
    assert modes == {0o600}


@posix_only
def test_only_the_owner_can_read_saved_checks(folder, monkeypatch):
    monkeypatch.setattr(storage, "folder", lambda: folder / "checks")
    name = storage.add("a.yaml", b"steps: []")
    modes = [stat.S_IMODE((folder / "checks" / name).stat().st_mode)]
    storage.replace(storage.CheckFile(storage.MINE, name, "", []), SCENARIO)
    modes.append(stat.S_IMODE((folder / "checks" / name).stat().st_mode))
    assert modes == [0o600, 0o600]
