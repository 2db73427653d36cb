"""Real dashboards on loopback, driven in Chromium."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pytest
from playwright.sync_api import expect, sync_playwright

COMMAND = [sys.executable, "-m", "memory_core.cli", "--port"]
_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

expect.set_options(timeout=40_000)


@pytest.fixture(scope="package")
def chromium():
    """Not for the whole session, since other tests would meet Playwright's running event loop."""
    path = next(filter(None, map(shutil.which, _NAMES)), None)
    if path is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("The browser tests need Chromium on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@pytest.fixture
def tab(chromium):
    """Opens an address in a new browser profile. No page may ask for anything but loopback."""
    contexts, outside = [], []

    def refuse(route):
        outside.append(route.request.url)
        route.abort()

    def open_tab(address, **options):
        contexts.append(chromium.new_context(viewport={"width": 1280, "height": 720}, **options))
        local = ("http://127.0.0.1:", "file:", "blob:", "data:")
        contexts[-1].route(lambda url: not url.startswith(local), refuse)
        page = contexts[-1].new_page()
        page.set_default_timeout(40_000)
        page.goto(address)
        return page

    yield open_tab
    for context in contexts:
        context.close()
    assert outside == []


@contextmanager
def serving(command, folder, **environment):
    """Runs `command` with a free port as its last argument, and gives the address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = folder / f"server-{port}.log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            [*command, str(port)],
            cwd=environment.pop("cwd", None),
            env={**os.environ, "STREAMLIT_SERVER_HEADLESS": "true", **environment},
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + 90
        while not _answers(port):
            assert server.poll() is None, log.read_text(errors="replace")
            assert time.monotonic() < deadline
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()
    assert "Traceback" not in log.read_text(errors="replace")


def _answers(port):
    """A connection shows nothing, since the command first listens to see if a port is free."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=40)) as connection:
        try:
            connection.request("GET", "/_stcore/health")
            connection.getresponse().read()
        except OSError:
            return False
    return True


@pytest.fixture
def dashboard(chromium, tmp_path):
    with serving(COMMAND, tmp_path) as address:
        yield address


def settled(page):
    """Waits until the page has been drawn to its end."""
    page.wait_for_selector("[data-test-script-state=notRunning]")
    page.wait_for_timeout(500)


def downloading(page):
    """A run that is under way withdraws the downloads that the run before it offered."""
    settled(page)
    return page.expect_download()


def prefilled(box):
    """Streamlit draws a text box empty, and puts its value in a moment later."""
    expect(box).not_to_have_value("")
    return box


def open_from_menu(page, title):
    page.get_by_test_id("stTopNav").get_by_role("button", name="More", exact=True).click()
    page.get_by_role("menuitem", name=title).click()


def lane(page, number):
    return page.locator(f".st-key-lane_{number}")


def say(page, text):
    box = page.get_by_placeholder("Type a message")
    box.fill(text)
    box.press("Enter")


def say_and_wait(page, text, turn):
    say(page, text)
    for number in (0, 1):
        expect(
            lane(page, number).locator(".ml-assistant", has_text=f"turn {turn} ·")
        ).to_be_visible()
