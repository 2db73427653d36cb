"""Damaged records, and data from a newer release."""

import sqlite3
from contextlib import closing

import pytest

from memory_core import Memory, NewerDataError, StoreError
from memory_core.engine import listing
from memory_core.engine.log import codec
from memory_core.transfer import export_lines
from tests.finding import find
from tests.mock_openai import rejection
from tests.talk import TOOLS, assistant, call, held, reasons, result, system, timeline, user


@pytest.fixture
def sql(url):
    """Stores a conversation of 4 commits and 13 messages, and gives a way to spoil it."""
    with Memory(url, policy="window:max_messages=9") as memory:
        chat = memory.conversation("c")
        chat.add(system())
        for name in ("one", "two", "three"):
            turn = [user(f"ask {name}"), call("c"), result("c", f"got {name}"), assistant(name)]
            chat.add(turn, tools=TOOLS)

    def run(statement, *values):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection, connection:
            return connection.execute(statement, values).fetchall()

    return run


def spoil(sql, text):
    for position, body in sql("SELECT position, body FROM memory_entries"):
        changed = body.replace(text, text.upper())
        sql("UPDATE memory_entries SET body = ? WHERE position = ?", changed, position)


def assert_goes_on(url):
    for _ in range(2):
        with Memory(url) as memory:
            chat = memory.conversation("c")
            assert rejection({"messages": chat.prompt("more").messages}) is None
            assert "Damaged" not in str(chat.prompt("more").messages)
            chat.send("more", lambda _: "fine")
            assert chat.history()[-1].text == "fine"
            assert {*reasons(chat), *held(chat)} == set(range(len(chat.history())))
            assert find(timeline(chat), "more").seqs


def test_one_damaged_message_is_a_placeholder_and_its_call_leaves_with_it(url, sql):
    spoil(sql, b"got three")
    with Memory(url) as memory:
        chat = memory.conversation("c")
        assert [m.seq for m in chat.history() if m.damaged] == [11]
        assert "Damaged record" in chat.history()[11].text
        assert (reasons(chat)[10], reasons(chat)[11]) == ("unanswered_call", "damaged")
        assert held(chat)[-2:] == [9, 12]
    assert_goes_on(url)


@pytest.mark.parametrize("junk", [b"", b"\xff\x00junk", "text", 7, b"{}\n[]"])
@pytest.mark.parametrize("position", range(4))
def test_a_row_of_junk_costs_only_its_own_messages(url, sql, position, junk):
    sql("UPDATE memory_entries SET body = ? WHERE position = ?", junk, position)
    with Memory(url) as memory:
        damaged = [m.seq for m in memory.conversation("c").history() if m.damaged]
    assert damaged == ([0] if position == 0 else list(range(4 * position - 3, 4 * position + 1)))
    assert_goes_on(url)


def test_a_missing_row_is_damage_too(url, sql):
    sql("DELETE FROM memory_entries WHERE position = 2")
    with Memory(url) as memory:
        assert [m.seq for m in memory.conversation("c").history() if m.damaged] == [5, 6, 7, 8]
    assert_goes_on(url)


def test_damaged_tool_definitions_mark_their_steps_and_the_export(url, sql):
    spoil(sql, b'"text"')
    warnings = []
    with Memory(url) as memory:
        assert all(step.damaged for step in memory.conversation("c").steps())
        assert len(list(export_lines(memory, warnings.append))) == 1
    assert warnings == ["In 'c', the tool definitions are damaged, and are left out."]


def test_a_damaged_system_message_does_not_bring_back_the_one_that_it_replaced(url, sql):
    with Memory(url) as memory:
        memory.conversation("c").add(system("the new one"))
    spoil(sql, b"the new one")
    with Memory(url) as memory:
        assert memory.conversation("c").prompt().messages[0]["role"] == "user"


@pytest.mark.parametrize("change", ["length = 'x'", "length = 1", "updated_at = 'x'", "title = 5"])
def test_junk_in_a_heads_column_costs_nothing(url, sql, change):
    sql(f"UPDATE memory_heads SET {change}")
    with Memory(url) as memory:
        assert listing(memory)[0].messages == 13
        assert not any(message.damaged for message in memory.conversation("c").history())
    assert_goes_on(url)


def test_damaged_steps_and_evictions_are_marked(url, sql):
    for text in (b'"step",2,', b'"left"'):
        spoil(sql, text)
    with Memory(url) as memory:
        chat = memory.conversation("c")
        assert [step.damaged for step in chat.steps()] == [True] + [False] * 5
        assert reasons(chat) == dict.fromkeys(range(1, 5), "damaged")
    assert_goes_on(url)


def test_a_damaged_head_is_rebuilt_from_the_log(url, sql):
    with Memory(url) as memory:
        chat = memory.conversation("c")
        chat.pin(1)
        before = chat.history(), chat.window(), chat.evictions(), chat.policy
    sql("UPDATE memory_heads SET body = 'junk'")
    with Memory(url) as memory:
        chat = memory.conversation("c")
        assert "Damaged" in listing(memory)[0].trouble
        assert (chat.history(), chat.window(), chat.evictions(), chat.policy) == before
    assert_goes_on(url)


def test_a_conversation_in_a_newer_format_is_refused_untouched(url, sql, monkeypatch):
    with Memory(url) as stale:
        stale.conversation("c").window()
        with monkeypatch.context() as patch, Memory(url) as newer:
            patch.setattr(codec, "FORMAT", 99)
            newer.conversation("c").add(user())
        before = sql("SELECT * FROM memory_heads"), sql("SELECT * FROM memory_entries")
        chat = stale.conversation("c")
        for action in (lambda: chat.add(user()), chat.history, chat.prompt, chat.clear):
            with pytest.raises(NewerDataError, match=r"'c'.*format 99, from a newer release"):
                action()
        assert listing(stale)[0].trouble == "Written by a newer release"
        assert list(export_lines(stale, (warnings := []).append)) == []
        assert "newer release" in warnings[0]
    assert (sql("SELECT * FROM memory_heads"), sql("SELECT * FROM memory_entries")) == before


def test_a_newer_schema_is_refused_untouched(url, sql, tmp_path):
    sql("UPDATE memory_version SET version_num = '0042'")
    sql("PRAGMA journal_mode=DELETE")
    before = (tmp_path / "chat.db").read_bytes()
    with pytest.raises(NewerDataError, match="0042, from a newer release"):
        Memory(url)
    assert (tmp_path / "chat.db").read_bytes() == before


def test_a_file_that_is_no_database_is_named_and_untouched(url, tmp_path):
    (tmp_path / "chat.db").write_bytes(b"my notes " * 100)
    with pytest.raises(StoreError, match=r"chat\.db cannot be used: the file is not a database"):
        Memory(url)
    assert (tmp_path / "chat.db").read_bytes() == b"my notes " * 100
