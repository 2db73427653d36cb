import io
import json
import zipfile
from urllib.parse import parse_qsl

import pytest

from memory_core import quoting_reader
from memory_core.hosting import host
from memory_core.hosting.host import current_host
from memory_core.models.embedders import LocalEmbedder
from memory_core.scenarios.checking import check
from memory_core.scenarios.reading import read_path
from memory_core.ui.checks import storage, transfer
from memory_core.ui.common import cache
from memory_core.ui.common.workspace import workspace
from tests.checks.scenarios import ASK, EXAMPLE, OBSERVABLE
from tests.mock_openai import KEY, MODEL
from tests.pages.conftest import labelled, press, visit, words
from tests.talk import assistant, small_talk, user
from tests.transcripts.call_logs.logs import row, timed

HYBRID = "hybrid:max_tokens=300"
TOLD, QUESTION = "My order number is 0048213.", "What is my order number?"


@pytest.fixture
def saved():
    return storage.folder() / storage.add("order.memory.yaml", EXAMPLE.encode())


def upload(app, **files):
    named = [(name.replace("_", "."), text.encode(), "text/plain") for name, text in files.items()]
    app.file_uploader[0].set_value(named).run()


def inspect_address(app):
    [link] = [x.proto for x in app.get("page_link") if x.proto.label == "Open in Inspect"][:1]
    return dict(parse_qsl(link.query_string))


def test_it_opens_on_the_classic_grid_with_a_failure_that_opens_in_inspect(memory):
    app = visit("checks")
    assert "126 checks: 84 passed, 42 failed. Simulated." in words(app)
    assert '"Klaus" was said at turn 1 and left at turn 9' in words(app)
    shown = words(visit("inspect", **inspect_address(app)))
    assert "Left at turn 9" in shown
    assert "The prompt at turn 22 Simulated" in shown
    assert memory.conversations() == []


def test_the_url_holds_the_policies_and_the_cell(saved):
    app = visit("checks", suite="mine", policy=["keep-all", HYBRID, "windw"], under=HYBRID)
    assert "2 checks: 1 passed, 1 failed" in words(app)
    assert "Passes · Summary + recall" in words(app)


def test_a_refused_edit_keeps_both_the_file_and_the_typing(saved):
    app, typo = visit("checks", suite="mine", show="edit"), EXAMPLE.replace("filler", "filer")
    app.text_area[0].set_value(typo).run()
    press(app, "Save and run")
    assert "line 7: a step has no key 'filer'" in words(app)
    assert saved.read_text(encoding="utf-8") == EXAMPLE
    for part in ("Result", "Edit"):
        app.segmented_control(key="check_part").set_value(part).run()
    assert app.text_area[0].value == typo
    app.text_area[0].set_value(EXAMPLE.replace("window:", "hybrid:")).run()
    press(app, "Save and run")
    assert "1 passed, 0 failed" in words(app)
    assert read_path(saved)[0].policies == (HYBRID,)


def test_an_edit_does_not_overwrite_one_made_meanwhile(saved):
    app = visit("checks", suite="mine", show="edit")
    app.text_area[0].set_value(EXAMPLE.replace("Keeps", "Mine keeps")).run()
    saved.write_text(EXAMPLE.replace("Keeps", "Theirs keeps"), encoding="utf-8")
    press(app, "Save and run")
    names = {check_file.scenarios[0].name.split()[0] for check_file in storage.read_suite("mine")}
    assert names == {"Mine", "Theirs"}


def test_a_classic_is_saved_as_ones_own_and_can_be_deleted():
    app = visit("checks", check="01-name.yaml", show="edit", policy="keep-all")
    press(app, "Save as mine")
    assert [check_file.name for check_file in storage.read_suite("mine")] == ["01-name.memory.yaml"]
    app.segmented_control(key="check_part").set_value("Edit").run()
    press(app, "Delete for good")
    assert "You have no checks yet" in words(app)


def test_a_broken_file_in_the_folder_hides_no_other(saved):
    storage.add("broken.yaml", b"steps: 3")
    shown = words(visit("checks", suite="mine", check="broken.yaml"))
    assert "1 check: 0 passed, 1 failed" in shown
    assert "This file cannot be read. broken.yaml, line 1" in shown


def test_an_upload_brings_its_transcript_and_reads_no_other_file(tmp_path):
    app, chat = visit("checks", suite="mine"), json.dumps([user("It is QX4471."), assistant()])
    (tmp_path / "secret.json").write_text(chat, encoding="utf-8")
    upload(app, a_yaml=f"steps:\n- transcript: {tmp_path / 'secret.json'}\n{ASK}")
    assert "no transcript named 'secret.json' here" in words(app)
    upload(app, a_yaml=f"steps:\n- transcript: logs/t.json\n{ASK}", t_json=chat)
    assert "1 passed" in words(app)
    assert zipfile.ZipFile(io.BytesIO(transfer.zipped_suite("mine", []))).namelist() == [
        "a.memory.yaml",
        "t.json",
    ]


