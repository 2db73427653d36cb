"""A note on one conversation is never taken for a note on another in the same file."""

import io

import pytest

from memory_core.transcripts.options import NO_OPTIONS
from memory_core.ui.common.uploads.transcript_file import joined, read_transcripts
from tests.transcripts.reading import encoded
from tests.transcripts.sessions.logs import COMPACTED, atif, claude, gemini, jsonl, step

SUBAGENT = {"isSidechain": True, "agentId": "scout"}
SESSION = [
    *COMPACTED["Claude Code"],
    {"type": "custom-title", "customTitle": "Lockers", "sessionId": "s"},
    b"{",
    claude("x", None, "user", "Look", **SUBAGENT),
    claude("y", "x", "assistant", "Too early", **SUBAGENT),
    claude("z", "x", "assistant", "Found", **SUBAGENT),
]
LACKS = "A Claude Code session lacks the system prompt and the tool definitions that were sent."
BROKEN = "Left out of the whole file: lines that cannot be read (1)."


def held(content):
    return read_transcripts(io.BytesIO(encoded(content)), "log.json", NO_OPTIONS, None)


def test_the_files_notes_name_the_conversations_unless_they_hold_for_all():
    counts, lacks, compacted = held(jsonl(SESSION)).notes
    assert counts == "Left out: lines that cannot be read (1); entries on abandoned branches (1)."
    assert lacks == LACKS
    assert compacted.startswith("In “Lockers”: The agent compacted its history.")


def test_only_the_subagent_is_said_to_lack_its_system_prompt():
    inner = atif(step("user", "Look"), agent={"name": "scout"})
    file = held(atif(step("system", "Be brief"), step("user", "Go"), subagent_trajectories=[inner]))
    assert file.notes == [
        "In “log #1”: An ATIF trajectory lacks the tool definitions that were sent.",
        "In “Subagent scout”: An ATIF trajectory lacks the system prompt and the tool definitions "
        "that were sent.",
    ]


def test_a_conversation_has_its_own_notes_and_the_whole_files():
    file = joined([held([{"role": "user", "content": "Hi"}]), held(jsonl(SESSION))])
    assert file.notes_about("1") == []
    assert "The agent compacted" in " ".join(file.notes_about("2"))
    assert file.notes_about("3") == ["Left out: entries on abandoned branches (1).", LACKS, BROKEN]
    assert file.notes_about("") == file.notes


@pytest.mark.parametrize(
    "content",
    [
        atif(step("user", ""), step("agent", "a")),
        {
            "sessionId": "s",
            "projectHash": "h",
            "messages": [gemini("1", "user", ""), gemini("2", "gemini", "a")],
        },
        {"chunkedPrompt": {"chunks": [{"role": "user"}, {"role": "model", "text": "a"}]}},
    ],
    ids=["ATIF", "Gemini CLI", "AI Studio"],
)
def test_an_empty_message_is_not_dropped_in_silence(content):
    assert held(content).notes[0] == "Left out: hidden or empty messages (1)."
