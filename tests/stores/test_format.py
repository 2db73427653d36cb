"""A file written in format 1, with every kind of record. It must open whole in every release."""

import json
import shutil
from pathlib import Path

from memory_core import Memory

FIXTURES = Path(__file__).parents[1] / "fixtures"


def everything_in(chat):
    return {
        "title": chat.title,
        "policy": chat.policy,
        "history": [
            [m.to_openai(), m.tokens, m.created_at.isoformat(), m.metadata] for m in chat.history()
        ],
        "window": [message.to_openai() for message in chat.window()],
        "evictions": [[e.seq, e.turn, e.reason, e.returned_at] for e in chat.evictions()],
        "steps": [
            [s.label, s.policy, s.observed, bool(s.too_large), s.prompt.tokens, s.prompt.tools]
            for s in chat.steps()
        ],
        "prompts": [step.prompt.messages for step in chat.steps()],
    }


def test_format_1_opens_whole_and_goes_on(url, tmp_path):
    shutil.copyfile(FIXTURES / "format-1.sqlite", tmp_path / "chat.db")
    expected = json.loads((FIXTURES / "format-1.json").read_bytes())
    with Memory(url) as memory:
        assert {chat.id: everything_in(chat) for chat in memory.conversations()} == expected
        for chat in memory.conversations():
            assert chat.send("More", lambda _: "Yes").seq == len(expected[chat.id]["history"]) + 1
