"""What the benchmarks in Chromium share: the browser, a tab, and a stopwatch in the page."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

_PATIENCE_MS = 180_000
_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")

# The page times itself, from the key or the click to the end of the frame that shows the answer.
STOPWATCH = """([kind, wanted]) => {
  const shows = ([selector, text, count]) => {
    const all = [...document.querySelectorAll(selector)]
    return all.filter((each) => each.textContent.includes(text)).length >= count
  }
  window.elapsed = new Promise((resolve) => {
    const begin = ({ timeStamp }) => {
      const end = () => resolve(performance.now() - timeStamp)
      const look = () => (wanted.every(shows) ? setTimeout(end) : requestAnimationFrame(look))
      look()
    }
    document.addEventListener(kind, begin, { once: true, capture: true })
  })
}"""


@contextmanager
def chromium() -> Iterator[Browser]:
    path = next(filter(None, map(shutil.which, _BROWSERS)), None)
    assert path, "This benchmark needs Chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def new_tab(browser: Browser) -> Page:
    tab = browser.new_page(viewport={"width": 1280, "height": 720})
    tab.set_default_timeout(_PATIENCE_MS)
    return tab
