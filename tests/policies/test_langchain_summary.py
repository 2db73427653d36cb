"""The emulation against the real `SummarizationMiddleware`, on seeded random conversations."""

import random
import sqlite3
from contextlib import closing

import pytest
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models.fake_chat_models import FakeListChatModel

from memory_core import InvalidInput, Memory, fit, quoting_reader
from memory_core.analysis.checker import Checker, Expected
from memory_core.analysis.find.at_step import locate
from memory_core.analysis.prefixes import Layouts, shared_messages
from memory_core.analysis.problems import last_prompt_problems
from memory_core.counting import make_counter
from memory_core.engine import finish_summaries, snapshot
from memory_core.policies.budgets import budget_of, with_budget
from tests.policies.middleware import (
    as_dict,
    list_counter,
    random_messages,
    restarting,
    spec_for,
    split_system_prompt,
)
from tests.talk import (
    assistant,
    by_length,
    call,
    chat_under,
    result,
    small_talk,
    system,
    timeline,
    told,
    user,
)

NAME = "langchain-summary"
OPENING = "Here is a summary of the conversation to date:\n\n"
UNUSED_MODEL = FakeListChatModel(responses=[""])


def random_settings(rng):
    tokens, size = {"trigger": rng.randint(1, 500)}, {"trigger_messages": rng.randint(1, 16)}
    kept = [{}, *[{"keep": rng.randint(1, 8)}, {"keep_tokens": rng.randint(1, 250)}] * 3]
    cap = {"summary_tokens": rng.choice([1, 40, 120, 500])}
    return rng.choice([tokens, size, tokens | size]) | rng.choice(kept) | cap


def real_prompts(messages, settings, counter, ours):
    """Run the real middleware before each reply. Its summaries are those in the prompts `ours`."""
    opening, theirs = split_system_prompt(messages)
    state, prompts = [], []
    units = {"trigger": "tokens", "trigger_messages": "messages"}
    keep = {"keep": ("messages", settings["keep"])} if "keep" in settings else {}
    if "keep_tokens" in settings:
        keep = {"keep": ("tokens", settings["keep_tokens"])}
    middleware = SummarizationMiddleware(
        UNUSED_MODEL,
        trigger=[(unit, settings[key]) for key, unit in units.items() if key in settings],
        token_counter=list_counter(make_counter(counter)),
        trim_tokens_to_summarize=None,
        summarizer=lambda _: ours[len(prompts)][len(opening)]["content"].partition("\n\n")[2],
        **keep,
    )
    for message in theirs:
        if message.type == "ai":
            if update := middleware.before_model({"messages": state}, None):
                state = update["messages"][1:]  # After the order to remove all.
            prompts.append([*opening, *map(as_dict, state)])
        state.append(message)
    return prompts


@pytest.mark.parametrize("counter", [by_length, "o200k_base"])
@pytest.mark.parametrize("seed", range(5))
def test_each_prompt_equals_the_real_middlewares(seed, counter):
    rng, summarised = random.Random(f"{seed} {counter is by_length}"), 0
    count = make_counter(counter)
    for _ in range(40):
        messages, settings = random_messages(rng), random_settings(rng)
        chat = chat_under(spec_for(NAME, settings), *messages, counter=counter)
        moments = timeline(chat).moments
        ours = [moment.step.prompt.messages for moment in moments]
        assert ours == real_prompts(messages, settings, counter, ours), settings
        for moment, sent in zip(moments, ours, strict=True):
            assert moment.step.prompt.tokens == count.priming + sum(map(count.message, sent))
            assert moment.size == len(sent)
            faults = {each.code for each in Checker().read(enumerate(sent)).problems(0, Expected())}
            assert {p.code for p in moment.problems} - {"newest_user_lost", "system_lost"} == faults
        assert {each.reason for each in chat.evictions()} <= {"token_trigger", "message_trigger"}
        summarised += bool(chat.evictions())
    assert summarised >= 20


def test_a_restart_at_every_message_changes_nothing(url):
    rng = random.Random(99)
    for number in range(6):
        messages, settings = random_messages(rng), random_settings(rng)
        spec = spec_for(NAME, settings)
        at_once = chat_under(spec, *messages, counter="o200k_base").steps()
        sent = restarting(url, spec, str(number), messages)
        assert sent == [step.prompt.messages for step in at_once]


