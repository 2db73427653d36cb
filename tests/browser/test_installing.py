"""Each documented way to install, into an empty environment outside the checkout.

By default that is the wheel. INSTALL_ROUTES="wheel git requirements" tries them all.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import lane, say_and_wait, serving

ROOT = Path(__file__).parents[2]
# All three install the same dependencies, at over a minute each.
ROUTES = os.environ.get("INSTALL_ROUTES", "wheel").split()

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI"), reason="Installing afresh takes minutes; set CI=true to test it."
)


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


@pytest.mark.parametrize("route", ROUTES)
def test_the_dashboard_is_served(tab, tmp_path, route):
    clone, environment, elsewhere = tmp_path / "clone", tmp_path / "env", tmp_path / "elsewhere"
    elsewhere.mkdir()
    run("git", "clone", "--quiet", ROOT, clone)
    run(sys.executable, "-m", "venv", environment)
    scripts = environment / ("Scripts" if os.name == "nt" else "bin")
    install = [scripts / "python", "-m", "pip", "install", "--quiet", "--no-compile"]
    command, folder = [scripts / "memory-lab", "--port"], elsewhere
    if route == "wheel":
        (clone / ".streamlit" / "secrets.toml").write_text("key = 'x'", encoding="utf-8")
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path / "dist", clone)
        run(*install, *(tmp_path / "dist").iterdir())
    elif route == "git":
        run(*install, f"git+{clone.as_uri()}")
    else:
        run(*install, "-r", clone / "requirements.txt")
        command, folder = [scripts / "streamlit", "run", "app.py", "--server.port"], clone
    if route != "requirements":
        shutil.rmtree(clone)
        [package] = environment.rglob("site-packages/memory_core")
        assert not list(package.rglob("secrets.toml"))
        assert not {"app.py", "pages", "tests"} & {path.name for path in package.parent.iterdir()}

    with serving(command, tmp_path, cwd=folder) as address:
        page = tab(f"{address}/inspect")
        expect(page.get_by_text("Prompt tokens by kind")).to_be_visible()
        expect(page.get_by_role("button", name="Deploy")).to_have_count(0)  # The config applies.
        beyond = tab(f"{address}/inspect?sample=beyond&policy=hybrid:max_tokens=120")
        for kind in ("summary", "brought"):  # The package has its weights, and needs no extra.
            expect(beyond.locator(f".ml-bubble.ml-{kind}").first).to_contain_text("0048213")
        explore = tab(f"{address}/explore?policy=window")  # It has the viewer's scripts.
        expect(explore.locator(".ex-chart .js-fill").first).to_be_attached()
        page.get_by_role("link", name="Chat").click()
        say_and_wait(page, "My name is Klaus", 1)
        say_and_wait(page, "What is my name?", 2)
        expect(lane(page, 0).get_by_text('You said: "My name is Klaus"')).to_be_visible()
    [log] = tmp_path.glob("server-*.log")
    assert "Network URL" not in log.read_text(errors="replace")
    shutil.rmtree(environment)
