"""Explore in Chromium: a step and a move of the budget against a step in Inspect, and Play.

Each move is to a budget that the server has not seen, so all four policies are replayed.
"""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page

from benchmarks.agent_runs import long_session
from benchmarks.browser import STOPWATCH, chromium, new_tab
from benchmarks.harness import Result, Score, memory_lab

_SAMPLE = "sample=coding-agent.1"
_STEPS = range(31, 46)
_SHARES = [0.2 + number * 0.017 for number in range(9)]
_READY = ".ex[data-state=ready]"
_WAITING = ".ex[data-state=waiting]"

# Counts the frames of one Play in which the rows are empty, faded, or not where they were.
_PLAY = """() => new Promise((resolve) => {
  const play = document.querySelector("[data-part=play]"), rows = document.querySelector(".ex-rows")
  const place = () => JSON.stringify(rows.getBoundingClientRect()), first = place()
  let flickers = 0
  const look = () => {
    const isDrawn = rows.querySelector(".js-fill")
    const isShown = isDrawn && rows.checkVisibility({ opacityProperty: true })
    flickers += !isShown || place() !== first || Boolean(rows.querySelector(".ex-waiting"))
    play.textContent.includes("Pause") ? requestAnimationFrame(look) : resolve(flickers)
  }
  play.click()
  look()
})"""


def explore_speed(session: Path | None) -> Iterator[Result | Score]:
    """Measure on the sample, and on the long session if its file is given."""
    with chromium() as browser, TemporaryDirectory() as home, memory_lab(Path(home)) as (port, _):
        inspect, explore, address = new_tab(browser), new_tab(browser), f"http://127.0.0.1:{port}"
        inspect.goto(f"{address}/inspect?{_SAMPLE}&policy=ranked:max_tokens=6000&step=1.30")
        _settle(inspect, ".js-plotly-plot .bars")
        explore.goto(f"{address}/explore?{_SAMPLE}&budget=6000&step=1.30")
        _settle(explore, _READY)

        pairs = [(_explore_step(explore, n), _inspect_step(inspect, n)) for n in _STEPS]
        ours, theirs = (statistics.median(times) for times in zip(*pairs, strict=True))
        yield Result("Explore, one step / Inspect, one step", ours, theirs, "ms", 1)
        moving = statistics.median(_move_budget(explore, share) for share in _SHARES)
        yield Result("Explore, a new budget / Inspect, one step", moving, theirs, "ms", 3)

        explore.get_by_role("slider", name="Step").fill("0")
        _settle(explore, _READY)
        yield Score("Explore, frames of Play that flicker", explore.evaluate(_PLAY), "", most=0)
        if session:
            yield from _on_long_session(explore, session, Path(home))


def _on_long_session(tab: Page, session: Path, folder: Path) -> Iterator[Result]:
    file = folder / "session.json"
    file.write_text(json.dumps(long_session(session)[0].messages), "utf-8")
    tab.locator("input[type=file]").set_input_files(file)
    tab.wait_for_url("**upload=*")
    tab.wait_for_selector(_WAITING)
    _settle(tab, _READY)

    first_row = f"{_WAITING} [data-row='0']:not(.ex-waiting)"
    first = _move_budget(tab, 0.2, first_row)
    alone = _move_budget(tab, 0.21)
    yield Result("Explore, long session: the first row / all four", first, alone, "ms", 0.5)

    for share in (0.3, 0.28, 0.23):
        before = tab.locator(".ex").get_attribute("data-budget")
        _click_budget(tab, share)
        tab.wait_for_selector(f".ex:not([data-budget='{before}'])")
    last = _move_budget(tab, 0.19)
    yield Result("Explore, long session: a budget after three left / alone", last, alone, "ms", 1.5)


def _explore_step(tab: Page, number: int) -> float:
    tab.evaluate(STOPWATCH, ["click", [[f".ex[data-step='1.{number}']", "", 1]]])
    tab.get_by_role("button", name="Next step").click()
    milliseconds = _elapsed(tab)
    tab.wait_for_url(f"**step=1.{number}*")
    _settle(tab, _READY)
    return milliseconds


def _inspect_step(tab: Page, number: int) -> float:
    heading = [".st-key-inspect_prompt .ml-title", f"step 1.{number} ", 1]
    tab.evaluate(STOPWATCH, ["click", [heading]])
    tab.get_by_role("button", name="Next").click()
    milliseconds = _elapsed(tab)
    _settle(tab, ".js-plotly-plot .bars")
    return milliseconds


def _move_budget(tab: Page, share: float, shown: str = _READY) -> float:
    """Time a click on the slider, until `shown` matches under the new budget."""
    before = tab.locator(".ex").get_attribute("data-budget")
    wanted = shown.replace(".ex[", f".ex:not([data-budget='{before}'])[", 1)
    tab.evaluate(STOPWATCH, ["pointerup", [[wanted, "", 1]]])
    _click_budget(tab, share)
    milliseconds = _elapsed(tab)
    _settle(tab, _READY)
    return milliseconds


def _click_budget(tab: Page, share: float) -> None:
    track = tab.get_by_role("group", name="Budget")
    box = track.bounding_box()
    assert box
    track.click(position={"x": share * box["width"], "y": box["height"] / 2})


def _elapsed(tab: Page) -> float:
    return float(tab.wait_for_function("window.elapsed").json_value())


def _settle(tab: Page, selector: str) -> None:
    tab.locator(selector).first.wait_for(state="attached")
    tab.wait_for_selector("[data-test-script-state=notRunning]")
    tab.evaluate("new Promise((resolve) => requestIdleCallback(resolve))")
