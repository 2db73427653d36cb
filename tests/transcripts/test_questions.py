"""What a file leaves open is asked, and each answer gives the right conversations."""

import csv
import io
import json
import shlex
from itertools import count

import pytest

from memory_core import InvalidInput
from memory_core.transcripts import OpenQuestions, ReadOptions, open_file, open_stream, read_bytes
from memory_core.transcripts.times import micros
from tests.talk import assistant, user
from tests.transcripts.reading import encoded, messages, notes, read, refusal, text, zipped
from tests.transcripts.test_tables import database_made_by

TICKETS = (
    "ticket_id,speaker,text,time\n"
    "T-1,Customer,My code is 4821.,01/02/2024 09:30\n"
    "T-1,Support,Noted.,01/02/2024 09:31\n"
    "T-2,Customer,Where is my parcel?,03/02/2024 10:00\n"
    "T-2,Support,In Oslo.,03/02/2024 10:01\n"
)
TICKET_MESSAGES = [
    [user("My code is 4821."), assistant("Noted.")],
    [user("Where is my parcel?"), assistant("In Oslo.")],
]
ANSWERS = ReadOptions("day-first", {"Support": "assistant"}, {"ticket_id": "conversation"})


def asked(content, options=None):
    with pytest.raises(OpenQuestions) as raised:
        read_bytes(encoded(content), "chat.csv", options or ReadOptions())
    return raised.value


def answered(content, *rounds):
    """Read a file as a page does: each round has the start of a choice for each question."""
    options = ReadOptions()
    for starts in rounds:
        for question, start in zip(asked(content, options).questions, starts, strict=True):
            [choice] = [each for each in question.choices if each.startswith(start)]
            options |= question.choices[choice]
    return read_bytes(encoded(content), "chat.csv", options)


def talks(transcripts):
    return [each.messages for each in transcripts]


def test_all_is_asked_at_once_and_the_sentence_names_each_flag():
    flags = "--column ticket_id=conversation", "--speaker Support=ROLE", "--dates day-first"
    for flag, line in zip(flags, asked(TICKETS).lines, strict=True):
        assert flag in line
        assert line.startswith("chat.csv")
    first, second = answered(TICKETS, ["ticket_id (T-1, T-2)", "Assistant", "1 February"])
    assert (first.title, second.title, talks([first, second])) == ("T-1", "T-2", TICKET_MESSAGES)
    assert second.times[0] == micros("2024-02-03 10:00")


def test_the_other_answers():
    [only] = answered(TICKETS, ["None", "Leave", "January 2"])
    assert only.messages == [user("My code is 4821."), user("Where is my parcel?")]
    assert only.times[1] == micros("2024-03-02 10:00")


@pytest.mark.parametrize(
    "content",
    [
        "ref,role,text\na,user,1\nb,user,3\na,bot,2\nb,bot,4",
        "Subject,role,text\na,user,1\n,bot,2\nb,user,3\n,bot,4",
        "message_id,Case No.,role,text\n1,a,user,1\n2,a,bot,2\n3,b,user,3\n4,b,bot,4",
        [
            {"ticketId": "aabb"[at], "role": ("user", "assistant")[at % 2], "content": str(at + 1)}
            for at in range(4)
        ],
    ],
    ids=count(),
)
def test_two_tickets_are_never_merged(content):
    [question] = asked(content).questions
    column, _none = question.choices.values()
    found = read_bytes(encoded(content), "chat.csv", column)
    assert talks(found) == [[user("1"), assistant("2")], [user("3"), assistant("4")]]


def table_with(heading, cells, speakers=None):
    """Write a table with one more column. In `speakers`, "u" is a user's row and "a" a reply."""
    cells = cells.split(",")
    roles = [{"u": "user", "a": "assistant", "s": "system"}[x] for x in speakers or "ua" * 20]
    rows = (f"{cell},{role},m{n}" for n, (cell, role) in enumerate(zip(cells, roles, strict=False)))
    return "\n".join([f"{heading},role,content", *rows])


def as_json(table):
    return list(csv.DictReader(io.StringIO(table)))


