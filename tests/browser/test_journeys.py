import json
import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from memory_core import Memory
from memory_core.policies.registry import BUILT_IN
from memory_core.scenarios.examples import examples, play_example
from tests.browser.conftest import (
    COMMAND,
    downloading,
    lane,
    open_from_menu,
    prefilled,
    say,
    say_and_wait,
    serving,
    settled,
)
from tests.mock_openai import KEY, MODEL
from tests.talk import assistant, turns, user

WHY = "Left at turn 4: the prompt would have been 7 messages, over 6."


def test_a_newcomer_watches_one_lane_forget_and_sees_why(tab, dashboard):
    page = tab(dashboard)
    talk = ["My name is Klaus", "![x](http://example.invalid/x.png)", "$a$", "What is my name?"]
    for turn, text in enumerate(talk, 1):
        say_and_wait(page, text, turn)
    expect(lane(page, 0).get_by_text("Nothing in my prompt answers that.")).to_be_in_viewport()
    expect(lane(page, 1).get_by_text('You said: "My name is Klaus"')).to_be_in_viewport()
    expect(lane(page, 0).get_by_text(WHY)).to_be_in_viewport()
    expect(lane(page, 0).get_by_text(talk[1])).to_be_visible()
    expect(page.get_by_placeholder("Type a message")).to_be_in_viewport()

    page.reload()
    lane(page, 0).get_by_role("link", name="Inspect").click()
    expect(page.get_by_text("The prompt at")).to_be_visible()
    settled(page)
    page.get_by_placeholder("Find").fill("klaus")
    page.keyboard.press("Enter")
    expect(page.locator(".ml-answer")).to_contain_text(f"Last seen at turn 3. {WHY}")

    page.get_by_role("link", name="Chat").click()
    lane(page, 0).get_by_role("button", name="Pin", exact=True).first.click()
    expect(lane(page, 0).get_by_role("button", name="Unpin")).to_be_visible()
    say_and_wait(page, "What is my name?", 5)
    expect(lane(page, 0).get_by_text('You said: "My name is Klaus"')).to_be_visible()


def test_an_example_plays_in_the_dark_and_outlives_a_restart(tab, chromium, tmp_path):
    with serving(COMMAND, tmp_path) as address:
        page = tab(address, color_scheme="dark")
        page.get_by_role("button", name="Play an example").click()
        page.get_by_text("In Chinese").click()
        expect(lane(page, 1).get_by_text("你说过：“我对花生过敏。”")).to_be_visible()
        expect(lane(page, 0).get_by_text("我的提示里没有")).to_be_visible()
        link = page.url.removeprefix(address)
        page.get_by_role("link", name="Why did A forget?").click()
        expect(page.locator(".ml-answer")).to_contain_text(WHY)
    with serving(COMMAND, tmp_path) as address:
        expect(lane(tab(address + link), 0).get_by_text(WHY)).to_be_visible()


def simulate(page, name):
    page.get_by_test_id("stPopoverButton").first.click()
    spec = prefilled(page.get_by_role("textbox", name="Spec"))
    budget = BUILT_IN[name].budget_parameter
    limit = {budget: 2000} if hasattr(BUILT_IN[name], budget) else {"max_messages": 6}
    spec.fill(name if name == "keep-all" else f"{name}:{'{}={}'.format(*limit.popitem())}")
    spec.press("Enter")
    page.get_by_role("button", name="Simulate", exact=True).click()
    expect(page.locator(".st-key-inspect_prompt .ml-note").first).to_contain_text(
        BUILT_IN[name].title
    )
    expect(spec).to_be_hidden()


def step_through(page, path, labels):
    heading = page.locator(".st-key-inspect_prompt .ml-title")
    page.locator("input[type=file]").set_input_files(path)
    expect(heading).to_contain_text(f"{labels[0]} Simulated")
    for label in labels[1:]:
        page.get_by_role("button", name="Next").click()
        expect(heading).to_contain_text(f"{label} Simulated")
    for name in reversed(BUILT_IN):
        simulate(page, name)
        expect(heading).to_contain_text(f"{labels[-1]} Simulated")
    return heading


def test_an_agents_transcript_is_uploaded_stepped_through_and_downloaded(tab, dashboard, tmp_path):
    messages = [m.to_openai() for m in play_example(examples()["agent"], "o200k_base").messages]
    (tmp_path / "run.json").write_text(json.dumps([{"traj": messages}]), encoding="utf-8")
    page = tab(f"{dashboard}/inspect")
    heading = step_through(page, tmp_path / "run.json", ["step 1.1", "step 1.2", "step 1.3"])

    for share, label in ((0.95, "turn 4"), (0.15, "step 1.1")):
        box = page.locator(".js-plotly-plot").bounding_box()
        page.mouse.move(box["x"] + box["width"] * share, box["y"] + box["height"] * 0.62)
        expect(page.locator(".hovertext")).to_contain_text(f"Step {label.split()[1]}")
        page.mouse.down()
        page.mouse.up()
        expect(heading).to_contain_text(label)
    page.get_by_role("button", name="Next").click()
    expect(heading).to_contain_text("step 1.2")
    page.mouse.move(box["x"] + box["width"] * share, box["y"] + box["height"] * 0.62)
    expect(page.locator(".hovertext")).to_contain_text("Step 1.1")
    page.mouse.down()
    page.mouse.up()
    expect(heading).to_contain_text("step 1.1")
    page.reload()
    expect(heading).to_contain_text("step 1.1")

    with downloading(page) as download:
        page.get_by_role("button", name="HTML").click()
    download.value.save_as(tmp_path / "view.html")
    page.get_by_role("button", name="Copy JSON").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("QX7K2P")
    page.get_by_test_id("stCode").hover()
    expect(page.get_by_role("button", name="Copy to clipboard")).to_be_visible()
    report = tab((tmp_path / "view.html").as_uri())
    expect(report.get_by_text("Prompt tokens by kind")).to_be_visible()
    expect(report.locator(".ml-list")).to_contain_text("QX7K2P")


