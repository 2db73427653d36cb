import json
import re
import threading

import pytest

from benchmarks.large_import import write_export
from memory_core import Memory, StoreError
from memory_core.engine.log import codec
from memory_core.transcripts import Transcript
from memory_core.transfer import import_all
from memory_core.ui.conversations import list_view
from memory_core.ui.conversations.importing import BackgroundJob, JobStopped
from tests.pages.conftest import labelled, press, visit, words
from tests.talk import TOOLS, told, turns
from tests.transfer.moving import exported, imported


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
    assert "No title holds that text" in words(app)
    app.text_input(key="search").set_value("chat 7").run()
    assert "<b>Seven</b>" in words(app)

    press(app, "Delete for good")
    assert "No title holds that text" in words(app)
    assert len(memory.conversations()) == 24


def uploading(name, text):
    app = visit("conversations")
    press(app, "Import")
    app.file_uploader[0].upload(name, text.encode()).run()
    return app


def trips(*places):
    records = ({"title": f"Trip to {place}", "messages": told(place)} for place in places)
    return "\n".join(map(json.dumps, records))


def titles(memory):
    return sorted(chat.title for chat in memory.conversations())


def test_a_bad_file_is_a_sentence_and_another_can_be_chosen(memory):
    app = uploading("bad.jsonl", trips("Oslo", "Lima")[:-5])
    assert "bad.jsonl, line 2" in words(app)
    press(app, "Choose another file")
    app.file_uploader[0].upload("good.jsonl", trips("Oslo", "Lima").encode()).run()
    assert "2 conversations · 4 messages" in words(app)
    assert memory.conversations() == []
    press(app, "Import all 2")
    assert "Imported 2 conversations." in words(app)
    assert "Trip to Lima" in words(app)


def test_a_search_or_ticks_pick_and_nothing_is_stored_twice(memory):
    app = uploading("trips.jsonl", trips("Oslo", "Lima", "Lisbon"))
    labelled(app.text_input, "Search the file").set_value("nowhere").run()
    assert labelled(app.button, "Import the 0 found").disabled
    labelled(app.text_input, "Search the file").set_value("LI trip").run()
    assert list(app.dataframe[0].value["Title"]) == ["Trip to Lima", "Trip to Lisbon"]
    labelled(app.text_input, "Spec").set_value("keep-all")
    press(app, "Use this policy")
    press(app, "Import the 2 found")
    assert titles(memory) == ["Trip to Lima", "Trip to Lisbon"]
    assert {chat.policy for chat in memory.conversations()} == {"keep-all"}

    app = uploading("again.jsonl", trips("Oslo", "Lima", "Lisbon"))
    assert list(app.dataframe[0].value["In the store"]) == ["", *["✓ Already stored"] * 2]
    press(app, "Import the 1 new")
    assert "Imported 1 conversation. The store already had 2." in words(app)
    app = uploading("again.jsonl", trips("Oslo", "Lima", "Lisbon"))
    assert labelled(app.button, "Already stored").disabled


def test_a_lone_profile_is_not_listed_as_a_conversation(memory):
    source = Memory()
    source.conversation("c").add(turns(1))
    source.profile("ines").add("Allergic to kiwi.")
    app = uploading("all.jsonl", exported(source, "full"))
    assert "1 conversation and 1 profile · 2 messages" in words(app)
    assert list(app.dataframe[0].value["Title"]) == ["c"]
    press(app, "Import 1 conversation and 1 profile")
    assert "Imported 1 conversation and 1 profile." in words(app)
    assert [line.text for line in memory.profile("ines").lines()] == ["Allergic to kiwi."]
    assert "2 already stored" in words(uploading("all.jsonl", exported(source, "full")))


def test_rows_go_by_their_last_message_and_each_log_is_read_once(memory, monkeypatch):
    years = {"Rome": 2021, "Graz": 2024, "Bern": 2019, "Kyiv": 2023}
    rows = (f"{name},user,Hi,{year}-06-15T12:00:00Z" for name, year in years.items())
    imported(memory, "\n".join(["conversation_id,role,content,timestamp", *rows]), "old.csv")
    app = visit("conversations")

    def shown():
        return re.findall(r"(\w+) Sliding window.*? (\d{4})-\d\d-", words(app.run()))

    assert shown() == [("Graz", "2024"), ("Kyiv", "2023"), ("Rome", "2021"), ("Bern", "2019")]
    [bern] = (chat for chat in memory.conversations() if chat.title == "Bern")
    bern.rename("Basel")
    bern.set_policy("window:max_tokens=900")
    with monkeypatch.context() as patch:
        patch.setattr(
            memory.services.journal.store, "read", lambda *_: pytest.fail("A log was read.")
        )
        assert shown()[-1] == ("Basel", "2019")
    bern.add(turns(1))
    assert shown()[0] == ("Basel", str(bern.history()[-1].created_at.astimezone().year))


