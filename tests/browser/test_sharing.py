from contextlib import closing

from playwright.sync_api import expect

from memory_core.hosting.keys import add_key, revoke_key
from memory_core.stores import open_store
from tests.browser.conftest import COMMAND, lane, say_and_wait, serving


def test_two_tenants_sign_in_and_a_revoked_one_is_shut_out(tab, tmp_path, url):
    def signed_in(address, key):
        page = tab(address)
        page.get_by_label("Access key").fill(key)
        page.get_by_role("button", name="Sign in").click()
        return page

    with closing(open_store(url)) as store:
        keys = [add_key(store, tenant) for tenant in ("ann", "bob")]
        with serving(COMMAND, tmp_path, MEMORY_LAB_STORE=url) as address:
            ann = signed_in(address, keys[0])
            say_and_wait(ann, "My name is Ann", 1)
            bob = signed_in(ann.url, keys[1])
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
    (tmp_path / "class" / "shop.txt").write_text("User: My order is 48213.\nAssistant: Noted.")
    command = [*COMMAND[:-1], "--demo", "--folder", str(tmp_path / "class"), "--port"]
    with serving(command, tmp_path) as address:
        first = tab(address)
        say_and_wait(first, "My name is Ann", 1)
        first.reload()
        expect(lane(first, 0)).to_contain_text("My name is Ann")
        expect(first.get_by_placeholder("Type a message")).to_be_in_viewport(ratio=1)
        second = tab(first.url)
        expect(lane(second, 0)).to_contain_text("A model remembers nothing")
        second.goto(f"{address}/inspect?sample=class:shop_txt.1")
        expect(second.locator(".ml-prompt")).to_contain_text("My order is 48213.")
