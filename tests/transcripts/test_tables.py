"""Plain tables and Spring AI's, as CSV and SQLite."""

import json
import sqlite3
from contextlib import closing
from itertools import count

import pytest

from memory_core.transcripts import base, read_file
from tests.talk import assistant, call, result, system, user
from tests.transcripts.reading import (
    FIXTURES,
    MARCH_14,
    format_of,
    messages,
    notes,
    read,
    refusal,
)

TALK = [user('Café, "s’il"; vous'), assistant("One\ntwo")]
TABLE = 'role,content\nuser,"Café, ""s’il""; vous"\nassistant,"One\ntwo"\n'


def separated(by):
    return TABLE.replace("role,", f"role{by}").replace(',"', f'{by}"')


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        *(TABLE.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        TABLE.replace("\n", "\r\n"),
        *map(separated, [";", "\t", "|", ", "]),
        f"```csv\n{TABLE}```",
        "sep=;\n" + separated(";"),
        TABLE.replace("role,content", " Speaker ,MESSAGE").replace("user", " Human"),
        'Chats, "May\n,\n\n' + TABLE.replace("\nassistant", "\n\n,\nrole,content\nassistant"),
        TABLE.replace("content\n", "content,,\n"),
    ],
    ids=count(),
)
def test_a_table_as_people_save_it(content):
    assert messages(content) == TALK


def test_what_is_not_read_is_named():
    assert notes("May\nrole,content,rating,time\nuser,u,5,soon") == (
        "Left out: lines above the header (1); times that are not a date (1). "
        "These columns were not read: rating."
    )


def test_mixed_conversations_gather_with_names_and_times():
    first, second = read(
        "Session ID,Date,Time,Role,Name,Text\n"
        "a,14/03/2024,09:30,user,mira,u\n"
        "b,01/04/2024,09:30,user,,u\n"
        ",01/04/2024,09:31,bot,,a\n"
        "a,14/03/2024,09:31,bot,,a\n"
    )
    assert (first.title, first.messages) == ("a", [user(name="mira"), assistant()])
    assert first.times == [MARCH_14, MARCH_14 + 60_000_000]
    assert (second.title, second.messages) == ("b", [user(), assistant()])
    assert second.times[0] == MARCH_14 + 18 * 86_400_000_000


def test_a_table_that_is_newest_first_is_turned_round():
    table = "role,content,time\nuser,3,2024-03-15\nassistant,2,2024-03-14\nuser,1,2024-03-14"
    assert messages(table) == [user("1"), assistant("2"), user("3")]
    assert "sorted" in notes(table)


def test_a_date_that_a_spreadsheet_wrote_as_a_number():
    assert read("role;content;time\nUser:;u;45365,395833")[0].times == [MARCH_14]


def test_calls_in_a_column():
    cell = json.dumps(call("c")["tool_calls"]).replace('"', '""')
    table = f'role,content,tool_calls,tool_call_id\nassistant,,"{cell}",\ntool,t,,c'
    assert messages(table) == [call("c"), result("c")]
    assert "no call in the table" in notes("role,content\nuser,u\ntool,t")


def test_a_long_cell():
    assert messages("role,content\nuser," + "x\0" * 200_000) == [user("x\0" * 200_000)]


@pytest.mark.parametrize(
    ("content", "sentence"),
    [
        ("role,content\nuser,Hi, you", "line 2 has 3 cells and the header 2"),
        ('role,content\nuser,"a\nb"\nuser,"open', "line 4 has a quotation mark that is not closed"),
        ("T\nrole,content\n\nrobot,x", "line 4 has the role 'robot'"),
        (
            "role,content,time\nuser,u,01/02/2024",
            'line 2 has the date "01/02/2024", which is ambig',
        ),
        ("user,Hi\nassistant,Hello", "(it starts 'user,Hi')"),
        ("role,content\n", "holds an empty list or table"),
        (b"SQLite format 3\0" + b"x" * 999, "is a SQLite database that cannot be read"),
    ],
    ids=count(),
)
def test_a_bad_table(content, sentence):
    assert sentence in refusal(content)


