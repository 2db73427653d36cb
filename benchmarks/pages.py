"""The pages in Chromium: a long conversation against a short one, and the time to start.

Both have the seeded English messages, on SQLite, under a window of 1,000 tokens. That window is
full at 20 messages, so the prompts are of one size and only the history differs.
"""

import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser, Page

from benchmarks.browser import STOPWATCH, chromium, new_tab
from benchmarks.harness import Result, Score, memory_lab
from benchmarks.texts import messages
from memory_core import Memory

_POLICY = "window:max_tokens=1000"
_LONG, _SHORT = 10_000, 20
_LANES = 4
_STEPS, _SENDS = 21, 9
_STARTS = 3

# Other lanes without loading the page again, as with the browser's Forward.
_GO = (
    "(query) => { history.pushState({}, '', query); dispatchEvent(new PopStateEvent('popstate')) }"
)


def page_speed() -> Iterator[Result | Score]:
    with chromium() as browser, TemporaryDirectory() as home:
        store = f"sqlite:///{home}/pages.db"
        _fill(store)
        with memory_lab(Path(home), "--store", store) as (port, _):
            address = f"http://127.0.0.1:{port}"
            yield _compared("Inspect, one step", _step, _STEPS, browser, address)
            yield _compared("Chat, replies in four lanes", _send, _SENDS, browser, address)
        seconds = statistics.median(_start(browser) for _ in range(_STARTS))
        yield Score("From starting memory-lab to the first usable page", seconds, "s")


def _fill(store: str) -> None:
    """Store fresh conversations for each send, since a send changes what a lane shows."""
    talk = messages(_LONG, "English")
    with Memory(store, _POLICY) as memory:
        for size in (_LONG, _SHORT):
            for number in range((_SENDS + 1) * _LANES):
                memory.conversation(f"{size}-{number}").add(*talk[:size])


def _compared(
    name: str,
    act: Callable[[Page, str, int, int], float],
    rounds: int,
    browser: Browser,
    address: str,
) -> Result:
    """Time an action on both sizes in turn, each in its own tab. The first round only warms up."""
    tabs = {size: new_tab(browser) for size in (_LONG, _SHORT)}
    times: dict[int, list[float]] = {size: [] for size in tabs}
    for number in range(rounds + 1):
        for size, tab in tabs.items():
            times[size].append(act(tab, address, size, number))
    for tab in tabs.values():
        tab.close()
    long, short = (statistics.median(each[1:]) for each in times.values())
    return Result(f"{name}: {_LONG:,} messages / {_SHORT}", long, short, "ms", 1.5)


def _step(tab: Page, address: str, size: int, number: int) -> float:
    """Time one press of Back from the last step, or of Next to return to it."""
    if number == 0:
        tab.goto(f"{address}/inspect?conversation={size}-0")
    _settle(tab, charts=1)
    label, turn = ("Next", size // 2) if number % 2 else ("Back", size // 2 - 1)
    heading = [".st-key-inspect_prompt .ml-title", f"turn {turn} ", 1]
    chart = [f".st-key-inspect_charts:has([data-step='{turn - 1}']) .xtick", "", 1]
    tab.evaluate(STOPWATCH, ["click", [heading, chart]])
    tab.get_by_role("button", name=label).click()
    return _elapsed(tab, charts=1)


def _send(tab: Page, address: str, size: int, number: int) -> float:
    """Time a send to four lanes. The quoting reader answers at once, so the time is all ours."""
    first = number * _LANES
    lanes = "&".join(f"lane={size}-{first + lane}" for lane in range(_LANES))
    if number == 0:
        tab.goto(f"{address}/?{lanes}")
    else:
        tab.evaluate(_GO, f"?{lanes}")
        tab.wait_for_selector(f".st-key-lane_{_LANES - 1} a[href$='{size}-{first + _LANES - 1}']")
    _settle(tab, charts=_LANES)
    box = tab.get_by_placeholder("Type a message")
    box.fill("When does the train leave?")
    replies = [".ml-assistant .ml-figures", f"turn {size // 2 + 1} ", _LANES]
    tab.evaluate(STOPWATCH, ["keydown", [replies]])
    box.press("Enter")
    return _elapsed(tab, charts=_LANES)


def _start(browser: Browser) -> float:
    """Time a start with an empty data folder and browser cache, until a message can be typed."""
    tab = new_tab(browser)
    with TemporaryDirectory() as home:
        start = time.perf_counter()
        with memory_lab(Path(home)) as (port, _):
            tab.goto(f"http://127.0.0.1:{port}")
            tab.wait_for_selector(".st-key-lane_1 .ml-empty")
            tab.get_by_placeholder("Type a message").fill("Hello")
            seconds = time.perf_counter() - start
    tab.close()
    return seconds


def _settle(tab: Page, charts: int) -> None:
    tab.locator(".js-plotly-plot .bars").first.wait_for(state="attached")
    tab.locator(".js-plotly-plot").nth(charts - 1).wait_for()
    tab.wait_for_selector("[data-test-script-state=notRunning]")
    tab.evaluate("new Promise((resolve) => requestIdleCallback(resolve))")


def _elapsed(tab: Page, charts: int) -> float:
    """Read the stopwatch, then wait for the rest of the page, which would slow the other tab."""
    milliseconds = float(tab.wait_for_function("window.elapsed").json_value())
    _settle(tab, charts)
    return milliseconds
