"""Runs every fenced block of the README and the manual, a page at a time, in a folder of its own.

A block or a command that nothing here knows how to run fails its page.
"""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
import zipfile
from contextlib import redirect_stderr, redirect_stdout
from io import BytesIO, TextIOWrapper
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

import httpx2
import pytest
from openpyxl import Workbook

from memory_core import Memory, cli
from memory_core.scenarios.checking import check
from memory_core.scenarios.reading import read_scenarios
from memory_core.transcripts import read_bytes
from tests.browser.conftest import serving
from tests.http.conftest import address  # noqa: F401 - A fixture.
from tests.talk import assistant, user
from tests.test_docs import PAGES, ROOT, name_of

PLUGIN = ROOT / "docs" / "plugin"
DASHBOARD = "http://127.0.0.1:8501"

# By page and language: the file whose tests read those blocks from the page, and run them.
ELSEWHERE = {
    ("reference/http.md", "python"): "tests/http/test_openapi.py",
    ("reference/http.md", "console"): "tests/http/test_openapi.py",
    ("reference/lessons.md", "yaml"): "tests/lessons/example.py",
    ("guide/move-from-a-framework.md", "python"): "tests/test_moving.py",
}

# What takes minutes: the file that runs it in CI, and the words there that do.
_INSTALLING = "tests/browser/test_installing.py"
IN_CI = {
    "pip install .": (_INSTALLING, '"-m", "build", "--wheel"'),
    "pip install -r requirements.txt": (_INSTALLING, '"-r", clone / "requirements.txt"'),
    "streamlit run app.py": (_INSTALLING, '"streamlit", "run", "app.py"'),
}

# A start takes seconds, so the same flags on another page are not tried again.
_SERVED = []


class Block(NamedTuple):
    language: str
    text: str
    line: int


def blocks_in(text):
    fenced = r"^( *)(`{3,}|~{3,})(.*)\n((?s:.*?))^\1\2 *$"
    assert not re.search(r"^[ >]*(```|~~~)", re.sub(fenced, "", text, flags=re.M), re.M)
    return [
        Block(found[3].strip(), dedent(found[4]), text.count("\n", 0, found.start()) + 1)
        for found in re.finditer(fenced, text, re.M)
    ]


def captured(act):
    """The exit status and both outputs."""
    status, streams = 0, [TextIOWrapper(BytesIO(), "utf-8", newline="") for _ in range(2)]
    with redirect_stdout(streams[0]), redirect_stderr(streams[1]):
        try:
            act()
        except SystemExit as end:
            status = end.code or 0
    return status, *(stream.detach().getvalue().decode() for stream in streams)


def chatgpt_conversation(number):
    """With a hidden message, and five on abandoned branches."""

    def node(parent, role, text, **metadata):
        content = {"content_type": "text", "parts": [text]}
        message = {"author": {"role": role}, "content": content, "metadata": metadata}
        return {"parent": parent, "message": message}

    mapping = {
        "hidden": node(None, "system", "Hidden", is_visually_hidden_from_conversation=True),
        "asked": node("hidden", "user", f"Where is order {number}?"),
        **{f"reply {n}": node("asked", "assistant", f"In depot {n}.") for n in range(6)},
    }
    return {"title": f"Order {number}", "mapping": mapping, "current_node": "reply 5"}


def make_files():
    """Those that the examples name."""
    samples = ROOT / "memory_core" / "scenarios" / "transcripts"
    lines = (samples / "support.jsonl").read_bytes().splitlines(keepends=True)
    for name in ("chats.json", "chats.jsonl"):
        Path(name).write_bytes(lines[0])
    with zipfile.ZipFile("export.zip", "w") as archive:
        archive.writestr("conversations.json", json.dumps([*map(chatgpt_conversation, range(20))]))
    book = Workbook()
    book.active.append(["ticket_id", "speaker", "text", "date"])
    book.active.append([7, "Customer", "Hello", "01/02/2024"])
    book.active.append([7, "Support", "How can I help?", "01/02/2024"])
    book.save("tickets.xlsx")
    said = [user("My order number is 0048213."), assistant("Thanks, noted.")]
    said += [user("Hello?"), assistant("Yes."), user("What is my order number?")]
    said.append(assistant("0048213"))
    calls = [{"request": {"messages": said[:n]}, "response": said[n]} for n in (1, 3, 5)]
    Path("calls.jsonl").write_text("\n".join(map(json.dumps, calls)), encoding="utf-8")


