"""The engineer's journey."""

import json
import re

from playwright.sync_api import expect

from benchmarks.texts import messages
from memory_core.scenarios.transcripts import sample_bytes
from tests.browser.conftest import downloading, settled
from tests.compare.agent import act_out, assert_fitted, pasted
from tests.compare.conftest import orders
from tests.talk import assistant, small_talk, told, user


def upload(page, **contents):
    files = [
        {"name": f"{name}.json", "mimeType": "application/json", "buffer": content}
        for name, content in contents.items()
    ]
    page.locator(".st-key-small_upload input[type=file]").set_input_files(files)


def test_from_an_upload_to_a_policy_a_miss_and_an_agent_that_runs(
    tab, dashboard, endpoint, tmp_path
):
    clipboard = ["clipboard-read", "clipboard-write"]
    page = tab(f"{dashboard}/compare?policy=summary&limit=2800", permissions=clipboard)
    results = page.locator(".st-key-results")
    expect(results).to_be_visible()

    # First a file that takes too long.
    upload(page, long=json.dumps(messages(6000, "English")).encode())
    working = page.locator("[class*=st-key-working_]")
    expect(working).to_contain_text("Summary")
    expect(results).to_be_hidden()
    working.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()
    expect(page.get_by_role("button", name="Facts")).to_be_visible()
    page.get_by_role("button", name="Go on").click()
    expect(working).to_be_visible()

    upload(page, agent=sample_bytes("support"))
    expect(results.locator(".ml-advice")).to_contain_text("From 6 conversations")
    expect(results.locator(".ml-headline")).to_contain_text("Use ")
    spec = results.locator(".ml-advice code").inner_text()
    expect(page.locator(".ml-legend")).to_be_in_viewport(ratio=1)

    page.get_by_role("tab", name="Misses").click()
    miss = page.locator(".ml-misses a").first
    last_seen = re.search(r"last seen at step (\d+)", miss.inner_text())[1]
    with page.context.expect_page() as opened:
        miss.click()
    why = re.compile(rf"Said at turn \d+.* (step|turn) {last_seen}\b.*the prompt would have been")
    expect(opened.value.locator(".ml-answer")).to_contain_text(why)
    opened.value.close()

    page.get_by_role("tab", name="Use it").click()
    page.get_by_text("LangChain agent").click()
    lines = page.locator(".st-key-python_lines")
    expect(lines).to_contain_text("FitMiddleware")
    expect(lines.get_by_role("button", name="Copy to clipboard")).to_be_in_viewport(ratio=1)
    lines.get_by_role("button", name="Copy to clipboard").click()
    names = pasted(page.evaluate("navigator.clipboard.readText()"))
    assert names["POLICY"] == spec
    act_out(endpoint, names["middleware"])
    assert_fitted(endpoint.requests, int(spec.removeprefix("summary:max_tokens=")))

    with downloading(page) as download:
        page.get_by_role("button", name="Report").click()
    download.value.save_as(tmp_path / "report.html")
    report = tab((tmp_path / "report.html").as_uri())
    expect(report.locator(".ml-advice code")).to_have_text(spec)
    expect(report.locator(".js-plotly-plot .scatterlayer")).to_have_count(2)


def test_several_files_their_facts_and_a_run_in_explore(tab, dashboard):
    spec = "window:max_messages=4"
    page = tab(f"{dashboard}/compare?policy={spec}")
    answer = page.locator(".st-key-results .ml-advice")
    expect(answer).to_be_visible()
    flight = [
        *told("Flight HAT157, seat 157."),
        *small_talk(3),
        user(),
        assistant("HAT157, seat 157."),
    ]
    few, many = (json.dumps(chat).encode() for chat in (flight, orders(3, 4)))
    upload(page, few=few, bad=b"\0{", many=many)
    expect(answer).to_contain_text(re.compile("From 2 conversations.* 5 needed facts"))
    expect(page.get_by_text("bad.json was left out.")).to_be_visible()

    page.get_by_role("button", name="Facts").click()
    value = page.get_by_label("This value does not matter")
    settled(page)
    value.fill("157")
    value.press("Enter")
    expect(answer).to_contain_text("4 needed facts")
    panel, results = (page.locator(f".st-key-{key}") for key in ("compare_panel", "results"))
    box = results.bounding_box()
    assert box["x"] + box["width"] <= panel.bounding_box()["x"]
    panel.get_by_role("button", name="Done").click()

    page.get_by_role("tab", name="Every run").click()
    settled(page)
    page.get_by_role("button", name="Input tokens").click()
    first = page.locator(".ml-runs tbody tr").first
    expect(first).to_contain_text(spec)
    with page.context.expect_page() as opened:
        first.get_by_role("link", name="Explore").click()
    expect(opened.value.get_by_text("The history at turn 5")).to_be_visible()
    assert re.search(r"upload=\w+\.2&", opened.value.url)
    opened.value.close()

    page.get_by_role("tab", name="Misses").click()
    page.locator("[class*=st-key-run-run] input").click()
    page.get_by_role("option", name="Sliding window").click()
    miss = page.locator(".ml-misses li", has_text="HAT157")
    expect(miss).to_be_visible()
    settled(page)
    miss.get_by_role("button", name="Mark as not a fact").click()
    expect(answer).to_contain_text("3 needed facts")
    expect(miss).to_have_count(0)
