"""The sample run of a coding agent, for people who have no logs."""

from pathlib import Path

from memory_core import Memory, scenarios
from memory_core.counting import make_counter
from memory_core.scenarios.transcripts import TITLES
from memory_core.transcripts import open_file

FILE = Path(scenarios.__file__).parent / "transcripts" / "coding-agent.jsonl"


def test_it_is_offered_and_reads_with_no_defects():
    assert "model-written" in TITLES[FILE.stem]
    reading = open_file(FILE)
    (run,) = reading
    assert reading.notes.sentences() == []
    with Memory(policy="window:max_tokens=100000") as memory:
        chat = memory.conversation("sample")
        chat.add(*run.messages)
        assert list(chat.steps()[-1].prompt.messages) == run.messages[:-1]
    called = {
        call["function"]["name"] for each in run.messages for call in each.get("tool_calls", ())
    }
    assert called <= {tool["function"]["name"] for tool in run.tools}


def test_it_is_one_task_of_about_50_steps_and_25000_tokens():
    (run,) = open_file(FILE)
    roles = [message["role"] for message in run.messages]
    calls = roles.count("tool")
    assert roles == ["system", "user", *["assistant", "tool"] * calls, "assistant"]
    assert 45 <= roles.count("assistant") <= 55
    counter = make_counter("o200k_base")
    sizes = [counter.message(message) for message in run.messages]
    assert 23_000 <= sum(sizes) <= 27_000
    assert max(sizes) <= 2_500
