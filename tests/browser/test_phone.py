from playwright.sync_api import expect

from tests.browser.conftest import lane


def test_chat_fits_a_phone_and_stores_messages_sent_back_to_back(tab, dashboard):
    page = tab(dashboard)
    page.set_viewport_size({"width": 390, "height": 700})
    page.wait_for_function("window.memoryLabOutbox?.listening")
    box = page.get_by_placeholder("Type a message")
    box.click()
    texts = ["one", "two", "two", "three", "four", "five", "six", "seven"]
    for text in texts:
        page.keyboard.insert_text(text)
        page.keyboard.press("Enter")
    for number in (0, 1):
        expect(lane(page, number).locator(".ml-user .ml-text")).to_have_text(texts)

    assert box.bounding_box()["width"] > 250
    for name in ("Play an example", "Add lane", "Start over", "Save as check"):
        expect(page.get_by_role("button", name=name)).to_be_in_viewport(ratio=1)
    expect(lane(page, 1)).to_be_hidden()
    page.get_by_role("radio", name="Lane B").click()
    expect(lane(page, 1)).to_be_in_viewport(ratio=1)

    box.fill("half a thought")
    lane(page, 1).get_by_role("link", name="Inspect").click()
    expect(box).to_have_count(0)
    page.go_back()
    expect(box).to_have_value("half a thought")


def test_inspect_fits_a_phone(tab, dashboard):
    page = tab(f"{dashboard}/inspect?sample=agent")
    page.set_viewport_size({"width": 390, "height": 700})
    for name in ("Upload", "Simulate a policy", "Back", "Next", "Copy JSON"):
        expect(page.get_by_role("button", name=name).last).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("link", name="Try other policies")).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("The prompt at")).to_be_in_viewport(ratio=1)
    for key in ("source", "find", "inspect_prompt"):
        assert 340 < page.locator(f".st-key-{key}").bounding_box()["width"] < 390
