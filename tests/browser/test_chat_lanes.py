from playwright.sync_api import expect

from tests.browser.conftest import lane, settled


def test_a_gap_unfolds_and_the_limit_fits_four_lanes_and_a_phone(tab, dashboard):
    page = tab(dashboard)
    page.get_by_role("button", name="Play an example").click()
    page.get_by_text("Oldest is not least useful").click()
    expect(lane(page, 1).get_by_text('You said: "Our dog Biscuit')).to_be_visible()
    expect(lane(page, 0).get_by_text("Nothing in my prompt answers that.")).to_be_visible()
    settled(page)
    inside = lane(page, 1).get_by_text("Can Biscuit ride in the front seat?")
    expect(inside).to_be_hidden()
    lane(page, 1).get_by_text("Gap: 4 messages not sent").click()
    expect(inside).to_be_visible()

    box = lane(page, 1).get_by_label("Max tokens")
    box.fill("1,000")
    box.press("Enter")
    expect(lane(page, 1).locator(".ml-meter")).to_contain_text("of 1,000 tokens")
    expect(lane(page, 1).locator(".ml-gap")).to_have_count(0)

    for number in (2, 3):
        settled(page)
        page.get_by_role("button", name="Add lane").click()
        expect(lane(page, number).get_by_role("textbox")).to_be_visible()
    for width, number in ((1280, 3), (390, 3)):
        page.set_viewport_size({"width": width, "height": 720})
        for role in ("textbox", "link", "button"):
            expect(lane(page, number).get_by_role(role).first).to_be_in_viewport(ratio=1)
