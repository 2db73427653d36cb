"""Excel workbooks and gzip files."""

import gzip
import io
import json
import tarfile
import zipfile
from datetime import date, datetime, time
from itertools import count

import pytest
from openpyxl import Workbook
from openpyxl.xml.constants import SHEET_MAIN_NS

from memory_core.transcripts import base, read_file
from tests.talk import assistant, user
from tests.transcripts.reading import (
    FIXTURES,
    LINE,
    MARCH_14,
    format_of,
    messages,
    notes,
    read,
    refusal,
    zipped,
)
from tests.transcripts.test_questions import answered, talks

ROWS = [["role", "content"], ["user", "u"], ["assistant", "a"]]


def workbook(edit=lambda book: None, **sheets):
    book, file = Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(file)
    return file.getvalue()


def with_xml(book, old, new, strings=None):
    """Change the first sheet into what openpyxl does not write."""
    with zipfile.ZipFile(io.BytesIO(book)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    sheet = members["xl/worksheets/sheet1.xml"].decode()
    assert old in sheet
    if strings:
        kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
        listed = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
        types = members["[Content_Types].xml"].decode().replace("</Types>", listed)
        table = f'<sst xmlns="{SHEET_MAIN_NS}"><si>{strings}</si></sst>'
        members |= {"[Content_Types].xml": types, "xl/sharedStrings.xml": table}
    return zipped(members | {"xl/worksheets/sheet1.xml": sheet.replace(old, new)})


def test_a_sheet_with_a_title_a_margin_empty_rows_and_a_repeated_header():
    rows = [["Chats of May"], [], *([None, *row] for row in [*ROWS[:2], [], ROWS[0], ROWS[2]])]
    book = workbook(Chats=rows)
    assert messages(book) == [user(), assistant()]
    assert notes(book) == "Left out: lines above the header (1)."
    assert format_of(book) == "Table of roles and contents"


@pytest.mark.parametrize(
    ("value", "shown_as", "text"),
    [
        (48213, "General", "48213"),
        (0.1 + 0.2, "General", "0.3"),
        (0.15, "0%", "15%"),
        (7, "000", "007"),
        (True, "General", "TRUE"),
        (date(2024, 3, 14), "d-mmm", "2024-03-14"),
        *(
            (text, "@", text)
            for text in ("007", " 1e5 ", "NA", "01/02/2024", "a_x0041_", "=> next")
        ),
        ("one_x000D_\ntwo", "General", "one\ntwo"),
    ],
)
def test_a_cell_is_read_as_it_was_typed(value, shown_as, text):
    def edit(book):
        book["A"]["B2"].number_format = shown_as

    assert messages(workbook(edit, A=[ROWS[0], ["user", value]])) == [user(text)]


@pytest.mark.parametrize(
    ("saved", "text"),
    [('t="str"><f>A2</f><v>user</v>', "user"), ('t="e"><f>A2</f><v>#NAME?</v>', "=A2")],
)
def test_a_formula_gives_its_saved_result_if_it_has_one(saved, text):
    book = workbook(A=[ROWS[0], ["user", "x"]])
    book = with_xml(book, 't="inlineStr"><is><t>x</t></is>', saved)
    assert messages(book) == [user(text)]


def with_shared_text(text, rows):
    """Fill the rows with one text that is stored once, as Excel stores it."""
    book = workbook(A=[ROWS[0], *[["user", "x"]] * rows])
    return with_xml(book, 't="inlineStr"><is><t>x</t></is>', 't="s"><v>0</v>', text)


def test_a_shared_text_that_is_partly_bold():
    runs = '<r><rPr><b/></rPr><t>Hi</t></r><r><t xml:space="preserve">_x000D_\n &lt;you</t></r>'
    assert messages(with_shared_text(runs, 2)) == [user("Hi\n <you")] * 2


def test_a_shared_text_counts_toward_the_limit_in_every_cell(monkeypatch):
    monkeypatch.setattr(base, "MAX_FILE_BYTES", 50_000)
    assert "once its rows are read" in refusal(with_shared_text(f"<t>{'x' * 9000}</t>", 9))


def test_dates_times_and_merged_ids():
    rows = [
        ["Chat ID", "Date", "Time", "Role", "Text"],
        [1001.0, date(2024, 3, 14), time(9, 30), "user", "u"],
        [None, date(2024, 3, 14), time(9, 31), "bot", "a"],
        [1002, None, datetime.fromisoformat("2024-03-14 09:30"), "user", "u"],
    ]
    first, second = read(workbook(lambda book: book["A"].merge_cells("A2:A3"), A=rows))
    assert (first.title, first.times) == ("1001", [MARCH_14, MARCH_14 + 60_000_000])
    assert (second.title, second.times) == ("1002", [MARCH_14])


def test_each_sheet_has_its_own_conversations():
    def hide(book):
        book["Old"].sheet_state = "hidden"

    book = workbook(hide, Summary=[["Total", 2]], May=ROWS, Blank=[], June=ROWS[:2], Old=ROWS)
    assert [(each.title, len(each.messages)) for each in read(book)] == [("May", 2), ("June", 1)]
    assert "hidden sheets (1)" in notes(book)
    assert "were not read: Summary." in notes(book)


def test_unknown_headings_are_asked_for_in_the_fullest_sheet():
    rows = [["Export"], ["Wer", "Nachricht"], ["user", "u" * 99]]
    book = workbook(Summary=[["Month", "Chats"], ["May", 1]], Chats=rows)
    assert talks(answered(book, ["Wer", "Nachricht"])) == [[user("u" * 99)]]


def test_a_call_log_in_a_sheet():
    rows = [["session_id", "request", "response"], [7, json.dumps({"messages": [user()]}), "a"]]
    [transcript] = read(workbook(A=rows))
    assert (transcript.messages, len(transcript.calls)) == ([user(), assistant()], 1)


def test_a_wrong_declared_size_and_a_far_cell_lose_nothing():
    assert len(messages(with_xml(workbook(A=ROWS), 'ref="A1:B3"', 'ref="A1"'))) == 2
    far = '<row r="100000"><c r="XFD100000"><v>1</v></c></row></sheetData>'
    assert len(messages(with_xml(workbook(A=ROWS), "</sheetData>", far))) == 2


def test_a_workbook_in_a_zip():
    both = zipped({"a.xlsx": workbook(A=ROWS), "b.xlsx": workbook(A=[["Total", 2]])})
    assert messages(both) == [user(), assistant()]
    assert notes(both) == "Left out: other files in the ZIP (1)."


@pytest.mark.parametrize(
    "content",
    [
        LINE.encode(),
        "role;content\nuser;Café".encode("utf-16"),
        b"User: u\nAssistant: a",
        (FIXTURES / "spring_ai_jdbc_2.0.sqlite").read_bytes(),
        workbook(A=ROWS),
        zipped({"a.jsonl": LINE}),
    ],
    ids=count(),
)
def test_any_format_in_gzip(content, tmp_path):
    # In two parts, as where a log was appended to.
    (path := tmp_path / "chat.json.gz").write_bytes(
        gzip.compress(content[:9]) + gzip.compress(content[9:])
    )
    assert read_file(path) == read(content)


def test_rotated_logs_in_gzip_are_one_log():
    def call(*sent):
        row = {"session_id": "s", "request": {"messages": sent}, "response": "a"}
        return json.dumps(row).encode()

    files = {
        "calls.jsonl": call(user("1"), assistant(), user("2")),
        "calls.jsonl.1.gz": gzip.compress(call(user("1"))),
    }
    assert messages(zipped(files)) == [user("1"), assistant(), user("2"), assistant()]


def tarred():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.json"))
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "sentence"),
    [
        (gzip.compress(LINE.encode())[:-9], "a gzip file that is damaged or cut short"),
        (gzip.compress(gzip.compress(LINE.encode())), "a gzip file inside another"),
        (gzip.compress(b""), "is empty"),
        (tarred(), "is a tar archive"),
        (workbook(A=ROWS)[:-40], "damaged or cut short"),
        (with_xml(workbook(A=ROWS), "</sheetData>", ""), "a workbook that is damaged"),
        (workbook(A=[]), "has no sheet with a row of headings"),
        (workbook(A=ROWS[:1]), "has no messages"),
        (workbook(May=[*ROWS, [], [None, "x"]]), "sheet May, row 5 has no role"),
    ],
    ids=count(),
)
def test_a_bad_file(content, sentence):
    assert sentence in refusal(content)


LONG = f"User: {'x' * 30_000}".encode()


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(LONG * 2),
        zipped({"a.gz": gzip.compress(LONG), "b.gz": gzip.compress(LONG)}),
        workbook(A=[ROWS[0], *[["user", "x" * 30_000]] * 2]),
        zipped(dict.fromkeys(["a.xlsx", "b.xlsx"], workbook(A=[ROWS[0], ["user", "x" * 20_000]]))),
    ],
    ids=count(),
)
def test_the_limit_holds_after_unpacking(content, monkeypatch):
    monkeypatch.setattr(base, "MAX_FILE_BYTES", 50_000)
    assert "over the limit of 500 MB for a file once un" in refusal(content)
