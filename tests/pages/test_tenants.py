import json
import threading
import time

import pytest
from streamlit.runtime.memory_media_file_storage import MemoryMediaFileStorage

from memory_core import quoting_reader
from memory_core.errors import InvalidInput, StoreError
from memory_core.hosting.auth import NotAdmitted
from memory_core.hosting.host import current_host
from memory_core.hosting.keys import add_key, revoke_key
from memory_core.models.embedders import LocalEmbedder
from memory_core.scenarios.lessons.reading import shipped_files
from memory_core.ui.checks import storage, transfer
from memory_core.ui.common import uploads
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.session import SessionAuth, sign_file_urls
from memory_core.ui.common.workspace import Workspace, workspace
from memory_core.ui.conversations.importing import BackgroundJob
from tests.checks.scenarios import ASK, EXAMPLE
from tests.pages.conftest import labelled, press, visit, words
from tests.talk import assistant, user

WATCHED = "watch.shop.1.0123456789abcdef"


def everything(app):
    """All that the browser is sent, options of lists too."""
    return " ".join(str(getattr(node, "proto", "")) for node in app.main).replace("\\\\", "")


def session(browser):
    return Workspace(SessionAuth(*browser.values()))


def until(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def fill(space, word):
    for id in ("c", WATCHED):
        chat = space.memory.conversation(id, owner="klaus")
        chat.send(f"Hello {word}", quoting_reader)
        chat.rename(word)
    space.memory.profile("klaus").add(word)
    space.watches.start_recording("shop")
    (space.folder / "checks").mkdir(parents=True)
    check = f"name: {word}\nsteps:\n- user: Hello {word}\n  expect: {{prompt_contains: {word}}}"
    (space.folder / "checks" / "a.memory.yaml").write_text(check)


@pytest.mark.parametrize(
    ("page", "address"),
    [
        ("chat", {"lane": "c"}),
        ("explore", {"conversation": "c"}),
        ("inspect", {"conversation": "c"}),
        ("compare", {"conversation": "c", "policy": "window:max_messages=2"}),
        ("checks", {"suite": "mine", "watch": "shop.1"}),
        ("watch", {}),
        ("conversations", {}),
        ("conversations", {"view": "Search messages", "text": "Hello"}),
        ("profiles", {"owner": "klaus"}),
    ],
)
def test_two_tenants_with_the_same_ids_each_see_their_own(sign_in, page, address):
    fill(sign_in("default"), "apricot")
    assert "apricot" in everything(visit(page, **address))
    space = sign_in("bob")
    app = visit(page, **address)
    assert "apricot" not in everything(app)
    fill(space, "banana")
    shown = everything(app.run())
    assert ("banana" in shown, "apricot" in shown) == (True, False)


def test_anothers_upload_definitions_lesson_and_check_answer_as_unknown_ones(sign_in, browser):
    sign_in("ann")
    app = visit("inspect")
    app.file_uploader[0].upload("a.json", json.dumps([user("apricot"), assistant()]).encode()).run()
    learn = visit("learn")
    lesson = next(iter(shipped_files().values()))
    learn.file_uploader[0].set_value(("a.yaml", lesson, "application/yaml")).run()
    as_ann = session(browser).auth.bind
    tools = '[{"type": "function", "function": {"name": "f"}}]'
    digest = as_ann(lambda: uploads.cache_definitions(tools, "t"))()
    as_ann(lambda: storage.add("a.yaml", EXAMPLE.encode()))()
    links = [
        ("inspect", dict(app.query_params), "this one is gone"),
        ("compare", {**app.query_params, "policy": "window:max_messages=2"}, "this one is gone"),
        ("learn", dict(learn.query_params), "no longer held here"),
        ("inspect", {"conversation": "c", "tools": digest}, "are gone"),
        ("inspect", {"scenario": "mine/a.yaml/1/1/reader/keep-all"}, "link is gone"),
    ]
    assert [gone in words(visit(page, **at)) for page, at, gone in links] == [False] * 5
    sign_in("bob")
    assert [gone in words(visit(page, **at)) for page, at, gone in links] == [True] * 5


def test_a_check_reads_no_transcript_of_another_tenant(sign_in):
    folder = sign_in("ann").folder / "checks"
    folder.mkdir(parents=True)
    (folder / "t.json").write_text(json.dumps([user("apricot"), assistant()]))
    sign_in("default")
    app = visit("checks", suite="mine")
    text = f"steps:\n- transcript: ../tenants/{folder.parent.name}/checks/t.json\n{ASK}"
    app.file_uploader[0].set_value([("a.yaml", text.encode(), "text/plain")]).run()
    assert "no transcript named 't.json'" in words(app)


@pytest.mark.parametrize("flood", [[1] * 30, [100], [4, 9, 100, 5]])
def test_one_tenant_cannot_push_out_what_another_keeps(sign_in, browser, flood):
    cache = TenantCache("test", 10, int)
    sign_in("ann")
    as_ann = session(browser).auth.bind
    as_ann(lambda: cache.get_or_make("mine", lambda: 3))()
    sign_in("bob")
    for key, weight in enumerate(flood):
        session(browser).auth.bind(lambda k=key, w=weight: cache.get_or_make(k, lambda: w))()
    assert as_ann(lambda: cache.get("mine"))() == 3
    bobs = session(browser).auth.bind(lambda: [cache.get(key) for key in range(len(flood))])()
    assert bobs[-1] == flood[-1]
    assert 3 + sum(filter(None, bobs)) <= max(10, 3 + flood[-1])


@pytest.fixture
def slow_reply(sign_in, browser):
    """Ann's, which goes on until it is stopped."""
    space, begun = sign_in("ann"), threading.Event()

    def model(_):
        for _ in range(2000):
            begun.set()
            time.sleep(0.01)
            yield "apricot "

    ann = session(browser)
    ann.replies.send(ann.memory.conversation("c"), ["Hello"], model, ann.auth)
    assert begun.wait(10)
    yield space, ann
    ann.replies.stop("c")


def test_a_reply_is_its_tenants_and_ends_with_a_delete_over_http(slow_reply, sign_in):
    space, ann = slow_reply
    bob = sign_in("bob")
    assert "apricot" not in words(visit("chat", lane="c"))
    bob.delete("c")
    assert ann.replies.job("c")
    space.delete("c")
    assert (ann.replies.job("c"), ann.replies.failure("c")) == (None, None)


def test_revoking_a_key_ends_its_replies_jobs_and_downloads(slow_reply):
    space, ann = slow_reply
    job = ann.auth.bind(lambda: BackgroundJob(lambda tick: until(lambda: tick(0))))()
    download = ann.auth.bind(lambda: transfer.zipped_suite("mine", []))
    assert download()
    revoke_key(current_host().store, "ann")
    until(lambda: not ann.replies.job("c") and job.wait(0))
    assert space.memory.conversations() == []
    for late in (job.result, download):
        with pytest.raises(NotAdmitted):
            late()


def test_the_holder_of_the_last_key_does_not_become_the_operator(sign_in):
    space = sign_in("ann")
    app = visit("chat")
    assert "Signed in as ann Sign out" in words(app)
    revoke_key(current_host().store, "ann")
    app.chat_input[0].set_value("Too late").run()
    assert words(app).startswith("Please sign in")
    assert not app.chat_input
    assert space.memory.conversations() == workspace().memory.conversations() == []


def test_the_first_key_shuts_a_tab_that_was_open():
    app = visit("settings")
    add_key(current_host().store, "ann")
    app.radio[0].set_value("cl100k_base").run()
    assert words(app).startswith("Please sign in")
    assert current_host().settings.counter == "o200k_base"


def test_a_tenant_changes_no_setting_and_sees_no_secret(monkeypatch, sign_in, browser, home):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/hunter2/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-hunter2")
    monkeypatch.setattr(LocalEmbedder, "check", lambda _: None)
    monkeypatch.setattr(LocalEmbedder, "is_ready", False)
    sign_in("default")
    settings, store, chat = visit("settings"), visit("conversations", view="Store"), visit("chat")
    assert "OPENAI_BASE_URL, OPENAI_API_KEY and OPENAI_MODEL" in words(settings)
    fixed = [*settings.button, *settings.radio, *settings.number_input, *settings.text_input]
    fixed += [*store.number_input, labelled(store.button, "Run the load test"), *chat.selectbox]
    assert [each.label for each in fixed if not each.disabled] == []
    for app in (settings, store, chat, visit("learn"), visit("watch")):
        assert not any(secret in everything(app) for secret in ("hunter2", str(home), "sqlite"))
    with pytest.raises(InvalidInput, match="Only the operator"):
        session(browser).change_settings(current_host().settings)


@pytest.mark.parametrize("is_operator", [True, False])
def test_a_store_that_is_down_is_said_and_can_be_tried_again(monkeypatch, sign_in, is_operator):
    def refuse(*_):
        raise StoreError("db.internal cannot be reached.")

    if not is_operator:
        sign_in("ann")
    app = visit("conversations")
    with monkeypatch.context() as outage:
        outage.setattr(type(current_host().store), "heads", refuse)
        app.run()
    assert ("db.internal" in words(app), len(app.error)) == (is_operator, 1)
    press(app, "Try again")
    assert "Nothing is stored yet" in words(app)


def test_signing_out_ends_the_sessions_replies_and_downloads(slow_reply):
    space, ann = slow_reply
    download = ann.auth.bind(lambda: transfer.zipped_suite("mine", []))
    current_host().auth.sign_out(ann.auth.cookie)
    until(lambda: not ann.replies.job("c"))
    assert (space.memory.conversations(), ann.replies.failure("c").unsent) == ([], ("Hello",))
    with pytest.raises(NotAdmitted):
        download()


def test_two_large_downloads_that_differ_in_one_byte_are_two_files():
    sign_file_urls()
    storage, first = MemoryMediaFileStorage("/media"), bytes(2_000_000)
    second = first[:200_000] + b"x" + first[200_001:]
    ids = [storage.load_and_get_id(data, "text/plain", "downloadable") for data in (first, second)]
    assert [storage.get_file(id).content.count(b"x") for id in ids] == [0, 1]
