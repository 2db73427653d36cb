"""Windows recorded from the unmodified Java classes; `fixtures/provenance.json` has versions."""

import json
from pathlib import Path

import pytest

from memory_core import Memory
from tests.talk import held

LINES = (Path(__file__).parents[1] / "fixtures" / "windows.jsonl").read_text(encoding="utf-8")
CASES = [json.loads(line) for line in LINES.splitlines()]
SPECS = {
    ("langchain4j", "message_window"): "langchain4j-messages:max_messages={},system_first={}",
    ("langchain4j", "token_window"): "langchain4j-tokens:max_tokens={},system_first={}",
    ("spring-ai", "message_window"): "spring-ai:max_messages={}",
    ("spring-ai-1.1", "message_window"): "spring-ai-1:max_messages={}",
}


def test_every_recorded_case_is_here():
    assert len(CASES) == 240


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_window_for_window(case):
    spec = SPECS[case["system"], case["policy"]].format(case["limit"], case["system_first"])
    memory = Memory(policy=spec, counter=lambda message: message["tokens"])
    chat = memory.conversation("singly")
    for message, window in zip(case["messages"], case["windows"], strict=True):
        chat.add(message)
        assert held(chat) == window
        assert chat.prompt().messages == [case["messages"][seq] for seq in window]
    gone = [eviction.seq for eviction in chat.evictions()]
    assert sorted(gone + held(chat)) == list(range(len(case["messages"])))

    batch = memory.conversation("batch")
    batch.add(*case["messages"])
    assert batch.evictions() == chat.evictions()


@pytest.mark.parametrize("name", ["spring-ai", "spring-ai-1"])
def test_spring_ai_holds_twenty_messages_by_default(name):
    chat = Memory(policy=name).conversation("c")
    chat.add([{"role": "user", "content": "hi"}] * 25)
    assert held(chat) == list(range(5, 25))
