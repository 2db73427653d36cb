from playwright.sync_api import expect

from tests.browser.conftest import lane, open_from_menu, settled

# Clicks as the page next asks whether it is out of date: once that question has been written down.
CLICK_WITH_THE_QUESTION = """button => {
  const { stringify } = JSON
  JSON.stringify = (...given) => {
    const text = stringify(...given)
    if (text?.includes('"tick"')) {
      JSON.stringify = stringify
      queueMicrotask(() => button.click())
    }
    return text
  }
}"""


def test_the_bar_leaves_a_small_screen_to_the_page_and_no_click_is_lost(tab, dashboard):
    page = tab(dashboard)
    page.set_viewport_size({"width": 1280, "height": 600})
    bar, line = page.get_by_test_id("stTopNav"), page.locator(".st-key-signpost")
    expect(bar.get_by_role("link")).to_contain_text(
        ["Chat", "Explore", "Inspect", "Compare", "Checks", "Watch", "Learn"]
    )
    for part in (line, page.locator(".st-key-lanes"), page.get_by_placeholder("Type a message")):
        expect(part).to_be_in_viewport(ratio=1)
    header = page.get_by_test_id("stHeader").bounding_box()
    assert header["height"] <= line.bounding_box()["y"] + 1

    page.get_by_role("button", name="Add lane").evaluate(CLICK_WITH_THE_QUESTION)
    expect(lane(page, 2)).to_be_visible()

    open_from_menu(page, "Profiles")
    line.get_by_role("link", name="Settings").click()
    page.wait_for_url("**/settings")


def test_inspects_budget_moves_and_its_conversation_follows_to_compare(tab, dashboard):
    page = tab(f"{dashboard}/inspect?sample=support.2&policy=lru:max_tokens=1500&step=2")
    page.set_viewport_size({"width": 1280, "height": 600})
    expect(page.locator(".st-key-inspect_prompt")).to_be_in_viewport(ratio=1)
    heading = page.locator(".st-key-inspect_prompt .ml-title")
    step = heading.text_content()
    settled(page)
    page.get_by_role("slider", name="Budget").press("End")
    page.wait_for_url(lambda url: "1500" not in url)
    expect(page.locator(".st-key-inspect_steps")).to_contain_text(" 0 evictions")
    expect(heading).to_have_text(step)
    page.locator(".st-key-signpost").get_by_role("link", name="Compare").click()
    page.wait_for_url("**/compare?sample=support.2")
