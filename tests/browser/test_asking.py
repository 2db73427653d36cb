"""What only a browser shows of "Ask the model": its timer, Stop, and closing it midway."""

from playwright.sync_api import expect

from tests.browser.conftest import COMMAND, serving, settled
from tests.mock_openai import KEY, MODEL


def open_dialog(page):
    page.get_by_role("button", name="Ask the model").click()
    expect(page.get_by_role("button", name=f"Ask {MODEL}")).to_be_visible()
    settled(page)
    return page.get_by_role("dialog")


def test_replies_stream_in_and_stopping_or_closing_sends_no_more(tab, endpoint, tmp_path):
    model = {"OPENAI_BASE_URL": endpoint.url, "OPENAI_API_KEY": KEY, "OPENAI_MODEL": MODEL}
    with serving(COMMAND, tmp_path, **model) as address:
        page = tab(f"{address}/explore?step=1.42")
        expect(page.get_by_role("button", name="Ask the model")).to_be_visible()
        settled(page)
        dialog, endpoint.mode = open_dialog(page), "pause"
        prompts = dialog.locator(".ml-meter").count()
        assert (prompts > 1, endpoint.requests) == (True, [])

        dialog.get_by_role("button", name=f"Ask {MODEL}").click()
        expect(dialog).to_contain_text("Answering… Hello")
        dialog.get_by_role("button", name="Stop").click()
        dialog.get_by_role("button", name="Ask for the rest").click()
        expect(dialog).to_contain_text("Answering… Hello")
        page.keyboard.press("Escape")
        expect(dialog).to_be_hidden()
        settled(page)

        dialog = open_dialog(page)
        endpoint.release.set()
        dialog.get_by_role("button", name=f"Ask {MODEL}").click()
        expect(dialog.get_by_text("Hello from the mock.")).to_have_count(prompts)
        assert len(endpoint.requests) == 2 + prompts
        for width, height in [(1280, 720), (390, 844)]:
            page.set_viewport_size({"width": width, "height": height})
            assert dialog.evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
