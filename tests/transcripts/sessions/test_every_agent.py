"""What holds for the sessions of every agent."""

import json
from itertools import count

import pytest

from memory_core import Memory
from memory_core.analysis.compare.conversations import prepare_conversation
from memory_core.analysis.replay import load_recorded
from memory_core.engine import snapshot
from memory_core.transfer import import_all
from tests.transcripts.reading import CHAT, format_of, problems, refusal
from tests.transcripts.sessions.logs import (
    COMPACTED,
    FACT,
    FILES,
    HISTORY,
    SUMMARY,
    boundary,
    claude,
    jsonl,
    read,
    texts,
)

IN_LINES = [name for name, log in COMPACTED.items() if isinstance(log, list)]


@pytest.mark.parametrize("path", sorted(FILES.iterdir()), ids=lambda path: path.stem)
def test_a_round_is_read_and_no_step_is_claimed_as_observed(path):
    [found], notes = read(path.read_bytes())
    assert [m["role"] for m in found.messages] == ["user", "assistant", "tool", "assistant"]
    assert found.messages[1]["tool_calls"][0]["function"]["name"] == "ferry"
    assert texts(found)[2:] == ["09:40", "It leaves at 09:40."]
    assert problems(found.messages) == []
    assert found.calls is None
    assert notes.endswith("lacks the system prompt and the tool definitions that were sent.")


@pytest.mark.parametrize("agent", COMPACTED)
def test_a_compaction_changes_the_prompts_and_not_the_history(agent):
    [found], _ = read(COMPACTED[agent])
    assert texts(found) == HISTORY
    past = load_recorded(found, "o200k_base")
    prompt = json.dumps(past.steps[-1].prompt.messages)
    assert past.steps[-1].observed
    assert SUMMARY in prompt
    assert HISTORY[2] in prompt
    assert FACT not in prompt
    assert {each.reason for each in past.evictions} == {"sent_as_summary"}


@pytest.mark.parametrize("agent", COMPACTED)
def test_another_policy_replays_the_original_messages_even_after_an_import(agent):
    found, _ = read(COMPACTED[agent])
    import_all(memory := Memory(), found)
    [chat] = memory.conversations()
    for source in (found[0], snapshot(chat)):
        prepared = prepare_conversation("", "", source, "o200k_base")
        assert [m["content"] for m in prepared.keep_all.steps[-1].prompt.messages] == HISTORY[:3]


@pytest.mark.parametrize("agent", IN_LINES)
@pytest.mark.parametrize("at", [0, 1, 3, 99])
@pytest.mark.parametrize(
    "line",
    [
        b'{"type": "user", "mess',
        b"\0\0ge}",
        b'{"type": "novel", "content": "x"}',
        b"[warn] The network is slow.",
        b'[{"type": "text", "text": "the end of a line"}]}}',
        b"\xff\xfe\x81\x00\xe9\xe9",
        '{"type": "user", "message": "好'.encode()[:-1],
    ],
    ids=count(),
)
def test_a_broken_or_unknown_line_costs_only_itself(agent, at, line):
    lines = COMPACTED[agent]
    [clean], _ = read(lines)
    [found], notes = read([*lines[:at], line, *lines[at:]])
    assert (found.messages, found.calls) == (clean.messages, clean.calls)
    assert "lines that cannot be read (" in notes or "novel" in notes


@pytest.mark.parametrize("agent", IN_LINES)
def test_a_line_that_was_written_straight_after_a_cut_one_is_read(agent):
    *before, last = COMPACTED[agent]
    [found], notes = read([*before, b'{"type": "user", "a": {"b": 1}, "c": "cu' + jsonl([last])])
    assert texts(found) == HISTORY
    assert "lines that cannot be read (1)" in notes


def with_accents(agent):
    """Return a session's lines in UTF-8, and the texts of its messages."""
    lines = jsonl(COMPACTED[agent]).replace(b"Noted", "Noté".encode()).split(b"\n")
    return lines, [FACT, "Noté.", *HISTORY[2:]]


