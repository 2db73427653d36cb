"""Real files of other people's, read where they lie. The counts were made with plain JSON."""

import os
from collections import Counter
from pathlib import Path

import pytest

from memory_core.transcripts import open_file
from tests.transcripts.reading import problems

FOLDER = os.environ.get("PUBLIC_SAMPLES")
pytestmark = pytest.mark.skipif(not FOLDER, reason="Set PUBLIC_SAMPLES to the samples' folder.")


@pytest.mark.parametrize(
    ("file", "format", "conversations", "roles"),
    [
        ("openai_taubench_airline_5", "OpenAI chat", 5, (5, 60, 112, 57)),
        ("langchain_messages_to_dict", "LangChain messages", 1, (1, 8, 15, 8)),
        ("openai_responses_items", "OpenAI Responses items", 1, (0, 2, 2, 1)),
        ("anthropic_request_thinking_tools", "Anthropic messages", 1, (0, 1, 1, 1)),
        ("gemini_request_tools", "Gemini contents", 1, (0, 1, 2, 2)),
        ("chatgpt_export_tree", "ChatGPT export", 1, (0, 3, 3, 0)),
        ("claude_ai_export_3", "Claude.ai export", 2, (0, 7, 7, 0)),
        ("sharegpt_glaive_tools_10", "ShareGPT", 10, (0, 31, 37, 6)),
    ],
)
def test_counts_and_pairs(file, format, conversations, roles):
    reading = open_file(Path(FOLDER, f"{file}.json"))
    found = [transcript.messages for transcript in reading]
    counts = Counter(message["role"] for listed in found for message in listed)
    assert (reading.format, len(found)) == (format, conversations)
    assert tuple(counts[role] for role in ("system", "user", "assistant", "tool")) == roles
    assert [problem for listed in found for problem in problems(listed)] == []


@pytest.mark.parametrize(
    ("framework", "roles"),
    [
        ("google-adk", ["SUATA"]),
        ("koog", ["SUATATA"]),
        ("langgraph-js", ["UATA"]),
        ("openai-agents", ["SUATA"]),
        ("pydantic-ai-tools", ["SUATTTAUA", "SUA"]),
        ("vercel-aisdk", ["UA"]),
    ],
)
def test_langfuses_example_traces(framework, roles):
    path = Path(FOLDER).parent / "logs" / f"langfuse-{framework}.json"
    if not path.exists():
        pytest.skip("The samples have no folder of logs beside them.")
    found = [transcript.messages for transcript in open_file(path)]
    assert ["".join(each["role"][0].upper() for each in listed) for listed in found] == roles
