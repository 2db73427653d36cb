import re
from pathlib import Path

import pytest

from docs import command_reference, policy_reference
from memory_core.analysis.checker import PROBLEMS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    """Return a page's path within the manual, such as "guide/test-memory.md"."""
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")


@pytest.mark.parametrize("generator", [command_reference, policy_reference])
def test_a_generated_page_is_current(generator):
    assert generator.PAGE.read_text(encoding="utf-8") == generator.reference(), "Run make docs."


def test_the_policy_reference_has_every_problem_code():
    assert all(f"| `{code}` |" in policy_reference.reference() for code in PROBLEMS)


def test_every_guide_page_has_a_picture_and_every_picture_is_shown():
    shown = {
        name_of(page): re.findall(r"!\[.+\]\(.*images/(.+)\)", page.read_text(encoding="utf-8"))
        for page in PAGES
    }
    assert [name for name in shown if name.startswith("guide/") and not shown[name]] == []
    pictures = {each.name for each in (ROOT / "docs" / "images").iterdir()}
    assert {each for found in shown.values() for each in found} == pictures


def test_the_readme_lists_every_page():
    table = PAGES[0].read_text(encoding="utf-8").partition("## Manual")[2]
    assert sorted(re.findall(r"\(docs/([\w/-]+\.md)\)", table)) == sorted(map(name_of, PAGES[1:]))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.is_file(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
