import pytest

from memory_core import Memory
from memory_core.analysis.facts import Facts
from memory_core.analysis.facts.presence import Presence
from memory_core.analysis.misses import needs_by_step, task_by_step
from memory_core.analysis.replay import replay
from memory_core.analysis.timeline import Timeline
from memory_core.calls import Altered, LoggedCall
from memory_core.edits import Edit, texts_of
from memory_core.messages import data_of, readable_data
from memory_core.transcripts import Transcript
from tests.analysis.runs import TASK, chores, command_run, tool_run
from tests.compare.conftest import orders
from tests.talk import assistant, timeline, told, user


def played(messages, policy="keep-all"):
    return Timeline(replay(Transcript("", messages), policy))


def test_each_step_has_its_needs_and_misses_and_a_chat_has_no_task():
    steps = needs_by_step(played(orders(1, 4), "window:max_messages=4"))
    assert [(len(step.needed), len(step.missed)) for step in steps] == [(0, 0)] * 4 + [(1, 1)]
    assert (steps[-1].missed[0].value, {step.has_task for step in steps}) == ("48213", {None})


@pytest.mark.parametrize("run", [tool_run, command_run])
@pytest.mark.parametrize("name", ["window", "summary", "recall"])
@pytest.mark.parametrize("budget", [150, 300])
def test_the_measures_agree_with_the_text_of_each_prompt(run, name, budget):
    line = played(run(*chores(20)), f"{name}:max_tokens={budget}")
    steps = needs_by_step(line)
    assert sum(len(step.needed) for step in steps) == 17
    for moment, step in zip(line.moments, steps, strict=True):
        text = "\n".join(map(readable_data, moment.step.prompt.messages))
        assert step.missed == [need for need in step.needed if need.value not in text]
        assert step.has_task == (TASK in text)


def test_a_shortened_message_has_only_what_is_left_of_it():
    first, second = 'first_total = net("a") + tax("a")', 'other_total = net("b") + tax("b")'
    text = f"{first}\n{second}\n"
    edit = {"path": "shop/tax.py", "old": text}
    past = played(tool_run(("ls", text), (edit, "ok"), (edit, "ok"))).past
    presence = Presence(past, Facts(past.messages))

    def left(*edits):
        record = past.steps[2].record._replace(edits=edits)
        return [presence.has(record, value) for value in (first, "first_total", second)]

    def without_first_line(seq):
        number = texts_of(data_of(past.messages[seq])).index(text)
        return Edit(seq, "shortened", 0, 0, ((number, 0, len(first) + 1),))

    assert left(without_first_line(3)) == [True, True, True]
    assert left(without_first_line(3), without_first_line(4)) == [False, False, True]
    assert left(Edit(3, "mask", 0, 0), without_first_line(4)) == [False, False, True]


def test_the_count_in_a_gap_s_mark_is_no_value():
    past = played([*told("Code 120.\n" + "x\n" * 119), user(), assistant("120")]).past
    gap = (0, 0, len(past.messages[0].text))
    record = past.steps[1].record._replace(edits=(Edit(0, "shortened", 0, 0, (gap,)),))
    presence = Presence(past, Facts(past.messages))
    assert [presence.has(each, "120") for each in (past.steps[1].record, record)] == [True, False]


@pytest.mark.parametrize(("sent", "has_task"), [(f"Context.\n\n{TASK}", True), (TASK[:40], False)])
def test_a_rewritten_task_counts_only_if_it_is_whole(sent, has_task):
    calls = [LoggedCall(2, (0, Altered(user(sent), "rewritten", 1)), None, {})]
    past = replay(Transcript("", tool_run(*chores(3)), calls=calls), None)
    assert task_by_step(past, past.messages[1])[0] is has_task


def test_a_clear_ends_the_task():
    chat = Memory(policy="keep-all").conversation("c")
    chat.add(tool_run(*chores(4)))
    chat.clear()
    chat.add(told("Hello."))
    assert [step.has_task for step in needs_by_step(timeline(chat))] == [True] * 5 + [None]


def test_what_the_tool_definitions_give_is_not_needed():
    tools = [{"type": "function", "function": {"name": "f", "description": "Order 48213"}}]
    past = replay(Transcript("", orders(1, 1), tools=tools), "keep-all")
    assert [step.needed for step in needs_by_step(Timeline(past))] == [[], []]
