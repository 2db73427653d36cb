"""The runs that are saved as one JSON object: opencode's, SWE-agent's and ATIF."""

import pytest

from memory_core.analysis.find.story import TextSearch
from memory_core.analysis.replay import replay
from memory_core.analysis.timeline import Timeline
from memory_core.transcripts import ReportedUsage
from tests.talk import assistant, system, user
from tests.transcripts.reading import problems
from tests.transcripts.sessions.logs import REPLACE, atif, last_prompt, opencode, read, step, texts

START = {"type": "step-start"}


def tool(id, **state):
    state = {"status": "completed", "input": {}, "output": id} | state
    return {"type": "tool", "callID": id, "tool": "read", "state": state}


def export(*messages, **info):
    return {"info": {"id": "s", **info}, "messages": [opencode("u", "user", "Go"), *messages]}


def test_opencodes_steps_have_their_own_usage():
    tokens = {"input": 3, "output": 9, "reasoning": 0, "cache": {"read": 50, "write": 7}}
    finish = {"type": "step-finish", "tokens": tokens, "cost": 0.5}
    failed = tool("d", status="error", error="No file")
    parts = START, tool("c"), "And", failed, finish, START, "Done"
    [found], _ = read(export(opencode("a", "assistant", *parts, modelID="m")))
    assert texts(found) == ["Go", "And", "c", "No file", "Done"]
    assert found.messages[3]["is_error"]
    assert found.usage[1] == ReportedUsage("m", 60, 50, 7, 9, 0.5, None, 1_767_000_000_001_000)
    assert found.usage[4] == ReportedUsage("m")


def test_opencode_sends_a_pruned_result_whole_until_it_was_pruned():
    pruned = tool("c", time={"compacted": 1_767_000_000_005})
    replies = [opencode(f"a{at}", "assistant", "Ok", at=at) for at in (3, 9)]
    [found], _ = read(export(opencode("a", "assistant", pruned), *replies))
    assert found.calls[1].sent == (0, 1, 2)
    assert last_prompt(found) == [0, 1, ("rewritten", "[Old tool result content cleared]"), 3]


def test_opencodes_failed_broken_and_undone_messages_are_left_out():
    failed = opencode("f", "assistant", "Half", error={"name": "APIError"})
    undone = opencode("x", "user", "Undone")
    [found], notes = read(export(failed, {"parts": []}, undone, revert={"messageID": "x"}))
    assert texts(found) == ["Go"]
    assert notes.count("(1)") == 3


@pytest.mark.parametrize("key", ["query", "messages"])
def test_swe_agents_elided_observations_are_observed(key):
    history = [system("S"), user("Task"), assistant("ls"), user("a.py"), assistant("submit")]
    sent = [*history[:3], user("Old environment output")]
    run = {"history": history, "trajectory": [{key: sent}]}
    config = '{"agent": {"model": {"name": "m"}}}'
    [found], _ = read(run | {"replay_config": config})
    assert texts(found) == ["S", "Task", "ls", "a.py", "submit"]
    assert last_prompt(found) == [0, 1, 2, ("rewritten", "Old environment output")]
    assert found.calls[-1].report == {"model": "m"}
    assert len(read({"attempts": [run, run]})[0]) == 2


def test_find_says_that_an_elided_observation_is_gone():
    history = [system("S"), user("Task"), assistant("ls"), user("tax.py"), assistant("cat")]
    history += [user("Done"), assistant("submit")]
    last = [*history[:3], user("Old environment output"), *history[4:6]]
    steps = [{"query": history[:2]}, {"query": history[:4]}, {"query": last}]
    [found], _ = read({"history": history, "trajectory": steps})
    answer = TextSearch(Timeline(replay(found, None)), "tax.py").finding().answer
    assert "Last seen at turn 2. Rewritten from turn 3 on" in answer


def test_atif_has_tools_usage_subagents_and_observations_without_calls():
    metrics = {"prompt_tokens": 60, "cached_tokens": 50, "completion_tokens": 9, "cost_usd": 0.5}
    seen = {"results": [{"content": "a.py"}]}
    tools = [{"type": "function", "function": {"name": "ls"}}]
    (main, child), notes = read(
        atif(
            step("system", "S"),
            step("user", "Go"),
            step("agent", "ls", metrics=metrics, observation=seen, reasoning_content="Hm"),
            {"message": "No source"},
            agent={"model_name": "m", "tool_definitions": tools},
            subagent_trajectories=[atif(step("user", "Help"))],
        )
    )
    assert (texts(main), main.tools) == (["S", "Go", "ls", "a.py"], tools)
    assert problems(main.messages) == []
    assert main.usage == {2: ReportedUsage("m", 60, 50, None, 9, 0.5)}
    assert (child.title, texts(child)) == ("Subagent a", ["Help"])
    assert "cannot be read (1)" in notes


def test_atifs_handoff_is_a_summary_but_a_change_that_it_does_not_show_is_not_observed():
    def run(extra):
        change = step("system", "Compacted", extra=extra)
        return read(atif(step("user", "Go"), change, step("user", "So far"), step("agent", "Ok")))

    [found], _ = run(REPLACE)
    assert (texts(found), last_prompt(found)) == (["Go", "Ok"], [("summary", "So far")])
    [found], notes = run({"context_management": {"type": "pruning", "boundary": "truncate"}})
    assert found.calls is None
    assert "steps after it are simulated" in notes