@pytest.mark.parametrize(
    "name", ["../../up.yaml", "..\\up.yaml", ".hidden.yaml", "n" * 300 + ".yaml"]
)
def test_a_files_name_keeps_it_in_the_folder(name):
    storage.add(name, EXAMPLE.encode())
    assert [check_file.text for check_file in storage.read_suite("mine")] == [EXAMPLE]


def test_an_uploaded_call_log_is_checked_as_observed(saved):
    rows = [row([user(TOLD)], "Thanks."), row([user(QUESTION)], "Which?")]
    app = visit("checks", suite="mine")
    upload(app, calls_jsonl="\n".join(map(json.dumps, timed(rows))))
    assert "Fails · Observed" in words(app)
    assert "The prompt at turn 2 Observed" in words(visit("inspect", **inspect_address(app)))


def test_a_stored_conversation_is_checked_as_it_stands(saved, memory):
    saved.write_text(OBSERVABLE, encoding="utf-8")
    chat = memory.conversation("c")
    chat.send(TOLD, quoting_reader)
    app = visit("checks", suite="mine", conversation="c")
    assert "No call that was answered has" in words(app)
    chat.send(QUESTION, quoting_reader)
    assert "? Not observed" in words(app.run())
    assert "0 passed" in words(app)
    for _ in range(20):
        chat.send("Hi", lambda _: "Hi")
    chat.send(QUESTION, quoting_reader)
    assert "Passes · Observed" in words(app.run())


def test_a_watchs_empty_recording_passes_nothing(saved):
    current_host().space("default").watches.start_recording("shop")
    page = words(visit("checks", suite="mine", watch="shop"))
    assert "The recording shop.1 has no conversation" in page
    assert "0 passed" in page


def test_deleting_a_conversation_leaves_no_copy_behind_the_grid(saved, memory):
    memory.conversation("c").send(TOLD, quoting_reader)
    visit("checks", suite="mine", conversation="c")
    held = cache._values("recordings")
    assert [len(values) for values in held.values()] == [1]
    workspace().delete("c")
    assert not held


def test_only_its_button_calls_a_real_model(saved, endpoint, monkeypatch):
    for name, value in {"BASE_URL": endpoint.url, "API_KEY": KEY, "MODEL": MODEL}.items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    host._host.cache_clear()
    app = visit("checks", suite="mine")
    assert endpoint.requests == []
    app.number_input[0].set_value(2).run()
    press(app, "Run with mock\\-small")
    assert "0 of 2 runs passed" in words(app)
    address = inspect_address(app)
    saved.write_text(EXAMPLE.replace("20", "21"), encoding="utf-8")
    assert "1 not run" in words(app.run())
    assert "run the check again" in words(visit("inspect", **address))
    assert len(endpoint.requests) == 2


@pytest.mark.parametrize(
    "name",
    ["x", "classic/nope.yaml/1/1/reader/keep-all", "classic/01-name.yaml/9/1/reader/keep-all"],
)
def test_a_stale_link_to_a_check_gets_a_sentence(name):
    assert "The check of this link is gone" in words(visit("inspect", scenario=name))


FOR_AN_APPLICATION = f"name: Of the shop\npolicy: as-observed\nsteps:\n{ASK}"


def upload_zip(app, data):
    app.file_uploader[0].set_value([("checks.zip", data, "application/zip")]).run()


def zip_of(texts):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in texts.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def test_a_check_of_an_application_waits_for_a_recording():
    storage.add("shop.yaml", FOR_AN_APPLICATION.encode())
    shown = words(visit("checks", suite="mine"))
    assert "1 check: 0 passed, 0 failed, 1 waiting for a recording." in shown
    assert "Not run. It tests an application" in shown
    assert "fault of its own" not in shown
    assert "memory-lab check shop.memory.yaml --observed CALL_LOG" in shown


def test_downloads_hold_the_policies_that_the_page_ran(saved, tmp_path, monkeypatch):
    offered = []
    monkeypatch.setattr(
        "streamlit.download_button", lambda _, data, name, **__: offered.append((name, data()))
    )
    assert "1 passed, 0 failed" not in words(visit("checks", suite="mine"))
    assert offered[-1] == ("order.memory.yaml", EXAMPLE.encode())
    visit("checks", suite="mine", policy=[HYBRID, "keep-all"])
    (_, zipped), (name, data) = offered[-2:]
    assert zipfile.ZipFile(io.BytesIO(zipped)).read(name) == data
    (tmp_path / name).write_bytes(data)
    [found] = read_path(tmp_path / name)
    assert found.policies == (HYBRID, "keep-all")
    assert check(found, HYBRID).passed
    assert saved.read_text(encoding="utf-8") == EXAMPLE


