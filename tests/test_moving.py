"""The examples of the guide to moving from another framework."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from memory_core.policies.spec import parse_spec
from tests.compare.agent import apart, pasted
from tests.mock_openai import KEY, MODEL
from tests.talk import assistant
from tests.test_cli import run

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/guide/move-from-a-framework.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```python\n(.*?)```", PAGE, re.S)
WINDOWS, SHARED, AGENTS = BLOCKS[:2], BLOCKS[2], BLOCKS[3:]


@pytest.mark.parametrize("code", WINDOWS, ids=["langchain4j", "spring-ai"])
def test_an_example_prints_what_it_says(code, capsys):
    pasted(code)
    assert capsys.readouterr().out.splitlines() == re.findall(r"^# (.*)", code, re.M)


def test_every_spec_is_one():
    specs = re.findall(r"`([a-z0-9-]+:\w+=[^`]*)`", PAGE)
    assert len({parse_spec(spec).name for spec in specs}) >= 8


def test_the_commands_take_langchain4j_s_own_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "tests/fixtures/transcripts/langchain4j_current.json", "chats.json")
    commands = re.findall(r"^memory-lab (.*)", PAGE, re.M)
    assert [run(*shlex.split(command)).returncode for command in commands] == [0, 0]


@pytest.mark.parametrize("code", AGENTS, ids=["langchain", "agents", "pydantic"])
def test_an_agent_calls_its_tool(endpoint, monkeypatch, capsys, code):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    function = {"name": "track", "arguments": '{"order": "48213"}'}
    calls = [{"id": "c", "type": "function", "function": function}]
    endpoint.replies = [{"role": "assistant", "tool_calls": calls}, assistant("In Oslo.")]
    apart(pasted, SHARED + code.replace("gpt-4o-mini", MODEL))
    assert capsys.readouterr().out == "In Oslo.\n"
    assert "Order 48213 is in Oslo." in str(endpoint.requests[-1])
