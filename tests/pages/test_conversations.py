import json

from memory_core.engine import codec
from tests.pages.conftest import labelled, press, visit, words
from tests.talk import turns


def test_an_empty_store_says_what_to_do():
    assert "Nothing is stored yet" in words(visit("conversations"))


def test_search_rename_and_delete(memory):
    for number in range(25):
        memory.conversation(f"chat {number}").add(turns(2))
    app = visit("conversations")
    assert "25 conversations and 100 messages" in words(app)
    assert words(app).count("2 turns") == 10

    app.text_input(key="search").set_value("CHAT 7").run()
    assert words(app).count("2 turns") == 1
    labelled(app.text_input, "Title").set_value("<b>Seven</b>")
    press(app, "Save")
    assert memory.conversation("chat 7").title == "<b>Seven</b>"
    assert "<b>Seven</b>" in words(app)

    press(app, "Delete for good")
    assert "No title or id holds that text" in words(app)
    assert len(memory.conversations()) == 24


def test_import_is_whole_or_nothing(memory):
    line = json.dumps({"messages": turns(2)})
    app = visit("conversations")
    press(app, "Import")
    app.file_uploader[0].upload("bad.jsonl", f"{line}\n{line[:-5]}".encode()).run()
    press(app, "Import the file")
    assert "bad.jsonl, line 2" in words(app)
    assert memory.conversations() == []

    app.file_uploader[0].clear().upload("good.jsonl", f"{line}\n{line}".encode()).run()
    press(app, "Import the file")
    assert "Imported 2 conversations." in words(app)
    assert "good #2" in words(app)


def test_a_store_that_cannot_open_is_a_sentence(monkeypatch, tmp_path):
    monkeypatch.setenv("MEMORY_LAB_STORE", f"sqlite:///{tmp_path}/missing/chat.db")
    assert "its folder does not exist" in words(visit("conversations"))


def test_the_page_says_what_an_export_leaves_out(memory, monkeypatch):
    memory.conversation("ours").add(turns(1))
    with monkeypatch.context() as patch:
        patch.setattr(codec, "FORMAT", 2)
        memory.conversation("theirs").add(turns(1))
    app = visit("conversations")
    assert "Export all leaves out the 1 from a newer release." in words(app)
    assert [button.proto.disabled for button in app.get("download_button")] == [False, True, False]