@pytest.mark.parametrize("saved", [str, as_json])
@pytest.mark.parametrize(
    ("heading", "cells", "speakers", "sizes"),
    [
        ("Case #", "1,2", "uu", [1, 1]),
        ("Vorgang", "V1,V2,V3", "uau", [1, 1, 1]),
        ("ref", "a,a,b,b", "uaua", [2, 2]),
        ("ref", "a,a,b,b", "uuuu", [2, 2]),
        ("ref", "a,a,b,c,d,e,f,g", "uauuuuuu", [2, 1, 1, 1, 1, 1, 1]),
        ("ref", "a,b,a,b,c,a,c,a", "uuaauuaa", [4, 2, 2]),
        ("Aktenzeichen", "24/17,24/18,24/17,24/18,24/18,24/17", "uauuua", [3, 3]),
        ("#", "7,7,7,9,9", "auaau", [3, 2]),
        ("Betreff", "Paket,,,Rechnung,", "uauua", [3, 2]),
        ("Email", "a@x.de,,b@x.de,", "uaua", [2, 2]),
        ("id", "1,1,2,2", "uaua", [2, 2]),
        ("channel_id", "C01,C01,C02,C02", "uaua", [2, 2]),
        ("Order", "2024-01-15-3,2024-01-15-3,2024-01-15-4", "uau", [2, 1]),
    ],
)
def test_a_column_that_groups_the_rows_is_asked_about(heading, cells, speakers, sizes, saved):
    found = answered(saved(table_with(heading, cells, speakers)), [heading])
    assert [len(each.messages) for each in found] == sizes


def test_so_is_one_that_passes_for_a_known_column():
    assert len(answered(table_with("name", "Refund,Refund,Login,Login"), ["name"])) == 2
    table = "chat_id,ref,role,text\n,a,user,u\n,a,bot,a\n,b,user,u\n,b,bot,a"
    assert talks(answered(table, ["ref"])) == [[user(), assistant()]] * 2


@pytest.mark.parametrize("saved", [str, as_json])
@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("id", "1,2,3,4"),
        ("uuid", "9f1,c07,5ab,e42"),
        ("turn", "1,1,2,2"),
        ("ticket_id", "7,7,7,7"),
        ("side", "in,out,in,out"),
        ("rating", "5,5,4,4"),
        ("Note", ",5,,3,,4"),
        ("Channel", "chat,chat,email,email"),
        ("Sprache", "de,de,en,en"),
        ("Agent name", "Tom,Tom,Ann,Ann"),
        ("Beantwortet von", ",Tom,,Tom,,Ann"),
        ("Wer genau", "Mira,Tom,Mira,Tom,Mira,Ann"),
        ("Uhrzeit", "09:30,09:30,09:31,09:31"),
        ("Mood", "bad,calm,calm,calm,bad,good,calm,good,good,calm"),
        ("name", "Mira,Tom,Mira,Ann"),
    ],
)
def test_a_column_that_separates_nothing_is_not_asked_about(heading, cells, saved):
    assert len(messages(saved(table_with(heading, cells)))) == len(cells.split(","))


def test_it_is_named_in_a_note():
    assert notes(table_with("rating", "5,4")) == "These columns were not read: rating."


def test_messages_of_several_parts_are_divided_too():
    rows = [x | {"content": [text(x["content"])]} for x in as_json(table_with("ref", "a,a,b,b"))]
    assert [each.title for each in answered(rows, ["ref"])] == ["a", "b"]
    assert len(answered(rows, ["None"])) == 1


def test_an_earlier_conversation_settles_the_order_of_dates():
    chats = [{"messages": [user(time=date)]} for date in ("13/02/2024", "01/03/2024")]
    assert read(chats)[1].times == [micros("2024-03-01")]


@pytest.mark.parametrize("by", [",", ";", "\t"])
def test_unknown_headings_are_asked_for_and_then_the_speakers(by):
    table = "Export,May,\n\nNr,Wer,İleti\n1,Kunde,u\n2,Berater,a\n".replace(",", by)
    assert "--column NAME=role and --column NAME=content" in str(asked(table))
    found = answered(table, ["Wer", "İleti"], ["User", "Assistant"])
    assert talks(found) == [[user(), assistant()]]


def test_an_unknown_column_of_dates_is_offered_beside_other_questions():
    table = "role,text,opened\nMira,u,01/02/2024"
    [found] = answered(table, ["User", "opened"], ["1 February"])
    assert found.times == [micros("2024-02-01")]
    assert notes(table.replace("Mira", "user")) == "These columns were not read: opened."


