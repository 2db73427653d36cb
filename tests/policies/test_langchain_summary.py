"""The emulation against the real `SummarizationMiddleware`, on seeded random conversations."""

import random
import sqlite3
from contextlib import closing

import pytest
from langchain_core.language_models.fake_chat_models import FakeListChatModel

from memory_core import InvalidInput, Memory, fit
from memory_core.engine import finish_summaries
from tests.policies.middleware import (
    random_messages,
    restarting,
    spec_for,
)
from tests.talk import (
    by_length,
    chat_under,
    small_talk,
    system,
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
