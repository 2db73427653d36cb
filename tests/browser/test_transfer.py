import json

from playwright.sync_api import expect

from memory_core import Memory
from tests.browser.conftest import COMMAND, downloading, serving
from tests.talk import told


def upload(page, path, count):
    records = ({"title": f"Trip {n}.", "messages": told(f"Seat {n}")} for n in range(1, count + 1))
    path.write_text("\n".join(map(json.dumps, records)), encoding="utf-8")
    page.get_by_role("button", name="Import").click()
    page.locator("input[type=file]").set_input_files(path)
    expect(page.get_by_role("button", name=f"Import all {count:,}")).to_be_visible()


def search(page, text, found):
    page.get_by_label("Search the file").fill(text)
    page.keyboard.press("Enter")
    expect(page.get_by_test_id("glide-cell-1-0")).to_have_text(found)


def tick_first_row(page, then):
    page.get_by_test_id("stDataFrame").click(position={"x": 17, "y": 52}, delay=50)
    expect(page.get_by_role("button", name=then)).to_be_visible()


def test_ticks_outlast_a_search_and_the_full_format_downloads(tab, chromium, tmp_path, url):
    with serving(COMMAND, tmp_path, MEMORY_LAB_STORE=url) as address:
        page = tab(f"{address}/conversations")
        upload(page, tmp_path / "trips.jsonl", 2000)
        search(page, "1234.", "Trip 1234.")
        tick_first_row(page, "Import the 1 ticked")
        search(page, "777.", "Trip 777.")
        tick_first_row(page, "Import the 2 ticked")
        search(page, "1234.", "Trip 1234.")
        page.get_by_role("button", name="Import the 2 ticked").click()
        expect(page.get_by_text("Imported 2 conversations.")).to_be_visible()

        page.get_by_role("button", name="Export all").click()
        page.get_by_text("Memory Lab's full format").click()
        expect(page.get_by_text("holds no titles")).to_be_hidden()
        with downloading(page) as download:
            page.get_by_role("button", name="Download").click()
    lines = map(json.loads, download.value.path().read_bytes().splitlines())
    assert [line["log"]["title"] for line in lines] == ["Trip 777.", "Trip 1234."]


def test_an_import_that_is_stopped_stores_nothing(tab, chromium, tmp_path, url):
    with serving(COMMAND, tmp_path, MEMORY_LAB_STORE=url) as address:
        page = tab(f"{address}/conversations")
        upload(page, tmp_path / "trips.jsonl", 30_000)
        page.get_by_role("button", name="Import all").click()
        expect(page.get_by_text("of 30,000 stored")).to_be_visible()
        page.get_by_test_id("stMain").get_by_role("button", name="Stop").click()
        expect(page.get_by_text("The import was stopped")).to_be_visible()
    with Memory(url) as memory:
        assert memory.conversations() == []