class Reader:
    """Does what a page says, from top to bottom."""

    def __init__(self, page, request):
        self.page, self.fixture = page, request.getfixturevalue
        self.patch = self.fixture("monkeypatch")
        self.patch.chdir(self.fixture("tmp_path"))
        self.names = {"__name__": "__main__"}
        make_files()

    def run(self, block):
        if tests := ELSEWHERE.get((self.page, block.language)):
            assert Path(self.page).name in (ROOT / tests).read_text(encoding="utf-8")
        elif block.text.startswith("$ "):
            self.session(block.text)
        elif self.page == "own-policy.md" and block.text in self.plugin_files():
            for plugin in PLUGIN.glob("*.py"):  # Its page goes on to use it.
                shutil.copy(plugin, ".")
        elif block.text.startswith("Left out: "):
            one = json.dumps([chatgpt_conversation(1)])
            Path("conversations.json").write_text(one, encoding="utf-8")
            assert block.text in self.memory_lab(["convert", "conversations.json"])[1]
        elif block.text.startswith("(:memory_"):
            cypher = (ROOT / "memory_core/stores/neo4j/cypher.py").read_text(encoding="utf-8")
            for name in re.findall(r"\w+", block.text.replace("memory_", "")):
                assert re.search(rf"\b{name}\b", cypher), name
        else:
            ways = {"python": self.python, "yaml": self.yaml, "json": self.json}
            ways |= {"sh": self.shell, "": self.shell}
            assert block.language in ways, f"No test runs a block of {block.language}."
            ways[block.language](block.text)

    def python(self, code):
        if DASHBOARD in code:
            code = code.replace(DASHBOARD, self.fixture("address"))
        status, printed, _ = captured(lambda: exec(code, self.names))
        comments = "".join(re.findall(r"^ *print\(.*\n((?: *# .*\n)+)", code, re.M))
        assert status == 0
        if comments:
            assert printed.splitlines() == re.findall(r"^ *# (.*)", comments, re.M)
        else:
            assert bool(printed) == ("print(" in code)

    def yaml(self, text):
        for scenario in read_scenarios(text, self.page):
            for policy in scenario.policies:
                result = check(scenario, policy)
                assert (result.error, bool(result.verdicts)) == (None, True)
        if not (first := Path("order.memory.yaml")).exists():
            first.write_text(text, encoding="utf-8")

    def json(self, text):
        assert all(each.messages for each in read_bytes(text.encode(), "example.jsonl"))

    def session(self, text):
        for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
            assert self.command(shlex.split(line, comments=True)).startswith(shown)

    def shell(self, text):
        for line in text.replace("\\\n", "").splitlines():
            for part in line.split(" && "):
                if words := shlex.split(part, comments=True):
                    self.command(words)

    def command(self, words):
        """Gives what it printed, if it ran here."""
        match words:
            case [*before, ">", file]:
                Path(file).write_text(self.command(before), encoding="utf-8")
            case _ if shlex.join(words) in IN_CI:
                file, does_it = IN_CI[shlex.join(words)]
                assert does_it in (ROOT / file).read_text(encoding="utf-8")
            case ["pip", "install", "./docs/plugin"]:
                self.install_plugin()
            case ["make", *arguments]:
                self.make(arguments)
            case ["python", "-m", "benchmarks.fact_sample", *arguments]:
                return self.fact_sample(arguments)
            case ["memory-lab", *rest] if not rest or rest[0] == "serve" or rest[0][0] == "-":
                self.listen(rest)
            case ["memory-lab", *arguments]:
                return self.memory_lab(arguments)[0]
            case _:
                pytest.fail(f"No test runs {shlex.join(words)}.")

    def make(self, arguments):
        if shutil.which("make"):
            subprocess.run(["make", "-n", *arguments], cwd=ROOT, check=True, capture_output=True)

    def fact_sample(self, arguments):
        chats = str(ROOT / "memory_core/scenarios/transcripts/support.jsonl")
        real = [chats if x == "FILE" else str(ROOT / x) if "/" in x else x for x in arguments]
        self.patch.setattr(sys, "argv", ["fact_sample", *real])
        script = str(ROOT / "benchmarks" / "fact_sample.py")
        status, printed, _ = captured(lambda: runpy.run_path(script, run_name="__main__"))
        assert (status, bool(printed)) == (0, True)
        return printed

    def memory_lab(self, arguments):
        # The contract writes 38 MB, and other tests run it on SQLite.
        local = "memory://" if arguments[0] == "contract" else r"sqlite:///\1.db"
        arguments = [re.sub(r"^(?!sqlite)(\w+)://.*", local, each) for each in arguments]
        if arguments[0] == "copy":
            with Memory(arguments[1]) as memory:
                memory.conversation("copied").add(user())
        if "ID" in arguments:
            with Memory(f"sqlite:///{self.fixture('home') / 'conversations.db'}") as memory:
                arguments[arguments.index("ID")] = memory.conversations()[0].id
        self.patch.setattr(sys, "argv", ["memory-lab", *arguments])
        status, printed, errors = captured(cli.main)
        assert status == int(arguments[0] == "check" and "FAIL" in printed), errors
        assert printed or errors or "--output" in arguments
        return printed, errors

    def listen(self, arguments):
        arguments = list(arguments)
        for at, flag in enumerate(arguments):
            if flag == "--host":
                arguments[at + 1] = "127.0.0.1"
            elif flag == "--folder":
                arguments[at + 1] = "."
            elif flag == "--store":
                arguments[at + 1] = "sqlite:///served.db"
        if arguments in _SERVED:
            return
        command = [sys.executable, "-m", "memory_core.cli", *arguments, "--port"]
        with serving(command, Path.cwd()) as served:
            answer = httpx2.get(f"{served}/api/docs", headers={"Accept": "text/html"}, timeout=30)
        assert answer.status_code == 200
        _SERVED.append(arguments)

    def plugin_files(self):
        return [x.read_text(encoding="utf-8") for x in PLUGIN.iterdir() if x.is_file()]

    def install_plugin(self):
        """Lays out what an installer makes of its pyproject.toml, and puts that on the path."""
        project = tomllib.loads((PLUGIN / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        module = project["name"].replace("-", "_")
        (info := Path("site", f"{module}-{project['version']}.dist-info")).mkdir(parents=True)
        shutil.copy(PLUGIN / f"{module}.py", info.parent)
        metadata = f"Name: {project['name']}\nVersion: {project['version']}\n"
        (info / "METADATA").write_text(metadata, encoding="utf-8")
        with (info / "entry_points.txt").open("w", encoding="utf-8") as file:
            for group, points in project["entry-points"].items():
                print(f"[{group}]", *(f"{k} = {v}" for k, v in points.items()), sep="\n", file=file)
        self.patch.syspath_prepend(info.parent.resolve())


@pytest.mark.parametrize(
    "page", [x for x in PAGES if blocks_in(x.read_text(encoding="utf-8"))], ids=name_of
)
def test_a_pages_examples_do_what_it_says(page, request):
    reader = Reader(name_of(page), request)
    for block in blocks_in(page.read_text(encoding="utf-8")):
        try:
            reader.run(block)
        except BaseException as error:
            error.add_note(f"In the block at line {block.line} of {name_of(page)}.")
            raise


@pytest.mark.parametrize(
    "text",
    [
        "```java\nchatMemory.clear();\n```",
        "```sh\ncargo run\n```",
        "```sh\nmemory-lab replay chats.jsonl --gone\n```",
        "- Indented:\n  ```python\n  print(1)\n  # 2\n  ```",
        "```console\n$ memory-lab keys list\nOther words\n```",
        "```python\nNever closed",
    ],
)
def test_an_example_that_is_wrong_or_cannot_be_run_fails(text, request):
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        Reader("new.md", request).run(*blocks_in(text))
