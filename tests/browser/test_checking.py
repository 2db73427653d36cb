from playwright.sync_api import expect

from tests.browser.conftest import downloading, prefilled
from tests.test_cli import run


def test_from_a_forgotten_message_to_a_check_that_fails_and_then_passes(tab, dashboard, tmp_path):
    page = tab(f"{dashboard}/inspect?sample=name&find=Klaus")
    message = page.locator(".ml-bubble.ml-found").first
    message.get_by_role("button", name="Must remember this").click()
    form = page.get_by_role("dialog")
    expect(form).to_contain_text("Today it fails")
    form.get_by_role("button", name="Save and open in Checks").click()
    detail = page.locator(".st-key-check_detail")
    expect(detail).to_contain_text('Memory lost it. "Klaus" was said at turn 1')

    detail.get_by_text("Edit", exact=True).click()
    editor = prefilled(detail.locator("textarea"))
    editor.fill(editor.input_value().replace("policy: ", "policy:\n  - keep-all\n  - "))
    detail.get_by_role("button", name="Save and run").click()
    expect(page.locator(".ml-cell")).to_have_text(["✓", "✗"])
    page.locator(".ml-cell.ml-pass").click()
    expect(detail).to_contain_text("Passes · Keep everything")
    page.reload()
    expect(detail).to_contain_text("Passes · Keep everything")

    with downloading(page) as download:
        detail.get_by_role("button", name="Download").click()
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    assert b"2 checks: 1 passed, 1 failed." in run("check", file).stdout

    page.locator(".ml-cell.ml-fail").click()
    expect(detail).to_contain_text("Fails")
    detail.get_by_role("link", name="Open in Inspect").click()
    expect(page.locator(".ml-answer")).to_contain_text("Said at turn 1")
