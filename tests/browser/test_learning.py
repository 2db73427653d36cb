import pytest
from playwright.sync_api import expect

from memory_core.scenarios.lessons.reading import read_lesson, shipped_files
from tests.browser.conftest import COMMAND, downloading, lane, serving

# Whatever would scroll, is cut off, leaves its panel or the screen, or is too small to read.
FAULTS = """(least) => {
  const page = document.querySelector(".st-key-learn"), faults = []
  for (const each of [page.closest("[data-testid=stMain]"), ...page.querySelectorAll("*")]) {
    const style = getComputedStyle(each), box = each.getBoundingClientRect()
    const name = each.textContent.slice(0, 40)
    if (!box.width || !box.height) continue
    const over = [each.scrollHeight - each.clientHeight, each.scrollWidth - each.clientWidth]
    const isFrame = style.overflowY != "visible" || each.matches(".ln-panel, .ln-row")
    if (isFrame && Math.max(...over) > 1) faults.push(`overflows: ${name}`)
    if (box.bottom > innerHeight + 1 || box.right > innerWidth + 1) faults.push(`outside: ${name}`)
    const hasText = [...each.childNodes].some((node) => node.nodeType == 3 && node.data.trim())
    if (hasText && parseFloat(style.fontSize) < least) faults.push(`${style.fontSize}: ${name}`)
  }
  return faults
}"""


@pytest.fixture(scope="module")
def learn(chromium, tmp_path_factory):
    folder = tmp_path_factory.mktemp("learn")
    with serving(COMMAND, folder, MEMORY_LAB_HOME=str(folder), MEMORY_LAB_STORE="") as address:
        yield f"{address}/learn"


def settle(page, selector):
    page.wait_for_selector(selector)
    page.wait_for_selector("html[data-ml-keys] [data-test-script-state=notRunning]")


def assert_fits(page):
    for width, height, least in ((1920, 1080, 23.9), (1280, 720, 15.9)):
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate(FAULTS, least) == [], page.url


def test_a_teacher_gives_every_lesson_with_a_clicker_and_takes_a_question(learn, tab):
    page = tab(learn)
    settle(page, ".st-key-learn_open_9")
    assert_fits(page)
    for name, data in shipped_files().items():
        lesson = read_lesson(data, name)
        for step in ("Idea", "Predict", "Reveal", "Try it"):
            page.keyboard.press("PageDown")
            settle(page, f"li[aria-current]:text-is('{step}')")
            expect(page.locator("h1")).to_contain_text(lesson.title)
            assert_fits(page)
            if step == "Predict":  # A wrong choice makes the longest reveal.
                pick(page, 1 if lesson.answer else 2)
        for index in range(len(lesson.options)):
            pick(page, index + 1)
            assert_fits(page)
    answer_in_four_lanes(page)


def answer_in_four_lanes(page):
    """What if lesson 2's window were smaller, or kept a summary?"""
    page.keyboard.press("PageDown")
    page.get_by_role("button", name="History is not memory").click()
    for step in ("Idea", "Predict", "Reveal"):
        settle(page, f"li[aria-current]:text-is('{step}')")
        page.keyboard.press("PageDown")
    page.get_by_role("button", name="What if").click()
    expect(page.locator(".st-key-lanes .ml-title")).to_contain_text(
        ["window · 5 messages", "window · 3 messages", "Summary", "Recall"]
    )
    box = page.get_by_placeholder("Type a message")
    expect(box).to_have_value("What is my order number?")
    box.press("Enter")
    for number, reply in enumerate(2 * ["Nothing in my"] + 2 * ['You said: "My order number']):
        expect(lane(page, number).get_by_text(reply)).to_be_in_viewport()
    page.get_by_role("link", name="Back to the lesson").click()
    expect(page.get_by_text("How big is the window?")).to_be_visible()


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
    for step in ("Idea", "Predict", "Reveal"):
        settle(page, f"li[aria-current]:text-is('{step}')")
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
