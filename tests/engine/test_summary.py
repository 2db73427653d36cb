"""The rolling summary, by the extractive summariser."""

import sqlite3

import pytest

from memory_core import Memory, fit, quoting_reader
from tests.talk import assistant, held, small_talk, system, text_of, told, user

POLICY = "summary:max_tokens=300"


def chat_told(memory, *facts, policy=POLICY):
    chat = memory.conversation("c", policy)
    for fact in facts:
        chat.add(*told(fact), *small_talk(12))
    return chat


def test_it_opens_the_first_user_message_and_leaves_history_and_system_alone(memory):
    messages = [system(), *told("My name is Klaus."), *small_talk(12)]
    chat = memory.conversation("c", POLICY)
    chat.add(messages)
    sent = chat.prompt("And now?").messages
    assert sent[0] == system()
    block, _, own = sent[1]["content"].partition("[End of summary]\n\n")
    assert block.startswith("[Summary of the conversation so far]\nUser: My name is Klaus.\n")
    assert user(own) in messages
    assert sent[2:] == [*messages[3 - len(sent) :], user("And now?")]
    assert [message.to_openai() for message in chat.history()] == messages


def test_each_version_is_made_from_the_one_before_and_the_newly_evicted(memory):
    chat = chat_told(memory, "I live in Oslo.", "I moved to Lima.")
    versions = chat.summaries()
    assert [version.before for version in versions] == ["", *(v.text for v in versions[:-1])]
    [lima] = [v for v in versions if "Lima" in v.text and "Lima" not in v.before]
    assert 26 in lima.seqs
    assert set(lima.seqs) <= {eviction.seq for eviction in chat.evictions()}
    assert "Lima" in text_of(chat.prompt())
    assert text_of(chat.prompt()).count("[Summary of") == 1


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_it_keeps_to_its_share(share):
    chat = Memory(policy=f"summary:max_tokens=400,summary_share={share}").conversation("c")
    for number in range(60):
        chat.add(
            told(f"My locker {number} at gate {chr(65 + number % 26)} has the code {number * 977}.")
        )
    assert 0 < max(version.tokens for version in chat.summaries()) <= 400 * share
    assert max(step.prompt.tokens for step in chat.steps()) <= 400


def test_a_prompt_has_what_its_own_question_pushes_out_and_stores_nothing(memory):
    chat = memory.conversation("c", POLICY)
    chat.add(*told("My name is Klaus."), *small_talk(6))
    assert "User: My name is Klaus." in text_of(chat.prompt("why " * 100))
    assert (chat.summaries(), chat.evictions()) == ([], [])


def test_a_squeeze_for_one_turn_is_recorded_as_sent_and_forgets_nothing(memory):
    facts = ("My name is Klaus.", "My order number is 0048213.", "I am allergic to peanuts.")
    chat = chat_told(memory, *facts)
    stream = chat.stream("And?", quoting_reader, context="word " * 230)
    list(stream)
    assert 0 < sum(fact in text_of(stream.prompt) for fact in facts) < 3
    assert chat.steps()[-1].prompt.messages == stream.prompt.messages
    assert all(fact in text_of(chat.prompt("And?")) for fact in facts)


def test_clear_forgets_it_and_past_steps_keep_it(memory):
    chat = chat_told(memory, "My name is Klaus.")
    chat.clear()
    chat.add(small_talk(12))
    chat.set_policy("summary:max_tokens=250")
    assert "Klaus" not in text_of(chat.prompt("What is my name?"))
    assert "User: My name is Klaus." in text_of(chat.steps()[12].prompt)


def test_a_change_of_policy_makes_it_from_history_or_ends_it(memory):
    chat = chat_told(memory, "My name is Klaus.", policy="window:max_tokens=300")
    chat.set_policy(POLICY)
    replayed = fit([message.to_openai() for message in chat.history()], POLICY)
    assert chat.prompt().messages == replayed.messages
    assert "Klaus" in chat.summaries()[-1].text
    chat.set_policy("window:max_tokens=300")
    assert "Klaus" not in text_of(chat.prompt())


def test_a_pin_leaves_it_alone_and_the_turn_is_not_quoted_twice_on_leaving_again(memory):
    chat = chat_told(memory, "My name is Klaus.")
    chat.pin(0)
    assert held(chat)[:2] == [0, 1]
    assert "User: My name is Klaus." in text_of(chat.prompt())
    chat.unpin(0)
    assert text_of(chat.prompt()).count("My name is Klaus.") == 1


def test_defects_and_old_system_messages_stay_out():
    greeting = assistant("Your booking code is QX7731.")
    messages = [system("My PIN is 4410."), greeting, system(), *small_talk(15)]
    chat = Memory(policy="hybrid:max_tokens=300").conversation("c")
    chat.add(messages)
    sent = text_of(chat.prompt("My booking code and PIN?"))
    assert "QX7731" not in sent
    assert "4410" not in sent


@pytest.mark.parametrize("table", ["memory_entries", "memory_heads"])
def test_a_damaged_summary_or_head_is_made_again(url, tmp_path, table):
    with Memory(url) as memory:
        chat_told(memory, "My name is Klaus.")
    with sqlite3.connect(tmp_path / "chat.db") as db:
        for rowid, body in db.execute(f"SELECT rowid, body FROM {table}").fetchall():
            broken = body.replace(b'"summary",', b'"summery",').replace(b'"head"', b'"heap"')
            db.execute(f"UPDATE {table} SET body = ? WHERE rowid = ?", (broken, rowid))
    db.close()
    for _ in range(2):
        with Memory(url) as memory:
            assert "Klaus" in memory.conversation("c").send("What is my name?", quoting_reader).text
            memory.conversation("c").add(small_talk(8))
