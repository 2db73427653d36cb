import re

import pytest
from playwright.sync_api import expect

from memory_core.scenarios.lessons.reading import read_lesson, shipped_files
from memory_core.ui.learn.navigation import STEPS
from tests.browser.conftest import COMMAND, downloading, lane, open_from_menu, prefilled, serving

# Whatever would scroll, is cut off, leaves its panel or the screen, or is too small to read.
# What if's prompts may scroll, and so may the whole page on a phone.
FAULTS = """(least) => {
  const page = document.querySelector(".st-key-learn"), faults = []
  for (const each of [page.closest("[data-testid=stMain]"), ...page.querySelectorAll("*")]) {
    const style = getComputedStyle(each), box = each.getBoundingClientRect()
    const name = each.textContent.slice(0, 40)
    if (!box.width || !box.height || each.closest(".ln-compared .ln-rows")) continue
    const mustFit = innerWidth > 400 || each.closest(".st-key-learn_foot")
    const over = [each.scrollHeight - each.clientHeight, each.scrollWidth - each.clientWidth]
    const isFrame = style.overflowY != "visible" || each.matches(".ln-panel, .ln-row")
    if (isFrame && (over[1] > 1 || (mustFit && over[0] > 1))) faults.push(`overflows: ${name}`)
    const isBelow = mustFit && box.bottom > innerHeight + 1
    if (isBelow || box.right > innerWidth + 1) faults.push(`outside: ${name}`)
    const hasText = [...each.childNodes].some((node) => node.nodeType == 3 && node.data.trim())
    if (hasText && parseFloat(style.fontSize) < least) faults.push(`${style.fontSize}: ${name}`)
  }
  return faults
}"""
SCREENS = (390, 700, 12), (1920, 1080, 23.9), (1280, 600, 15.9), (1280, 720, 15.9)


@pytest.fixture(scope="module")
def learn(chromium, tmp_path_factory):
    folder = tmp_path_factory.mktemp("learn")
    with serving(COMMAND, folder, MEMORY_LAB_HOME=str(folder), MEMORY_LAB_STORE="") as address:
        yield f"{address}/learn"


def settle(page, selector):
    page.wait_for_selector(selector)
    page.wait_for_selector("html[data-ml-keys] [data-test-script-state=notRunning]")


def assert_fits(page):
    for width, height, least in SCREENS:
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate(FAULTS, least) == [], page.url


def test_a_teacher_gives_every_lesson_with_a_clicker_and_takes_a_question(learn, tab):
    page = tab(learn)
    settle(page, ".st-key-learn_open_10")
    assert_fits(page)
    for name, data in shipped_files().items():
        lesson = read_lesson(data, name)
        for step in STEPS:
            page.keyboard.press("PageDown")
            settle(page, f".st-key-learn_step_{step} button[kind=primary]")
            expect(page.locator("h1")).to_contain_text(lesson.title)
            assert_fits(page)
            if step == "predict":  # A wrong choice makes the longest reveal.
                pick(page, 1 if lesson.answer else 2)
        for index in range(len(lesson.options)):
            pick(page, index + 1)
            assert_fits(page)
        page.get_by_role("button", name="What if").click()
        settle(page, ".ln-compared")
        assert_fits(page)
        page.keyboard.press("PageUp")
        settle(page, ".st-key-learn_what_if")
    answer_in_four_lanes(page)


def answer_in_four_lanes(page):
    """What if lesson 2's window were smaller, or kept a summary?"""
    page.keyboard.press("PageDown")  # One too many, which must not leave the last lesson.
    page.locator(".st-key-learn_home button").click()
    page.get_by_role("button", name="History is not memory").click()
    page.get_by_role("button", name="Try it").click()
    page.get_by_role("button", name="What if").click()
    question = prefilled(page.get_by_role("textbox"))
    question.fill("Which order number did I give?")
    question.press("Enter")
    page.wait_for_url("**question=Which*")
    page.reload()
    expect(page.locator(".ln-reply")).to_contain_text(2 * ["Nothing in my"] + 2 * ["48213"])
    page.get_by_role("button", name="Open in Chat").click()
    expect(page.locator(".st-key-lanes .ml-title")).to_contain_text(
        ["window · 5 messages", "window · 3 messages", "Summary", "Recall"]
    )
    box = page.get_by_placeholder("Type a message")
    expect(box).to_have_value("Which order number did I give?")
    box.press("Enter")
    for number, reply in enumerate(2 * ["Nothing in my"] + 2 * ['You said: "My order number']):
        expect(lane(page, number).get_by_text(reply)).to_be_in_viewport()
    page.go_back()
    expect(page.locator(".ln-compared")).to_contain_text("Which order number did I give?")