def test_deleting_the_last_pages_only_row_does_not_go_back_to_the_first(memory):
    for number in range(21):
        memory.conversation(f"chat {number:02}").add(turns(1))
    app = visit("conversations")
    app.session_state["page:''"] = 3
    assert "chat 00" in words(app.run())
    press(app, "Delete for good")
    assert re.findall(r"chat (\d+)", words(app)) == [f"{n:02}" for n in range(10, 0, -1)]


@pytest.mark.parametrize("format", ["markdown", "csv"])
def test_an_export_that_cannot_be_imported_says_which_can(format):
    (source := Memory()).conversation("c").add(turns(1))
    assert "again in the full format" in words(uploading("c.txt", exported(source, format)))


def test_a_search_passes_over_ids_that_titles_hide(memory):
    memory.conversation("9cafe0").add(turns(1))
    memory.conversation("9cafe0").rename("Taxes")
    assert "Taxes" not in words(visit("conversations", search="cafe"))
    assert "Taxes" in words(visit("conversations", search="9cafe0"))


def test_pasted_text_is_previewed_and_imported(memory):
    app = visit("conversations")
    press(app, "Import")
    app.text_area[0].set_value("User: I am Mira.\nAssistant: Hello, Mira.")
    press(app, "Preview the text")
    press(app, "Import it")
    [chat] = memory.conversations()
    assert [message.text for message in chat.history()] == ["I am Mira.", "Hello, Mira."]
    links = {link.proto.label: link.proto.query_string for link in app.get("page_link")}
    assert links["Compare"] == f"conversation={chat.id}"


def test_notes_are_shown_before_and_after_the_import(tmp_path):
    write_export(tmp_path / "export.json", 300_000)
    app = uploading("conversations.json", (tmp_path / "export.json").read_text(encoding="utf-8"))
    assert "ChatGPT" in words(app)
    assert "abandoned" in app.warning[0].value
    app.button(key="import_picked").click().run()
    assert ("Imported" in words(app), "abandoned" in app.warning[0].value) == (True, True)


def test_a_store_that_fails_keeps_nothing_and_the_import_can_be_tried_again(memory, monkeypatch):
    app = uploading("trips.jsonl", trips("Oslo", "Lima"))
    store = memory.services.journal.store
    commit = store.commit

    def filling_up(*arguments):
        if memory.conversations():
            raise StoreError("The disk is full.")
        return commit(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(store, "commit", filling_up)
        press(app, "Import all 2")
    assert ("The disk is full." in words(app), memory.conversations()) == (True, [])
    press(app, "Import all 2")
    assert len(memory.conversations()) == 2


def test_a_stopped_job_takes_its_import_back(memory):
    halfway, stopped = threading.Event(), threading.Event()

    def transcripts():
        yield Transcript("first", told("1"))
        halfway.set()
        stopped.wait()
        yield Transcript("second", told("2"))

    job = BackgroundJob(lambda tick: import_all(memory, transcripts(), None, tick))
    halfway.wait()
    before = (job.count, titles(memory))
    job.stop()
    stopped.set()
    job.wait(None)
    with pytest.raises(JobStopped):
        job.result()
    assert (before, titles(memory)) == ((1, ["first"]), [])


def test_the_export_dialog_says_what_each_format_leaves_out(memory):
    memory.conversation("c").add(turns(1), tools=TOOLS)
    app = visit("conversations")
    press(app, "Export")
    assert app.radio(key="export_format").value == "full"
    app.radio(key="export_format").set_value("openai").run()
    assert "OpenAI JSON Lines holds no titles" in words(app)
    app.radio(key="export_format").set_value("langchain4j").run()
    assert "tool definitions" in app.warning[0].value
    app.radio(key="export_format").set_value("full").run()
    assert ("holds no" in words(app), len(app.warning)) == (False, 0)
    assert len(app.get("download_button")) == 1


def test_a_large_export_waits_to_be_asked(memory, monkeypatch):
    monkeypatch.setattr(list_view, "_QUICK_MESSAGES", 1)
    memory.conversation("c").add(turns(1))
    app = visit("conversations")
    press(app, "Export all")
    assert len(app.get("download_button")) == 0
    press(app, "Make the file")
    assert len(app.get("download_button")) == 1


def test_a_store_that_cannot_open_is_a_sentence(monkeypatch, tmp_path):
    monkeypatch.setenv("MEMORY_LAB_STORE", f"sqlite:///{tmp_path}/missing/chat.db")
    assert "its folder does not exist" in words(visit("conversations"))


def test_the_page_says_what_an_export_leaves_out(memory, monkeypatch):
    memory.conversation("ours").add(turns(1))
    with monkeypatch.context() as patch:
        patch.setattr(codec, "FORMAT", 99)
        memory.conversation("theirs").add(turns(1))
    app = visit("conversations")
    assert "Export all leaves out the 1 from a newer release." in words(app)
    assert [button.disabled for button in app.button if button.label == "Export"] == [True, False]


def test_a_title_search_ignores_accents(memory):
    memory.conversation("c").add(turns(1))
    memory.conversation("c").rename("Crème brûlée")
    assert "Crème brûlée" in words(visit("conversations", search="creme brulee"))
