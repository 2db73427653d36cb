import json
import os
import subprocess
import sys
import time

import pytest

from benchmarks.large_import import write_export
from memory_core import Memory
from tests.talk import TOOLS, assistant, call, result, system, told, user
from tests.transfer.moving import everything_in, exported

CHAT = [system(), user("你好 é"), call("c"), result("c"), assistant(), user("\ud800"), assistant()]
RECORDS = [{"messages": CHAT, "tools": TOOLS}, {"messages": [user(), assistant()]}]
COMMAND = [sys.executable, "-m", "memory_core.cli"]


def run(*arguments, **environment):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, env={**os.environ, **environment})


def lines(done):
    assert done.returncode == 0
    return [json.loads(line) for line in done.stdout.decode().splitlines()]


def titles(url):
    with Memory(url) as memory:
        return sorted(chat.title for chat in memory.conversations())


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "对话.jsonl"
    path.write_text("\n".join(map(json.dumps, RECORDS)), encoding="utf-8")
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "ascii"])
def test_redirected_output_is_whole_under_any_encoding(file, url, encoding):
    locale = {"PYTHONIOENCODING": encoding, "PYTHONUTF8": "0"}
    assert lines(done := run("convert", file, **locale)) == RECORDS
    assert done.stderr == b""
    done = run("import", file, "--store", url, **locale)
    assert (done.returncode, done.stderr) == (0, b"")
    assert lines(done := run("export", "--store", url, **locale)) == RECORDS
    assert b"holds no titles, times" in done.stderr
    assert (
        "你好 é".encode() in run("export", "--format", "markdown", "--store", url, **locale).stdout
    )
    assert run("convert", file.with_stem("没有"), **locale).stderr.endswith(
        b"does not exist." + os.linesep.encode()
    )


def test_the_store_is_the_flags_then_the_environments_then_the_data_folders(file, url, home):
    id = run("import", file, MEMORY_LAB_STORE=url).stdout.split()[0].decode()
    assert lines(run("--store", url, "export", id, MEMORY_LAB_STORE="memory://")) == RECORDS[:1]
    assert lines(done := run("export")) == []
    assert f"no conversations in {home / 'conversations.db'}" in done.stderr.decode()
    assert not (home / "conversations.db").exists()


def test_a_file_with_one_bad_line_imports_and_converts_nothing(file, url):
    file.write_text(json.dumps(RECORDS[0]) + '\n{"messages": [{"role":', encoding="utf-8")
    for done in (run("import", file, "--store", url), run("convert", file)):
        [sentence] = done.stderr.decode().splitlines()
        assert (done.returncode, done.stdout, "line 2" in sentence) == (2, b"", True)
    assert titles(url) == []


def test_the_full_format_moves_a_store(url, tmp_path):
    saved, other = tmp_path / "all.jsonl", f"sqlite:///{tmp_path / 'other.db'}"
    with Memory(url, "window:max_messages=3") as source:
        source.conversation("klaus").add(CHAT, metadata={"a": 1})
        done = run("export", "--format", "full", "--output", saved, "--store", url)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
        done = run("import", saved, "--store", other, "--policy", "keep-all")
        assert b"kept in place of --policy" in done.stderr
        with Memory(other) as target:
            assert everything_in(target) == everything_in(source)
        assert run("export", "--format", "CSV", "--store", url).stdout.decode() == exported(
            source, "csv"
        )
    assert lines(done := run("convert", saved)) == [{"messages": CHAT}]
    assert b"holds no steps" in done.stderr


