import re
from pathlib import Path

import pytest

from docs.policy_reference import PAGE, reference
from memory_core.analysis.checker import PROBLEMS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_policy_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == reference(), "Run make docs."
    assert all(f"| `{code}` |" in reference() for code in PROBLEMS)


def test_the_readme_lists_every_page():
    table = PAGES[0].read_text(encoding="utf-8").partition("## Manual")[2]
    assert sorted(re.findall(r"\(docs/([\w-]+\.md)\)", table)) == [x.name for x in PAGES[1:]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.is_file(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