@pytest.mark.parametrize("agent", IN_LINES)
def test_damaged_bytes_in_a_text_are_marked_and_other_accents_stay(agent):
    lines, expected = with_accents(agent)
    [found], notes = read(jsonl(lines).replace(b"I do not", b"I d\xe9 n\xf6t"))
    assert texts(found) == [*expected[:3], "I d\ufffd n\ufffdt know."]
    assert "damaged or not UTF-8, each of which is shown as \ufffd (2)" in notes


@pytest.mark.parametrize("agent", IN_LINES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_session_may_end_inside_a_character(agent, encoding):
    lines, expected = with_accents(agent)
    text = jsonl(lines).decode() + '\n{"text": "好'
    [found], notes = read(text.encode(encoding)[:-1])
    assert texts(found) == expected
    assert "Left out: lines that cannot be read (1)." in notes


@pytest.mark.parametrize("agent", IN_LINES)
@pytest.mark.parametrize("at", [0, 2, -1])
@pytest.mark.parametrize("before", [b"", b'{"type": "us'])
def test_the_line_that_is_written_after_a_crash_is_read(agent, at, before):
    lines, expected = with_accents(agent)
    lines[at] = before + b"\0" * 5000 + lines[at]
    [found], notes = read(jsonl(lines) + b"\0" * 5000)
    assert texts(found) == expected
    assert "NUL bytes" in notes
    assert ("cannot be read (1)" in notes) == bool(before)


@pytest.mark.parametrize("agent", IN_LINES)
@pytest.mark.parametrize("is_whole", [True, False])
def test_a_long_first_line_changes_nothing(agent, is_whole):
    first, *lines = COMPACTED[agent]
    long = json.dumps(first | {"padding": "x" * 300_000}).encode()
    [found], notes = read([long, b"{", *lines] if is_whole else [long[:-9], first, *lines])
    assert texts(found) == HISTORY
    assert "cannot be read (1)" in notes


def test_a_new_first_line_may_look_like_another_agents():
    lines = [{"type": "session", "cwd": "/"}, *COMPACTED["Claude Code"]]
    assert format_of(jsonl(lines)) == "Claude Code session"


@pytest.mark.parametrize("agent", IN_LINES[1:])
def test_so_does_a_broken_header(agent):
    header, *lines = COMPACTED[agent]
    [found], _ = read([json.dumps(header).encode()[:20], *lines])
    assert texts(found) == HISTORY


@pytest.mark.parametrize("agent", IN_LINES)
def test_lines_saved_as_a_list_read_alike(agent):
    [found], _ = read(b"[\n" + jsonl(COMPACTED[agent]).replace(b"\n", b",\n") + b"\n]")
    assert texts(found) == HISTORY


def test_a_line_of_a_session_does_not_make_another_file_one():
    line = json.dumps(COMPACTED["Claude Code"][0])
    assert "session" not in format_of(f"User: What is this?\n{line}\nAssistant: A log.")
    assert "session" not in format_of(jsonl([{"messages": CHAT}] * 3 + [line.encode()]))
    assert "has no messages" in refusal(jsonl([{"type": "summary", "leafUuid": "x"}]))


def test_prompts_grow_with_the_window_and_not_with_the_session():
    lines, last = [], None
    for n in range(400):
        if n % 20 == 19:
            lines += [boundary(f"b{n}", last)]
            lines += [claude(last := f"s{n}", f"b{n}", "user", "So far", isCompactSummary=True)]
        lines += [claude(f"u{n}", last, "user", "Go on")]
        lines += [claude(last := f"a{n}", f"u{n}", "assistant", "Done")]
    [found], _ = read(lines)
    assert len(found.messages) == 800
    assert max(len(call.sent) for call in found.calls) == 40