def test_list_stores_nothing_and_pick_takes_its_numbers(file, url, home):
    records = ({"title": f"Chat {n}", "messages": told(f"Ask\x1b {n}")} for n in range(1, 7))
    file.write_text("\n".join(map(json.dumps, records)), encoding="utf-8")
    listed = run("import", file, "--list").stdout.decode().splitlines()
    assert listed[2].split() == ["2", "2", "Chat", "2", "(Ask", "2)"]
    assert listed[-1].endswith("6 conversations. Nothing was stored.")
    assert not home.exists()

    done = run("import", file, "--store", url, "--pick", "2,7")
    assert (done.returncode, titles(url)) == (2, [])
    assert "number 7, but" in done.stderr.decode()
    run("import", file, "--store", url, "--pick", "1, 3 - 4", "--pick", "6")
    assert titles(url) == ["Chat 1", "Chat 3", "Chat 4", "Chat 6"]
    assert run("import", file, "--store", url).stdout.splitlines()[-1] == b"Imported 2 of 6."


def test_notes_go_to_standard_error(file, url):
    count = write_export(file, 300_000)
    converted = run("convert", file)
    assert len(lines(converted)) == count
    for done in (converted, run("import", file, "--store", url), run("import", file, "--list")):
        assert b"abandoned" in done.stderr
        assert b"abandoned" not in done.stdout
    assert len(titles(url)) == count


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["export", "nobody"], "no conversation with the id 'nobody'"),
        (["export", "--format", "mardown"], "did you mean markdown?"),
        (["export", "--store", "sqlite:///{folder}/typo.db"], "typo.db does not exist"),
        (["export", "--output", "{folder}"], "is a folder"),
        (["export", "--output", "{folder}/no/x.md"], "its folder does not exist"),
        (["export", "--output", "{folder}/chat.db"], "is read by this command"),
        (["export", "nobody", "--output", "{file}"], "no conversation with the id"),
        (["import", "{file}", "--pick", "3-1"], "--pick takes the numbers"),
        (["import", "{file}", "--pick", "Lisbon"], "not 'Lisbon'"),
    ],
)
def test_bad_input_is_one_sentence_and_changes_no_file(file, url, tmp_path, arguments, cause):
    with Memory(url) as memory:
        memory.conversation("c").add(user())
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    typed = (each.format(folder=tmp_path, file=file) for each in arguments)
    done = run(*typed, MEMORY_LAB_STORE=url)
    [sentence] = done.stderr.decode().splitlines()
    assert (done.returncode, done.stdout, cause in sentence) == (2, b"", True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.skipif(os.name == "nt", reason="Windows has no pseudo-terminals.")
def test_a_terminal_gets_a_progress_bar(file, url):
    screen, terminal = os.openpty()
    command = [*COMMAND, "import", file, "--store", url]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    shown = os.read(screen, 10_000)
    os.close(screen), os.close(terminal)
    assert b"Importing" in shown
    assert b"100%" in shown


@pytest.mark.skipif(os.name == "nt", reason="Windows ends a process without a signal.")
def test_an_import_that_is_told_to_stop_stores_nothing(file, url):
    records = ({"messages": [user(str(number))]} for number in range(50_000))
    file.write_text("\n".join(map(json.dumps, records)), encoding="utf-8")
    command = [*COMMAND, "import", file, "--store", url]
    with Memory(url) as memory, subprocess.Popen(command, stdout=subprocess.DEVNULL) as importing:
        while importing.poll() is None and not memory.conversations(limit=1):
            time.sleep(0.02)
        importing.terminate()
        assert importing.wait() == 130
        assert memory.conversations() == []


def test_a_store_with_only_a_typed_line_is_backed_up(url, tmp_path):
    saved, other = tmp_path / "all.jsonl", f"sqlite:///{tmp_path / 'other.db'}"
    with Memory(url) as memory:
        memory.profile("klaus").add("Allergic to penicillin.")
    run("export", "--format", "full", "--output", saved, "--store", url)
    assert b": 1 profile. Nothing was stored." in run("import", saved, "--list").stdout
    said = run("import", saved, "--store", other).stdout.decode().splitlines()
    assert said == ["Profile of klaus (no conversation)", "Imported 1 profile, of 1 profile."]
    with Memory(other) as memory:
        assert [line.text for line in memory.profile("klaus").lines()] == [
            "Allergic to penicillin."
        ]
        assert memory.conversations() == []
    assert run("convert", saved).stdout == b""
