"""Fails when a release of Streamlit changes one of the internals that the dashboard relies on."""

import ast
import re
import socket
from importlib import metadata
from pathlib import Path

import pytest
import streamlit as st
from streamlit import net_util
from streamlit.runtime import memory_media_file_storage
from streamlit.runtime.media_file_manager import MediaFileManager
from streamlit.runtime.memory_media_file_storage import MemoryMediaFileStorage
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import ScriptRunContext
from streamlit.runtime.uploaded_file_manager import UploadedFileRec
from streamlit.testing.v1 import AppTest
from streamlit.web import cli
from streamlit.web.server.server_util import is_url_from_allowed_origins

from memory_core.ui.common import streamlit_internals as internals
from tests.pages.conftest import ROOT


@pytest.fixture(autouse=True)
def restore_streamlit(monkeypatch):
    """Undo each test's replacements. This also fails if one of these functions is gone."""
    for owner, name in (
        (net_util, "get_external_ip"),
        (memory_media_file_storage, "_calculate_file_id"),
        (MediaFileManager, "add_deferred"),
    ):
        monkeypatch.setattr(owner, name, getattr(owner, name))


def test_a_foreign_origin_makes_streamlit_call_our_stub_and_nothing_outside(monkeypatch):
    answers, attempts = [], []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(net_util, "_make_blocking_http_get", refuse)
    monkeypatch.setattr(net_util, "get_internal_ip", lambda: "127.0.0.1")
    internals.block_external_ip_lookup()
    stub = net_util.get_external_ip
    monkeypatch.setattr(net_util, "get_external_ip", lambda: answers.append(stub()))
    assert not is_url_from_allowed_origins("http://elsewhere.invalid")
    assert (answers, attempts) == ([None], [])


def test_streamlit_has_no_way_round_the_stub():
    """A `from net_util import` would keep the real function, and so would a second look-up."""
    own = Path(net_util.__file__)
    for path in set(Path(st.__file__).parent.rglob("*.py")) - {own}:
        source = path.read_text(encoding="utf-8")
        assert not re.search(r"(?<!net_util\.)get_external_ip|(?i:check_?ip\b)", source), path
    fetching = [
        function.name
        for function in ast.parse(own.read_text(encoding="utf-8")).body
        if isinstance(function, ast.FunctionDef)
        and any(getattr(x, "id", "") == "_make_blocking_http_get" for x in ast.walk(function))
    ]
    assert fetching == ["get_external_ip"]


def test_a_function_that_is_gone_stops_the_dashboard_from_starting(monkeypatch):
    monkeypatch.delattr(net_util, "get_external_ip")
    with pytest.raises(RuntimeError, match="has no get_external_ip"):
        internals.block_external_ip_lookup()


def test_served_files_get_our_names():
    internals.set_media_file_namer(lambda *given: "-".join(map(str, given)))
    storage = MemoryMediaFileStorage("/media")
    assert storage.load_and_get_id(b"x", "text", "downloadable", "a") == "b'x'-text-a"


def test_a_download_that_is_made_at_the_click_passes_through_our_wrapper():
    def page():
        import streamlit as st

        st.download_button("Download", lambda: b"made")

    wrapped = []
    internals.wrap_deferred_downloads(lambda make: wrapped.append(make) or make)
    assert not AppTest.from_function(page, default_timeout=60).run().exception
    assert [make() for make in wrapped] == [b"made"]


def test_only_a_pages_run_has_a_session_id():
    def page():
        import streamlit as st

        from memory_core.ui.common.streamlit_internals import Container, session_id

        st.session_state["found"] = bool(session_id()), isinstance(st.container(), Container)

    app = AppTest.from_function(page, default_timeout=60).run()
    assert (app.session_state["found"], internals.session_id()) == ((True, True), None)


def test_a_released_upload_is_dropped(monkeypatch):
    assert "uploaded_file_mgr" in ScriptRunContext.__annotations__
    context = object.__new__(ScriptRunContext)
    context.session_id, context.uploaded_file_mgr = "s", MemoryUploadedFileManager("/upload")
    context.uploaded_file_mgr.add_file("s", UploadedFileRec("f", "a.txt", "text/plain", b"x"))
    monkeypatch.setattr(internals, "get_script_run_ctx", lambda: context)
    internals.release_upload("f")
    assert context.uploaded_file_mgr.get_files("s", ["f"]) == []


def test_the_app_runs_with_its_flags_and_ends_quietly_on_ctrl_c(monkeypatch):
    runs = []

    def serve(script, arguments, flag_options):
        runs.append((Path(script).name, flag_options["server_port"]))
        raise KeyboardInterrupt

    monkeypatch.setattr(cli, "_main_run", serve)
    internals.run_app(ROOT / "app.py", ["--server.port=8765"])
    assert runs == [("app.py", 8765)]


def test_no_other_file_uses_streamlits_internals():
    public = {
        name for name in vars(st) if name[0] != "_" and type(getattr(st, name)) is not type(st)
    }
    public |= {"column_config", "components"}
    files = [ROOT / "app.py", *ROOT.glob("pages/*.py"), *ROOT.glob("memory_core/ui/**/*.py")]
    found = []
    for path in files:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.Import(names):
                    is_internal = any(each.name.startswith("streamlit.") for each in names)
                case ast.ImportFrom("streamlit", names):
                    is_internal = any(each.name not in public for each in names)
                case ast.ImportFrom(str(module)):
                    is_internal = module.startswith("streamlit.") and module != "streamlit.typing"
                case ast.Attribute(ast.Name("st"), name):
                    is_internal = name not in public
                case _:
                    is_internal = False
            if is_internal:
                found.append(path.name)
    assert set(found) == {"streamlit_internals.py"}


def test_requirements_allow_only_the_streamlit_that_these_tests_run_on():
    lines = (ROOT / "requirements.txt").read_text(encoding="utf-8").splitlines()
    assert f"streamlit=={metadata.version('streamlit')}" in lines
