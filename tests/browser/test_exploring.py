import json
import re
from pathlib import Path

from playwright.sync_api import expect

from tests.browser.conftest import COMMAND, downloading, lane, serving, settled
from tests.talk import assistant, small_talk, told, user

PLUGIN = Path(__file__).parents[2] / "docs" / "plugin" / "smallest.py"
HOSTILE = "My code is ZX-48213 😀 </script><img src=http://example.org/x.png> \ud800"


def viewer(page):
    return page.locator(".ex")


def shows(page, **data):
    """Waits until every row is drawn, at this step or budget."""
    for name, value in {**data, "state": "ready"}.items():
        expect(viewer(page)).to_have_attribute(f"data-{name}", value)


def in_url(page, text):
    expect(page).to_have_url(re.compile(re.escape(text) + "(&|$)"))
    settled(page)


def press(page, name):
    viewer(page).get_by_role("button", name=name, exact=True).click()


def misses(page):
    return [int(text) for text in page.locator(".ex-misses").all_inner_texts()]


def test_a_class_plays_the_steps_reads_a_miss_and_takes_the_file_home(tab, dashboard, tmp_path):
    page = tab(f"{dashboard}/explore?sample=coding-agent.1&budget=6300&step=1.50")
    shows(page, step="1.50")
    expect(page.locator(".ex-list .ex-row")).to_have_count(4)
    expect(page.locator(".ex-chart .js-fill").first).to_be_attached()

    press(page, "▶ Play")
    in_url(page, "step=1.53")
    page.get_by_role("slider", name="Step").fill("26")
    in_url(page, "step=1.27")
    press(page, "✕ Next miss")
    shows(page, step="1.28")
    expect(page.locator(".ex-missed")).to_have_text("✖ #9 billing_day")
    expect(page.locator(".ex-fate").first).to_contain_text("Sliding window: evicted since step")
    expect(page.locator(".ex-fate[aria-pressed=true]")).to_contain_text("Ranked: shortened to")
    expect(page.locator(".ex-text mark").first).to_have_text("billing_day")
    expect(page.locator(".ex-text del").first).to_be_attached()
    expect(page.locator("[data-part=unused]")).to_contain_text("that Ranked sends at step 1.28")

    in_url(page, "step=1.28")
    page.go_back()
    shows(page, step="1.27")
    settled(page)
    track = page.locator("[data-row='1'] .ex-track")
    track.click(position={"x": track.bounding_box()["width"] - 1, "y": 5})
    in_url(page, "message=53&row=1")
    page.reload()
    shows(page, step="1.27")
    expect(page.locator(".ex-message h3")).to_contain_text("Message #53")

    with downloading(page) as download:
        page.get_by_role("button", name="HTML").click()
    download.value.save_as(tmp_path / "view.html")
    file = tab((tmp_path / "view.html").as_uri())
    shows(file, step="1.27")
    assert misses(file) == misses(page)
    expect(file.locator(".ex-plot .trace")).to_have_count(4)
    expect(file.get_by_role("button", name="Ask the model")).to_be_hidden()
    press(file, "▶ Play")
    expect(viewer(file)).not_to_have_attribute("data-step", "1.27")


def test_an_engineer_changes_the_budget_and_the_rows_and_goes_on_in_chat(tab, chromium, tmp_path):
    with serving([*COMMAND[:-1], "--plugin", str(PLUGIN), "--port"], tmp_path) as address:
        page = tab(f"{address}/explore?sample=coding-agent.1&policy=window&budget=4000&step=1.28")
        shows(page, budget="4000")
        settled(page)
        (before,) = misses(page)
        plot = page.locator(".ex-plot")
        plot.click(position={"x": plot.bounding_box()["width"] - 18, "y": 60})
        shows(page, budget="24000", step="1.28")
        assert before > 0 == misses(page)[0]
        settled(page)
        page.get_by_role("slider", name="Budget").press("Home")
        shows(page, budget="200")
        expect(page.locator(".ex-warning")).to_contain_text("Could not fit")
        expect(page.locator(".ex-unsent")).to_contain_text("Nothing is sent")
        expect(page.locator(".ex-chart .js-fill")).to_have_count(0)

        # The rows follow the handle while it is held, and the address once it is let go.
        settled(page)
        track = page.get_by_role("group", name="Budget").bounding_box()
        left, middle = track["x"] + 6, track["y"] + track["height"] / 2
        page.mouse.move(left, middle)
        page.mouse.down()
        page.mouse.move(left + track["width"], middle, steps=3)
        shows(page, budget="23200")
        assert "budget=200" in page.url
        page.mouse.up()
        in_url(page, "budget=23200")
        page.get_by_role("link", name="Next: look closely").click()
        in_url(page, "policy=window%3Amax_tokens%3D23200&step=1.28")

        page.goto(f"{address}/explore?sample=coding-agent.1&policy=window&budget=4000&step=1.28")
        shows(page, budget="4000")
        press(page, "+ Policy")
        expect(page.locator(".ex-name b").last).to_contain_text("Least recently mentioned")
        settled(page)
        page.get_by_role("combobox", name="Policy").fill("Smallest")
        page.get_by_role("option", name="Smallest first").click()
        expect(page.locator(".ex-name b").last).to_contain_text("Smallest first")
        settled(page)
        share = page.get_by_role("textbox", name="Evict down to")
        share.fill("0.5")
        share.press("Enter")
        expect(page.locator(".ex-name small").last).to_contain_text("evicts to 50%")
        in_url(page, "policy=smallest%3Aevict_to%3D0.5")
        press(page, "Edit Sliding window")
        expect(page.get_by_role("textbox", name="Spec")).to_have_value("window")
        page.get_by_role("button", name="Remove this row").click()
        expect(page.locator(".ex-name b")).to_have_count(1)
        settled(page)

        press(page, "Continue in Chat")
        page.get_by_role("dialog").get_by_role("button", name="Store and open 1 lane").click()
        expect(lane(page, 0)).to_contain_text("Smallest first")
        settled(page)
        page.go_back()
        shows(page, budget="4000", step="1.28")


def test_an_upload_on_a_phone_stays_text_and_can_be_asked(tab, dashboard, tmp_path):
    question = [user("What is my code?"), assistant("It is ZX-48213.")]
    (tmp_path / "chat.json").write_text(json.dumps([*told(HOSTILE), *small_talk(6), *question]))
    page = tab(f"{dashboard}/explore?policy=window&policy=keep-all", has_touch=True)
    page.set_viewport_size({"width": 390, "height": 844})
    shows(page)
    settled(page)
    page.locator("input[type=file]").set_input_files(tmp_path / "chat.json")
    shows(page, step="8")
    assert misses(page) == [1, 0]
    expect(page.locator(".ex-text")).to_contain_text("😀 </script><img src=")
    expect(page.locator(".ex-text mark")).to_have_text("ZX-48213")
    main = page.get_by_test_id("stMain")
    assert main.evaluate("main => main.scrollWidth <= main.clientWidth")

    settled(page)
    press(page, "Ask the model")
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("button", name="Ask the quoting reader").click()
    expect(dialog).to_contain_text("Nothing in my prompt answers that.")