def test_a_databases_only_table_is_asked_about():
    file = database_made_by("CREATE TABLE t (who, said); INSERT INTO t VALUES ('user', 'u')")
    assert talks(answered(file, ["who", "said"])) == [[user()]]


def test_a_table_saved_as_json():
    rows = [{"speaker": "Customer", "text": "u"}, {"speaker": "Support", "text": "a"}]
    assert talks(answered(rows, ["Assistant"])) == [[user(), assistant()]]
    assert talks(read([user() | {"chat_id": id} for id in (1, 2)])) == [[user()]] * 2


def test_a_column_that_was_wrongly_taken_for_the_role():
    table = "type,who,text\ncomment,user,u\ncomment,bot,a"
    assert talks(answered(table, ["No speaker"], ["who"])) == [[user(), assistant()]]


def test_many_customers_take_one_answer():
    rows = (f"{n},Person {n},u\n{n},Support,a" for n in range(40))
    table = "\n".join(["chat_id,author,text", *rows])
    found = answered(table, ["Assistant", *["User"] * 6])
    assert talks(found) == [[user(), assistant()]] * 40


@pytest.mark.parametrize("name", ["Mira's desk", "a=b", "İrem", "$(x)"])
def test_the_flag_can_be_pasted_into_a_shell(name):
    typed = str(asked(f"role,text\n{name},u")).partition("give ")[2].partition(", where")[0]
    assert shlex.split(typed) == ["--speaker", f"{name}=ROLE"]


def test_what_the_user_says_overrides_a_known_name():
    options = ReadOptions(speakers={"CLIENT": "Assistant"}, columns={"Body": "content"})
    [found] = read_bytes(b"role,text,body\nuser,x,u\nClient,x,a", "chat.csv", options)
    assert found.messages == [user(), assistant()]


def test_dates_in_both_orders_settle_nothing():
    table = "role,text,time\nuser,u,13/01/2024\nuser,u,01/14/2024\nuser,u,02/03/2024"
    assert answered(table, ["February 3"])[0].times[2] == micros("2024-02-03")


CALL = {"session_id": "s", "request": {"messages": [user()]}, "response": "a"}


@pytest.mark.parametrize(
    "content",
    [
        "[01/02/2024 09:30] User: u\nAssistant: a",
        json.dumps(CALL | {"timestamp": "01/02/2024 09:30"}),
        [user(time="01/02/2024 09:30")],
        {"messages": [user(timestamp="01/02/2024 09:30")]},
        zipped({"a.csv": "role,text,time\nuser,u,01/02/2024 09:30"}),
    ],
    ids=count(),
)
def test_the_order_of_dates_holds_for_every_format(content):
    assert answered(content, ["1 February"])[0].times[0] == micros("2024-02-01 09:30")
    assert answered(content, ["January 2"])[0].times[0] == micros("2024-01-02 09:30")


def test_options_hold_for_their_own_reading_alone():
    reading = iter(open_stream(io.BytesIO(TICKETS.encode()), "chat.csv", ANSWERS))
    next(reading)
    assert len(asked(TICKETS).questions) == 3
    assert next(reading).messages == TICKET_MESSAGES[1]


@pytest.mark.parametrize(
    ("content", "answers"),
    [
        ("Customer: u\nSupport: a\nCustomer: u\nSupport: a", ["Assistant"]),
        ("Mira: u\nAgent: a\nMira: u\nAgent: a", ["User"]),
        ("**İrem K.:** u\n\n**Help desk:** a\n\n**İrem K.:** u\n\n**Help desk:** a", ["U", "A"]),
        ("小王：u\n小李：a\n小王：u\n小李：a", ["User", "Assistant"]),
        ("Customer: u\nBot: a\nCustomer: u\nSupport: a", ["Assistant"]),
        ("Customer: u\nBot: a\nMira: u\nBot: a", ["User"]),
    ],
    ids=count(),
)
def test_unknown_speakers_in_pasted_text(content, answers):
    assert talks(answered(content, answers)) == [[user(), assistant()] * 2]


def test_speakers_with_commas_are_no_table():
    found = answered("Mira: Hi, you\nTom: Well, hello", ["User", "Assistant"])
    assert talks(found) == [[user("Hi, you"), assistant("Well, hello")]]