def test_download_all_uploads_again_with_its_transcripts(saved, tmp_path):
    storage.add("t.json", json.dumps([user("It is QX4471."), assistant()]).encode())
    storage.add("a.memory.yaml", f"steps:\n- transcript: logs/t.json\n{ASK}".encode())
    before, data = words(visit("checks", suite="mine")), transfer.zipped_suite("mine", [])
    alone = transfer.download_of(storage.read_suite("mine")[0], [])
    zipfile.ZipFile(io.BytesIO(alone)).extractall(tmp_path / "alone")
    assert check(read_path(tmp_path / "alone" / "a.memory.yaml")[0], "keep-all").passed

    for path in storage.files():
        path.unlink()
    storage.add("t.json", json.dumps([user("Another file of that name."), assistant()]).encode())
    app = visit("checks", suite="mine")
    for _ in range(2):
        upload_zip(app, data)
        assert "2 checks: 1 passed, 1 failed" in words(app)
    assert "2 checks: 1 passed, 1 failed" in before


def test_a_bad_file_in_a_zip_costs_no_other_and_none_leaves_the_folder():
    app = visit("checks", suite="mine")
    texts = {"../up/a.yaml": EXAMPLE, "__MACOSX/._a.yaml": "\0", "b.yaml": "steps: 3"}
    upload_zip(app, zip_of(texts))
    assert "b.yaml, line 1" in words(app)
    assert [path.name for path in storage.files()] == ["a.memory.yaml"]


def test_a_zip_that_is_too_large_or_damaged_saves_nothing():
    data = zip_of({"a.yaml": EXAMPLE, "t.txt": "x" * 3_000_000})
    for sent, most, words_of_it in (
        (data, 2 << 20, "over 1,000 files or 2 MB"),
        (data[:-30], 9 << 20, "damaged or cut short"),
    ):
        [refusal] = transfer.Upload([transfer.File("c.zip", sent)], most).refusals
        assert words_of_it in str(refusal)
    assert storage.files() == []


def fill_new_check(app):
    press(app, "New check")
    press(app, "Save and run")
    assert "It still needs what the user says, the question" in words(app)
    assert storage.files() == []
    labelled(app.text_input, "The user says").set_value("Note: my locker is #0071")
    labelled(app.text_input, "The question").set_value("Which locker is mine?")
    labelled(app.text_input, "The prompt must contain").set_value("#0071")
    press(app, "Save and run")
    return read_path(storage.folder() / "remembers-0071.memory.yaml")[0]


def test_new_check_is_a_form_that_starts_from_the_chosen_policies():
    app = visit("checks", suite="mine", policy=["keep-all", "window:max_messages=4"])
    assert fill_new_check(app).policies == ("keep-all", "window:max_messages=4")
    assert "2 checks: 1 passed, 1 failed" in words(app)


def test_a_new_check_beside_a_recording_is_for_the_application(memory):
    for text in ("Note: my locker is #0071", "Which locker is mine?"):
        memory.conversation("c").send(text, quoting_reader)
    app = visit("checks", suite="mine", conversation="c")
    assert fill_new_check(app).policies == ("as-observed",)
    assert "1 check: 1 passed" in words(app)


def test_a_watch_runs_only_the_checks_of_an_application_until_asked(saved):
    current_host().space("default").watches.start_recording("shop")
    [link] = [x.proto for x in visit("watch").get("page_link") if "checks" in x.proto.label]
    app = visit("checks", **dict(parse_qsl(link.query_string)))
    assert "None of your checks is for an application" in words(app)
    storage.add("shop.yaml", FOR_AN_APPLICATION.encode())
    for each in (app.run(), visit("checks", suite="mine", watch="shop")):
        assert "1 check: 0 passed, 0 failed, 1 inconclusive" in words(each)
        assert "Keeps the order number" not in words(each)
    app.toggle(key="all_checks").set_value(True).run()
    assert "2 checks" in words(app)


def test_chat_saves_a_lane_as_a_check(memory):
    chat = memory.conversation("c", "window:max_messages=4")
    chat.add(user(TOLD), assistant(), *small_talk(3), user(QUESTION), assistant())
    app = visit("chat", lane="c")
    press(app, "Save as check")
    assert labelled(app.text_input, "The prompt must contain").value == "0048213"
    assert "Today it fails" in words(app)
    press(app, "Save and open in Checks")
    [found] = read_path(storage.folder() / "remembers-0048213.memory.yaml")
    assert (found.policies, len(found.moves)) == (("window:max_messages=4",), 5)


def test_an_upload_says_which_checks_are_new(saved):
    texts = {"order.yaml": EXAMPLE, "other.yaml": EXAMPLE, "order.yml": f"{EXAMPLE}# Changed\n"}
    upload = transfer.Upload(
        [transfer.File(name, text.encode()) for name, text in texts.items()], 1
    )
    assert upload.remarks == [
        "Check files: 1 already there, 1 added, 1 added beside a different file of the same name."
    ]


def test_a_check_that_awaits_the_embedder_holds_up_no_other(saved, monkeypatch):
    monkeypatch.setattr(LocalEmbedder, "is_ready", False)
    app = visit("checks", suite="mine", policy=[HYBRID, "recall:max_tokens=300,retriever=semantic"])
    assert "2 checks: 1 passed, 0 failed, 1 not run." in words(app)
    assert labelled(app.button, "Download the embedding model")