def pick(page, number):
    page.keyboard.press(str(number))
    settle(page, f".st-key-learn_pick_{number} button[kind=primary]")


def test_a_teacher_changes_a_lesson_and_a_pupil_opens_its_link(learn, tab, tmp_path):
    page = tab(learn)
    page.get_by_role("button", name="For teachers").click()
    with downloading(page) as download:
        page.get_by_role("button", name="Download its file").click()
    data = download.value.path().read_bytes()
    assert data == shipped_files()[download.value.suggested_filename]
    (tmp_path / "mine.yaml").write_bytes(data.replace(b"Klaus", b"Amara"))
    page.locator("input[type=file]").set_input_files(tmp_path / "mine.yaml")
    for step in STEPS[:-1]:
        settle(page, f".st-key-learn_step_{step} button[kind=primary]")
        page.keyboard.press("ArrowRight")
    page.get_by_role("button", name="The whole conversation").click()
    page.wait_for_url("**setting=2")

    pupil = tab(page.url, color_scheme="dark")
    expect(pupil.locator(".ln-reply")).to_contain_text('You said: "My name is Amara."')
    settle(pupil, ".st-key-learn_back")
    pupil.keyboard.press("PageUp")
    expect(pupil.locator(".ln-reply")).to_contain_text("Nothing in my prompt")
    expect(page.locator(".ln-reply")).to_contain_text("Amara")
    pupil.go_back()
    expect(pupil.locator(".ln-reply")).to_contain_text("Amara")


def test_on_a_phone_each_step_opens_at_its_top(learn, tab):
    page = tab(f"{learn}?lesson=3-tokens&step=predict")
    page.set_viewport_size({"width": 390, "height": 700})
    settle(page, ".ln-picture")
    page.locator(".ln-reply").last.scroll_into_view_if_needed()
    expect(page.locator("h1")).not_to_be_in_viewport()
    page.locator(".st-key-learn_next button").click()
    expect(page.get_by_text("The answer")).to_be_in_viewport()


def test_a_live_pages_tick_that_crosses_a_click_leaves_the_next_page_standing(learn, tab):
    """Profiles, with none stored, ends with `st.stop()`, and so Chat's fragment outlives Chat."""
    page, errors = tab(learn), []
    page.on("console", lambda message: errors.append(message.text))
    settle(page, ".ln-card")
    page.evaluate("""() => {
      const start = setInterval
      window.setInterval = (tick, ...rest) =>
        String(tick).includes('"tick"') ? void (window.tick ??= tick) : start(tick, ...rest)
    }""")
    links = page.get_by_test_id("stTopNavLink")
    links.filter(has_text="Chat").first.dispatch_event("click")
    page.wait_for_function("() => !!window.tick")
    open_from_menu(page, "Profiles")
    page.wait_for_url("**/profiles")
    expect(page.locator(".st-key-lanes")).to_have_count(0)
    page.wait_for_selector("[data-test-script-state=notRunning]")
    page.evaluate("window.tick()")
    page.wait_for_timeout(500)
    assert [error for error in errors if "setIn" in error or "delta path" in error] == []
    expect(links.first).to_be_visible()


def test_the_last_lesson_leads_to_explore(learn, tab):
    page = tab(f"{learn}?lesson=10-eviction&step=try")
    page.get_by_role("button", name="Open in Explore").click()
    page.wait_for_url("**/explore?*policy=clairvoyant*")
    expect(page.locator(".st-key-source input")).to_have_value(re.compile("Which message should"))