def test_a_label_that_is_no_speaker_stays_text():
    reply = "a\nNote: one\nSupport: two\nNote: three"
    assert messages(f"User: u\nAssistant: {reply}") == [user(), assistant(reply)]
    assert talks(answered("User: u\nHost: db1", ["No speaker"])) == [[user("u\nHost: db1")]]


def test_a_zip_asks_about_a_doubtful_file_only_if_it_has_no_other():
    files = {"a.csv": "who,said\nuser,u", "b.txt": "Name: x\nVersion: 2"}
    assert talks(answered(zipped(files), ["who", "said"])) == [[user()]]
    assert talks(read(zipped(files | {"c.txt": "AI: a"}))) == [[assistant()]]


def test_prose_is_not_asked_about():
    assert "is not JSON" in refusal("Dear Mira, thank you for the long letter.\nYes, it came.")


@pytest.mark.parametrize(
    ("options", "sentence"),
    [
        ({"dates": "dmy"}, "day-first or month-first, not 'dmy'"),
        ({"speakers": {"a": "agent"}}, "tool or ignore, not 'agent'"),
        ({"columns": {"a": "id"}}, "tool_call_id or ignore, not 'id'"),
    ],
)
def test_bad_options(options, sentence):
    with pytest.raises(InvalidInput, match=sentence):
        ReadOptions(**options)


@pytest.mark.parametrize(("who", "what"), [("role", "content"), ("from", "value")])
def test_an_unknown_speaker_in_a_list_of_messages_is_asked_about(tmp_path, who, what):
    path = tmp_path / "chat.json"
    messages = [{who: "user", what: "Hi"}, {who: "Support", what: "Hello"}]
    path.write_text(json.dumps({"messages": messages}), encoding="utf-8")
    with pytest.raises(OpenQuestions, match="--speaker Support=assistant") as asked:
        list(open_file(path))
    (transcript,) = open_file(path, asked.value.questions[0].choices["Assistant"])
    assert [message["role"] for message in transcript.messages] == ["user", "assistant"]


def test_an_unread_date_is_asked_about_only_if_it_would_change_the_order():
    rows = ["T-1,user,Hi,01/02/2024 09:00", "T-1,assistant,Hello,01/02/2024 09:01"]
    rows += ["T-0,user,Hi,05/01/2023 09:00"]
    header = "session,role,text,Sent\n"
    assert read(header + "\n".join(rows))[0].messages == [user("Hi"), assistant("Hello")]
    newest_first = header + "\n".join([rows[1], rows[0], rows[2]])
    assert "--column Sent=time to sort by it" in str(asked(newest_first))
    assert answered(newest_first, ["Sent"], ["1 Feb"])[0].messages == [
        user("Hi"),
        assistant("Hello"),
    ]
    assert answered(newest_first, ["None"])[0].messages == [assistant("Hello"), user("Hi")]


@pytest.mark.parametrize(
    ("oldest", "answer"), [(1_709_632_800, "x"), (1_709_632_800_000, "x"), (7, "Yes")]
)
def test_a_unix_time_or_a_number_that_counts_down_is_asked_about(oldest, answer):
    chat = [user("U1"), assistant("A1"), user("U2"), assistant("A2")]
    rows = [f"{m['role']},{m['content']},{oldest + 60 * n}" for n, m in enumerate(chat)]
    assert messages("\n".join(["role,content,x", *rows])) == chat
    [found] = answered("\n".join(["role,content,x", *rows[::-1]]), [answer])
    assert found.messages == chat


def test_a_row_without_a_speaker_can_be_left_out():
    table = "session,role,text\nT-1,user,Hi\nT-1,assistant,Hello\nTotal,,2\n"
    everyone = ReadOptions(speakers={"*": "user"})
    assert "line 4 has no role; give --speaker '(blank)=ROLE'" in str(asked(table, everyone))
    [found] = answered(table, ["Leave"])
    assert found.messages == [user("Hi"), assistant("Hello")]


def test_a_zips_conversations_are_named_after_their_files():
    chat = {"messages": [user("Hi")]}
    members = {"a/run.json": chat, "b/run.json": chat, "fix-17.json": chat, "two.json": [chat] * 2}
    titles = [each.title for each in read(zipped(members), "runs.zip")]
    assert sorted(titles) == ["a/run.json", "b/run.json", "fix-17", "two #1", "two #2"]
