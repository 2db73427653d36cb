"""What one tenant's tabs, cookies and addresses are worth to another, and after signing out."""

import re
from contextlib import closing

import httpx2
import pytest
from playwright.sync_api import expect

from memory_core import Memory
from memory_core.hosting.keys import add_key
from memory_core.stores import open_store
from memory_core.stores.scoped import Scoped
from tests.browser.conftest import COMMAND, downloading, lane, say, serving
from tests.talk import assistant, user

# So that a tab goes on as if nothing had happened, and only the server can stop it.
DEAF = "window.BroadcastChannel = class { postMessage() {} close() {} }; setInterval = () => 0"


class Lab:
    def __init__(self, address, store):
        self.address = address
        self.keys = {tenant: add_key(store, tenant) for tenant in ("ann", "bob")}
        self.chat = Memory(Scoped(store, "ann")).conversation("c")
        self.chat.add(user("My name is Ann"))

    def sign_in(self, page, tenant):
        page.get_by_label("Access key").fill(self.keys[tenant])
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_text(f"Signed in as {tenant}")).to_be_visible()
        return page


@pytest.fixture
def lab(chromium, tmp_path, url):
    with closing(open_store(url)) as store, serving(COMMAND, tmp_path, MEMORY_LAB_STORE=url) as at:
        yield Lab(at, store)


def cookies_of(page):
    return {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}


def status(address, cookies):
    return httpx2.get(address, cookies=cookies, trust_env=False).status_code


def download(page, button):
    with downloading(page) as started:
        page.get_by_role("button", name=button).click()
    assert started.value.path().stat().st_size
    return started.value.url


def export(page):
    page.get_by_role("button", name="Export all").click()
    expect(page.get_by_role("button", name="Download")).to_be_visible()
    return download(page, "Download")


def test_signing_out_shuts_the_other_tabs_and_the_old_cookie(lab, tab):
    first = lab.sign_in(tab(f"{lab.address}/settings"), "ann")
    idle, deaf = first.context.new_page(), first.context.new_page()
    deaf.add_init_script(DEAF)
    idle.goto(f"{lab.address}/checks")
    deaf.goto(f"{lab.address}/?lane=c")
    expect(idle.get_by_role("button", name="Download all")).to_be_visible()
    expect(lane(deaf, 0)).to_contain_text("My name is Ann")
    old_cookies = cookies_of(first)
    assert status(lab.address, old_cookies) == 200

    first.get_by_role("link", name="Sign out").click()
    expect(idle.get_by_text("Please sign in")).to_be_visible()
    lab.sign_in(first, "bob")
    assert status(lab.address, old_cookies) == 401

    lab.chat.add(user("Written after she left"))
    say(deaf, "Typed by Bob")
    expect(deaf.get_by_text("Please sign in")).to_be_visible()
    expect(deaf.get_by_text(re.compile("My name is Ann|after she left"))).to_have_count(0)
    assert [m.text for m in lab.chat.history()] == ["My name is Ann", "Written after she left"]

    deaf.get_by_role("link", name="Reload and sign in").click()
    expect(deaf.get_by_text("Signed in as bob")).to_be_visible()


def test_downloads_and_uploads_have_addresses_for_their_own_tenant_only(lab, tab):
    lab.chat.add(assistant())
    ann = lab.sign_in(tab(f"{lab.address}/conversations"), "ann")
    bob = lab.sign_in(tab(f"{lab.address}/settings"), "bob")

    def is_only_anns(address):
        statuses = [status(address, cookies) for cookies in (cookies_of(ann), cookies_of(bob), {})]
        return statuses == [200, 404, 401]

    address = export(ann)
    assert is_only_anns(address)
    assert ann.request.get(address).headers["cache-control"] == "no-store"
    # This one is made only at the click, outside the page's run.
    ann.goto(f"{lab.address}/inspect?conversation=c")
    expect(ann.get_by_role("button", name="HTML")).to_be_visible()
    assert is_only_anns(download(ann, "HTML"))

    with ann.expect_response(re.compile("/upload_file/")) as upload:
        file = {"name": "a.txt", "mimeType": "text/plain", "buffer": b"User: Hi\nAssistant: Hello"}
        ann.locator("input[type=file]").first.set_input_files(file)
    assert upload.value.status == 204
    assert bob.request.delete(upload.value.url).status == 404


def test_a_visitors_download_serves_no_other_visitor(tab, tmp_path):
    with serving([*COMMAND[:-1], "--demo", "--port"], tmp_path) as address:
        first, second = tab(f"{address}/settings"), tab(f"{address}/settings")
        first.request.post(f"{address}/api/chat-memory/system-prompt?memoryId=c&systemPrompt=Ann")
        first.goto(f"{address}/conversations")
        file = export(first)
        visitors = cookies_of(first), cookies_of(second), {}
        assert [status(file, cookies) for cookies in visitors] == [200, 404, 404]