def test_tau_benchs_runs_can_be_stepped_through(tab, request):
    path = os.environ.get("TAU_BENCH_FILE")
    if not path:
        pytest.skip("Set TAU_BENCH_FILE to the first records of tau-bench's gpt-4o-airline.json.")
    page = tab(f"{request.getfixturevalue('dashboard')}/inspect")
    step_through(page, Path(path), ["turn 1", "turn 2", "step 3.1", "step 3.2"])


def test_replies_stream_together_survive_a_closed_tab_and_can_be_stopped(
    tab, chromium, tmp_path, endpoint, url
):
    connected = {"OPENAI_BASE_URL": endpoint.url, "OPENAI_API_KEY": KEY, "OPENAI_MODEL": MODEL}
    endpoint.mode = "pause"
    with serving(COMMAND, tmp_path, MEMORY_LAB_STORE=url, **connected) as address:
        link = f"{address}/?lane=a&lane=b"
        page = tab(link)
        say(page, "Good morning")
        for number in (0, 1):
            expect(lane(page, number).get_by_text("Hello▍")).to_be_visible()
        lane(page, 1).get_by_role("button", name="Stop").click()
        lane(page, 1).get_by_role("button", name="Edit").click()
        expect(page.get_by_label("Message 1")).to_have_value("Good morning")
        expect(page.get_by_role("radio", name="All")).to_be_checked()
        expect(page.get_by_role("button", name="Stop")).to_have_count(1)
        expect(lane(page, 0).get_by_text("Hello▍")).to_be_visible()
        page.close()

        endpoint.release.set()
        expect(lane(tab(link), 0).get_by_text("Hello from the mock.", exact=True)).to_be_visible()
        with Memory(url) as memory:
            assert [len(memory.conversation(id).history()) for id in "ab"] == [2, 0]
        assert len(endpoint.requests) == 2


def test_a_long_conversation_pages_exports_and_asks_before_deleting(tab, chromium, tmp_path, url):
    with Memory(url) as memory:
        memory.conversation("long").add(user("The very first"), assistant(), *turns(25))
    with serving(COMMAND, tmp_path, MEMORY_LAB_STORE=url) as address:
        page = tab(f"{address}/?lane=long")
        page.get_by_role("button", name="Show earlier (22)").click()
        expect(page.get_by_text("The very first")).to_be_attached()

        open_from_menu(page, "Conversations")
        page.get_by_role("button", name="Export", exact=True).click()
        with downloading(page) as download:
            page.get_by_role("button", name="Download").click()
        assert len(json.loads(download.value.path().read_bytes())["messages"]) == 52
        page.keyboard.press("Escape")
        page.get_by_role("button", name="Delete").first.click()
        page.get_by_role("button", name="Delete for good").click()
        expect(page.get_by_text("Nothing is stored yet")).to_be_visible()


def test_a_summary_and_recall_are_seen_and_explained(tab, dashboard):
    page = tab(dashboard)
    page.get_by_role("button", name="Play an example").click()
    page.get_by_text("Summary and recall").click()
    for number, kind in ((1, "summary"), (2, "recalled")):
        expect(lane(page, number).get_by_text('You said: "My order number')).to_be_in_viewport()
        bubble = lane(page, number).locator(f".ml-bubble.ml-{kind}", has_text="0048213")
        expect(bubble).to_be_in_viewport()
    lane(page, 2).get_by_role("link", name="Inspect").click()
    page.get_by_role("radio", name="Recall").click()
    expect(page.locator(".ml-brought").first).to_contain_text("score 1.00")
    settled(page)
    page.get_by_placeholder("Find").fill("0048213")
    page.keyboard.press("Enter")
    expect(page.locator(".ml-answer")).to_contain_text("Recalled at turn 6.")


def test_a_returning_user_is_known_until_the_line_is_removed(tab, dashboard):
    page = tab(f"{dashboard}/profiles")
    page.get_by_role("button", name="Play a returning user").click()
    expect(lane(page, 1).get_by_text('You said: "I am allergic to peanuts."')).to_be_visible()
    page.get_by_role("link", name="See the profile").click()
    row = page.locator("[class*=st-key-row_]", has_text="peanuts")
    row.get_by_role("button", name="Remove").click()
    page.get_by_role("button", name="Remove for good").click()
    expect(row).to_have_count(0)
    page.get_by_role("link", name="New chat as this owner").click()
    expect(lane(page, 0).locator(".ml-bubble.ml-profile")).to_contain_text("My name is Klaus.")
    say(page, "What am I allergic to?")
    expect(lane(page, 0).get_by_text("Nothing in my prompt answers that.")).to_be_visible()


def test_a_key_is_taken_when_its_field_is_left_with_tab(tab, dashboard, endpoint):
    page = tab(f"{dashboard}/settings")
    address = prefilled(page.get_by_role("textbox", name="Base URL"))
    page.get_by_role("radio", name="Other").click()
    expect(address).to_have_value("")
    address.fill(endpoint.url)
    address.press("Enter")
    key = page.get_by_label("API key", exact=True)
    key.fill(KEY)
    key.press("Tab")
    page.get_by_role("button", name="List models").click()
    expect(page.get_by_text("The endpoint lists 2 models.")).to_be_visible()
