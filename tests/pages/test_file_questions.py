"""Every page that takes a file asks what it leaves open, without needing the file again."""

import json

import pytest

from memory_core.transcripts import read_file
from memory_core.transcripts.times import micros
from memory_core.ui.checks import storage
from tests.pages.conftest import labelled, press, visit, words
from tests.pages.test_conversations import titles, uploading
from tests.transcripts.test_questions import CALL, TICKETS

_ANSWERS = ("ticket_id (T-1, T-2)", "Assistant", "1 February: the day is first")


def questions(app):
    return [box for box in app.selectbox if (box.key or "").startswith("answer:")]


def answer(app, *choices):
    for box, choice in zip(questions(app), choices, strict=False):
        box.set_value(choice)
    press(app, "Read the file")


def test_an_import_asks_before_its_preview(memory):
    app = uploading("tickets.csv", TICKETS)
    assert [box.value for box in questions(app)] == [None] * 3
    answer(app, *_ANSWERS[:2])
    assert "Answer each question first." in words(app)
    answer(app, *_ANSWERS)
    press(app, "Import all 2")
    assert titles(memory) == ["T-1", "T-2"]


def test_one_answer_may_lead_to_further_questions():
    app = uploading("chat.csv", "Wer;Was\nMira;Hi\n")
    answer(app, "Wer (Mira)", "Wer (Mira)")
    assert "Choose a different column for each." in words(app)
    answer(app, "Wer (Mira)", "Was (Hi)")
    answer(app, "User")
    assert "1 conversation · 1 message" in words(app)


def test_pasted_text_is_asked_about():
    app = visit("conversations")
    press(app, "Import")
    labelled(app.text_area, "Or paste a conversation").set_value("Customer: Hi\nSupport: Hello")
    press(app, "Preview the text")
    answer(app, "Assistant")
    assert "1 conversation · 2 messages" in words(app)


@pytest.mark.parametrize("page", ["inspect", "explore"])
def test_the_same_file_with_other_answers_is_another_upload(page):
    app = visit(page)
    for column, has_tickets in (("None: it is all one conversation", False), (_ANSWERS[0], True)):
        app.file_uploader[0].upload("tickets.csv", TICKETS.encode()).run()
        answer(app, column, *_ANSWERS[1:])
        assert not questions(app)
        assert any("T-2" in str(box.options) for box in app.selectbox) == has_tickets


def test_of_several_files_one_may_be_left_out():
    app = visit("compare", sample="call-log", policy="window:max_tokens=500")
    files = [("a.csv", b"sku,price\nA,1\n", "text/csv"), ("b.csv", TICKETS.encode(), "text/csv")]
    app.file_uploader[0].set_value(files).run()
    assert "2 questions about a.csv" in words(app)
    press(app, "Leave it out")
    assert "3 questions about b.csv" in words(app)
    answer(app, *_ANSWERS)
    assert any("b.csv" in each for box in app.selectbox for each in box.options)
    assert "upload" in app.query_params


CHECK = b"""
name: Second ticket
policy: keep-all
steps:
- {transcript: tickets.csv, number: 2}
- user: Where was it?
  expect: {prompt_contains: In Oslo., prompt_lacks: "4821"}
"""


def test_checks_saves_a_transcript_with_its_answers():
    app = visit("checks", suite="mine")
    files = [("a.yaml", CHECK, "text/plain"), ("tickets.csv", TICKETS.encode(), "text/csv")]
    app.file_uploader[0].set_value(files).run()
    assert storage.files() == []
    answer(app, *_ANSWERS)
    assert "1 check: 1 passed" in words(app)
    saved = read_file(storage.folder() / "tickets.jsonl")
    assert (saved[1].title, saved[1].times[0]) == ("T-2", micros("2024-02-03 10:00"))


def test_checks_asks_about_a_call_log_which_may_be_left_out():
    app = visit("checks", suite="mine")
    log = ("calls.json", json.dumps(CALL | {"time": "01/02/2024"}).encode(), "text/plain")
    app.file_uploader[0].set_value([log]).run()
    press(app, "Leave it out")
    assert not questions(app)
    assert "upload" not in app.query_params
    app.file_uploader[0].set_value([log]).run()
    answer(app, _ANSWERS[2])
    assert "upload" in app.query_params
