import re
from contextlib import closing

from playwright.sync_api import expect

from memory_core import Memory
from memory_core.hosting.keys import add_key, revoke_key
from memory_core.scenarios.lessons.reading import shipped_files
from memory_core.stores import open_store
from memory_core.stores.scoped import Scoped
from tests.browser.conftest import COMMAND, lane, serving
from tests.talk import user


def test_two_tenants_sign_in_and_a_revoked_one_is_shut_out(tab, tmp_path, url):
    def signed_in(address, key):
        page = tab(address)
        page.get_by_label("Access key").fill(key)
        page.get_by_role("button", name="Sign in").click()
        return page

    with closing(open_store(url)) as store:
        keys = [add_key(store, tenant) for tenant in ("ann", "bob")]
        with serving(COMMAND, tmp_path, MEMORY_LAB_STORE=url) as address:
            # Without a step there is no chart, whose script is most of a tab's time.
            Memory(Scoped(store, "ann")).conversation("c").add(user("My name is Ann"))
            ann, bob = (signed_in(f"{address}/?lane=c", key) for key in keys)
            expect(lane(ann, 0)).to_contain_text("My name is Ann")
            expect(bob.get_by_text("Signed in as bob")).to_be_visible()
            expect(lane(bob, 0)).to_contain_text("A model remembers nothing")

            revoke_key(store, "ann")
            expect(ann.get_by_text("Please sign in")).to_be_visible()
            expect(ann.get_by_text("My name is Ann")).to_have_count(0)
            ann.get_by_role("link", name="Reload and sign in").click()
            bob.get_by_role("link", name="Sign out").click()
            for page in (ann, bob):
                expect(page.get_by_label("Access key")).to_be_visible()


def test_two_visitors_share_only_the_teachers_folder(tab, tmp_path):
    (tmp_path / "class").mkdir()
    lesson = next(iter(shipped_files().values()))
    (tmp_path / "class" / "a.yaml").write_bytes(
        re.sub(rb"title: .*", b"title: Our own lesson", lesson, count=1)
    )
    command = [*COMMAND[:-1], "--demo", "--folder", str(tmp_path / "class"), "--port"]
    with serving(command, tmp_path) as address:
        first = tab(f"{address}/?lane=c")
        second = tab(first.url)
        # With the tab's cookie, so its websocket and its requests must reach the same space.
        first.request.post(f"{address}/api/chat-memory/system-prompt?memoryId=c&systemPrompt=Ann")
        expect(lane(first, 0)).to_contain_text("Ann")
        expect(first.get_by_placeholder("Type a message")).to_be_in_viewport(ratio=1)
        expect(lane(second, 0)).to_contain_text("A model remembers nothing")
        for page in (first, second):
            page.get_by_role("link", name="Learn").click()
            expect(page.locator(".ln-card", has_text="Our own lesson")).to_be_visible()
