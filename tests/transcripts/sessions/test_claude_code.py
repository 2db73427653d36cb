"""Sessions of Claude Code."""

from memory_core.transcripts import ReportedUsage
from tests.transcripts.reading import ids_in, problems
from tests.transcripts.sessions.logs import boundary, claude, last_prompt, read, texts

ASK = claude("u", None, "user", "Go")
USAGE = {"input_tokens": 3, "cache_read_input_tokens": 50, "cache_creation_input_tokens": 7}


def piece(id, parent, block, output=1):
    message = {"id": "m", "model": "opus", "usage": USAGE | {"output_tokens": output}}
    return claude(id, parent, "assistant", [block], message)


def use(id):
    return {"type": "tool_use", "id": id, "name": "Read", "input": {}}


def result(id, parent, call):
    block = {"type": "tool_result", "tool_use_id": call, "content": call}
    return claude(id, parent, "user", [block])


def test_a_reply_over_several_lines_is_one_with_all_its_forked_results():
    queued = {"type": "queued_command", "prompt": "Hurry"}
    [found], notes = read(
        [
            ASK,
            piece("a0", "u", {"type": "thinking", "thinking": "Hm", "signature": "sig"}),
            piece("a1", "a0", use("c1")),
            result("r1", "a1", "c1"),
            piece("a2", "a1", use("c2"), output=9),
            result("r2", "a2", "c2"),
            {"type": "attachment", "uuid": "q", "parentUuid": "r1", "attachment": queued},
            claude("z", "q", "assistant", "Done"),
        ]
    )
    assert texts(found) == ["Go", None, "c1", "c2", "Hurry", "Done"]
    assert ids_in(found.messages[1]) == ["c1", "c2"]
    assert found.messages[1]["reasoning_details"][0]["signature"] == "sig"
    assert found.usage == {1: ReportedUsage("opus", 60, 50, 7, 9)}
    assert problems(found.messages) == []
    assert "Left out" not in notes


def test_abandoned_branches_errors_and_repeated_lines_are_left_out():
    [found], notes = read(
        [
            ASK,
            claude("old", "u", "assistant", "Abandoned"),
            claude("e", "u", "assistant", "API Error", {"model": "<synthetic>"}),
            claude("a", "e", "assistant", "Kept"),
            ASK,
            claude("v", "lost", "user", "Orphan"),
            {"type": "custom-title", "customTitle": "Mine", "sessionId": "s"},
        ]
    )
    assert (found.title, texts(found)) == ("Mine", ["Go", "Kept", "Orphan"])
    assert "abandoned branches (1); errors and notices that no model wrote (1)" in notes


def test_subagents_among_the_lines_are_conversations_of_their_own():
    found, _ = read(
        [
            ASK,
            claude("x", None, "user", "X", isSidechain=True),
            claude("y", None, "user", "Y", isSidechain=True),
            claude("x2", "x", "assistant", "X done", isSidechain=True),
            claude("a", "u", "assistant", "Done"),
        ]
    )
    assert list(map(texts, found)) == [["Go", "Done"], ["X", "X done"], ["Y"]]
    assert found[1].title == "Subagent"


def test_a_compaction_keeps_its_preserved_segment_and_a_small_one_clears_results():
    segment = {"headUuid": "a", "tailUuid": "r", "anchorUuid": "s"}
    cleared = {"type": "system", "uuid": "m", "microcompactMetadata": {"compactedToolIDs": ["c"]}}
    [found], _ = read(
        [
            ASK,
            piece("a", "u", use("c")),
            result("r", "a", "c"),
            cleared,
            boundary("b", "m", preservedSegment=segment),
            claude("s", "b", "user", "So far", isCompactSummary=True),
            claude("z", "s", "assistant", "Done"),
        ]
    )
    mark = ("rewritten", "[Old tool result content cleared]")
    assert last_prompt(found) == [("summary", "So far"), 1, mark]
    assert texts(found) == ["Go", None, "c", "Done"]


def test_a_lost_summary_is_marked_and_one_that_was_never_sent_is_noted():
    start = [ASK, claude("a", "u", "assistant", "Ok"), boundary("b", "a")]
    [found], notes = read([*start, b'{"isCompactSumm', claude("z", "s", "assistant", "Done")])
    assert last_prompt(found) == [("summary", "[The log does not show this summary.]")]
    assert "encrypted or missing" in notes
    [found], notes = read([*start, claude("s", "b", "user", "So far", isCompactSummary=True)])
    assert (texts(found), found.calls) == (["Go", "Ok"], None)
    assert "compactions after the last reply (1)" in notes


def test_a_file_that_is_attached_again_after_a_summary_is_not_lost():
    file = {"type": "file", "content": {"file": {"content": "PORT = 4417"}}}
    compaction = boundary("b", "u"), claude("s", "b", "user", "So far", isCompactSummary=True)
    attached = {"type": "attachment", "uuid": "f", "parentUuid": "s", "attachment": file}
    [found], _ = read([ASK, *compaction, attached, claude("z", "f", "assistant", "Done")])
    assert last_prompt(found) == [("summary", "So far"), ("summary", "PORT = 4417")]


def test_what_claude_code_wrote_joins_the_prompt_beside_it():
    said = [
        ("<local-command-caveat>Caveat</local-command-caveat>", True),
        ("<command-name>/compact</command-name>", False),
        ("<local-command-stdout>Compacted</local-command-stdout>", False),
        ("Next", False),
        ("The text of a skill", True),
        ("And this", False),
    ]
    lines = [
        claude(f"l{n}", f"l{n - 1}", "user", text, isMeta=is_meta)
        for n, (text, is_meta) in enumerate(said, 1)
    ]
    [found], _ = read(
        [ASK, claude("l0", "u", "assistant", "Done"), *lines, claude("z", "l6", "assistant", "Yes")]
    )
    joined = "\n".join(text for text, _ in said[:5])
    assert [each["content"] for each in found.messages] == ["Go", "Done", joined, "And this", "Yes"]