def test_fit_and_a_change_of_policy_give_the_same_prompt():
    rng = random.Random(7)
    for _ in range(40):
        messages, spec = random_messages(rng), spec_for(NAME, random_settings(rng))
        expected = chat_under(spec, *messages).steps()[-1].prompt.messages
        assert fit(messages[:-1], spec, counter=by_length).messages == expected
        chat = chat_under("summary:max_tokens=200", *messages[:-1])
        chat.set_policy(spec)
        assert chat.prompt().messages == expected


def order_chat(settings="trigger_messages=6,keep=2"):
    said = [system(), *told("My order number is 0048213."), *small_talk(2)]
    return chat_under(f"{NAME}:{settings}", *said, counter="o200k_base")


def test_the_summary_is_a_message_of_its_own_that_the_reader_and_find_understand():
    chat = order_chat()
    assert "0048213" in chat.send("What is my order number?", quoting_reader).text
    past = timeline(chat)
    opening, summary, reply, _ = past.moments[-1].step.prompt.messages
    assert (opening, summary["role"], reply["role"]) == (system(), "user", "assistant")
    assert summary["content"] == OPENING + chat.summaries()[-1].text
    assert past.moments[-1].problems == last_prompt_problems(chat, snapshot(chat)) == []
    assert locate(past, past.moments[-1], "0048213").clause.endswith("is in the summary.")
    assert {each.explanation for each in chat.evictions()} == {
        "Left at turn 4: there were 7 messages, and LangChain summarises from 6; it keeps the "
        "newest 2 messages."
    }


def test_a_new_summary_leaves_the_system_prompt_cached():
    chat = order_chat("trigger_messages=2,keep=1")
    chat.add(*told("I live in Oslo."), *told("Thanks."))
    layouts = Layouts(chat.history())
    before, now = map(layouts.of, chat.steps()[-2:])
    assert shared_messages(layouts, before, now) == (1, chat.history()[0].tokens)
    assert now.breakpoints[0] == (1, chat.history()[0].tokens)


def test_the_checker_names_a_task_that_was_summarised():
    rounds = [call("a"), result("a")] * 2
    chat = chat_under(f"{NAME}:trigger_messages=4,keep=1", user(), *rounds, assistant())
    last = timeline(chat).moments[-1]
    assert [each["role"] for each in last.step.prompt.messages] == ["user", "assistant", "tool"]
    assert [each.code for each in last.problems] == ["newest_user_lost"]
    assert last_prompt_problems(chat, snapshot(chat)) == last.problems


def test_a_models_summary_is_sent_once_it_is_written():
    spec = f"{NAME}:trigger_messages=6,keep=1,summariser=model"
    with Memory(policy=spec, summariser=lambda _: "They talked.") as memory:
        chat = memory.conversation("c")
        chat.add(small_talk(4))
        finish_summaries(memory)
        assert chat.prompt("And?").messages[0] == user(OPENING + "They talked.")


def test_a_clear_ends_the_summary():
    chat = order_chat("trigger_messages=2,keep=1")
    chat.clear()
    assert chat.prompt("Hello.").messages == [user("Hello.")]


def test_keep_is_given_in_one_unit():
    with pytest.raises(InvalidInput, match="keep or keep_tokens"):
        Memory(policy=f"{NAME}:keep=3,keep_tokens=100")


@pytest.mark.parametrize("lost", ["the head", "a held message", "the summary"])
def test_the_summary_is_still_sent_after_damage(url, lost):
    with Memory(url, policy=f"{NAME}:trigger_messages=8,keep=3") as memory:
        chat = memory.conversation("c")
        chat.add(system(), *told("My order number is 0048213."), *small_talk(3), *told("Spoil."))
    table = "memory_heads" if lost == "the head" else "memory_entries"
    text = {"the head": b'"head"', "a held message": b"Spoil.", "the summary": b'"summary"'}[lost]
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection, connection:
        for (body,) in connection.execute(f"SELECT body FROM {table}").fetchall():
            spoilt = body.replace(text, text.upper())
            connection.execute(f"UPDATE {table} SET body = ? WHERE body = ?", (spoilt, body))
    with Memory(url) as memory:
        opening, summary, *_ = memory.conversation("c").prompt("And?").messages
    assert opening == system()
    assert summary["content"].startswith(OPENING)
    assert "0048213" in summary["content"]


def test_compare_gives_its_budget_to_the_trigger():
    for name in (NAME, "langchain-clear-tools"):
        spec = with_budget(f"{name}:keep=2", 900)
        assert (spec, budget_of(spec)) == (f"{name}:trigger=900,keep=2", 900)
        assert (with_budget(spec, None), budget_of(name)) == (f"{name}:keep=2", None)
