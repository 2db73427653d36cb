import httpx2
import pytest
from openai import OpenAI
from playwright.sync_api import expect

from tests.browser.conftest import COMMAND, lane, serving

QUESTIONS = ("My order number is 48213.", "Do you ship to Lisbon?", "What is my order number?")


@pytest.fixture(scope="module")
def dashboard(chromium, tmp_path_factory):
    """It starts before the fixture that hides the user's own endpoint and store."""
    home = tmp_path_factory.mktemp("watching")
    unset = dict.fromkeys(("OPENAI_API_KEY", "OPENAI_BASE_URL", "MEMORY_LAB_STORE"), "")
    with serving(COMMAND, home, MEMORY_LAB_HOME=str(home), **unset) as address:
        yield address


class Shop:
    """An application that sends only its newest `keeps` messages."""

    def __init__(self, base_url, keeps):
        self.client, self.keeps, self.history = OpenAI(base_url=base_url, api_key="x"), keeps, []

    def ask(self, *questions):
        for question in questions:
            self.history.append({"role": "user", "content": question})
            sent = self.history[-self.keeps :]
            reply = self.client.chat.completions.create(model="m", messages=sent)
            self.history.append({"role": "assistant", "content": reply.choices[0].message.content})


def test_a_watched_loss_becomes_a_check_that_the_fix_passes(tab, dashboard):
    page, base_url = tab(f"{dashboard}/watch?name=shop"), f"{dashboard}/watch/shop/v1"
    expect(page.locator("code").first).to_have_text(base_url)
    shop = Shop(base_url, keeps=3)
    shop.ask(*QUESTIONS[:2])
    expect(page.get_by_text("2 calls recorded, 0 passed through")).to_be_visible()

    page.locator("[class*=st-key-row_]").get_by_role("link", name="Inspect").click()
    expect(page.get_by_text("The prompt at turn 2")).to_be_visible()
    find = page.get_by_placeholder("Find:")
    find.fill("48213")
    shop.ask(QUESTIONS[2])
    expect(page.get_by_text("The prompt at turn 3")).to_be_visible()
    find.press("Enter")
    expect(page.locator(".ml-answer")).to_contain_text("Left at turn 3: the application left it")
    page.locator(".ml-found").get_by_role("button", name="Must remember this").click()
    page.get_by_role("button", name="Save and open in Checks").click()
    expect(page.get_by_text("1 check: 0 passed, 1 failed")).to_be_visible()

    page.get_by_role("link", name="Watch").click()
    expect(page.get_by_text("2 messages dropped from turn 3")).to_be_visible()
    page.get_by_role("button", name="Start a new recording").click()
    expect(page.get_by_text("shop · recording 2")).to_be_visible()
    Shop(base_url, keeps=99).ask(*QUESTIONS)
    expect(page.get_by_text("3 turns · nothing dropped")).to_be_visible()
    page.get_by_role("link", name="Run my checks").click()
    expect(page.get_by_text("1 check: 1 passed, 0 failed")).to_be_visible()


def test_what_comes_over_http_shows_and_disturbs_no_typing(tab, dashboard):
    def say(text):
        asked = {"memoryId": "klaus", "message": text}
        httpx2.post(f"{dashboard}/api/chat-memory/chat", params=asked).raise_for_status()

    page = tab(f"{dashboard}/?lane=klaus")
    box = page.get_by_placeholder("Type a message")
    box.fill("Half a thought")
    say("My name is Klaus")
    expect(lane(page, 0)).to_contain_text("My name is Klaus")
    expect(box).to_have_value("Half a thought")

    page.get_by_role("link", name="Conversations").click()
    row = page.locator("[class*=st-key-row_]", has=page.locator('[title="Id: klaus"]'))
    row.get_by_role("button", name="Rename").click()
    page.get_by_label("Title", exact=True).fill("Half a title")
    say("I like trams")
    page.wait_for_timeout(1500)
    expect(page.get_by_label("Title", exact=True)).to_have_value("Half a title")
    page.keyboard.press("Escape")
    expect(row).to_contain_text("4 messages")
    httpx2.delete(f"{dashboard}/api/chat-memory/klaus").raise_for_status()
    expect(row).to_have_count(0)
