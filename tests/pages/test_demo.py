import subprocess
import sys

import pytest

from memory_core.hosting import host
from memory_core.hosting.options import Options
from memory_core.scenarios.lessons.reading import shipped_files
from tests.pages.conftest import labelled, visit, words

TALK = "User: My order is {}.\nAssistant: Noted.\nUser: Which is it?\nAssistant: That one."


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "class"
    (folder / "lessons").mkdir(parents=True)
    monkeypatch.setattr(host, "_options", Options(demo=True, folder=folder))
    return folder


def test_a_visitor_without_a_cookie_keeps_one_space(folder, browser):
    app = visit("chat")
    app.chat_input[0].set_value("Hello apricot").run()
    assert "apricot" in words(app.run())
    assert "Erased 4 hours after its last use" in words(app)
    assert "apricot" not in words(visit("chat", **app.query_params))


def test_a_visitor_is_given_their_token_and_no_endpoint(monkeypatch, folder, browser):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    browser[host.current_host().auth.cookie] = token = "mlv_" + "a" * 48
    app = visit("watch", name="shop")
    assert f'/watch/shop/v1",\n    api_key="{token}")' in app.code[1].value
    assert "To the quoting reader" in words(app)
    assert labelled(visit("chat").selectbox, "Model").options == ["Quoting reader"]
    assert not visit("settings").text_input


def test_the_teachers_files_open_and_a_bad_one_is_named(folder, browser):
    (folder / "shop.v2.txt").write_text(TALK.format(48213))
    (folder / "bad.json").write_text("{")
    (folder / "bad.yaml").write_text("[")
    (folder / "lessons" / "mine.yaml").write_bytes(next(iter(shipped_files().values())))
    overview = words(visit("learn"))
    assert (overview.count("A model has no memory"), "bad.yaml, line 1" in overview) == (2, True)

    app = visit("inspect")
    labelled(app.selectbox, "Conversation").select("Class: bad.json").run()
    assert words(app).count("bad.json") == len(app.error) == 1
    labelled(app.selectbox, "Conversation").select("Class: shop.v2.txt").run()
    assert "48213" in words(app)
    (folder / "shop.v2.txt").write_text(TALK.format(777001))
    assert "777001" in words(app.run())
    compared = visit("compare", sample="class:shop_v2_txt", policy="window:max_messages=2")
    assert "From 1 conversation" in words(compared)


def test_no_address_reaches_outside_the_teachers_folder(folder, browser):
    (folder.parent / "secret.txt").write_text(TALK.format(48213))
    (folder.parent / "secret.yaml").write_bytes(next(iter(shipped_files().values())))
    (folder / "link.txt").symlink_to(folder.parent / "secret.txt")
    (folder / "link.yaml").symlink_to(folder.parent / "secret.yaml")
    for name in ("class:link_txt", f"class:{folder.parent}/secret_txt", "class:../secret.txt"):
        assert "There is no sample" in words(visit("inspect", sample=f"{name}.1"))
    for name in ("class:link.yaml", "class:../secret.yaml"):
        assert "There is no lesson" in words(visit("learn", lesson=name))


def test_pandas_is_loaded_whole_before_any_page_draws_a_chart():
    code = "import sys, memory_core.ui.common.layout; sys.exit('pandas' not in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