OPENING = [system("You help visitors plan island trips."), user("你好, when is the first ferry?")]
BIKES = [user('Can I bring a bike, or "two"?'), assistant("Yes.\nOne each is free.")]


@pytest.mark.parametrize("suffix", ["csv", "sqlite"])
def test_spring_ai_2(suffix):
    path = FIXTURES / f"spring_ai_jdbc_2.0.{suffix}"
    first, second = read_file(path)
    assert first.messages == [*OPENING, assistant("It leaves at 07:40.")]
    assert first.times == [1798169870684000, 1798169870808000, 1798169871149000]
    assert (second.title, second.messages) == ("trip-2", BIKES)
    assert read(path.read_bytes()) == [first, second]
    assert format_of(path.read_bytes()) == "Spring AI table"


@pytest.mark.parametrize("suffix", ["csv", "sqlite"])
def test_spring_ai_1_has_no_real_times_or_tool_results(suffix):
    data = (FIXTURES / f"spring_ai_jdbc_1.1.{suffix}").read_bytes()
    first, second = read(data)
    assert first.messages == [
        *OPENING,
        assistant("Let me check."),
        assistant("It leaves at 07:40."),
    ]
    assert (first.times, second.messages) == (None, BIKES)
    assert "TOOL rows, which Spring AI saves empty (1)" in notes(data)


def test_spring_ai_sorts_by_sequence_as_a_number():
    rows = [f"c,{n},USER,1798169870684,{n}" for n in (10, 0, 9)]
    table = "\n".join(["CONVERSATION_ID,CONTENT,TYPE,TIMESTAMP,SEQUENCE_ID", *rows])
    assert messages(table) == [user("0"), user("9"), user("10")]


def test_a_database_in_use_is_read_whole_and_left_as_it_was(tmp_path):
    path = tmp_path / "app #1.db"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "PRAGMA journal_mode = wal; CREATE TABLE orders(id);"
            "CREATE TABLE ai_chat_memory(conversation_id, content, type, timestamp);"
            "INSERT INTO ai_chat_memory VALUES ('c', 'u', 'USER', '2024-03-14 09:30:00');"
        )
        [transcript] = read_file(path)
    assert (transcript.messages, transcript.times) == ([user()], [MARCH_14])
    data = path.read_bytes()
    assert read_file(path) == read(data) == [transcript]
    assert notes(data) == "Left out: other tables (1)."
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], data)


def test_a_table_with_roles_and_no_content_is_told_which_columns_it_needs():
    assert 'the columns "role" and "content"' in refusal("role,words\nuser,Hi\n")


def test_only_named_columns_count_toward_their_limit():
    assert messages(f"role,content{',' * 2000}\nuser,Hi\n") == [user("Hi")]
    names = ",".join(map(str, range(999)))
    assert "over 1,000 columns" in refusal(f"role,content,{names}\nuser,Hi\n")


def database_made_by(script):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(script)
        return database.serialize()


def test_a_table_whose_name_is_stored_as_bytes():
    file = database_made_by(
        "CREATE TABLE t (role, content); INSERT INTO t VALUES ('user', 'Hi');"
        "PRAGMA writable_schema = ON; UPDATE sqlite_master SET name = CAST(name AS BLOB)"
    )
    assert messages(file) == [user("Hi")]


def test_a_databases_own_expressions_are_never_run():
    file = database_made_by(
        "CREATE TABLE t (role, content, name AS (hex(zeroblob(9))));"
        "INSERT INTO t VALUES ('user', 'Hi')"
    )
    assert messages(file) == [user("Hi")]


def test_a_default_counts_toward_the_limit_in_every_row_that_it_fills(monkeypatch):
    rows = ", ".join(["('user')"] * 50)
    file = database_made_by(
        f"CREATE TABLE t (role); INSERT INTO t VALUES {rows};"
        f"ALTER TABLE t ADD content DEFAULT '{'x' * 1000}'"
    )
    monkeypatch.setattr(base, "MAX_FILE_BYTES", 20_000)
    assert "once its rows are read" in refusal(file)
