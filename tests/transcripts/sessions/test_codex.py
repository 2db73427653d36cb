"""Rollouts of the Codex CLI."""

import pytest

from memory_core.analysis.replay import load_recorded
from tests.transcripts.sessions.logs import TIME, codex, item, last_prompt, read, said, texts

META = codex("session_meta", id="s", base_instructions={"text": "Be brief."})
CALL = codex("response_item", type="function_call", name="shell", arguments="{}", call_id="c")
OUTPUT = codex("response_item", type="function_call_output", call_id="c", output="ok")
DONE = said("assistant", "Done")


def count(tokens):
    usage = {"input_tokens": tokens, "cached_input_tokens": 4, "output_tokens": 2}
    info = {"last_token_usage": usage, "total_token_usage": usage}
    return codex("event_msg", type="token_count", info=info)


@pytest.mark.parametrize(
    "lines",
    [
        [count(10), CALL, OUTPUT, count(20), DONE],
        [CALL, count(10), OUTPUT, count(10), DONE, count(20)],
        [CALL, OUTPUT, count(10), DONE, count(20), count(20)],
        [CALL, OUTPUT, codex("response_item", type="web_search_call"), count(10), DONE, count(20)],
    ],
)
def test_each_count_goes_to_its_reply_wherever_it_is_written(lines):
    [found], notes = read([META, codex("turn_context", model="gpt"), said("user", "Go"), *lines])
    assert texts(found) == ["Be brief.", "Go", None, "ok", "Done"]
    usages = {seq: usage[:3] for seq, usage in found.usage.items()}
    assert usages == {2: ("gpt", 10, 4), 4: ("gpt", 20, 4)}
    assert notes.endswith("A Codex CLI session lacks the tool definitions that were sent.")


def test_a_turn_that_was_rolled_back_is_left_out():
    undo = codex("event_msg", type="thread_rolled_back", num_turns=1)
    aborted = said("user", "<turn_aborted>Stopped</turn_aborted>")
    [found], _ = read([META, said("user", "Go"), DONE, said("user", "Oops"), CALL, aborted, undo])
    assert texts(found) == ["Be brief.", "Go", "Done"]


def test_an_encrypted_compaction_keeps_what_it_lists_and_invents_no_summary():
    kept = [item("user", "Go"), {"type": "compaction", "encrypted_content": "xx"}]
    compacted = codex("compacted", message="", replacement_history=kept)
    [found], notes = read([META, said("user", "Go"), CALL, OUTPUT, compacted, DONE])
    assert last_prompt(found) == [0, 1, ("summary", "[The log does not show this summary.]")]
    assert "encrypted" in notes


def test_a_forked_subagent_is_one_conversation_and_joined_files_are_two():
    child = codex("session_meta", id="t", source={"subagent": {}}, agent_nickname="Ada")
    found, _ = read([child, META, said("user", "One"), META, said("user", "Two")])
    assert list(map(texts, found)) == [["One"], ["Be brief.", "Two"]]
    assert found[0].title == "Subagent Ada"


def test_an_early_rollout_has_bare_items():
    header = {"id": "s", "timestamp": TIME, "instructions": None}
    [found], _ = read([header, {"record_type": "state"}, item("user", "Go"), CALL["payload"]])
    assert texts(found) == ["Go", None]


@pytest.mark.parametrize("has_item", [True, False])
def test_reasoning_is_kept_once_whether_or_not_an_item_repeats_its_event(has_item):
    event = codex("event_msg", type="agent_reasoning", text="Hm")
    items = [codex("response_item", type="reasoning", summary=[{"text": "Hm"}])] if has_item else []
    [found], _ = read([said("user", "Go"), event, *items, DONE])
    assert [each["summary"] for each in found.messages[1]["reasoning_details"]] == ["Hm"]


def test_instructions_that_a_compaction_moves_are_sent_in_their_new_place():
    kept = [item("user", "One"), item("developer", "Rules"), item("user", "Two"), item("user", "S")]
    before = [said("developer", "Rules"), said("user", "One"), DONE, said("user", "Two"), DONE]
    [found], _ = read([META, *before, codex("compacted", replacement_history=kept), DONE])
    past = load_recorded(found, "o200k_base")
    sent = [message["content"] for message in past.steps[-1].prompt.messages]
    assert sent == ["Be brief.", "One", "Rules", "Two", "S"]
    assert [each.seq for each in past.evictions] == [3, 5]
