"""Every command that reads a file takes the same answers to its questions."""

import json

import pytest

from memory_core import InvalidInput
from memory_core.cli.commands import command
from memory_core.cli.commands import run as main
from memory_core.transcripts import OpenQuestions
from tests.transcripts.test_questions import CALL, TICKETS

FLAGS = ["--column", "Ticket ID=conversation", "--speaker", "support=assistant"]
DATES = ["--dates", "day-first"]


def run(*arguments):
    return command().main(list(map(str, arguments)), standalone_mode=False)


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        (["convert"], "Where is my parcel?"),
        (["import", "--list"], "2024-02-03  T-2"),
        (["replay"], "Conversation 2 (T-2)"),
        (["compare", "--policy", "keep-all"], "2 conversations"),
    ],
)
def test_a_command_asks_and_takes_the_answers(arguments, printed, tmp_path, capsys):
    (path := tmp_path / "tickets.csv").write_text(TICKETS)
    with pytest.raises(OpenQuestions, match="--dates day-first"):
        run(*arguments, path, *FLAGS)
    run(*arguments, path, *FLAGS, *DATES)
    assert printed in capsys.readouterr().out


def test_each_question_has_a_line_of_its_own(tmp_path, capsys, monkeypatch):
    (path := tmp_path / "tickets.csv").write_text(TICKETS)
    monkeypatch.setattr("sys.argv", ["memory-lab", "convert", str(path)])
    assert main() == 2
    lines = capsys.readouterr().err.splitlines()
    assert [line.partition("give ")[2].split()[0] for line in lines] == [
        "--column",
        "--speaker",
        "--dates",
    ]


def test_check_takes_them_for_an_observed_file(tmp_path):
    (path := tmp_path / "calls.json").write_text(json.dumps(CALL | {"time": "01/02/2024"}))
    with pytest.raises(OpenQuestions):
        run("check", "--classic", "--observed", path)
    assert run("check", "--classic", "--observed", path, *DATES) is not None
    with pytest.raises(InvalidInput, match="for a file given to --observed"):
        run("check", "--classic", *DATES)


def test_a_flag_without_its_answer():
    with pytest.raises(InvalidInput, match="--speaker takes NAME=ROLE"):
        run("convert", "chat.csv", "--speaker", "Support")
