import html
import re
from pathlib import Path

import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

from memory_core.hosting import host
from memory_core.hosting.keys import add_key
from memory_core.ui.common import replies
from memory_core.ui.common.workspace import workspace

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def fresh_dashboard(monkeypatch, caplog):
    monkeypatch.setattr(replies, "SCRIPT_PAUSE", 0)
    st.cache_resource.clear()
    host._host.cache_clear()
    yield
    # Pages turn a crash into a sentence, so the log is where one shows.
    logged = [record for record in caplog.get_records("call") if record.name == "memory_core"]
    assert [record.exc_text for record in logged if record.levelname == "ERROR"] == []


@pytest.fixture
def memory():
    return workspace().memory


@pytest.fixture
def browser(monkeypatch):
    """The cookies that every session comes with from now on."""
    cookies = {}
    monkeypatch.setattr(type(st.context), "cookies", property(lambda _: dict(cookies)))
    return cookies


@pytest.fixture
def sign_in(browser):
    """Makes a key, and puts its cookie in the browser. Gives the tenant's space."""

    def as_tenant(tenant):
        served = host.current_host()
        key = add_key(served.store, tenant)
        served.auth.refresh()
        browser[served.auth.cookie] = served.auth.sign_in(key)
        return served.space(tenant)

    return as_tenant


def visit(page, **params):
    app = AppTest.from_file(str(ROOT / "tests" / "entry.py"), default_timeout=60).run()
    app.query_params.clear()
    app.query_params.update(params)
    app.switch_page(f"../pages/{page}.py")
    app.query_params.update(params)
    app.run()
    assert not app.exception
    return app


def markup(app):
    return "\n".join(element.proto.body for element in app.get("html"))


def words(app):
    """What a person reads in the page's HTML and messages."""
    text = html.unescape(re.sub(r"<style>.*?</style>|<[^>]+>", " ", markup(app), flags=re.DOTALL))
    alerts = [re.sub(r"\\(.)", r"\1", x.value) for x in (*app.error, *app.success, *app.info)]
    return " ".join(" ".join([text, *alerts]).split())


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def press(app, label):
    labelled(app.button, label).click().run()
    assert not app.exception
