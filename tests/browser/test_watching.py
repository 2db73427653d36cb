import httpx2
import pytest
from openai import OpenAI
from playwright.sync_api import expect

from tests.browser.conftest import COMMAND, lane, open_from_menu, serving, settled
from tests.mock_openai import KEY, MODEL, MockOpenAI
from tests.talk import TOOLS, assistant, call, result, user

QUESTIONS = ("My order number is 48213.", "Do you ship to Lisbon?", "What is my order number?")


@pytest.fixture(scope="module")
def provider():
    with MockOpenAI() as server:
        yield server


@pytest.fixture(scope="module")
def dashboard(chromium, tmp_path_factory, provider):
    """It starts before the fixture that hides the user's own endpoint and store."""
    home = tmp_path_factory.mktemp("watching")
    own = {"OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": KEY, "OPENAI_MODEL": MODEL}
    with serving(COMMAND, home, MEMORY_LAB_HOME=str(home), MEMORY_LAB_STORE="", **own) as address:
        yield address


class Agent:
    """It sends only its newest `keeps` messages, of which a tool round takes two."""

    def __init__(self, base_url, keeps):
        self.client, self.keeps, self.history = OpenAI(base_url=base_url, api_key=KEY), keeps, []

    def ask(self, *questions):
        for question in questions:
            self.history.append(user(question))
            while calls := self._reply().tool_calls:
                self.history += [result(each.id) for each in calls]

    def _reply(self):
        sent = self.history[-self.keeps :]
        answer = self.client.chat.completions.create(model=MODEL, messages=sent, tools=TOOLS)
        self.history.append(answer.choices[0].message.to_dict())
        return answer.choices[0].message


def test_a_tester_finds_an_agents_loss_and_saves_a_check_that_the_fix_passes(
    tab, dashboard, provider
):
    page, base_url = tab(f"{dashboard}/watch?name=shop"), f"{dashboard}/watch/shop/v1"
    expect(page.locator("code").first).to_have_text(base_url)
    opening = [assistant("Thank you."), call("shipping"), assistant("We do.")]
    provider.replies = [*opening, assistant("I have none."), *opening, assistant("It is 48213.")]
    agent = Agent(base_url, keeps=5)
    agent.ask(*QUESTIONS[:2])
    expect(page.get_by_text("3 calls recorded, 0 passed through")).to_be_visible()

    page.locator("[class*=st-key-row_]").get_by_role("link", name="Inspect").click()
    expect(page.get_by_text("The prompt at step 2.2")).to_be_visible()
    find = page.get_by_placeholder("Find:")
    settled(page)
    find.fill("48213")
    agent.ask(QUESTIONS[2])
    expect(page.get_by_text("The prompt at turn 3")).to_be_visible()
    settled(page)
    expect(find).to_have_value("48213")
    find.press("Enter")
    expect(page.locator(".ml-answer")).to_contain_text("Left at turn 3: the application left it")
    expect(page.locator(".ml-answer")).to_contain_text("No prompt had more than 5 messages")
    page.locator(".ml-found").get_by_role("button", name="Must remember this").click()
    page.get_by_role("button", name="Save and open in Checks").click()
    expect(page.get_by_text("1 check: 0 passed, 1 failed")).to_be_visible()

    page.get_by_test_id("stTopNav").get_by_role("link", name="Watch").click()
    expect(page.get_by_text("2 messages dropped, first at turn 3")).to_be_visible()
    page.get_by_role("button", name="Start a new recording").click()
    expect(page.get_by_text("shop · recording 2")).to_be_visible()
    Agent(base_url, keeps=99).ask(*QUESTIONS)
    expect(page.get_by_text("3 turns · nothing dropped")).to_be_visible()
    page.get_by_role("link", name="Run my checks").click()
    expect(page.get_by_text("1 check: 1 passed, 0 failed")).to_be_visible()


def test_what_comes_over_http_shows_and_disturbs_no_typing(tab, dashboard):
    def ask(method, path, **params):
        # The first request loads the routes and the vocabulary, while the page is loading too.
        address = f"{dashboard}/api/chat-memory/{path}"
        httpx2.request(method, address, params=params, timeout=40).raise_for_status()

    def say(text):
        ask("POST", "chat", memoryId="klaus", message=text)

    page = tab(f"{dashboard}/?lane=klaus")
    box = page.get_by_placeholder("Type a message")
    box.fill("Half a thought")
    say("My name is Klaus")
    expect(lane(page, 0)).to_contain_text("My name is Klaus")
    expect(box).to_have_value("Half a thought")

    open_from_menu(page, "Conversations")
    row = page.locator("[class*=st-key-row_]", has=page.locator('[title="Id: klaus"]'))
    row.get_by_role("button", name="Rename").click()
    page.get_by_label("Title", exact=True).fill("Half a title")
    say("I like trams")
    page.wait_for_timeout(1500)
    expect(page.get_by_label("Title", exact=True)).to_have_value("Half a title")
    page.keyboard.press("Escape")
    expect(row).to_contain_text("4 messages")
    ask("DELETE", "klaus")
    expect(row).to_have_count(0)
