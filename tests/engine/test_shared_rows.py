"""The steps of a long window store its gaps and masks once."""

import sqlite3
from contextlib import closing

import pytest

from memory_core import Memory
from memory_core.analysis.problems import last_prompt_problems
from memory_core.engine import snapshot
from memory_core.stores import InMemoryStore
from tests.talk import assistant, by_length, call, result, system, timeline, user
from tests.transfer.moving import exported, imported

SPECS = ["window:mask_tools_after=2", "window:max_messages=190,mask_tools_after=1", "keep-all"]


def turn(number):
    reply = assistant(reasoning_content="Hm.")
    return [system(), user(f"u{number}"), call("c"), result("c", "t" * (30 + number % 7)), reply]


def play(open_memory, turns, first=0):
    """Returns the prompts as they were sent."""
    sent = []
    for number in range(first, turns):
        with open_memory() as memory:
            chat = memory.conversation("c")
            for message in turn(number):
                if message["role"] == "assistant":
                    sent.append((prompt := chat.prompt()).messages)
                    chat.add(message, sent=prompt if number % 2 else None)
                else:
                    chat.add(message)
            if number == 50:
                chat.pin(21)
    return sent


def stored_bytes(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT sum(length(body)) FROM memory_entries").fetchone()[0]


@pytest.mark.parametrize("spec", SPECS)
def test_every_step_reads_as_it_was_sent(spec, url):
    sent = play(lambda: Memory(url, spec, counter=by_length), 60)
    with Memory(url) as memory:
        chat = memory.conversation("c")
        assert [step.prompt.messages for step in chat.steps()] == sent
        assert not any(step.damaged for step in chat.steps())
        for moment, messages in zip(timeline(chat).moments, sent, strict=True):
            results = [message for message in messages if message["role"] == "tool"]
            assert moment.tokens_by_kind["tool"] == sum(map(by_length, results))
            assert (moment.tokens_by_kind["framing"], moment.problems) == (0, [])
        assert last_prompt_problems(chat, snapshot(chat, last=40)) == []


def test_the_log_grows_evenly_even_if_every_turn_opens_it_afresh(url, tmp_path):
    sizes = []
    for first in (0, 60, 120):
        play(lambda: Memory(url, SPECS[0]), first + 60, first)
        sizes.append(stored_bytes(tmp_path / "chat.db"))
    assert sizes[2] - sizes[1] < 1.05 * (sizes[1] - sizes[0])


def damage(path, table, old, new):
    with closing(sqlite3.connect(path)) as db, db:
        rows = db.execute(f"SELECT rowid, body FROM {table}").fetchall()
        rowid, body = [row for row in rows if old in row[1]][-1]
        db.execute(f"UPDATE {table} SET body = ? WHERE rowid = ?", (body.replace(old, new), rowid))


def test_damaged_rows_mark_the_steps_that_had_them_and_no_other(url, tmp_path):
    with Memory(url, SPECS[0]) as memory:
        for number in range(45):
            memory.conversation("c").add(turn(number))
        memory.conversation("c").add(user(), assistant())
        sent = [step.prompt.messages for step in memory.conversation("c").steps()]
    damage(tmp_path / "chat.db", "memory_entries", b'"spans",38,', b'"spams",38,')
    with Memory(url) as memory:
        steps = memory.conversation("c").steps()
    whole = [step.prompt.messages == messages for step, messages in zip(steps, sent, strict=True)]
    assert [not step.damaged for step in steps] == whole
    assert 80 < sum(whole) < len(steps)


def test_a_conversation_goes_on_after_an_export_and_an_import(url):
    source = InMemoryStore()
    sent = play(lambda: Memory(source, "keep-all"), 40)
    with Memory(url) as memory:
        imported(memory, exported(Memory(source), "full"))
    sent += play(lambda: Memory(url), 43, 40)
    with Memory(url) as memory:
        assert [step.prompt.messages for step in memory.conversation("c").steps()] == sent


def test_a_conversation_goes_on_from_a_damaged_head(url, tmp_path):
    sent = play(lambda: Memory(url, "keep-all"), 40)
    damage(tmp_path / "chat.db", "memory_heads", b'"head"', b'"heap"')
    sent += play(lambda: Memory(url), 43, 40)
    with Memory(url) as memory:
        assert [step.prompt.messages for step in memory.conversation("c").steps()] == sent
