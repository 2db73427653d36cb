"""The emulation against the real `ClearToolUsesEdit`, on seeded random conversations."""

import random

import pytest
from langchain.agents.middleware import ClearToolUsesEdit, ContextEditingMiddleware, ModelRequest

from memory_core import Memory, fit
from memory_core.analysis.find.at_step import locate
from memory_core.counting import make_counter
from memory_core.policies.parameters import parameters_of
from memory_core.policies.spec import parse_spec, spec_of
from tests.policies.middleware import (
    TOOL_NAMES,
    as_dict,
    list_counter,
    random_messages,
    restarting,
    spec_for,
    split_system_prompt,
)
from tests.talk import assistant, by_length, call, chat_under, result, system, timeline, user

NAME = "langchain-clear-tools"


def random_settings(rng):
    settings = {
        "trigger": rng.choice([0, rng.randint(1, 300), rng.randint(1, 900)]),
        "keep": rng.randint(0, 4),
        "clear_at_least": rng.choice([0, 0, 1, rng.randint(1, 300)]),
        "clear_tool_inputs": rng.random() < 0.5,
        "placeholder": rng.choice(["[cleared]", "", "This result, sadly, is no longer here."]),
    }
    if rng.random() < 0.4:
        settings["exclude_tools"] = rng.sample(TOOL_NAMES, rng.randint(1, 2))
    return settings


def real_prompts(messages, settings, counter):
    middleware = ContextEditingMiddleware(
        edits=[ClearToolUsesEdit(**settings)], token_counter=list_counter(make_counter(counter))
    )
    opening, theirs = split_system_prompt(messages)
    steps = (index for index, message in enumerate(theirs) if message.type == "ai")
    requests = (ModelRequest(model=None, messages=theirs[:index]) for index in steps)
    edited = (middleware.wrap_model_call(each, lambda sent: sent.messages) for each in requests)
    return [[*opening, *map(as_dict, each)] for each in edited]


@pytest.mark.parametrize("counter", [by_length, "o200k_base"])
@pytest.mark.parametrize("seed", range(5))
def test_each_prompt_equals_the_real_edit_of_the_whole_history(seed, counter):
    rng, cleared = random.Random(f"{seed} {counter is by_length}"), 0
    count = list_counter(make_counter(counter))
    for _ in range(40):
        messages, settings = random_messages(rng), random_settings(rng)
        chat = chat_under(spec_for(NAME, settings), *messages, counter=counter)
        prompts = [step.prompt for step in chat.steps()]
        assert [each.messages for each in prompts] == real_prompts(messages, settings, counter)
        last = prompts[-1]
        assert last.tokens == count([]) + sum(map(make_counter(counter).message, last.messages))
        changed = {m.seq for m in chat.window() if m.to_openai() != messages[m.seq]}
        assert {each.seq for each in chat.shortenings()} == changed
        cleared += bool(changed)
    assert cleared >= 15


def test_a_restart_at_every_message_changes_nothing(url):
    rng = random.Random(99)
    for number in range(6):
        messages, settings = random_messages(rng), random_settings(rng)
        sent = restarting(url, spec_for(NAME, settings), str(number), messages)
        assert sent == real_prompts(messages, settings, "o200k_base")


def test_fit_and_a_change_of_policy_give_the_same_prompt():
    rng = random.Random(7)
    for _ in range(20):
        messages, settings = random_messages(rng), random_settings(rng)
        spec, expected = spec_for(NAME, settings), real_prompts(messages, settings, by_length)[-1]
        assert fit(messages[:-1], spec, counter=by_length).messages == expected
        chat = chat_under("window:max_messages=2", *messages[:-1])
        chat.set_policy(spec)
        assert chat.prompt().messages == expected


def test_the_defaults_are_the_real_ones():
    ours, real = parse_spec(NAME), ClearToolUsesEdit()
    assert {key: getattr(ours, key) for key in parameters_of(ours)} == {
        key: getattr(real, key) for key in real.__dataclass_fields__
    }


def test_tool_names_keep_their_case_and_the_placeholder_may_be_empty():
    spec = f'{NAME}:exclude_tools=Search+read_file,placeholder=""'
    assert spec_of(parse_spec(spec)) == spec


def test_each_clearing_says_why():
    asking = call("a", arguments='{"city": "Oslo"}')
    run = [system(), user(), asking, result("a", "code 7741 " * 3), call("b"), result("b")]
    chat = chat_under(f"{NAME}:trigger=20,keep=1,clear_tool_inputs=true", *run, assistant())
    over = "the uncleared history came to 34 tokens, over the trigger of 20"
    assert [each.explanation for each in chat.shortenings()] == [
        f"Cleared at turn 1, from 30 tokens to 9: {over}; it keeps the newest 1 tool result.",
        f"Cleared at turn 1, from 1 tokens to 1: {over}, and a call's arguments go with its "
        "result.",
    ]
    past = timeline(chat)
    assert f"was cleared: {over}" in locate(past, past.moments[-1], "7741").clause
    assert [moment.problems for moment in past.moments] == [[], [], []]


def test_a_round_counts_nothing_that_was_cleared_before():
    counts = []
    memory = Memory(policy=f"{NAME}:trigger=1", counter=lambda m: counts.append(m) or by_length(m))
    chat = memory.conversation("c")
    chat.add(user(), *[call("a"), result("a", "long " * 9)] * 100)
    counts.clear()
    chat.add(call("a"), result("a"))
    assert len(counts) == 3
